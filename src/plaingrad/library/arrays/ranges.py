"""Evenly spaced numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, INT64
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import asarray, astype
from plaingrad.library.arrays.indexing import getitem
from plaingrad.library.arrays.positions import steps
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    as_index,
    cast,
    dtype_of,
    integer,
    is_integer,
    new_array,
    require,
    result_type,
    scalar,
    shape_of,
    supported,
    value_of,
)


@implements(np.arange)
def arange(start: Any = 0, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    start, stop = (0, start) if stop is None else (start, stop)
    bounds = start, stop, 1 if step is None else step
    dtype = supported(np.result_type(INT64, *map(dtype_of, bounds)) if dtype is None else dtype)
    if all(map(is_integer, bounds)):
        first, last, stride = map(as_index, bounds)
        ops.check(~ops.equal(stride, 0), ZeroDivisionError, "division by zero")
        values = first + ops.iota(ops.maximum(steps(first, last, stride), 0)) * stride
        return new_array(cast(values, dtype))
    if dtype.kind != "f":
        raise unsupported(f"np.arange of {dtype} with bounds that are not integers")
    low, delta = value_of(start, FLOAT64), value_of(bounds[2], FLOAT64)
    ops.check(~ops.equal(delta, 0), ZeroDivisionError, "division by zero")
    # The length is worked out in the bounds' own precision.
    count = ops.ceil(value_of((stop - start) / bounds[2], FLOAT64))
    ops.check(count < 2.0**56, ValueError, "Maximum allowed size exceeded")
    indices = ops.iota(cast(ops.maximum(count, 0), INT64))
    # NumPy steps by the rounded difference of the first two elements.
    base = cast(low, dtype)
    return new_array(base + cast(indices, dtype) * (value_of(start + bounds[2], dtype) - base))


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    count = ir.as_value(as_index(num))
    ops.check(count >= 0, ValueError, "Number of samples, {}, must be non-negative.", count)
    working = result_type(start, stop, 1.0)
    start, stop = asarray(start, working), asarray(stop, working)
    intervals = count - 1 if endpoint else count
    step = (stop - start) / integer(ops.maximum(intervals, 1))
    index = getitem(arange(num), (..., *[None] * len(shape_of(step))))
    points = astype(index, working) * step + start
    if endpoint:
        points = choose(index == integer(ops.maximum(intervals, 1)), stop, points)
    if dtype is not None:
        points = astype(np.floor(points) if np.dtype(dtype).kind in "iu" else points, dtype)
    points = views.moveaxis(points, 0, axis)
    return (points, choose(scalar(intervals > 0), step, np.nan)) if retstep else points


@implements(np.logspace)
def logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None
) -> Any:
    if shape_of(base):
        raise unsupported("np.logspace with an array of bases")
    return asarray(np.power(base, linspace(start, stop, num, endpoint)), dtype)


@implements(np.geomspace)
def geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: Any = 0
) -> Any:
    start, stop = as_array(start), as_array(stop)
    require((start != 0) & (stop != 0), ValueError, "Geometric sequence cannot include zero")
    working = np.result_type(start.dtype, stop.dtype, FLOAT64, FLOAT64 if dtype is None else dtype)
    start, stop = start.astype(working), stop.astype(working)
    direction = np.sign(start)
    exponents = linspace(np.log10(start / direction), np.log10(stop / direction), num, endpoint)
    points = 10.0**exponents * direction
    if endpoint:
        points[-1:] = stop
    points[:1] = start
    return views.moveaxis(asarray(points, dtype), 0, axis)
