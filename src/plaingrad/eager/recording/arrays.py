"""Real arrays as tracers, and back. A buffer is the real memory, so every view sees every write."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from plaingrad import ir, ops
from plaingrad.eager.recording.accesses import view
from plaingrad.eager.recording.buffers import CALLERS, Buffer
from plaingrad.eager.recording.duals import Dual, NDArray, escape_error
from plaingrad.eager.recording.scopes import Scope
from plaingrad.library.tracers import Array, Record, Scalar


def is_active(thing: Any) -> bool:
    if isinstance(thing, Array):
        return isinstance(thing.region.buffer, Buffer) and thing.region.buffer.is_active
    return isinstance(thing, Scalar) and type(thing.value) is Dual


def buffer_of(array: Array) -> Buffer:
    assert isinstance(array.region.buffer, Buffer)
    return array.region.buffer


def plain_copy(thing: Any) -> Any:
    """What the caller gets, once every level has ended."""
    if is_active(thing):
        raise escape_error()
    return value_alone(thing)


def value_alone(thing: Any) -> Any:
    """A copy, with no derivative."""
    if isinstance(thing, Scalar):
        return _number(thing)
    if not isinstance(thing, Array):
        return thing.copy(order="K") if isinstance(thing, np.ndarray) else thing
    buffer, layout = buffer_of(thing), thing.region[1:]
    if type(buffer.held) is Dual:
        buffer = Buffer(buffer.size, buffer.layout, buffer.held.data)
    if buffer.held is not None and buffer.layout == layout and thing.ndim <= 1:
        return np.array(buffer.held)
    array = view(buffer.bytes(), layout).copy(order="K")
    return array[()] if isinstance(thing, Record) else array


def _number(tracer: Any) -> Any:
    return tracer.value.data.item() if tracer.weak else tracer.value.data


def _root(array: NDArray) -> NDArray:
    root, owner = array, array.base
    seen: list[Any] = []
    # Cython's own arrays are their own base.
    while owner is not None and not any(owner is earlier for earlier in seen):
        seen.append(owner)
        root = owner if isinstance(owner, np.ndarray) else root
        owner = getattr(owner, "obj" if isinstance(owner, memoryview) else "base", None)
    return root


def _bytes_of(root: NDArray) -> NDArray:
    if type(root) is np.ndarray and root.flags.carray and not root.dtype.hasobject:
        return root.reshape(-1).view(np.uint8)
    low, high = byte_bounds(root)
    return np.frombuffer(memoryview((ctypes.c_char * (high - low)).from_address(low)), np.uint8)


class Arrays:
    """The ndarrays that one execution has met. Those with one root share a buffer."""

    def __init__(self, scopes: list[Scope]) -> None:
        self._scopes = scopes
        self._buffers: dict[int, tuple[NDArray, Buffer]] = {}  # by the id of the root array
        self._tracers: dict[int, tuple[NDArray, Array]] = {}

    def wrap(self, array: NDArray, is_new: bool = False) -> Any:
        """What is not new may be the caller's, and so is older than every level."""
        if id(array) in self._tracers:
            return self._tracers[id(array)][1]
        dtype, flags = array.dtype, array.flags
        if dtype not in ir.DTYPES and (not dtype.names or dtype.hasobject):
            return array
        root = _root(array)
        if id(root) not in self._buffers:
            buffer = Buffer.around(_bytes_of(root))
            buffer.born = buffer.born if is_new else CALLERS
            self._buffers[id(root)] = root, buffer
        buffer = self._buffers[id(root)][1]
        is_whole = flags.forc and array.nbytes == buffer.size
        offset = 0 if is_whole else array.ctypes.data - buffer.bytes().ctypes.data
        region = ops.Region(buffer, offset, array.shape, array.strides, dtype)
        tracer = Array(region, tuple(map(abs, array.strides)), flags.writeable)
        self._tracers[id(array)] = array, tracer
        return tracer

    def unwrap(self, tracer: Any) -> Any:
        """The value alone. An array shares the tracer's memory."""
        if isinstance(tracer, Scalar):
            return _number(tracer)
        buffer, layout = buffer_of(tracer), tracer.region[1:]
        memory = buffer.bytes()
        if self._scopes and tracer.writeable:
            self._scopes[-1].before_change(buffer, None)
        for watcher in buffer.watchers:
            watcher.notice_shown(layout)
        root = _root(memory)
        self._buffers.setdefault(id(root), (root, buffer))
        array = view(memory, layout)
        if not tracer.writeable:
            array.flags.writeable = False
        return array[()] if isinstance(tracer, Record) else array

    def shows_active(self, array: NDArray) -> bool:
        known = self._buffers.get(id(_root(array)))
        return known is not None and known[1].is_active

    def active_within(self, start: int, end: int) -> Array | None:
        """The active memory that lies among these addresses."""
        for root, buffer in self._buffers.values():
            if buffer.is_active:
                low, high = byte_bounds(root)
                if low < end and start < high:
                    return Array(ops.Region(buffer, 0, (), (), root.dtype), ())
        return None

    def forget(self) -> None:
        self._buffers.clear()
        self._tracers.clear()

    def is_any_outside_active(self) -> bool:
        """If so, a plain array that nothing has wrapped yet may show active memory."""
        return any(scope.level.reaches_outside for scope in self._scopes)
