"""Buffers in a GPU's memory, from CuPy's pool."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from plaingrad import ops
from plaingrad.devices.device import Given
from plaingrad.ir import BYTE, DType
from plaingrad.placement import Residual


class Buffer:
    """`size` bytes at `pointer`, which is a `cupy.cuda.MemoryPointer` and keeps them alive."""

    def __init__(self, cupy: Any, pointer: Any, size: int) -> None:
        self.cupy, self.pointer, self.address = cupy, pointer, pointer.ptr
        self.size = self.capacity = size

    @staticmethod
    def new(cupy: Any, size: int) -> Buffer:
        try:
            if not 0 <= size < 2**60:
                raise MemoryError
            return Buffer(cupy, cupy.cuda.alloc(size), size)
        except MemoryError:
            raise ops.Failed(OUT_OF_MEMORY, [size], None) from None

    @staticmethod
    def holding(cupy: Any, array: np.ndarray[Any, Any]) -> Buffer:
        contents = np.frombuffer(array.tobytes(), BYTE)
        buffer = Buffer.new(cupy, contents.size)
        if contents.size:
            buffer.bytes().set(contents)
        return buffer

    def view(self, offset: int, shape: Any, strides: Any, dtype: DType) -> Any:
        if 0 in shape:
            return self.cupy.empty(tuple(shape), dtype)
        return self.cupy.ndarray(
            tuple(shape), dtype, memptr=self.pointer + offset, strides=tuple(strides)
        )

    def bytes(self, start: int = 0, end: int | None = None) -> Any:
        return self.view(start, ((self.size if end is None else end) - start,), (1,), BYTE)

    def clear(self, start: int = 0) -> None:
        if self.size > start:
            self.bytes(start).fill(0)

    def copy_from(self, other: Buffer) -> None:
        if other.size:
            self.pointer.copy_from_device_async(other.pointer, other.size)

    def reserve(self, capacity: int) -> None:
        if capacity > self.capacity:
            larger = Buffer.new(self.cupy, max(capacity, self.capacity * 3 // 2))
            larger.copy_from(self)
            self.pointer, self.address, self.capacity = larger.pointer, larger.address, larger.size


OUT_OF_MEMORY = ops.Failure(
    lambda size: MemoryError(f"Unable to allocate {size} bytes on the GPU"), "device_memory"
)


def buffers_of(cupy: Any, arguments: Sequence[Any]) -> list[Any]:
    """With a buffer for each array. Arrays that overlap may be reached through the buffer of the
    lowest, so that goes on to the end of them all."""
    bounds = {k: byte_bounds(x.layout) for k, x in enumerate(arguments) if type(x) is Given}
    found, cluster, reach = list(arguments), list[int](), 0
    for k in sorted(bounds, key=bounds.__getitem__):
        cluster = [*cluster, k] if bounds[k][0] < reach else [k]
        reach = max(reach, bounds[k][1])
        bounds |= {member: (bounds[member][0], reach) for member in cluster}
    for k, (low, high) in bounds.items():
        array, layout = arguments[k]
        if type(array) is Residual:
            found[k] = array.memory
        elif not layout.size:
            found[k] = Buffer.new(cupy, 0)
        elif array is layout:
            found[k] = Buffer.holding(cupy, np.frombuffer(ctypes.string_at(low, high - low), BYTE))
        else:
            memory = array.data.mem
            found[k] = Buffer(cupy, cupy.cuda.MemoryPointer(memory, low - memory.ptr), high - low)
    return found
