"""New arrays: filled, copied or converted."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, DType, Shape
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.indexing import as_records, assign, copy_of
from plaingrad.library.arrays.reshaping import order_letter
from plaingrad.library.broadcasting import joint_ranks
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import implements, method, unsupported
from plaingrad.library.tracers import Array, Ranks, Record, Tracer
from plaingrad.library.values import (
    allocate,
    as_array,
    cast,
    dims_of,
    dtype_of,
    is_weak,
    operand,
    require,
    require_castable,
    require_memory,
    result_type,
    scalar,
    shape_of,
    supported,
    value_of,
)

# Small arrays are cleared even by np.empty, so that registers never start undefined.
LARGEST_CLEARED = 1024


def _ranks(order: str, ndim: int, like: Array | None = None) -> Ranks:
    if order == "F":
        return tuple(range(1, ndim + 1))
    if order in ("K", "A") and like is not None and like.ndim == ndim:
        if order == "A":
            return _ranks("F" if reshaping.is_fortran(like, order) else "C", ndim)
        is_broadcast = like.ranks and any(
            rank == 0 and dim != 1 for rank, dim in zip(like.ranks, like.region.shape, strict=True)
        )
        return None if is_broadcast else joint_ranks([like], ndim)
    return ()


def _filled(shape: Shape, dtype: DType, ranks: Ranks, fill: Any) -> Array:
    size = ir.static_size(shape)
    is_small = size is not None and size <= LARGEST_CLEARED
    zeroed = is_small if fill is None else type(fill) is int and fill == 0
    array = allocate(shape, supported(dtype), ranks, zeroed or dtype.names is not None)
    if size is None:
        require_memory(ops.packed(shape, dtype.itemsize)[1])
    if fill is not None and not zeroed:
        assign(array, operand(fill))
    return array


def _make(fill: Any, shape: Any, dtype: Any = None, order: str = "C") -> Array:
    dims = dims_of(shape)
    return _filled(
        dims, np.dtype(dtype), _ranks(order_letter(order, allowed="CF"), len(dims)), fill
    )


def _make_like(
    fill: Any, a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Array:
    a = as_array(a)
    dims = a.region.shape if shape is None else dims_of(shape)
    dtype = a.dtype if dtype is None else np.dtype(dtype)
    return _filled(dims, dtype, _ranks(order_letter(order, "K"), len(dims), a), fill)


empty, zeros, ones = (partial(_make, fill) for fill in (None, 0, 1))
implements(np.empty, np.ndarray)(empty)
implements(np.zeros)(zeros)
implements(np.ones)(ones)
implements(np.empty_like)(partial(_make_like, None))
implements(np.zeros_like)(partial(_make_like, 0))
implements(np.ones_like)(partial(_make_like, 1))


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Array:
    return _make(fill_value, shape, dtype_of(fill_value) if dtype is None else dtype, order)


@implements(np.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Array:
    return _make_like(fill_value, a, dtype, order, shape=shape)


def _dtype_of_records(items: Any) -> DType | None:
    is_listed = isinstance(items, list) and items and all(isinstance(x, Record) for x in items)
    return result_type(*items) if is_listed else None


@implements(np.array)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Array:
    dtype = _dtype_of_records(object) if dtype is None else supported(dtype)
    has_fields = dtype is not None and dtype.names is not None
    made, order = (as_records if has_fields else as_array)(object, dtype), order_letter(order, "K")
    fits: bool | None = dtype is None or dtype == made.dtype
    if fits and order in ("C", "F"):
        fits = reshaping.is_contiguous(made if order == "C" else views.transpose(made))
    if copy is False and not (fits and made is object):
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    if fits is None and not copy:
        flip = views.transpose if order == "F" else as_array
        made = flip(reshaping.undecided_copy(flip(made)))
    elif not fits or (copy and made is object):
        made = copy_of(made, _ranks(order, made.ndim, made), dtype)
    if made.ndim < ndmin:
        made = views.rearranged(made, [None] * (ndmin - made.ndim) + list(range(made.ndim)))
    return made


@implements(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Array:
    return array(a, dtype, copy=copy, order=order)


def at_least(ndim: int, x: Any, dtype: Any = None) -> Array:
    """`asarray`, with new leading axes if it has fewer than `ndim`."""
    return array(x, dtype, copy=None, ndmin=ndim)


def as_inexact(x: Any) -> Array:
    found = as_array(x)
    return found if ir.is_inexact(found.dtype) else asarray(found, FLOAT64)


def as_vector(x: Any, dtype: Any = None) -> Array:
    vector = asarray(x, dtype)
    if vector.ndim != 1:
        depth = "too deep" if vector.ndim else "of too small depth"
        raise ValueError(f"object {depth} for desired array")
    return vector


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Array:
    made = asarray(a, dtype, order)
    require(np.isfinite(made), ValueError, "array must not contain infs or NaNs")
    return made


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Array:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None) -> Array:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.require)
def with_requirements(a: Any, dtype: Any = None, requirements: Any = None) -> Array:
    # Arrays here are always aligned, and never of a subclass.
    wanted = {flag[0].upper() for flag in requirements or ()} - {"A", "E"}
    if wanted - {"C", "F"} or len(wanted) > 1:
        raise unsupported(f"np.require of {requirements}")
    return asarray(a, dtype, wanted.pop() if wanted else None)


@implements(np.copy)
def copy(a: Any, order: str = "K") -> Array:
    return array(a, order=order)


@method("copy")
def copy_method(a: Any, order: str = "C") -> Any:
    return array(a, order=order_letter(order)) if a.python_type is np.ndarray else a.__copy__()


@implements(np.astype)
@method("astype")
def astype(
    a: Any, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
) -> Any:
    dtype = supported(dtype)
    require_castable(dtype_of(a), dtype, casting)
    if not isinstance(a, Array):
        return scalar(cast(value_of(a), dtype))
    made = array(a, dtype, copy=copy or None, order=order)
    return made if a.python_type is np.ndarray else made[()]


def _construct(kind: type, x: Any = 0) -> Any:
    """`np.float32(x)` and its like."""
    if not isinstance(x, Tracer | list | tuple):
        return kind(x)
    x, dtype = operand(x), supported(kind)
    return asarray(x, dtype) if shape_of(x) else scalar(value_of(x, dtype))


for _code in "?bBhHiIlLqQfdFD":
    implements(np.dtype(_code).type)(partial(_construct, np.dtype(_code).type))

method("fill")(assign)


@implements(np.copyto)
def copyto(dst: Array, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    require_castable(result_type(src, dst) if is_weak(src) else dtype_of(src), dst.dtype, casting)
    assign(dst, operand(src) if where is True else choose(where, asarray(src, dst.dtype), dst))
