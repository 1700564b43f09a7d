"""Calls that CPython makes itself while staging, since they cannot observe or change the world."""

from __future__ import annotations

import enum
from collections.abc import Iterator, MappingView
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.library.registry import Proxy, name_of, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import new_array, supported
from plaingrad.stage.context import heap, staging
from plaingrad.stage.heap import CONTAINERS, Attribute, attribute_names
from plaingrad.stage.instances import is_plain_instance
from plaingrad.stage.lists import growing

LARGEST_CONSTANT = 1 << 20
ATOMS = (int, float, complex, str, bytes, range, type, np.generic, np.dtype, enum.Enum, frozenset)

# The result of a function from these modules depends on its arguments alone...
PURE_MODULES = (
    *("scipy.fft", "scipy.linalg", "scipy.signal"),
    "math",
    "cmath",
    "numpy",
    "scipy.special",
    "operator",
    "_operator",
    "statistics",
)
# ...unless it is one of these.
IMPURE_MODULES = (
    *("scipy.fft", "scipy.linalg", "scipy.signal"),
    "numpy.random",
    "numpy.testing",
    "numpy.ctypeslib",
    "numpy.lib.format",
)
IMPURE_PREFIXES = ("load", "save", "from", "genfrom", "set_", "get", "seterr", "setbuf", "show_")
IMPURE_NAMES = (
    "datetime64",
    "delitem",
    "iconcat",
    "memmap",
    "info",
    "test",
    "printoptions",
    "errstate",
    "require",
)
PURE_BUILTINS = (
    *(abs, bin, bool, chr, complex, divmod, float, format, frozenset, hex, int, issubclass, len),
    *(max, min, oct, ord, pow, range, repr, round, str, sum, any, all),
)


def is_plain(thing: Any) -> bool:
    """Whether it is known now, and made of built-in values alone."""
    if isinstance(thing, dict):
        return is_plain(tuple(thing.values()))
    if isinstance(thing, tuple | list | set):
        return all(map(is_plain, thing))
    if isinstance(thing, slice):
        return is_plain((thing.start, thing.stop, thing.step))
    return thing is None or thing is Ellipsis or isinstance(thing, ATOMS)


def is_pure(function: Any) -> bool:
    if isinstance(function, np.ufunc) or any(function is known for known in PURE_BUILTINS):
        return True
    owner = getattr(function, "__self__", None)
    if isinstance(function, BuiltinFunctionType) and not isinstance(owner, ModuleType | None):
        if isinstance(owner, type):
            return owner.__module__ == "builtins"
        return isinstance(owner, (*ATOMS, np.ufunc)) and function.__name__ not in ("tofile", "dump")
    module, name = getattr(function, "__module__", None) or "", getattr(function, "__name__", "")
    if module.startswith(IMPURE_MODULES) or (
        module.startswith("scipy") and isinstance(function, type)
    ):
        return False
    if module.startswith("numpy") and (name in IMPURE_NAMES or name.startswith(IMPURE_PREFIXES)):
        return False
    return any(module == pure or module.startswith(f"{pure}.") for pure in PURE_MODULES)


def call_native(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Tracers may be among the arguments: they refuse to give up a value."""
    if any(growing(x) for x in [*args, *kwargs.values()]):
        raise unsupported("this use of a list whose length is known only at run time")
    for instance in _instances([*args, *kwargs.values()], set()):
        staging().outside.complete(instance)
    with np.errstate(all="ignore"):
        return adopt(function(*args, **kwargs), name_of(function))


def _instances(things: Any, seen: set[int]) -> Iterator[Any]:
    """The objects whose generated methods, such as `__eq__`, native code might run."""
    for thing in things:
        if isinstance(thing, ATOMS) or id(thing) in seen:
            continue
        seen.add(id(thing))
        if isinstance(thing, tuple):
            yield from _instances(thing, seen)
        elif hasattr(type(thing), "__dataclass_fields__") and is_plain_instance(thing):
            yield thing
            yield from _instances([Attribute(thing, n).get() for n in attribute_names(thing)], seen)


def adopt(found: Any, maker: str = "this") -> Any:
    """Take in what native code made: arrays become tracers, and containers join the heap."""
    if type(found) is np.ndarray:
        return _constant_array(found, maker)
    if isinstance(found, np.ndarray | np.void):
        raise unsupported(f"the {type(found).__name__} that {maker} gives")
    if isinstance(found, Proxy | MappingView):
        return heap().adopt(found)
    if isinstance(found, tuple):
        items = [adopt(item, maker) for item in found]
        is_changed = any(new is not old for new, old in zip(items, found, strict=True))
        return tuple.__new__(type(found), items) if is_changed else found
    if heap().birth(found) is None and type(found) in CONTAINERS:
        heap().adopt(found)
        if isinstance(found, list):
            found[:] = [adopt(item, maker) for item in found]
        elif isinstance(found, dict):
            found.update({key: adopt(item, maker) for key, item in found.items()})
    return found


def _constant_array(array: np.ndarray[Any, Any], maker: str) -> Array:
    if array.size > LARGEST_CONSTANT or array.dtype.names:
        raise unsupported(f"the array that {maker} gives", "Make it once, outside the function.")
    ranks = () if array.flags.c_contiguous else None
    copy = new_array(ir.const(array, supported(array.dtype)), ranks)
    return Array(copy.region, copy.ranks, array.flags.writeable)
