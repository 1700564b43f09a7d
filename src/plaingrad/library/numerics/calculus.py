"""Differences, running totals and integrals of sampled functions."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import BOOL
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.creation import array, as_inexact, at_least, full
from plaingrad.library.arrays.indexing import along
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.broadcasting import joint_ranks, same
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.numerics import reductions
from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    allocate,
    as_array,
    axes_of,
    axis_of,
    known_index,
    operand,
    result_type,
    shape_of,
)


def _cumulative(
    ufunc: np.ufunc,
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    x = at_least(1, x)
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` is required.")
    axis = axis_of(0 if axis is None else axis, x.ndim)
    if not include_initial:
        return reductions.accumulate(ufunc, x, axis, dtype, out)
    dtype = out.dtype if dtype is None and out is not None else dtype
    return with_first(reductions.accumulate(ufunc, x, axis, dtype), ufunc.identity, axis, out)


def with_first(a: Array, first: Any, axis: int, out: Any = None) -> Any:
    thin = [1 if k == axis else dim for k, dim in enumerate(a.shape)]
    return concatenate([full(thin, first, a.dtype), a], axis, out)


implements(np.cumulative_sum)(partial(_cumulative, np.add))
implements(np.cumulative_prod)(partial(_cumulative, np.multiply))


@implements(np.diff)
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    a, n = as_array(a), known_index(n, "an order of differences")
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    axis = axis_of(axis, a.ndim)
    if n and (prepend is not None or append is not None):
        thin = [1 if k == axis else dim for k, dim in enumerate(a.shape)]
        parts = [x for x in (prepend, a, append) if x is not None]
        a = concatenate([x if shape_of(x) else views.broadcast_to(x, thin) for x in parts], axis)
    for _ in range(n):
        ahead, behind = a[along(axis, slice(1, None))], a[along(axis, slice(-1))]
        a = ahead != behind if a.dtype == BOOL else ahead - behind
    return a


@implements(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    a = reshaping.flatten(ary)
    ends = {"to_begin": to_begin, "to_end": to_end}
    for name, end in ends.items():
        if end is not None and not np.can_cast(as_array(end).dtype, a.dtype, "same_kind"):
            raise TypeError(f"dtype of `{name}` must be compatible with input `ary`")
    parts = [part for part in (to_begin, a[1:] - a[:-1], to_end) if part is not None]
    return concatenate(parts, None, dtype=a.dtype)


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


def spacings(x: Any, dx: Any, ndim: int, axis: int) -> Any:
    """The widths between samples, ready to broadcast."""
    if x is None:
        return dx
    x = as_array(x)
    if x.ndim == 1:
        return np.diff(x)[(..., *[None] * (ndim - axis - 1))]
    return np.diff(x, axis=axis - ndim)


def trapezoids(y: Array, widths: Any, axis: int) -> Any:
    return widths * (y[along(axis, slice(1, None))] + y[along(axis, slice(-1))]) / 2.0


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = as_array(y)
    own = axis_of(axis, y.ndim)
    is_grid = x is not None and len(shape_of(x)) > 1
    widths = np.diff(as_array(x), axis=axis) if is_grid else spacings(x, dx, y.ndim, own)
    return trapezoids(y, widths, own).sum(axis)


def _slopes_evenly(f: Array, step: Any, edge_order: int) -> tuple[Any, Any, Any]:
    inside = (f[..., 2:] - f[..., :-2]) / (2.0 * step)
    if edge_order == 1:
        return (f[..., 1] - f[..., 0]) / step, inside, (f[..., -1] - f[..., -2]) / step
    first = (2.0 * f[..., 1] - 1.5 * f[..., 0] - 0.5 * f[..., 2]) / step
    return first, inside, (1.5 * f[..., -1] - 2.0 * f[..., -2] + 0.5 * f[..., -3]) / step


def _slopes_unevenly(f: Array, x: Array, edge_order: int) -> tuple[Any, Any, Any]:
    """Those of the parabola through each three neighbours."""
    steps = diff(as_inexact(x))

    def parabola(a: Any, b: Any, t: Any, values: Any) -> Any:
        """Its slope at t, where the three values lie at -a, 0 and b."""
        before, here, after = values
        return (
            before * ((2 * t - b) / (a * (a + b)))
            - here * ((2 * t + a - b) / (a * b))
            + after * ((2 * t + a) / (b * (a + b)))
        )

    # On an even grid NumPy leaves the middle value out, so a NaN there does not spread.
    middle = choose((steps == steps[0]).all() & ~np.isfinite(f[..., 1:-1]), 0, f[..., 1:-1])
    inside = parabola(steps[:-1], steps[1:], 0, (f[..., :-2], middle, f[..., 2:]))
    if edge_order == 1:
        return (f[..., 1] - f[..., 0]) / steps[0], inside, (f[..., -1] - f[..., -2]) / steps[-1]
    first = parabola(steps[0], steps[1], -steps[0], [f[..., k] for k in (0, 1, 2)])
    last = parabola(steps[-2], steps[-1], steps[-1], [f[..., k] for k in (-3, -2, -1)])
    return first, inside, last


def _slopes(f: Array, spacing: Any, axis: int, edge_order: int) -> Array:
    length, ndim = f.region.shape[axis], len(shape_of(spacing))
    if ndim > 1:
        raise ValueError("distances must be either scalars or 1d")
    if ndim:
        message = "when 1d, distances must match the length of the corresponding dimension"
        ops.check(same(shape_of(spacing)[0], length), ValueError, message)
    message = "Shape of array too small to calculate a numerical gradient"
    ops.check(length > edge_order, ValueError, message)
    slopes = allocate(f.region.shape, f.dtype, joint_ranks([f], f.ndim))
    find, rows = _slopes_unevenly if ndim else _slopes_evenly, views.moveaxis(slopes, axis, -1)
    rows[..., 0], rows[..., 1:-1], rows[..., -1] = find(
        views.moveaxis(f, axis, -1), spacing, edge_order
    )
    return slopes


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = as_array(f)
    if f.dtype.kind == "b":
        raise TypeError("numpy boolean subtract, the `-` operator, is not supported")
    f = as_inexact(f)
    axes, given = axes_of(axis, f.ndim), [operand(each) for each in varargs or [1.0]]
    if len(given) == 1 and not shape_of(given[0]):
        given *= len(axes)
    if len(given) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    found = [_slopes(f, *pair, edge_order) for pair in zip(given, axes, strict=True)]
    return found[0] if len(found) == 1 else tuple(found)
