"""The inverse trigonometric and hyperbolic functions of `x + iy`.

Each is worked out in the first quadrant, so the signs of zeros choose the side of a cut.
"""

from __future__ import annotations

import math

from plaingrad.codegen.routines.complex_arithmetic import choose, complex_sqrt
from plaingrad.codegen.routines.complex_logarithmic import far_log_length
from plaingrad.codegen.routines.floats import is_infinite, layout, like
from plaingrad.codegen.routines.logarithmic import log, log1p
from plaingrad.codegen.routines.polar import arctan2, hypot, squared_length
from plaingrad.codegen.routines.routine import Pair, routine, usually
from plaingrad.ir import Value
from plaingrad.ops import absolute, copysign, equal, fma, is_nan, sqrt, where


def _far(x: Value) -> float:
    """Beyond this, 1 vanishes beside x."""
    return 2.0 ** (layout(x).fraction_bits + 2)


@routine
def _arcsin_parts(x: Value, y: Value) -> Pair:
    """The side that makes the real part `arctan2(x, side)`, and the size of the imaginary part.

    After Kahan, both come from `sqrt(1 - z)` and `sqrt(1 + z)`, by sums of positive terms.
    """
    x, y = absolute(x), absolute(y)
    (a, b), (c, d) = complex_sqrt(1 - x, y), complex_sqrt(1 + x, y)
    sinh = fma(a, d, b * c)
    height = log1p(fma(sinh, sinh / (1 + sqrt(fma(sinh, sinh, 1))), sinh))
    return usually(x + y < _far(x), (fma(a, c, b * d), height), lambda: _far_arcsin_parts(x, y))


@routine
def _far_arcsin_parts(x: Value, y: Value) -> Pair:
    return where(equal(x, 0), 1, y), far_log_length(x, y) + math.log(2)


def complex_arcsin(x: Value, y: Value) -> Pair:
    side, height = _arcsin_parts(x, y)
    return arctan2(x, side), copysign(height, y)


def complex_arccos(x: Value, y: Value) -> Pair:
    side, height = _arcsin_parts(x, y)
    return arctan2(side, x), -copysign(height, y)


def complex_arccosh(x: Value, y: Value) -> Pair:
    side, height = _arcsin_parts(x, y)
    return height, copysign(arctan2(side, x), y)


@routine
def complex_arctanh(x: Value, y: Value) -> Pair:
    u, v = absolute(x), absolute(y)
    to_pole = squared_length(1 - u, v)
    parts = 0.25 * log1p(4 * u / to_pole), 0.5 * arctan2(v + v, fma(-v, v, (1 - u) * (1 + u)))
    is_usual = (u + v < _far(x)) & (to_pole > _far(x) ** -4)
    real, imag = usually(is_usual, parts, lambda: _extreme_arctanh(u, v, parts[1]))
    return copysign(real, x), copysign(imag, y)


@routine
def _extreme_arctanh(x: Value, y: Value, usual_imag: Value) -> Pair:
    """Either at the pole, where x is 1, or far out, where the real part is that of `1 / z`."""
    at_pole = 0.5 * (math.log(2) - log(y)), usual_imag
    half_length = hypot(0.5 * x, 0.5 * y)
    real = where(is_infinite(half_length) | equal(x, 0), 0, 0.25 * x / half_length / half_length)
    imag = where(is_nan(x + y) & ~is_infinite(y), math.nan, like(x, math.pi / 2))
    return choose(x + y < 2, at_pole, (real, imag))
