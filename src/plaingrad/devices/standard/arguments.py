"""The caller's arrays as buffers, and the way of what is written to those back to the arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from plaingrad.devices.device import Given, NDArray
from plaingrad.devices.standard.arrays import Arrays, failure
from plaingrad.devices.standard.buffers import Buffer, Lane
from plaingrad.devices.standard.layouts import Layout
from plaingrad.errors import CannotCompileError
from plaingrad.ir import real_dtype
from plaingrad.placement import Residual


class Arguments:
    def __init__(self, xp: Arrays) -> None:
        self.xp = xp
        self.taken: list[tuple[Any, Layout, Buffer]] = []

    def take(self, given: Given, is_written: bool) -> Any:
        xp, (array, phantom) = self.xp, given
        if type(array) is Residual:
            return array.memory
        if isinstance(array, np.ndarray):
            return _constant(xp, array)
        layout = Layout(0, phantom.shape, phantom.strides, phantom.dtype)
        buffer = Buffer(xp, phantom.nbytes)
        # Results may view what is kept, and must not change when the array does.
        buffer.kept = layout, xp.copy(array) if is_written else array
        buffer.is_immutable = not xp.is_mutable
        self.taken.append((array, layout, buffer))
        return buffer

    def write_back(self) -> None:
        """The standard cannot say whether two arrays overlap. If they do, the writes show it."""
        xp, changed = self.xp, [x for x in self.taken if x[2].is_changed]
        if not changed:
            return
        ends = {id(array): xp.sent(buffer.read(layout)) for array, layout, buffer in changed}
        ends = {key: xp.copy(end) for key, end in ends.items()}
        arrays = {id(array): array for array, _, _ in self.taken}
        starts = {key: xp.copy(array) for key, array in arrays.items() if len(arrays) > 1}
        for key, end in ends.items():
            arrays[key][...] = end
        if all(self._are_equal(arrays[key], ends.get(key, start)) for key, start in starts.items()):
            return
        for key in ends:
            arrays[key][...] = starts[key]
        cause = f"the function writes to an array of {xp.place} that shares memory with another"
        raise failure(CannotCompileError(cause, "Pass a copy of one of them."))

    def _are_equal(self, a: Any, b: Any) -> bool:
        return bool(self.xp.all((a == b) | ((a != a) & (b != b))))


def _constant(xp: Arrays, array: NDArray) -> Buffer:
    """Of the host's, which nothing writes to."""
    low, high = byte_bounds(array)
    buffer, dtype = Buffer(xp, high - low if array.size else 0), real_dtype(array.dtype)
    if array.flags.forc:
        flat = array.ravel("K").view(dtype)
    else:
        steps: Any = zip(np.indices(array.shape, sparse=True), array.strides, strict=True)
        offsets = array.ctypes.data - low + sum(index * stride for index, stride in steps)
        flat = np.zeros(buffer.size // dtype.itemsize, dtype)
        for k, part in enumerate((array.real, array.imag)[: array.itemsize // dtype.itemsize]):
            flat[offsets // dtype.itemsize + k] = part
    buffer.lanes[dtype] = Lane(xp, dtype, flat)
    return buffer
