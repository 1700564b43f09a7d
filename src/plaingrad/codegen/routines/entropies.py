"""Entropies, and the other special functions that are one logarithm or one exponential."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.exponential import exp, expm1
from plaingrad.codegen.routines.floats import layout
from plaingrad.codegen.routines.logarithmic import log, log1p
from plaingrad.codegen.routines.routine import either, routine, usually
from plaingrad.ir import Value
from plaingrad.ops import equal, fma, is_nan, where


@routine
def logit(p: Value) -> Value:
    return either(p < 0.25, lambda: log(p / (1 - p)), lambda: log1p((2 * p - 1) / (1 - p)))


@routine
def entr(x: Value) -> Value:
    return where(x < 0, -math.inf, where(equal(x, 0), 0, -x * log(x)))


@routine
def rel_entr(x: Value, y: Value) -> Value:
    ratio = x / y
    # The remainder of the division makes up for its rounding, which would be all the error near 1.
    usual = fma(x, log(ratio), fma(-ratio, y, x))
    is_usual = (x > 0) & (ratio >= layout(x).smallest_normal) & (ratio < math.inf)
    return usually(is_usual, usual, lambda: _extreme_rel_entr(x, y))


def _is_outside(x: Value, y: Value) -> Value:
    return ((x < 0) | (y < 0) | ((x > 0) & equal(y, 0))) & ~is_nan(x) & ~is_nan(y)


@routine
def _extreme_rel_entr(x: Value, y: Value) -> Value:
    inside = where(equal(x, 0) & (y >= 0), 0, x * (log(x) - log(y)))
    return where(_is_outside(x, y), math.inf, inside)


@routine
def kl_div(x: Value, y: Value) -> Value:
    inside = where(equal(x, 0), y, rel_entr(x, y) + (y - x))
    return where(_is_outside(x, y), math.inf, inside)


@routine
def exprel(x: Value) -> Value:
    usual = where(equal(x, 0), 1, expm1(x) / x)
    return usually(usual < math.inf, usual, lambda: _huge_exprel(x))


@routine
def _huge_exprel(x: Value) -> Value:
    """The exponential overflows a little before the quotient does."""
    root = exp(0.5 * x)
    return where(equal(x, math.inf), x, root * (root / x))
