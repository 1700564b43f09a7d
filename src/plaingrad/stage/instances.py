"""Which objects are made of nothing but Python attributes, and so can be copied and merged."""

from __future__ import annotations

import abc
import dataclasses
import enum
import sys
import types
import typing
from typing import Any

HEAP_TYPE, IMMUTABLE_TYPE = 1 << 9, 1 << 8
NO_DERIVATIVE = "plaingrad.no_derivative"  # a key in the metadata of a dataclass field
HARMLESS_BASES = (object, types.SimpleNamespace, abc.ABC, typing.Generic)


def is_trusted(module: str | None) -> bool:
    """Whether a module's contents are taken never to change, nor to be worth interpreting."""
    package = (module or "").partition(".")[0]
    if package in sys.stdlib_module_names:
        # A user's own `signal.py` or `code.py` is not the standard library's.
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))
    return package in ("numpy", "scipy", "plaingrad")


def is_python_class(kind: type) -> bool:
    """Whether a `class` statement made it, and not C code or plaingrad itself."""
    is_ours = kind.__module__.partition(".")[0] == "plaingrad"
    return kind.__flags__ & (HEAP_TYPE | IMMUTABLE_TYPE) == HEAP_TYPE and not is_ours


def is_plain_class(kind: type) -> bool:
    if kind is object or issubclass(kind, enum.Enum) or hasattr(kind, "__del__"):
        return False
    if not all(base in HARMLESS_BASES or is_python_class(base) for base in kind.__mro__):
        return False
    # A library's object is more than its attributes: think of a file, a lock or a logger.
    is_data = kind.__name__ in ("SimpleNamespace", "Namespace") or dataclasses.is_dataclass(kind)
    if is_trusted(kind.__module__) and not is_data:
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


def is_excluded(owner: Any, name: Any) -> bool:
    """Whether it is a field that is marked `no_derivative`."""
    found = getattr(type(owner), "__dataclass_fields__", {}).get(name)
    return found is not None and NO_DERIVATIVE in found.metadata
