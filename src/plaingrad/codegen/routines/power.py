"""Real powers."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.exponential import exp, exp_of_sum
from plaingrad.codegen.routines.floats import exact_product, is_finite, is_infinite
from plaingrad.codegen.routines.logarithmic import log, long_log
from plaingrad.codegen.routines.routine import routine, usually
from plaingrad.ir import FLOAT32, FLOAT64, Value
from plaingrad.ops import absolute, convert, copysign, equal, fma, is_nan, rint, where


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
