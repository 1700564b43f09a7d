"""The complex logarithms of `x + iy`, and its powers."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.complex_arithmetic import choose, divide, multiply
from plaingrad.codegen.routines.complex_exponential import complex_exp
from plaingrad.codegen.routines.floats import exact_product, exact_sum, like
from plaingrad.codegen.routines.logarithmic import log
from plaingrad.codegen.routines.polar import arctan2, hypot, is_in_range, squared_length
from plaingrad.codegen.routines.routine import Pair, routine, usually
from plaingrad.ir import Value, branch
from plaingrad.ops import absolute, equal, floor, fma, rint, where

# NumPy multiplies out whole powers below this, so that 1j ** 2 is exactly -1.
MULTIPLIED_POWERS = 100


def _log_length(x: Value, y: Value, excess: Value) -> Value:
    """`log(x**2 + y**2 + excess) / 2`. Near the unit circle the rounding errors are the result."""
    (xx, xx_error), (yy, yy_error) = exact_product(x, x), exact_product(y, y)
    square, error = exact_sum(*choose(xx > yy, (xx, yy), (yy, xx)))
    near = 0.5 * (log(square) + ((error + excess) + (xx_error + yy_error)) / square)
    return usually(is_in_range(square), near, lambda: far_log_length(x, y))


@routine
def far_log_length(x: Value, y: Value) -> Value:
    """`log(hypot(x, y))` far from the unit circle, even where that length is not a normal float."""
    is_large = squared_length(x, y) > 1
    scale = where(is_large, 0.5, like(x, 2.0**64))
    offset = where(is_large, math.log(2), like(x, -64 * math.log(2)))
    return log(hypot(x * scale, y * scale)) + offset


@routine
def complex_log(x: Value, y: Value) -> Pair:
    return _log_length(x, y, like(x, -0.0)), arctan2(y, x)


def complex_log2(x: Value, y: Value) -> Pair:
    real, imag = complex_log(x, y)
    return real * math.log2(math.e), imag * math.log2(math.e)


def complex_log10(x: Value, y: Value) -> Pair:
    real, imag = complex_log(x, y)
    return real * math.log10(math.e), imag * math.log10(math.e)


@routine
def complex_log1p(x: Value, y: Value) -> Pair:
    total, error = exact_sum(1, x)
    return _log_length(total, y, fma(2, total, error) * error), arctan2(y, total)


@routine
def complex_power(x: Value, y: Value, u: Value, v: Value) -> Pair:
    is_whole = equal(v, 0) & equal(rint(u), u) & (absolute(u) < MULTIPLIED_POWERS)
    real, imag = branch(is_whole, lambda: _whole_power(x, y, u), lambda: _general_power(x, y, u, v))
    of_zero = where(u > 0, 0, like(x, math.nan))
    result = choose(equal(x, 0) & equal(y, 0), (of_zero, of_zero), (real, imag))
    return choose(equal(u, 0) & equal(v, 0), (like(x, 1), like(x, 0)), result)


@routine
def _general_power(x: Value, y: Value, u: Value, v: Value) -> Pair:
    return complex_exp(*multiply(u, v, *complex_log(x, y)))


@routine
def _whole_power(x: Value, y: Value, exponent: Value) -> Pair:
    one = like(x, 1), like(x, 0)
    product, factor, count = one, (x, y), absolute(exponent)
    for _ in range(MULTIPLIED_POWERS.bit_length()):
        half = floor(0.5 * count)
        product = choose(count > half + half, multiply(*product, *factor), product)
        factor, count = multiply(*factor, *factor), half
    real, imag = branch(exponent < 0, lambda: divide(*one, *product), lambda: product)
    # NumPy does not start these from 1 + 0j, which would change zeros and infinities.
    result, square = (real, imag), multiply(x, y, x, y)
    for n, direct in enumerate([(x, y), square, multiply(x, y, *square)], start=1):
        result = choose(equal(exponent, n), direct, result)
    return result
