"""What each ufunc computes, on IR values that already have the dtypes of NumPy's loop."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import BOOL, Const, Value
from plaingrad.library.values import cast

Kernel = Callable[..., Any]
LARGEST_MULTIPLIED_POWER = 16

KERNELS: dict[np.ufunc, Kernel] = {
    op.meaning: op
    for op in ir.Op.named.values()
    if isinstance(op, ops.Elementwise) and isinstance(op.meaning, np.ufunc)
}


def kernel(*ufuncs: np.ufunc) -> Callable[[Kernel], Kernel]:
    def register(function: Kernel) -> Kernel:
        KERNELS.update(dict.fromkeys(ufuncs, function))
        return function

    return register


def _unless(kinds: str, special: Kernel, usual: Kernel) -> Kernel:
    return lambda *x: (special if x[0].dtype.kind in kinds else usual)(*x)


def _same(x: Value) -> Value:
    return x


def _never(x: Value) -> Value:
    return ops.full(x.shape, False, BOOL)


def _any_part(test: Kernel) -> Kernel:
    return _unless(
        "biu", _never, _unless("c", lambda z: test(ops.real(z)) | test(ops.imag(z)), test)
    )


def _order(compare: ops.Elementwise) -> Kernel:
    """Complex numbers compare by their real parts first. Mixed signedness compares exactly."""

    def kernel(x: Value, y: Value) -> Value:
        if x.dtype.kind == "c":
            (a, b), (c, d) = ((ops.real(z), ops.imag(z)) for z in (x, y))
            return ((a < c) & ~ops.is_nan(b) & ~ops.is_nan(d)) | (ops.equal(a, c) & compare(b, d))
        if x.dtype.kind == "i" and y.dtype.kind == "u":
            return (x < 0) | compare(cast(x, y.dtype), y)
        if x.dtype.kind == "u" and y.dtype.kind == "i":
            return (y >= 0) & compare(x, cast(y, x.dtype))
        return compare(x, y)

    return kernel


@kernel(np.equal)
def equal(x: Value, y: Value) -> Value:
    if x.dtype == y.dtype:
        return ops.equal(x, y)
    signed, unsigned = (x, y) if x.dtype.kind == "i" else (y, x)
    return (signed >= 0) & ops.equal(cast(signed, unsigned.dtype), unsigned)


less, less_equal = _order(ops.less), _order(ops.less_equal)
is_nan = _any_part(ops.is_nan)
is_infinite = _any_part(lambda x: ops.equal(ops.absolute(x), math.inf))


def is_finite(x: Value) -> Value:
    return ops.absolute(x) < math.inf if x.dtype.kind == "f" else ~(is_nan(x) | is_infinite(x))


@kernel(np.power, np.float_power)
def power(x: Value, y: Value) -> Value:
    shape = x.shape or y.shape
    exponent = complex(y.data) if isinstance(y, Const) and not y.shape else None
    if x.dtype.kind in "iu":
        message = "Integers to negative integer powers are not allowed."
        ops.check(~ops.any_of(y < 0), ValueError, message)
    if exponent == 0.5:
        return ops.sqrt(x)
    if exponent is not None and not exponent.imag and exponent.real.is_integer():
        n = int(exponent.real)
        if n == 0:
            return ops.full(shape, 1, x.dtype)
        if abs(n) <= LARGEST_MULTIPLIED_POWER:
            return _multiplied(x, n) if n > 0 else 1 / _multiplied(x, -n)
    return _integer_power(x, y) if x.dtype.kind in "iu" else ops.power(x, y)


def python_power(x: Value, y: Value) -> Any:
    """Unlike NumPy, Python does not take a power of one half for a square root."""
    if x.dtype.kind == "f" and isinstance(y, Const) and y.data == 0.5:
        return ops.sqrt(ops.where(ops.equal(x, -math.inf), math.inf, x + 0.0))
    return power(x, y)


def _multiplied(x: Value, n: int) -> Value:
    if n == 1:
        return x
    half = _multiplied(x, n // 2)
    return half * half * x if n % 2 else half * half


def _integer_power(x: Value, y: Value) -> Value:
    def step(_: Value, total: Value, base: Value, rest: Value) -> list[Value]:
        total = ops.where(ops.equal(rest & 1, 1), total * base, total)
        return [ops.any_of(rest > 1), total, base * base, rest >> 1]

    start = [ops.broadcast(value, x.shape or y.shape) for value in (ir.const(1, x.dtype), x, y)]
    return ir.loop(64, ir.TRUE, start, step)[1]


@kernel(np.divmod)
def divide_with_remainder(x: Value, y: Value) -> tuple[Value, Value]:
    if x.dtype.kind != "f":
        return ops.floor_divide(x, y), ops.remainder(x, y)
    rest = ops.fmod(x, y)
    is_zero = ops.equal(rest, 0)
    wraps = ~is_zero & ((y < 0) ^ (rest < 0))
    quotient = ops.rint((x - rest) / y) - cast(wraps, x.dtype)
    rough = ops.stop_gradient(x / y)
    quotient = ops.where(ops.equal(quotient, 0), ops.copysign(0, rough), quotient)
    # A zero takes the sign of the divisor, and keeps its slope.
    zero = ops.copysign(0, ops.stop_gradient(y)) - (ops.stop_gradient(rest) - rest)
    rest = ops.where(is_zero, zero, ops.where(wraps, rest + y, rest))
    return ops.where(ops.equal(y, 0), rough, quotient), rest


@kernel(np.fmod)
def truncated_remainder(x: Value, y: Value) -> Value:
    if x.dtype.kind == "f":
        return ops.fmod(x, y)
    rest = ops.remainder(x, y)
    return ops.where(~ops.equal(rest, 0) & ((x < 0) ^ (y < 0)), rest - y, rest)


@kernel(np.sign)
def sign(x: Value) -> Value:
    if x.dtype.kind == "c":
        radius, parts = ops.absolute(x), (ops.real(x), ops.imag(x))
        radius = ops.where(ops.equal(radius, 0), 1, radius)
        # One infinite part outweighs the other, but two leave the direction open.
        is_axial = is_infinite(parts[0]) ^ is_infinite(parts[1])
        axial = [ops.where(is_infinite(part), sign(part), 0) for part in parts]
        return ops.where(
            is_axial, ops.make_complex(*axial), ops.make_complex(*[part / radius for part in parts])
        )
    unit = cast(x > 0, x.dtype) - cast(x < 0, x.dtype)
    return ops.where(ops.is_nan(x), ops.stop_gradient(x), unit) if x.dtype.kind == "f" else unit


@kernel(np.left_shift)
def left_shift(x: Value, y: Value) -> Value:
    within = (y >= 0) & (y < 8 * x.dtype.itemsize)
    return ops.where(within, x << ops.where(within, y, 0), 0)


@kernel(np.right_shift)
def right_shift(x: Value, y: Value) -> Value:
    last = 8 * x.dtype.itemsize - 1
    within = (y >= 0) & (y <= last)
    shifted = x >> ops.where(within, y, last)
    return shifted if x.dtype.kind == "i" else ops.where(within, shifted, 0)


def _ignoring_nan(choose: Kernel) -> Kernel:
    return lambda x, y: choose(ops.where(is_nan(x), y, x), ops.where(is_nan(y), x, y))


def _rounding(op: Kernel) -> Kernel:
    def of_parts(z: Value) -> Value:
        return ops.make_complex(op(ops.real(z)), op(ops.imag(z)))

    return _unless("biu", _same, _unless("c", of_parts, op))


def _lexical(before: Callable[[Value, Value], Value], usual: Kernel) -> Kernel:
    return _unless("c", lambda x, y: ops.where(before(x, y) | is_nan(x), x, y), usual)


def _logical(op: Kernel) -> Kernel:
    return lambda *operands: op(*[cast(x, BOOL) for x in operands])


maximum = _lexical(lambda x, y: less_equal(y, x), ops.maximum)
minimum = _lexical(less_equal, ops.minimum)

KERNELS |= {
    np.add: _unless("b", ops.bitwise_or, ops.add),
    np.multiply: _unless("b", ops.bitwise_and, ops.multiply),
    np.absolute: _unless("bu", _same, ops.absolute),
    np.fabs: ops.absolute,
    np.positive: _same,
    np.square: lambda x: x * x,
    np.reciprocal: _unless(
        "iu", lambda x: ops.where((x <= 1) & (x + 1 >= 0), x, 0), lambda x: 1 / x
    ),
    np.floor_divide: lambda x, y: divide_with_remainder(x, y)[0],
    np.remainder: lambda x, y: divide_with_remainder(x, y)[1],
    np.maximum: maximum,
    np.minimum: minimum,
    np.fmax: _ignoring_nan(maximum),
    np.fmin: _ignoring_nan(minimum),
    np.not_equal: lambda x, y: ~equal(x, y),
    np.less: less,
    np.less_equal: less_equal,
    np.greater: lambda x, y: less(y, x),
    np.greater_equal: lambda x, y: less_equal(y, x),
    np.logical_and: _logical(ops.bitwise_and),
    np.logical_or: _logical(ops.bitwise_or),
    np.logical_xor: _logical(ops.bitwise_xor),
    np.logical_not: _logical(ops.invert),
    np.isnan: is_nan,
    np.isinf: is_infinite,
    np.isfinite: is_finite,
    np.signbit: lambda x: ops.copysign(1, x) < 0,
    np.floor: _rounding(ops.floor),
    np.ceil: _rounding(ops.ceil),
    np.trunc: _rounding(ops.trunc),
    np.rint: _rounding(ops.rint),
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.radians: lambda x: x * (math.pi / 180),
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.degrees: lambda x: x * (180 / math.pi),
    np.logaddexp2: lambda x, y: ops.logaddexp(x * math.log(2), y * math.log(2)) / math.log(2),
    np.heaviside: lambda x, y: ops.where(ops.equal(x, 0), y, ops.maximum(sign(x), 0)),
}
