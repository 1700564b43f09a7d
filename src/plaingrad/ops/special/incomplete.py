"""The incomplete gamma and beta functions, their inverses, and Student's distribution.

The smaller tail is a simple factor over a continued fraction. Its slope in a shape is read off the
imaginary part of that fraction, at a shape that is moved a tiny way off the real axis.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, INT64, Value
from plaingrad.ops import convert, equal, exp, log, log1p, make_complex, sqrt, where
from plaingrad.ops.special.declaration import special
from plaingrad.ops.special.gamma import betaln, gammaln, poch, psi
from plaingrad.ops.special.logistic import xlog1py, xlogy

NUDGE = 2.0**-100


def _off_axis(x: Value, is_moved: Value | bool = False) -> Value:
    nudge = where(ops.as_flag(is_moved), ir.const(NUDGE), 0)
    return make_complex(convert(x, dtype=FLOAT64), nudge)


def _fraction_slope(terms: Callable[[Value, Value], Any], size: Value, like: Value) -> Value:
    """Of the logarithm of `b[0] + a[1] / (b[1] + ...)`. `terms(n, is_odd)` gives b[n] and a[n + 1].
    The larger the shapes, the more terms it takes."""
    size = where(size < 1e8, convert(size, dtype=FLOAT64), 1e8)
    largest = ops.reduce(ops.absolute(size), op=ops.maximum, axes=tuple(range(len(size.shape))))
    count = convert(128 + 16 * sqrt(ops.minimum(largest, 1e8)), dtype=INT64)

    def step(index: Value, rest: Value) -> list[Value]:
        n = count - 1 - index
        bottom, top = terms(_off_axis(n), equal(n & 1, 1))
        return [bottom + top / rest]

    (found,) = ir.repeat(count, [ops.full(like.shape, 1, ir.COMPLEX128)], step)
    return convert(ops.imag(found) / ops.real(found) / NUDGE, dtype=like.dtype)


def _gamma_shape_slope(a: Value, x: Value) -> Value:
    is_low, s, z = x < a + 1, _off_axis(a, True), _off_axis(x)

    def terms(n: Value, is_odd: Value) -> tuple[Value, Value]:
        low = where(is_odd, (n + 1) / 2, -(s + n / 2)) * z
        return where(is_low, s + n, z + 2 * n + 1 - s), where(is_low, low, (n + 1) * (s - n - 1))

    tail = where(is_low, gammainc(a, x), -gammaincc(a, x))
    return ops.scale(tail, log(x) - psi(a) - _fraction_slope(terms, a, tail))


def _gamma_density(a: Value, x: Value) -> Value:
    return where(equal(x, math.inf), 0, exp(xlogy(a - 1, x) - x - gammaln(a)))


@special((2.5, 1.5), (0.25, 3.0), cost=500)
def gammainc(a: Value, x: Value, *, out: Value) -> Any:
    return lambda: _gamma_shape_slope(a, x), _gamma_density(a, x)


@special((2.5, 1.5), cost=500)
def gammaincc(a: Value, x: Value, *, out: Value) -> Any:
    return lambda: -_gamma_shape_slope(a, x), -_gamma_density(a, x)


@special((2.5, 0.25), cost=2000)
def gammaincinv(a: Value, p: Value, *, out: Value) -> Any:
    density = _gamma_density(a, out)
    return lambda: -_gamma_shape_slope(a, out) / density, 1 / density


@special((2.5, 0.25), cost=2000)
def gammainccinv(a: Value, p: Value, *, out: Value) -> Any:
    density = _gamma_density(a, out)
    return lambda: -_gamma_shape_slope(a, out) / density, -1 / density


def _beta_shape_slope(a: Value, b: Value, x: Value, in_first: bool) -> Value:
    is_low = x < (a + 1) / (a + b + 2)
    own, other, point = where(is_low, a, b), where(is_low, b, a), where(is_low, x, 1 - x)
    in_own = is_low if in_first else ~is_low
    p, q, z = _off_axis(own, in_own), _off_axis(other, ~in_own), _off_axis(point)

    def terms(n: Value, is_odd: Value) -> tuple[Value, Value]:
        top = where(is_odd, (n + 1) / 2 * (q - (n + 1) / 2), -(p + n / 2) * (p + q + n / 2))
        return p + n, top * z

    tail = where(is_low, betainc(a, b, x), -betaincc(a, b, x))
    factor = (log(x) - psi(a) if in_first else log1p(-x) - psi(b)) + psi(a + b)
    return ops.scale(tail, factor - _fraction_slope(terms, a + b, tail))


def _beta_slopes(a: Value, b: Value, x: Value, factor: Any) -> list[Any]:
    return [
        lambda: factor * _beta_shape_slope(a, b, x, in_first=True),
        lambda: factor * _beta_shape_slope(a, b, x, in_first=False),
    ]


def _beta_density(a: Value, b: Value, x: Value) -> Value:
    return exp(xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b))


@special((2.5, 1.5, 0.25), (2.0, 3.0, 0.75), cost=500)
def betainc(a: Value, b: Value, x: Value, *, out: Value) -> Any:
    return *_beta_slopes(a, b, x, 1), _beta_density(a, b, x)


@special((2.5, 1.5, 0.25), cost=500)
def betaincc(a: Value, b: Value, x: Value, *, out: Value) -> Any:
    return *_beta_slopes(a, b, x, -1), -_beta_density(a, b, x)


@special((2.5, 1.5, 0.25), cost=2000)
def betaincinv(a: Value, b: Value, p: Value, *, out: Value) -> Any:
    density = _beta_density(a, b, out)
    return *_beta_slopes(a, b, out, -1 / density), 1 / density


def _student_density(df: Value, t: Value) -> Value:
    finite = poch(df / 2, 0.5) * exp(-(df + 1) / 2 * log1p(t * t / df)) / sqrt(math.pi * df)
    return where(equal(df, math.inf), exp(-0.5 * t * t) / math.sqrt(2 * math.pi), finite)


def _student_freedom_slope(df: Value, t: Value) -> Value:
    tails = _beta_shape_slope(df / 2, ir.const(0.5, df.dtype), df / (df + t * t), in_first=True)
    return where(t < 0, tails, -tails) / 4 - ops.scale(_student_density(df, t), t / (2 * df))


@special((3.5, -0.75), (3.5, 2.5), cost=500)
def stdtr(df: Value, t: Value, *, out: Value) -> Any:
    return lambda: _student_freedom_slope(df, t), _student_density(df, t)


@special((3.5, 0.25), cost=2000)
def stdtrit(df: Value, p: Value, *, out: Value) -> Any:
    density = _student_density(df, out)
    return lambda: -_student_freedom_slope(df, out) / density, 1 / density
