"""The error function and the normal distribution, from `erfc(x) = exp(-x**2) erfcx(x)`."""

from __future__ import annotations

import math

from plaingrad.codegen.routines.exponential import gaussian
from plaingrad.codegen.routines.floats import polynomial
from plaingrad.codegen.routines.logarithmic import log, log1p
from plaingrad.codegen.routines.routine import either, routine
from plaingrad.codegen.routines.special_coefficients import ERF, ERFC
from plaingrad.ir import Value
from plaingrad.ops import absolute, copysign, fma, where

ROOT_HALF = math.sqrt(0.5)


def _divisor(x: Value) -> Value:
    """`1 / (2 erfcx(|x|))`, which is nearly a straight line, and does not overflow."""
    size = absolute(x)
    bend = polynomial(1 - 6 / (size + 3), ERFC[x.dtype])
    return fma(size, 0.875, fma(size, bend, 0.5))


@routine
def erf(x: Value) -> Value:
    return either(absolute(x) < 1, lambda: _central_erf(x), lambda: _outer_erf(x))


@routine
def _central_erf(x: Value) -> Value:
    return fma(x, polynomial(x * x, ERF[x.dtype]), x)


@routine
def _outer_erf(x: Value) -> Value:
    return copysign(1 - erfc(absolute(x)), x)


@routine
def erfc(x: Value) -> Value:
    tail = 0.5 * gaussian(x, -1) / _divisor(x)
    return where(x < 0, 2 - tail, tail)


@routine
def erfcx(x: Value) -> Value:
    right = 0.5 / _divisor(x)
    return either(x < 0, lambda: _left_erfcx(x, right), lambda: right)


@routine
def _left_erfcx(x: Value, mirrored: Value) -> Value:
    return fma(gaussian(x, 1), 2, -mirrored)


def _normal_tail(x: Value) -> Value:
    return 0.25 * gaussian(x, -0.5) / _divisor(ROOT_HALF * x)


@routine
def ndtr(x: Value) -> Value:
    tail = _normal_tail(x)
    return where(x < 0, tail, 1 - tail)


@routine
def log_ndtr(x: Value) -> Value:
    return either(x < 0, lambda: _left_log_ndtr(x), lambda: _right_log_ndtr(x))


@routine
def _left_log_ndtr(x: Value) -> Value:
    return fma(-0.5 * x, x, -log(4 * _divisor(ROOT_HALF * x)))


@routine
def _right_log_ndtr(x: Value) -> Value:
    return log1p(-_normal_tail(x))
