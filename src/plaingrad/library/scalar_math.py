"""`math`, `cmath`, and the built-in conversions: Python's own numbers, with Python's errors."""

from __future__ import annotations

import cmath
import functools
import math
import operator
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import COMPLEX128, FLOAT64, INT64, DType, Value
from plaingrad.library import kernels
from plaingrad.library.operators import keep_within_64_bits
from plaingrad.library.registry import implements, method, one, unsupported
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.ufuncs import rounded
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

# The module's name for each ufunc, where it is not NumPy's.
RENAMED = {"pow": np.power, "atan2": np.arctan2}
RENAMED |= {f"a{f}": getattr(np, f"arc{f}") for f in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]}
SHARED = "sqrt exp log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
REAL_ONLY = "expm1 exp2 log1p log2 cbrt fabs copysign fmod degrees radians pow atan2"
EXACT_POWERS_OF_TEN = 22
TESTS = "isnan isinf isfinite"
# An infinite result from finite operands is an overflow for these, and a pole for the rest.
OVERFLOWING = (np.exp, np.expm1, np.exp2, np.sinh, np.cosh, np.sin, np.cos, np.power)
NEVER_FAILING = (np.tanh, np.arctan, np.arctan2, np.arcsinh, np.cbrt, np.fabs, np.copysign)
SCALINGS = (np.degrees, np.radians)


def number(x: Any, dtype: DType) -> Value:
    """The argument of a function that takes one of Python's numbers."""
    if isinstance(x, Array) and x.ndim:
        raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    if not isinstance(x, (*NUMBERS, Array)):
        if hasattr(x, "__float__") or hasattr(x, "__index__"):
            raise unsupported(f"{one(python_type(x))} in place of a number")
        raise TypeError(f"must be real number, not {python_type(x).__name__}")
    return value_of(x, dtype)


def _checked(ufunc: np.ufunc, dtype: DType, /, *arguments: Any) -> Any:
    if len(arguments) != ufunc.nin:
        raise TypeError(f"{ufunc.__name__} takes {ufunc.nin} arguments ({len(arguments)} given)")
    values = [number(x, dtype) for x in arguments]
    kernel = kernels.python_power if ufunc is np.power else kernels.KERNELS[ufunc]
    found, x = kernel(*values), values[0]
    if ufunc is np.sqrt:
        if dtype.kind == "f":
            ops.check(~(x < 0), ValueError, "math domain error")
    elif ufunc in (np.log, np.log2, np.log10):
        ops.check(
            ~(x <= 0 if dtype.kind == "f" else ops.equal(x, 0)), ValueError, "math domain error"
        )
    elif dtype.kind == "f" and ufunc in (np.log1p, np.sin, np.cos):
        is_outside = x <= -1 if ufunc is np.log1p else kernels.is_infinite(x)
        ops.check(~is_outside, ValueError, "math domain error")
    elif dtype.kind == "f" and ufunc is np.exp:
        ops.check(~(ops.equal(found, math.inf) & (x < math.inf)), OverflowError, "math range error")
    elif (dtype.kind == "c" or ufunc not in NEVER_FAILING + SCALINGS) and found.dtype != ir.BOOL:
        had_nan = functools.reduce(operator.or_, map(kernels.is_nan, values))
        were_finite = functools.reduce(operator.and_, map(kernels.is_finite, values))
        blew_up = were_finite & kernels.is_infinite(found)
        is_pole = blew_up & (ops.equal(x, 0) if ufunc in OVERFLOWING else ir.TRUE)
        ops.check(~is_pole & (had_nan | ~kernels.is_nan(found)), ValueError, "math domain error")
        ops.check(~blew_up, OverflowError, "math range error")
    return scalar(found, weak=True)


for _module, _dtype, _names in (math, FLOAT64, REAL_ONLY), (cmath, COMPLEX128, ""):
    for _name in f"{SHARED} {TESTS} {_names}".split():
        _ufunc = RENAMED.get(_name) or getattr(np, _name)
        implements(getattr(_module, _name))(partial(_checked, _ufunc, _dtype))


def _log(dtype: DType, x: Any, base: Any = None, /) -> Any:
    natural = _checked(np.log, dtype, x)
    return natural if base is None else natural / _checked(np.log, dtype, base)


implements(math.log)(partial(_log, FLOAT64))
implements(cmath.log)(partial(_log, COMPLEX128))


@implements(math.hypot)
def hypot(*coordinates: Any) -> Any:
    values = [number(x, FLOAT64) for x in coordinates]
    return scalar(functools.reduce(ops.hypot, values[1:], ops.absolute(values[0])), weak=True)


@implements(math.dist)
def dist(p: Any, q: Any, /) -> Any:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    return hypot(*[to_float(a) - to_float(b) for a, b in zip(p, q, strict=True)])


@implements(cmath.phase)
def phase(z: Any, /) -> Any:
    value = number(z, COMPLEX128)
    return scalar(ops.arctan2(ops.imag(value), ops.real(value)), weak=True)


@implements(cmath.polar)
def polar(z: Any, /) -> tuple[Any, Any]:
    return abs(to_complex(z)), phase(z)


@implements(cmath.rect)
def rect(r: Any, phi: Any, /) -> Any:
    radius, turn = number(r, FLOAT64), number(phi, FLOAT64)
    return scalar(ops.make_complex(radius * ops.cos(turn), radius * ops.sin(turn)), weak=True)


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
    if index:
        a = a[index] if len(index) > 1 else a.ravel()[index[0]]
    message = "can only convert an array of size 1 to a Python scalar"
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
