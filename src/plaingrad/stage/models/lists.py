"""What lists and tuples do, where a length, an index or a comparison is left to run time."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from plaingrad.library.values import known_index
from plaingrad.stage.values.instances import Model
from plaingrad.stage.values.modelling import Native, give_up_unless, models, refuse


@Native
def known_range(count: Any) -> tuple[int, ...]:
    return tuple(range(known_index(count, "a number of columns")))


@models((list, "insert"))
def insert(items: Any, index: Any, item: Any, /) -> None:
    count = len(items)
    index = max(index + count, 0) if index < 0 else min(index, count)
    items.append(item)
    for k in range(count, index, -1):
        items[k] = items[k - 1]
    items[index] = item


@models((list, "pop"))
def pop(items: Any, index: Any, /) -> Any:
    item = items[index]
    for k in range(index % len(items), len(items) - 1):
        items[k] = items[k + 1]
    items.pop()
    return item


@models((list, "index"), (tuple, "index"))
def index(items: Any, value: Any, start: Any = 0, stop: Any = None, /) -> Any:
    place = start if start >= 0 else max(start + len(items), 0)
    for item in items[start:stop]:
        if value in (item,):
            return place
        place += 1
    raise ValueError("the value is not in the sequence")


@models((list, "count"), (tuple, "count"))
def count(items: Any, value: Any, /) -> Any:
    return sum(1 for item in items if value in (item,))


@models((list, "remove"))
def remove(items: Any, value: Any, /) -> None:
    items.pop(items.index(value))


@models((list, "reverse"))
def reverse(items: Any, /) -> None:
    for k in range(len(items) // 2):
        items[k], items[-1 - k] = items[-1 - k], items[k]


def contains(items: Any, value: Any) -> bool:
    return any(value in (item,) for item in items)


def assign_slice(items: Any, span: Any, new: Any) -> None:
    new = list(new)
    start, stop, step = _bounds(span, len(items))
    if span.step is None or step == 1:
        tail = items[max(start, stop) :]
        while len(items) > start:
            items.pop()
        items.extend(new)
        items.extend(tail)
        return
    if len(range(start, stop, step)) != len(new):
        raise ValueError("attempt to assign a sequence to an extended slice of another size")
    for k, item in enumerate(new):
        items[start + k * step] = item


def delete(items: Any, key: Any) -> None:
    if not isinstance(key, slice):
        items.pop(key)
    elif key.step is None:
        assign_slice(items, key, ())
    else:
        refuse("`del` of a slice with a step, from a list whose length is known only at run time")


def _bounds(span: Any, length: Any) -> tuple[Any, Any, Any]:
    step = 1 if span.step is None else span.step
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def clipped(bound: Any, default: Any) -> Any:
        if bound is None:
            return default
        return max(bound + length, low) if bound < 0 else min(bound, high)

    first, last = (low, high) if step > 0 else (high, low)
    return clipped(span.start, first), clipped(span.stop, last), step


class LongTuple(Model):
    """A tuple whose length is known only at run time."""

    python_type = tuple

    def __init__(self, items: Any) -> None:
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Any:
        return iter(self._items)

    def __getitem__(self, key: Any) -> Any:
        return tuple(self._items[key]) if isinstance(key, slice) else self._items[key]

    def __add__(self, other: Any) -> Any:
        return tuple([*self, *other]) if isinstance(other, tuple) else NotImplemented  # noqa: C409

    def __eq__(self, other: Any) -> Any:
        return isinstance(other, tuple) and self._items == list(other)

    def _recipe(self) -> tuple[Any, ...]:
        return tuple, self._items


def greatest(items: Any, **options: Any) -> Any:
    give_up_unless(len(items) > 1, "`max` is given one argument, or none")
    return max(items, **options)


def least(items: Any, **options: Any) -> Any:
    give_up_unless(len(items) > 1, "`min` is given one argument, or none")
    return min(items, **options)


def transposed(rows: Any, *, strict: bool = False) -> Any:
    """`zip(*rows)`."""
    give_up_unless(len(rows) > 0, "an empty list stands where rows are expected")
    width = len(rows[0])
    give_up_unless(all(len(row) == width for row in rows), "the rows have unlike lengths")
    return iter([tuple([row[k] for row in rows]) for k in known_range(width)])


def with_star(items: Any, before: int, after: int) -> tuple[Any, ...]:
    """For `a, *rest, z = items`."""
    end = len(items) - after
    if end < before:
        raise ValueError("not enough values to unpack")
    # Lists made here would go into a pool with `rest`, and their lengths be known no more.
    found: tuple[Any, ...] = ()
    for k in known_range(before):
        found += (items[k],)
    found += (items[before:end],)
    for k in known_range(after):
        found += (items[end + k],)
    return found


def joined(first: Any, second: Any) -> Any:
    items = first[:]
    items.extend(second)
    return items


MOST_ITEMS = 2**37  # a terabyte of references


def repeated(items: Any, times: Any) -> Any:
    if times > MOST_ITEMS // max(len(items), 1) and len(items):
        raise MemoryError
    return [item for _ in range(times) for item in items]


def compared(function: Any, first: Any, second: Any) -> Any:
    if function in (operator.eq, operator.ne) and len(first) != len(second):
        return function is operator.ne
    for one, other in zip(first, second, strict=False):
        if one not in (other,):
            return function(one, other)
    return function(len(first), len(second))


def in_order(items: Any, keys: Any, reverse: Any) -> Any:
    """Binary insertion. Python's own sort makes the same comparisons in a short list."""
    count = len(keys)
    order = np.arange(count - 1, -1, -1) if reverse else np.arange(count)
    run = min(count, 2)
    descends = count > 1 and bool(keys[order[1]] < keys[order[0]])
    while run < count and bool(keys[order[run]] < keys[order[run - 1]]) == descends:
        run += 1
    if descends:
        order[:run] = order[:run][::-1].copy()
    for k in range(run, count):
        low, high, moving = 0, k, order[k]
        while low < high:
            middle = (low + high) // 2
            if keys[moving] < keys[order[middle]]:
                high = middle
            else:
                low = middle + 1
        for j in range(k, low, -1):
            order[j] = order[j - 1]
        order[low] = moving
    return [items[k] for k in (order[::-1] if reverse else order)]


def in_numeric_order(items: Any, keys: Any, reverse: Any) -> Any:
    numbers = np.array(keys)
    give_up_unless(not np.isnan(numbers).any(), "a long list is sorted by keys that hold a NaN")
    if reverse:
        order = (len(keys) - 1 - np.argsort(numbers[::-1], kind="stable"))[::-1]
    else:
        order = np.argsort(numbers, kind="stable")
    return [items[k] for k in order]
