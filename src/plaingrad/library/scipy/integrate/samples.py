"""Integrals of sampled functions."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.integrate

from plaingrad import ir, ops
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import asarray
from plaingrad.library.broadcasting import same
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.numerics import calculus
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, axis_of, require, result_type, value_of

implements(scipy.integrate.trapezoid)(calculus.trapezoid)


def _points(x: Any, y: Array, axis: int) -> Array | None:
    if x is None:
        return None
    points = as_array(x)
    if points.ndim not in (1, y.ndim):
        raise ValueError("If given, shape of x must be 1-D or the same as y.")
    fits = same(points.region.shape[axis if points.ndim > 1 else 0], y.region.shape[axis])
    ops.check(fits, ValueError, "If given, length of x along axis must be the same as y.")
    return points


@implements(scipy.integrate.cumulative_trapezoid)
def cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None
) -> Any:
    y = as_array(y)
    axis = axis_of(axis, y.ndim)
    ops.check(y.region.shape[axis] > 0, ValueError, "At least one point is required along `axis`.")
    widths = calculus.spacings(_points(x, y, axis), dx, y.ndim, axis)
    totals = calculus.trapezoids(y, widths, axis).cumsum(axis)
    if initial is None:
        return totals
    ops.check(value_of(initial == 0), ValueError, "`initial` must be `None` or `0`.")
    return calculus.with_first(totals, 0, axis)


def _ratio(top: Any, bottom: Any) -> Any:
    """Samples that coincide add nothing."""
    return choose(bottom == 0, 0, top / bottom)


def _parabolas(y: Any, widths: Any) -> Any:
    """The integral over each whole pair of intervals."""
    a, b = widths[..., :-1:2], widths[..., 1::2]
    skew = _ratio(a, b)
    heights = (
        y[..., :-2:2] * (2 - _ratio(1, skew))
        + y[..., 1:-1:2] * ((a + b) * _ratio(a + b, a * b))
        + y[..., 2::2] * (2 - skew)
    )
    return ((a + b) / 6 * heights).sum(-1)


def _last_interval(y: Any, widths: Any) -> Any:
    """Under the parabola through the last three samples."""
    a, b = widths[..., -2:-1], widths[..., -1:]
    return (
        y[..., -1:] * _ratio(b * (2 * b + 3 * a), 6 * (a + b))
        + y[..., -2:-1] * _ratio(b * (b + 3 * a), 6 * a)
        - y[..., -3:-2] * _ratio(b**3, 6 * a * (a + b))
    ).sum(-1)


@implements(scipy.integrate.simpson)
def simpson(y: Any, x: Any = None, *, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = as_array(y)
    axis = axis_of(axis, y.ndim)
    points, y = _points(x, y, axis), views.moveaxis(y, axis, -1)
    if any(z is not None and z.dtype.char in "fF" for z in (y, points)):
        # The precision of SciPy's result then depends on the number of samples.
        raise unsupported("simpson in single precision", "Convert the samples to double.")
    count = y.shape[-1]
    ops.check(y.region.shape[-1] > 0, IndexError, "there are no samples to integrate")
    if points is None:
        widths = views.broadcast_to(asarray(dx, result_type(dx, 1.0)), count - 1)
    else:
        points = views.moveaxis(points, axis if points.ndim > 1 else 0, -1)
        widths = asarray(np.diff(points), ir.FLOAT64)
    line = calculus.trapezoids(y[..., :2], widths[..., :1], y.ndim - 1).sum(-1)
    rest = choose(count == 2, line, _last_interval(y, widths))
    return _parabolas(y, widths) + choose(count % 2 == 0, rest, 0)


def _first_intervals(y: Any, widths: Any) -> Any:
    """Under the parabola through each three samples, from the first of them to the second."""
    a, b = widths[..., :-1], widths[..., 1:]
    near, far = a / (a + b), a * a / ((a + b) * b)
    return a / 6 * ((3 - near) * y[..., :-2] + (3 + near + far) * y[..., 1:-1] - far * y[..., 2:])


@implements(scipy.integrate.cumulative_simpson)
def cumulative_simpson(
    y: Any, *, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None
) -> Any:
    y = asarray(y, result_type(y, 1.0))
    axis = axis_of(axis, y.ndim)
    points, y = _points(x, y, axis), views.moveaxis(y, axis, -1)
    ops.give_up_unless(value_of(y.shape[-1] > 2), "cumulative_simpson has too few samples")
    widths: Any
    if points is None:
        widths = views.broadcast_to(asarray(dx, ir.real_dtype(y.dtype)), y.shape[-1] - 1)
    else:
        widths = np.diff(views.moveaxis(points, axis if points.ndim > 1 else 0, -1))
        require(widths > 0, ValueError, "Input x must be strictly increasing.")
    parts = np.empty_like(y[..., 1:])
    parts[..., 1:] = _first_intervals(y[..., ::-1], widths[..., ::-1])[..., ::-1]
    parts[..., :-1:2] = _first_intervals(y, widths)[..., ::2]
    totals = views.moveaxis(parts.cumsum(-1), -1, axis)
    return totals if initial is None else calculus.with_first(totals, 0, axis) + initial
