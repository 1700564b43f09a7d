"""Other ways to look at the same memory: its axes rearranged, its diagonal, its real part."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.library.arrays.indexing import getitem
from plaingrad.library.broadcasting import require_broadcastable, same, stretched
from plaingrad.library.registry import attribute, implements, method
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    allocate,
    as_array,
    as_index,
    axes_of,
    axis_of,
    dims_of,
    dtype_of,
    integer,
    is_weak,
    operand,
    scalar,
    value_of,
)


def rearranged(a: Array, axes: Sequence[int | None]) -> Array:
    """The view with these axes of `a`, and a new one of length 1 for each None."""

    def pick(values: Sequence[Any], new: int) -> tuple[Any, ...]:
        return tuple(new if axis is None else values[axis] for axis in axes)

    region = a.region._replace(shape=pick(a.region.shape, 1), strides=pick(a.region.strides, 0))
    return Array(region, None if a.ranks is None else pick(a.ranks, 0), a.writeable)


def in_unknown_layout(a: Array) -> Array:
    """For a new array whose axes the original may lay out in another order than we did."""
    return Array(a.region, None)


@implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> Any:
    a = as_array(a) if is_weak(a) else operand(a)
    if not isinstance(a, Array):
        return a
    order = range(a.ndim)[::-1] if axes is None else axes_of(axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError("axes don't match array")
    return rearranged(a, order)


attribute("T")(transpose)
method("transpose")(lambda a, *axes: transpose(a, axes[0] if len(axes) == 1 else axes or None))


@implements(np.swapaxes)
@method("swapaxes")
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Array:
    a = as_array(a)
    order, i, j = list(range(a.ndim)), axis_of(axis1, a.ndim), axis_of(axis2, a.ndim)
    order[i], order[j] = j, i
    return rearranged(a, order)


@implements(np.matrix_transpose)
@attribute("mT")
def matrix_transpose(x: Any) -> Array:
    return swapaxes(x, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Array:
    a = as_array(a)
    moved = dict(zip(axes_of(destination, a.ndim), axes_of(source, a.ndim), strict=True))
    rest = (axis for axis in range(a.ndim) if axis not in moved.values())
    return rearranged(a, [moved[k] if k in moved else next(rest) for k in range(a.ndim)])


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Array:
    a = as_array(a)
    rank = a.ndim + (len(axis) if isinstance(axis, tuple | list) else 1)
    new, old = axes_of(axis, rank), iter(range(a.ndim))
    return rearranged(a, [None if k in new else next(old) for k in range(rank)])


@implements(np.squeeze)
@method("squeeze")
def squeeze(a: Any, axis: Any = None) -> Any:
    a = as_array(a) if is_weak(a) else operand(a)
    if not isinstance(a, Array):
        return a
    dims = a.region.shape
    if axis is None:
        gone = [k for k, dim in enumerate(dims) if dim == 1]
        for dim in dims:
            if not isinstance(dim, int):
                cause = "squeeze met an axis whose length is 1 only at run time"
                ops.give_up_unless(~ops.equal(dim, 1), cause, "Name the axes to squeeze.")
    else:
        gone = list(axes_of(axis, a.ndim))
        message = "cannot select an axis to squeeze out which has size not equal to one"
        for k in gone:
            ops.check(same(dims[k], 1), ValueError, message)
    return rearranged(a, [k for k in range(a.ndim) if k not in gone])


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Array:
    array, dims = as_array(array), dims_of(shape)
    if array.ndim > len(dims):
        raise ValueError("input operand has more dimensions than allowed by the axis remapping")
    for dim in dims:
        ops.check(dim >= 0, ValueError, "all elements of broadcast shape must be non-negative")
    require_broadcastable(array.region.shape, dims)
    return stretched(array, dims)


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    m = as_array(m)
    axes = axes_of(axis, m.ndim)
    return getitem(m, tuple(slice(None, None, -1 if k in axes else 1) for k in range(m.ndim)))


def diagonal_view(a: Array, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    if a.ndim < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    a, k = moveaxis(a, (axis1, axis2), (-2, -1)), as_index(offset)
    corner = [slice(integer(ops.maximum(start, 0)), None) for start in (-k, k)]
    region = getitem(a, (..., *corner)).region
    length, stride = ops.minimum(*region.shape[-2:]), region.strides[-2] + region.strides[-1]
    shape, strides = (*region.shape[:-2], length), (*region.strides[:-2], stride)
    region = region._replace(shape=ir.as_shape(shape), strides=ir.as_shape(strides))
    return Array(region, a.ranks and (*a.ranks[:-2], max(a.ranks[-2:])), a.writeable)


@implements(np.diagonal)
@method("diagonal")
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    view = diagonal_view(as_array(a), offset, axis1, axis2)
    return Array(view.region, view.ranks, writeable=False)


def _part(a: Any, imaginary: bool) -> Any:
    a = operand(a)
    dtype = ir.real_dtype(dtype_of(a))
    if not isinstance(a, Array):
        value = value_of(a)
        if dtype == value.dtype and imaginary:
            return scalar(ir.const(0, dtype), is_weak(a))
        return scalar(ops.imag(value) if imaginary else ops.real(value), is_weak(a))
    if dtype != a.dtype:
        offset = ir.as_dim(a.region.offset + imaginary * dtype.itemsize)
        return Array(a.region._replace(offset=offset, dtype=dtype), a.ranks, a.writeable)
    if not imaginary:
        return a
    zeros = allocate(a.region.shape, dtype, a.ranks, zeroed=True)
    return Array(zeros.region, zeros.ranks, writeable=False)


@implements(np.real)
@attribute("real")
def real(val: Any) -> Any:
    return _part(val, imaginary=False)


@implements(np.imag)
@attribute("imag")
def imag(val: Any) -> Any:
    return _part(val, imaginary=True)
