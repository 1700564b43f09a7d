"""`deque`, `heapq` and `bisect`."""

from __future__ import annotations

import bisect
import collections
import heapq
from typing import Any

from plaingrad.stage.forms.lists import make_long
from plaingrad.stage.values.instances import Model
from plaingrad.stage.values.modelling import models


@models(collections.deque)
class Deque(Model):
    python_type = collections.deque

    def __init__(self, iterable: Any = (), maxlen: Any = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self._items: list[Any] = []
        self.maxlen = maxlen
        self.extend(iterable)

    def _is_too_long(self) -> Any:
        return self.maxlen is not None and len(self._items) > self.maxlen

    def append(self, item: Any, /) -> None:
        self._items.append(item)
        if self._is_too_long():
            self._items.pop(0)

    def appendleft(self, item: Any, /) -> None:
        self._items.insert(0, item)
        if self._is_too_long():
            self._items.pop()

    def extend(self, items: Any, /) -> None:
        self._items.extend(self._items[:] if items is self else items)
        if self.maxlen is not None:
            for _ in range(len(self._items) - self.maxlen):
                self._items.pop(0)

    def extendleft(self, items: Any, /) -> None:
        for item in list(items):
            self.appendleft(item)

    def pop(self) -> Any:
        return self._items.pop()

    def popleft(self) -> Any:
        return self._items.pop(0)

    def rotate(self, n: Any = 1, /) -> None:
        if self._items:
            for _ in range(-n % len(self._items)):
                self._items.append(self._items.pop(0))

    def clear(self) -> None:
        self._items.clear()

    def copy(self) -> Any:
        return Deque(self._items, self.maxlen)

    __copy__ = copy

    def count(self, value: Any, /) -> Any:
        return self._items.count(value)

    def index(self, *args: Any) -> Any:
        return self._items.index(*args)

    def remove(self, value: Any, /) -> None:
        self._items.remove(value)

    def reverse(self) -> None:
        self._items.reverse()

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Any:
        return iter(self._items)

    def __reversed__(self) -> Any:
        return reversed(self._items)

    def __contains__(self, value: Any) -> bool:
        return value in self._items

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            raise TypeError("sequence index must be integer, not 'slice'")
        return self._items[index]

    def __setitem__(self, index: Any, item: Any) -> None:
        self._items[index] = item

    def __eq__(self, other: Any) -> Any:
        return isinstance(other, collections.deque) and self._items == list(other)

    def _recipe(self) -> tuple[Any, ...]:
        return collections.deque, self._items, self.maxlen


@models((collections.deque, "around"))
def around(items: Any, maxlen: Any) -> Any:
    """For the mirror of a deque of the caller's."""
    queue = Deque((), maxlen)
    queue._items = items
    return queue


# Items move exactly as in CPython, so the list and the order of ties are the same.


def _sink(heap: Any, place: Any) -> None:
    top, item = place, heap[place]
    while (child := 2 * place + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[place], place = heap[child], child
    _rise(heap, top, place, item)


def _rise(heap: Any, top: Any, place: Any, item: Any) -> None:
    while place > top and item < heap[(place - 1) // 2]:
        heap[place], place = heap[(place - 1) // 2], (place - 1) // 2
    heap[place] = item


@models(heapq.heappush)
def heappush(heap: Any, item: Any, /) -> None:
    make_long(heap, item)
    heap.append(item)
    _rise(heap, 0, len(heap) - 1, item)


@models(heapq.heappop)
def heappop(heap: Any, /) -> Any:
    make_long(heap)
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


@models(heapq.heapreplace)
def heapreplace(heap: Any, item: Any, /) -> Any:
    make_long(heap, item)
    least, heap[0] = heap[0], item
    _sink(heap, 0)
    return least


@models(heapq.heappushpop)
def heappushpop(heap: Any, item: Any, /) -> Any:
    return heapreplace(heap, item) if heap and heap[0] < item else item


@models(heapq.heapify)
def heapify(heap: Any, /) -> None:
    make_long(heap)
    for place in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, place)


@models(heapq.nsmallest)
def nsmallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key)[: max(n, 0)]


@models(heapq.nlargest)
def nlargest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def _bisect(a: Any, lo: Any, hi: Any, key: Any, lies_before: Any) -> Any:
    if lo < 0:
        raise ValueError("lo must be non-negative")
    hi = len(a) if hi is None else hi
    while lo < hi:
        middle = (lo + hi) // 2
        if lies_before(a[middle] if key is None else key(a[middle])):
            lo = middle + 1
        else:
            hi = middle
    return lo


@models(bisect.bisect_left)
def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _bisect(a, lo, hi, key, lambda item: item < x)


@models(bisect.bisect_right)
def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _bisect(a, lo, hi, key, lambda item: not x < item)


@models(bisect.insort_left)
def insort_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(bisect_left(a, x if key is None else key(x), lo, hi, key=key), x)


@models(bisect.insort_right)
def insort_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(bisect_right(a, x if key is None else key(x), lo, hi, key=key), x)
