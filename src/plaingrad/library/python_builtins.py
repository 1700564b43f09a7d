"""Python's built-in functions. The staged ones read as their definitions in Python's manual."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array, Record, Tracer
from plaingrad.library.values import dtype_of, is_weak, python_type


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


@implements(map, staged=True)
def mapped(function: Any, /, *iterables: Any) -> Iterator[Any]:
    if len(iterables) == 1:
        for item in iterables[0]:
            yield function(item)
    else:
        for items in zip(*iterables):  # noqa: B905
            yield function(*items)


@implements(filter, staged=True)
def filtered(function: Any, iterable: Any, /) -> Iterator[Any]:
    for item in iterable:
        if item if function is None else function(item):
            yield item


@implements(itertools.chain.from_iterable, staged=True)
def flattened(iterables: Any, /) -> Iterator[Any]:
    for iterable in iterables:
        yield from iterable


@implements(itertools.chain, staged=True)
def chained(*iterables: Any) -> Iterator[Any]:
    return flattened(iterables)


@implements(itertools.accumulate, staged=True)
def running(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    if initial is not None:
        yield initial
    for item in iterable:
        if initial is not None:
            item = initial + item if func is None else func(initial, item)
        initial = item
        yield item


@implements(itertools.pairwise, staged=True)
def neighbours(iterable: Any, /) -> Iterator[Any]:
    before: Any = ...
    for item in iterable:
        if before is not ...:
            yield before, item
        before = item


@implements(itertools.starmap, staged=True)
def starmapped(function: Any, iterable: Any, /) -> Iterator[Any]:
    for items in iterable:
        yield function(*items)


@implements(itertools.count, staged=True)
def counting(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    while True:
        yield start
        start = start + step


@implements(itertools.repeat, staged=True)
def repeated(object: Any, times: Any = None) -> Iterator[Any]:
    for _ in counting() if times is None else range(times):
        yield object


@implements(itertools.takewhile, staged=True)
def leading(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    for item in iterable:
        if not predicate(item):
            return
        yield item


@implements(itertools.islice, staged=True)
def sliced(iterable: Any, /, *bounds: Any) -> Iterator[Any]:
    span = slice(*bounds)
    start, step = span.start or 0, span.step or 1
    if span.stop is not None and span.stop <= 0:
        return
    for k, item in enumerate(iterable):
        if k >= start and (k - start) % step == 0:
            yield item
        if span.stop is not None and k + 1 >= span.stop:
            return


@implements(np.isscalar)
def isscalar(element: Any) -> bool:
    return not isinstance(element, Array) if isinstance(element, Tracer) else np.isscalar(element)


implements(np.iscomplexobj)(lambda x: dtype_of(x).kind == "c")
implements(np.isrealobj)(lambda x: dtype_of(x).kind != "c")


@implements(np.result_type)
def result_type(*arrays_and_dtypes: Any) -> Any:
    samples = [
        (x.python_type(0) if is_weak(x) else x.dtype) if isinstance(x, Tracer) else x
        for x in arrays_and_dtypes
    ]
    return np.result_type(*samples)
