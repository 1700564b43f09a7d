"""`len`, and Python's functions that reduce an iterable, as its manual defines them."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array, Record, Tracer
from plaingrad.library.values import python_type


@implements(len)
def length(x: Tracer, /) -> Any:
    if isinstance(x, Record):
        return len(x.dtype.names or ())
    if not isinstance(x, Array):
        raise TypeError(f"object of type '{python_type(x).__name__}' has no len()")
    if not x.ndim:
        raise TypeError("len() of unsized object")
    return x.shape[0]


@implements(sum, staged=True)
def total(iterable: Any, /, start: Any = 0) -> Any:
    for item in iterable:
        start = start + item
    return start


@implements(math.prod, staged=True)
def product(iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


@implements(any, staged=True)
def any_true(iterable: Any, /) -> bool:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@implements(all, staged=True)
def all_true(iterable: Any, /) -> bool:
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True


def _extreme(beats: Any, items: Any, key: Any, default: Any) -> Any:
    if len(items) > 1 and default is not ...:
        raise TypeError("Cannot specify a default with multiple positional arguments")
    best, best_score = default, None
    for item in items[0] if len(items) == 1 else items:
        score = item if key is None else key(item)
        if best_score is None or beats(score, best_score):
            best, best_score = item, score
    if best is ...:
        raise ValueError("arg is an empty sequence")
    return best


@implements(min, staged=True)
def smallest(*items: Any, key: Any = None, default: Any = ...) -> Any:
    return _extreme(operator.lt, items, key, default)


@implements(max, staged=True)
def largest(*items: Any, key: Any = None, default: Any = ...) -> Any:
    return _extreme(operator.gt, items, key, default)


@implements(functools.reduce, staged=True)
def fold(function: Any, iterable: Any, initial: Any = ..., /) -> Any:
    for item in iterable:
        initial = item if initial is ... else function(initial, item)
    if initial is ...:
        raise TypeError("reduce() of empty iterable with no initial value")
    return initial
