"""The logarithm of the gamma function, and its derivative, for positive operands.

From 1 to `FAR`, each is a polynomial times factors that vanish at its zeros, so that it keeps its
digits there. Below 1 it is found from its value at `x + 1`, and beyond `FAR` by Stirling's formula.
"""

from __future__ import annotations

import math
from fractions import Fraction

from plaingrad.codegen.routines.coefficients import Coefficients
from plaingrad.codegen.routines.floats import is_infinite, layout, like, polynomial, split
from plaingrad.codegen.routines.logarithmic import log_plus
from plaingrad.codegen.routines.routine import routine, usually
from plaingrad.codegen.routines.special_coefficients import (
    DIGAMMA,
    FAR_DIGAMMA,
    FAR_LOG_GAMMA,
    LOG_GAMMA,
)
from plaingrad.ir import Value
from plaingrad.ops import fma, where
from plaingrad.ops.special.declaration import Special

FAR, MIDDLE = 6, 2.5
ZERO_OF_PSI = Fraction("1.4616321449683623412626595423257213284681962")

libm_gammaln = Special("libm_gammaln", "gammaln", (), cost=100, libm="lgamma")
scipy_psi = Special("scipy_psi", "psi", (), cost=100, libm="scipy.special.cython_special.psi")


def _is_usual(x: Value) -> Value:
    return (x >= layout(x).smallest_normal) & (x < math.inf)


def _shift(x: Value) -> Value:
    """It is added to constants and never to x, which that would round."""
    return where(x < 1, 1, like(x, 0))


def _bend(x: Value, coefficients: Coefficients) -> Value:
    t = (x + (_shift(x) - MIDDLE)) / (x + (_shift(x) + MIDDLE))
    # The constant comes last, so that only one sum is rounded at its size.
    constant, *rest = coefficients[x.dtype]
    return fma(t, polynomial(t, rest), constant)


def positive_gammaln(x: Value) -> Value:
    logarithm, inverse = log_plus(x, like(x, -0.0)), 1 / x
    zeros = (x + (_shift(x) - 1)) * (x + (_shift(x) - 2))
    near = fma(zeros, 0.375, fma(zeros, _bend(x, LOG_GAMMA), where(x < 1, -logarithm, 0)))
    series = polynomial(inverse * inverse, FAR_LOG_GAMMA[x.dtype])
    far = fma(x - 0.5, logarithm - 1, fma(inverse, series, (math.log(2 * math.pi) - 1) / 2))
    return where(x < FAR, near, far)


@routine
def gammaln(x: Value) -> Value:
    usual = positive_gammaln(x)
    return usually(_is_usual(x), usual, lambda: _other_gammaln(x))


@routine
def _other_gammaln(x: Value) -> Value:
    """The C library's, with SciPy's value at minus infinity."""
    return where(is_infinite(x), x, libm_gammaln(x))


def positive_psi(x: Value) -> Value:
    inverse = 1 / x
    high, low = split(ZERO_OF_PSI, x.dtype)
    zero = (x + (_shift(x) - high)) - low
    near = fma(zero, 0.5, zero * _bend(x, DIGAMMA)) - where(x < 1, inverse, 0)
    series = polynomial(inverse * inverse, FAR_DIGAMMA[x.dtype])
    far = log_plus(x, inverse * fma(-inverse, series, -0.5))
    return where(x < FAR, near, far)


@routine
def psi(x: Value) -> Value:
    usual = positive_psi(x)
    return usually(_is_usual(x), usual, lambda: _other_psi(x))


@routine
def _other_psi(x: Value) -> Value:
    return scipy_psi(x)
