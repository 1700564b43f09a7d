"""`map`, `filter` and most of `itertools`, as generators that are staged like the user's."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from plaingrad.library.registry import implements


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
    start, step = 0 if span.start is None else span.start, 1 if span.step is None else span.step
    if start < 0 or step < 1 or (span.stop is not None and span.stop < 0):
        raise ValueError("islice() takes no negative index, and only a positive step")
    if span.stop is not None and span.stop == 0:
        return
    for k, item in enumerate(iterable):
        if k >= start and (k - start) % step == 0:
            yield item
        if span.stop is not None and k + 1 >= span.stop:
            return
