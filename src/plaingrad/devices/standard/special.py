"""The commonest special functions, with the polynomials that our machine code uses."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plaingrad.codegen.routines import special_coefficients as tables
from plaingrad.codegen.routines.coefficients import Coefficients
from plaingrad.codegen.routines.floats import split as split_constant
from plaingrad.codegen.routines.gamma_function import FAR, MIDDLE, ZERO_OF_PSI
from plaingrad.devices.standard.arrays import Arrays

ROOT_HALF = math.sqrt(0.5)


def split(xp: Arrays, x: Any) -> tuple[Any, Any]:
    """Two parts with half the digits each, whose products are exact."""
    spread = x * (2.0 ** (np.finfo(xp.dtype_of(x)).nmant // 2 + 1) + 1)
    high = spread - (spread - x)
    return high, x - high


def _polynomial(xp: Arrays, x: Any, table: Coefficients) -> Any:
    *others, total = table[xp.dtype_of(x)]
    for coefficient in reversed(others):
        total = x * total + coefficient
    return total


def _gaussian(xp: Arrays, x: Any, factor: float) -> Any:
    """`exp(factor x**2)`. Rounding the square would cost as many ulps as the square is large."""
    size = xp.where(xp.abs(x) > 64, 64.0, xp.abs(x))
    high, low = split(xp, size)
    return xp.exp(factor * high * high) * xp.exp(factor * low * (high + size))


def _divisor(xp: Arrays, x: Any) -> Any:
    """`1 / (2 erfcx(|x|))`."""
    size = xp.abs(x)
    found = size * 0.875 + (size * _polynomial(xp, 1 - 6 / (size + 3), tables.ERFC) + 0.5)
    return xp.where(xp.isinf(x), size, found)


def _erfc(xp: Arrays, x: Any) -> Any:
    tail = 0.5 * _gaussian(xp, x, -1) / _divisor(xp, x)
    return xp.where(x < 0, 2 - tail, tail)


def _erf(xp: Arrays, x: Any) -> Any:
    central = x + x * _polynomial(xp, x * x, tables.ERF)
    return xp.where(xp.abs(x) < 1, central, xp.copysign(1 - _erfc(xp, xp.abs(x)), x))


def _erfcx(xp: Arrays, x: Any) -> Any:
    right = 0.5 / _divisor(xp, x)
    return xp.where(x < 0, 2 * _gaussian(xp, x, 1) - right, right)


def _normal_tail(xp: Arrays, x: Any) -> Any:
    return 0.25 * _gaussian(xp, x, -0.5) / _divisor(xp, ROOT_HALF * x)


def _ndtr(xp: Arrays, x: Any) -> Any:
    tail = _normal_tail(xp, x)
    return xp.where(x < 0, tail, 1 - tail)


def _log_ndtr(xp: Arrays, x: Any) -> Any:
    left = -0.5 * x * x - xp.log(4 * _divisor(xp, ROOT_HALF * x))
    return xp.where(x < 0, left, xp.log1p(-_normal_tail(xp, x)))


def _bend(xp: Arrays, x: Any, shift: Any, table: Coefficients) -> Any:
    return _polynomial(xp, (x + (shift - MIDDLE)) / (x + (shift + MIDDLE)), table)


def _gammaln(xp: Arrays, given: Any) -> Any:
    """Below zero it is found by reflection, as psi is."""
    x = xp.abs(given)
    shift, logarithm, inverse = xp.astype(x < 1, x.dtype), xp.log(x), 1 / x
    zeros = (x + (shift - 1)) * (x + (shift - 2))
    near = zeros * 0.375 + (zeros * _bend(xp, x, shift, tables.LOG_GAMMA) - shift * logarithm)
    series = inverse * _polynomial(xp, inverse * inverse, tables.FAR_LOG_GAMMA)
    far = (x - 0.5) * (logarithm - 1) + (series + (math.log(2 * math.pi) - 1) / 2)
    right = xp.where(x < FAR, near, far)
    sine = xp.abs(xp.sin(math.pi * (x - xp.round(x))))
    left = math.log(math.pi) - xp.log(sine) - logarithm - right
    return xp.where(xp.isinf(x), given, xp.where(given < 0, left, right))


def _psi(xp: Arrays, given: Any) -> Any:
    x = xp.where(given < 0, 1 - given, given)
    shift, inverse = xp.astype(x < 1, x.dtype), 1 / x
    high, low = split_constant(ZERO_OF_PSI, xp.dtype_of(x))
    zero = (x + (shift - high)) - low
    near = (zero * 0.5 + zero * _bend(xp, x, shift, tables.DIGAMMA)) - shift * inverse
    series = _polynomial(xp, inverse * inverse, tables.FAR_DIGAMMA)
    right = xp.where(x < FAR, near, xp.log(x) - inverse * (inverse * series + 0.5))
    fraction = given - xp.round(given)
    left = xp.where(fraction == 0, math.nan, right - math.pi / xp.tan(math.pi * fraction))
    return xp.where(given < 0, left, right)


def _logit(xp: Arrays, p: Any) -> Any:
    middle = xp.log1p(2 * p - 1) - xp.log1p(1 - 2 * p)
    return xp.where(xp.abs(p - 0.5) < 0.2, middle, xp.log(p / (1 - p)))


def _entr(xp: Arrays, x: Any) -> Any:
    return xp.where(x < 0, -math.inf, xp.where(x == 0, 0.0, -x * xp.log(x)))


def _exprel(xp: Arrays, x: Any) -> Any:
    return xp.where(x == 0, 1.0, xp.where(x == math.inf, x, xp.expm1(x) / x))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__.removeprefix("_"): function
    for function in (_erf, _erfc, _erfcx, _ndtr, _log_ndtr, _gammaln, _psi, _logit, _entr, _exprel)
}
