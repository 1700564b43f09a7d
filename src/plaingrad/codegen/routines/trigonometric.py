"""Sine and cosine, from `x = k pi / 2 + r`."""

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

_libm_sin = Elementwise("libm_sin", np.sin, "f", cost=60, libm="sin")
_libm_cos = Elementwise("libm_cos", np.cos, "f", cost=60, libm="cos")


def _reduce(x: Value, k: Value) -> Pair:
    """`x - k pi / 2` as a sum. Its first step is exact."""
    high, middle, low = split(-PI / 2, x.dtype, 3)
    product, product_error = exact_product(k, middle)
    r, error = exact_sum(fma(k, high, x), product)
    return r, error + fma(k, low, product_error)


def _flip(x: Value, bits: Value) -> Value:
    """Negate x where the top bit is set."""
    return from_bits(to_bits(x) ^ (bits & (1 << layout(x).sign_bit)))


@routine
def sin_cos(x: Value) -> Pair:
    form, size = layout(x), absolute(x)
    rounded = fma(size, float(2 / PI), form.rounder)
    r, r_low = _reduce(size, rounded - form.rounder)
    square = r * r
    sin = r + fma(square * r, polynomial(square, SIN[x.dtype]), r_low)
    cos_rest = fma(square * square, polynomial(square, COS[x.dtype]), -r * r_low)
    cos = 1 + fma(-0.5 * r, r, cos_rest)

    quadrant = to_bits(rounded)
    is_even = equal(quadrant & 1, 0)
    sin, cos = (
        _flip(where(is_even, sin, cos), (quadrant << (form.sign_bit - 1)) ^ to_bits(x)),
        _flip(where(is_even, cos, sin), (quadrant + 1) << (form.sign_bit - 1)),
    )
    is_reduced = size < LARGEST_REDUCED[x.dtype]
    return usually(is_reduced, (sin, cos), lambda: _far_sin_cos(x))


@routine
def _far_sin_cos(x: Value) -> Pair:
    return _libm_sin(x), _libm_cos(x)
