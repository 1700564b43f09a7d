"""The order in which a long loop is run again from snapshots, so that it can be swept backwards.

With `s` snapshots and `r` runs of each segment, C(s + r, r) segments can be reversed (Griewank,
1992). So the time grows very slowly once the memory is fixed.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from plaingrad import ir, ops
from plaingrad.ir import Value


class Steps(NamedTuple):
    """What is done to the state. The first two take a slot, and the others a start and a count."""

    save: Callable[[Value], None]
    restore: Callable[[Value], None]
    advance: Callable[[Value, Value], None]
    sweep: Callable[[Value, Value], None]  # run with a tape, and then backwards


def segments(trips: Value, length: Value) -> Value:
    return (trips + length - 1) // length


def fewest_slots(count: Value) -> Value:
    """With fewer, the time would grow faster than `count * log(count)`."""
    halvings = ir.loop(64, count > 1, [count], lambda _, left: (left > 3, left // 2))[0]
    return halvings // 2 + 1


def reverse(trips: Value, length: Value, slots: Value, steps: Steps) -> None:
    """Sweep the trips backwards, `length` at a time. The state is that before the first trip."""
    starts = ops.fresh_region(ir.ArrayType(ir.INT64, (ir.as_dim(slots),)))

    def save(slot: Value, start: Value) -> Value:
        steps.save(slot)
        ops.write(starts.row(slot), start)
        return slot

    def step(_: Value, end: Value, top: Value) -> list[Value]:
        start = ops.read(starts.row(top))
        count = segments(end - start, length)
        skipped = _segments_to_skip(count, slots - 1 - top)
        stop = start + skipped * length
        steps.restore(top)
        steps.advance(start, skipped * length)

        def sweep_last() -> list[Value]:
            steps.sweep(stop, end - stop)
            return [stop, ops.where(ops.equal(skipped, 0), top - 1, top)]

        end, top = ir.branch(skipped < count - 1, lambda: [end, save(top + 1, stop)], sweep_last)
        return [end > 0, end, top]

    zero = ir.as_value(0)
    ir.loop(ir.FOREVER, trips > 0, [trips, save(zero, zero)], step)


def _segments_to_skip(count: Value, free: Value) -> Value:
    """How far to go for the next snapshot, with `count` segments ahead and `free` slots."""
    wanted, spare = (ops.convert(x, dtype=ir.FLOAT64) for x in (count, free))

    def one_more_run(runs: Value, reach: Value, last: Value, before: Value) -> list[Value]:
        number = ops.convert(runs + 1, dtype=ir.FLOAT64)
        wider = ops.rint(reach * (spare + 1 + number) / number)
        return [wider < wanted, wider, reach, last]

    start = [ir.const(x, ir.FLOAT64) for x in (1, 0, 0)]
    _, reach, last, before = ir.loop(ir.FOREVER, (count > 1) & (free > 0), start, one_more_run)
    # What is left after the snapshot must be within reach of one slot fewer.
    least = ops.convert(ops.maximum(wanted - (reach - last), before), dtype=ir.INT64)
    return ops.where(free > 0, ops.minimum(ops.maximum(least, 1), count - 1), count - 1)
