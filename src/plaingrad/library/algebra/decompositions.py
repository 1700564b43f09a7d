"""Eigenvalues, singular values, QR, and the least squares that rest on them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.linalg._linalg import EighResult, EigResult, QRResult, SVDResult

from plaingrad import ir, ops
from plaingrad.ir import Dim, Value
from plaingrad.library.algebra.linear_systems import (
    batch_ranks,
    contents,
    inexact_type,
    square,
    stacked,
)
from plaingrad.library.arrays.creation import asarray, zeros
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.broadcasting import same, value_as
from plaingrad.library.derivatives import differentiator
from plaingrad.library.elementwise.kernels import is_finite, is_nan
from plaingrad.library.elementwise.pointwise import squared_magnitude
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, integer, new_array, operand, result, value_of
from plaingrad.ops import decompositions, matrices

NOT_GIVEN: Any = object()


def require_finite(x: Value, error: type[Exception]) -> None:
    if ir.is_inexact(x.dtype):
        ops.check(~ops.any_of(~is_finite(x)), error, "Array must not contain infs or NaNs")


def _eigh(a: Any, triangle: str, vectors: bool) -> list[Any]:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    a, lower = square(a), triangle.upper() == "L"
    whole = matrices.hermitian(contents(a), lower)
    parts = decompositions.eigh.emit(whole, lower=lower, vectors=vectors, driver=None)
    return [result(part, batch_ranks(a)) for part in parts]


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:
    return EighResult(*_eigh(a, UPLO, vectors=True))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return _eigh(a, UPLO, vectors=False)[0]


def complex_eig(a: Any) -> list[Any]:
    x = contents(square(a))
    require_finite(x, LinAlgError)
    return [result(part, None) for part in decompositions.eig.emit(x)]


def real_if_foreseen(a: Array, values: Any, parts: list[Any]) -> list[Any]:
    """The parts are real if the matrix and its eigenvalues are. Compiled code expects that until
    it has seen otherwise, and from then on gives complex numbers."""
    is_real = ~ops.any_of(value_of(values.imag != 0))
    if a.dtype.kind == "c" or not differentiator().foresee("eig", is_real):
        return parts
    return [result(ops.real(value_of(part)), None) for part in parts]


@implements(np.linalg.eig)
def eig(a: Any) -> Any:
    parts = complex_eig(a)
    return EigResult(*real_if_foreseen(as_array(a), parts[0], parts))


@implements(np.linalg.eigvals)
def eigvals(a: Any) -> Any:
    return eig(a)[0]


def _shorter_side(x: Value) -> Dim:
    m, n = x.shape[-2:]
    return m if m == n else ir.as_dim(ops.minimum(m, n))


def _for_svd(a: Array, hermitian: bool = False) -> Value:
    x = matrices.hermitian(contents(square(a)), lower=True) if hermitian else contents(a)
    ops.check(~ops.any_of(is_nan(x)), LinAlgError, "SVD did not converge")
    return x


def _completed(basis: Value, rest: Value) -> Any:
    return concatenate([new_array(basis), new_array(rest)], -1)


@implements(np.linalg.svd)
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    a = stacked(a)
    x, ranks = _for_svd(a, hermitian), batch_ranks(a)
    (m, n), k = x.shape[-2:], _shorter_side(x)
    if not compute_uv:
        return result(decompositions.singular_values(x, k), ranks)
    if hermitian:
        raise unsupported("the vectors of np.linalg.svd with hermitian=True", "Use eigh.")
    u, s, v, *rests = decompositions.svd.emit(x, k, *[m - k, n - k] * (full_matrices and m != n))
    if rests:
        u, v = value_of(_completed(u, rests[0])), value_of(_completed(v, rests[1]))
    return SVDResult(result(u, ranks), result(s, ranks), result(matrices.adjoint(v), ranks))


@implements(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return svd(x, compute_uv=False)


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode in ("raw", "full", "f", "economic", "e"):
        raise unsupported(f"np.linalg.qr with mode={mode!r}")
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"Unrecognized mode '{mode}'")
    a = stacked(a)
    x, ranks = contents(a), batch_ranks(a)
    m, k = x.shape[-2], _shorter_side(x)
    q, r, *rests = decompositions.qr.emit(x, k, *[m - k] * (mode == "complete" and m != k))
    if rests:
        below = zeros((*a.shape[:-2], integer(rests[0].shape[-1]), a.shape[-1]), x.dtype)
        q, r = value_of(_completed(q, rests[0])), value_of(concatenate([new_array(r), below], -2))
    return result(r, ranks) if mode == "r" else QRResult(result(q, ranks), result(r, ranks))


def _exceeds(s: Any, relative: Any, absolute: Any = 0) -> Any:
    """Which singular values count. There may be a tolerance for each matrix."""
    cutoff = s.max(axis=-1, initial=0) * operand(relative) + operand(absolute)
    return s > cutoff[..., None]


def truncated_inverse(x: Value, relative: Any, absolute: Any = 0) -> tuple[Value, Any, Any]:
    """The pseudo-inverse, the singular values, and which of them it keeps."""
    u, s, v = decompositions.svd.emit(x, _shorter_side(x))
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
    return result(truncated_inverse(_for_svd(a, hermitian), rcond)[0], batch_ranks(a))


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
    a, b = as_array(a), as_array(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise LinAlgError("lstsq takes a matrix, and a vector or a matrix")
    ops.check(same(a.region.shape[0], b.region.shape[0]), LinAlgError, "Incompatible dimensions")
    dtype = inexact_type(a, b)
    # As in NumPy, the work is done in double precision.
    a, b = (asarray(x, np.promote_types(dtype, ir.FLOAT64)) for x in (a, b))
    rcond = rounding_level(a) if rcond is None else rcond
    # LAPACK replaces a tolerance outside (0, 1) with the unit roundoff.
    is_usable = (rcond > 0) & (rcond < 1)
    inverse, s, kept = truncated_inverse(_for_svd(a), np.where(is_usable, rcond, 2.0**-53)[()])
    x = new_array(inverse) @ b
    # A product with the inverse alone leaves a residual that grows with the condition number.
    x += new_array(inverse) @ (b - a @ x)
    rank, (m, n) = kept.sum(), a.shape
    residuals = np.atleast_1d(squared_magnitude(b - a @ x).sum(axis=0))
    residuals = residuals[: residuals.size * ((rank == n) & (m > n))]
    real = ir.real_dtype(dtype)
    return asarray(x, dtype), asarray(residuals, real), rank.astype(np.int32), asarray(s, real)
