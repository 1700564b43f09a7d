"""The ufuncs that work on how a number is stored: its exponent, its neighbours, its bits."""

from __future__ import annotations

import math

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import INT64, DType, Value
from plaingrad.library.elementwise.kernels import is_finite, is_infinite, kernel
from plaingrad.library.values import cast


def _bits(x: Value) -> Value:
    return ops.bitcast(x, dtype=np.dtype(f"i{x.dtype.itemsize}"))


def _unsigned_magnitude(x: Value) -> Value:
    return cast(ops.absolute(x) if x.dtype.kind == "i" else x, np.dtype(f"u{x.dtype.itemsize}"))


def _with_slope_of(x: Value, value: Value) -> Value:
    """Subtracting a zero changes no value, not even the sign of another zero."""
    return ops.stop_gradient(value) - ops.where(is_finite(x), ops.stop_gradient(x) - x, 0)


def _power_of_two(exponent: Value, dtype: DType) -> Value:
    info = np.finfo(dtype)
    biased = cast(exponent + (info.maxexp - 1), np.dtype(f"i{dtype.itemsize}"))
    return ops.bitcast(biased << info.nmant, dtype=dtype)


def _shifted(x: Value, exponent: Value) -> Value:
    """Two factors, as one could overflow where the product does not."""
    half = exponent >> 1
    return x * _power_of_two(half, x.dtype) * _power_of_two(exponent - half, x.dtype)


@kernel(np.frexp)
def split_exponent(x: Value) -> tuple[Value, Value]:
    info, size = np.finfo(x.dtype), ops.absolute(x)
    is_subnormal = size < float(info.smallest_normal)
    stored = cast(_bits(ops.where(is_subnormal, size * 2.0**64, size)) >> info.nmant, INT64)
    exponent = stored - (info.maxexp - 2) - ops.where(is_subnormal, 64, 0)
    exponent = ops.where(is_finite(x) & (size > 0), exponent, 0)
    return _shifted(x, -exponent), cast(exponent, np.dtype(np.intc))


@kernel(np.ldexp)
def join_exponent(x: Value, exponent: Value) -> Value:
    # Starting from the mantissa, only the last product can round.
    mantissa, own = split_exponent(x)
    limit, more = 2 * np.finfo(x.dtype).maxexp - 4, cast(exponent, INT64)
    total = cast(own, INT64) + ops.minimum(ops.maximum(more, -2 * limit), 2 * limit)
    return _shifted(mantissa, ops.minimum(ops.maximum(total, -limit), limit))


@kernel(np.modf)
def split_fraction(x: Value) -> tuple[Value, Value]:
    whole = ops.trunc(x)
    return _with_slope_of(x, ops.copysign(ops.where(is_infinite(x), 0, x - whole), x)), whole


@kernel(np.nextafter)
def next_after(x: Value, y: Value) -> Value:
    bits, smallest = _bits(x), float(np.finfo(x.dtype).smallest_subnormal)
    moved = ops.bitcast(ops.where((x < y) ^ (x < 0), bits + 1, bits - 1), dtype=x.dtype)
    moved = ops.where(ops.equal(x, 0), ops.copysign(smallest, y), moved)
    return _with_slope_of(x, ops.where((x < y) | (y < x), moved, ops.where(ops.is_nan(x), x, y)))


@kernel(np.spacing)
def spacing(x: Value) -> Value:
    outwards = ops.where(x < 0, ir.const(-math.inf, x.dtype), math.inf)
    return ops.stop_gradient(next_after(x, outwards) - x)


@kernel(np.bitwise_count)
def count_ones(x: Value) -> Value:
    """Add up neighbouring fields of 1, 2 and 4 bits, and then the bytes."""
    each_byte = 0x0101010101010101
    n = cast(_unsigned_magnitude(x), np.dtype(np.uint64))
    for width, mask in (1, 0x55), (2, 0x33), (4, 0x0F):
        n = (n & (mask * each_byte)) + ((n >> width) & (mask * each_byte))
    return cast((n * each_byte) >> 56, np.dtype(np.uint8))


def _euclid(x: Value, y: Value) -> Value:
    def step(_: Value, a: Value, b: Value) -> list[Value]:
        rest = ops.remainder(a, b)
        return [ops.any_of(rest > 0), ops.where(b > 0, b, a), rest]

    start = [ops.broadcast(each, x.shape or y.shape) for each in (x, y)]
    return ir.loop(ir.FOREVER, ir.TRUE, start, step)[1]


@kernel(np.gcd)
def common_divisor(x: Value, y: Value) -> Value:
    return cast(_euclid(_unsigned_magnitude(x), _unsigned_magnitude(y)), x.dtype)


@kernel(np.lcm)
def common_multiple(x: Value, y: Value) -> Value:
    a, b = _unsigned_magnitude(x), _unsigned_magnitude(y)
    return cast(ops.floor_divide(a, _euclid(a, b)) * b, x.dtype)
