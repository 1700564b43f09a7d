"""The elementary functions. Each partial derivative holds for real and complex operands alike."""

from __future__ import annotations

import math

import numpy as np

from plaingrad.ir import Value
from plaingrad.ops.arithmetic import Partials, absolute, equal, scale, where
from plaingrad.ops.elementwise import elementwise

QUADRANTS = [(0.5 + 1.25j,), (-1.5 + 0.5j,), (-0.75 - 2j,), (1.25 - 0.5j,)]
ANYWHERE = [(0.75,), (-2.5,), *QUADRANTS]
POSITIVE = [(1.25,), (7.0,), *QUADRANTS]
WITHIN_ONE = [(0.25,), (-0.75,), *QUADRANTS]


@elementwise(np.sqrt, "fc", cost=8, samples=POSITIVE)
def sqrt(x: Value, *, out: Value) -> Partials:
    return (0.5 / out,)


@elementwise(np.cbrt, "f", cost=35, samples=ANYWHERE)
def cbrt(x: Value, *, out: Value) -> Partials:
    return (1 / (3 * out * out),)


@elementwise(np.hypot, "f", cost=20, samples=[(3.0, -4.0), (1e200, 1e200)])
def hypot(x: Value, y: Value, *, out: Value) -> Partials:
    # Reusing the result avoids x**2 + y**2, which overflows first. The origin is a minimum.
    radius = where(equal(out, 0), 1, out)
    return x / radius, y / radius


@elementwise(np.exp, "fc", cost=20, samples=ANYWHERE)
def exp(x: Value, *, out: Value) -> Partials:
    return (out,)


@elementwise(np.exp2, "fc", cost=20, samples=ANYWHERE)
def exp2(x: Value, *, out: Value) -> Partials:
    return (math.log(2) * out,)


@elementwise(np.expm1, "fc", cost=25, samples=ANYWHERE)
def expm1(x: Value, *, out: Value) -> Partials:
    # Far below zero, out + 1 would round to nothing.
    return (exp(x),)


@elementwise(np.log, "fc", cost=25, samples=POSITIVE)
def log(x: Value, *, out: Value) -> Partials:
    return (1 / x,)


@elementwise(np.log2, "fc", cost=25, samples=POSITIVE)
def log2(x: Value, *, out: Value) -> Partials:
    return (1 / math.log(2) / x,)


@elementwise(np.log10, "fc", cost=25, samples=POSITIVE)
def log10(x: Value, *, out: Value) -> Partials:
    return (1 / math.log(10) / x,)


@elementwise(np.log1p, "fc", cost=30, samples=POSITIVE)
def log1p(x: Value, *, out: Value) -> Partials:
    return (1 / (1 + x),)


@elementwise(np.logaddexp, "f", cost=55, samples=[(0.5, -1.5), (30.0, 30.0)])
def logaddexp(x: Value, y: Value, *, out: Value) -> Partials:
    # Equal operands share equally, also where both are infinite.
    gap = where(equal(x, y) & equal(absolute(x), math.inf), 0, x - y)
    return 1 / (1 + exp(-gap)), 1 / (1 + exp(gap))


@elementwise(np.power, "fc", cost=80, samples=[(1.5, -0.75), (0.5 - 1j, 2 + 0.25j)])
def power(x: Value, y: Value, *, out: Value) -> Partials:
    return scale(y, power(x, y - 1)), scale(out, log(x))


@elementwise(np.sin, "fc", cost=25, samples=ANYWHERE)
def sin(x: Value, *, out: Value) -> Partials:
    return (cos(x),)


@elementwise(np.cos, "fc", cost=25, samples=ANYWHERE)
def cos(x: Value, *, out: Value) -> Partials:
    return (-sin(x),)


@elementwise(np.tan, "fc", cost=45, samples=ANYWHERE)
def tan(x: Value, *, out: Value) -> Partials:
    return (1 + out * out,)


@elementwise(np.sinh, "fc", cost=60, samples=ANYWHERE)
def sinh(x: Value, *, out: Value) -> Partials:
    return (cosh(x),)


@elementwise(np.cosh, "fc", cost=60, samples=ANYWHERE)
def cosh(x: Value, *, out: Value) -> Partials:
    return (sinh(x),)


@elementwise(np.tanh, "fc", cost=30, samples=ANYWHERE)
def tanh(x: Value, *, out: Value) -> Partials:
    return ((1 - out) * (1 + out),)


@elementwise(np.arcsin, "fc", cost=30, samples=WITHIN_ONE)
def arcsin(x: Value, *, out: Value) -> Partials:
    return (1 / sqrt((1 - x) * (1 + x)),)


@elementwise(np.arccos, "fc", cost=30, samples=WITHIN_ONE)
def arccos(x: Value, *, out: Value) -> Partials:
    return (-1 / sqrt((1 - x) * (1 + x)),)


@elementwise(np.arctan, "fc", cost=60, samples=ANYWHERE)
def arctan(x: Value, *, out: Value) -> Partials:
    return (1 / (1 + x * x),)


@elementwise(np.arctan2, "f", cost=80, samples=[(3.0, -4.0), (1e-200, 1e-200)])
def arctan2(y: Value, x: Value, *, out: Value) -> Partials:
    radius = hypot(x, y)
    radius = where(equal(radius, 0), 1, radius)
    return x / radius / radius, -y / radius / radius


@elementwise(np.arcsinh, "fc", cost=55, samples=ANYWHERE)
def arcsinh(x: Value, *, out: Value) -> Partials:
    return (1 / (hypot(1, x) if x.dtype.kind == "f" else cosh(out)),)


@elementwise(np.arccosh, "fc", cost=55, samples=POSITIVE)
def arccosh(x: Value, *, out: Value) -> Partials:
    # One root of x * x - 1 would have the wrong sign left of the imaginary axis.
    return (1 / (sqrt(x - 1) * sqrt(x + 1)),)


@elementwise(np.arctanh, "fc", cost=55, samples=WITHIN_ONE)
def arctanh(x: Value, *, out: Value) -> Partials:
    return (1 / ((1 - x) * (1 + x)),)
