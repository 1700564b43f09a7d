"""What a loop can go through, as a count and a way to get at each item."""

from __future__ import annotations

from collections.abc import Callable, ItemsView, Iterator, ValuesView
from dataclasses import replace
from functools import partial
from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import Dim
from plaingrad.library import values
from plaingrad.library.arrays.flat import FlatIterator
from plaingrad.library.arrays.indexing import element
from plaingrad.library.broadcasting import same
from plaingrad.library.classes.labelled import Pandas, bare, holds_numbers
from plaingrad.library.registry import one, unsupported
from plaingrad.library.tracers import Array, Record, Tracer
from plaingrad.library.values import integer
from plaingrad.records import dataclass
from plaingrad.stage.control import flow
from plaingrad.stage.control.picking import as_table, pick
from plaingrad.stage.forms.basic import is_same
from plaingrad.stage.models import iterators
from plaingrad.stage.objects.attributes import special
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import Generator, OneShot
from plaingrad.stage.state.lessons import Remediable
from plaingrad.stage.state.slots import Attribute
from plaingrad.stage.values.choices import Choice, force, present
from plaingrad.stage.values.constants import Opaque
from plaingrad.stage.values.modelling import invoke
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import growing

LONG_LIST = 16  # a list of more items is made, or gone through, by a loop


@dataclass
class Items:
    """A sequence. If its items are `alike`, `at` takes a run-time index too."""

    count: Dim
    at: Callable[[Dim], Any]
    alike: bool
    live: list[Any] | None = None  # a list, which may grow while it is gone through
    watched: tuple[tuple[list[Any], Any], ...] = ()  # lists that may not, with their lengths
    is_promised: bool = False  # whether the user says that the trips are independent

    def by_run_time_index(self) -> Items:
        if self.alike:
            return self
        count, at = self.count, self.at
        assert isinstance(count, int)

        def picked(index: Dim) -> Any:
            return at(index) if isinstance(index, int) else pick(map(at, range(count)), index)

        return replace(self, at=picked, alike=True, live=None)

    def require_same_lengths(self) -> None:
        for items, length in self.watched:
            may_differ = items is self.live and not growing(items)
            if not may_differ and not is_same(_length(items), length):
                raise Remediable(
                    "cannot compile a loop that changes the length of a list that it goes through"
                ).about(frozenset([(Items, heap().sites(items))]))


def _length(items: list[Any]) -> Any:
    return (long, long.version) if (long := growing(items)) else len(items)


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
            items = items.by_run_time_index()
        return Items(
            ir.as_dim(items.count - start),
            lambda i: items.at(ir.as_dim(start + i)),
            items.alike,
            None,
            items.watched,
        )

    def advance(self, *default: Any) -> Any:
        require_unspent(self)
        rest = self.rest()
        replace(rest, live=None).require_same_lengths()

        def take() -> Any:
            heap().set(Attribute(self, "position"), self.position + 1)
            return rest.at(0)

        return flow.choose(ops.less(0, rest.count), take, partial(exhausted, default))


def exhausted(default: tuple[Any, ...]) -> Any:
    """What `next(iterator, *default)` does at the end."""
    if not default:
        raise StopIteration
    return default[0]


def require_unspent(iterator: OneShot) -> None:
    if iterator.is_spent is not False:
        error = Remediable("cannot compile a second use of an iterator", "Make a list of it first.")
        raise error.about(heap().sites(iterator))


def source_of(thing: Any) -> Any:
    """What really gives the items: a sequence or an iterator."""
    if type(thing := present(thing)) is Choice and not flow.is_better_collapsed(thing):
        return invoke(iterators.each, thing)
    thing = force(thing)
    if method := special(thing, "__iter__"):
        thing = force(method())
    elif special(thing, "__getitem__") and not isinstance(thing, dict | list | tuple):
        return invoke(iterators.indexed, thing)
    if isinstance(thing, list) and (Items, heap().sites(thing)) in staging().lessons.general:
        return invoke(iterators.while_it_lasts, thing)
    return thing


def for_one_loop(thing: Any) -> Any:
    thing = source_of(thing)
    is_shared = isinstance(thing, OneShot) and thing.is_shared
    is_begun = isinstance(thing, Generator) and thing.is_stepped is not False
    if is_shared or is_begun or special(thing, "__next__"):
        rest = invoke(iterators.remaining, thing)
        return heap().made_at(rest, frozenset([None]))
    return thing


def spend(iterator: OneShot) -> None:
    require_unspent(iterator)
    heap().set(Attribute(iterator, "is_spent"), True)


def items_of(thing: Any) -> Items:
    thing = for_one_loop(thing)
    if isinstance(thing, Cursor):
        spend(thing)
        return thing.rest()
    if isinstance(thing, Range):
        return Items(thing.trips(), thing.at, True, is_promised=thing.is_promised)
    if long := growing(thing):
        return Items(long.span()[1], long.get, True, watched=((thing, _length(thing)),))
    if isinstance(thing, range):
        if max(abs(thing.start), abs(thing.stop)) >= 2**61:
            return Items(len(thing), thing.__getitem__, False)  # type: ignore[arg-type]
        return Items(len(thing), lambda i: integer(thing.start + i * thing.step), True)
    if isinstance(thing, FlatIterator):
        return Items(thing.count, lambda i: thing.item_at(integer(i)), True)
    if isinstance(thing, Pandas) and holds_numbers(thing):
        numbers = bare(thing)
        return Items(numbers.region.shape[0], lambda i: _row(numbers, i).item(), True)
    if isinstance(thing, Record):
        return items_of([thing[name] for name in thing.dtype.names or ()])
    if isinstance(thing, Array) and thing.ndim:
        return Items(thing.region.shape[0], partial(_row, thing), True)
    if isinstance(thing, Generator):
        raise unsupported("a generator that is not consumed by itself", "Make a list of it first.")
    if isinstance(thing, Opaque | Tracer):
        iter(thing)
    if isinstance(thing, Iterator):
        raise unsupported(f"a loop over {one(type(thing))}")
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
    is_long = isinstance(thing, tuple | list) and len(thing) > LONG_LIST
    if not is_long or (table := as_table(list(thing))) is None:
        return None
    weak = values.is_weak(thing[0])
    heap().freeze(thing)

    def at(index: Dim) -> Any:
        if isinstance(index, int):
            return thing[index]
        return values.scalar(ops.read(table.region.row(index)), weak)

    return Items(len(thing), at, True)


def zipped(*iterables: Any, strict: bool = False) -> Any:
    sources = list(map(for_one_loop, iterables))
    if any(isinstance(x, Generator) for x in sources):
        others = tuple(invoke(iter, x) for x in sources[1:])
        return invoke(iterators.zipped, sources[0], others, strict)
    parts = [tabulated(x) or items_of(x) for x in sources]
    count: Dim = parts[0].count if parts else 0
    for part in parts[1:]:
        if strict:
            lengths = (ops.maximum(each, 0) for each in (count, part.count))
            ops.check(same(*lengths), ValueError, "zip() arguments have different lengths")
        count = ir.as_dim(ops.minimum(count, part.count))
    if not isinstance(count, int):
        parts = [part.by_run_time_index() for part in parts]
    alike = all(part.alike for part in parts)
    watched = tuple(pair for part in parts for pair in part.watched)
    return Cursor(Items(count, lambda i: tuple(part.at(i) for part in parts), alike, None, watched))


def counted(iterable: Any, start: Any = 0) -> Any:
    iterable = for_one_loop(iterable)
    if isinstance(iterable, Generator):
        return invoke(iterators.counted, iterable, start)
    items, first = tabulated(iterable) or items_of(iterable), integer(values.as_index(start))
    numbered = Items(
        items.count,
        lambda i: (first + integer(i), items.at(i)),
        items.alike,
        items.live,
        items.watched,
    )
    return Cursor(numbered)


def backwards(sequence: Any, /) -> Any:
    if type(sequence := present(sequence)) is Choice:
        return invoke(iterators.indexed_backwards, sequence)
    if method := special(sequence, "__reversed__"):
        return method()
    if special(sequence, "__getitem__") and not isinstance(sequence, dict | list | tuple):
        return invoke(iterators.indexed_backwards, sequence)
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
