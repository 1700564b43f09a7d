"""Calls from compiled code back into Python: for foreign primitives, and to answer Ctrl-C.

A call that fails leaves a reference to its exception as the one detail of the failure.
"""

from __future__ import annotations

import ctypes
import sys
import traceback
from typing import Any

from plaingrad import ops
from plaingrad.ir import CALL, LOOP, Block, Node

# Loops count down the steps that they take. After this many they look at the clock, and if a
# tenth of a second has passed, at Python's signals.
FUEL = 2**21
TICKS = 100 if sys.platform == "win32" else 100_000  # of C's `clock`
SHORT_LOOP, CALL_STEPS, SCIPY_STEPS, SMALL_BYTES = 2**12, 25, 200, 2**12
# A quick innermost loop of up to this many trips, or one that fills memory, pays when it has ended.
MOST_UNWATCHED_TRIPS = 2**20


def _take_error(address: Any) -> BaseException:
    error: BaseException = ctypes.cast(int(address), ctypes.py_object).value
    ctypes.pythonapi.Py_DecRef(ctypes.py_object(error))
    # The frames may hold arrays whose memory has been freed.
    traceback.clear_frames(error.__traceback__)
    return error


FAILED, INTERRUPTED = ops.Failure(_take_error, "callback"), ops.Failure(_take_error, "signal")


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
        ops.bounds(loop.operands[0])[1] < SHORT_LOOP
        and not _has_long_loop(loop)
        and _steps(loop) < SHORT_LOOP
    )


def _has_long_loop(loop: Node) -> bool:
    return any(
        ops.bounds(x.operands[0])[1] >= SHORT_LOOP for x in loop.blocks[0].walk() if x.op is LOOP
    )


def watches_each_trip(loop: Node) -> bool:
    is_quick = not any(x.op is LOOP or is_bulk(x) or _calls_scipy(x) for x in loop.blocks[0].walk())
    is_bounded = (
        loop.attrs.get("is_axis") or ops.bounds(loop.operands[0])[1] <= MOST_UNWATCHED_TRIPS
    )
    return not (is_quick and is_bounded)
