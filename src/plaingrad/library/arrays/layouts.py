"""Views that turn, stretch or slide over an array."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from numpy.lib import stride_tricks

from plaingrad import ir, ops
from plaingrad.library import broadcasting
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.registry import Proxy, implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    axes_of,
    axis_of,
    dims_of,
    integer,
    known_index,
    product,
    shape_of,
)

implements(np.flipud)(lambda m: views.flip(m, 0))
implements(np.fliplr)(lambda m: views.flip(m, 1))


@implements(np.rot90)
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    m = as_array(m)
    first, second = axes_of(axes, m.ndim)
    for _ in range(known_index(k, "a number of turns") % 4):
        m = views.swapaxes(views.flip(m, second), first, second)
    return m[:]


@implements(np.rollaxis)
def rollaxis(a: Any, axis: Any, start: int = 0) -> Array:
    a = as_array(a)
    axis, before = axis_of(axis, a.ndim), start if start == a.ndim else axis_of(start, a.ndim)
    return views.moveaxis(a, axis, before - (axis < before))


@implements(np.broadcast_shapes)
def broadcast_shapes(*args: Any) -> tuple[Any, ...]:
    return tuple(map(integer, broadcasting.broadcast_shapes(*map(dims_of, args))))


@implements(np.broadcast)
class Broadcast(Proxy):
    """Only its shape: it cannot be iterated."""

    python_type = np.broadcast

    def __init__(self, *arrays: Any) -> None:
        dims = broadcasting.broadcast_shapes(*map(shape_of, arrays))
        self.shape, self.size = tuple(map(integer, dims)), integer(product(dims))
        self.ndim = self.nd = len(dims)

    def __iter__(self) -> NoReturn:
        raise unsupported("a loop over np.broadcast", "Use np.broadcast_arrays.")


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Array, ...]:
    arrays = [as_array(x) for x in args]
    shape = broadcasting.broadcast_shapes(*map(shape_of, arrays))
    stretched = [broadcasting.stretched(x, shape) for x in arrays]
    # NumPy allows a write to a stretched one for now, with a warning.
    return tuple(
        x if x.region.shape == shape else Array(view.region, view.ranks, writeable=None)
        for x, view in zip(arrays, stretched, strict=True)
    )


@implements(stride_tricks.sliding_window_view)
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Array:
    x, widths = as_array(x), dims_of(window_shape)
    listed = range(x.ndim) if axis is None else axis if shape_of(axis) else [axis]
    axes = [axis_of(each, x.ndim) for each in listed]
    if len(axes) != len(widths):
        raise ValueError("Must provide matching length window_shape and axis")
    shape = list(x.region.shape)
    for each, width in zip(axes, widths, strict=True):
        message = "window shape cannot be negative, or larger than input array shape"
        ops.check(
            ops.less_equal(0, width) & ops.less_equal(width, shape[each]), ValueError, message
        )
        shape[each] = ir.as_dim(shape[each] - width + 1)
    view = views.rearranged(x, [*range(x.ndim), *axes])
    return Array(view.region._replace(shape=(*shape, *widths)), view.ranks, writeable=False)


@implements(stride_tricks.as_strided)
def as_strided(x: Any, shape: Any = None, strides: Any = None, *, writeable: bool = True) -> Array:
    x = as_array(x)
    if not reshaping.is_contiguous(x) or x.dtype.names:
        raise unsupported("as_strided of anything but a C-contiguous array of numbers")
    dims = x.region.shape if shape is None else dims_of(shape)
    width = x.dtype.itemsize
    steps = ops.packed(dims, width)[0] if strides is None else dims_of(strides)
    if len(steps) != len(dims):
        raise ValueError("mismatch in length of strides and shape")
    room, cause = product(x.region.shape) * width - width, "as_strided reaches outside its array"
    for dim, step in zip(dims, steps, strict=True):
        ops.check(dim >= 0, ValueError, "negative dimensions are not allowed")
        is_aligned = ops.less_equal(0, step) & ops.equal(ops.remainder(step, width), 0)
        ops.give_up_unless(is_aligned & ~ops.product_overflows(dim, step), cause)
        room = room - ops.maximum(dim - 1, 0) * step
        ops.give_up_unless(ops.less_equal(0, room), cause)
    region = x.region._replace(shape=dims, strides=steps)
    return Array(region, None, writeable and x.writeable and (region.repeats_nothing or None))
