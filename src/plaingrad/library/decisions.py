"""The decisions that code takes on active values: the only places where it can jump as they move.

Each element of a comparison, a rounding and their like is one decision. They are numbered as they
are taken. A decision has a whole number as its *outcome*, and a *level* that varies smoothly where
the outcome changes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Value

HASH = np.dtype(np.uint64)


class Tally(NamedTuple):
    taken: Value
    mark: Value  # a hash of the outcomes up to the decision that was asked about
    level: Value  # of that decision


def empty_tally() -> Tally:
    return Tally(ir.const(0, ir.INT64), ir.const(0, HASH), ir.const(0, ir.FLOAT64))


def _is_negative(x: Value) -> Value:
    return ops.copysign(1, x) < 0


# From the result and the operands, the outcome and the level.
_RULES: dict[str, Callable[..., tuple[Value, Value]]] = {
    **dict.fromkeys(["equal", "less", "less_equal"], lambda out, x, y: (out, x - y)),
    **dict.fromkeys(["floor", "ceil", "trunc", "rint", "convert"], lambda out, x: (out, x)),
    "order": lambda out, x, *_: (out, x),
    "fmod": lambda out, x, y: (ops.rint((x - out) / y), x / y),
    "bitcast": lambda out, x: (_is_negative(x), x),
    "copysign": lambda out, x, y: (_is_negative(y), y),
    "arctan2": lambda out, y, x: (_is_negative(y), y),
    "absolute": lambda out, x: (_is_negative(ops.real(x)), x),  # for code that takes its slope
}


def is_decision(op: ir.Op, results: Sequence[Value]) -> bool:
    """Whether the operation is one, given that an operand of it is active."""
    return op.name in _RULES and not (op is ops.convert and ir.is_inexact(results[0].dtype))


def tallied(tally: Tally, asked: Value, op: ir.Op, out: Value, operands: Sequence[Value]) -> Tally:
    outcome, level = _RULES[op.name](out, *operands)
    shape, axes = outcome.shape, range(len(outcome.shape))
    strides, size = ops.packed(shape, 1)
    number = tally.taken
    for axis in axes:
        number = number + ops.positions(shape, axis) * strides[axis]
    if outcome.dtype.kind == "f":
        outcome = ops.convert(outcome, dtype=ir.FLOAT64)
        outcome = ops.where(ops.absolute(outcome) < 2.0**60, outcome, 0)
    weight = ops.convert(number + 1, dtype=HASH) * 0x1E3779B97F4A7C15
    weight = ops.bitwise_xor(weight, ops.right_shift(weight, 29))
    share = weight * ops.convert(2 * ops.convert(outcome, dtype=ir.INT64) + 1, dtype=HASH)
    level = ops.where(ops.equal(number, asked), ops.convert(ops.real(level), dtype=ir.FLOAT64), 0)
    return Tally(
        tally.taken + size,
        tally.mark + ops.sum_over(ops.where(number <= asked, share, 0), axes),
        tally.level + ops.sum_over(level, axes),
    )
