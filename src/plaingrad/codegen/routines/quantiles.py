"""The inverses of the error function and of the normal distribution, by Halley's method."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.error_function import erf, erfcx
from plaingrad.codegen.routines.exponential import exp
from plaingrad.codegen.routines.floats import polynomial
from plaingrad.codegen.routines.logarithmic import log
from plaingrad.codegen.routines.routine import either, routine
from plaingrad.ir import FLOAT32, FLOAT64, Value
from plaingrad.ops import absolute, copysign, equal, fma, minimum, sqrt, where
from plaingrad.ops.special.integrals import ERF_SLOPE

# Each guess has about 9 bits, and each step triples them.
STEPS = {FLOAT32: 1, FLOAT64: 2}


def erfinv(y: Value) -> Value:
    return _inverse(y, 1 - absolute(y))


def erfcinv(y: Value) -> Value:
    return -_inverse(y - 1, minimum(y, 2 - y))


def ndtri(p: Value) -> Value:
    return math.sqrt(2) * _inverse(2 * p - 1, 2 * minimum(p, 1 - p))


@routine
def _inverse(y: Value, tail: Value) -> Value:
    """`tail` is `1 - |y|`. Only the smaller of the two need be exact."""
    size = either(tail > 0.5, lambda: _central_erfinv(absolute(y)), lambda: _outer_erfcinv(tail))
    return copysign(size, y)


@routine
def _central_erfinv(y: Value) -> Value:
    x = y / ERF_SLOPE * polynomial(math.pi * y * y, [1, 1 / 12, 7 / 480])
    for _ in range(STEPS[y.dtype]):
        step = (y - erf(x)) * exp(x * x) * (1 / ERF_SLOPE)
        x = x + step / fma(-x, step, 1)
    return x


@routine
def _outer_erfcinv(y: Value) -> Value:
    """It solves for the logarithm of erfc, from formula 26.2.22 of Abramowitz and Stegun."""
    logarithm = log(y)
    t = sqrt(2 * (math.log(2) - logarithm))
    x = math.sqrt(0.5) * (t - fma(t, 0.27061, 2.30753) / polynomial(t, [1, 0.99229, 0.04481]))
    for _ in range(STEPS[y.dtype]):
        scaled = erfcx(x)
        descent = ERF_SLOPE / scaled
        step = (log(scaled) - fma(x, x, logarithm)) / descent
        x = x + step / fma(step, fma(0.5, descent, -x), 1)
    return where(equal(y, 0), math.inf, x)
