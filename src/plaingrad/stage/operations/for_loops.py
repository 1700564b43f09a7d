"""`for` loops. A loop stays a loop, unless it is very short or its trips are not alike."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import field, replace
from functools import partial
from typing import Any

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Dim, Value
from plaingrad.records import dataclass
from plaingrad.stage.control import flow
from plaingrad.stage.control.carrying import Unsettled, stage_loop
from plaingrad.stage.control.picking import shelved
from plaingrad.stage.control.trying import tried
from plaingrad.stage.objects.truth import Flag, negated
from plaingrad.stage.operations.sequences import (
    LONG_LIST,
    Items,
    for_one_loop,
    items_of,
    spend,
    tabulated,
)
from plaingrad.stage.state.context import staging, temporarily
from plaingrad.stage.state.frames import Frame, Generator
from plaingrad.stage.state.lessons import is_news
from plaingrad.stage.state.slots import Slot

SHORT_LOOP, SHORT_NEST = 4, 16  # trips of an innermost loop that is unrolled, and of its nest
MOST_UNROLLED = 2000
MOST_PEELED = 2
MOST_EFFORT = 4000  # statements staged
MOST_NODES = 1500  # in all the copies of the body of a loop that need not be unrolled
LARGE_BODY = 300  # nodes


@dataclass
class Loop:
    """The consumer's side of a loop."""

    body: Callable[[Any], None]
    stopped: Callable[[], Flag] = lambda: False
    resume: Callable[[], None] = lambda: None  # called where the loop is known not to have stopped
    seeds: Callable[[], dict[Slot, bool]] = field(default=dict)
    is_innermost: bool = True
    unrolls: int = 0  # a loop of up to so many trips is unrolled, since it fills a list
    holds_whole_trip: bool = False  # not where a generator's consumer runs in it

    def unless_stopped(self, run: Callable[[], Any]) -> None:
        def resumed() -> None:
            self.resume()
            run()

        flow.choose(negated(self.stopped()), resumed)


def iterate(thing: Any, loop: Loop) -> None:
    flow.spread([thing], lambda one: _iterate(for_one_loop(one), loop))


def _iterate(thing: Any, loop: Loop) -> None:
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
    with staging().budget.on("this loop, with each trip that is unrolled,", ir.current().position):
        _iterate_items(tabulated(thing) or items_of(thing), loop)


def _iterate_items(items: Items, loop: Loop) -> None:
    state = staging()
    count, site = items.count, ir.current().position
    if not isinstance(count, int):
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
        _unroll_for(items, loop, may_roll=True)
        return
    _compile_or_unroll(items, count, loop)


def _compile_or_unroll(items: Items, count: int, loop: Loop) -> None:
    """A short loop is unrolled if that keeps more known, unless its body is large."""
    state, site = staging(), ir.current().position
    lessons, effort = state.lessons, state.effort
    is_short = _is_better_unrolled(count)
    try:
        with temporarily(state, rather_unrolls=state.rather_unrolls or is_short):
            tried(partial(_compile_for, items, loop, 0))
    except CannotCompileError as error:
        is_large = (state.effort - effort) * count > MOST_EFFORT and not lessons.prefers_unrolling
        if is_short and is_large:
            lessons.large_loops.add(site)
            lessons.has_compromised = True
        if is_news(error, lessons) and (is_large or not is_short):
            raise
        if is_short and is_large:
            _compile_or_unroll(items, count, loop)
            return
        if count * state.unrolled_trips > MOST_UNROLLED * SHORT_LOOP or count > MOST_UNROLLED:
            raise
        _unroll_for(items, loop)
        state.must_unroll.add(site)


def _rolled(items: Items, loop: Loop, start: int, count: int) -> bool:
    """Makes a loop of the remaining trips, if their items are alike after all."""
    state, site = staging(), ir.current().position
    if items.alike:
        rest = replace(items, count=count - start, at=lambda k: items.at(ir.as_dim(start + k)))
    elif at := shelved([items.at(k) for k in range(start, count)]):
        rest = replace(items, count=count - start, at=at, alike=True, live=None)
    else:
        return False
    state.lessons.large_loops.add(site)
    try:
        with temporarily(state, rather_unrolls=True):
            tried(lambda: loop.unless_stopped(partial(_compile_for, rest, loop, 0)))
    except CannotCompileError:
        state.lessons.large_loops.discard(site)
        state.must_unroll.add(site)
        ir.current().position = site
        return False
    state.lessons.has_compromised = True
    return True


def _unroll_for(items: Items, loop: Loop, may_roll: bool = False) -> None:
    """With `may_roll`, it stops unrolling if it finds that the copies would be large."""
    state, position, count = staging(), ir.current().position, items.count
    assert isinstance(count, int)
    costs, outer = state.lessons.costs, state.unrolled_trips
    may_roll &= not state.lessons.prefers_unrolling and position not in state.must_unroll
    try:
        for k in itertools.count():
            if loop.stopped() is not True:
                items.require_same_lengths()
            if k >= (count if items.live is None else len(items.live)) or loop.stopped() is True:
                break
            ir.current().position, cost = position, costs.get(position, 0)
            is_large = cost * outer * count > MOST_NODES and (cost > LARGE_BODY or not items.alike)
            if may_roll and is_large and k + 1 < count:
                may_roll, state.unrolled_trips = False, outer
                if _rolled(items, loop, k, count):
                    # Another try need not make the first copies.
                    state.lessons.is_stale |= k > 0 and cost > LARGE_BODY
                    break
            state.unrolled_trips = outer * count
            block, known = ir.current().block, len(ir.current().block.nodes)
            loop.unless_stopped(lambda k=k: loop.body(items.at(k)))  # type: ignore[misc]
            if may_roll and k < 2:
                costs[position] = max(cost, sum(map(_size, block.nodes[known:])))
    finally:
        state.unrolled_trips = outer


def _size(node: ir.Node) -> int:
    return 1 + sum(block.size() for block in node.blocks)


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
        stage_loop(
            items.count - peeled,
            ir.TRUE,
            trip,
            loop.seeds(),
            peeled == MOST_PEELED,
            not _is_better_unrolled(items.count),
            items.is_promised and loop.holds_whole_trip,
        )
    except Unsettled as error:
        if peeled == MOST_PEELED:
            raise CannotCompileError(error.cause, error.advice, error.position) from None
        ir.current().position = position
        flow.choose(ops.less(peeled, items.count), peel, allows_absent_number=True)


def _is_better_unrolled(count: Dim) -> bool:
    """For a loop that fills a list: more can be done with one whose items are known."""
    most = MOST_UNROLLED if staging().lessons.prefers_unrolling else LONG_LIST
    is_large = ir.current().position in staging().lessons.large_loops
    return isinstance(count, int) and count <= most and not is_large
