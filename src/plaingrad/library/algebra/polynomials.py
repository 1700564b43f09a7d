"""NumPy's older polynomial functions, whose coefficients start at the highest power."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, Value
from plaingrad.library.algebra.decompositions import complex_eig, real_if_foreseen
from plaingrad.library.algebra.least_squares import lstsq
from plaingrad.library.algebra.linear_systems import inexact_type, inv
from plaingrad.library.arrays.creation import array, asarray, at_least, ones, zeros
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.arrays.triangles import eye
from plaingrad.library.broadcasting import broadcast_shapes, same, value_as
from plaingrad.library.elementwise.pointwise import squared_magnitude
from plaingrad.library.numerics.convolution import convolve
from plaingrad.library.ordering.sets import kept_span
from plaingrad.library.ordering.sorting import sort
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    integer,
    known_index,
    require,
    result,
    result_type,
    value_of,
)

NEGLIGIBLE_REMAINDER = 1e-8


def _coefficients(p: Any) -> Array:
    coefficients = at_least(1, p)
    if coefficients.ndim > 1:
        raise unsupported("a polynomial whose coefficients are not a vector")
    return coefficients


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = as_array(p), as_array(x)
    shape, dtype = broadcast_shapes(p.region.shape[1:], x.region.shape), result_type(p, x)

    def step(index: Value, total: Value) -> list[Value]:
        return [value_as(result(total) * x + p[integer(index)], shape, dtype)]

    return result(ir.repeat(p.region.shape[0], [ops.full(shape, 0, dtype)], step)[0])


def _aligned(a1: Any, a2: Any) -> list[Any]:
    both = _coefficients(a1), _coefficients(a2)
    length = integer(ops.maximum(*[p.region.shape[0] for p in both]))
    return [concatenate([zeros(length - p.size, p.dtype), p]) for p in both]


@implements(np.polyadd)
def polyadd(a1: Any, a2: Any) -> Any:
    return np.add(*_aligned(a1, a2))


@implements(np.polysub)
def polysub(a1: Any, a2: Any) -> Any:
    return np.subtract(*_aligned(a1, a2))


def _from_first(p: Any, is_kept: Any) -> Any:
    """Drop leading coefficients, but never the last."""
    return p[np.minimum(kept_span(is_kept)[0], p.size - 1) :]


@implements(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    return convolve(*[_from_first(p, p != 0) for p in map(_coefficients, (a1, a2))])


@implements(np.polydiv)
def polydiv(u: Any, v: Any) -> tuple[Any, Any]:
    u, v = _coefficients(u) + 0.0, _coefficients(v) + 0.0
    rest, scale = array(u, result_type(u[0], v[0])), 1.0 / v[0]
    steps = ops.maximum(u.region.shape[0] - v.region.shape[0] + 1, 0)
    quotient = zeros(integer(ops.maximum(steps, 1)), rest.dtype)

    def eliminate(index: Value) -> None:
        k = integer(index)
        quotient[k] = scale * rest[k]
        window = Array(
            rest.region._replace(offset=rest.region.row(index).offset, shape=v.region.shape), ()
        )
        window -= quotient[k] * v

    ir.each(steps, eliminate)
    return quotient, _from_first(rest, ~(abs(rest) <= NEGLIGIBLE_REMAINDER))


def order_of(m: Any, what: str) -> int:
    count = known_index(m, f"the order of {what}")
    if count < 0:
        raise ValueError(f"The order of {what} must be non-negative")
    return count


@implements(np.polyder)
def polyder(p: Any, m: Any = 1) -> Any:
    p = _coefficients(p)
    for _ in range(order_of(m, "derivation")):
        p = p[:-1] * arange(p[:-1].size, 0, -1)
    return p


@implements(np.polyint)
def polyint(p: Any, m: Any = 1, k: Any = None) -> Any:
    p, count = _coefficients(p), order_of(m, "integration")
    constants = zeros(count, FLOAT64) if k is None else _coefficients(k)
    if len(constants) == 1 and count > 1:
        constants = constants * np.ones(count)
    if len(constants) < count:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    for step in range(count):
        p = concatenate([p / arange(p.size, 0, -1), constants[step : step + 1]])
    return p


@implements(np.poly)
def poly(seq_of_zeros: Any) -> Any:
    roots = at_least(1, seq_of_zeros)
    if roots.ndim == 2 and roots.dtype.kind != "c":
        return expanded(complex_eig(roots)[0]).real.copy()
    if roots.ndim != 1:
        raise unsupported("np.poly of a complex matrix")
    roots = asarray(roots, np.mintypecode(roots.dtype.char))
    ops.give_up_unless(ops.less(0, roots.region.shape[0]), "np.poly of no roots is a number")
    if roots.dtype.kind == "c":
        ops.give_up_unless(
            value_of((sort(roots) != sort(roots.conj())).any()),
            "np.poly turns real because its roots come in conjugate pairs",
        )
    return expanded(roots)


def expanded(roots: Any) -> Any:
    coefficients = zeros(roots.size + 1, roots.dtype)
    coefficients[0] = 1

    def multiply(index: Value) -> None:
        k = integer(index)
        coefficients[1 : k + 2] -= roots[k] * coefficients[: k + 1]

    ir.each(roots.region.shape[0], multiply)
    return coefficients


@implements(np.vander)
def vander(x: Any, N: Any = None, increasing: bool = False) -> Array:
    x = as_array(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    powers = ones((x.shape[0], x.shape[0] if N is None else N), np.promote_types(x.dtype, int))
    powers[:, 1:] = x[:, None]
    return array(powers.cumprod(1)[:, :: 1 if increasing else -1], order="C")


def _require_samples(x: Array, others: Sequence[Array]) -> None:
    if x.ndim != 1:
        raise TypeError("expected 1D vector for x")
    ops.check(ops.less(0, x.region.shape[0]), TypeError, "expected non-empty vector for x")
    for other in others:
        is_paired = other.ndim in (1, 2) and same(x.region.shape[0], other.region.shape[0])
        ops.check(is_paired, TypeError, "expected x, y and w to have same length")


@implements(np.polyfit)
def polyfit(
    x: Any, y: Any, deg: Any, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    x, y = as_array(x) + 0.0, as_array(y) + 0.0
    _require_samples(x, [y] if w is None else [y, as_array(w)])
    require(deg >= 0, ValueError, "expected deg >= 0")
    rcond = x.shape[0] * np.finfo(x.dtype).eps if rcond is None else rcond
    powers = asarray(x, np.promote_types(x.dtype, ir.FLOAT64))[:, None] ** arange(deg, -1, -1)
    if w is not None:
        powers, y = powers * as_array(w)[:, None], (y.T * as_array(w)).T
    lengths = np.sqrt(squared_magnitude(powers).sum(axis=0))
    powers = powers / lengths
    fitted, residuals, rank, s = lstsq(powers, y, rcond)
    fitted = (fitted.T / lengths).T
    if full or not cov:
        return (fitted, residuals, rank, s, rcond) if full else fitted
    spread = inv(powers.T @ powers) / (lengths[:, None] * lengths)
    spread = spread if y.ndim == 1 else spread[..., None]
    if cov == "unscaled":
        return fitted, spread
    freedom = x.shape[0] - deg - 1
    message = "the number of data points must exceed order to scale the covariance matrix"
    require(freedom > 0, ValueError, message)
    return fitted, spread * (residuals / freedom)


@implements(np.roots)
def roots(p: Any) -> Any:
    p = asarray(np.atleast_1d(as_array(p)), inexact_type(p))
    if p.ndim != 1:
        raise ValueError("Input must be a rank-1 array.")
    ends_count = (p[0] != 0) & (p[-1] != 0)
    ops.give_up_unless(value_of(ends_count), "np.roots met a zero at an end of the coefficients")
    companion = eye(p.shape[0] - 1, k=-1, dtype=p.dtype)
    companion[:1] = -p[1:] / p[0]
    found = complex_eig(companion)[0]
    return real_if_foreseen(companion, found, [found])[0]
