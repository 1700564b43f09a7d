"""Bessel functions, differentiable in their argument."""

from __future__ import annotations

from plaingrad.ir import Value
from plaingrad.ops import absolute, copysign, equal, exp, stop_gradient, where
from plaingrad.ops.arithmetic import Partials
from plaingrad.ops.special.declaration import special

ANYWHERE, POSITIVE = ((0.75,), (-9.5,)), ((0.75,), (9.5,))
of_any_order = special((1.5, 0.75), (2.0, 9.5), fixed=["order"], cost=1000)


def _sign(x: Value) -> Value:
    return where(equal(x, 0), 0, copysign(1, stop_gradient(x)))


def _over(out: Value, x: Value, series: Value) -> Value:
    """out / x, which near zero is the series."""
    is_small = absolute(x) < 1e-4
    return where(is_small, series, out / where(is_small, 1, x))


@special(*ANYWHERE)
def j0(x: Value, *, out: Value) -> Partials:
    return (-j1(x),)


@special(*ANYWHERE, (0.0,))
def j1(x: Value, *, out: Value) -> Partials:
    return (j0(x) - _over(out, x, 0.5 - x * x / 16),)


@special(*POSITIVE)
def y0(x: Value, *, out: Value) -> Partials:
    return (-y1(x),)


@special(*POSITIVE)
def y1(x: Value, *, out: Value) -> Partials:
    return (y0(x) - out / x,)


@special(*ANYWHERE)
def i0(x: Value, *, out: Value) -> Partials:
    return (i1(x),)


@special(*ANYWHERE, (0.0,))
def i1(x: Value, *, out: Value) -> Partials:
    return (i0(x) - _over(out, x, 0.5 + x * x / 16),)


@special(*ANYWHERE)
def i0e(x: Value, *, out: Value) -> Partials:
    return (i1e(x) - _sign(x) * out,)


@special(*ANYWHERE)
def i1e(x: Value, *, out: Value) -> Partials:
    return (i0e(x) - _over(out, x, (0.5 + x * x / 16) * exp(-absolute(x))) - _sign(x) * out,)


@special(*POSITIVE)
def k0(x: Value, *, out: Value) -> Partials:
    return (-k1(x),)


@special(*POSITIVE)
def k1(x: Value, *, out: Value) -> Partials:
    return (-k0(x) - out / x,)


@special(*POSITIVE)
def k0e(x: Value, *, out: Value) -> Partials:
    return (out - k1e(x),)


@special(*POSITIVE)
def k1e(x: Value, *, out: Value) -> Partials:
    return (out - k0e(x) - out / x,)


@of_any_order
def jv(v: Value, x: Value, *, out: Value) -> Partials:
    return None, (jv(v - 1, x) - jv(v + 1, x)) / 2


@of_any_order
def yv(v: Value, x: Value, *, out: Value) -> Partials:
    return None, (yv(v - 1, x) - yv(v + 1, x)) / 2


@of_any_order
def iv(v: Value, x: Value, *, out: Value) -> Partials:
    return None, (iv(v - 1, x) + iv(v + 1, x)) / 2


@of_any_order
def ive(v: Value, x: Value, *, out: Value) -> Partials:
    return None, (ive(v - 1, x) + ive(v + 1, x)) / 2 - _sign(x) * out


@of_any_order
def kv(v: Value, x: Value, *, out: Value) -> Partials:
    return None, -(kv(v - 1, x) + kv(v + 1, x)) / 2


@of_any_order
def kve(v: Value, x: Value, *, out: Value) -> Partials:
    return None, out - (kve(v - 1, x) + kve(v + 1, x)) / 2
