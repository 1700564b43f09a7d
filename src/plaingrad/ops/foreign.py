"""Primitives that compiled code computes by calling back into Python."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from plaingrad.ir import ArrayType, Dim, DType, Type, Value, as_value, current
from plaingrad.ops.memory import Access
from plaingrad.ops.primitive import Primitive

ALIGNMENT = 16


class Foreign(Primitive):
    """A factorisation, a transform or another call whose work dwarfs the few microseconds that it
    takes to reach Python. `evaluate` gives a sequence, with an array for each type from `infer`.
    It may raise, and must not keep or change its operands."""

    pure = False
    has_effects = False  # if so, it is never dropped, repeated or reordered
    is_repeatable = True  # whether another call would give the same

    def emit(self, *operands: Dim, **attrs: Any) -> tuple[Value, ...]:
        return current().emit(self, [as_value(operand) for operand in operands], attrs)


class Exchange(Access):
    """`exchange[message](buffer, 0, bytes, 1)`: a foreign primitive once lowered, with its
    operands and its results in one buffer. On a device, its integers follow as operands."""

    placing = 4

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return []

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        attrs["message"].answer(operands[0].data)


EXCHANGE = Exchange("exchange", gives=False, reads=True, writes=True)


class Message:
    """The buffer holds the length of every axis, and then each operand and result in C order."""

    def __init__(self, op: Foreign, attrs: dict[str, Any], types: Sequence[ArrayType], inputs: int):
        self.name, self.has_effects, self.inputs = op.name, op.has_effects, inputs
        self.op, self.attrs = op, attrs
        self.forms: list[tuple[DType, int]] = [(type.dtype, len(type.shape)) for type in types]
        self.lengths = sum(rank for _, rank in self.forms)

    def offsets(self, lengths: Sequence[Any]) -> Iterator[Any]:
        """Where each array starts, and then where the last one ends."""
        offset, remaining = 8 * self.lengths, iter(lengths)
        for dtype, rank in self.forms:
            offset = (offset + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
            yield offset
            size = dtype.itemsize
            for _ in range(rank):
                size = size * next(remaining)
            offset = offset + size
        yield offset

    def answer(self, memory: Any) -> None:
        lengths = np.frombuffer(memory, np.int64, self.lengths).tolist()
        remaining = iter(lengths)
        arrays = [
            np.ndarray([next(remaining) for _ in range(rank)], dtype, memory, offset)
            for (dtype, rank), offset in zip(self.forms, self.offsets(lengths), strict=False)
        ]
        with np.errstate(all="ignore"):
            results = self.op.evaluate(*[x[()] for x in arrays[: self.inputs]], **self.attrs)
        for array, result in zip(arrays[self.inputs :], results, strict=True):
            array[...] = result
