"""Copies of whole buffers, and their contents as values that a tape or a snapshot can keep."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.ir import Dim, Value
from plaingrad.library.registry import unsupported
from plaingrad.ops import Region

BYTE, GROWING = np.dtype(np.uint8), ir.BufferType(grows=True)
SLOT = 16  # bytes, which hold any scalar


def slot(buffer: Value, number: int, dtype: ir.DType) -> Region:
    """Where a buffer of assorted scalars has one of them."""
    return Region(buffer, SLOT * number, (), (), dtype)


def fixed_size(buffer: Value) -> Value | None:
    """Unknown for one that grows, or that a branch or loop chooses."""
    if buffer.type != ir.BUFFER or buffer.block is None:
        return None
    if allocation := buffer.made_by(ops.ALLOC):
        return allocation[0]
    notes = (node.operands for node in buffer.block.nodes if node.op is ops.SIZED)
    sizes = [size for each, size in notes if each is buffer]
    return functools.reduce(ops.maximum, sizes) if sizes else None


def size_of(buffer: Value) -> Value | None:
    return fixed_size(buffer) if buffer.type == ir.BUFFER else ops.extend(buffer, 0)


class Whole(NamedTuple):
    """A buffer, with what it takes to copy it: as many elements as fit, and any bytes left."""

    buffer: Value
    size: Dim
    dtype: ir.DType

    @property
    def regions(self) -> list[Region]:
        width = self.dtype.itemsize
        count, rest = ir.as_shape(
            [ops.floor_divide(self.size, width), ops.remainder(self.size, width)]
        )
        elements = Region(self.buffer, 0, (count,), (width,), self.dtype)
        return [elements, Region(self.buffer, ir.as_dim(self.size - rest), (rest,), (1,), BYTE)]

    def read(self) -> list[Value]:
        return [ops.read(region) for region in self.regions]

    def write(self, contents: Sequence[Value]) -> None:
        for region, value in zip(self.regions, contents, strict=False):
            if region.shape != (0,):
                ops.write(region._replace(shape=value.shape), value)

    def as_grown(self) -> Whole:
        return (
            self._replace(size=ops.extend(self.buffer, 0)) if self.buffer.type == GROWING else self
        )

    def grow_to(self, size: Dim) -> Whole:
        if self.buffer.type != GROWING:
            return self
        ops.extend(self.buffer, ir.as_value(size) - self.size, zeroed=True)
        return self._replace(size=ir.as_dim(size))

    def copy(self, type: ir.Type | None = None) -> Whole:
        return holding(self.read(), type or self.buffer.type)


def holding(contents: Sequence[Value], type: ir.Type = ir.BUFFER) -> Whole:
    """A new buffer with what `Whole.read` gave."""
    size = ir.as_dim(sum(part.shape[0] * part.dtype.itemsize for part in contents))
    found = Whole(new_buffer(size, type), size, contents[0].dtype)
    found.write(contents)
    return found


def new_buffer(size: Dim, type: ir.Type, zeroed: bool = False) -> Value:
    if type == ir.BUFFER:
        return ops.alloc(size, zeroed)
    buffer = ops.alloc(0, grows=True)
    ops.extend(buffer, size, zeroed)
    return buffer


def whole(buffer: Value, old: Value, buffers: Buffers) -> Whole:
    """`buffers` knows the buffer as `old`."""
    if (size := size_of(buffer)) is None:
        raise unsupported("a derivative that has to copy an array that a branch or loop chose")
    return Whole(buffer, ir.as_dim(size), flat_dtype(old, buffers))


def flat_dtype(buffer: Value, buffers: Buffers) -> ir.DType:
    """A dtype as which all of a buffer can be copied, and its tangents with it."""
    regions = [Region.of(node) for x in buffers.aliases(buffer) for node in buffers.accesses[x]]
    inexact = [region for region in regions if ir.is_inexact(region.dtype)]
    if not inexact:
        return regions[0].dtype if regions else BYTE
    dtype = ir.real_dtype(inexact[0].dtype)
    for region in inexact:
        start = 0 if region.is_scattered else ops.affine(region.offset).constant
        steps = [start, *[stride for stride in region.strides if isinstance(stride, int)]]
        if ir.real_dtype(region.dtype) != dtype or any(step % dtype.itemsize for step in steps):
            raise unsupported("a derivative that has to copy records with floats of mixed layout")
    return dtype


class Frozen:
    """Captured values with the contents of each buffer in its place, which a tape can keep."""

    def __init__(self, captured: Sequence[Value], whole_of: Callable[[Value], Whole]) -> None:
        self._types = [x.type if x.is_buffer else None for x in captured]
        self.values = [y for x in captured for y in (whole_of(x).read() if x.is_buffer else [x])]

    def thaw(self, values: Sequence[Value]) -> list[Value]:
        rest = iter(values)
        return [
            holding([next(rest), next(rest)], type).buffer if type else next(rest)
            for type in self._types
        ]
