"""The inverse sine and cosine, and the inverse hyperbolic functions."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.coefficients import ARCSIN
from plaingrad.codegen.routines.floats import (
    PI,
    at_least,
    exact_product,
    exact_sum,
    layout,
    like,
    polynomial,
    split,
)
from plaingrad.codegen.routines.logarithmic import log, log_plus
from plaingrad.codegen.routines.routine import routine, usually
from plaingrad.ir import Value
from plaingrad.ops import absolute, copysign, equal, fma, sqrt, where


def _turned_arcsin(size: Value, right_angles: Value, factor: Value) -> Value:
    """`right_angles pi / 2 + factor arcsin(s)`.

    s is `size` up to 1/2. Beyond, it is the sine of half the angle whose cosine is `size`.
    """
    is_steep = size > 0.5
    haversine = fma(size, -0.5, 0.5)
    s, square = where(is_steep, sqrt(haversine), size), where(is_steep, haversine, size * size)
    high, low = split(PI / 2, size.dtype)
    line = factor * s
    total, error = exact_sum(right_angles * high, line)
    rest = fma(right_angles, low, error)
    return total + fma(line * square, polynomial(square, ARCSIN[size.dtype]), rest)


@routine
def arcsin(x: Value) -> Value:
    size = absolute(x)
    right_angles = where(size > 0.5, 1, like(x, 0))
    return copysign(_turned_arcsin(size, right_angles, fma(right_angles, -3, 1)), x)


@routine
def arccos(x: Value) -> Value:
    size, sign = absolute(x), copysign(1, x)
    is_steep = size > 0.5
    return _turned_arcsin(size, where(is_steep, 1 - sign, 1), where(is_steep, sign + sign, -sign))


def _is_moderate(x: Value) -> Value:
    """Whether its square is far from overflow."""
    return x < 2.0 ** (layout(x).bias // 2)


def _odd(x: Value, size_of_result: Value) -> Value:
    """For a function whose series starts with x. Near zero, nothing else of it shows."""
    is_tiny = absolute(x) < 2.0 ** -(layout(x).fraction_bits // 2 + 2)
    return where(is_tiny, x, copysign(size_of_result, x))


@routine
def _log_of_double(x: Value) -> Value:
    return where(x < 1, math.nan, log(x) + math.log(2))


@routine
def arcsinh(x: Value) -> Value:
    """`log(x + sqrt(x**2 + 1))`, with the rounding errors of that operand added afterwards."""
    size = absolute(x)
    square = fma(x, x, 1)
    root = sqrt(square)
    root_error = (fma(-root, root, square) + fma(x, x, 1 - square)) / (root + root)
    total, error = exact_sum(root, size)
    usual = log_plus(total, (error + root_error) / total)
    return _odd(x, usually(_is_moderate(size), usual, lambda: _log_of_double(size)))


@routine
def arccosh(x: Value) -> Value:
    """`log(x + sqrt(x**2 - 1))`, in the same way."""
    square, square_error = exact_product(x, x)
    root = sqrt(fma(x, x, -1))
    slope = at_least(root + root, layout(x).smallest_normal)
    root_error = (fma(-root, root, square - 1) + square_error) / slope
    total, error = exact_sum(x, root)
    usual = log_plus(total, (error + root_error) / total)
    return usually((x >= 1) & _is_moderate(x), usual, lambda: _log_of_double(x))


@routine
def arctanh(x: Value) -> Value:
    """`log((1 + x) / (1 - x)) / 2`, in the same way."""
    size = absolute(x)
    (above, above_error), (below, below_error) = exact_sum(1, size), exact_sum(1, -size)
    ratio = above / below
    remainder = fma(-ratio, below, above) + fma(-ratio, below_error, above_error)
    outside = where(equal(size, 1), math.inf, like(x, math.nan))
    return _odd(x, where(size < 1, 0.5 * log_plus(ratio, remainder / above), outside))
