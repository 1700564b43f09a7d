"""What a function's results and effects depend on."""

from __future__ import annotations

from collections import defaultdict

from plaingrad import ops
from plaingrad.analysis.buffers import Buffers
from plaingrad.ir import (
    FOREVER,
    IF,
    LOOP,
    RECURSION,
    TRUE,
    Function,
    Node,
    Value,
    as_dim,
    is_counted,
    recurs,
)
from plaingrad.ops import Access
from plaingrad.ops.nested import CHECKPOINT


def has_effects(node: Node) -> bool:
    """Whether the node matters even if nothing uses it, and no memory of the caller's changes."""
    if node.op is ops.CHECK:
        return node.operands[0] is not TRUE
    if node.op is LOOP:  # that never ends
        return is_counted(node) and as_dim(node.operands[0]) == FOREVER
    if node.op is ops.EXCHANGE:
        return bool(node.attrs["message"].has_effects)
    return node.op is CHECKPOINT or (isinstance(node.op, ops.Foreign) and node.op.has_effects)


class Liveness:
    """What `results` and the function's effects need."""

    def __init__(self, function: Function, results: tuple[Value, ...]) -> None:
        self.values: set[Value] = set()
        self.nodes: set[Node] = set()
        self.buffers = Buffers(function)
        self._pending: list[Value] = list(results)
        self._notes: dict[Value, list[Node]] = defaultdict(list)
        self._places: dict[Value, int] = {}
        self._read: set[Value] = set()
        params = [param for param in function.body.params if param.is_buffer]
        self._visible = self.buffers.returned | {self.buffers.family(param) for param in params}
        for node in function.body.walk():
            if node.op.pure:
                continue
            if node.op is ops.EXTEND or isinstance(node.op, ops.Note):
                self._notes[node.operands[0]].append(node)
            elif has_effects(node) or (self._writes(node) and self._is_visible(node)):
                self._keep(node)
        while self._pending:
            value = self._pending.pop()
            if value.block and value not in self.values:
                self.values.add(value)
                self._trace(value)

    def _writes(self, node: Node) -> bool:
        return isinstance(node.op, Access) and node.op.writes

    def _is_visible(self, node: Node) -> bool:
        return self.buffers.family(node.operands[0]) in self._visible

    def is_observed(self, write: Node) -> bool:
        return self._is_visible(write) or self.buffers.is_read_after(write, write.operands[0])

    def _keep(self, node: Node | None) -> None:
        while node and node not in self.nodes:
            self.nodes.add(node)
            if node.op is LOOP:
                self._pending += [*node.operands[:2], node.blocks[0].yields[0]]
            else:
                self._pending += node.operands
            if node.op is RECURSION:
                self._pending += node.blocks[0].yields
                for each in recurs(node):
                    self._keep(each)
            if node.op is ops.EXCHANGE:
                self._keep_writes(node.operands[0])
            node = node.block.owner

    def _trace(self, value: Value) -> None:
        assert value.block is not None
        if value.shape:
            self._pending += [dim for dim in value.shape if isinstance(dim, Value)]
        node = value.node or value.block.owner
        self._keep(node)
        if node and node.op.pure:
            return
        for note in self._notes.get(value, ()):
            self._keep(note)
        if node and node.op is IF:
            self._pending += [arm.yields[self._place(node, value)] for arm in node.blocks]
        elif node and node.op is LOOP:
            (body,) = node.blocks
            if k := self._place(node, value):
                self._pending += [node.operands[k + 1], body.yields[k], body.params[k]]
        elif node and isinstance(node.op, Access):
            self._keep_writes(node.operands[0])

    def _place(self, node: Node, value: Value) -> int:
        """Among the results of a branch or loop, or the parameters of its body."""
        if value not in self._places:
            group = node.results if value.node else node.blocks[0].params
            self._places.update(zip(group, range(len(group)), strict=True))
        return self._places[value]

    def _keep_writes(self, buffer: Value) -> None:
        for alias in set(self.buffers.aliases(buffer)) - self._read:
            self._read.add(alias)
            for other in self.buffers.accesses.get(alias, ()):
                if self._writes(other) and self.is_observed(other):
                    self._keep(other)
