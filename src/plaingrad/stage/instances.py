"""Which objects are made of nothing but Python attributes, and so can be copied and merged."""

from __future__ import annotations

import abc
import enum
import types
import typing
from typing import Any

HEAP_TYPE, IMMUTABLE_TYPE = 1 << 9, 1 << 8
HARMLESS_BASES = (object, types.SimpleNamespace, abc.ABC, typing.Generic)


def is_python_class(kind: type) -> bool:
    """Whether a `class` statement made it, and not C code or plaingrad itself."""
    is_ours = kind.__module__.partition(".")[0] == "plaingrad"
    return kind.__flags__ & (HEAP_TYPE | IMMUTABLE_TYPE) == HEAP_TYPE and not is_ours


def is_plain_class(kind: type) -> bool:
    if kind is object or issubclass(kind, enum.Enum) or hasattr(kind, "__del__"):
        return False
    if not all(base in HARMLESS_BASES or is_python_class(base) for base in kind.__mro__):
        return False
    if kind.__module__.partition(".")[0] == "numpy":
        return False
    try:
        blank(kind)
    except TypeError:
        return False
    return True


def is_plain_instance(value: Any) -> bool:
    return is_plain_class(type(value))


def blank(kind: type) -> Any:
    """An instance with no attributes yet."""
    base: Any = types.SimpleNamespace if issubclass(kind, types.SimpleNamespace) else object
    return base.__new__(kind)


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")
