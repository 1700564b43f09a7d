"""Strided elements of a flat array, reached by reshaping and slicing it."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

from plaingrad.devices.standard.arrays import Arrays
from plaingrad.ir import DType, real_dtype

Runs = tuple[tuple[int, int], ...]  # lengths and steps in elements, the longest step first


class Layout(NamedTuple):
    """An `ops.Region` as a run knows it. `offset` is an int, or an array of the device."""

    offset: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType

    @property
    def is_scattered(self) -> bool:
        return type(self.offset) is not int

    @property
    def value_shape(self) -> tuple[int, ...]:
        return (*self.offset.shape, *self.shape) if self.is_scattered else self.shape

    @property
    def halves(self) -> list[Layout]:
        """The real and the imaginary parts."""
        part = real_dtype(self.dtype)
        return [self._replace(offset=self.offset + k, dtype=part) for k in (0, part.itemsize)]

    @property
    def slicing(self) -> Slicing | None:
        """None if only indices can reach its elements."""
        width = self.dtype.itemsize
        return None if self.is_scattered else _slicing(self.shape, self.strides, width)


class Slicing(NamedTuple):
    shape: tuple[int, ...]
    order: tuple[int, ...]  # the axes that move, the longest stride first
    reversed: tuple[int, ...]
    repeated: tuple[int, ...]
    runs: Runs
    behind: int  # how many elements before its first the lowest one lies

    @property
    def count(self) -> int:  # type: ignore[override]
        return math.prod(length for length, _ in self.runs)

    def pick(self, xp: Arrays, flat: Any, first: int) -> Any:
        """Each element once, in the shape of the runs. It may be a view."""
        return _picked(xp, flat, first - self.behind, self.runs)

    def put(self, xp: Arrays, flat: Any, first: int, picked: Any) -> Any:
        return _put(xp, flat, first - self.behind, self.runs, picked)

    def unfolded(self, xp: Arrays, picked: Any) -> Any:
        x = xp.shaped(picked, [self.shape[axis] for axis in self.order])
        x = xp.permuted(x, [self.order.index(axis) for axis in sorted(self.order)])
        x = xp.shaped(x, [n if axis in self.order else 1 for axis, n in enumerate(self.shape)])
        return xp.spread(xp.flip(x, axis=self.reversed) if self.reversed else x, self.shape)

    def folded(self, xp: Arrays, x: Any, adds: bool) -> Any:
        """The way back. What goes to one element is summed, or else the last of it wins."""
        x = xp.flip(x, axis=self.reversed) if self.reversed else x
        if self.repeated and adds:
            x = xp.sum(x, axis=self.repeated, dtype=x.dtype)
        elif self.repeated:
            x = x[tuple(-1 if axis in self.repeated else slice(None) for axis in range(x.ndim))]
        moving = sorted(self.order)
        x = xp.shaped(x, [self.shape[axis] for axis in moving])
        x = xp.permuted(x, [moving.index(axis) for axis in self.order])
        return xp.shaped(x, [length for length, _ in self.runs])


@lru_cache(maxsize=4096)
def _slicing(shape: tuple[int, ...], strides: tuple[int, ...], width: int) -> Slicing | None:
    long = [axis for axis, length in enumerate(shape) if length > 1]
    order = sorted((axis for axis in long if strides[axis]), key=lambda axis: -abs(strides[axis]))
    runs: list[tuple[int, int]] = []
    for axis in reversed(order):
        step, rest = divmod(abs(strides[axis]), width)
        if rest or step < _extent(tuple(runs)):
            return None
        if runs and step == math.prod(runs[0]):
            runs[0] = runs[0][0] * shape[axis], runs[0][1]
        else:
            runs.insert(0, (shape[axis], step))
    backwards = tuple(axis for axis in order if strides[axis] < 0)
    behind = sum((1 - shape[axis]) * strides[axis] for axis in backwards) // width
    repeated = tuple(axis for axis in long if not strides[axis])
    return Slicing(shape, tuple(order), backwards, repeated, tuple(runs) or ((1, 1),), behind)


def _extent(runs: Runs) -> int:
    return 1 + sum((length - 1) * step for length, step in runs)


def _rows(xp: Arrays, x: Any, start: int, runs: Runs) -> tuple[Any, int]:
    """A stretch of the last axis as a row for each step of the first run, and where it starts. The
    rows start early, if that keeps the last of them within x."""
    (length, step), room = runs[0], x.shape[-1]
    first = max(min(start, room - length * step), start + _extent(runs[1:]) - step, 0)
    stretch = x[..., first : min(first + length * step, room)]
    if stretch.shape[-1] < length * step:
        stretch = xp.padded(stretch, length * step)
    return xp.reshape(stretch, (*x.shape[:-1], length, step)), first


def _picked(xp: Arrays, x: Any, start: int, runs: Runs) -> Any:
    if len(runs) > 1:
        rows, first = _rows(xp, x, start, runs)
        return _picked(xp, rows, start - first, runs[1:])
    ((length, step),) = runs
    return x if length == x.shape[-1] else x[..., start : start + _extent(runs) : step]


def _put(xp: Arrays, x: Any, start: int, runs: Runs, value: Any) -> Any:
    length, step = runs[0]
    if len(runs) == 1:
        return xp.assigned(x, start, step, value)
    # Whether a slice or a reshaped array is a view is up to the library.
    rows, first = _rows(xp, x, start, runs)
    rows = _put(xp, rows, start - first, runs[1:], value)
    stretch = xp.reshape(rows, (*x.shape[:-1], length * step))
    return xp.assigned(x, first, 1, stretch[..., : min(length * step, x.shape[-1] - first)])
