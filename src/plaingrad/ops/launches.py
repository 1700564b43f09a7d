"""What is left of a function on the host once its loops have become kernels for a device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from typing import Any, NamedTuple

from plaingrad.ir import BUFFER, ArrayType, Function, Type, Value
from plaingrad.ops.primitive import Primitive
from plaingrad.records import dataclass


class Growth(NamedTuple):
    """A kernel extends the buffer that is this argument, by multiples of `unit`. Buffers of one
    `group` grow in step, and must go on doing so."""

    argument: int
    unit: int
    group: int


@dataclass(eq=False)
class Kernel:
    """`function` takes the number of its thread, the count of threads, the count of trips and the
    arguments. If it `is_open`, it needs memory of a size that only a run shows. Then follow a
    buffer with room for each thread, the bytes of that room, and for each growth the offset at
    which it starts and the bytes that one trip may add."""

    function: Function
    is_parallel: bool
    unaliased: set[int] = field(default_factory=set)  # arguments that no other is the same as
    updated: list[int] = field(default_factory=list)  # arguments that a second run would spoil
    growths: list[Growth] = field(default_factory=list)
    is_open: bool = False

    @property
    def name(self) -> str:
        return self.function.name


class Launch(Primitive):
    """`launch[kernel](trips, *arguments)` need not wait for the kernel to end."""

    pure = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return []


class Fetch(Primitive):
    """`fetch[dtype](buffer, offset)` waits for the kernels, and brings a scalar to the host."""

    pure = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [ArrayType(attrs["dtype"])]


class Window(Primitive):
    """`window(buffer, offset)`, in a kernel, is the rest of the buffer as one of its own. No pass
    knows that the two overlap."""

    pure = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [BUFFER]


LAUNCH, FETCH, WINDOW = Launch("launch"), Fetch("fetch"), Window("window")
