"""The special matrices of `scipy.linalg`, and their solvers."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg

from plaingrad.library.arrays.creation import at_least, zeros
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.arrays.triangles import eye
from plaingrad.library.delegation import delegate, implements_or_delegates
from plaingrad.library.probing import stop_gradient
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.scipy.linalg.operands import checked, single
from plaingrad.library.scipy.linalg.solvers import solve, solve_banded
from plaingrad.library.tracers import Array
from plaingrad.library.values import known_index, require, result_type


def _vector(x: Any) -> Array:
    vector = at_least(1, x)
    if vector.ndim > 1:
        raise unsupported("a batch of structured matrices")
    return vector


@implements(scipy.linalg.toeplitz)
def toeplitz(c: Any, r: Any = None) -> Any:
    c = _vector(c)
    r = c.conj() if r is None else _vector(r)
    return concatenate([c[::-1], r[1:]])[arange(c.size)[::-1, None] + arange(r.size)]


@implements(scipy.linalg.hankel)
def hankel(c: Any, r: Any = None) -> Any:
    c = _vector(c)
    r = np.zeros_like(c) if r is None else _vector(r)
    return concatenate([c, r[1:]])[arange(c.size)[:, None] + arange(r.size)]


@implements(scipy.linalg.circulant)
def circulant(c: Any) -> Any:
    c = _vector(c)
    return c[arange(c.size)[:, None] - arange(c.size)]


@implements(scipy.linalg.companion)
def companion(a: Any) -> Any:
    a = _vector(a)
    require(
        (a.size > 1) & (a[0] != 0), ValueError, "`a` needs two terms, and a first that is not 0."
    )
    first = -a[1:] / (1.0 * a[0])
    whole = eye(first.size, k=-1, dtype=first.dtype)
    whole[0] = first
    return whole


@implements(scipy.linalg.khatri_rao)
def khatri_rao(a: Any, b: Any) -> Any:
    a, b = single(checked(a)), single(checked(b))
    require(a.shape[1] == b.shape[1], ValueError, "The numbers of columns should be equal.")
    return (a[:, None] * b).reshape(-1, a.shape[1])


@implements_or_delegates(scipy.linalg.solve_toeplitz)
def solve_toeplitz(c_or_cr: Any, b: Any, check_finite: bool = True) -> Any:
    whole = toeplitz(*c_or_cr) if isinstance(c_or_cr, tuple) else toeplitz(c_or_cr)
    return solve(whole, b, check_finite=check_finite)


@implements_or_delegates(scipy.linalg.solve_circulant)
def solve_circulant(c: Any, b: Any) -> Any:
    c, b = _vector(c), checked(b)
    spectrum = np.fft.fft(c)
    is_regular = abs(spectrum) > abs(spectrum).max() * c.size * 2.0**-52
    require(is_regular, np.linalg.LinAlgError, "near singular circulant matrix.")
    found = np.fft.ifft(np.fft.fft(b.T) / spectrum).T
    return found if result_type(b, c).kind == "c" else found.real


@implements(scipy.linalg.solveh_banded)
def solveh_banded(ab: Any, b: Any, *, lower: bool = False, check_finite: bool = True) -> Any:
    ab = single(checked(ab, check_finite))
    width, size = known_index(ab.shape[0], "a number of diagonals") - 1, ab.shape[1]
    bands = zeros((2 * width + 1, size), ab.dtype)
    for k in range(width + 1):
        below = ab[k, : size - k] if lower else ab[width - k, k:].conj()
        bands[width + k, : size - k], bands[width - k, k:] = below, below.conj()
    is_definite = delegate(_is_definite, [stop_gradient(ab)], {"lower": lower})
    require(is_definite, np.linalg.LinAlgError, "a leading minor is not positive definite")
    return solve_banded((width, width), bands, b, check_finite=check_finite)


def _is_definite(bands: Any, lower: bool) -> bool:
    try:
        scipy.linalg.cholesky_banded(bands, lower=lower, check_finite=False)
    except np.linalg.LinAlgError:
        return False
    return True


@implements(scipy.linalg.block_diag)
def block_diag(*arrs: Any) -> Any:
    blocks = [at_least(2, x) for x in arrs] or [zeros((1, 0))]
    if any(block.ndim > 2 for block in blocks):
        raise unsupported("scipy.linalg.block_diag on batches")
    shape = [sum(block.shape[axis] for block in blocks) for axis in (0, 1)]
    whole = rest = zeros(shape, result_type(*blocks))
    for block in blocks:
        rows, columns = block.shape
        rest[:rows, :columns] = block
        rest = rest[rows:, columns:]
    return whole
