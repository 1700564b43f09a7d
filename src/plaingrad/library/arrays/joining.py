"""Joining arrays end to end."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.creation import array, at_least
from plaingrad.library.arrays.indexing import along, assign
from plaingrad.library.broadcasting import c_or_unknown, same
from plaingrad.library.elementwise.ufuncs import deliver
from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    allocate,
    as_array,
    axis_of,
    require_castable,
    result_type,
    shape_of,
    supported,
    value_of,
)


@implements(np.concatenate)
def concatenate(
    arrays: Any,
    /,
    axis: Any = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    if isinstance(arrays, Array) and arrays.ndim > 1 and axis is not None:
        arrays = [_rows_side_by_side(arrays, axis_of(axis, arrays.ndim - 1))]
    parts = [reshaping.flatten(x) if axis is None else as_array(x) for x in arrays]
    if not parts:
        raise ValueError("need at least one array to concatenate")
    if not parts[0].ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis, shape = axis_of(0 if axis is None else axis, parts[0].ndim), list(parts[0].region.shape)
    for place, part in enumerate(parts[1:], 1):
        if part.ndim != len(shape):
            raise ValueError("all the input arrays must have same number of dimensions")
        for k, dim in enumerate(part.region.shape):
            message = (
                "all the input array dimensions except for the concatenation axis must match "
                f"exactly, but along dimension {k}, the array at index 0 has size {{}} and the "
                f"array at index {place} has size {{}}"
            )
            ops.check(k == axis or same(dim, shape[k]), ValueError, message, shape[k], dim)
        shape[axis] = ir.as_dim(shape[axis] + part.region.shape[axis])
    dtype = dtype if out is None else out.dtype
    dtype = result_type(*parts) if dtype is None else supported(dtype)
    for part in parts:
        require_castable(part.dtype, dtype, casting)
    joined = allocate(tuple(shape), dtype, c_or_unknown(*parts), dtype.names is not None)
    region = joined.region
    for part in parts:
        shape[axis] = part.region.shape[axis]
        source = Array(part.region._replace(shape=tuple(shape)), None)
        assign(Array(region._replace(shape=tuple(shape)), None), source)
        region = region._replace(
            offset=ir.as_dim(region.offset + shape[axis] * region.strides[axis])
        )
    return joined if out is None else deliver(value_of(joined), out)


def _rows_side_by_side(a: Array, axis: int) -> Array:
    """Joins the rows of one array without listing them, as their number may be run-time."""
    ops.check(ops.less(0, a.region.shape[0]), ValueError, "need at least one array to concatenate")
    count, *shape = a.shape
    shape[axis] *= count
    joined = reshaping.reshape(array(views.moveaxis(a, 0, axis), order="C"), shape)
    return joined if c_or_unknown(a) == () else views.in_unknown_layout(joined)


@implements(np.stack)
def stack(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Array):
        parts: Any = views.expand_dims(arrays, axis_of(axis, arrays.ndim) + 1)
    else:
        parts = [views.expand_dims(x, axis) for x in arrays]
        for part in parts[1:]:
            for dims in zip(part.region.shape, parts[0].region.shape, strict=False):
                ops.check(same(*dims), ValueError, "all input arrays must have the same shape")
    return concatenate(parts, axis, out, dtype=dtype)


def _three_dimensional(x: Any) -> Any:
    a = at_least(2, x)
    return a[..., None] if a.ndim == 2 else a


def _each_raised(raised: Callable[[Any], Array], /, *arys: Any) -> Any:
    return raised(*arys) if len(arys) == 1 else tuple(map(raised, arys))


implements(np.atleast_1d)(partial(_each_raised, partial(at_least, 1)))
implements(np.atleast_2d)(partial(_each_raised, partial(at_least, 2)))
implements(np.atleast_3d)(partial(_each_raised, _three_dimensional))


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    if isinstance(tup, Array) and tup.ndim > 1:
        return concatenate(tup if tup.ndim > 2 else [tup], dtype=dtype)
    return concatenate([at_least(2, x) for x in tup], dtype=dtype)


if hasattr(np, "row_stack"):  # NumPy has deprecated it
    implements(np.row_stack)(vstack)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    if isinstance(tup, Array):
        return concatenate(tup if tup.ndim > 1 else [tup], int(tup.ndim > 2), dtype=dtype)
    parts = [at_least(1, x) for x in tup]
    return concatenate(parts, int(bool(parts) and parts[0].ndim > 1), dtype=dtype)


implements(np.dstack)(lambda tup: concatenate([_three_dimensional(x) for x in tup], 2))


@implements(np.column_stack)
def column_stack(tup: Any) -> Any:
    if isinstance(tup, Array) and tup.ndim:
        return concatenate(tup if tup.ndim > 2 else tup.reshape(tup.shape[0], -1, 1), 1)
    parts = [as_array(x) for x in tup]
    return concatenate([x if x.ndim > 1 else x.reshape(-1, 1) for x in parts], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate([arr, values], axis)


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = as_array(a)
    if axis is None:
        return roll(reshaping.flatten(a), shift, 0).reshape(a.shape)
    shifts, axes = (list(x) if shape_of(x) else [x] for x in (shift, axis))
    count = max(len(shifts), len(axes))
    shifts, axes = (x * count if len(x) == 1 else x for x in (shifts, axes))
    for by, each in zip(shifts, axes, strict=True):
        each = axis_of(each, a.ndim)
        length = a.shape[each]
        cut = length - by % (length + (length == 0))
        a = concatenate([a[along(each, slice(cut, None))], a[along(each, slice(cut))]], each)
    return a
