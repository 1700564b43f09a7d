"""In which order the loops of a nest go, and how the arrays between nests are laid out."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

from plaingrad import ir, ops
from plaingrad.ir import Dim, Function, Shape
from plaingrad.optimize.fusion import Leaf

TINY, SHORT, LONG = 3, 32, 64
WIDEST_ROW, MOST_UNROLLED = 8, 216

Axis = tuple[int, Dim]  # an axis, and the trips of its loop


class Schedule(NamedTuple):
    """The lanes are to go `along` one axis, if there is any. Short axes may lie inside that."""

    outer: list[Axis]
    along: list[Axis]
    inner: list[Axis]

    @property
    def axes(self) -> list[Axis]:
        return [*self.outer, *self.along, *self.inner]


def is_within(dim: Dim, most: int) -> bool:
    return isinstance(dim, int) and dim <= most


def is_in_registers(shape: Shape) -> bool:
    """A small matrix inside a loop is a few vectors, one for each row. Every nest is written out
    row by row, so that no row need be in memory."""
    block: ir.Block | None = ir.current().block
    while block and block.trip_limit is None:
        block = block.parent
    sides = ir.static_shape(shape)
    return bool(block and sides and max(sides) <= WIDEST_ROW and math.prod(sides) <= MOST_UNROLLED)


def schedule(shape: Shape, leaves: Collection[Leaf], reduced: Collection[int] = ()) -> Schedule:
    """Give the lanes to the axis along which memory is densest, and merge outer axes into it."""

    def density(axis: Axis) -> tuple[float, int, int]:
        score, length = 0, min(ir.likely_length(axis[1]), LONG)
        for region, steps in leaves:
            step = steps[axis[0]]
            is_dense = region is None or step in (region.dtype.itemsize, -region.dtype.itemsize)
            score += 0 if step == 0 else 1 if is_dense else -1
        is_tiny = ops.bounds(axis[1])[1] <= TINY
        return (
            score - 2 * len(leaves) * is_tiny,
            length,
            -axis[0] if axis[0] in reduced else axis[0],
        )

    def continues(outer: int, count: Dim, inner: int) -> bool:
        pairs = [(steps[outer], steps[inner]) for _, steps in leaves]
        is_even = all(
            a is not None and b is not None and a == ir.as_dim(b * count) for a, b in pairs
        )
        # Long rows stay rows, so that the nest can merge with one that has gaps between them.
        is_row = isinstance(count, int) and count >= LONG
        return is_even and not is_row and (outer in reduced) == (inner in reduced)

    axes = [(axis, dim) for axis, dim in enumerate(shape) if dim != 1]
    kept = [axis for axis in axes if axis[0] not in reduced]
    if is_in_registers(shape) and kept and ir.likely_length(kept[-1][1]) > TINY:
        return Schedule([x for x in axes if x is not kept[-1]], kept[-1:], [])
    while len(axes) > 1 and continues(axes[-2][0], axes[-1][1], axes[-1][0]):
        axes[-2:] = [(axes[-1][0], ir.as_dim(axes[-2][1] * axes[-1][1]))]
    if not axes:
        return Schedule([], [], [])
    along, room = max(axes, key=density), SHORT
    inner: list[Axis] = []
    later = [x for x in axes if x is not along and (x[0] > along[0] or x[0] in reduced)]
    for axis in sorted(later, key=lambda axis: (axis[0] not in reduced, -axis[0])):
        if ir.likely_length(along[1]) >= LONG and is_within(axis[1], room):
            inner.append(axis)
            room //= max(ir.likely_length(axis[1]), 1)
    inner.sort(key=lambda axis: (axis[0] in reduced, axis[0]))
    return Schedule([x for x in axes if x is not along and x not in inner], [along], inner)


def turned_shapes(function: Function) -> set[Shape]:
    """Those of many short rows that are summed or multiplied. An array of ours with such a shape
    lies column by column, so that each lane can have a row, and none is left idle."""
    found = set()
    for node in function.body.walk():
        if node.op is ops.reduce and len(node.operands[0].shape) - 1 in node.attrs["axes"]:
            found |= {node.operands[0].shape} if node.result.shape else set()
        elif node.op is ops.matmul and all(
            map(_has_short_rows, (node.operands[0].shape, node.result.shape))
        ):
            found |= {node.operands[0].shape, node.result.shape}
    return set(filter(_has_short_rows, found))


def _has_short_rows(shape: Shape) -> bool:
    if len(shape) < 2 or not isinstance(row := shape[-1], int):
        return False
    return (
        1 < row <= SHORT and (row < 16 or row % 8 > 0) and ir.likely_length(shape[-2]) >= 2 * LONG
    )
