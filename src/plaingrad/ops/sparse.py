"""Solving sparse linear systems, by SciPy."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad.ir import FLAG, INDEX, Type, Value
from plaingrad.ops.arithmetic import conjugate, equal, scale
from plaingrad.ops.arrays import unreduce
from plaingrad.ops.barriers import slope_only_if
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.memory import Region, accumulate, alloc, packed, read, store
from plaingrad.ops.primitive import Tangent


def _matrix(size: int, data: Any, rows: Any, columns: Any) -> Any:
    from scipy.sparse import csc_array

    matrix = csc_array((data, (rows, columns)), shape=(size, size))
    matrix.eliminate_zeros()
    return matrix


@functools.lru_cache(maxsize=4)
def _factored(size: int, dtype: Any, ordering: Any, data: bytes, *places: bytes) -> Any:
    """A time loop solves with one matrix again and again. None if it is singular."""
    from scipy.sparse.linalg import splu

    indices = [np.frombuffer(part, np.int64) for part in places]
    try:
        return splu(_matrix(size, np.frombuffer(data, dtype), *indices), ordering)
    except RuntimeError:
        return None


def _factors(size: int, entries: Sequence[Any], ordering: Any) -> Any:
    return _factored(size, entries[0].dtype, ordering, *[part.tobytes() for part in entries])


class IsRegular(Foreign):
    """`is_regular[ordering, least](size, data, rows, columns)`: whether no pivot is as small as
    `least` times the largest."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [FLAG]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        factors = _factors(int(operands[0]), operands[1:], attrs["ordering"])
        if factors is None or not attrs["least"]:
            return [factors is not None]
        pivots = abs(factors.U.diagonal())
        return [pivots.min() > attrs["least"] * pivots.max()]


class SparseSolve(Foreign):
    """`sparse_solve[ordering](b, data, rows, columns)` for a matrix b. Entries at one place add
    up. The indices must have been checked."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        b, data, rows, columns = operands
        assert b.dtype == data.dtype and data.shape == rows.shape == columns.shape
        return [b.type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        from scipy.sparse.linalg import spsolve

        b, *entries = operands
        if factors := _factors(len(b), entries, attrs["ordering"]):
            return [factors.solve(b)]
        return [spsolve(_matrix(len(b), *entries), b).reshape(b.shape)]  # which warns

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


class Iterate(Foreign):
    """`iterate[solver, options, why](b, data, rows, columns, start, *preconditioner)` gives what
    one of SciPy's iterative solvers does, for one column. Its slope is the exact solution's."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[0].type, INDEX]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        b, entries, start, guide = operands[0], operands[1:4], operands[4], operands[5:]
        matrix, preconditioner = (
            _matrix(len(b), *entries),
            _matrix(len(b), *guide) if guide else None,
        )
        x, info = attrs["solver"](matrix, b, start, M=preconditioner, **dict(attrs["options"]))
        return x.reshape(b.shape), info

    def tangents(
        self,
        outs: Sequence[Value],
        operands: Sequence[Value],
        tangents: Sequence[Tangent],
        **attrs: Any,
    ) -> Sequence[Tangent]:
        (x, info), system = outs, operands[:4]
        if tangents[0] is None and tangents[1] is None:
            return None, None
        (is_unique,) = is_regular.emit(x.shape[0], *system[1:], ordering=None, least=1e-13)
        x_dot = sparse_solve.jvp(x, system, tangents[:4], ordering=None)
        assert x_dot is not None
        return slope_only_if(equal(info, 0) & is_unique, x_dot, attrs["why"]), None


def _product(data: Value, rows: Value, columns: Value, x: Value) -> Value:
    gathered = read(store(x).row(columns))
    # A buffer of tangents must start out zeroed, since its transpose does too.
    strides, size = packed(x.shape, x.dtype.itemsize)
    total = Region(alloc(size, zeroed=True), 0, x.shape, strides, x.dtype)
    accumulate(total.row(rows), scale(unreduce(data, gathered.shape, [1]), gathered))
    return read(total)


sparse_solve, iterate = SparseSolve("sparse_solve"), Iterate("iterate")
is_regular = IsRegular("is_regular")
