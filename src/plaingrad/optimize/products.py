"""Products of matrices: skinny ones as plain nests, others in packed panels, the largest by BLAS.

BLAS's threads wait for each other by spinning, so one busy core slows a middling product tenfold.
Ours never wait for a thread that has not begun.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from plaingrad import ir, ops
from plaingrad.ir import Dim, Value
from plaingrad.ops import Access, Region
from plaingrad.optimize import fusion, nests
from plaingrad.optimize.fusion import Index, Lazy
from plaingrad.optimize.schedules import SHORT

LARGEST_UNTHREADED = 2**18  # terms of a product that BLAS makes on one thread
LARGEST_PACKED = 4 * 2**20  # bytes of an operand that stays in the cache
# A tile's sums stay in registers. A block of tiles, to this depth, stays in the first cache.
TILE_ROWS, BLOCK_ROWS, BLOCK_DEPTH = 6, 24, 256
_each = partial(ir.each, is_axis=True)


@dataclass
class Multiplier:
    zero_wins: bool
    panel_bytes: int  # of two vectors, or 0 where BLAS is always better
    copy: Callable[[Lazy], Region]

    def into(self, a: Lazy, b: Lazy, how: Access, out: Region) -> None:
        if self.zero_wins or _is_skinny(a, b):
            terms = terms_of(a, b, self.zero_wins)
            nests.reduce_into(how, out, ops.add, terms, [len(a.shape) - 1])
            return
        left, right = (
            place if (place := x.in_memory()) and _suits_blas(place) else self.copy(x)
            for x in (a, b)
        )
        target = out if _suits_blas(out) else ops.fresh_region(out.type)

        def one(index: Index) -> list[Value]:
            self._one(
                how if target is out else ops.WRITE,
                *(_matrix(x, index) for x in (target, left, right)),
            )
            return []

        nests.nest(list(enumerate(out.shape[:-2])), (0,) * len(out.shape[:-2]), [], one)
        if target is not out:
            nests.store(how, out, Lazy.view(target))

    def _one(self, how: Access, out: Region, a: Region, b: Region) -> None:
        def by_blas() -> list[Value]:
            """`how(matmul(read, read))` becomes one call of GEMM."""
            how.emit(out, ops.matmul(ops.read(a), ops.read(b), zero_wins=False))
            return []

        if not self.panel_bytes or out.dtype.kind == "c":
            by_blas()
            return
        is_wide = ir.likely_length(out.shape[0]) < ir.likely_length(out.shape[1])
        own = (_transposed(out), _transposed(b), _transposed(a)) if is_wide else (out, a, b)
        # Each is capped, so that no product of them overflows.
        rows, depth, columns = (
            ops.minimum(x, LARGEST_PACKED) for x in (own[0].shape[0], *own[2].shape)
        )
        packed = depth * columns
        fits = (packed * out.dtype.itemsize <= LARGEST_PACKED) & (depth > SHORT // 2)
        is_ours = fits & (ops.minimum(packed, LARGEST_PACKED) * rows > LARGEST_UNTHREADED)
        width = self.panel_bytes // out.dtype.itemsize
        ir.branch(is_ours, lambda: _in_panels(how, *own, width), by_blas)


def _is_skinny(a: Lazy, b: Lazy) -> bool:
    """Then copying the operands would not be repaid."""
    rows, inner, columns = (ir.likely_length(dim) for dim in (*a.shape[-2:], b.shape[-1]))
    if not ir.is_inexact(a.dtype) or min(rows, inner, columns) <= 1:
        return True
    if a.dtype.kind == "c":
        return rows * inner * columns < 1000
    return inner <= SHORT // 2 or sorted((rows, inner, columns))[1] <= SHORT


def terms_of(a: Lazy, b: Lazy, zero_wins: bool) -> Lazy:
    """The product is their sum along the last axis but one."""
    batch = list(range(len(a.shape) - 2))
    rows, inner = len(batch), len(batch) + 1
    shape = (*a.shape, b.shape[-1])
    left = fusion.arranged(a, shape, [*batch, rows, inner, None])
    right = fusion.arranged(b, shape, [*batch, None, rows, inner])
    terms = fusion.elementwise(ops.scale if zero_wins else ops.multiply, [left, right], a.dtype)
    terms.is_matrix_product = True
    return terms


def _in_panels(how: Access, out: Region, a: Region, b: Region, width: int) -> list[Value]:
    """The copies are padded with zeros to whole tiles, so that the inner loop has no edge."""
    (rows, columns), depth, dtype = out.shape, b.shape[0], out.dtype
    count = _pieces(columns, width)
    panels = ops.fresh_region(
        ir.ArrayType(dtype, (count, depth, width)), _is_ragged(columns, width)
    )

    def pack(number: Value) -> None:
        part = _part(b, 1, number, width)
        nests.store(ops.WRITE, panels.row(number)._replace(shape=part.shape), Lazy.view(part))

    def block(number: Value) -> None:
        sums = ops.fresh_region(ir.ArrayType(dtype, (BLOCK_ROWS, ir.as_dim(count * width))), True)
        order = (0, 1) if a.strides[1] == dtype.itemsize else (1, 0)
        strides, size = ops.packed((BLOCK_ROWS, BLOCK_DEPTH), dtype.itemsize, order)
        near = Region(ops.alloc(size, _is_ragged(rows, BLOCK_ROWS)), 0, (), strides, dtype)

        def layer(level: Value) -> None:
            part = _part(_part(a, 0, number, BLOCK_ROWS), 1, level, BLOCK_DEPTH)
            nests.store(ops.WRITE, near._replace(shape=part.shape), Lazy.view(part))

            def panel(k: Value) -> None:
                right = _part(panels.row(k), 0, level, BLOCK_DEPTH)
                tiles = _pieces(part.shape[0], TILE_ROWS)
                _each(tiles, lambda t: _tile(sums, near, right, t * TILE_ROWS, k * width))

            _each(count, panel)

        _each(_pieces(depth, BLOCK_DEPTH), layer)
        part = _part(out, 0, number, BLOCK_ROWS)
        nests.store(how, part, Lazy.view(sums._replace(shape=part.shape)))

    _each(count, pack, independent=True)
    _each(_pieces(rows, BLOCK_ROWS), block, independent=True)
    return []


def _tile(sums: Region, left: Region, right: Region, top: Value, first: Value) -> None:
    def column(j: Value) -> None:
        def step(k: Value, *totals: Value) -> list[Value]:
            factor = ops.read(right.element((k, j)))
            others = [ops.read(left.element((top + i, k))) for i in range(TILE_ROWS)]
            return [ops.fma(x, factor, total) for x, total in zip(others, totals, strict=True)]

        zeros = [ir.const(0, sums.dtype)] * TILE_ROWS
        for i, total in enumerate(ir.repeat(right.shape[0], zeros, step, is_axis=True)):
            ops.accumulate(sums.element((top + i, first + j)), total)

    _each(right.shape[1], column, independent=True, registers=4)


def _pieces(length: Dim, size: int) -> Dim:
    return ir.as_dim((length + (size - 1)) // size)


def _is_ragged(length: Dim, size: int) -> bool:
    return not isinstance(length, int) or length % size > 0


def _part(matrix: Region, axis: int, number: Value, size: int) -> Region:
    """One of the pieces along an axis, of which the last may be short."""
    shape, length = list(matrix.shape), matrix.shape[axis]
    shape[axis] = (
        ir.as_dim(ops.minimum(size, length - number * size)) if _is_ragged(length, size) else size
    )
    offset = ir.as_dim(matrix.offset + number * size * matrix.strides[axis])
    return matrix._replace(offset=offset, shape=tuple(shape))


def _transposed(matrix: Region) -> Region:
    return matrix._replace(shape=matrix.shape[::-1], strides=matrix.strides[::-1])


def _suits_blas(region: Region) -> bool:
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


def _matrix(region: Region, index: Index) -> Region:
    for i in index:
        region = region.row(i)
    return region
