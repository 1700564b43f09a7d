"""Linear systems, determinants and the matrix exponential.

Where a matrix is singular or indefinite, some libraries raise and others give NaN."""

from __future__ import annotations

import math
from typing import Any

from numpy.linalg import LinAlgError

from plaingrad.devices.routines.namespace import Namespace, Routine
from plaingrad.ir import BOOL
from plaingrad.ops import Foreign, determinants, matrix_functions, solves

# Higham, "The scaling and squaring method for the matrix exponential revisited" (2005).
_PADE = [math.comb(13, k) / math.perm(26, k) for k in range(14)]
_PADE_REACH = 5.371920351148152


def hermitian(xp: Namespace, a: Any, lower: bool) -> Any:
    """The matrix that LAPACK sees when it reads one triangle."""
    height = xp.height(a.shape[-1])
    whole = xp.where(height <= 0 if lower else height >= 0, a, xp.adjoint(a))
    return (
        xp.where(height == 0, xp.cast(xp.real(a), a.dtype), whole) if xp.kind(a) == "c" else whole
    )


def _solution(xp: Namespace, a: Any, b: Any) -> tuple[Any, Any]:
    """Also whether every matrix is regular. One that is not spoils only its part of the batch."""
    try:
        x = xp.linalg.solve(a, b)
        if is_finite := xp.all(xp.isfinite(x)):
            return x, is_finite
    except LinAlgError:
        pass
    singular = (xp.linalg.slogdet(a)[0] == 0)[..., None, None]
    x = xp.linalg.solve(xp.where(singular, xp.unit(a), a), b)
    return xp.where(singular, math.nan, x), ~xp.any(singular)


def _solve(xp: Namespace, a: Any, b: Any, form: str, zero_wins: bool) -> Any:
    if form == "lower":
        # Elimination swaps no rows of an upper triangle, and so is substitution.
        x = xp.flip(_solution(xp, xp.flip(a, axis=(-2, -1)), xp.flip(b, axis=-2))[0], axis=-2)
    else:
        x = _solution(xp, a, b)[0]
    return [xp.where(xp.any(b != 0, axis=-2, keepdims=True), x, 0.0) if zero_wins else x]


def _cholesky(xp: Namespace, a: Any) -> Any:
    whole = hermitian(xp, a, lower=True)
    try:
        factor = xp.linalg.cholesky(whole)
    except LinAlgError:
        return a, xp.filled((), False, xp.dtypes[BOOL])
    pivots = xp.diagonals(factor)
    is_positive = xp.all((xp.real(pivots) if xp.kind(a) == "c" else pivots) > 0, axis=-1)
    return factor, xp.all(is_positive | xp.any(xp.isnan(whole), axis=(-2, -1)))


def _diagonalised(xp: Namespace, a: Any) -> tuple[Any, Any, Any, Any]:
    """`a = u diag(s) vh`, and the determinant of `u vh`: NaN where a is not finite."""
    finite = xp.all(xp.isfinite(a), axis=(-2, -1), keepdims=True)
    u, s, vh = xp.linalg.svd(xp.where(finite, a, 0.0))
    phase = xp.where(finite, xp.linalg.det(u @ vh)[..., None, None], math.nan)
    return u, xp.cast(s, a.dtype), vh, phase


def _products_of_others(xp: Namespace, s: Any) -> Any:
    return xp.prod(xp.where(xp.height(s.shape[-1]) == 0, 1.0, s[..., None, :]), axis=-1)


def _cofactors(xp: Namespace, a: Any) -> Any:
    determinant = xp.linalg.det(a)[..., None, None]
    found = determinant * xp.transposed(_solution(xp, a, xp.unit(a))[0])
    size = xp.abs(determinant)
    if xp.all(xp.isfinite(found) & (size >= float(xp.finfo(size.dtype).smallest_normal))):
        return [found]
    u, s, vh, phase = _diagonalised(xp, a)
    return [phase * xp.conjugate((u * _products_of_others(xp, s)[..., None, :]) @ vh)]


def _cofactor_slope(xp: Namespace, a: Any, direction: Any) -> Any:
    u, s, vh, phase = _diagonalised(xp, a)
    diagonal = xp.height(a.shape[-1]) == 0
    but_one = xp.where(diagonal, 1.0, s[..., None, :])
    but_two = xp.where(diagonal, 0.0, _products_of_others(xp, but_one))
    turned = xp.adjoint(u) @ direction @ xp.adjoint(vh)
    along = xp.where(diagonal, but_two @ xp.diagonals(turned)[..., None], 0.0)
    core = along - but_two * xp.transposed(turned)
    return [phase * (xp.conjugate(u) @ core @ xp.conjugate(vh))]


def _scaled_and_squared(xp: Namespace, a: Any) -> Any:
    norm = xp.max(xp.sum(xp.abs(a), axis=-2, keepdims=True), axis=-1, keepdims=True)
    is_large = xp.isfinite(norm) & (norm > _PADE_REACH)
    halvings = xp.ceil(xp.log2(xp.where(is_large, norm / _PADE_REACH, 1.0)))
    a = a * xp.cast(0.5**halvings, a.dtype)
    powers = [xp.unit(a), a @ a]
    while len(powers) < 7:
        powers.append(powers[-1] @ powers[1])
    even, odd = (sum(c * x for c, x in zip(_PADE[k::2], powers, strict=True)) for k in (0, 1))
    odd = a @ odd
    found = _solution(xp, even - odd, even + odd)[0]
    for done in range(int(xp.cast(xp.max(halvings), xp.int32))):
        found = xp.where(halvings > done, found @ found, found)
    return found


def _exponential(xp: Namespace, a: Any, *directions: Any) -> Any:
    """That of `[[a, e], [0, a]]` has the derivative along e in its corner."""
    if not a.size or not directions:
        return [_scaled_and_squared(xp, a) if a.size else a]
    (*others, direction), n, zero = directions, a.shape[-1], xp.zeros_like(a)

    def doubled(diagonal: Any, corner: Any) -> Any:
        return xp.join([xp.join([diagonal, corner], -1), xp.join([zero, diagonal], -1)], -2)

    size = xp.cast(xp.max(xp.abs(direction), axis=(-2, -1), keepdims=True), a.dtype)
    whole = doubled(a, direction / xp.where(size == 0, 1.0, size))
    (found,) = _exponential(xp, whole, *[doubled(e, zero) for e in others])
    return [xp.where(size == 0, 0.0, found[..., :n, n:] * size)]


ROUTINES: dict[Foreign, Routine] = {
    solves.solve: _solve,
    solves.try_solve: _solution,
    solves.cholesky: _cholesky,
    determinants.determinant: lambda xp, a: [xp.linalg.det(a)],
    determinants.log_determinant: lambda xp, a: tuple(xp.linalg.slogdet(a)),
    determinants.cofactors: _cofactors,
    determinants.cofactor_slope: _cofactor_slope,
    matrix_functions.exponential: _exponential,
}
