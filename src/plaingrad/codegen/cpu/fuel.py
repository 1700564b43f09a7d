"""How compiled code answers Ctrl-C. Loops count down the steps that they take. When the fuel runs
out they look at the clock, and if a tenth of a second has passed, at Python's signals."""

from __future__ import annotations

import sys

from plaingrad import ops
from plaingrad.analysis.work import CALL_STEPS
from plaingrad.ir import CALL, LOOP, Block, Node, loops_within

FUEL = 2**21
TICKS = 100 if sys.platform == "win32" else 100_000  # of C's `clock`
SHORT_LOOP, SCIPY_STEPS, SMALL_BYTES = 2**12, 200, 2**12
# A quick innermost loop of up to this many trips, or one that fills memory, pays when it has ended.
MOST_UNWATCHED_TRIPS = 2**20


def steps(block: Block) -> int:
    """Of one pass, apart from those of the loops in it that count their own."""
    return 1 + sum(_steps(node) for node in block.nodes if node.op is not LOOP or is_short(node))


def _steps(node: Node) -> int:
    if node.op is LOOP:
        return max(ops.bounds(node.operands[0])[1], 0) * steps(node.blocks[0])
    if is_bulk(node):
        return SHORT_LOOP
    if _calls_scipy(node):
        return SCIPY_STEPS
    return CALL_STEPS if node.op is CALL else 1 + sum(map(steps, node.blocks))


def is_bulk(node: Node) -> bool:
    """Whether it may take any time, and so pays for its size when it runs."""
    is_clearing = node.op in (ops.ALLOC, ops.EXTEND) and node.attrs["zeroed"]
    return node.op is ops.matmul or (is_clearing and ops.bounds(node.operands[-1])[1] > SMALL_BYTES)


def _calls_scipy(node: Node) -> bool:
    return isinstance(node.op, ops.Elementwise) and "." in (node.op.libm or "")


def is_short(loop: Node) -> bool:
    return (
        _has_few_trips(loop)
        and all(map(_has_few_trips, loops_within(loop)))
        and _steps(loop) < SHORT_LOOP
    )


def _has_few_trips(loop: Node) -> bool:
    return ops.bounds(loop.operands[0])[1] < SHORT_LOOP


def watches_each_trip(loop: Node) -> bool:
    is_quick = not any(x.op is LOOP or is_bulk(x) or _calls_scipy(x) for x in loop.blocks[0].walk())
    is_bounded = (
        loop.attrs.get("is_axis") or ops.bounds(loop.operands[0])[1] <= MOST_UNWATCHED_TRIPS
    )
    return not (is_quick and is_bounded)
