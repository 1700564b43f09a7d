"""The positions along an axis that an index, a slice or a mask stands for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import BOOL, INT64, Dim, Value
from plaingrad.library.tracers import Array
from plaingrad.library.values import allocate, as_index, cast, is_integer, new_array, value_of


def wrap_index(index: Dim, length: Dim, axis: int) -> Dim:
    """Check an index, or an array of them, and count the negative ones from the end."""
    message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
    if isinstance(index, int) and isinstance(length, int):
        ops.check(-length <= index < length, IndexError, message, index, length)
        return index % length
    index, size = ir.as_value(index), ir.as_value(length)
    axes = tuple(range(len(index.shape)))
    low, high = (ops.reduce(index, op=op, axes=axes) for op in (ops.minimum, ops.maximum))
    culprit = ops.where(high < size, low, high)
    ops.check((low >= -size) & (high < size), IndexError, message, culprit, size)
    is_plain = not index.shape and ops.is_at_least(index, 0)
    return ir.as_dim(index if is_plain else ops.where(index < 0, index + size, index))


def slice_span(key: slice, length: Dim) -> tuple[Dim, Dim, Dim]:
    """The start, the step and the count."""
    parts = key.start, key.stop, key.step
    if not all(part is None or is_integer(part) for part in parts):
        raise TypeError("slice indices must be integers or None or have an __index__ method")
    start, stop, step = (None if part is None else as_index(part) for part in parts)
    if isinstance(length, int) and not any(isinstance(x, Value) for x in (start, stop, step)):
        known: Any = start, stop, step
        span = range(length)[slice(*known)]
        return (span.start, span.step, len(span)) if span else (0, 1, 0)
    stride, size = ir.as_value(1 if step is None else step), ir.as_value(length)
    ops.check(~ops.equal(stride, 0), ValueError, "slice step cannot be zero")
    backwards = stride < 0
    lowest, highest = ops.where(backwards, -1, 0), ops.where(backwards, size - 1, size)

    def clamp(bound: Dim | None, default: Value) -> Value:
        if bound is None:
            return default
        at = ir.as_value(max(min(bound, 2**62), -(2**62)) if isinstance(bound, int) else bound)
        return ops.where(at < 0, ops.maximum(at + size, lowest), ops.minimum(at, highest))

    first = clamp(start, ops.where(backwards, highest, lowest))
    last = clamp(stop, ops.where(backwards, lowest, highest))
    return (
        ir.as_dim(first),
        ir.as_dim(stride),
        ir.as_dim(ops.maximum(steps(first, last, stride), 0)),
    )


def steps(start: Dim, stop: Dim, step: Dim) -> Value:
    """The length of a range, or a number below 1 if it is empty."""
    stride = ir.as_value(step)
    return (ops.subtract(stop, start) + stride - ops.where(stride < 0, -1, 1)) // stride


def true_positions(mask: Array) -> list[Array]:
    """For each axis, the indices of the true elements, in C order."""
    shape, flags = mask.region.shape, value_of(mask, BOOL)
    if isinstance(flags, ir.Const) and ir.current().is_eager:
        return [new_array(ir.const(found)) for found in np.nonzero(flags.data)]
    count = ir.as_dim(ops.sum_over(cast(flags, INT64), range(len(shape))))
    source, found = ops.store(flags), [allocate((count,), INT64, ()) for _ in shape]

    def scan(index: list[Value], filled: Value) -> Sequence[Value]:
        if len(index) < len(shape):
            length = shape[len(index)]
            return ir.repeat(length, [filled], lambda i, n: scan([*index, i], n), independent=True)

        def keep() -> list[Value]:
            for i, array in zip(index, found, strict=True):
                ops.write(array.region.element([filled]), i)
            return [filled + 1]

        return ir.branch(ops.read(source.element(index)), keep, lambda: [filled])

    scan([], ir.as_value(0))
    return found
