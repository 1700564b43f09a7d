"""The reference interpreter: what IR means, so that any pass can be tested without LLVM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad.ir import (
    CALL,
    IF,
    LOOP,
    RECUR,
    RECURSION,
    Block,
    Const,
    Function,
    Node,
    Value,
    recursion_of,
)
from plaingrad.ops import CHECK, Failed, Foreign

Steps = dict[Block, list[tuple[Node, list[Value]]]]


def interpret(function: Function, *arguments: Any) -> list[Any]:
    """Run on NumPy scalars and arrays. A buffer is an `ops.Memory`. Raises `ops.Failed`."""
    with np.errstate(all="ignore"):
        return Interpreter().block(function.body, arguments)


class Interpreter:
    """A subclass computes elsewhere by overriding `primitive`, `decided` and `settled`."""

    def __init__(self, steps: Steps | None = None) -> None:
        """Runs of one function may share their `steps`."""
        self.values: dict[Value, Any] = {}
        self._steps: Steps = {} if steps is None else steps

    def primitive(self, node: Node, operands: list[Any]) -> Sequence[Any]:
        result = node.op.evaluate(*operands, **node.attrs)
        return result if isinstance(node.op, Foreign) else [result] * len(node.results)

    def decided(self, scalar: Any) -> Any:
        """As NumPy's own, for a branch, a loop or a check."""
        return scalar

    def settled(self, value: Value, content: Any) -> Any:
        """What is kept for a scalar or an array."""
        content = np.asarray(content, value.dtype)[()]
        shape = tuple(d if isinstance(d, int) else self.values[d] for d in value.shape)
        assert content.shape == shape, f"{content.shape} stands where {shape} should"
        return content

    def get(self, values: Sequence[Value]) -> list[Any]:
        return [value.data if type(value) is Const else self.values[value] for value in values]

    def set(self, values: Sequence[Value], contents: Sequence[Any]) -> None:
        for value, content in zip(values, contents, strict=True):
            self.values[value] = content if value.is_buffer else self.settled(value, content)

    def block(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        self.set(block.params, arguments)
        if block not in self._steps:
            self._steps[block] = _last_uses(block)
        for node, ended in self._steps[block]:
            self.set(node.results, self.node(node, self.get(node.operands)))
            for value in ended:
                del self.values[value]
        return self.get(block.yields)

    def node(self, node: Node, operands: list[Any]) -> Sequence[Any]:
        op = node.op
        if op is IF:
            return self.block(node.blocks[0 if self.decided(operands[0]) else 1], ())
        if op is LOOP:
            limit, go, *carried = operands
            limit, trips = self.decided(limit), np.int64(0)
            while trips < limit and self.decided(go):
                go, *carried = self.block(node.blocks[0], [trips, *carried])
                trips += 1
            return [trips, *carried]
        if op is RECURSION or op is RECUR:
            outer, self.values = self.values, dict(self.values)
            try:
                return self.block(recursion_of(node).blocks[0], operands)
            finally:
                self.values = outer
        if op is CALL:
            return self.block(node.attrs["function"].body, operands)
        if op is CHECK:
            if not self.decided(operands[0]):
                details = list(map(self.decided, operands[1:]))
                raise Failed(node.attrs["failure"], details, node.position)
            return []
        return self.primitive(node, operands)


def _last_uses(block: Block) -> list[tuple[Node, list[Value]]]:
    """Each node, with the arrays and buffers of the block that nothing needs after it."""
    seen, found = set(block.yields), []
    for node in reversed(block.nodes):
        used = [*(node.free_values() if node.blocks else node.operands), *node.results]
        own = {x for x in used if x.block is block and (x.is_buffer or x.shape)}
        found.append((node, list(own - seen)))
        seen |= own
    return found[::-1]
