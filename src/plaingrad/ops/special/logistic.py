"""The logistic function, entropies, and their relatives."""

from __future__ import annotations

import math
from collections.abc import Callable

from plaingrad.ir import Value
from plaingrad.ops import absolute, equal, exp, expm1, is_nan, log, log1p, where
from plaingrad.ops.arithmetic import Partials
from plaingrad.ops.special.declaration import special


def expit(x: Value) -> Value:
    # Not by abs, whose slope at 0 is 0.
    small = exp(where(x < 0, x, -x))
    return where(x < 0, small, 1) / (1 + small)


@special((0.25,), (0.9,), cost=40)
def logit(p: Value, *, out: Value) -> Partials:
    return (1 / (p * (1 - p)),)


def _times_logarithm(logarithm: Callable[[Value], Value], x: Value, y: Value) -> Value:
    """Zero where x is, unless y is NaN. It keeps its slope in x wherever that is finite."""
    found = logarithm(y)
    is_dropped = equal(x, 0) & ~is_nan(y) & ~(absolute(found) < math.inf)
    return x * where(is_dropped, 0, found)


def xlogy(x: Value, y: Value) -> Value:
    return _times_logarithm(log, x, y)


def xlog1py(x: Value, y: Value) -> Value:
    return _times_logarithm(log1p, x, y)


def _flat_where_infinite(out: Value, *partials: Value) -> Partials:
    return tuple(where(equal(absolute(out), math.inf), 0, partial) for partial in partials)


@special((0.25,), (3.0,), cost=40)
def entr(x: Value, *, out: Value) -> Partials:
    return _flat_where_infinite(out, -1 - log(x))


def _log_ratio(x: Value, y: Value) -> tuple[Value, Value]:
    """log(x / y) and x / y, where a zero x wins."""
    y = where(equal(x, 0) & equal(y, 0), 1, y)
    return log(x) - log(y), x / y


@special((0.25, 0.5), cost=40)
def rel_entr(x: Value, y: Value, *, out: Value) -> Partials:
    logarithm, ratio = _log_ratio(x, y)
    return _flat_where_infinite(out, logarithm + 1, -ratio)


@special((0.25, 0.5), cost=40)
def kl_div(x: Value, y: Value, *, out: Value) -> Partials:
    logarithm, ratio = _log_ratio(x, y)
    return _flat_where_infinite(out, logarithm, 1 - ratio)


@special((0.001,), (-2.0,), cost=40)
def exprel(x: Value, *, out: Value) -> Partials:
    # Near zero the difference cancels.
    series = polynomial(x, [(k + 1) / math.factorial(k + 2) for k in range(7)])
    return (where(absolute(x) < 0.02, series, (exp(x) - out) / x),)


def box_cox(logarithm: Value, power: Value) -> Value:
    """(x**power - 1) / power from log x, in a form that is smooth where the power is zero."""
    at_infinity = where(equal(power, 0), logarithm, expm1(power * logarithm) / power)
    return where(absolute(logarithm) < math.inf, logarithm * exprel(power * logarithm), at_infinity)


def polynomial(x: Value, coefficients: list[float]) -> Value:
    """From the constant term up, of degree 1 or more."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * x
    return total + coefficients[0]
