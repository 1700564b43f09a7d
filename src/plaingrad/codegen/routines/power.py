"""Real powers and cube roots."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.exponential import exp, exp_of_sum
from plaingrad.codegen.routines.floats import (
    exact_product,
    from_bits,
    is_finite,
    is_infinite,
    layout,
    polynomial,
    to_bits,
)
from plaingrad.codegen.routines.logarithmic import log, long_log
from plaingrad.codegen.routines.polar import is_in_range
from plaingrad.codegen.routines.routine import routine, usually
from plaingrad.ir import FLOAT32, FLOAT64, Value
from plaingrad.ops import absolute, convert, copysign, equal, fma, is_nan, rint, where

# Terms of the series that makes a guess at a cube root good to half of the digits.
ROOT_TERMS = {FLOAT32: 5, FLOAT64: 9}


@routine
def power(x: Value, y: Value) -> Value:
    size = _positive_power(absolute(x), y)
    return usually((x > 0) & ~is_nan(size), size, lambda: _special_power(x, y, size))


def _positive_power(x: Value, y: Value) -> Value:
    """exp multiplies the error of its operand by up to 700, so that needs extra bits."""
    if x.dtype == FLOAT32:
        x, y = convert(x, dtype=FLOAT64), convert(y, dtype=FLOAT64)
        return convert(exp(y * log(x)), dtype=FLOAT32)
    high, low = long_log(x)
    product, error = exact_product(y, high)
    return exp_of_sum(product, fma(y, low, error))


@routine
def _special_power(x: Value, y: Value, size: Value) -> Value:
    is_whole = equal(rint(y), y)
    is_odd = is_whole & ~equal(rint(0.5 * y), 0.5 * y)
    is_one = equal(y, 0) | equal(x, 1) | (equal(x, -1) & is_infinite(y))
    is_complex = (x < 0) & is_finite(x) & ~is_whole
    return where(is_one, 1, where(is_complex, math.nan, where(is_odd, copysign(size, x), size)))


@routine
def cbrt(x: Value) -> Value:
    size = absolute(x)
    return copysign(usually(is_in_range(size), _cube_root(size), lambda: _extreme_cbrt(size)), x)


def _guess_inverse_cube_root(x: Value) -> Value:
    """Within 4%, because the bits of a float are nearly a linear function of its logarithm."""
    form = layout(x)
    half = 4 * x.dtype.itemsize
    third = (to_bits(x) >> half) * (2**half // 3)
    # The offset centres the error.
    return from_bits(int((4 / 3 * form.bias - 0.07) * 2**form.fraction_bits) - third)


def _cube_root(x: Value) -> Value:
    """The binomial series improves a guess, and a step of Newton's ends it. Neither divides."""
    guess = _guess_inverse_cube_root(x)
    miss = fma(-x * guess, guess * guess, 1)
    series = [
        math.prod((k + 1 / 3) / (k + 1) for k in range(n)) for n in range(ROOT_TERMS[x.dtype])
    ]
    inverse = guess * polynomial(miss, series)
    inverse_square = inverse * inverse
    root = x * inverse_square
    square, square_error = exact_product(root, root)
    remainder = fma(-square_error, root, fma(-square, root, x))
    return fma(remainder, inverse_square * (1 / 3), root)


@routine
def _extreme_cbrt(x: Value) -> Value:
    scale = 2.0 ** layout(x).fraction_bits
    root = _cube_root(x * scale**3) / scale
    return where((x > 0) & (x < 1), root, x)
