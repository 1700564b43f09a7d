"""Measures, on a run of the machine code, the memory that is kept for the way back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.ir import Block, Function, Node, Position, Rewriter, Value
from plaingrad.reports.explaining.loops import is_way_back


class _Reading(ops.Foreign):
    has_effects = True

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        attrs["meter"].sizes = list(map(int, operands))
        return []


_READING = _Reading("meter")


class Meter(Rewriter):
    """Copies a function that has been lowered to loops. The copy notes the largest size of each
    buffer that is kept, and hands those over as it ends."""

    def __init__(self, function: Function) -> None:
        super().__init__()
        self._buffers = Buffers(function)
        self._kept = _kept(function, self._buffers)
        self._places = {node: k for k, node in enumerate(self._kept)}
        self._families = {self._buffers.family(x.result): k for x, k in self._places.items()}
        types = [ir.INDEX] * len(self._kept)
        self._message = ops.Message(_READING, {"meter": self}, types, len(types))
        *self._offsets, self._size = self._message.offsets([])
        self.sizes: list[int] | None = None  # until a run has ended well

    @property
    def readings(self) -> list[tuple[Position | None, int]]:
        return list(zip(self._kept.values(), self.sizes, strict=True)) if self.sizes else []

    def start(self, old: Block, new: Block) -> None:
        super().start(old, new)
        self._memory = ops.alloc(self._size + 1, zeroed=True)

    def visit(self, node: Node) -> None:
        super().visit(node)
        if node in self._places:
            self._note(self._places[node], self[node.operands[0]])
        elif node.op is ops.EXTEND:
            place = self._families.get(self._buffers.family(node.operands[0]))
            if place is not None:
                self._note(place, self[node.result] + self[node.operands[1]])

    def _note(self, place: int, size: Value) -> None:
        cell = ops.Region(self._memory, self._offsets[place], (), (), ir.INT64)
        ops.write(cell, ops.maximum(ops.read(cell), size))

    def finish(self, old: Block) -> Sequence[Value]:
        whole = [self._memory, *map(ir.as_value, (0, self._size + 1, 1))]
        ir.current().emit(ops.EXCHANGE, whole, {"dtype": ir.BOOL, "message": self._message})
        return super().finish(old)


def _kept(function: Function, buffers: Buffers) -> dict[Node, Position | None]:
    """The tapes, and the arrays that the function fills and its way back reads, with their lines.
    The caller's own arrays cost nothing."""
    filled: dict[Value, Position | None] = {}
    read, has_turned = set[Value](), False
    for node in function.body.walk():
        if not isinstance(node.op, ops.Access):
            continue
        family = buffers.family(node.operands[0])
        if is_way_back(node):
            has_turned = True
            read |= {family} if node.op is ops.READ and family in filled else set()
        elif node.op.writes and (node.position or not has_turned):
            filled[family] = filled.get(family) or node.position
    kept = {}
    for node in function.body.walk():
        if node.op is ops.ALLOC:
            family = buffers.family(node.result)
            if (node.position and node.position.role == "tape") or family in read:
                kept[node] = node.position or filled.get(family)
    return kept
