"""Error functions, and exponential, elliptic and hypergeometric integrals."""

from __future__ import annotations

import math

from plaingrad.ir import Value
from plaingrad.ops import absolute, cos, exp, sin, sqrt, where
from plaingrad.ops.arithmetic import Partials
from plaingrad.ops.special.declaration import special
from plaingrad.ops.special.logistic import polynomial

POINTS = (0.75,), (-1.5,)
ERF_SLOPE, ROOT_TWO_PI = 2 / math.sqrt(math.pi), math.sqrt(2 * math.pi)
FAR = 40


@special(*POINTS, cost=60)
def erf(x: Value, *, out: Value) -> Partials:
    return (ERF_SLOPE * exp(-x * x),)


@special(*POINTS, cost=65)
def erfc(x: Value, *, out: Value) -> Partials:
    return (-ERF_SLOPE * exp(-x * x),)


@special(*POINTS)
def erfi(x: Value, *, out: Value) -> Partials:
    return (ERF_SLOPE * exp(x * x),)


def _far_slope(z: Value) -> Value:
    """z + 3 z**2 + 15 z**3 + ..., for where the exact slope is a difference that cancels."""
    return polynomial(z, [0, 1, 3, 15, 105, 945, 10395])


@special(*POINTS, (50.0,), cost=60)
def erfcx(x: Value, *, out: Value) -> Partials:
    return (where(x > FAR, ERF_SLOPE * _far_slope(-0.5 / (x * x)), 2 * x * out - ERF_SLOPE),)


@special(*POINTS, (50.0,))
def dawsn(x: Value, *, out: Value) -> Partials:
    return (where(absolute(x) > FAR, -_far_slope(0.5 / (x * x)), 1 - 2 * x * out),)


@special((-0.75,))
def erfinv(y: Value, *, out: Value) -> Partials:
    return (exp(out * out) / ERF_SLOPE,)


@special((0.75,))
def erfcinv(y: Value, *, out: Value) -> Partials:
    return (-exp(out * out) / ERF_SLOPE,)


@special(*POINTS, cost=70)
def ndtr(x: Value, *, out: Value) -> Partials:
    return (exp(-0.5 * x * x) / ROOT_TWO_PI,)


@special(*POINTS, (-50.0,))
def log_ndtr(x: Value, *, out: Value) -> Partials:
    # The density and the probability both underflow far to the left, but erfcx is their ratio.
    return (2 / ROOT_TWO_PI / erfcx(-x / math.sqrt(2)),)


@special((0.25,))
def ndtri(p: Value, *, out: Value) -> Partials:
    return (ROOT_TWO_PI * exp(0.5 * out * out),)


@special((-0.25,))
def ndtri_exp(y: Value, *, out: Value) -> Partials:
    return (ROOT_TWO_PI / 2 * erfcx(-out / math.sqrt(2)),)


@special((0.75,), cost=300)
def exp1(x: Value, *, out: Value) -> Partials:
    return (-exp(-x) / x,)


@special(*POINTS, cost=300)
def expi(x: Value, *, out: Value) -> Partials:
    return (exp(x) / x,)


@special((0.5, 1.5, 0.75), fixed=["parameter a", "parameter b"], cost=1000)
def hyp1f1(a: Value, b: Value, x: Value, *, out: Value) -> Partials:
    return None, None, a / b * hyp1f1(a + 1, b + 1, x)


@special((0.5, 1.25, 2.5, 0.25), fixed=["parameter a", "parameter b", "parameter c"], cost=1000)
def hyp2f1(a: Value, b: Value, c: Value, x: Value, *, out: Value) -> Partials:
    return None, None, None, a * b / c * hyp2f1(a + 1, b + 1, c + 1, x)


@special(*POINTS)
def ellipk(m: Value, *, out: Value) -> Partials:
    # The usual forms, in terms of K and E, are 0 / 0 at m = 0.
    return (math.pi / 8 * hyp2f1(1.5, 1.5, 2, m),)


def _over_parameter(m: Value, difference: Value, phi: Value) -> Value:
    """(F - E) / m, which near m = 0 is the start of its series."""
    squares = phi / 2 - sin(2 * phi) / 4
    fourths = 3 * phi / 8 - sin(2 * phi) / 4 + sin(4 * phi) / 32
    return where(absolute(m) < 1e-5, squares + m / 2 * fourths, difference / m)


@special((0.75, 0.25), (2.5, -1.5), (0.75, 0.0), cost=500)
def ellipkinc(phi: Value, m: Value, *, out: Value) -> Partials:
    root, ratio = (
        sqrt(1 - m * sin(phi) * sin(phi)),
        _over_parameter(m, out - ellipeinc(phi, m), phi),
    )
    return 1 / root, (out - ratio - sin(phi) * cos(phi) / root) / (2 - 2 * m)


@special((0.75, 0.25), (2.5, -1.5), (0.75, 0.0), cost=500)
def ellipeinc(phi: Value, m: Value, *, out: Value) -> Partials:
    return sqrt(1 - m * sin(phi) * sin(phi)), -_over_parameter(m, ellipkinc(phi, m) - out, phi) / 2


@special(*POINTS)
def ellipe(m: Value, *, out: Value) -> Partials:
    return (-math.pi / 8 * hyp2f1(0.5, 1.5, 2, m),)
