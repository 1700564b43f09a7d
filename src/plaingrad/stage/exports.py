"""How the things that only staged code has become Python's own again, when a call ends."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from plaingrad.stage.forms import Number
from plaingrad.stage.lists import growing


def exported(thing: Any) -> tuple[list[Any], Callable[..., Any]] | None:
    """Simpler values, and what makes the real thing of them. None for an ordinary object."""
    if (long := growing(thing)) and isinstance(long.form, Number):
        return [long.as_array()], (lambda array: array.tolist()) if long.form.weak else list
    return None
