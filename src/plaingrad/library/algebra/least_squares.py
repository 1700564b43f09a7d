"""What rests on dropping the small singular values: `pinv`, `matrix_rank` and `lstsq`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library.algebra.decompositions import shorter_side, svd, svd_operand
from plaingrad.library.algebra.linear_systems import (
    batch_ranks,
    inexact_type,
    stacked,
)
from plaingrad.library.arrays.creation import asarray
from plaingrad.library.broadcasting import same, value_as
from plaingrad.library.elementwise.pointwise import squared_magnitude
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, integer, new_array, operand, result, value_of
from plaingrad.ops import decompositions

NOT_GIVEN: Any = object()


def _exceeds(s: Any, relative: Any, absolute: Any = 0) -> Any:
    """Which singular values count. There may be a tolerance for each matrix."""
    cutoff = s.max(axis=-1, initial=0) * operand(relative) + operand(absolute)
    return s > cutoff[..., None]


def truncated_inverse(x: Value, relative: Any, absolute: Any = 0) -> tuple[Value, Any, Any]:
    """The pseudo-inverse, the singular values, and which of them it keeps."""
    u, s, v = decompositions.svd.emit(x, shorter_side(x))
    values = new_array(s)
    kept = _exceeds(values, relative, absolute)
    if kept.ndim > values.ndim:
        raise unsupported("a tolerance with more axes than the stack of matrices")
    inverses = ops.where(value_as(kept, s.shape), 1 / s, 0)
    return decompositions.pseudo_inverse(x, u, s, v, inverses), values, kept


def rounding_level(a: Array) -> Any:
    """The usual tolerance for singular values, relative to the largest."""
    longer = integer(ops.maximum(*a.region.shape[-2:]))
    return longer * float(np.finfo(inexact_type(a)).eps)


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = NOT_GIVEN) -> Any:
    a = stacked(a)
    if rcond is None:
        rcond = 1e-15 if rtol is NOT_GIVEN else rounding_level(a) if rtol is None else rtol
    elif rtol is not NOT_GIVEN:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    return result(truncated_inverse(svd_operand(a, hermitian), rcond)[0], batch_ranks(a))


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    a = as_array(A)
    if a.ndim < 2:
        return integer(value_of((a != 0).any(), ir.INT64))
    s = svd(a, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return _exceeds(s, 0, tol).sum(axis=-1)
    return _exceeds(s, rounding_level(a) if rtol is None else rtol).sum(axis=-1)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    a = as_array(a)
    x, residuals, rank, s = solution(a, as_array(b), rcond)
    return x, if_overdetermined(residuals, a, rank), rank, s


def if_overdetermined(residuals: Any, a: Array, rank: Any) -> Any:
    """As a vector, which is empty unless `a` is tall and of full rank."""
    residuals, (m, n) = np.atleast_1d(residuals), a.shape
    return residuals[: residuals.size * ((rank == n) & (m > n))]


def solution(a: Array, b: Array, rcond: Any) -> tuple[Any, ...]:
    """As `lstsq`, but with a residual for each right-hand side at any rank."""
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise LinAlgError("lstsq takes a matrix, and a vector or a matrix")
    ops.check(same(a.region.shape[0], b.region.shape[0]), LinAlgError, "Incompatible dimensions")
    dtype = inexact_type(a, b)
    # As in NumPy, the work is done in double precision.
    a, b = (asarray(x, np.promote_types(dtype, ir.FLOAT64)) for x in (a, b))
    rcond = rounding_level(a) if rcond is None else rcond
    # LAPACK replaces a tolerance outside (0, 1) with the unit roundoff.
    is_usable = (rcond > 0) & (rcond < 1)
    inverse, s, kept = truncated_inverse(svd_operand(a), np.where(is_usable, rcond, 2.0**-53)[()])
    x = new_array(inverse) @ b
    # A product with the inverse alone leaves a residual that grows with the condition number.
    x += new_array(inverse) @ (b - a @ x)
    residuals, rank = squared_magnitude(b - a @ x).sum(axis=0), kept.sum().astype(np.int32)
    real = ir.real_dtype(dtype)
    return asarray(x, dtype), asarray(residuals, real), rank, asarray(s, real)
