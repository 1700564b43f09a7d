"""A buffer on a device. The standard has no bytes, so there is a flat array for each real dtype."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.devices.standard import scatter
from plaingrad.devices.standard.arrays import ON_HOST, Arrays
from plaingrad.devices.standard.layouts import Layout
from plaingrad.ir import INT64, DType


class Lane:
    """The elements of one real dtype. Those that the host wrote, one by one, are on the host until
    they are read as an array. If they are in neither place, they are zero."""

    def __init__(self, xp: Arrays, dtype: DType, host: Any = None) -> None:
        self.xp, self.dtype, self.host = xp, dtype, host
        self.device: Any = None
        self.is_shared = False  # whether a value may view `device`, which must then not change

    def read(self, layout: Layout, length: int) -> Any:
        xp, slicing, width = self.xp, layout.slicing, self.dtype.itemsize
        if slicing and not layout.shape and (self.host is not None or self.device is None):
            return self._on_host(length)[layout.offset // width]
        flat = self._on_device(length)
        if slicing is None:
            return xp.shaped(xp.take(flat, self.indices(layout, length)), layout.value_shape)
        picked = slicing.pick(xp, flat, layout.offset // width)
        # Either way, what has to be copied is in proportion to what is read.
        self.is_shared |= 2 * slicing.count >= flat.shape[0]
        return slicing.unfolded(xp, picked if self.is_shared else xp.copy(picked))

    def store(self, layout: Layout, value: Any, adds: bool, length: int) -> None:
        xp, slicing, width = self.xp, layout.slicing, self.dtype.itemsize
        if isinstance(value, np.generic) and self.device is None:
            host, at = self._on_host(length), layout.offset // width
            host[at] = host[at] + value if adds else value
            return
        value = xp.sent(value)
        if slicing is None:
            indices, values = self.indices(layout, length), xp.reshape(value, (-1,))
            self.device = scatter.scattered(xp, self._own(length), indices, values, adds)
        else:
            value, first = slicing.folded(xp, value, adds), layout.offset // width
            if adds and (self.host is not None or self.device is not None):
                value = slicing.pick(xp, self._on_device(length), first) + value
            if slicing.count == length:
                self.device, self.is_shared = value, True
            else:
                self.device = slicing.put(xp, self._own(length), first, value)
        self.host = None

    def indices(self, layout: Layout, length: int) -> Any:
        if length * self.dtype.itemsize > np.iinfo(self.xp.held[INT64]).max:
            raise self.xp.too_narrow()
        return scatter.indices_of(self.xp, layout)

    def cut(self, length: int) -> None:
        self.host, self.device = (
            None if x is None else x[: min(length, x.shape[0])] for x in (self.host, self.device)
        )

    def stand_apart(self) -> None:
        if self.is_shared:
            self.device, self.is_shared = self.xp.copy(self.device), False

    def _on_host(self, length: int) -> Any:
        if self.host is None:
            self.host = np.zeros(length, self.dtype)
        elif len(self.host) < length:
            self.host = np.concatenate([self.host, np.zeros(length, self.dtype)])
        return self.host

    def _on_device(self, length: int) -> Any:
        xp = self.xp
        if self.device is None:
            is_zero = self.host is None
            self.device = xp.zeros_of((length,), self.dtype) if is_zero else xp.sent(self.host)
        if (room := self.device.shape[0]) < length:
            self.device, self.is_shared = xp.padded(self.device, max(length, 2 * room)), False
        return self.device

    def _own(self, length: int) -> Any:
        self._on_device(length)
        self.stand_apart()
        return self.device


class Buffer:
    """A value that fills it is kept as it is, and is laid out only if a part of it is needed."""

    def __init__(self, xp: Arrays, size: int) -> None:
        self.xp, self.size = xp, size
        self.lanes: dict[DType, Lane] = {}
        self.kept: tuple[Layout, Any] | None = None
        self.is_changed = self.is_immutable = False

    def read(self, layout: Layout) -> Any:
        if 0 in layout.value_shape:
            return self.xp.zeros_of(layout.value_shape, layout.dtype)
        if self._keeps(layout) and self.kept:
            return self.kept[1]
        self._lay_out()
        if layout.dtype.kind != "c":
            return self._lane(layout.dtype).read(layout, self._length(layout))
        parts = list(map(self.read, layout.halves))
        if all(isinstance(part, ON_HOST) for part in parts):
            return ops.make_complex.evaluate(*parts)[()]
        return self.xp.make_complex(*map(self.xp.sent, parts))

    def store(self, layout: Layout, value: Any, adds: bool = False) -> None:
        if 0 in layout.value_shape:
            return
        self.is_changed = True
        if adds and self._keeps(layout) and self.kept:
            terms = self.kept[1], value
            is_on_host = all(isinstance(term, np.generic) for term in terms)
            first, second = terms if is_on_host else map(self.xp.sent, terms)
            self.kept, self.lanes = (layout, first + second), {}
        elif self._is_filled_by(layout) and not (adds and (self.kept or self.lanes)):
            self.kept, self.lanes = (layout, value), {}
        else:
            self._lay_out()
            self.kept = None
            self._store_in_lanes(layout, value, adds)

    def drain(self, layout: Layout) -> Any:
        xp, found, zero = self.xp, self.read(layout), layout.dtype.type(0)
        if 0 in (shape := layout.value_shape):
            return found
        self.store(layout, xp.spread(xp.sent(zero), shape) if shape else zero)
        if not layout.is_scattered:
            return found
        # Of repeated offsets the last is the one written, so it is the first to be drained.
        indices = scatter.indices_of(xp, layout.halves[0] if layout.dtype.kind == "c" else layout)
        return xp.where(xp.shaped(scatter.are_last(xp, indices), shape), found, xp.sent(zero))

    def extend(self, more: int) -> int:
        """Gives where the new bytes start. They are zero."""
        if more:
            self._lay_out()
            self.kept = None
        start, self.size = self.size, self.size + more
        for dtype, lane in self.lanes.items() if more < 0 else ():
            lane.cut(self.size // dtype.itemsize)
        return start

    def apart(self) -> Buffer:
        """Itself, now sharing no memory with the caller's arrays or the function's constants."""
        if self.kept and not isinstance(self.kept[1], np.generic):
            self.kept, self.lanes = (self.kept[0], self.xp.copy(self.kept[1])), {}
        for lane in self.lanes.values():
            lane.stand_apart()
        return self

    def _keeps(self, layout: Layout) -> bool:
        return self.kept is not None and not layout.is_scattered and self.kept[0] == layout

    def _is_filled_by(self, layout: Layout) -> bool:
        if math.prod(layout.shape) * layout.dtype.itemsize != self.size:
            return False
        return (slicing := layout.slicing) is not None and not slicing.repeated

    def _lay_out(self) -> None:
        if self.kept and not self.lanes and self.size:
            self._store_in_lanes(*self.kept, adds=False)

    def _store_in_lanes(self, layout: Layout, value: Any, adds: bool) -> None:
        if layout.dtype.kind != "c":
            self._lane(layout.dtype).store(layout, value, adds, self._length(layout))
            return
        xp = np if isinstance(value, ON_HOST) else self.xp
        for half, part in zip(layout.halves, (xp.real(value), xp.imag(value)), strict=True):
            self._store_in_lanes(half, part, adds)

    def _lane(self, dtype: DType) -> Lane:
        if dtype not in self.lanes:
            self.lanes[dtype] = Lane(self.xp, dtype)
        return self.lanes[dtype]

    def _length(self, layout: Layout) -> int:
        return self.size // layout.dtype.itemsize
