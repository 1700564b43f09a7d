"""A builder that computes each primitive at once, and records only its linear part.

What no derivative depends on is a plain constant. The rest are `Dual`s. The tangents come from the
rules that compiled code uses, and what those rules do to a `Tangent` becomes a step of its level.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.eager.recording.accesses import Layout
from plaingrad.eager.recording.buffers import Buffer, Shadow
from plaingrad.eager.recording.duals import (
    Datum,
    Dual,
    Level,
    Tangent,
    escape_error,
    to_datum,
    to_value,
)
from plaingrad.eager.recording.integrators import Watch
from plaingrad.eager.recording.journal import Journal
from plaingrad.eager.recording.scopes import Scope
from plaingrad.eager.recording.tape import Application
from plaingrad.ir import Block, Const, Node, Op, Position, Type, Value
from plaingrad.library.stand_ins import STAND_IN, undecided_view_error
from plaingrad.library.tracers import Array, Ranks
from plaingrad.library.values import allocate
from plaingrad.ops import algebra, arrays
from plaingrad.user_code import user_position

# The library and the rules emit these freely, and count on their costing nothing.
OFTEN_IDLE: dict[Op, Callable[..., Value | None]] = {
    ops.arrange: arrays.merge_arrangements,
    ops.convert: algebra.keep_dtype,
    ops.real: algebra.already_real,
    ops.conjugate: algebra.already_real,
}


def youngest_level(values: Sequence[Any]) -> Level | None:
    youngest = None
    for value in values:
        if type(value) is not Const and (youngest is None or value.level.born > youngest.born):
            youngest = value.level
    if youngest and youngest.is_over:
        raise escape_error()
    return youngest


def below(level: Level, value: Value) -> Value:
    """The value as the older levels see it."""
    return to_value(value.primal) if type(value) is Dual and value.level is level else value


def as_variable(level: Level, value: Value) -> Value:
    assert isinstance(value.type, ir.ArrayType)
    is_smooth = ir.is_inexact(value.dtype)
    return Dual(to_datum(value), Tangent(value.type, level)) if is_smooth else value


class Recorder(ir.Builder):
    is_eager = True
    takes_shortcuts = True  # if not, every primitive comes through `emit`

    def __init__(self) -> None:
        self.block = Block()
        self.scopes: list[Scope] = []
        self.changes: list[Journal] = []  # those in force: of each scope, and what sweeps redo
        self.watches: list[Watch] = []
        self.work = 0  # how many primitives it has been given

    @property
    def position(self) -> Position | None:
        return user_position()

    @position.setter
    def position(self, position: Position | None) -> None:
        pass

    def emit(self, op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> tuple[Value, ...]:
        self.work += 1
        if operands and type(operands[0]) is Buffer:
            return self._touch(op, operands, attrs)
        if op is ops.ALLOC:
            return (Buffer(int(operands[0].data)),)
        if op is ops.CHECK:
            ops.check_that(operands[0], attrs["failure"], operands[1:])
            return ()
        if op in OFTEN_IDLE and (same := OFTEN_IDLE[op](*operands, **attrs)) is not None:
            return (same,)
        assert isinstance(op, ops.Primitive)
        level = youngest_level(operands) if op.is_smooth else None
        if level is None:
            return self._noted(op, operands, _compute(op, operands, attrs))
        if Tangent in map(type, operands):
            result = Tangent(op.infer(*operands, **attrs)[0], level)  # type: ignore[arg-type]
            level.steps.append(Application(op, operands, attrs, result))
            return (result,)
        primals = [below(level, x) for x in operands]
        outs = self._noted(op, operands, self.emit(op, primals, attrs))
        if not any(ir.is_inexact(x.dtype) for x in outs):
            return outs
        tangents = [None if x is y else x.tangent for x, y in zip(operands, primals, strict=True)]
        found = op.tangents(outs, primals, tangents, **attrs)
        return tuple(map(_with_tangent, outs, found))

    def _noted(self, op: Op, operands: Sequence[Any], outs: tuple[Value, ...]) -> tuple[Value, ...]:
        for watch in self.watches:
            watch.note(op, operands, outs)
        return outs

    def append(
        self,
        op: Op,
        operands: Sequence[Any],
        attrs: dict[str, Any],
        types: Sequence[Type],
        blocks: Sequence[Block] = (),
    ) -> Node:
        """Only a check gets this far, and only one that has failed."""
        assert op is ops.CHECK and operands[0] is ir.FALSE
        raise attrs["failure"].make(*[x.data for x in operands[1:]])

    def hold(self, value: Value, ranks: Ranks) -> Array:
        """`new_array`, with no primitives: every derivative begins and ends with a few."""
        layout, size, dense = _dense_layout(value.type, ranks)
        return Array(ops.Region(Buffer(size, layout, to_datum(value)), *layout), dense)

    def change(self, op: ops.Access, buffer: Buffer, layout: Layout, datum: Datum) -> Datum:
        """An access that writes."""
        if buffer.sealed_at:
            raise undecided_view_error(buffer.sealed_at)
        if self.scopes:
            self.scopes[-1].before_change(buffer, layout)
        buffer.writes += 1
        return buffer.access(op, layout, datum)

    @contextmanager
    def redoing(self, changes: Journal) -> Iterator[None]:
        """Inside it, objects and memory are as a scope that has ended left them."""
        if self.scopes:  # It might otherwise take that state for the one to go back to.
            self.scopes[-1].journal.include(changes)
        present = Journal()
        changes.undo_into(present)
        self.changes.append(changes)
        try:
            yield
        finally:
            self.changes.pop()
            present.undo()

    def changes_for_rule(self, level: Level) -> list[Journal]:
        """For a rule that is called now: what must be redone when a sweep of `level` comes by."""
        scopes = [scope for scope in self.scopes if scope.level.born >= level.born]
        for scope in scopes:
            scope.has_met_rule = True
        return self.changes[self.changes.index(scopes[0].changes) :]

    def _touch(self, op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> tuple[Value, ...]:
        buffer = operands[0]
        if not isinstance(op, ops.Access):
            buffer.is_punned |= op is ops.PUN
            buffer.sealed_at = self.position if op is STAND_IN else buffer.sealed_at
            return ()
        rank, stored = (len(operands) - 2) // 2, None if op.gives else operands[-1]
        dims = ir.as_shape(operands[1 : 2 + 2 * rank])
        layout = dims[0], dims[1 : 1 + rank], dims[1 + rank :], attrs["dtype"]
        if type(stored) is Tangent:
            buffer.tangents = buffer.tangents or Shadow(stored.level, buffer.size)
            buffer.tangents.store(op, layout, stored)
            return ()
        if buffer.tangents:
            return (buffer.tangents.load(op, layout),)
        if op.writes:
            found = self.change(op, buffer, layout, to_datum(stored))
        else:
            found = buffer.access(op, layout)
        return (to_value(found),) if op.gives else ()


@lru_cache(maxsize=1024)
def _dense_layout(type: ir.ArrayType, ranks: Ranks) -> tuple[Layout, int, Ranks]:
    array: Any = allocate(type.shape, type.dtype, ranks)
    return array.region[1:], array.region.buffer.size, array.ranks


@np.errstate(all="ignore")
def _compute(op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> tuple[Value, ...]:
    types: Any = op.infer(*operands, **attrs)
    found = op.evaluate(*[x.data for x in operands], **attrs)
    pairs = zip(types, found if isinstance(op, ops.Foreign) else [found], strict=False)
    return tuple([to_value(np.asarray(data, type.dtype)[()]) for type, data in pairs])


def _with_tangent(out: Value, tangent: Any) -> Value:
    if type(tangent) is not Tangent:
        return out
    full: Any = tangent if tangent.shape == out.shape else ops.broadcast(tangent, out.shape)
    return Dual(to_datum(out), full)
