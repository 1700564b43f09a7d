"""Other ways to look at the same memory, and what an array says about itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Dim, Shape
from plaingrad.library import stand_ins
from plaingrad.library.broadcasting import (
    c_or_unknown,
    joint_ranks,
    require_broadcastable,
    same,
    stretched,
)
from plaingrad.library.indexing import copy_of, getitem
from plaingrad.library.registry import attribute, implements, method, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    allocate,
    as_array,
    as_index,
    axes_of,
    axis_of,
    c_ranks,
    dims_of,
    dtype_of,
    integer,
    is_weak,
    operand,
    product,
    scalar,
    shape_of,
    shape_text,
    value_of,
)


@implements(np.shape)
@attribute("shape")
def shape(a: Any) -> tuple[Any, ...]:
    return tuple(map(integer, shape_of(a)))


@implements(np.ndim)
@attribute("ndim")
def ndim(a: Any) -> int:
    return len(shape_of(a))


@implements(np.size)
@attribute("size")
def size(a: Any, axis: Any = None) -> Any:
    dims = shape_of(a)
    return integer(product([dims[each] for each in axes_of(axis, len(dims))]))


attribute("dtype")(dtype_of)
attribute("itemsize")(lambda a: a.dtype.itemsize)
attribute("nbytes")(lambda a: size(a) * a.dtype.itemsize)


def rearranged(a: Array, axes: Sequence[int | None]) -> Array:
    """The view with these axes of `a`, and a new one of length 1 for each None."""

    def pick(values: Sequence[Any], new: int) -> tuple[Any, ...]:
        return tuple(new if axis is None else values[axis] for axis in axes)

    region = a.region._replace(shape=pick(a.region.shape, 1), strides=pick(a.region.strides, 0))
    return Array(region, None if a.ranks is None else pick(a.ranks, 0), a.writeable)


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


def is_contiguous(a: Array) -> bool | None:
    """Whether NumPy would find the array dense in C order. None if that is not known now."""
    dense = ops.packed(a.region.shape, a.dtype.itemsize)[0]
    axes = [axis for axis, dim in enumerate(a.region.shape) if dim != 1]
    if a.ranks is None:
        return None
    if 0 in a.region.shape or all(a.region.strides[axis] == dense[axis] for axis in axes):
        return True
    known = ir.static_shape(a.region.shape + a.region.strides)
    return None if known is None else False


def undecided_copy(a: Array) -> Array:
    """A C-ordered copy, where NumPy gives a view or a copy according to run-time strides."""
    copy, site = copy_of(a), stand_ins.UndecidedView()
    stand_ins.note_source(site, a.region.buffer)
    stand_ins.note_copy(site, copy.region.buffer)
    return copy


def _resolve(dims: Shape, total: Dim) -> Shape:
    """Fill in the -1, and check the size."""
    unknown = [k for k, dim in enumerate(dims) if isinstance(dim, int) and dim < 0]
    if len(unknown) > 1:
        raise ValueError("can only specify one unknown dimension")
    message = f"cannot reshape array of size {{}} into shape {shape_text(dims)}"
    rest: Dim = 1
    for k, dim in enumerate(dims):
        if isinstance(dim, ir.Value):
            ops.give_up_unless(dim >= 0, "a length for reshape is negative only at run time")
        if k not in unknown:
            ops.check(~ops.product_overflows(rest, dim), ValueError, message, total, *dims)
            rest = ir.as_dim(rest * dim)
    if not unknown:
        ops.check(same(rest, total), ValueError, message, total, *dims)
        return dims
    divides = ops.less(0, rest) & ops.equal(ops.remainder(total, rest), 0)
    ops.check(divides, ValueError, message, total, *dims)
    missing = ir.as_dim(ops.floor_divide(total, rest))
    return tuple(missing if k in unknown else dim for k, dim in enumerate(dims))


def _strides_for(a: Array, dims: Shape) -> Shape | None:
    """Strides that show `a` with this shape in C order, if it is known that there are any."""
    runs: list[tuple[Dim, Dim]] = []  # the length and stride of evenly spaced stretches
    for dim, stride in reversed(list(zip(a.region.shape, a.region.strides, strict=True))):
        if dim != 1 and runs and stride == ir.as_dim(runs[-1][0] * runs[-1][1]):
            runs[-1] = ir.as_dim(runs[-1][0] * dim), runs[-1][1]
        elif dim != 1:
            runs.append((dim, stride))
    if is_contiguous(a):
        return ops.packed(dims, a.dtype.itemsize)[0]
    old, new = ([dim for dim in shape if dim != 1] for shape in (a.region.shape, dims))
    # Whatever the caller's strides are, one axis can be split, and axes of length 1 come and go.
    if a.ranks is None and len(old) > 1 and old != new:
        return None
    if len(runs) == 1:
        return tuple(ir.as_dim(stride * runs[0][1]) for stride in ops.packed(dims, 1)[0])
    strides: list[Dim] = []
    covered: Dim = 1
    for dim in reversed(dims):
        strides.insert(0, ir.as_dim(covered * runs[0][1]) if runs else 0)
        covered = ir.as_dim(covered * dim)
        if runs and covered == runs[0][0]:
            runs, covered = runs[1:], 1
    return None if runs else tuple(strides)


def is_fortran(a: Array, order: str) -> bool:
    if order == "A":
        layouts = is_contiguous(a), is_contiguous(transpose(a))
        if None in layouts and True not in layouts:
            raise unsupported("order='A' where the layout is known only at run time")
        return bool(layouts[1] and not layouts[0])
    if order not in ("C", "F", None):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    return order == "F"


@implements(np.reshape)
def reshape(a: Any, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    a, dims = as_array(a), dims_of(shape)
    if is_fortran(a, order):
        return transpose(reshape(transpose(a), [integer(dim) for dim in dims[::-1]], copy=copy))  # type: ignore[no-any-return]
    dims = _resolve(dims, product(a.region.shape))
    a = copy_of(a) if copy else a
    strides = _strides_for(a, dims)
    if strides is None:
        if copy is False:
            raise unsupported("reshape with copy=False of an array that may need a copy")
        a = copy_of(a) if is_contiguous(a) is False else undecided_copy(a)
        strides = ops.packed(dims, a.dtype.itemsize)[0]
    ranks = None if c_or_unknown(a) is None else c_ranks(len(dims))
    return Array(a.region._replace(shape=dims, strides=strides), ranks, a.writeable)


@method("reshape")
def reshape_method(a: Any, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order, copy=copy)


def _in_order(a: Array, order: str) -> Array:
    """The transpose whose C order is this order of `a`."""
    if order != "K":
        return transpose(a) if is_fortran(a, order) else a
    ranks = joint_ranks([a], a.ndim)
    if ranks is None:
        raise unsupported("order='K' where the layout is known only at run time")
    return rearranged(a, sorted(range(a.ndim), key=lambda axis: -ranks[axis]))


@implements(np.ravel)
@method("ravel")
def ravel(a: Any, order: str = "C") -> Array:
    a = _in_order(as_array(a), order)
    contiguous = is_contiguous(a)
    return reshape(a if contiguous else undecided_copy(a) if contiguous is None else copy_of(a), -1)


@method("flatten")
def flatten(a: Any, order: str = "C") -> Array:
    return reshape(copy_of(_in_order(as_array(a), order)), -1)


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
