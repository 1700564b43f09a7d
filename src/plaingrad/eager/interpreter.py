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


def interpret(function: Function, *arguments: Any) -> list[Any]:
    """Run on NumPy scalars and arrays. A buffer is an `ops.Memory`. Raises `ops.Failed`."""
    with np.errstate(all="ignore"):
        return _Interpreter().block(function.body, arguments)


class _Interpreter:
    def __init__(self) -> None:
        self.values: dict[Value, Any] = {}

    def get(self, values: Sequence[Value]) -> list[Any]:
        return [value.data if isinstance(value, Const) else self.values[value] for value in values]

    def set(self, values: Sequence[Value], contents: Sequence[Any]) -> None:
        for value, content in zip(values, contents, strict=True):
            if not value.is_buffer:
                content = np.asarray(content, value.dtype)[()]
                shape = tuple(d if isinstance(d, int) else self.values[d] for d in value.shape)
                assert content.shape == shape, f"{content.shape} stands where {shape} should"
            self.values[value] = content

    def block(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        self.set(block.params, arguments)
        for node in block.nodes:
            self.set(node.results, self.node(node, self.get(node.operands)))
        return self.get(block.yields)

    def node(self, node: Node, operands: list[Any]) -> Sequence[Any]:
        if node.op is IF:
            return self.block(node.blocks[0 if operands[0] else 1], ())
        if node.op is LOOP:
            limit, go, *carried = operands
            trips = 0
            while go and trips < limit:
                go, *carried = self.block(node.blocks[0], [trips, *carried])
                trips += 1
            return [trips, *carried]
        if node.op is RECURSION or node.op is RECUR:
            inner = _Interpreter()
            inner.values = dict(self.values)
            return inner.block(recursion_of(node).blocks[0], operands)
        if node.op is CALL:
            return _Interpreter().block(node.attrs["function"].body, operands)
        if node.op is CHECK:
            if not operands[0]:
                raise Failed(node.attrs["failure"], operands[1:], node.position)
            return []
        result = node.op.evaluate(*operands, **node.attrs)
        return result if isinstance(node.op, Foreign) else [result] * len(node.results)
