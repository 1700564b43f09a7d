"""The length and the angle of a vector in the plane."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.coefficients import ARCTAN
from plaingrad.codegen.routines.floats import PI, is_infinite, layout, like, polynomial, split
from plaingrad.codegen.routines.routine import Pair, routine, usually
from plaingrad.ir import Value
from plaingrad.ops import absolute, copysign, equal, fma, sqrt, where

# Steeper slopes are measured from the diagonal. Their angles exceed 1/2, which halves the ulps.
STEEPEST = 0.55


def squared_length(x: Value, y: Value) -> Value:
    return fma(x, x, y * y)


def is_in_range(square: Value) -> Value:
    """Whether a sum of squares is finite, and lost nothing to underflow."""
    form = layout(square)
    return (square >= form.smallest_normal * 2.0**form.fraction_bits) & (square < math.inf)


def rescaling(x: Value) -> float:
    """A power of four that brings any length whose square is out of range into it."""
    return 4.0 ** (2 * layout(x).bias // 5)


@routine
def hypot(x: Value, y: Value) -> Value:
    square = squared_length(x, y)
    return usually(is_in_range(square), sqrt(square), lambda: _extreme_hypot(x, y))


@routine
def _extreme_hypot(x: Value, y: Value) -> Value:
    scale = where(squared_length(x, y) > 1, 1 / rescaling(x), like(x, rescaling(x)))
    length = sqrt(squared_length(x * scale, y * scale)) / scale
    return where(is_infinite(x) | is_infinite(y), math.inf, length)


def _angle(rise: Value, run: Value, direction: Value) -> Value:
    """The angle of `(direction * run, rise)`, as a multiple of pi / 4 plus a small arctangent."""
    is_steep = rise > run
    smaller, larger = where(is_steep, run, rise), where(is_steep, rise, run)
    is_diagonal = smaller > STEEPEST * larger
    numerator = where(is_diagonal, smaller - larger, smaller)
    denominator = where(is_diagonal, smaller + larger, larger)
    t = numerator * where(is_steep, -direction, direction) / denominator
    eighths_to_vertical = where(is_diagonal, 1, where(is_steep, 0, like(run, 2)))
    eighths = fma(-direction, eighths_to_vertical, 2)
    high, low = split(PI / 4, run.dtype)
    square = t * t
    curve = fma(square * t, polynomial(square, ARCTAN[run.dtype]), eighths * low)
    return fma(eighths, high, t + curve)


@routine
def arctan(x: Value) -> Value:
    return copysign(_angle(absolute(x), like(x, 1), like(x, 1)), x)


@routine
def arctan2(y: Value, x: Value) -> Value:
    sides = absolute(y), absolute(x)
    is_usual = is_in_range(sides[0] + sides[1])
    rise, run = usually(is_usual, sides, lambda: _normalize_sides(*sides))
    return copysign(_angle(rise, run, copysign(1, x)), y)


@routine
def _normalize_sides(rise: Value, run: Value) -> Pair:
    """Sides of moderate length with the same angle."""
    total = rise + run
    scale = where(total > 1, 0.5, like(run, rescaling(run)))
    scale = where(is_infinite(rise) | is_infinite(run), 0, scale)
    return (
        where(is_infinite(rise), 1, rise * scale),
        where(is_infinite(run) | equal(total, 0), 1, run * scale),
    )
