"""Calls that CPython makes itself while staging, since they cannot observe or change the world."""

from __future__ import annotations

import ast
import enum
import itertools
import os
from collections.abc import ItemsView, Iterable, Iterator, MappingView, ValuesView
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.interface import constant
from plaingrad.library.registry import PROXIES, Proxy, name_of, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import new_array, supported
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import Closure
from plaingrad.stage.state.slots import CONTAINERS, DICTS, Attribute, attribute_names
from plaingrad.stage.values.constants import is_table_of_text
from plaingrad.stage.values.instances import (
    VALUES,
    Model,
    is_derived_container,
    is_plain_instance,
    is_python_class,
)
from plaingrad.stage.values.modelling import MODELS, invoke
from plaingrad.stage.values.references import growing, row_of

LARGEST_CONSTANT = 1 << 20
ATOMS = (
    int,
    float,
    complex,
    str,
    bytes,
    range,
    type,
    np.generic,
    np.dtype,
    enum.Enum,
    frozenset,
    *VALUES,
)
EQUALITY = ("__eq__", "__ne__")
ORDER = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")
KEY = ("__eq__", "__hash__", "__index__")

# The result of a function from these modules depends on its arguments alone...
PURE_MODULES = (
    *("scipy.fft", "scipy.linalg", "scipy.signal"),
    "math",
    "cmath",
    "numpy",
    "scipy.special",
    "operator",
    "_operator",
    *("statistics", "re", "json", "string", "textwrap", "fractions", "datetime", "calendar"),
)
# ...unless it is one of these.
IMPURE_MODULES = (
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


PURE_FUNCTIONS = (
    *(ast.literal_eval, os.path.basename, os.path.dirname, os.path.join, os.path.splitext),
)


def is_plain(thing: Any) -> bool:
    """Whether it is known now, and made of built-in values alone."""
    if isinstance(thing, dict):
        return is_plain(tuple(thing.values()))
    if isinstance(thing, tuple | list | set):
        return all(map(is_plain, thing)) and not is_derived_container(type(thing))
    if isinstance(thing, slice):
        return is_plain((thing.start, thing.stop, thing.step))
    is_atom = isinstance(thing, ATOMS) or is_table_of_text(thing)
    return thing is None or thing is Ellipsis or is_atom


def is_pure(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    if any(
        isinstance(x, np.ufunc) and x.__name__.endswith("(vectorized)") for x in (function, owner)
    ):
        return False  # np.frompyfunc made it, of the user's own code.
    if isinstance(function, np.ufunc) or any(
        function is known for known in PURE_BUILTINS + PURE_FUNCTIONS
    ):
        return True
    if isinstance(function, BuiltinFunctionType) and not isinstance(owner, ModuleType | None):
        if isinstance(owner, type):
            return owner.__module__ == "builtins"
        if is_table_of_text(owner):
            return function.__name__ in ("tolist", "copy", "item", "argsort", "astype")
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
    # A container does not look at what it is given to hold.
    if getattr(function, "__name__", "") not in ("setitem", "__setitem__", "insert", "setdefault"):
        _refuse_growing([*args, *kwargs.values()])
    _prepare_comparisons(function, args, kwargs)
    with np.errstate(all="ignore"):
        found = function(*args, **kwargs)
    if type(found) in PROXIES:
        return adopt(found)
    if _is_library_object(found):
        raise unsupported(f"the {type(found).__name__} that {name_of(function)} gives")
    return adopt(found, name_of(function))


def call_by_name(thing: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(thing, name)(*args, **kwargs)


def _refuse_growing(things: Iterable[Any]) -> None:
    for thing in things:
        if growing(thing) or row_of(thing) or isinstance(thing, Model):
            raise unsupported("this use of a container whose contents are known only at run time")


def _is_library_object(found: Any) -> bool:
    """Such as a polynomial, whose arrays could be changed without our knowledge."""
    is_known = isinstance(
        found, (*ATOMS, tuple, np.ndarray, np.finfo, np.iinfo)
    ) or is_plain_instance(found)
    return not is_known and type(found).__module__.partition(".")[0] in ("numpy", "scipy")


def _prepare_comparisons(function: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """Native code compares and hashes objects without asking us."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if name in ("eq", "ne"):
        _compare(args[:1], args[1:])
    elif name in ("lt", "le", "gt", "ge", "sorted"):
        _expose([*args, getattr(kwargs.get("key"), "__self__", None)], ORDER)
    elif isinstance(owner, list | tuple) and name in ("index", "count", "remove"):
        _compare(owner, args[:1])
    elif name == "contains" and isinstance(args[0], ValuesView | ItemsView):
        _compare(args[0], args[1:])
    elif name in ("contains", "getitem", "setitem", "delitem"):
        prepare_keys(args[1:2])
    elif function in DICTS or (isinstance(owner, dict) and name == "update"):
        pairs = [x for arg in args if not isinstance(arg, dict) for x in arg]
        prepare_keys([pair[0] for pair in pairs if isinstance(pair, tuple | list) and pair])
    elif function is set or name == "fromkeys" or isinstance(owner, dict | set):
        prepare_keys(args if isinstance(owner, set) else args[:1])


def _compare(ones: Iterable[Any], others: Iterable[Any]) -> None:
    for pair in itertools.product(_expose(ones, EQUALITY), _expose(others, EQUALITY)):
        staging().outside.tell_apart(*pair)


def prepare_keys(keys: Iterable[Any]) -> None:
    outside = staging().outside
    for key in _expose(keys, KEY):
        if id(key) not in outside.keys:
            for other in outside.keys.values():
                outside.tell_apart(key, other)
            outside.keys[id(key)] = key


def _expose(things: Iterable[Any], methods: tuple[str, ...]) -> list[Any]:
    """Load all that `methods` may look at. Gives the mirrors that are compared by identity."""
    outside, pending, seen, by_identity = staging().outside, list(things), {}, []
    while pending:
        thing = pending.pop()
        if isinstance(thing, ATOMS) or id(thing) in seen or is_table_of_text(thing):
            continue
        seen[id(thing)], kind = thing, type(thing)
        _refuse_growing([thing])
        if is_python_class(kind):
            for name in methods:
                if isinstance(outside.class_attribute(kind, name), Closure):
                    raise unsupported(f"a built-in operation that calls {kind.__name__}.{name}")
        if isinstance(thing, tuple | list | set | dict):
            pending += thing.values() if isinstance(thing, dict) else thing
        elif not any("__eq__" in vars(base) for base in kind.__mro__[:-1]):
            by_identity += [thing] if id(thing) in outside.origins else []
        elif is_plain_instance(thing):
            outside.complete(thing)
            pending += [Attribute(thing, name).get() for name in attribute_names(thing)]
    return by_identity


def adopt(found: Any, maker: str = "this") -> Any:
    """Take in what native code made: arrays become tracers, and containers join the heap."""
    if is_table_of_text(found):
        return np.broadcast_to(found, found.shape)  # which cannot be written
    if type(found) is np.ndarray:
        return _constant_array(found, maker)
    if type(found) in PROXIES:
        return adopt(PROXIES[type(found)](found, lambda name: adopt(getattr(found, name), maker)))
    if isinstance(found, np.ndarray | np.void):
        raise unsupported(f"the {type(found).__name__} that {maker} gives")
    if isinstance(found, Proxy | MappingView):
        return heap().adopt(found)
    if isinstance(found, tuple):
        items = [adopt(item, maker) for item in _with_mirrored_defaults(found)]
        is_changed = any(new is not old for new, old in zip(items, found, strict=True))
        return tuple.__new__(type(found), items) if is_changed else found
    if heap().birth(found) is None and type(found) in CONTAINERS:
        heap().adopt(found)
        if isinstance(found, list):
            found[:] = [adopt(item, maker) for item in found]
        elif isinstance(found, dict):
            found.update({key: adopt(item, maker) for key, item in found.items()})
        return invoke(MODELS[adopt], found)
    return found


def _with_mirrored_defaults(found: tuple[Any, ...]) -> Iterator[Any]:
    """The defaults of a named tuple are the caller's objects."""
    defaults = getattr(type(found), "_field_defaults", {})
    for name, item in itertools.zip_longest(getattr(type(found), "_fields", ()), found):
        is_default = name in defaults and item is defaults[name] and not isinstance(item, ATOMS)
        yield (
            staging().outside.mirror(constant(defaults).then("key", name), item)
            if is_default
            else item
        )


def _constant_array(array: np.ndarray[Any, Any], maker: str) -> Array:
    if array.size > LARGEST_CONSTANT or array.dtype.names:
        raise unsupported(f"the array that {maker} gives", "Make it once, outside the function.")
    ranks = () if array.flags.c_contiguous else None
    copy = new_array(ir.const(array, supported(array.dtype)), ranks)
    return Array(copy.region, copy.ranks, array.flags.writeable)
