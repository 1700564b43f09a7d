"""Real arrays as tracers, and back. A buffer is the real memory, so every view sees every write."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from plaingrad import ir, ops
from plaingrad.eager.recorder import Buffer, Dual, NDArray
from plaingrad.library.tracers import Array, Record, Scalar, Tracer


def is_active(thing: Any) -> bool:
    if isinstance(thing, Array):
        return isinstance(thing.region.buffer, Buffer) and thing.region.buffer.is_active
    return isinstance(thing, Scalar)


def _root(array: NDArray) -> NDArray:
    root, owner = array, array.base
    while owner is not None:
        root = owner if isinstance(owner, np.ndarray) else root
        owner = getattr(owner, "obj" if isinstance(owner, memoryview) else "base", None)
    return root


def _bytes_of(root: NDArray) -> NDArray:
    low, high = byte_bounds(root)
    return np.frombuffer(memoryview((ctypes.c_char * (high - low)).from_address(low)), np.uint8)


class Arrays:
    def __init__(self) -> None:
        self._buffers: dict[int, tuple[NDArray, Buffer]] = {}  # by the id of the root array
        self._tracers: dict[int, tuple[NDArray, Array]] = {}
        self._before: list[tuple[NDArray, Buffer, bytes]] = []

    def wrap(self, array: NDArray, is_new: bool = False) -> Any:
        """What is not new may be the caller's, so what it holds now is put back at the end."""
        if id(array) in self._tracers:
            return self._tracers[id(array)][1]
        is_record = bool(array.dtype.names) and not array.dtype.hasobject
        if array.dtype not in ir.DTYPES and not is_record:
            return array
        root = _root(array)
        if id(root) not in self._buffers:
            buffer = Buffer(_bytes_of(root))
            self._buffers[id(root)] = root, buffer
            if not is_new:
                self._before.append((root, buffer, buffer.memory.data.tobytes()))
        buffer = self._buffers[id(root)][1]
        offset = array.ctypes.data - buffer.memory.data.ctypes.data
        region = ops.Region(buffer, offset, array.shape, array.strides, array.dtype)
        tracer = Array(region, tuple(map(abs, array.strides)), array.flags.writeable)
        self._tracers[id(array)] = array, tracer
        return tracer

    def unwrap(self, tracer: Tracer) -> Any:
        """The value alone. An array shares the tracer's memory."""
        if isinstance(tracer, Scalar):
            assert isinstance(tracer.value, Dual)
            return tracer.value.data.item() if tracer.weak else tracer.value.data
        assert isinstance(tracer, Array) and isinstance(tracer.region.buffer, Buffer)
        buffer = tracer.region.buffer
        root = _root(buffer.memory.data)
        self._buffers.setdefault(id(root), (root, buffer))
        array = buffer.view(tracer.region)
        array.flags.writeable = bool(tracer.writeable)
        return array[()] if isinstance(tracer, Record) else array

    def is_any_outside_active(self) -> bool:
        """If so, a plain array that nothing has wrapped yet may show active memory."""
        return any(buffer.is_active for _, buffer, _ in self._before)

    @property
    def outside(self) -> list[NDArray]:
        roots = {id(root) for root, _, _ in self._before}
        return [array for array, _ in self._tracers.values() if id(_root(array)) in roots]

    def restore(self) -> list[NDArray]:
        """Undo the writes to the caller's memory, and give the arrays that showed it."""
        changed = set()
        for root, buffer, before in self._before:
            if buffer.is_written or buffer.memory.data.tobytes() != before:
                buffer.memory.data[:] = np.frombuffer(before, np.uint8)
                changed.add(id(root))
        return [x for x in self.outside if id(_root(x)) in changed and x.flags.writeable]
