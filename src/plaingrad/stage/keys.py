"""Which values can be the keys of a dict or set that Python itself keeps."""

from __future__ import annotations

from typing import Any

from plaingrad.library.tracers import Tracer
from plaingrad.stage.choices import Choice, Optional
from plaingrad.stage.context import heap
from plaingrad.stage.heap import Remediable
from plaingrad.stage.instances import Model, is_derived_container
from plaingrad.stage.references import growing, row_of
from plaingrad.stage.texts import Text


def is_known_key(key: Any) -> bool:
    if isinstance(key, tuple):
        return all(map(is_known_key, key))
    is_late = isinstance(key, Tracer | Choice | Optional | Text | Model)
    return not is_late and not growing(key) and not row_of(key)


def require_known_key(container: Any, key: Any) -> None:
    if not is_known_key(key):
        raise Remediable(f"cannot compile a run-time key of this {type(container).__name__}").about(
            frozenset() if is_derived_container(type(container)) else heap().sites(container)
        )
