"""Identities that hold for every operand, NaN and signed zero included."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from plaingrad.ir import FALSE, TRUE, Const, DType, Op, Value, const, rewrite
from plaingrad.ops import arithmetic as op
from plaingrad.ops.arrays import arrange, broadcast
from plaingrad.ops.elementwise import Elementwise, shared_shape


def is_constant(x: Value, number: complex) -> bool:
    return isinstance(x, Const) and not x.shape and bool(x.data == number)


def nothing(dtype: DType) -> Value:
    """What leaves any number as it is when added, a negative zero too."""
    return const(-np.zeros((), dtype) if dtype.kind in "fc" else 0, dtype)


def _repeated(x: Value) -> Value | None:
    """The scalar that fills x."""
    if not x.shape:
        return x
    if isinstance(x, Const):
        bits = x.data.reshape(-1, 1).view(np.uint8)
        return const(x.data.flat[0]) if x.data.size and (bits == bits[0]).all() else None
    source = x.made_by(arrange)
    return source[0] if source and not source[0].shape else None


def is_zero(x: Value) -> bool:
    return (scalar := _repeated(x)) is not None and is_constant(scalar, 0)


def _use_scalars(kind: Elementwise, *operands: Value, **attrs: Any) -> Value | None:
    """An array that repeats one scalar need not exist."""
    lean = [x if (scalar := _repeated(x)) is None else scalar for x in operands]
    if all(new is old for new, old in zip(lean, operands, strict=True)):
        return None
    return broadcast(kind(*lean, **attrs), shared_shape(operands))


Elementwise.array_rewrites.append(_use_scalars)


@rewrite(op.convert, op.bitcast)
def keep_dtype(x: Value, dtype: DType) -> Value | None:
    return x if x.dtype == dtype else None


@rewrite(op.convert)
def nonzero_is_true(x: Value, dtype: DType) -> Value | None:
    return ~op.equal(x, 0) if dtype.kind == "b" else None


@rewrite(op.absolute)
def already_positive(x: Value) -> Value | None:
    return x if x.dtype.kind == "u" else None


@rewrite(op.real, op.conjugate)
def already_real(x: Value) -> Value | None:
    return x if x.dtype.kind != "c" else None


@rewrite(op.real)
def real_of_parts(x: Value) -> Value | None:
    if (source := x.made_by(op.convert)) and source[0].dtype.char == x.dtype.char.lower():
        return source[0]
    return parts[0] if (parts := x.made_by(op.make_complex)) else None


def _twice(kind: Op, x: Value) -> Value | None:
    return inner[0] if (inner := x.made_by(kind)) else None


for _kind in op.negative, op.invert, op.conjugate:
    _kind.rewrites.append(partial(_twice, _kind))


@rewrite(op.multiply)
def times_one(x: Value, y: Value) -> Value | None:
    """Not for complex numbers, where infinity times 1 + 0j has a NaN in it."""
    if x.dtype.kind == "c":
        return None
    return y if is_constant(x, 1) else x if is_constant(y, 1) else None


@rewrite(op.add)
def plus_integer_zero(x: Value, y: Value) -> Value | None:
    if x.dtype.kind not in "iu":
        return None
    return y if is_constant(x, 0) else x if is_constant(y, 0) else None


@rewrite(op.divide)
def divide_by_power_of_two(x: Value, y: Value) -> Value | None:
    """Its reciprocal is exact."""
    if x.dtype.kind != "f" or not isinstance(y, Const) or y.shape:
        return None
    fraction, exponent = np.frexp(y.data)
    return x * (1 / y) if abs(fraction) == 0.5 and abs(exponent) < 100 else None


@rewrite(op.scale)
def scale_by_constant(x: Value, y: Value) -> Value | None:
    for factor, other in (x, y), (y, x):
        if is_constant(factor, 0):
            return broadcast(factor, other.shape)
        if is_constant(factor, 1):
            return other
        if is_constant(factor, -1):
            return -other
    return None


@rewrite(op.where)
def known_choice(condition: Value, x: Value, y: Value) -> Value | None:
    shape = condition.shape or x.shape or y.shape
    if condition is TRUE or x is y:
        return broadcast(x, shape)
    if condition is FALSE:
        return broadcast(y, shape)
    if x is TRUE and y is FALSE:
        return condition
    if x is FALSE and y is TRUE:
        return ~condition
    return op.where(inner[0], y, x) if (inner := condition.made_by(op.invert)) else None


def _logic(neutral: Value, absorbing: Value, x: Value, y: Value) -> Value | None:
    for known, other in (x, y), (y, x):
        if known is neutral:
            return other
        if known is absorbing:
            return broadcast(known, other.shape)
    return x if x is y else None


op.bitwise_and.rewrites.append(partial(_logic, TRUE, FALSE))
op.bitwise_or.rewrites.append(partial(_logic, FALSE, TRUE))
