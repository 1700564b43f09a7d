"""Buffers, and the four ways to touch them. `read` and `accumulate` are each other's transpose,
and so are `write` and `drain`. A view is no op at all: it is only another `Region`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plaingrad.ir import (
    INDEX,
    INT64,
    ArrayType,
    BufferType,
    Dim,
    DType,
    Node,
    Op,
    Shape,
    Type,
    Value,
    as_dim,
    as_shape,
    as_value,
    current,
)
from plaingrad.ops.arithmetic import maximum
from plaingrad.ops.arrays import broadcast, matmul
from plaingrad.ops.integers import bounds, gap
from plaingrad.ops.primitive import Primitive


class Region(NamedTuple):
    """Strided elements of a buffer, in bytes. An array of offsets gathers or scatters: there is
    one block of `shape` at each offset."""

    buffer: Value
    offset: Dim
    shape: Shape
    strides: Shape
    dtype: DType

    @staticmethod
    def of(node: Node, operands: Sequence[Value] | None = None) -> Region:
        """What an access touches, or would touch with other operands."""
        return _region((operands or node.operands)[: node.op.placing], node.attrs["dtype"])  # type: ignore[attr-defined]

    @staticmethod
    def dense(buffer: Value, offset: Dim, shape: Shape, dtype: DType) -> Region:
        """In C order."""
        return Region(buffer, as_dim(offset), shape, packed(shape, dtype.itemsize)[0], dtype)

    @property
    def is_dense(self) -> bool:
        return self.strides == packed(self.shape, self.dtype.itemsize)[0]

    @property
    def is_scattered(self) -> bool:
        return isinstance(self.offset, Value) and bool(self.offset.shape)

    @property
    def type(self) -> ArrayType:
        leading = self.offset.shape if isinstance(self.offset, Value) else ()
        return ArrayType(self.dtype, leading + self.shape)

    @property
    def repeats_nothing(self) -> bool:
        """Whether it is known that no two elements share a byte."""
        if self.is_scattered:
            return False
        axes = [(d, s) for d, s in zip(self.shape, self.strides, strict=True) if d != 1]
        covered: Dim = self.dtype.itemsize
        while axes:
            steps = [abs(s) if isinstance(s, int) else s for _, s in axes]
            fitting = [k for k, step in enumerate(steps) if gap(step, covered)[0] >= 0]
            if not fitting:
                return False
            k = min(fitting, key=lambda k: bounds(steps[k])[::-1])
            covered = as_dim(axes.pop(k)[0] * steps[k])
        return True

    @property
    def end(self) -> Value:
        """The offset after its last byte."""
        pairs = zip(self.shape, self.strides, strict=True)
        spans = [maximum((dim - 1) * stride, 0) for dim, stride in pairs]
        return as_value(0 if 0 in self.shape else sum(spans, self.offset + self.dtype.itemsize))

    def row(self, index: Dim) -> Region:
        offset = as_dim(self.offset + index * self.strides[0])
        return Region(self.buffer, offset, self.shape[1:], self.strides[1:], self.dtype)

    def element(self, index: Sequence[Dim]) -> Region:
        offset = self.offset
        for i, stride in zip(index, self.strides, strict=True):
            offset = offset + i * stride
        return Region(self.buffer, as_dim(offset), (), (), self.dtype)


def _region(operands: Sequence[Value], dtype: DType) -> Region:
    rank = (len(operands) - 2) // 2
    layout = as_shape(operands[2 : 2 + 2 * rank])
    return Region(operands[0], as_dim(operands[1]), layout[:rank], layout[rank:], dtype)


class Memory:
    """A buffer, as the interpreter holds it."""

    def __init__(self, data: np.ndarray[Any, Any]) -> None:
        self.data, self.size = data, data.size

    def view(self, offset: int, shape: Any, strides: Any, dtype: DType) -> np.ndarray[Any, Any]:
        if 0 in shape:
            return np.empty(shape, dtype)
        return np.ndarray(shape, dtype, self.data[: self.size], offset, strides)


class Access(Primitive):
    """`op[dtype](buffer, offset, *shape, *strides)`, and then the value for one that stores."""

    pure = False
    transposed: Access
    placing: int | None = None  # how many operands say where, if there are others but the value

    def __init__(self, name: str, *, gives: bool, reads: bool, writes: bool) -> None:
        super().__init__(name)
        self.gives, self.reads, self.writes = gives, reads, writes

    def emit(self, region: Region, *value: Value) -> tuple[Value, ...]:
        layout = map(as_value, (region.offset, *region.shape, *region.strides))
        stored = [broadcast(x, region.type.shape) for x in value]
        return current().emit(self, [region.buffer, *layout, *stored], {"dtype": region.dtype})

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        rank, offset = (len(operands) - 2) // 2, operands[1]
        assert operands[0].is_buffer and offset.dtype == INT64
        for dim in operands[2 : 2 + 2 * rank]:
            assert dim.type == INDEX
        shape = offset.shape + as_shape(operands[2 : 2 + rank]) if rank else offset.shape
        type = ArrayType(attrs["dtype"], shape)
        if self.gives:
            return [type]
        assert operands[-1].type == type, f"{self} of {operands[-1].type} to {type}"
        return []

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        memory, offsets, *rest = operands
        rank = len(rest) // 2
        shape, strides, dtype = tuple(rest[:rank]), rest[rank : 2 * rank], attrs["dtype"]
        result = np.empty(np.shape(offsets) + shape, dtype)
        places = list(np.ndindex(np.shape(offsets)))
        # Of repeated offsets the last is the one written, so it is the first to be drained.
        for place in reversed(places) if self is DRAIN else places:
            view = memory.view(offsets[place], shape, strides, dtype)
            if self.gives:
                result[place] = view
            if self is ACCUMULATE:
                _add_into(view, rest[-1][place])
            elif self.writes:
                view[...] = 0 if self is DRAIN else rest[-1][place]
        return result


def _add_into(view: np.ndarray[Any, Any], value: Any) -> None:
    """Unlike +=, this is right where the view shows one element twice."""
    if view.flags.forc:
        view += value
    else:
        for index in np.ndindex(view.shape):
            view[index] += value[index]


READ = Access("read", gives=True, reads=True, writes=False)
WRITE = Access("write", gives=False, reads=False, writes=True)
ACCUMULATE = Access("accumulate", gives=False, reads=False, writes=True)
DRAIN = Access("drain", gives=True, reads=True, writes=True)  # read, and leave zeros behind
READ.transposed, ACCUMULATE.transposed = ACCUMULATE, READ
WRITE.transposed, DRAIN.transposed = DRAIN, WRITE


def read(region: Region) -> Value:
    return READ.emit(region)[0]


def write(region: Region, value: Value) -> None:
    WRITE.emit(region, value)


def accumulate(region: Region, value: Value) -> None:
    ACCUMULATE.emit(region, value)


def factors(node: Node) -> list[Region]:
    """The two matrices, if the node stores their product. After lowering, BLAS reads them then."""
    matrices = node.operands[-1].made_by(matmul) if isinstance(node.op, Access) else None
    return [Region.of(matrix.node) for matrix in matrices or () if matrix.node]


class Alloc(Primitive):
    """`alloc[zeroed, grows](bytes)`. A buffer that grows is a list, or a tape."""

    pure = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [BufferType(attrs["grows"])]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        # Unset bytes read as NaN or -1, so that a pass that relies on them is found out.
        return Memory(np.full(operands[0], 0 if attrs["zeroed"] else 255, np.uint8))


class Extend(Primitive):
    """`extend[zeroed, is_tape](buffer, bytes)` adds bytes to a buffer that grows, and gives their
    offset. On a tape there may be gaps between what the trips of an outer loop add."""

    pure = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        assert [x.type for x in operands] == [BufferType(grows=True), INDEX]
        return [INDEX]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        memory, more = operands
        start, memory.size = memory.size, memory.size + int(more)
        if memory.size > memory.data.size:
            memory.data = np.concatenate([memory.data, np.empty(memory.size, np.uint8)])
        memory.data[start : memory.size] = 0 if attrs["zeroed"] else 255
        return start


class Note(Op):
    """Says something about a buffer to a later pass, and does nothing when it runs."""

    pure = False

    def emit(self, *operands: Value, **attrs: Any) -> None:
        current().emit(self, operands, attrs)

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        assert operands[0].is_buffer
        return []

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return None


class Apart(Primitive):
    """`apart(start, *others)` is `start`. All are where arrays begin in one buffer, and this array
    is none of the others."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [INDEX]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return operands[0]


APART = Apart("apart")
ALLOC, EXTEND = Alloc("alloc"), Extend("extend")
# `retire(buffer, bytes)`: how far the buffer grew. The way back starts with one of that size.
RETIRE = Note("retire")
# `pun(buffer)`: its bits are seen as another kind of number, which no derivative survives.
PUN = Note("pun")
# `sized(buffer, bytes)`: a parameter has at least this size.
SIZED = Note("sized")


def alloc(size: Dim, zeroed: bool = False, grows: bool = False) -> Value:
    return ALLOC(size, zeroed=zeroed, grows=grows)


def extend(buffer: Value, size: Dim, zeroed: bool = False, is_tape: bool = False) -> Value:
    return EXTEND(buffer, size, zeroed=zeroed, is_tape=is_tape)


def packed(shape: Shape, itemsize: int, order: Sequence[int] | None = None) -> tuple[Shape, Dim]:
    """The strides and the bytes of a dense array. `order` lists its axes, outermost first."""
    strides: list[Dim] = [0] * len(shape)
    size: Dim = itemsize
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis], size = size, as_dim(size * shape[axis])
    return tuple(strides), size


def fresh_region(type: ArrayType, zeroed: bool = False) -> Region:
    strides, size = packed(type.shape, type.dtype.itemsize)
    return Region(alloc(size, zeroed), 0, type.shape, strides, type.dtype)


def store(value: Value) -> Region:
    """Put a value in a buffer of its own, in C order."""
    region = fresh_region(ArrayType(value.dtype, value.shape))
    write(region, value)
    return region
