"""The loop nests that store and reduce arrays."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Dim, Value
from plaingrad.ops import Region
from plaingrad.optimize import fusion
from plaingrad.optimize.fusion import Index, Lazy, Leaf
from plaingrad.optimize.schedules import (
    LONG,
    SHORT,
    TINY,
    Axis,
    is_in_registers,
    is_within,
    schedule,
)

# Longer sums are made in double precision, since they lack NumPy's pairwise order.
LONGEST_SINGLE_SUM = 4096
# Sums that run side by side and share what they load. With their factors, they fill 16 registers.
TILE_ACROSS_LANES, TILES_ALONG_LANES = 6, (3, 4)
DEAREST_UNROLLED = 16

Body = Callable[..., Sequence[Value]]


def nest(
    axes: Sequence[Axis],
    index: Index,
    carried: Sequence[Value],
    body: Body,
    apart: Collection[int] = (),
    unrolled: int = TINY,
) -> Sequence[Value]:
    """`body(index, *carried)` for each index along `axes`, which are listed outermost first. Along
    the axes `apart`, the trips are known to touch different memory."""
    if not axes:
        return body(index, *carried)
    (axis, count), inner = axes[0], axes[1:]

    def step(i: Dim, *values: Value) -> Sequence[Value]:
        return nest(inner, _with(index, axis, i), values, body, apart, unrolled)

    size = ir.static_size(tuple(count for _, count in axes))
    if size is None or size > unrolled or not isinstance(count, int):
        return ir.repeat(count, carried, step, is_axis=True, independent=axis in apart)
    for i in range(count):
        carried = step(i, *carried)
    return carried


def _with(index: Index, axis: int, position: Dim) -> Index:
    return *index[:axis], position, *index[axis + 1 :]


def store(op: ops.Access, region: Region, x: Lazy) -> None:
    """Write or accumulate. The caller has made sure that no element spoils another."""

    def body(index: Index) -> list[Value]:
        op.emit(region.element(index), x.at(index, {}))
        return []

    order = schedule(x.shape, [*x.leaves(), Leaf(region, region.strides)])
    apart, origin = range(len(x.shape) * region.repeats_nothing), (0,) * len(x.shape)
    if is_in_registers(x.shape) and x.cost() <= DEAREST_UNROLLED:
        nest(
            order.outer,
            origin,
            [],
            lambda row: nest(order.along + order.inner, row, [], body, apart),
            unrolled=SHORT,
        )
    else:
        nest(order.axes, origin, [], body, apart)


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

    nest(list(enumerate(x.shape)), (0,) * len(x.shape), [], body)


def totals(
    op: ops.Elementwise, x: Lazy, axes: Sequence[Axis], tile: Sequence[Index], unrolled: int = TINY
) -> list[Value]:
    """Over `axes`, for each index of the tile."""
    size = ir.static_size(tuple(count for _, count in axes))
    is_long = op is ops.add and (size is None or size > LONGEST_SINGLE_SUM)
    dtype = np.result_type(x.dtype, ir.FLOAT64) if is_long and ir.is_inexact(x.dtype) else x.dtype
    identity, moving = ops.identity(op, dtype), [axis for axis, _ in axes]

    def body(shared: Index, *so_far: Value) -> list[Value]:
        done: fusion.Done = {}
        places = [tuple(shared[a] if a in moving else i for a, i in enumerate(at)) for at in tile]
        terms = [ops.convert(x.at(place, done), dtype=dtype) for place in places]
        return [_combined(op, total, term, x) for total, term in zip(so_far, terms, strict=True)]

    found = nest(axes, tile[0], [identity] * len(tile), body, unrolled=unrolled)
    return [ops.convert(total, dtype=x.dtype) for total in found]


def _combined(op: ops.Elementwise, total: Value, term: Value, x: Lazy) -> Value:
    """BLAS fuses the products of a matrix product with their sums too."""
    factors = term.made_by(ops.multiply) if x.is_matrix_product and term.dtype.kind == "f" else None
    return ops.fma(*factors, total) if factors else op(total, term)


def reduce_all(op: ops.Elementwise, x: Lazy) -> Value:
    axes = schedule(x.shape, x.leaves(), range(len(x.shape))).axes
    return totals(op, x, axes, [(0,) * len(x.shape)])[0]


def reduce_into(
    how: ops.Access, region: Region, op: ops.Elementwise, x: Lazy, reduced: Sequence[int]
) -> None:
    """`how` may accumulate only if `op` adds."""
    kept = iter(region.strides)
    strides = tuple(0 if axis in reduced else next(kept) for axis in range(len(x.shape)))
    out, origin = region._replace(shape=x.shape, strides=strides), (0,) * len(x.shape)
    order = schedule(x.shape, [*x.leaves(), Leaf(out, strides)], reduced)
    summed = [axis for axis in order.axes if axis[0] in reduced]
    others = [axis for axis in order.axes if axis[0] not in reduced]
    terms = ir.static_size(tuple(count for _, count in summed))
    has_own_lanes = bool(order.along) and order.along[0] in others

    def update(index: Index) -> list[Value]:
        place, value = out.element(index), x.at(index, {})
        if op is ops.add:
            ops.accumulate(place, value)
        else:
            ops.write(place, op(ops.read(place), value))
        return []

    # Long rows are added whole, one after the other, since going down them would miss the cache.
    if (
        has_own_lanes
        and not is_within(order.along[0][1], SHORT)
        and not is_within(terms or LONG, SHORT)
    ):
        if how is ops.WRITE:
            store(how, region, fusion.arranged(ops.identity(op, x.dtype), region.shape, ()))
        nest(order.axes, origin, [], update, [axis for axis, _ in others])
        return
    # The axes along which some operand stays the same, so that a tile loads it only once.
    reusing = [
        a for a in others if a not in order.along and any(y.steps[a[0]] == 0 for y in x.leaves())
    ]
    sizes = (TILE_ACROSS_LANES,) if has_own_lanes else TILES_ALONG_LANES
    tiles = (
        dict(zip([a for a, _ in reversed(reusing)], sizes, strict=False)) if x.cost() <= 6 else {}
    )
    unrolled = SHORT if is_in_registers(x.shape) and has_own_lanes else TINY

    def emit(tile: Sequence[Index]) -> None:
        for index, total in zip(tile, totals(op, x, summed, tile, unrolled), strict=True):
            how.emit(out.element(index), total)

    _in_tiles(others, tiles, [origin], emit, order.along[0][0] if has_own_lanes and tiles else None)


def _in_tiles(
    axes: Sequence[Axis],
    sizes: dict[int, int],
    tile: Sequence[Index],
    emit: Callable[[Sequence[Index]], None],
    wide: int | None,
) -> None:
    """Each trip along an axis takes up to its size of indices. The axis `wide` is for the lanes."""
    if not axes:
        emit(tile)
        return
    (axis, count), inner = axes[0], axes[1:]

    def take(start: Dim, size: int) -> list[Value]:
        grown = [_with(at, axis, ir.as_dim(start + k)) for at in tile for k in range(size)]
        _in_tiles(inner, sizes, grown, emit, wide)
        return []

    if not isinstance(count, int) or (axis not in sizes and (inner or count > TINY)):
        ir.repeat(
            count,
            [],
            lambda i: take(i, 1),
            is_axis=True,
            independent=True,
            registers=2 * (axis == wide),
        )
        return
    most = sizes.get(axis, TINY)
    size = next((n for n in range(most, most // 2, -1) if count % n == 0), most)
    if count <= most:
        size = max(count, 1)
    if count // size == 1:
        take(0, size)
    else:
        ir.repeat(count // size, [], lambda i: take(i * size, size), is_axis=True, independent=True)
    if count % size:
        take(count - count % size, count % size)
