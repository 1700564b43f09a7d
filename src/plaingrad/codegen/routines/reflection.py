"""The logarithm of the gamma function, and its derivative, where the operand is not positive and
normal. They come from `gamma(x) gamma(1 - x) = pi / sin(pi x)`, so near their zeros the error is
that of the terms that cancel."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.floats import PI, exact_product, layout, split, to_bits
from plaingrad.codegen.routines.gamma_function import positive_gammaln, positive_psi
from plaingrad.codegen.routines.logarithmic import log
from plaingrad.codegen.routines.routine import Pair, in_double, routine
from plaingrad.codegen.routines.trigonometric import sin_cos_of_reduced
from plaingrad.ir import Value
from plaingrad.ops import absolute, equal, fma, rint, where

# Nearer to zero than this, the gamma function is its pole alone.
TINY = 2.0**-60


def is_pole(x: Value) -> Value:
    """Minus infinity counts as one."""
    return (x <= 0) & equal(x, rint(x))


def sin_cos_of_pi_times(x: Value) -> Pair:
    x = x - 2 * rint(0.5 * x)
    rounded = fma(absolute(x), 2, layout(x).rounder)
    rest = fma(rounded - layout(x).rounder, -0.5, absolute(x))
    high, low = split(PI, x.dtype)
    r, r_low = exact_product(rest, high)
    return sin_cos_of_reduced(x, to_bits(rounded), r, fma(rest, low, r_low))


@in_double
@routine
def reflected_gammaln(x: Value) -> Value:
    is_left, sine = x < -TINY, sin_cos_of_pi_times(x)[0]
    logarithm = log(absolute(where(is_left, x * sine / math.pi, x)))
    found = -logarithm - where(is_left, positive_gammaln(-x), 0)
    return where(is_pole(x) | (x > 1), math.inf, found)


@in_double
@routine
def reflected_psi(x: Value) -> Value:
    sine, cosine = sin_cos_of_pi_times(x)
    left = where(is_pole(x), math.nan, fma(cosine / sine, -math.pi, positive_psi(1 - x)))
    return where(x < -TINY, left, where(x > 1, x, -1 / x))
