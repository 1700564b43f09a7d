"""Iterators that go through others step by step, and the rest of `itertools`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from plaingrad.library import stand_ins
from plaingrad.library.tracers import Array
from plaingrad.stage.state.context import heap
from plaingrad.stage.state.slots import END
from plaingrad.stage.values.choices import force
from plaingrad.stage.values.modelling import Native, models

SEQUENCES = (list, tuple, range, str, np.ndarray)


def remaining(iterator: Any) -> Iterator[Any]:
    while (item := next(iterator, END)) is not END:
        yield item


def each(items: Any) -> Iterator[Any]:
    yield from items


def caught(iterator: Any) -> Any:
    try:
        return iterator.__next__()
    except StopIteration:
        return END


def indexed(sequence: Any) -> Iterator[Any]:
    """A class with `__getitem__` and no `__iter__`."""
    for k in itertools.count():
        try:
            item = sequence[k]
        except IndexError:
            return
        yield item


def indexed_backwards(sequence: Any) -> Iterator[Any]:
    return (sequence[k] for k in range(len(sequence) - 1, -1, -1))


def while_it_lasts(items: Any) -> Iterator[Any]:
    """A list whose length changes on the way."""
    k = 0
    while k < len(items):
        yield items[k]
        k += 1


def until(function: Any, sentinel: Any) -> Iterator[Any]:
    while (item := function()) != sentinel:
        yield item


def counted(items: Any, count: Any) -> Iterator[Any]:
    for item in items:
        yield count, item
        count += 1


def zipped(first: Any, others: Any, strict: bool) -> Iterator[Any]:
    for item in first:
        items: tuple[Any, ...] = (item,)
        for other in others:
            if (found := next(other, END)) is END:
                if strict:
                    raise ValueError("zip() arguments have different lengths")
                return
            items = (*items, found)
        yield items
    for other in others if strict else ():
        if next(other, END) is not END:
            raise ValueError("zip() arguments have different lengths")


@models(itertools.zip_longest)
def zip_longest(*iterables: Any, fillvalue: Any = None) -> Iterator[Any]:
    if all(isinstance(x, SEQUENCES) for x in iterables):
        columns = [_unchanging(x) for x in iterables]
        for k in range(max([0, *map(len, columns)])):
            yield tuple([column[k] if k < len(column) else fillvalue for column in columns])
        return
    sources = [iter(x) for x in iterables]
    while True:
        items = [next(source, END) for source in sources]
        if all(item is END for item in items):
            return
        yield tuple([fillvalue if item is END else item for item in items])


@Native
def _unchanging(sequence: Any) -> Any:
    """We read it earlier or later than Python would, so a change to it must be refused."""
    sequence = force(sequence)
    if isinstance(sequence, Array):
        stand_ins.note_source(stand_ins.UndecidedView(), sequence.region.buffer)
    elif isinstance(sequence, list):
        heap().freeze(sequence)
    return sequence


@models(itertools.product)
def product(*iterables: Any, repeat: int = 1) -> Iterator[Any]:
    return _product(tuple([_pool(iterable) for iterable in iterables]) * repeat, ())


def _pool(iterable: Any) -> Any:
    return iterable if isinstance(iterable, range | tuple) else list(iterable)


def _product(pools: Any, chosen: Any) -> Iterator[Any]:
    if not pools:
        yield chosen
    else:
        for item in pools[0]:
            yield from _product(pools[1:], (*chosen, item))


@models(itertools.combinations)
def combinations(iterable: Any, r: int) -> Iterator[Any]:
    return _ascending(_pool(iterable), r, 0, 1, ())


@models(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Any, r: int) -> Iterator[Any]:
    return _ascending(_pool(iterable), r, 0, 0, ())


def _ascending(pool: Any, r: int, start: Any, gap: int, chosen: Any) -> Iterator[Any]:
    if r < 0:
        raise ValueError("r must be non-negative")
    if len(chosen) == r:
        yield chosen
    else:
        for k in range(start, len(pool)):
            yield from _ascending(pool, r, k + gap, gap, (*chosen, pool[k]))


@models(itertools.permutations)
def permutations(iterable: Any, r: int | None = None) -> Iterator[Any]:
    pool = _pool(iterable)
    return _distinct(pool, len(pool) if r is None else r, ())


def _distinct(pool: Any, r: int, places: Any) -> Iterator[Any]:
    if r < 0:
        raise ValueError("r must be non-negative")
    if len(places) == r:
        yield tuple([pool[k] for k in places])
    else:
        for k in range(len(pool)):
            if k not in places:
                yield from _distinct(pool, r, (*places, k))


@models(itertools.cycle)
def cycle(iterable: Any, /) -> Iterator[Any]:
    if isinstance(iterable, SEQUENCES):
        pool = _unchanging(iterable)
    else:
        pool = []
        for item in iterable:
            yield item
            pool.append(item)
    for k in itertools.count() if len(pool) else ():
        yield pool[k % len(pool)]


@models(itertools.compress)
def compress(data: Any, selectors: Any) -> Iterator[Any]:
    return (item for item, is_chosen in zip(data, selectors, strict=False) if is_chosen)


@models(itertools.filterfalse)
def filterfalse(function: Any, iterable: Any, /) -> Iterator[Any]:
    return (item for item in iterable if not (item if function is None else function(item)))


@models(itertools.dropwhile)
def dropwhile(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    is_dropping = True
    for item in iterable:
        if is_dropping and not predicate(item):
            is_dropping = False
        if not is_dropping:
            yield item


@models(itertools.tee)
def tee(iterable: Any, n: int = 2, /) -> tuple[Any, ...]:
    if isinstance(iterable, SEQUENCES):
        return tuple([iter(_unchanging(iterable)) for _ in range(n)])
    source = iter(iterable)
    seen: list[Any] = []

    def branch() -> Iterator[Any]:
        for k in itertools.count():
            if k == len(seen):
                if (item := next(source, END)) is END:
                    return
                seen.append(item)
            yield seen[k]

    return tuple([branch() for _ in range(n)])


@models(itertools.groupby)
def groupby(iterable: Any, key: Any = None) -> Iterator[Any]:
    """It reads all of its input first."""
    items, start = list(_unchanging(iterable)), 0
    keys = items if key is None else [key(item) for item in items]
    for k in range(1, len(items) + 1):
        if k == len(items) or keys[k] != keys[start]:
            yield keys[start], iter(items[start:k])
            start = k
