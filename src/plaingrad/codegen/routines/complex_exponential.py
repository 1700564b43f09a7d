"""The complex exponentials and hyperbolic functions, of `x + iy`."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.complex_arithmetic import choose
from plaingrad.codegen.routines.exponential import decay_and_complement, exp, expm1, sinh_cosh
from plaingrad.codegen.routines.floats import is_finite, is_infinite, layout, like
from plaingrad.codegen.routines.routine import Pair, routine, usually
from plaingrad.codegen.routines.trigonometric import sin_cos
from plaingrad.ir import Value
from plaingrad.ops import absolute, copysign, equal, fma, is_nan, where

Products = tuple[Value, Value, Value, Value]


def _safe_exponent(x: Value) -> int:
    """The largest integer whose exponential is finite."""
    return int((layout(x).bias + 1) * math.log(2))


def _times_exp(x: Value, cos: Value, sin: Value, weight: float = 1) -> Pair:
    """`weight * exp(x)` times each factor, in steps, since a small one may undo an overflow."""
    step = _safe_exponent(x)
    for factor in weight * math.exp(step), math.exp(step):
        is_far = x > step
        cos, sin = choose(is_far, (cos * factor, sin * factor), (cos, sin))
        x = where(is_far, x - step, x)
    return exp(x) * cos, exp(x) * sin


@routine
def complex_exp(x: Value, y: Value) -> Pair:
    size, (sin, cos) = exp(x), sin_cos(y)
    is_usual = (x <= _safe_exponent(x)) & is_finite(y)
    return usually(is_usual, (size * cos, size * sin), lambda: _extreme_exp(x, y, cos, sin))


@routine
def _extreme_exp(x: Value, y: Value, cos: Value, sin: Value) -> Pair:
    real, imag = _times_exp(x, cos, sin)
    # The length is known here though the angle is not.
    limit = choose(x > 0, (x, imag), (like(x, 0), copysign(0, y)))
    return choose(is_infinite(x) & is_nan(cos), limit, (real, where(equal(y, 0), y, imag)))


def complex_exp2(x: Value, y: Value) -> Pair:
    return complex_exp(x * math.log(2), y * math.log(2))


@routine
def complex_expm1(x: Value, y: Value) -> Pair:
    real, imag = complex_exp(x, y)
    half_sin, half_cos = sin_cos(0.5 * y)
    versine = 2 * half_sin * half_sin
    near_zero = fma(expm1(x), (half_cos - half_sin) * (half_cos + half_sin), -versine)
    return where(absolute(x) < 1, near_zero, real - 1), imag


@routine
def _hyperbolic_products(x: Value, y: Value) -> Products:
    """The parts of sinh, then those of cosh."""
    (sinh, cosh), (sin, cos) = sinh_cosh(x), sin_cos(y)
    is_usual = (absolute(x) <= _safe_exponent(x)) & is_finite(y)
    products = sinh * cos, cosh * sin, cosh * cos, sinh * sin
    return usually(is_usual, products, lambda: _extreme_hyperbolic_products(x, y, cos, sin))


@routine
def _extreme_hyperbolic_products(x: Value, y: Value, cos: Value, sin: Value) -> Products:
    """Either x is so large that sinh and cosh have one size, or a factor is NaN."""
    cos = where(is_infinite(x) & is_nan(cos), 1, cos)
    real, imag = _times_exp(absolute(x), cos, sin, weight=0.5)
    imag, sign, is_zero = where(equal(y, 0), y, imag), copysign(1, x), equal(x, 0)
    return where(is_zero, x, sign * real), imag, real, where(is_zero, x, sign * imag)


def complex_sinh(x: Value, y: Value) -> Pair:
    return _hyperbolic_products(x, y)[:2]


def complex_cosh(x: Value, y: Value) -> Pair:
    return _hyperbolic_products(x, y)[2:]


@routine
def complex_tanh(x: Value, y: Value) -> Pair:
    """`(sinh x cosh x + i sin y cos y) / (sinh(x)**2 + cos(y)**2)`, in which nothing cancels.

    Both sides are multiplied by `4 exp(-2|x|)`, so nothing overflows either.
    """
    decay, complement = decay_and_complement(-2 * absolute(x))
    sin, cos = sin_cos(y)
    damped_cos = 4 * decay * cos
    inverse = 1 / fma(damped_cos, cos, complement * complement)
    real = copysign(fma(complement, decay, complement) * inverse, x)
    parts = real, damped_cos * sin * inverse
    return usually(~is_nan(inverse), parts, lambda: _special_tanh(x, y))


@routine
def _special_tanh(x: Value, y: Value) -> Pair:
    """x is NaN, or y is not finite."""
    on_axes = where(equal(x, 0), x, math.nan), where(equal(y, 0), y, math.nan)
    return choose(is_infinite(x), (copysign(1, x), copysign(0, y)), on_axes)
