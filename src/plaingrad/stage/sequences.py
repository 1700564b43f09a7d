"""What a loop can go through, as a count and a way to get at each item."""

from __future__ import annotations

from collections.abc import Callable, ItemsView, Iterator, ValuesView
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import Dim
from plaingrad.library import values
from plaingrad.library.broadcasting import same
from plaingrad.library.flat import FlatIterator
from plaingrad.library.indexing import element, steps
from plaingrad.library.operators import keep_within_64_bits
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Record, Tracer
from plaingrad.library.values import integer
from plaingrad.stage import flow
from plaingrad.stage.attributes import special
from plaingrad.stage.choices import force
from plaingrad.stage.constants import Opaque
from plaingrad.stage.context import heap
from plaingrad.stage.forms import is_same
from plaingrad.stage.frames import Generator, OneShot
from plaingrad.stage.heap import Attribute
from plaingrad.stage.lists import growing
from plaingrad.stage.subscripts import are_like_numbers

LONG_LIST = 16


@dataclass
class Items:
    """A sequence. If its items are `alike`, `at` takes a run-time index too."""

    count: Dim
    at: Callable[[Dim], Any]
    alike: bool
    live: list[Any] | None = None  # a list, which may grow while it is gone through
    watched: tuple[tuple[list[Any], Any], ...] = ()  # lists that may not, with their lengths

    def require_same_lengths(self) -> None:
        for items, length in self.watched:
            may_differ = items is self.live and not growing(items)
            if not may_differ and not is_same(_length(items), length):
                raise unsupported("a loop that changes the length of a list that it goes through")


def _length(items: list[Any]) -> Any:
    return (long, long.length) if (long := growing(items)) else len(items)


class Range:
    """`range`, with bounds that may be run-time values."""

    def __init__(self, start: Dim, stop: Dim, step: Dim) -> None:
        ops.check(~ops.equal(step, 0), ValueError, "range() arg 3 must not be zero")
        for bound in start, stop, step:
            keep_within_64_bits(ops.less(-(2**61), bound) & ops.less(bound, 2**61))
        self.items = Items(
            ir.as_dim(steps(start, stop, step)), lambda i: integer(start + i * step), True
        )
        heap().adopt(self)


class Cursor(OneShot):
    """What `zip`, `enumerate`, `reversed` and `iter` give."""

    def __init__(self, items: Items) -> None:
        super().__init__()
        self.items = items
        self.position: Any = 0  # how many items `next` has taken

    def rest(self) -> Items:
        items, start = self.items, values.as_index(self.position)
        if start == 0:
            return items
        if not items.alike and not isinstance(start, int):
            raise unsupported(
                "an iterator over unlike things that has gone a run-time number of steps"
            )
        return Items(
            ir.as_dim(items.count - start),
            lambda i: items.at(ir.as_dim(start + i)),
            items.alike,
            None,
            items.watched,
        )

    def advance(self, *default: Any) -> Any:
        if self.is_spent is not False:
            spend(self)
        rest = self.rest()
        replace(rest, live=None).require_same_lengths()

        def take() -> Any:
            heap().set(Attribute(self, "position"), self.position + 1)
            return rest.at(0)

        def stop() -> Any:
            if not default:
                raise StopIteration
            return default[0]

        return flow.choose(ops.less(0, rest.count), take, stop)


def spend(iterator: OneShot) -> None:
    if iterator.is_spent is not False:
        raise unsupported("a second use of an iterator", "Make a list of it first.")
    heap().set(Attribute(iterator, "is_spent"), True)


def items_of(thing: Any) -> Items:
    thing = force(thing)
    if isinstance(thing, Cursor):
        spend(thing)
        return thing.rest()
    if isinstance(thing, Range):
        return thing.items
    if long := growing(thing):
        return Items(
            values.as_index(long.length), long.get, True, watched=((thing, _length(thing)),)
        )
    if isinstance(thing, range):
        if max(abs(thing.start), abs(thing.stop)) >= 2**61:
            return Items(len(thing), thing.__getitem__, False)  # type: ignore[arg-type]
        return Items(len(thing), lambda i: integer(thing.start + i * thing.step), True)
    if isinstance(thing, FlatIterator):
        return Items(thing.count, lambda i: thing.item_at(integer(i)), True)
    if isinstance(thing, Record):
        return items_of([thing[name] for name in thing.dtype.names or ()])
    if isinstance(thing, Array) and thing.ndim:
        return Items(thing.region.shape[0], partial(_row, thing), True)
    if isinstance(thing, Generator):
        raise unsupported("a generator that is not consumed by itself", "Make a list of it first.")
    if isinstance(thing, Opaque | Tracer):
        iter(thing)
    if method := special(thing, "__iter__"):
        return items_of(method())
    if special(thing, "__getitem__") or isinstance(thing, Iterator):
        raise unsupported(f"a loop over a {type(thing).__name__}")
    if isinstance(thing, ItemsView | ValuesView):
        # A value may be replaced before its turn comes.
        return Items(len(thing), lambda k: list(thing)[k], False)  # type: ignore[index]
    listed = thing if isinstance(thing, list) else list(thing)
    return Items(len(listed), listed.__getitem__, False, listed, ((listed, len(listed)),))  # type: ignore[arg-type]


def _row(array: Array, index: Dim) -> Any:
    view = Array(array.region.row(index), array.ranks and array.ranks[1:], array.writeable)
    return view if view.ndim else element(view)


def tabulated(thing: Any) -> Items | None:
    """A long tuple or list of numbers is looped over as an array is."""
    if (
        not isinstance(thing, tuple | list)
        or len(thing) <= LONG_LIST
        or not are_like_numbers(thing)
    ):
        return None
    table, weak = values.as_array(list(thing)), values.is_weak(thing[0])
    if table.dtype != values.dtype_of(thing[0]):
        return None
    heap().freeze(thing)

    def at(index: Dim) -> Any:
        if isinstance(index, int):
            return thing[index]
        return values.scalar(ops.read(table.region.row(index)), weak)

    return Items(len(thing), at, True)


def zipped(*iterables: Any, strict: bool = False) -> Cursor:
    parts = [tabulated(x) or items_of(x) for x in iterables]
    count: Dim = parts[0].count if parts else 0
    for part in parts[1:]:
        if strict:
            lengths = (ops.maximum(each, 0) for each in (count, part.count))
            ops.check(same(*lengths), ValueError, "zip() arguments have different lengths")
        count = ir.as_dim(ops.minimum(count, part.count))
    alike = all(part.alike for part in parts)
    watched = tuple(pair for part in parts for pair in part.watched)
    return Cursor(Items(count, lambda i: tuple(part.at(i) for part in parts), alike, None, watched))


def counted(iterable: Any, start: Any = 0) -> Cursor:
    items, first = tabulated(iterable) or items_of(iterable), integer(values.as_index(start))
    numbered = Items(
        items.count,
        lambda i: (first + integer(i), items.at(i)),
        items.alike,
        items.live,
        items.watched,
    )
    return Cursor(numbered)


def backwards(sequence: Any, /) -> Cursor:
    if isinstance(sequence, OneShot | set):
        raise TypeError("argument to reversed() must be a sequence")
    items = items_of(sequence)
    return Cursor(
        Items(
            items.count,
            lambda i: items.at(ir.as_dim(items.count - 1 - i)),
            items.alike,
            None,
            items.watched,
        )
    )
