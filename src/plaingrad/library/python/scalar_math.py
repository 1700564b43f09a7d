"""The elementary functions of `math` and `cmath`, with Python's errors."""

from __future__ import annotations

import cmath
import functools
import math
import operator
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import COMPLEX128, FLOAT64, DType, Value
from plaingrad.library.elementwise import kernels
from plaingrad.library.python.conversions import number, to_complex, to_float
from plaingrad.library.registry import implements
from plaingrad.library.values import scalar

# The module's name for each ufunc, where it is not NumPy's.
RENAMED = {"pow": np.power, "atan2": np.arctan2}
RENAMED |= {f"a{f}": getattr(np, f"arc{f}") for f in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]}
SHARED = "sqrt exp log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
REAL_ONLY = "expm1 exp2 log1p log2 cbrt fabs copysign fmod degrees radians pow atan2"
TESTS = "isnan isinf isfinite"
# An infinite result from finite operands is an overflow for these, and a pole for the rest.
OVERFLOWING = (np.exp, np.expm1, np.exp2, np.sinh, np.cosh, np.sin, np.cos, np.power)
NEVER_FAILING = (np.tanh, np.arctan, np.arctan2, np.arcsinh, np.cbrt, np.fabs, np.copysign)
SCALINGS = (np.degrees, np.radians)


def _require_defined(ufunc: np.ufunc, values: list[Value], found: Value) -> None:
    """The commonest functions have a test of their own, which is cheaper than the general one."""
    x, is_real = values[0], values[0].dtype.kind == "f"
    if ufunc is np.sqrt:
        if is_real:
            ops.check(~(x < 0), ValueError, "math domain error")
    elif ufunc in (np.log, np.log2, np.log10):
        ops.check(~(x <= 0 if is_real else ops.equal(x, 0)), ValueError, "math domain error")
    elif is_real and ufunc in (np.log1p, np.sin, np.cos):
        is_outside = x <= -1 if ufunc is np.log1p else kernels.is_infinite(x)
        ops.check(~is_outside, ValueError, "math domain error")
    elif is_real and ufunc is np.exp:
        ops.check(~(ops.equal(found, math.inf) & (x < math.inf)), OverflowError, "math range error")
    elif not (is_real and ufunc in NEVER_FAILING + SCALINGS) and found.dtype != ir.BOOL:
        had_nan = functools.reduce(operator.or_, map(kernels.is_nan, values))
        were_finite = functools.reduce(operator.and_, map(kernels.is_finite, values))
        blew_up = were_finite & kernels.is_infinite(found)
        is_pole = blew_up & (ops.equal(x, 0) if ufunc in OVERFLOWING else ir.TRUE)
        ops.check(~is_pole & (had_nan | ~kernels.is_nan(found)), ValueError, "math domain error")
        ops.check(~blew_up, OverflowError, "math range error")


def _checked(ufunc: np.ufunc, dtype: DType, /, *arguments: Any) -> Any:
    if len(arguments) != ufunc.nin:
        raise TypeError(f"{ufunc.__name__} takes {ufunc.nin} arguments ({len(arguments)} given)")
    values = [number(x, dtype) for x in arguments]
    found = (kernels.python_power if ufunc is np.power else kernels.KERNELS[ufunc])(*values)
    _require_defined(ufunc, values, found)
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
