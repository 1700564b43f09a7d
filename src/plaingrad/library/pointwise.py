"""Functions that act like ufuncs without being any, and comparisons of whole arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library import views
from plaingrad.library.broadcasting import either, same, stretched
from plaingrad.library.creation import array, asarray
from plaingrad.library.joining import along
from plaingrad.library.reductions import diff
from plaingrad.library.registry import implements, one, unsupported
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.ufuncs import apply, choose
from plaingrad.library.values import (
    as_array,
    axis_of,
    dtype_of,
    operand,
    python_type,
    require,
    result_type,
    scalar,
    value_of,
)

# Below this, sin(y) / y has a slope that cancels, and its series is exact to rounding.
SINC_SERIES_REACH = 0.25


@implements(np.sinc)
def sinc(x: Any) -> Any:
    y = np.pi * as_array(x)
    is_small = abs(y) < SINC_SERIES_REACH
    series: Any = 1
    for k in range(12, 0, -2):
        series = 1 - series * (y * y) * (1 / (k * (k + 1)))
    return choose(is_small, series, np.sin(y) / y)


implements(np.fix)(lambda x, out=None: apply(np.trunc, x, out=out))


def _is_infinity(sign: int, x: Any, out: Any) -> Any:
    if dtype_of(x).kind == "c":
        raise TypeError(
            "This operation is not supported for complex values: it would be ambiguous."
        )
    return apply(np.equal, x, sign * np.inf, out=out)


implements(np.isposinf)(lambda x, out=None: _is_infinity(1, x, out))
implements(np.isneginf)(lambda x, out=None: _is_infinity(-1, x, out))
implements(np.isreal)(lambda x: views.imag(x) == 0)
implements(np.iscomplex)(lambda x: as_array(x).imag != 0)


@implements(np.iterable)
def iterable(y: Any) -> bool:
    if isinstance(y, Tracer):
        return isinstance(y, Array) and y.ndim > 0
    if not isinstance(y, list | tuple | dict | set):
        raise unsupported(f"np.iterable of {one(python_type(y))}")
    return True


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Array:
    made = asarray(a, dtype, order)
    require(np.isfinite(made), ValueError, "array must not contain infs or NaNs")
    return made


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


@implements(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi) -> Array:
    p = as_array(p)
    axis, steps = axis_of(axis, p.ndim), diff(p, axis=axis)
    dtype = result_type(steps, period)
    half = period // 2 if dtype.kind in "iu" else period / 2
    shortest = (steps + half) % period - half
    is_tie = (shortest == -half) & (steps > 0) & (half * 2 == period)
    change = choose(is_tie, half, shortest) - steps
    change = choose(abs(steps) < (period / 2 if discont is None else discont), 0, change)
    unwrapped = array(p, dtype)
    unwrapped[along(axis, slice(1, None))] += change.cumsum(axis, dtype)
    return unwrapped


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b, rtol, atol = map(operand, (a, b, rtol, atol))
    b = b if dtype_of(b).kind in "fc" else b * 1.0
    is_near = apply(np.less_equal, abs(a - b), atol + rtol * abs(b)) & apply(np.isfinite, b)
    found = is_near | (a == b)
    return found | (apply(np.isnan, a) & apply(np.isnan, b)) if equal_nan else found


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return scalar(value_of(isclose(a, b, rtol, atol, equal_nan).all()), weak=True)


def _all_equal(a: Array, b: Array, fits: Sequence[Value | bool], shape: Any, nan: bool) -> Any:
    """False unless the shapes fit, and otherwise whether the arrays agree over `shape`."""

    def compare() -> list[Value]:
        x, y = stretched(a, ir.as_shape(shape)), stretched(b, ir.as_shape(shape))
        return [value_of(((x == y) | ((x != x) & (y != y)) if nan else x == y).all())]

    all_fit: Value = ir.TRUE
    for each in fits:
        all_fit = all_fit & ops.as_flag(each)
    return scalar(ir.branch(all_fit, compare, lambda: [ir.FALSE])[0], weak=True)


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    a, b = as_array(a1), as_array(a2)
    fits = [a.ndim == b.ndim, *map(same, a.region.shape, b.region.shape)]
    return _all_equal(a, b, fits, a.region.shape, equal_nan)


@implements(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> Any:
    ndim = max(views.ndim(a1), views.ndim(a2))
    a, b = (array(x, copy=None, ndmin=ndim) for x in (a1, a2))
    pairs = list(zip(a.region.shape, b.region.shape, strict=True))
    fits = [either(same(m, n), either(same(m, 1), same(n, 1))) for m, n in pairs]
    return _all_equal(a, b, fits, [ops.where(ops.equal(m, 1), n, m) for m, n in pairs], False)
