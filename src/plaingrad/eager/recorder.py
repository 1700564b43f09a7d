"""A builder that computes each primitive at once, and records only its linear part.

What does not depend on the variables is a plain constant. What does is a `Dual`, whose tangent is a
value of the linear function. That function comes from the rules that compiled code uses, and the
same pass transposes it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.derive.jvp import pun_error
from plaingrad.errors import user_position
from plaingrad.ir import Block, Const, Node, Op, Position, Type, Value
from plaingrad.library.stand_ins import STAND_IN, undecided_view_error
from plaingrad.ops import Region

NDArray = np.ndarray[Any, Any]


class Dual(Value):
    __slots__ = ("data", "tangent")

    def __init__(self, primal: Const, tangent: Value) -> None:
        super().__init__(primal.type, None)
        self.data, self.tangent = primal.data, tangent


class Buffer(Value):
    """Real memory. It gets a shadow when something active is first stored in it."""

    __slots__ = (
        "holds_tangents",
        "is_punned",
        "is_written",
        "memory",
        "sealed_at",
        "shadow",
        "whole",
    )

    def __init__(self, data: NDArray) -> None:
        super().__init__(ir.BUFFER, None)
        self.memory = ops.Memory(data)
        self.shadow: Value | None = None
        # Most buffers are stored once and read whole, and so never need their shadow.
        self.whole: tuple[Region, Value] | None = None
        self.holds_tangents = self.is_punned = self.is_written = False
        self.sealed_at: Position | None = None  # where a copy of it stood in for a view

    @property
    def is_active(self) -> bool:
        return self.shadow is not None or self.whole is not None

    def view(self, region: Region) -> NDArray:
        assert isinstance(region.offset, int)
        return self.memory.view(region.offset, region.shape, region.strides, region.dtype)


def _constant(data: Any, dtype: ir.DType) -> Const:
    array = np.asarray(data, dtype)
    if dtype.kind == "b" and not array.ndim:
        return ir.TRUE if array else ir.FALSE
    return Const(array[()])


def _primal(value: Value) -> Value:
    return Const(value.data) if isinstance(value, Dual) else value


def _contents(value: Any) -> Any:
    return value.memory if isinstance(value, Buffer) else value.data


class Recorder(ir.Builder):
    """Its block is the body of the linear function. Values that belong to it are tangents."""

    is_eager = True

    @property
    def position(self) -> Position | None:
        return user_position()

    @position.setter
    def position(self, position: Position | None) -> None:
        pass

    def variable(self, primal: Const) -> Dual:
        return Dual(primal, self.block.add_param(primal.type))

    def emit(self, op: Op, operands: Sequence[Value], attrs: dict[str, Any]) -> tuple[Value, ...]:
        if operands and operands[0].is_buffer and isinstance(buffer := operands[0], Buffer):
            return self._touch(op, buffer, operands, attrs)
        if op is ops.ALLOC:
            return (Buffer(np.zeros(_contents(operands[0]), np.uint8)),)
        for rewrite in op.rewrites if op is ops.arrange or op is ops.convert else ():
            if (simpler := rewrite(*operands, **attrs)) is not None:
                return (simpler,)
        if any(operand.block for operand in operands):
            return self._record(op, operands, attrs)
        outs = self._compute(op, operands, attrs)
        tangents = [x.tangent if isinstance(x, Dual) else None for x in operands]
        is_smooth = isinstance(op, ops.Primitive) and op.is_smooth
        if (
            not is_smooth
            or tangents.count(None) == len(tangents)
            or not any(ir.is_inexact(x.dtype) for x in outs)
        ):
            return outs
        assert isinstance(op, ops.Primitive)
        found = op.tangents(outs, list(map(_primal, operands)), tangents, **attrs)
        return tuple(
            Dual(out, ops.broadcast(tangent, out.shape))
            if tangent is not None and tangent.block
            else out
            for out, tangent in zip(outs, found, strict=True)
        )

    def append(
        self,
        op: Op,
        operands: Sequence[Value],
        attrs: dict[str, Any],
        types: Sequence[Type],
        blocks: Sequence[Block] = (),
    ) -> Node:
        """Only a check gets this far, and only one that has failed."""
        assert op is ops.CHECK and operands[0] is ir.FALSE
        raise attrs["failure"].make(*map(_contents, operands[1:]))

    def _compute(
        self, op: Op, operands: Sequence[Value], attrs: dict[str, Any]
    ) -> tuple[Const, ...]:
        with np.errstate(all="ignore"):
            found = op.evaluate(*map(_contents, operands), **attrs)
        types: Any = op.infer(*operands, **attrs)
        found = found if isinstance(op, ops.Foreign) else [found]
        return tuple(
            [_constant(data, type.dtype) for type, data in zip(types, found, strict=False)]
        )

    def _record(
        self, op: Op, operands: Sequence[Value], attrs: dict[str, Any]
    ) -> tuple[Value, ...]:
        node = Node(op, operands, attrs, op.infer(*operands, **attrs), self.block, None)
        self.block.nodes.append(node)
        return node.results

    def _touch(
        self, op: Op, buffer: Buffer, operands: Sequence[Value], attrs: dict[str, Any]
    ) -> tuple[Value, ...]:
        if not isinstance(op, ops.Access):
            buffer.is_punned |= op is ops.PUN
            buffer.sealed_at = self.position if op is STAND_IN else buffer.sealed_at
            return ()
        stored = None if op.gives else operands[-1]
        # A derivative rule may pass tangents through memory of its own.
        buffer.holds_tangents |= bool(stored is not None and stored.block)
        if buffer.holds_tangents:
            return self._record(op, [self._shadow(buffer), *operands[1:]], attrs)
        if op.writes and buffer.sealed_at:
            raise undecided_view_error(buffer.sealed_at)
        if buffer.is_punned and (buffer.is_active or isinstance(stored, Dual)):
            raise pun_error()
        region = Region.of(Node(op, operands, attrs, (), self.block, None))
        if op is ops.READ and not region.is_scattered:
            primals = (_constant(buffer.view(region).copy(), region.dtype),)
        else:
            primals = self._compute(op, operands, attrs)  # type: ignore[assignment]
        is_first, buffer.is_written = not buffer.is_written, buffer.is_written or op.writes
        if not ir.is_inexact(region.dtype) or not (buffer.is_active or isinstance(stored, Dual)):
            return primals
        if stored is None:
            if op is ops.READ and buffer.whole and buffer.whole[0] == region:
                return (Dual(primals[0], buffer.whole[1]),)
            return (
                Dual(primals[0], *self._record(op, [self._shadow(buffer), *operands[1:]], attrs)),
            )
        tangent = stored.tangent if isinstance(stored, Dual) else ops.zeros(stored.type)
        if is_first and not buffer.is_active and op is ops.WRITE and not region.is_scattered:
            buffer.whole = region, tangent
        else:
            self._record(op, [self._shadow(buffer), *operands[1:-1], tangent], attrs)
        return ()

    def _shadow(self, buffer: Buffer) -> Value:
        if buffer.shadow is None:
            size = ir.as_value(buffer.memory.size)
            (buffer.shadow,) = self._record(ops.ALLOC, [size], {"zeroed": True, "grows": False})
        if buffer.whole:
            (region, tangent), buffer.whole = buffer.whole, None
            ops.write(region._replace(buffer=buffer.shadow), tangent)
        return buffer.shadow
