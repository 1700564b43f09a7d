"""Solving a sparse linear system, by SciPy."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

from plaingrad.ir import Type, Value
from plaingrad.ops.arithmetic import conjugate, scale
from plaingrad.ops.arrays import unreduce
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.memory import Region, accumulate, alloc, packed, read, store
from plaingrad.ops.primitive import Tangent


class SparseSolve(Foreign):
    """`sparse_solve(b, data, rows, columns)` for a matrix b. Entries at one place add
    up. The indices must have been checked."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        b, data, rows, columns = operands
        assert b.dtype == data.dtype and data.shape == rows.shape == columns.shape
        return [b.type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        b, data, *places = operands
        sparse = importlib.import_module("scipy.sparse")
        matrix = sparse.csc_array((data, tuple(places)), shape=(len(b), len(b)))
        solve = importlib.import_module("scipy.sparse.linalg").spsolve
        return [solve(matrix, b, attrs["ordering"], attrs["use_umfpack"]).reshape(b.shape)]

    def jvp(
        self, out: Value, operands: Sequence[Value], tangents: Sequence[Tangent], **attrs: Any
    ) -> Tangent:
        (_, data, rows, columns), (b_dot, data_dot, _, _) = operands, tangents
        if data_dot is not None:
            moved = _product(data_dot, rows, columns, out)
            b_dot = -moved if b_dot is None else b_dot - moved
        return self(b_dot, data, rows, columns, **attrs)

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        _, data, rows, columns = operands
        return [self(cotangent, conjugate(data), columns, rows, **attrs)]


def _product(data: Value, rows: Value, columns: Value, x: Value) -> Value:
    gathered = read(store(x).row(columns))
    # A buffer of tangents must start out zeroed, since its transpose does too.
    strides, size = packed(x.shape, x.dtype.itemsize)
    total = Region(alloc(size, zeroed=True), 0, x.shape, strides, x.dtype)
    accumulate(total.row(rows), scale(unreduce(data, gathered.shape, [1]), gathered))
    return read(total)


sparse_solve = SparseSolve("sparse_solve")
