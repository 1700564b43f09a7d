"""The loop nests that store, reduce and multiply arrays."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Dim, Shape, Value
from plaingrad.ops import Region
from plaingrad.optimize import fusion
from plaingrad.optimize.fusion import Index, Lazy, Leaf

LONGEST_UNROLLED = 3
# Longer sums are made in double precision, since they lack NumPy's pairwise order.
LONGEST_SINGLE_SUM = 4096
SMALLEST_BLAS_PRODUCT = 1000

Axis = tuple[int, Dim]  # an axis, and the trips of its loop
Body = Callable[..., Sequence[Value]]


def _nest(
    axes: Sequence[Axis], index: Index, carried: Sequence[Value], body: Body, **attrs: Any
) -> Sequence[Value]:
    """`body(index, *carried)` for each index along `axes`, which are listed outermost first."""
    if not axes:
        return body(index, *carried)
    (axis, count), inner = axes[0], axes[1:]

    def step(i: Dim, *values: Value) -> Sequence[Value]:
        return _nest(inner, (*index[:axis], i, *index[axis + 1 :]), values, body, **attrs)

    if inner or not isinstance(count, int) or count > LONGEST_UNROLLED:
        return ir.repeat(count, carried, step, is_axis=True, **({} if inner else attrs))
    for i in range(count):
        carried = step(i, *carried)
    return carried


def _schedule(shape: Shape, leaves: Collection[Leaf], reduced: Collection[int] = ()) -> list[Axis]:
    """Put innermost the axis along which memory is densest, and merge outer axes into it."""

    def density(axis: int) -> tuple[float, int]:
        is_short = ops.bounds(shape[axis])[1] <= LONGEST_UNROLLED
        score = 0
        for region, steps in leaves:
            step = steps[axis]
            is_dense = region is None or step in (region.dtype.itemsize, -region.dtype.itemsize)
            score += 0 if step == 0 else 1 if is_dense else -1
        return score - 2 * len(leaves) * is_short, axis

    def continues(outer: int, count: Dim, inner: int) -> bool:
        pairs = [(steps[outer], steps[inner]) for _, steps in leaves]
        is_even = all(
            a is not None and b is not None and a == ir.as_dim(b * count) for a, b in pairs
        )
        return is_even and (outer in reduced) == (inner in reduced)

    axes = [(axis, dim) for axis, dim in enumerate(shape) if dim != 1]
    while len(axes) > 1 and continues(axes[-2][0], axes[-1][1], axes[-1][0]):
        axes[-2:] = [(axes[-1][0], ir.as_dim(axes[-2][1] * axes[-1][1]))]
    if len(axes) < 2:
        return axes
    shape = tuple(dict(axes).get(axis, 1) for axis in range(len(shape)))
    innermost = max(axes, key=lambda axis: density(axis[0]))
    return [*[axis for axis in axes if axis is not innermost], innermost]


def store(op: ops.Access, region: Region, x: Lazy) -> None:
    """Write or accumulate. The caller has made sure that no element spoils another."""

    def body(index: Index) -> list[Value]:
        op.emit(region.element(index), x.at(index, {}))
        return []

    axes = _schedule(x.shape, [*x.leaves(), Leaf(region, region.strides)])
    _nest(axes, (0,) * len(x.shape), [], body, independent=region.repeats_nothing)


def scatter(op: ops.Access, region: Region, offsets: Lazy, x: Lazy | Region) -> None:
    """Store x at each offset in turn. To drain, `x` is where the old contents go."""
    leading = len(offsets.shape)

    def body(index: Index) -> list[Value]:
        if op is ops.DRAIN:
            backwards = [n - 1 - i for n, i in zip(offsets.shape, index, strict=False)]
            index = (*backwards, *index[leading:])
        done: fusion.Done = {}
        place = region._replace(offset=offsets.at(index[:leading], done)).element(index[leading:])
        if isinstance(x, Lazy):
            op.emit(place, x.at(index, done))
        else:
            ops.write(x.element(index), *op.emit(place))
        return []

    _nest(list(enumerate(x.shape)), (0,) * len(x.shape), [], body)


def total(op: ops.Elementwise, x: Lazy, axes: Sequence[Axis], index: Index) -> Value:
    size = ir.static_size(tuple(count for _, count in axes))
    is_long = op is ops.add and (size is None or size > LONGEST_SINGLE_SUM)
    dtype = np.result_type(x.dtype, ir.FLOAT64) if is_long and ir.is_inexact(x.dtype) else x.dtype

    def body(index: Index, so_far: Value) -> list[Value]:
        return [op(so_far, ops.convert(x.at(index, {}), dtype=dtype))]

    return ops.convert(_nest(axes, index, [ops.identity(op, dtype)], body)[0], dtype=x.dtype)


def reduce_all(op: ops.Elementwise, x: Lazy) -> Value:
    everything = range(len(x.shape))
    return total(op, x, _schedule(x.shape, x.leaves(), everything), (0,) * len(x.shape))


def reduce_into(
    how: ops.Access, region: Region, op: ops.Elementwise, x: Lazy, reduced: Sequence[int]
) -> None:
    """`how` may accumulate only if `op` adds."""
    kept = iter(region.strides)
    strides = tuple(0 if axis in reduced else next(kept) for axis in range(len(x.shape)))
    out, origin = region._replace(shape=x.shape, strides=strides), (0,) * len(x.shape)
    axes = _schedule(x.shape, [*x.leaves(), Leaf(out, strides)], reduced)

    def inner_total(index: Index) -> list[Value]:
        how.emit(out.element(index), total(op, x, [a for a in axes if a[0] in reduced], index))
        return []

    def update(index: Index) -> list[Value]:
        place, value = out.element(index), x.at(index, {})
        ops.write(place, op(ops.read(place), value))
        return []

    if not axes or axes[-1][0] in reduced:
        _nest([axis for axis in axes if axis[0] not in reduced], origin, [], inner_total)
        return
    if how is ops.WRITE:
        store(how, region, fusion.arranged(ops.identity(op, x.dtype), region.shape, ()))
    _nest(axes, origin, [], update, independent=True)


def multiply_into(
    how: ops.Access, region: Region, a: Lazy, b: Lazy, times: ops.Elementwise
) -> None:
    batch = list(range(len(a.shape) - 2))
    rows, inner = len(batch), len(batch) + 1
    shape = (*a.shape, b.shape[-1])
    left = fusion.arranged(a, shape, [*batch, rows, inner, None])
    right = fusion.arranged(b, shape, [*batch, None, rows, inner])
    reduce_into(how, region, ops.add, fusion.elementwise(times, [left, right], a.dtype), [inner])


def is_worth_blas(a: Lazy, b: Lazy) -> bool:
    dims = [ir.likely_length(dim) for dim in (*a.shape[-2:], b.shape[-1])]
    is_large = dims[0] * dims[1] * dims[2] >= SMALLEST_BLAS_PRODUCT
    return ir.is_inexact(a.dtype) and is_large and min(dims) > 1


def suits_blas(region: Region) -> bool:
    """Rows or columns are dense, and a whole number of elements apart."""
    itemsize = region.dtype.itemsize
    for dense, other in (-1, -2), (-2, -1):
        step, length = region.strides[other], region.shape[dense]
        if (
            region.strides[dense] == itemsize
            and ops.gap(step, ir.as_dim(length * itemsize))[0] >= 0
        ):
            return ir.as_dim(ops.remainder(step, itemsize)) == 0
    return False


def multiply_by_blas(how: ops.Access, region: Region, a: Region, b: Region) -> None:
    """Leaves `how(matmul(read, read))` of single matrices, which becomes one call of GEMM."""

    def body(index: Index) -> list[Value]:
        out, left, right = (_matrix(x, index) for x in (region, a, b))
        how.emit(out, ops.matmul(ops.read(left), ops.read(right), zero_wins=False))
        return []

    batch = region.shape[:-2]
    _nest(list(enumerate(batch)), (0,) * len(batch), [], body)


def _matrix(region: Region, index: Index) -> Region:
    for i in index:
        region = region.row(i)
    return region
