"""Loops. A loop stays a loop, unless it is very short or its trips are not alike."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Dim, Value
from plaingrad.library import values
from plaingrad.library.broadcasting import same
from plaingrad.library.flat import FlatIterator
from plaingrad.library.indexing import element, steps
from plaingrad.library.operators import keep_within_64_bits
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Record, Tracer
from plaingrad.library.values import integer
from plaingrad.stage import flow
from plaingrad.stage.context import heap, staging
from plaingrad.stage.forms import force, is_same
from plaingrad.stage.frames import Frame, Generator, OneShot
from plaingrad.stage.heap import Attribute, Contents, Slot
from plaingrad.stage.lists import growing
from plaingrad.stage.objects import are_like_numbers, as_bool, negated, special, truth
from plaingrad.stage.outside import Opaque

SHORT_LOOP, SHORT_NEST = 4, 16
LONG_LIST = 16
MOST_UNROLLED = 2000
MOST_PEELED = 2
Flag = Value | bool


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
    listed = thing if isinstance(thing, list) else list(thing)
    return Items(len(listed), listed.__getitem__, False, listed, ((listed, len(listed)),))  # type: ignore[arg-type]


def _row(array: Array, index: Dim) -> Any:
    view = Array(array.region.row(index), array.ranks and array.ranks[1:], array.writeable)
    return view if view.ndim else element(view)


def _tabulated(thing: Any) -> Items | None:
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
    parts = [_tabulated(x) or items_of(x) for x in iterables]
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
    items, first = _tabulated(iterable) or items_of(iterable), integer(values.as_index(start))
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


def to_list(thing: Any, expected: int | None = None) -> list[Any]:
    """All the items. Their number must be known now, or be `expected`."""
    if isinstance(thing, Generator):
        thing = gather(thing, is_known=expected is None)
    if isinstance(thing, list | tuple) and not growing(thing):
        return list(thing)
    items = items_of(thing)
    count = items.count
    if expected is not None and not isinstance(count, int):
        message = f"wrong number of values to unpack (expected {expected}, got {{}})"
        ops.check(ops.equal(count, expected), ValueError, message, count)
        count = expected
    if not isinstance(count, int):
        raise unsupported("a list whose length is known only at run time", "Use an array.")
    if items.alike and count > MOST_UNROLLED:
        raise unsupported(f"a list of {count} items", "Use an array.")
    return [items.at(k) for k in range(count)]


def gather(thing: Any, is_known: bool = False) -> list[Any]:
    """`list(thing)`. Unless its length `is_known` now, a long one is made by a loop."""
    gathered: list[Any] = heap().adopt([])
    extend(gathered, thing, MOST_UNROLLED if is_known else LONG_LIST)
    return gathered


def extend(items: list[Any], more: Any, unrolls: int = LONG_LIST) -> None:
    is_known = isinstance(more, list | tuple) and not growing(more)
    for item in list(more) if is_known else ():
        append(items, item)
    if not is_known:
        iterate(more, Loop(partial(append, items), unrolls=unrolls))


def append(items: list[Any], item: Any) -> None:
    if long := growing(items):
        long.append(force(item))
    else:
        heap().before_change(Contents(items))
        items.append(item)


@dataclass
class Loop:
    """The consumer's side of a loop."""

    body: Callable[[Any], None]
    stopped: Callable[[], Flag] = lambda: False
    resume: Callable[[], None] = lambda: None  # called where the loop is known not to have stopped
    seeds: Callable[[], dict[Slot, bool]] = field(default=dict)
    is_innermost: bool = True
    unrolls: int = 0  # a loop of up to so many trips is unrolled, since it fills a list

    def unless_stopped(self, run: Callable[[], Any]) -> None:
        def resumed() -> None:
            self.resume()
            run()

        flow.choose(negated(self.stopped()), resumed)


def iterate(thing: Any, loop: Loop) -> None:
    thing = force(thing)
    if method := special(thing, "__iter__"):
        thing = method()
    if isinstance(thing, Generator):
        spend(thing)

        def consume(item: Any) -> Flag:
            loop.resume()
            loop.body(item)
            return loop.stopped()

        frame = Frame(thing.function, thing.arguments, consume)
        frame.unrolls = loop.unrolls
        staging().run(frame)
        return
    items, state = _tabulated(thing) or items_of(thing), staging()
    count, site = items.count, ir.current().position
    if not isinstance(count, int):
        if not items.alike:
            raise unsupported("a loop of run-time length over a list of unlike things")
        _compile_for(items, loop, 0)
        return
    is_short = (
        loop.is_innermost and count <= SHORT_LOOP and count * state.unrolled_trips <= SHORT_NEST
    )
    can_unroll = count <= MOST_UNROLLED
    if (
        count <= 1
        or not items.alike
        or is_short
        or (can_unroll and (count <= loop.unrolls or site in state.must_unroll))
    ):
        _unroll_for(items, loop)
        return
    try:
        with _undone_on_error():
            _compile_for(items, loop, 0)
    except CannotCompileError:
        if count * state.unrolled_trips > MOST_UNROLLED * SHORT_LOOP or not can_unroll:
            raise
        _unroll_for(items, loop)
        state.must_unroll.add(site)


@contextmanager
def _undone_on_error() -> Iterator[None]:
    builder = ir.current()
    block, position = builder.block, builder.position
    nodes, known = len(block.nodes), len(block.known)
    try:
        with heap().trial(keep=True):
            yield
    except CannotCompileError:
        del block.nodes[nodes:]
        for key in list(block.known)[known:]:
            del block.known[key]
        builder.position = position
        raise


def _unroll_for(items: Items, loop: Loop) -> None:
    state, position = staging(), ir.current().position
    assert isinstance(items.count, int)
    outer, state.unrolled_trips = state.unrolled_trips, state.unrolled_trips * max(items.count, 1)
    try:
        for k in itertools.count():
            if loop.stopped() is not True:
                items.require_same_lengths()
            if (
                k >= (items.count if items.live is None else len(items.live))
                or loop.stopped() is True
            ):
                break
            ir.current().position = position
            loop.unless_stopped(lambda k=k: loop.body(items.at(k)))  # type: ignore[misc]
    finally:
        state.unrolled_trips = outer


def _compile_for(items: Items, loop: Loop, peeled: int) -> None:
    """Where a variable changes its kind, as `0` that becomes an array, peel the first trips."""

    def trip(index: Value) -> Value:
        loop.body(items.at(index + peeled))
        items.require_same_lengths()
        return ops.as_flag(negated(loop.stopped()))

    def peel() -> None:
        loop.body(items.at(peeled))
        ir.current().position = position
        loop.unless_stopped(lambda: _compile_for(items, loop, peeled + 1))

    position = ir.current().position
    try:
        flow.stage_loop(
            items.count - peeled,
            ir.TRUE,
            trip,
            loop.seeds(),
            peeled == MOST_PEELED,
            not _is_better_unrolled(items.count),
        )
    except flow.Unsettled as error:
        if peeled == MOST_PEELED:
            raise CannotCompileError(error.cause, error.advice, error.position) from None
        ir.current().position = position
        flow.choose(ops.less(peeled, items.count), peel, allows_absent_number=True)


def _is_better_unrolled(count: Dim) -> bool:
    """For a loop that fills a list: more can be done with one whose items are known."""
    most = MOST_UNROLLED if staging().lessons.prefers_unrolling else LONG_LIST
    return isinstance(count, int) and count <= most


def repeat_while(test: Callable[[], Flag], loop: Loop) -> None:
    try:
        with _undone_on_error():
            _compile_while(test, loop, 0)
    except CannotCompileError:
        # The loop may be over what is known now, such as a list that it empties.
        for _ in range(MOST_UNROLLED):
            go = False if (stopped := loop.stopped()) is True else test()
            if not isinstance(go, bool) or not isinstance(stopped, bool):
                break
            if not go:
                return
            loop.body(None)
        raise


def _compile_while(test: Callable[[], Flag], loop: Loop, peeled: int) -> None:
    def trip(_: Value) -> Value:
        loop.body(None)
        ir.current().position = position
        return ops.as_flag(truth(flow.choose(loop.stopped(), bool, lambda: as_bool(test()))))

    def peel() -> None:
        loop.body(None)
        ir.current().position = position
        loop.unless_stopped(lambda: _compile_while(test, loop, peeled + 1))

    position, go = ir.current().position, test()
    ir.current().position = position
    try:
        if go is not False:
            may_lengthen = not staging().lessons.prefers_unrolling
            flow.stage_loop(
                ir.FOREVER, ops.as_flag(go), trip, loop.seeds(), peeled == MOST_PEELED, may_lengthen
            )
    except flow.Unsettled as error:
        if peeled == MOST_PEELED:
            raise CannotCompileError(error.cause, error.advice, error.position) from None
        ir.current().position = position
        flow.choose(go, peel, allows_absent_number=True)
