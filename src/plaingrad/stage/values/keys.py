"""Which values can be the keys of a dict or set that Python itself keeps."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from plaingrad.library.tracers import Tracer
from plaingrad.stage.state.context import heap
from plaingrad.stage.state.lessons import Remediable
from plaingrad.stage.values.choices import Choice, Optional
from plaingrad.stage.values.instances import Model, is_derived_container, is_named_tuple
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import growing, row_of
from plaingrad.stage.values.texts import Text


def is_constant_key(key: Any) -> bool:
    if type(key) in (tuple, frozenset) or is_named_tuple(type(key)):
        return all(map(is_constant_key, key))
    return isinstance(key, str | bytes | int | float | np.number | enum.Enum | type) or key is None


def is_known_key(key: Any) -> bool:
    if isinstance(key, tuple):
        return all(map(is_known_key, key))
    is_late = isinstance(key, Tracer | Choice | Optional | Text | Model | Range)
    return not is_late and not growing(key) and not row_of(key)


def require_known_key(container: Any, key: Any) -> None:
    if not is_known_key(key):
        raise Remediable(f"cannot compile a run-time key of this {type(container).__name__}").about(
            frozenset() if is_derived_container(type(container)) else heap().sites(container)
        )
