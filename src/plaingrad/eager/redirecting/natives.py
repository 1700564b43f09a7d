"""Calls of code that we cannot rewrite: built-ins, the standard library and compiled extensions.

Tracers guard themselves there. What needs care is the way back into the user's own code, which
must arrive at the rewritten version.
"""

from __future__ import annotations

import bisect
import functools
import heapq
import itertools
import json
import marshal
import math
import operator
import sys
from collections import deque
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from plaingrad.eager.leaks.refusals import names_a_tracer
from plaingrad.eager.nests import leaves, nested
from plaingrad.eager.recording.arrays import is_active
from plaingrad.eager.redirecting.authorship import users_method
from plaingrad.eager.redirecting.redirects import Operand
from plaingrad.errors import Error
from plaingrad.library.python.operators import IN_PLACE
from plaingrad.library.registry import FUNCTIONS, name_of
from plaingrad.library.tracers import Array, Tracer
from plaingrad.stage.interpreter.expressions import OPERATORS
from plaingrad.stage.values.instances import is_python_class
from plaingrad.user_code import is_trusted

if TYPE_CHECKING:
    from plaingrad.eager.redirecting.hooks import Hooks

# By the id of a function. Each gets the hooks, the function and the arguments of the call.
SPECIAL: dict[int, Callable[..., Any]] = {}
CONTAINERS = (list, tuple, dict, set, deque, str)


def call_native(hooks: Hooks, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    for thing in getattr(function, "__self__", None), *args[:1]:
        hooks.journal.contents(thing)
    args = tuple(map(hooks.proxies.if_active, args))
    if hooks.arrays.is_any_outside_active():
        args, kwargs = nested(hooks.load, (args, kwargs))
    if type(function) is BuiltinFunctionType and isinstance(function.__self__, list):
        function, args = getattr(list, function.__name__), (function.__self__, *args)
    if special := SPECIAL.get(id(function)):
        return hooks.load(special(hooks, function, *args, **kwargs))
    if _is_extension(function) and not hooks.holds_active((args, kwargs)):
        args, kwargs = nested(hooks.real, (args, kwargs))
    owner = getattr(function, "__self__", None)
    if isinstance(owner, CONTAINERS):
        return hooks.load(function(*args, **kwargs))
    if int in map(type, args) and (hasattr(function, "restype") or _is_ctypes(function)):
        for address in [x for x in args if type(x) is int]:
            hooks.require_hidden("an address", [(address, address + 1)])
    try:
        found = function(*args, **kwargs)
    except Exception as error:
        wants_memory = (
            isinstance(error, TypeError) and Array in map(type, args) and "buffer" in str(error)
        )
        if isinstance(error, Error) or not (wants_memory or names_a_tracer(error)):
            raise
    else:
        return hooks.checked(found, owner, args, kwargs)
    return _on_real_values(hooks, function, *args, **kwargs)


def _is_ctypes(function: Any) -> bool:
    owner = getattr(function, "__self__", function)
    bases = owner.__mro__ if isinstance(owner, type) else [owner]
    return any(getattr(x, "__module__", None) in ("ctypes", "_ctypes") for x in bases)


def _on_real_values(hooks: Hooks, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For code that takes no tracer. What it raises for the real values is the user's mistake."""
    given = (*args, *kwargs.values())
    args, kwargs = nested(hooks.real, (args, kwargs))
    found = function(*args, **kwargs)
    if hooks.holds_active(given):
        raise hooks.refuse_call(name_of(function), given)
    return hooks.load(found)


def run_text(hooks: Hooks, function: Any, source: Any, /, *scopes: Any) -> Any:
    """`eval` or `exec`."""
    hooks.checked(0.0, source if isinstance(source, str | bytes) else None)
    frame = sys._getframe(1)
    return hooks.load(function(source, *scopes or (frame.f_globals, frame.f_locals)))


def _is_extension(function: Any) -> bool:
    """Such code reads an array's memory, which a tracer does not show."""
    if hasattr(function, "restype"):  # of ctypes
        return True
    module = getattr(function, "__module__", None)
    return bool(module) and not isinstance(function, type) and not is_trusted(module)


def _special(*functions: Any) -> Callable[[Any], Any]:
    return lambda handler: SPECIAL.update(dict.fromkeys(map(id, functions), handler)) or handler


@_special(bytes, bytearray, memoryview, Decimal, Fraction, marshal.dumps, marshal.dump)
def _takes_memory(hooks: Hooks, function: Any, *args: Any, **kwargs: Any) -> Any:
    return hooks.checked(_on_real_values(hooks, function, *args, **kwargs), args)


@_special(json.dumps, json.dump)
def _to_json(hooks: Hooks, function: Any, *args: Any, **kwargs: Any) -> Any:
    def real(thing: Any) -> Any:
        if is_active(thing):
            hooks.texts.note(repr(np.asarray(hooks.real(thing)).tolist()))
        is_derived = isinstance(thing, dict | list)  # such as a defaultdict
        if is_derived and any(isinstance(x, Tracer) for x in leaves(thing)):
            return nested(real, dict(thing) if isinstance(thing, dict) else list(thing))
        return hooks.real(thing)

    args, kwargs = nested(real, (args, kwargs))
    return function(*args, **kwargs)


@_special(isinstance)
def _isinstance(hooks: Hooks, function: Any, thing: Any, kinds: Any) -> bool:
    return isinstance(hooks.real(thing), kinds)


@_special(type)
def _type(hooks: Hooks, function: Any, *args: Any) -> Any:
    return type(*map(hooks.real, args))


@_special(getattr)
def _getattr(hooks: Hooks, function: Any, thing: Any, name: str, *default: Any) -> Any:
    try:
        return hooks.attribute(thing, name)
    except AttributeError:
        if not default:
            raise
        return default[0]


@_special(setattr)
def _setattr(hooks: Hooks, function: Any, thing: Any, name: str, value: Any) -> None:
    setattr(hooks.place(thing), name, value)


@_special(abs, iter, next, reversed, len, bool, divmod, pow)
def _by_method(hooks: Hooks, function: Any, *args: Any, **kwargs: Any) -> Any:
    is_plain_call = not kwargs and len(args) == (2 if function in (divmod, pow) else 1)
    method = is_plain_call and users_method(args[0], f"__{function.__name__}__")
    found = hooks.callee(method)(*args) if method else NotImplemented
    return function(*args, **kwargs) if found is NotImplemented else found


@_special(*[getattr(operator, f"__{name}__") for name in OPERATORS.values() if name], *IN_PLACE)
def _operator(hooks: Hooks, function: Any, *operands: Any) -> Any:
    return hooks.operate(function.__name__.rstrip("_"), *operands)


@_special(
    *(map, filter, functools.reduce, functools.cmp_to_key),
    *(itertools.starmap, itertools.takewhile, itertools.dropwhile, itertools.filterfalse),
)
def _takes_a_function(hooks: Hooks, function: Any, *args: Any, **kwargs: Any) -> Any:
    first = [x if x is None else hooks.callee(x) for x in args[:1]]
    return function(*first, *args[1:], **kwargs)


@_special(itertools.accumulate)
def _accumulate(hooks: Hooks, function: Any, iterable: Any, func: Any = None, **kwargs: Any) -> Any:
    return function(iterable, hooks.callee(operator.add if func is None else func), **kwargs)


@_special(sum, math.prod)
def _fold(hooks: Hooks, function: Any, iterable: Any, /, *args: Any, **kwargs: Any) -> Any:
    items = list(hooks.iterate(iterable))
    has_objects = any(map(is_python_class, set(map(type, items))))
    return (hooks.callee(FUNCTIONS[function]) if has_objects else function)(items, *args, **kwargs)


def _compared(hooks: Hooks, thing: Any) -> Any:
    if type(thing) is tuple or type(thing) is list:
        return type(thing)(_compared(hooks, item) for item in thing)
    return Operand(hooks, thing) if is_python_class(type(thing)) else thing


def _key(hooks: Hooks, key: Any) -> Callable[[Any], Any]:
    score: Any = (lambda item: item) if key is None else hooks.callee(key)
    return lambda item: _compared(hooks, score(item))


@_special(
    *(min, max, sorted, list.sort, heapq.nsmallest, heapq.nlargest, heapq.merge),
    *(bisect.insort_left, bisect.insort_right),
)
def _takes_a_key(hooks: Hooks, function: Any, *args: Any, key: Any = None, **kwargs: Any) -> Any:
    return function(*args, key=_key(hooks, key), **kwargs)


@_special(bisect.bisect_left, bisect.bisect_right)
def _bisect(
    hooks: Hooks, function: Any, a: Any, x: Any, *args: Any, key: Any = None, **kwargs: Any
) -> Any:
    return function(a, _compared(hooks, x), *args, key=_key(hooks, key), **kwargs)


@_special(heapq.heapify, heapq.heappush, heapq.heappop, heapq.heappushpop, heapq.heapreplace)
def _on_a_heap(hooks: Hooks, function: Any, heap: Any, /, *new: Any) -> Any:
    if not any(users_method(x, "__lt__") for x in leaves([heap[:1], new])):
        return function(heap, *new)
    entries = [_Entry(_compared(hooks, item), item) for item in (*heap, *new)]
    twin = entries[: len(heap)]
    found = function(twin, *entries[len(heap) :])
    heap[:] = [entry.item for entry in twin]
    return found and found.item


class _Entry:
    def __init__(self, key: Any, item: Any) -> None:
        self.key, self.item = key, item

    def __lt__(self, other: _Entry) -> Any:
        return self.key < other.key
