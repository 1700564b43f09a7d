"""The caller's pandas objects. What staged code computes from them and from constants alone,
pandas computes at the start of each call, and the result is an input like any other."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partial
from types import MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from plaingrad.analysis import Buffers
from plaingrad.interface import MISSING, Source
from plaingrad.library.classes.labelled import (
    ADVICE,
    CHANGING_METHODS,
    Constant,
    bare,
    labelled,
    memory_of,
)
from plaingrad.library.nesting import leaves, rebuilt
from plaingrad.library.python.operators import IN_PLACE, UFUNCS
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.stage.values.constants import is_constant
from plaingrad.stage.values.natives import call_by_name, is_plain, is_pure
from plaingrad.stage.values.references import growing

if TYPE_CHECKING:
    from plaingrad.stage.outside.mirrors import Outside

MOST_LISTED = 64
# These change the object, or draw or print, or run text that may do so.
IMPURE = (*CHANGING_METHODS, "boxplot", "eval", "hist", "info", "plot", "query", "sample", "style")
PURE_CONVERSIONS = ("to_frame", "to_list", "to_numpy", "to_period", "to_series", "to_timestamp")


class Table(Constant):
    def __init__(self, outside: Outside, source: Source, thing: Any) -> None:
        self._origin, self.python_type = _Origin(outside, source, thing), type(thing)

    def derive(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if not _is_known((args, kwargs)):
            raise unsupported(f"this use of a {self.python_type.__name__}", ADVICE)
        origins = [x._origin for x in leaves((args, kwargs)) if isinstance(x, Table)]
        recipe = _Recipe(function, rebuilt((args, kwargs), _blanked))
        source = origins[0].source.then("call", (recipe, *[x.source for x in origins[1:]]))
        try:
            found = recipe.compute(*[x.thing for x in origins])
        except Exception:
            self._origin.outside.guard("is", source, MISSING)
            raise
        return self._brought(source, found)

    def _brought(self, source: Source, found: Any) -> Any:
        outside = self._origin.outside
        if type(found) in (list, tuple):
            if len(found) > MOST_LISTED:
                raise unsupported(f"so long a list from a {self.python_type.__name__}", ADVICE)
            outside.guard("type", source, type(found))
            outside.guard("length", source, len(found))
            items = [self._brought(source.then("index", k), x) for k, x in enumerate(found)]
            return outside.heap.adopt(items) if type(found) is list else tuple(items)
        if isinstance(found, dict | set | Iterator):
            raise unsupported(f"the {type(found).__name__} that pandas gives here", ADVICE)
        mirror = outside.mirror(source, found)
        if isinstance(mirror, Array) and mirror.writeable:
            # Python might get a new array each time, or else the table's own.
            is_new = found.base is None and found.flags.owndata and _makes_copy(source)
            return mirror.copy() if is_new else Array(mirror.region, mirror.ranks, writeable=None)
        return mirror

    def dispatch(self, original: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        is_operator = original in UFUNCS
        if (
            original not in IN_PLACE
            and (is_operator or is_pure(original))
            and _is_known((args, kwargs))
        ):
            return self.derive(original, args, kwargs)
        return super().dispatch(original, run, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in IMPURE or (name.startswith("to_") and name not in PURE_CONVERSIONS):
            raise unsupported(f"{self.python_type.__name__}.{name}")
        if callable(getattr(self.python_type, name, None)) and not self._is_accessor(name):
            return MethodType(partial(_call_method, name), self)
        return self.derive(getattr, (self, name), {})

    def _is_accessor(self, name: str) -> bool:
        return isinstance(getattr(self.python_type, name), type)

    def __getitem__(self, key: Any) -> Any:
        if _is_known(key):
            return self.derive(operator.getitem, (self, key), {})
        is_by_position = self.python_type.__name__ == "_iLocIndexer"
        return (labelled(self.obj).iloc if is_by_position else labelled(self))[key]

    def length(self) -> Any:
        return self.derive(len, (self,), {})

    def as_array(self) -> Any:
        return bare(self)

    def __contains__(self, item: Any) -> bool:
        return bool(self.derive(operator.contains, (self, item), {}))

    def __iter__(self) -> Iterator[Any]:
        items: list[Any] = self.derive(list, (self,), {})
        return iter(items)


class _Origin:
    def __init__(self, outside: Outside, source: Source, thing: Any) -> None:
        self.outside, self.source, self.thing = outside, source, thing


def keep_tables_current(outside: Outside, buffers: Buffers) -> None:
    """pandas has done its part before the function writes anything."""
    tables = [x for x in outside.origins.values() if type(x.mirror) is Table]
    for array in [x.input for x in outside.arrays.imported if buffers.is_written(x.actual.buffer)]:
        for table in [x for x in tables if all(y.step != "call" for y in x.source.ancestry())]:
            if _shows(table.original, array.example):
                raise unsupported(f"a write to {array.source}, which {table.source} shows")
            outside.guard("is", table.source.then("call", (_shows, array.source)), False)


def _shows(table: Any, array: Any) -> bool:
    return any(np.may_share_memory(x, array) for x in memory_of(table))


def _call_method(name: str, table: Table, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("inplace"):
        raise unsupported(f"a change to a {table.python_type.__name__}")
    if _is_known((args, kwargs)):
        return table.derive(call_by_name, (table, name, *args), kwargs)
    return getattr(labelled(table), name)(*args, **kwargs)


def _makes_copy(source: Source) -> bool:
    recipe = source.key[0] if source.step == "call" else None
    return recipe is not None and (
        recipe.function not in (getattr, call_by_name, np.asarray, np.asanyarray)
        or bool(recipe.arguments[1].get("copy"))
    )


def _is_known(things: Any) -> bool:
    if type(things) in (list, tuple, dict):
        items = things.values() if type(things) is dict else things
        return not growing(things) and all(map(_is_known, items))
    is_function = is_constant(things) and callable(things) and is_pure(things)
    return isinstance(things, Table) or is_plain(things) or is_function


def _blanked(thing: Any) -> Any:
    return MISSING if isinstance(thing, Table) else thing


class _Recipe:
    """A call, with blanks for pandas' objects. It is equal to its like in other compilations."""

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        self.function, self.arguments = function, arguments
        self._key = function, repr(arguments)

    def compute(self, *things: Any) -> Any:
        remaining = iter(things)
        args, kwargs = rebuilt(self.arguments, lambda x: next(remaining) if x is MISSING else x)
        return self.function(*args, **kwargs)

    def __call__(self, *things: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                return self.compute(*things)
        except Exception:
            return MISSING

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Recipe) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)
