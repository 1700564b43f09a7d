"""What stands for SciPy's `OptimizeResult`: attributes that can also be read as `result["x"]`."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from plaingrad.library.registry import interpreted


@interpreted
def outcome(**fields: Any) -> Any:
    return SimpleNamespace(_is_outcome=True, **fields)


def names_a_field(thing: Any, key: Any) -> bool:
    fields = vars(thing) if type(thing) is SimpleNamespace else {}
    return "_is_outcome" in fields and type(key) is str and key in fields
