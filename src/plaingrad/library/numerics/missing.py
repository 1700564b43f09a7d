"""Reductions that pass over NaN. A missing value gets a slope of zero."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.library.arrays.creation import array
from plaingrad.library.arrays.indexing import assign
from plaingrad.library.elementwise.ufuncs import apply, choose
from plaingrad.library.numerics import moments, reductions
from plaingrad.library.registry import FUNCTIONS, implements
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, value_of


def _filled(a: Array, fill: float) -> Any:
    return choose(np.isnan(a), fill, a) if ir.is_inexact(a.dtype) else a


def _with_fill(plain: Any, fill: float, /, a: Any, *args: Any, **kwargs: Any) -> Any:
    return FUNCTIONS[plain](_filled(as_array(a), fill), *args, **kwargs)


implements(np.nansum)(partial(_with_fill, np.sum, 0))
implements(np.nanprod)(partial(_with_fill, np.prod, 1))
implements(np.nancumsum)(partial(_with_fill, np.cumsum, 0))
implements(np.nancumprod)(partial(_with_fill, np.cumprod, 1))


def _present(a: Array, where: Any) -> Any:
    return ~np.isnan(a) if where is True else ~np.isnan(a) & where


def _extreme(
    ufunc: np.ufunc,
    worst: float,
    /,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    a = as_array(a)
    if not ir.is_inexact(a.dtype):
        return reductions.reduce(ufunc, a, axis, None, out, keepdims, initial, where)
    is_found = _present(a, where).any(axis, keepdims=keepdims)
    if initial is not None:
        is_found = is_found | (initial == initial)
        initial = choose(initial == initial, initial, worst)
    best = reductions.reduce(ufunc, _filled(a, worst), axis, None, None, keepdims, initial, where)
    return apply(np.positive, choose(is_found, best, np.nan), out=out)


implements(np.nanmax)(partial(_extreme, np.maximum, -np.inf))
implements(np.nanmin)(partial(_extreme, np.minimum, np.inf))


def _position(
    plain: Any,
    worst: float,
    /,
    a: Any,
    axis: Any = None,
    out: Any = None,
    *,
    keepdims: bool = False,
) -> Any:
    a = as_array(a)
    is_lost = np.isnan(a).all(axis).any() & (a.size > 0)
    ops.check(~value_of(is_lost), ValueError, "All-NaN slice encountered")
    return FUNCTIONS[plain](_filled(a, worst), axis, out, keepdims=keepdims)


implements(np.nanargmax)(partial(_position, np.argmax, -np.inf))
implements(np.nanargmin)(partial(_position, np.argmin, np.inf))


def _require_inexact(dtype: Any, out: Any) -> None:
    for name, given in ("dtype", dtype), ("out", None if out is None else out.dtype):
        if given is not None and not ir.is_inexact(np.dtype(given)):
            raise TypeError(f"If a is inexact, then {name} must be inexact")


@implements(np.nanmean)
def nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    a = as_array(a)
    if ir.is_inexact(a.dtype):
        _require_inexact(dtype, out)
        where = _present(a, where)
    return moments.mean(a, axis, dtype, out, keepdims, where=where)


@implements(np.nanvar)
def nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    a = as_array(a)
    if not ir.is_inexact(a.dtype):
        return moments.var(a, axis, dtype, out, ddof, keepdims, where=where)
    _require_inexact(dtype, out)
    present = _present(a, where)
    spread = moments.var(a, axis, dtype, None, ddof, keepdims, where=present)
    has_freedom = present.sum(axis, keepdims=keepdims) > ddof
    return apply(np.positive, choose(has_freedom, spread, np.nan), out=out)


@implements(np.nanstd)
def nanstd(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    return apply(np.sqrt, nanvar(a, axis, dtype, out, ddof, keepdims, where=where), out=out)


@implements(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool | None = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    x = array(x, copy=copy)
    if ir.is_inexact(x.dtype):
        largest = np.finfo(x.dtype).max
        for part in (x.real, x.imag) if x.dtype.kind == "c" else (x,):
            finite = choose(part == np.inf, largest if posinf is None else posinf, part)
            finite = choose(part == -np.inf, -largest if neginf is None else neginf, finite)
            assign(part, choose(np.isnan(part), nan, finite))
    return x if x.ndim else x[()]
