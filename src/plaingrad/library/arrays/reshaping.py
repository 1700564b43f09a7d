"""The same elements in another shape: a view where the strides allow, and otherwise a copy."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Dim, Shape
from plaingrad.library import stand_ins
from plaingrad.library.arrays.indexing import copy_of
from plaingrad.library.arrays.views import rearranged, transpose
from plaingrad.library.broadcasting import c_or_unknown, joint_ranks, same
from plaingrad.library.registry import implements, method, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    axis_of,
    c_ranks,
    dims_of,
    integer,
    product,
    shape_text,
)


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


def order_letter(order: Any, default: str = "C", allowed: str = "CFAK") -> str:
    """NumPy takes the letter in either case, and None for the function's default."""
    letter = default if order is None else str(order).upper()
    if letter not in tuple(allowed):
        raise ValueError(f"order must be one of {', '.join(map(repr, allowed))} (got {order!r})")
    return letter


def is_fortran(a: Array, order: Any) -> bool:
    letter = order_letter(order, allowed="CFA")
    if letter == "A":
        layouts = is_contiguous(a), is_contiguous(transpose(a))
        if None in layouts and True not in layouts:
            raise unsupported("order='A' where the layout is known only at run time")
        return bool(layouts[1] and not layouts[0])
    return letter == "F"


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
    if order_letter(order) != "K":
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


def with_axis(x: Any, axis: Any) -> tuple[Array, int]:
    """The array and the axis to work along, where None stands for all its elements in a row."""
    a = ravel(x) if axis is None else as_array(x)
    return a, axis_of(0 if axis is None else axis, a.ndim)


@method("flatten")
def flatten(a: Any, order: str = "C") -> Array:
    return reshape(copy_of(_in_order(as_array(a), order)), -1)
