"""Dense Jacobians, from a derivative that is swept once for each column or each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from plaingrad import ir, ops
from plaingrad.ir import ArrayType, Dim, Value
from plaingrad.library.derivatives import Linear, Values
from plaingrad.library.values import product
from plaingrad.ops import Region

Sweep = Callable[[Values], Values]


def _size(types: Sequence[ArrayType]) -> int:
    lengths = [[ir.likely_length(dim) for dim in type.shape] for type in types]
    return sum(int(ir.static_size(tuple(shape)) or 0) for shape in lengths)


def blocks(
    linear: Linear, inputs: Sequence[ArrayType], results: Sequence[ArrayType], direction: str
) -> list[list[Value]]:
    """For each result, its derivative with respect to each input. All are real."""
    is_forward = direction == "forward" or (
        direction == "auto" and not linear.is_reverse_only and _size(inputs) <= _size(results)
    )
    if is_forward:
        return _swept(linear.push, inputs, results)
    swept = _swept(linear.pull, results, inputs)
    return [
        [_swapped(swept[i][r], len(x.shape)) for i, x in enumerate(inputs)]
        for r in range(len(results))
    ]


def _swapped(block: Value, leading: int) -> Value:
    return ops.permute(block, [*range(leading, len(block.shape)), *range(leading)])


def _swept(
    sweep: Sweep, seeds: Sequence[ArrayType], found: Sequence[ArrayType]
) -> list[list[Value]]:
    """For each value found and each seed, a block with the seed's axes last. The sweeps are the
    trips of one loop, so neighbouring ones can share a vector."""
    starts: list[Dim] = [0]
    for type in seeds:
        starts.append(
            ir.as_dim(starts[-1] + (product(type.shape) if ir.is_inexact(type.dtype) else 0))
        )
    total = starts.pop()
    tables = [ops.fresh_region(ArrayType(type.dtype, (*type.shape, total))) for type in found]

    def step(k: Value) -> None:
        given = [_unit(type, k - start) for type, start in zip(seeds, starts, strict=True)]
        for table, value in zip(tables, sweep(given), strict=True):
            ops.write(_columns(table, k, ()), value)

    ir.each(total, step, sweeps=True)
    return [
        [
            ops.read(_columns(table, start, type.shape))
            if ir.is_inexact(type.dtype)
            else ops.full((*table.shape[:-1], *type.shape), 0, table.dtype)
            for type, start in zip(seeds, starts, strict=True)
        ]
        for table in tables
    ]


def _unit(type: ArrayType, place: Value) -> Value:
    """One at `place` in C order, if that is within the array, and zeros elsewhere."""
    flat: Value = ir.as_value(0)
    for axis, stride in enumerate(ops.packed(type.shape, 1)[0]):
        flat = flat + ops.positions(type.shape, axis) * stride
    return ops.convert(ops.equal(flat, place), dtype=type.dtype)


def _columns(table: Region, start: Dim, shape: ir.Shape) -> Region:
    size = table.dtype.itemsize
    return table._replace(
        offset=ir.as_dim(start * size),
        shape=(*table.shape[:-1], *shape),
        strides=(*table.strides[:-1], *ops.packed(shape, size)[0]),
    )
