"""Which objects are made of nothing but Python attributes, and so can be copied and merged."""

from __future__ import annotations

import abc
import dataclasses
import datetime
import enum
import fractions
import re
import types
import typing
from collections import OrderedDict
from typing import Any

from plaingrad.library.classes.labelled import is_pandas_class
from plaingrad.placement import is_array_class
from plaingrad.user_code import is_compiler, is_trusted

HEAP_TYPE, IMMUTABLE_TYPE = 1 << 9, 1 << 8
NO_DERIVATIVE = "plaingrad.no_derivative"  # a key in the metadata of a dataclass field
HARMLESS_BASES = (object, types.SimpleNamespace, abc.ABC, typing.Generic)
# The standard library's immutable values.
VALUES = (re.Pattern, re.Match, fractions.Fraction, datetime.date, datetime.timedelta)
USED_NATIVELY = ("__iter__", "__len__", "__new__", "__del__", "keys", "items", "values")


class Model:
    """The base of our own classes whose methods are staged, as the user's are."""

    python_type: type  # of the object that it stands for


def is_python_class(kind: type) -> bool:
    """Whether a `class` statement made it, and not C code or the compiler itself."""
    return kind.__flags__ & (HEAP_TYPE | IMMUTABLE_TYPE) == HEAP_TYPE and (
        not is_compiler(kind.__module__) or issubclass(kind, Model)
    )


def is_plain_class(kind: type) -> bool:
    if kind is object or issubclass(kind, enum.Enum) or hasattr(kind, "__del__"):
        return False
    if is_pandas_class(kind) or is_array_class(kind):
        return False
    if not all(base in HARMLESS_BASES or is_python_class(base) for base in kind.__mro__):
        return False
    # A library's object is more than its attributes: think of a file, a lock or a logger.
    is_data = kind.__name__ in ("SimpleNamespace", "Namespace") or dataclasses.is_dataclass(kind)
    if is_trusted(kind.__module__) and not is_data and not issubclass(kind, Model):
        return False
    try:
        blank(kind)
    except TypeError:
        return False
    return True


def is_plain_instance(value: Any) -> bool:
    return is_plain_class(type(value))


def is_derived_container(kind: type) -> bool:
    """Whether it is a subclass of dict or list whose items native code can safely go through."""
    own = [base for base in kind.__mro__ if is_python_class(base)]
    if not own or not issubclass(kind, dict | list) or is_trusted(kind.__module__):
        return False
    if not set(kind.__mro__) <= {*own, dict, OrderedDict, list, object}:
        return False
    return not any(name in vars(base) for base in own for name in USED_NATIVELY)


def blank(kind: type) -> Any:
    """An instance with no attributes yet."""
    base: Any = next(base for base in kind.__mro__ if not is_python_class(base))
    return base.__new__(kind)


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def is_excluded(owner: Any, name: Any) -> bool:
    """Whether it is a field that is marked `no_derivative`."""
    found = getattr(type(owner), "__dataclass_fields__", {}).get(name)
    return found is not None and NO_DERIVATIVE in found.metadata
