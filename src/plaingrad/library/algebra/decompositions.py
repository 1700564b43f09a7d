"""Eigenvalues, singular values and QR."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.linalg._linalg import EighResult, EigResult, QRResult, SVDResult

from plaingrad import ir, ops
from plaingrad.ir import Dim, Value
from plaingrad.library import installed
from plaingrad.library.algebra.linear_systems import (
    batch_ranks,
    contents,
    square,
    stacked,
)
from plaingrad.library.arrays.creation import zeros
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.derivatives import differentiator
from plaingrad.library.elementwise.kernels import is_finite, is_nan
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, integer, new_array, result, value_of
from plaingrad.ops import decompositions, matrices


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
    if installed.eigenvalues_may_be_real():
        parts = real_if_foreseen(as_array(a), parts[0], parts)
    return EigResult(*parts)


@implements(np.linalg.eigvals)
def eigvals(a: Any) -> Any:
    return eig(a)[0]


def shorter_side(x: Value) -> Dim:
    m, n = x.shape[-2:]
    return m if m == n else ir.as_dim(ops.minimum(m, n))


def svd_operand(a: Array, hermitian: bool = False) -> Value:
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
    x, ranks = svd_operand(a, hermitian), batch_ranks(a)
    (m, n), k = x.shape[-2:], shorter_side(x)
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
    m, k = x.shape[-2], shorter_side(x)
    q, r, *rests = decompositions.qr.emit(x, k, *[m - k] * (mode == "complete" and m != k))
    if rests:
        below = zeros((*a.shape[:-2], integer(rests[0].shape[-1]), a.shape[-1]), x.dtype)
        q, r = value_of(_completed(q, rests[0])), value_of(concatenate([new_array(r), below], -2))
    return result(r, ranks) if mode == "r" else QRResult(result(q, ranks), result(r, ranks))
