"""The gamma and beta functions."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from plaingrad.ir import Value, const
from plaingrad.ops import cos, equal, rint, sin, where
from plaingrad.ops.arithmetic import Partials
from plaingrad.ops.special.declaration import Special, special
from plaingrad.ops.special.logistic import polynomial

POINTS = (0.75,), (6.5,), (-1.25,)
# B(2), B(4), ..., which with this many terms summed directly give zeta to rounding.
BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510
DIRECT_TERMS = 10


@special(*POINTS, cost=70)
def gammaln(x: Value, *, out: Value) -> Partials:
    return (psi(x),)


@special(*POINTS)
def gamma(x: Value, *, out: Value) -> Partials:
    return (out * psi(x),)


# For `math.gamma`, which should not need SciPy. The two may differ at the poles.
tgamma = Special("tgamma", "gamma", (), partials=gamma.partials, cost=100, libm="tgamma")


@special(*POINTS)
def gammasgn(x: Value, *, out: Value) -> Partials:
    return (None,)


@special(*POINTS, (-2.0,))
def rgamma(x: Value, *, out: Value) -> Partials:
    # By reflection on the left, where the zeros of the result meet the poles of psi.
    reflected = cos(math.pi * x) * gamma(1 - x) - out * psi(1 - x)
    return (where(x < 0.5, reflected, -out * psi(x)),)


@special(*POINTS, cost=70)
def psi(x: Value, *, out: Value) -> Partials:
    return (polygamma(1, x),)


def hurwitz_zeta(s: Value | int, q: Value, inverse_power: Callable[[Value], Value]) -> Value:
    """The sum of (q + k)**-s by Euler and Maclaurin, for s > 1 and q > 0. SciPy exports none."""
    edge = q + DIRECT_TERMS
    inverse = 1 / edge
    term = inverse * s
    tail: Value = const(0.5, q.dtype)
    for k, number in enumerate(BERNOULLI, 1):
        tail = tail + term * (number / math.factorial(2 * k))
        term = term * (inverse * inverse) * ((s + (2 * k - 1)) * (s + 2 * k))
    total = inverse_power(edge) * (edge / (s - 1) + tail)
    for k in reversed(range(DIRECT_TERMS)):
        total = total + inverse_power(q + k)
    return where(equal(q, math.inf), 0, total)


def polygamma(n: int, x: Value) -> Value:
    """The derivative of psi of order n > 0. Left of zero it is found by reflection."""
    sign, is_left = (-1) ** (n + 1), x < 0

    def inverse_power(base: Value) -> Value:
        return math.prod([1 / base] * n, start=1 / base)

    size = hurwitz_zeta(n + 1, where(is_left, 1 - x, x), inverse_power) * float(math.factorial(n))
    # Each derivative of cot(pi * x) is a polynomial in it.
    of_cotangent = np.polynomial.Polynomial([0, 1])
    for _ in range(n):
        of_cotangent = of_cotangent.deriv() * np.polynomial.Polynomial([-math.pi, 0, -math.pi])
    angle = math.pi * (x - rint(x))
    coefficients = [float(c.real) for c in of_cotangent.coef]
    reflected = -size - math.pi * polynomial(cos(angle) / sin(angle), coefficients)
    is_pole = (x <= 0) & equal(x, rint(x))
    return where(is_pole, sign * math.inf, where(is_left, reflected, sign * size))


@special((0.75, 2.5), cost=300)
def betaln(a: Value, b: Value, *, out: Value) -> Partials:
    return psi(a) - psi(a + b), psi(b) - psi(a + b)


@special((0.75, 2.5), cost=300)
def beta(a: Value, b: Value, *, out: Value) -> Partials:
    return out * (psi(a) - psi(a + b)), out * (psi(b) - psi(a + b))


@special((5.5, 2.25), cost=300)
def binom(n: Value, k: Value, *, out: Value) -> Partials:
    return out * (psi(n + 1) - psi(n - k + 1)), out * (psi(n - k + 1) - psi(k + 1))


@special((1.5, 2.25), cost=200)
def poch(z: Value, m: Value, *, out: Value) -> Partials:
    return out * (psi(z + m) - psi(z)), out * psi(z + m)
