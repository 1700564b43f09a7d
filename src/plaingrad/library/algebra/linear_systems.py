"""Solving, inverting, and determinants."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.linalg._linalg import SlogdetResult

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, DType, Value
from plaingrad.library.algebra import elimination
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.broadcasting import broadcast_shapes, c_or_unknown, same, value_as
from plaingrad.library.derivatives import differentiator
from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array, Ranks
from plaingrad.library.values import (
    as_array,
    axes_of,
    dtype_of,
    integer,
    known_index,
    product,
    result,
    value_of,
)
from plaingrad.ops import determinants, matrices, solves


def inexact_type(*arrays: Any) -> DType:
    """Integers count as doubles."""
    return np.result_type(*[t if ir.is_inexact(t) else FLOAT64 for t in map(dtype_of, arrays)])


def stacked(a: Any) -> Array:
    """A matrix, or a stack of them."""
    array = as_array(a)
    if array.ndim < 2:
        raise LinAlgError(
            f"{array.ndim}-dimensional array given. Array must be at least two-dimensional"
        )
    return array


def square(a: Any, error: type[Exception] = LinAlgError) -> Array:
    """A view whose last two lengths are one value."""
    array = stacked(a)
    *batch, m, n = array.region.shape
    ops.check(same(m, n), error, "Last 2 dimensions of the array must be square")
    side = m if isinstance(m, int) else n
    return Array(array.region._replace(shape=(*batch, side, side)), array.ranks, array.writeable)


def contents(a: Array) -> Value:
    """Its value, in the dtype that linear algebra works in."""
    return value_of(a, inexact_type(a))


def unit_like(x: Value) -> Value:
    return matrices.unit(ir.ArrayType(x.dtype, x.shape))


def batch_ranks(*arrays: Array) -> Ranks:
    """NumPy lays each matrix out by rows, and the batch as the operands' is."""
    return c_or_unknown(*[a for a in arrays if a.ndim > 2])


def system(a: Array, b: Array) -> tuple[Value, Value]:
    """A square matrix and its right-hand sides as columns, with one dtype and batch."""
    if not b.ndim:
        raise ValueError("solve: Input operand 1 does not have enough dimensions")
    columns, dtype = b[:, None] if b.ndim == 1 else b, inexact_type(a, b)
    side, (rows, count) = a.region.shape[-1], columns.region.shape[-2:]
    message = "solve: mismatch in the core dimension of operand 1 (size {} is different from {})"
    ops.check(same(rows, side), ValueError, message, rows, side)
    side = rows if isinstance(rows, int) else side
    batch = broadcast_shapes(a.region.shape[:-2], columns.region.shape[:-2])
    return value_as(a, (*batch, side, side), dtype), value_as(columns, (*batch, side, count), dtype)


def shaped_like(solution: Value, b: Array) -> Value:
    return ops.permute(solution, range(len(solution.shape) - 1)) if b.ndim == 1 else solution


def solved(a: Value, b: Value) -> Value:
    is_small = elimination.is_small(a, b.shape[-1])
    solution, is_regular = (elimination.solve if is_small else solves.try_solve.emit)(a, b)
    ops.check(is_regular, LinAlgError, "Singular matrix")
    return solution


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = square(a), as_array(b)
    return result(shaped_like(solved(*system(a, b)), b), batch_ranks(a, b))


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    a = square(a)
    x = contents(a)
    return result(solved(x, unit_like(x)), batch_ranks(a))


@implements(np.linalg.det)
def det(a: Any) -> Any:
    a = square(a)
    x = contents(a)
    # Only the elimination has derivatives beyond the second.
    is_deep = x.shape == (4, 4) and differentiator().depth > 2
    compute = (
        elimination.determinant if elimination.is_small(x) or is_deep else determinants.determinant
    )
    return result(compute(x), batch_ranks(a))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    a = square(a)
    x = contents(a)
    is_small = elimination.is_small(x)
    parts = (elimination.log_determinant if is_small else determinants.log_determinant.emit)(x)
    return SlogdetResult(*[result(part, batch_ranks(a)) for part in parts])


def lower_factor(x: Value, lower: bool) -> Value:
    """Of the Hermitian matrix that one triangle of x stands for."""
    compute = elimination.cholesky if elimination.is_small(x) else solves.cholesky.emit
    factor, exists = compute(matrices.hermitian(x, lower))
    ops.check(exists, LinAlgError, "Matrix is not positive definite")
    return factor


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    a = square(a)
    factor = lower_factor(contents(a), not upper)
    return result(matrices.adjoint(factor) if upper else factor, batch_ranks(a))


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    matrix, n = square(a), known_index(n, "a power of a matrix")
    if n == 0:
        return result(matrices.unit(matrix.region.type), c_or_unknown(matrix))
    if n < 0:
        return matrix_power(inv(matrix), -n)
    if n == 1:
        return a if isinstance(a, Array) else matrix
    half = matrix_power(matrix, n // 2)
    return half @ half @ matrix if n % 2 else half @ half


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    a, b = as_array(a), as_array(b)
    if axes is not None:
        last = axes_of(axes, a.ndim)
        a = views.rearranged(a, [*[k for k in range(a.ndim) if k not in last], *last])
    side = product(a.region.shape[b.ndim :])
    message = "Input arrays must satisfy prod(a.shape[b.ndim:]) == prod(a.shape[:b.ndim])"
    ops.check(same(product(a.region.shape[: b.ndim]), side), LinAlgError, message)
    matrix = a.copy().reshape(integer(side), integer(side))
    return solve(matrix, reshaping.flatten(b)).reshape(a.shape[b.ndim :])


@implements(np.linalg.tensorinv)
def tensorinv(a: Any, ind: int = 2) -> Any:
    a = as_array(a)
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    matrix = a.copy().reshape(integer(product(a.region.shape[ind:])), -1)
    return inv(matrix).reshape(a.shape[ind:] + a.shape[:ind])
