"""Turning a value into one of Python's own numbers, with Python's errors."""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import COMPLEX128, FLOAT64, INT64, DType, Value
from plaingrad.library.elementwise import kernels
from plaingrad.library.elementwise.pointwise import rounded
from plaingrad.library.python.operators import keep_within_64_bits
from plaingrad.library.registry import implements, method, one, unsupported
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.values import (
    NUMBERS,
    WEAK_DTYPES,
    as_index,
    cast,
    dtype_of,
    integer,
    is_weak,
    known_index,
    only_element,
    python_type,
    scalar,
    value_of,
)

EXACT_POWERS_OF_TEN = 22


def number(x: Any, dtype: DType) -> Value:
    """The argument of a function that takes one of Python's numbers."""
    if isinstance(x, Array) and x.ndim:
        raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    if not isinstance(x, (*NUMBERS, Array)):
        if hasattr(x, "__float__") or hasattr(x, "__index__"):
            raise unsupported(f"{one(python_type(x))} in place of a number")
        raise TypeError(f"must be real number, not {python_type(x).__name__}")
    return value_of(x, dtype)


@implements(float)
def to_float(x: Any = 0.0, /) -> Any:
    return scalar(number(x, FLOAT64), weak=True)


@implements(complex)
def to_complex(real: Any = 0, imag: Any = 0.0) -> Any:
    x, y = number(real, COMPLEX128), number(imag, COMPLEX128)
    re = ops.real(x) - ops.imag(y) if dtype_of(imag).kind == "c" else ops.real(x)
    im = ops.real(y) + ops.imag(x) if dtype_of(real).kind == "c" else ops.real(y)
    return scalar(ops.make_complex(re, im), weak=True)


def to_whole(rounding: ops.Elementwise, x: Any, /) -> Any:
    if dtype_of(x).kind in "biu":
        value = number(x, dtype_of(x))
        if value.dtype == np.uint64:
            keep_within_64_bits(value < 2**63)
        return scalar(cast(value, INT64), weak=True)
    value = rounding(number(x, FLOAT64))
    ops.check(~ops.is_nan(value), ValueError, "cannot convert float NaN to integer")
    ops.check(kernels.is_finite(value), OverflowError, "cannot convert float infinity to integer")
    keep_within_64_bits(ops.absolute(value) < 2.0**63)
    return scalar(cast(value, INT64), weak=True)


implements(int, math.trunc)(partial(to_whole, ops.trunc))
implements(math.floor)(partial(to_whole, ops.floor))
implements(math.ceil)(partial(to_whole, ops.ceil))
implements(operator.index)(lambda x, /: integer(as_index(x)))


@implements(round)
def to_nearest(number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return to_whole(ops.rint, number)
    if isinstance(number, Array) or python_type(number) is complex:
        raise TypeError(f"type {python_type(number).__name__} doesn't define __round__ method")
    if not is_weak(number):
        return rounded(number, ndigits)
    digits = known_index(ndigits, "a number of digits")
    if digits >= 0 and python_type(number) is not float:
        return +number
    if not 0 <= digits <= EXACT_POWERS_OF_TEN:
        raise unsupported(f"round of a Python number to {digits} digits", "np.round compiles.")
    return scalar(_round_exactly(ops.stop_gradient(value_of(number)), 10.0**digits), weak=True)


def _round_exactly(x: Value, factor: float) -> Value:
    """Python rounds the exact product, which may lie across a half from the rounded one."""
    rough = ops.rint(x * factor)
    whole = ops.where(ops.fma(x, factor, -(rough + 0.5)) > 0, rough + 1, rough)
    whole = ops.where(ops.fma(x, factor, -(rough - 0.5)) < 0, rough - 1, whole)
    whole = ops.where(ops.absolute(rough) < 2.0**52, whole, rough)
    return ops.where(ops.absolute(rough) < 2.0**53, ops.copysign(whole / factor, x), x)


@method("item")
def item(a: Tracer, *index: Any) -> Any:
    index = index[0] if len(index) == 1 and isinstance(index[0], tuple) else index
    if index:
        a = a[index] if len(index) > 1 else a.ravel()[index[0]]
    message = "can only convert an array of size 1 to a Python scalar"
    if isinstance(a, Array) and a.dtype.names:
        ops.check(ops.equal(value_of(a.size), 1), ValueError, message)
        fields = [a[(0,) * a.ndim][name] if a.ndim else a[name] for name in a.dtype.names]
        return tuple(x if isinstance(x, Array) and x.ndim else item(x) for x in fields)
    value = only_element(a, ValueError, message) if isinstance(a, Array) else value_of(a)
    if value.dtype.kind in "iu":
        return to_whole(ops.trunc, scalar(value))
    return scalar(cast(value, WEAK_DTYPES[type(value.dtype.type(0).item())]), weak=True)


@method("tolist")
def tolist(a: Tracer) -> Any:
    return [tolist(row) for row in a] if isinstance(a, Array) and a.ndim else item(a)


@method("is_integer")
def is_integer(x: Any) -> Any:
    value = number(x, FLOAT64)
    return scalar(ops.equal(value - ops.trunc(value), 0), weak=True)
