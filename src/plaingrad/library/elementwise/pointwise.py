"""Functions that act like ufuncs without being any."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import FLOAT64
from plaingrad.library import installed
from plaingrad.library.broadcasting import c_or_unknown
from plaingrad.library.elementwise.ufuncs import apply, choose
from plaingrad.library.registry import implements, method
from plaingrad.library.values import (
    as_array,
    cast,
    dtype_of,
    integer,
    is_weak,
    known_index,
    new_array,
    operand,
    python_type,
    result_type,
    scalar,
    strong,
    value_of,
)
from plaingrad.ops.special import bessel

# Below this, sin(y) / y has a slope that cancels, and its series is exact to rounding.
SINC_SERIES_REACH = 0.25


@method("conj", "conjugate")
def conjugate(x: Any) -> Any:
    if dtype_of(x).kind != "c":
        return x
    return scalar(ops.conjugate(value_of(x)), True) if is_weak(x) else apply(np.conjugate, x)


def squared_magnitude(x: Any) -> Any:
    if x.dtype.kind == "c":
        return x.real * x.real + x.imag * x.imag
    return x * x


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    z = operand(z)
    turn = apply(np.arctan2, z.imag, z.real) if dtype_of(z).kind == "c" else apply(np.arctan2, 0, z)
    return turn * (180 / np.pi) if deg else turn


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    a, low, high = strong(a), (min if a_min is None else a_min), (max if a_max is None else a_max)
    if a.dtype.kind in "iu":
        # A Python integer beyond the dtype's range clips nothing.
        limits = np.iinfo(a.dtype)
        if python_type(low) is int:
            low = integer(ops.maximum(value_of(low), int(limits.min)))
        if python_type(high) is int and limits.max < 2**63:
            high = integer(ops.minimum(value_of(high), int(limits.max)))
    if low is not None:
        a = apply(np.maximum, a, low, dtype=None if high is None else result_type(a, low, high))
    return apply(np.positive, a, out=out) if high is None else apply(np.minimum, a, high, out=out)


method("clip")(clip)


@implements(np.round, np.around)
@method("round")
def rounded(a: Any, decimals: int = 0, out: Any = None) -> Any:
    a, decimals = operand(a), known_index(decimals, "a number of decimals")
    if dtype_of(a).kind in "iu":
        if decimals >= 0 and out is None and not installed.round_copies_integers():
            return strong(a)
        whole = a if decimals >= 0 else rounded(a * 1.0, decimals)
        return apply(np.positive, strong(whole).astype(dtype_of(a), copy=False), out=out)
    if not decimals:
        return apply(np.rint, a, out=out)
    factor = 10.0 ** abs(decimals)
    there, back = (np.multiply, np.divide) if decimals > 0 else (np.divide, np.multiply)
    return apply(back, apply(np.rint, apply(there, a, factor)), factor, out=out)


@implements(np.sinc)
def sinc(x: Any) -> Any:
    y = np.pi * as_array(x)
    is_small = abs(y) < SINC_SERIES_REACH
    series: Any = 1
    for k in range(12, 0, -2):
        series = 1 - series * (y * y) * (1 / (k * (k + 1)))
    return choose(is_small, series, np.sin(y) / y)


implements(np.fix)(lambda x, out=None: apply(np.trunc, x, out=out))


@implements(np.i0)
def i0(x: Any) -> Any:
    x = as_array(x)
    if x.dtype.kind == "c":
        raise TypeError("i0 not supported for complex values")
    found = bessel.i0(value_of(x, FLOAT64))
    return new_array(cast(found, x.dtype) if x.dtype.kind == "f" else found, c_or_unknown(x))


def _is_infinity(sign: int, x: Any, out: Any) -> Any:
    if dtype_of(x).kind == "c":
        raise TypeError(
            "This operation is not supported for complex values: it would be ambiguous."
        )
    return apply(np.equal, x, sign * np.inf, out=out)


implements(np.isposinf)(lambda x, out=None: _is_infinity(1, x, out))
implements(np.isneginf)(lambda x, out=None: _is_infinity(-1, x, out))


@implements(np.real_if_close)
def real_if_close(a: Any, tol: Any = 100) -> Any:
    a = as_array(a)
    if a.dtype.kind != "c":
        return a
    # The dtype must be known now, so we take the outcome that the caller hopes for.
    is_close = np.all(abs(a.imag) < (tol * np.finfo(a.dtype).eps if tol > 1 else tol))
    cause = "np.real_if_close kept an imaginary part, and so its dtype depends on the data"
    ops.give_up_unless(value_of(is_close), cause, "Take .real, or keep the complex values.")
    return a.real
