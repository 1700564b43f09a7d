"""The four ways to touch memory, on real bytes and for whole arrays at once."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from plaingrad import ir, ops
from plaingrad.eager.recording.duals import NDArray

# A region without its buffer: the offset, shape, strides and dtype. An offset may be a `Const`
# that holds an array of them.
Layout: TypeAlias = tuple[Any, ...]


def view(memory: NDArray, layout: Layout) -> NDArray:
    offset, shape, strides, dtype = layout
    if 0 in shape:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, memory, offset, strides)


def has_bits(seen: NDArray, data: NDArray) -> bool:
    words = np.dtype(f"u{min(seen.itemsize, 8)}")
    return bool((seen[..., None].view(words) == data[..., None].view(words)).all())


def type_of(layout: Layout) -> ir.ArrayType:
    offset, shape, _, dtype = layout
    return ir.ArrayType(dtype, shape if type(offset) is int else offset.shape + shape)


def fills(layout: Layout, size: int) -> bool:
    """Whether the layout shows each of `size` bytes once."""
    offset, shape, strides, dtype = layout
    is_as_large = offset == 0 and math.prod(shape) * dtype.itemsize == size
    return is_as_large and repeats_nothing(shape, strides, dtype)


@lru_cache(maxsize=1024)
def repeats_nothing(shape: ir.Shape, strides: ir.Shape, dtype: ir.DType) -> bool:
    covered = dtype.itemsize
    axes: Any = zip(shape, strides, strict=True)
    for step, length in sorted((abs(stride), dim) for dim, stride in axes if dim != 1):
        if step < covered:
            return False
        covered = step * length
    return True


def perform(op: ops.Access, memory: NDArray, layout: Layout, data: Any = None) -> Any:
    offset, shape, strides, dtype = layout
    if type(offset) is not int or (op.writes and not repeats_nothing(shape, strides, dtype)):
        return _by_element(op, memory, layout, data)
    seen = view(memory, layout)
    found = (seen.copy(order="K") if shape else seen[()]) if op.gives else None
    if op is ops.ACCUMULATE:
        seen += data
    elif op.writes:
        seen[...] = 0 if op.gives else data
    return found


def _by_element(op: ops.Access, memory: NDArray, layout: Layout, data: Any) -> Any:
    """For a gather, a scatter, or a view that shows an element twice."""
    offset, shape, strides, dtype = layout
    places = np.asarray(offset.data if type(offset) is ir.Const else offset)
    for length, stride in zip(shape, strides, strict=True):
        places = places[..., None] + np.arange(length) * stride
    if not places.size:
        return np.empty(places.shape, dtype)
    step = 1 if (places % dtype.itemsize).any() else dtype.itemsize
    count = (memory.size - dtype.itemsize) // step + 1
    elements, index = view(memory, (0, (count,), (step,), dtype)), places.ravel() // step
    if op is ops.READ:
        return elements[index].reshape(places.shape)
    if op is ops.ACCUMULATE:
        np.add.at(elements, index, np.ravel(data))
    elif op is ops.WRITE:
        elements[index] = np.ravel(data)
    else:
        # Of repeated places the last is the one written, so it is the one that is drained.
        distinct, from_end = np.unique(index[::-1], return_index=True)
        found = np.zeros(index.size, dtype)
        found[index.size - 1 - from_end], elements[distinct] = elements[distinct], 0
        return found.reshape(places.shape)
    return None
