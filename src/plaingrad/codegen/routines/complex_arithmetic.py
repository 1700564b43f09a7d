"""Complex products, quotients and square roots. The operands are `x + iy` and `u + iv`."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.floats import is_infinite, layout, like
from plaingrad.codegen.routines.polar import hypot, is_in_range, rescaling, squared_length
from plaingrad.codegen.routines.routine import Pair, routine, usually
from plaingrad.ir import Value
from plaingrad.ops import absolute, copysign, equal, is_constant, sqrt, where


def choose(condition: Value, z: Pair, w: Pair) -> Pair:
    return where(condition, z[0], w[0]), where(condition, z[1], w[1])


def multiply(x: Value, y: Value, u: Value, v: Value) -> Pair:
    return x * u - y * v, x * v + y * u


def _smith_quotient(x: Value, y: Value, u: Value, v: Value) -> tuple[Pair, Value]:
    """The quotient, and the real number that it was divided by.

    These are NumPy's steps, so zeros get its signs, and no square is formed that could overflow.
    """
    if is_constant(v, 0):
        ratio = v * copysign(1, u)
        inverse = 1 / u
        return ((x + y * ratio) * inverse, (y - x * ratio) * inverse), u
    is_flat = absolute(u) >= absolute(v)
    larger, smaller = choose(is_flat, (u, v), (v, u))
    ratio = smaller / larger
    divisor = larger + smaller * ratio
    inverse = 1 / divisor
    one = like(x, 1)
    u, v = choose(is_flat, (one, ratio), (ratio, one))
    return ((x * u + y * v) * inverse, (y * u - x * v) * inverse), divisor


def divide(x: Value, y: Value, u: Value, v: Value) -> Pair:
    """Inline, so that quotients with one divisor share both of their real divisions."""
    quotient, divisor = _smith_quotient(x, y, u, v)
    is_usual = absolute(quotient[0]) + absolute(quotient[1]) + absolute(divisor) < math.inf
    return usually(is_usual, quotient, lambda: _extreme_complex_divide(x, y, u, v))


def _moderating_scale(x: Value, y: Value) -> Value:
    """A sum of two huge parts overflows, and so does the reciprocal of a subnormal."""
    form, size = layout(x), absolute(x) + absolute(y)
    scale = where(size > 2.0**form.bias, 0.5, like(x, 1))
    return where(size < 2 * form.smallest_normal, 2.0 ** (form.fraction_bits + 1), scale)


@routine
def _extreme_complex_divide(x: Value, y: Value, u: Value, v: Value) -> Pair:
    above, below = _moderating_scale(x, y), _moderating_scale(u, v)
    (real, imag), _ = _smith_quotient(x * above, y * above, u * below, v * below)
    restore = below / above
    by_zero = x * math.inf, y * math.inf
    return choose(equal(u, 0) & equal(v, 0), by_zero, (real * restore, imag * restore))


def _larger_root(x: Value, length: Value) -> Value:
    return sqrt(0.5 * (absolute(x) + length))


@routine
def complex_sqrt(x: Value, y: Value) -> Pair:
    square = squared_length(x, y)
    larger = _larger_root(x, sqrt(square))
    parts = larger, absolute(y) / (larger + larger)
    larger, smaller = usually(is_in_range(square), parts, lambda: _extreme_roots(x, y))
    real, imag = choose(x < 0, (smaller, larger), (larger, smaller))
    return real, copysign(imag, y)


@routine
def _extreme_roots(x: Value, y: Value) -> Pair:
    """The larger and the smaller part of the square root."""
    scale = where(squared_length(x, y) > 1, 1 / rescaling(x), like(x, rescaling(x)))
    larger = _larger_root(x * scale, hypot(x * scale, y * scale)) / sqrt(scale)
    smaller = where(equal(larger, 0), 0, absolute(y) / (larger + larger))
    return choose(is_infinite(y), (absolute(y), absolute(y)), (larger, smaller))
