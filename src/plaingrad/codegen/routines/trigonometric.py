"""Sine, cosine and tangent, from `x = k pi / 2 + r`."""

from __future__ import annotations

import numpy as np

from plaingrad.codegen.routines.coefficients import COS, SIN
from plaingrad.codegen.routines.floats import (
    PI,
    exact_product,
    exact_sum,
    from_bits,
    layout,
    polynomial,
    split,
    to_bits,
)
from plaingrad.codegen.routines.routine import Pair, routine, usually
from plaingrad.ir import FLOAT32, FLOAT64, Value
from plaingrad.ops import Elementwise, absolute, equal, fma, where

# Beyond this, the error in k pushes r out of the range of the polynomials.
LARGEST_REDUCED = {FLOAT32: 2.0**16, FLOAT64: 2.0**45}

libm_sin = Elementwise("libm_sin", np.sin, "f", cost=60, libm="sin")
libm_cos = Elementwise("libm_cos", np.cos, "f", cost=60, libm="cos")
libm_tan = Elementwise("libm_tan", np.tan, "f", cost=60, libm="tan")


def _reduce(x: Value) -> tuple[Value, Value, Value]:
    """k in the low bits of an integer, and `|x| - k pi / 2` as a sum whose first step is exact."""
    rounded = fma(absolute(x), float(2 / PI), layout(x).rounder)
    k = rounded - layout(x).rounder
    high, middle, low = split(-PI / 2, x.dtype, 3)
    product, product_error = exact_product(k, middle)
    r, error = exact_sum(fma(k, high, absolute(x)), product)
    return to_bits(rounded), r, error + fma(k, low, product_error)


def _is_reduced(x: Value) -> Value:
    return absolute(x) < LARGEST_REDUCED[x.dtype]


def _curves(r: Value, r_low: Value) -> Pair:
    """What the sine of `r + r_low` adds to r, and what its cosine adds to 1."""
    square = r * r
    cos_rest = fma(square * square, polynomial(square, COS[r.dtype]), -r * r_low)
    return fma(square * r, polynomial(square, SIN[r.dtype]), r_low), fma(-0.5 * r, r, cos_rest)


def _flip(x: Value, bits: Value) -> Value:
    """Negate x where the top bit is set."""
    return from_bits(to_bits(x) ^ (bits & (1 << layout(x).sign_bit)))


def sin_cos_of_reduced(x: Value, quadrant: Value, r: Value, r_low: Value) -> Pair:
    """Only the sign is taken from x."""
    sign_bit = layout(x).sign_bit
    sin_curve, cos_curve = _curves(r, r_low)
    sin, cos = r + sin_curve, 1 + cos_curve
    is_even = equal(quadrant & 1, 0)
    return (
        _flip(where(is_even, sin, cos), (quadrant << (sign_bit - 1)) ^ to_bits(x)),
        _flip(where(is_even, cos, sin), (quadrant + 1) << (sign_bit - 1)),
    )


@routine
def sin_cos(x: Value) -> Pair:
    usual = sin_cos_of_reduced(x, *_reduce(x))
    return usually(_is_reduced(x), usual, lambda: _far_sin_cos(x))


@routine
def _far_sin_cos(x: Value) -> Pair:
    return libm_sin(x), libm_cos(x)


def tan_of_reduced(x: Value, quadrant: Value, r: Value, r_low: Value) -> Value:
    """The quotient of a sine and a cosine, corrected for the rounding of all three."""
    sin_curve, cos_curve = _curves(r, r_low)
    sin, cos = exact_sum(r, sin_curve), exact_sum(1, cos_curve)
    is_even = equal(quadrant & 1, 0)
    above, above_low = (where(is_even, *parts) for parts in zip(sin, cos, strict=True))
    below, below_low = (where(is_even, *parts) for parts in zip(cos, sin, strict=True))
    inverse = 1 / below
    ratio = above * inverse
    remainder = fma(-ratio, below, above) + fma(-ratio, below_low, above_low)
    signs = (quadrant << layout(x).sign_bit) ^ to_bits(x)
    return _flip(fma(remainder, inverse, ratio), signs)


@routine
def tan(x: Value) -> Value:
    usual = tan_of_reduced(x, *_reduce(x))
    return usually(_is_reduced(x), usual, lambda: _far_tan(x))


@routine
def _far_tan(x: Value) -> Value:
    return libm_tan(x)
