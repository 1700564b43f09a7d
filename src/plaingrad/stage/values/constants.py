"""The caller's objects that need no mirror: those that cannot change, and those we never use."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import logging
import sys
from types import (
    BuiltinFunctionType,
    FunctionType,
    MethodDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from plaingrad.interface import (
    MISSING,
)
from plaingrad.library.registry import replacement_for, unsupported
from plaingrad.user_code import is_trusted

CONTEXT_HELPER = contextlib.contextmanager(iter).__code__


class Opaque:
    """An object that we cannot look into. It may be handed around, but not used."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def refuse(self, *args: Any) -> Any:
        raise unsupported(f"the use of a {type(self.thing).__module__}.{type(self.thing).__name__}")

    __bool__ = __eq__ = __hash__ = __repr__ = __iter__ = __call__ = __array__ = refuse
    __len__ = __contains__ = __getitem__ = __setitem__ = __delitem__ = __float__ = __index__ = (
        refuse
    )


class Stream:
    """`sys.stdout` or `sys.stderr`, whatever that is when something is written."""

    NAMES = ("stdout", "stderr")

    def __init__(self, name: str) -> None:
        self.name = name

    @staticmethod
    def find(name: str) -> Any:
        return getattr(sys, name)


def is_table_of_text(thing: Any) -> bool:
    """An array of strings is a constant, like a tuple of them."""
    return type(thing) is np.ndarray and thing.dtype.kind in "US"


def is_context_helper(thing: Any) -> bool:
    """Whether `contextlib.contextmanager` made it."""
    return type(thing) is FunctionType and thing.__code__ is CONTEXT_HELPER


def is_generated(member: Any) -> bool:
    """The methods that `dataclass` and `namedtuple` write have no source of their own."""
    function = getattr(member, "__func__", member)
    function = getattr(function, "__wrapped__", function)
    if not isinstance(function, FunctionType):
        return type(member).__name__ == "_tuplegetter"
    return function.__code__.co_filename == "<string>" or is_trusted(
        function.__globals__.get("__name__")
    )


def is_constant(thing: Any) -> bool:
    """Whether the object has no state that we would have to watch."""
    if thing is None or thing is MISSING or thing is Ellipsis or type(thing) is object:
        return True
    if callable(thing) and type(thing) is not FunctionType and replacement_for(thing):
        return True
    if isinstance(thing, logging.Logger | MethodDescriptorType | WrapperDescriptorType):
        return True
    if thing is sys.float_info or thing is NotImplemented or thing is dataclasses.MISSING:
        return True
    if isinstance(thing, BuiltinFunctionType):
        owner = thing.__self__
        return owner is None or isinstance(owner, ModuleType | type | np.ufunc)
    if isinstance(
        thing, bool | np.bool_ | type | ModuleType | enum.Enum | np.ufunc | np.finfo | np.iinfo
    ):
        return True
    if is_context_helper(thing):
        return False
    is_function = isinstance(thing, FunctionType) or type(thing) is type(np.sum)
    module = thing.__globals__.get("__name__") if isinstance(thing, FunctionType) else "numpy"
    return is_function and (is_trusted(module) or replacement_for(thing) is not None)
