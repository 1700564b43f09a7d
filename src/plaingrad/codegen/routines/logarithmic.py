"""The logarithms, all from `x = 2**k (1 + f)` and `log(1 + f) = 2 arctanh(f / (2 + f))`."""

from __future__ import annotations

import math
from fractions import Fraction

from plaingrad.codegen.routines.coefficients import LOG, LONG_LOG
from plaingrad.codegen.routines.exponential import exp
from plaingrad.codegen.routines.floats import (
    LN2,
    LN10,
    exact_product,
    exact_sum,
    from_bits,
    is_finite,
    layout,
    like,
    polynomial,
    power_of_two,
    split,
    to_bits,
)
from plaingrad.codegen.routines.routine import Pair, routine, usually
from plaingrad.ir import Value
from plaingrad.ops import absolute, copysign, equal, fma, where

# 1 + f lies between this and its double. With any higher cut, log1p would have to round f.
LOWEST_SIGNIFICAND = 0.75
EXPONENT_BITS = 11


def _carried_bits(x: Value) -> Value:
    """The bits of x, moved so that the exponent's field holds k."""
    return to_bits(x) + (to_bits(like(x, 1)) - to_bits(like(x, LOWEST_SIGNIFICAND)))


def _exponent(x: Value, offset: Value) -> Value:
    """`k + offset` as a float."""
    form = layout(x)
    rounded = (_carried_bits(x) >> form.fraction_bits) | to_bits(like(x, form.rounder))
    return from_bits(rounded) - (form.rounder + form.bias - offset)


def _special_logarithm(x: Value) -> Value:
    """For x that is not both positive and finite. As an offset to k, it becomes the result."""
    return where(equal(x, 0), -math.inf, where(x < 0, math.nan, x))


@routine
def _normalize_for_log(x: Value) -> Pair:
    shift = layout(x).fraction_bits
    is_subnormal = (x > 0) & (x < 1)
    return x * 2.0**shift, where(is_subnormal, -shift, _special_logarithm(x))


def _reduce(x: Value) -> Pair:
    """k and f."""
    is_normal = (x >= layout(x).smallest_normal) & (x < math.inf)
    return _reduce_normal(*usually(is_normal, (x, like(x, 0)), lambda: _normalize_for_log(x)))


def _reduce_normal(x: Value, offset: Value) -> Pair:
    fraction = _carried_bits(x) & (2 ** layout(x).fraction_bits - 1)
    return _exponent(x, offset), from_bits(fraction + to_bits(like(x, LOWEST_SIGNIFICAND))) - 1


def _curve_plus(f: Value, addend: Value) -> Value:
    """`log(1 + f) - f + addend`. The rounded quotient enters only at the third order."""
    s, half = f / (2 + f), 0.5 * f
    square = s * s
    return fma(s, fma(square, polynomial(square, LOG[f.dtype]), half * f), fma(-half, f, addend))


def _natural(k: Value, f: Value) -> Value:
    high, low = split(LN2, f.dtype)
    return fma(k, high, f + _curve_plus(f, k * low))


def log_plus(x: Value, small: Value) -> Value:
    """`log(x) + small`, for x that is positive and normal, with no rounding in between."""
    k, f = _reduce_normal(x, like(x, 0))
    high, low = split(LN2, x.dtype)
    return fma(k, high, f + _curve_plus(f, fma(k, low, small)))


def _in_base(x: Value, log_of_base: Fraction) -> Value:
    k, f = _reduce(x)
    step_high, step_low = split(LN2 / log_of_base, x.dtype, spare_bits=EXPONENT_BITS)
    high, low = split(1 / log_of_base, x.dtype)
    small = fma(f, low, k * step_low) if step_low else f * low
    curve = _curve_plus(f, like(x, -0.0))
    product, product_error = exact_product(f, high)
    line, line_error = exact_sum(k * step_high, product)
    rest = fma(curve, float(1 / log_of_base), small + product_error + line_error)
    return where(is_finite(k), line + rest, k)


@routine
def log(x: Value) -> Value:
    return _natural(*_reduce(x))


@routine
def log2(x: Value) -> Value:
    return _in_base(x, LN2)


@routine
def log10(x: Value) -> Value:
    return _in_base(x, LN10)


def _log1p(x: Value, offset: Value) -> Value:
    """k comes from the rounded 1 + x, but f from x itself."""
    form, total = layout(x), 1 + x
    shrink = power_of_two(2 * form.bias - (_carried_bits(total) >> form.fraction_bits))
    return _natural(_exponent(total, offset), fma(x, shrink, shrink - 1))


@routine
def _normalize_for_log1p(x: Value) -> Pair:
    is_huge = (x > 0) & (x < math.inf)
    return where(is_huge, x / 16, 0), where(is_huge, 4, _special_logarithm(1 + x))


@routine
def log1p(x: Value) -> Value:
    is_usual = (x > -1) & (x < 2.0 ** (layout(x).bias - 1))
    result = _log1p(*usually(is_usual, (x, like(x, 0)), lambda: _normalize_for_log1p(x)))
    return copysign(result, x)


@routine
def logaddexp(x: Value, y: Value) -> Value:
    gap = where(equal(x, y), 0, -absolute(x - y))
    return where(x > y, x, y) + _log1p(exp(gap), like(x, 0))


def long_log(x: Value) -> Pair:
    """The logarithm of a float64 to about 64 bits, as a sum. Only the first part of it is
    meaningful where it is not finite."""
    k, f = _reduce(x)
    inverse = 1 / (2 + f)
    s = f * inverse
    s_low = fma(-s, f, fma(-2, s, f)) * inverse
    square, square_low = exact_product(s, s)
    cube, cube_low = exact_product(square, s)
    cube_low = fma(square_low, s, cube_low)

    high, low = split(Fraction(2, 3), x.dtype)
    rest = polynomial(square, LONG_LOG[x.dtype])
    factor = fma(square, rest, high)
    factor_low = fma(square, rest, high - factor) + fma(square_low, rest, low)
    curve, curve_low = exact_product(cube, factor)
    curve_low = fma(cube, factor_low, fma(cube_low, factor, curve_low))
    # The slope of 2 arctanh(s) is 2 / (1 - s**2).
    curve_low = fma(s_low + s_low, fma(square, 1 + square, 1), curve_low)

    high, low = split(LN2, x.dtype)
    whole, whole_low = exact_product(k, high)
    line, line_low = exact_sum(whole, s + s)
    total, total_low = exact_sum(line, curve)
    return total, (fma(k, low, whole_low) + line_low + total_low) + curve_low
