"""The same bytes as another dtype, and bytes as bits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import DType
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.creation import at_least
from plaingrad.library.arrays.indexing import copy_of, getitem
from plaingrad.library.arrays.padding import pad
from plaingrad.library.broadcasting import c_or_unknown
from plaingrad.library.registry import FUNCTIONS, implements, method, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, require, supported


def _floats(dtype: DType, start: int = 0) -> Iterator[tuple[int, int]]:
    """The offset and width of each real floating-point number in one element."""
    if dtype.fields:
        for inner, offset, *_ in dtype.fields.values():
            yield from _floats(inner, start + offset)
    elif dtype.shape:
        for offset in range(0, dtype.itemsize, dtype.base.itemsize):
            yield from _floats(dtype.base, start + offset)
    elif ir.is_inexact(dtype):
        width = ir.real_dtype(dtype).itemsize
        yield from ((start + offset, width) for offset in range(0, dtype.itemsize, width))


def _keeps_floats(old: DType, new: DType) -> bool:
    period = int(np.lcm(old.itemsize, new.itemsize))
    before, after = (
        {slot for start in range(0, period, dtype.itemsize) for slot in _floats(dtype, start)}
        for dtype in (old, new)
    )
    return before == after


@method("view")
def view(a: Any, dtype: Any = None) -> Any:
    if not isinstance(a, Array):
        return getitem(view(as_array(a), dtype), ())
    if isinstance(dtype, type) and issubclass(dtype, np.ndarray) and dtype is not np.ndarray:
        if dtype is np.matrix:
            return FUNCTIONS[np.asmatrix](a)
        raise unsupported(f"a view of an array as a {dtype.__name__}", "Keep to plain arrays.")
    dtype = a.dtype if dtype is None or dtype is np.ndarray else supported(dtype)
    region, old, new = a.region._replace(dtype=dtype), a.dtype.itemsize, dtype.itemsize
    if dtype.kind == "b" and a.dtype.kind != "b":
        raise unsupported("a view of other bytes as booleans")
    if not _keeps_floats(a.dtype, dtype):
        ops.PUN.emit(region.buffer)
    if old != new:
        if not a.ndim:
            raise ValueError(
                "Changing the dtype of a 0d array is only supported if the itemsize is unchanged"
            )
        if a.ranks is None:
            raise unsupported("a view as another dtype where the layout is known only at run time")
        length, stride = region.shape[-1], region.strides[-1]
        message = "To change to a dtype of a different size, the last axis must be contiguous"
        ops.check(ops.equal(stride, old) | ops.less_equal(length, 1), ValueError, message)
        message = "the new dtype's size must divide the total size in bytes of the last axis"
        ops.check(ops.equal(ops.remainder(length * old, new), 0), ValueError, message)
        region = region._replace(
            shape=(*region.shape[:-1], ir.as_dim(length * old // new)),
            strides=(*region.strides[:-1], new),
        )
    return Array(region, a.ranks, a.writeable)


def _bit_weights(bitorder: str) -> Array:
    if bitorder not in ("big", "little"):
        raise ValueError("'order' must be either 'little' or 'big'")
    return as_array([1 << k for k in range(8)][:: -1 if bitorder == "big" else 1], np.dtype("u1"))


def _along_last(a: Array, axis: Any) -> tuple[Array, int]:
    a, axis = reshaping.with_axis(at_least(1, a), axis)
    return views.moveaxis(a, axis, -1), axis


def _moved_back(lines: Array, axis: int, source: Array) -> Array:
    return copy_of(views.moveaxis(lines, -1, axis), c_or_unknown(source))


@implements(np.packbits)
def packbits(a: Any, /, axis: Any = None, bitorder: str = "big") -> Array:
    a = as_array(a)
    if a.dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    lines, axis = _along_last(a, axis)
    *outer, length = lines.shape
    bits = pad(lines != 0, {-1: (0, -length % 8)}).reshape(*outer, (length + 7) // 8, 8)
    return _moved_back((bits * _bit_weights(bitorder)).sum(-1, np.uint8), axis, a)


@implements(np.unpackbits)
def unpackbits(a: Any, /, axis: Any = None, count: Any = None, bitorder: str = "big") -> Array:
    a = as_array(a)
    if a.dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    lines, axis = _along_last(a, axis)
    *outer, length = lines.shape
    bits = np.minimum(lines[..., None] & _bit_weights(bitorder), 1).reshape(*outer, 8 * length)
    if count is not None:
        require(count >= -8 * length, ValueError, "-count larger than number of elements")
        extra = count - 8 * length
        bits = pad(bits[..., :count], {-1: (0, extra * (extra > 0))})
    return _moved_back(bits, axis, a)
