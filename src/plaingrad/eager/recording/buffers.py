"""Real memory, with a shadow for each level that has stored something active in it."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.derive.jvp import pun_error
from plaingrad.eager.recording.accesses import Layout, fills, has_bits, perform, type_of, view
from plaingrad.eager.recording.duals import (
    Datum,
    Dual,
    Level,
    Names,
    NDArray,
    Sweep,
    Tangent,
    escape_error,
    give,
    next_moment,
    zeros,
)
from plaingrad.ir import Position, Value

CALLERS = 0  # when the caller's memory was born
SMALLEST_SHARED = 1 << 14  # bytes


class Buffer(Value):
    """Most are stored once and read whole. Such a one only holds that value, and has neither
    memory nor shadows until something needs them."""

    type, is_buffer, shape, block, node = ir.BUFFER, True, (), None, None
    held: Datum = None
    layout: Layout = ()  # of what is held
    memory: NDArray | None = None
    shadows: tuple[Shadow, ...] = ()  # from the oldest level
    watchers: tuple[Any, ...] = ()  # each is told of every access
    writes = 0
    _copies: tuple[tuple[Layout, NDArray], ...] = ()  # the latest large reads
    is_punned = False  # whether its floats are also seen as other bits
    sealed_at: Position | None = None  # where a copy of it stood in for a view
    tangents: Shadow | None = None  # if a rule passes tangents through it, and nothing else

    def __init__(self, size: int, layout: Layout = (), held: Datum = None) -> None:
        self.size, self.layout, self.held, self.born = size, layout, held, next_moment()

    @staticmethod
    def around(memory: NDArray) -> Buffer:
        buffer = Buffer(memory.size)
        buffer.memory = memory
        return buffer

    @property
    def is_active(self) -> bool:
        return type(self.held) is Dual or bool(self.shadows)

    def bytes(self) -> NDArray:
        if self.memory is None:
            self.memory = np.zeros(self.size, np.uint8)
            held, self.held = self.held, None
            if held is not None:
                self.unwatched(ops.WRITE, self.layout, held)
        return self.memory

    def access(self, op: ops.Access, layout: Layout, datum: Datum = None) -> Datum:
        for watcher in self.watchers:
            watcher.notice(layout, op.writes)
        if self.is_punned and (self.is_active or type(datum) is Dual):
            raise pun_error()
        if self.memory is None:
            if op is ops.READ and layout == self.layout:
                return self.held
            if op is ops.WRITE and (layout == self.layout or fills(layout, self.size)):
                self.layout, self.held = layout, datum
                return None
            self.bytes()
        return self.unwatched(op, layout, datum)

    def unwatched(self, op: ops.Access, layout: Layout, datum: Datum = None) -> Datum:
        """Each access is made to the memory and to every shadow."""
        tangents = {}
        while type(datum) is Dual:
            tangents[self.shadow(datum.level)], datum = datum.tangent, datum.primal
        assert self.memory is not None
        if op is ops.READ and self.size >= SMALLEST_SHARED and layout[1]:
            found: Datum = self._read_again(layout)
        else:
            found = perform(op, self.memory, layout, datum)
        for shadow in self.shadows if layout[3].kind in "fc" else ():
            if op.gives:
                found = Dual(found, shadow.load(op, layout))
            elif op is ops.WRITE or shadow in tangents:
                shadow.store(op, layout, tangents.get(shadow))
        return found

    def _read_again(self, layout: Layout) -> NDArray:
        """A loop that reads one large matrix must not leave a copy for each trip on the tape.
        Code that we cannot follow may have written to it, so only its bits can tell."""
        memory = self.bytes()
        for known, data in self._copies:
            if known == layout and has_bits(view(memory, layout), data):
                return data
        found: NDArray = perform(ops.READ, memory, layout)
        if type(layout[0]) is int and found.nbytes >= SMALLEST_SHARED:
            self._copies = ((layout, found), *[x for x in self._copies[:3] if x[0] != layout])
        return found

    def shadow(self, level: Level) -> Shadow:
        for shadow in self.shadows:
            if shadow.level is level:
                return shadow
        shadow = Shadow(level, self.size)
        self.shadows = tuple(sorted([*self.shadows, shadow], key=lambda x: x.level.born))
        level.reaches_outside |= self.born == CALLERS
        return shadow


class Shadow:
    """Names the tangents of a buffer. Each sweep has memory of its own for it, which starts as
    zeros. As a step, it marks where the way back has no more use for that."""

    __slots__ = ("level", "size")

    def __init__(self, level: Level, size: int) -> None:
        self.level, self.size = level, size
        self._record(self)

    def load(self, op: ops.Access, layout: Layout) -> Tangent:
        tangent = Tangent(type_of(layout), self.level)
        if not self.level.is_over:  # else what uses it fails, unless that has no slope
            self._record(_Load(self, op, layout, tangent))
        return tangent

    def store(self, op: ops.Access, layout: Layout, tangent: Tangent | None) -> None:
        self._record(_Store(self, op, layout, tangent))

    def _record(self, step: Any) -> None:
        if self.level.is_over:
            raise escape_error()
        self.level.steps.append(step)

    def ends(self) -> tuple[Names, Names]:
        return (), ()

    def push(self, sweep: Sweep) -> None:
        pass

    def pull(self, sweep: Sweep) -> None:
        sweep.pop(self, None)


class _Touch:
    __slots__ = ("layout", "op", "shadow", "tangent")

    def __init__(self, shadow: Shadow, op: ops.Access, layout: Layout, tangent: Any) -> None:
        self.shadow, self.op, self.layout, self.tangent = shadow, op, layout, tangent

    def ends(self) -> tuple[Names, Names]:
        sources = [self.shadow if self.op.gives else self.tangent]
        return sources, [self.tangent] * self.op.gives + [self.shadow] * self.op.writes

    def take(self, sweep: Sweep, op: ops.Access) -> Datum:
        buffer = sweep.get(self.shadow)
        return None if buffer is None else buffer.access(op, self.layout)

    def put(self, sweep: Sweep, op: ops.Access, datum: Datum) -> None:
        buffer = sweep.get(self.shadow)
        if datum is None:
            if op is ops.ACCUMULATE or buffer is None:
                return
            datum = zeros(type_of(self.layout))
        if buffer is None:
            buffer = sweep[self.shadow] = Buffer(self.shadow.size)
        buffer.access(op, self.layout, datum)


class _Load(_Touch):
    __slots__ = ()

    def push(self, sweep: Sweep) -> None:
        sweep[self.tangent] = self.take(sweep, self.op)

    def pull(self, sweep: Sweep) -> None:
        self.put(sweep, self.op.transposed, sweep.pop(self.tangent, None))


class _Store(_Touch):
    __slots__ = ()

    def push(self, sweep: Sweep) -> None:
        self.put(sweep, self.op, sweep.get(self.tangent))

    def pull(self, sweep: Sweep) -> None:
        cotangent = self.take(sweep, self.op.transposed)
        if cotangent is not None and self.tangent is not None:
            give(sweep, self.tangent, cotangent)
