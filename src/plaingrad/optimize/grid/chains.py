"""A nest of loops as one loop, whose trips are numbered in their order."""

from __future__ import annotations

import math
from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.ir import Dim, Node, Rewriter, Value

Chain = list[Node]  # loops, each of which is all that the one before it does


def unravelled(number: Value, lengths: Sequence[Dim]) -> tuple[Value, ...]:
    """With no remainders, so that the offset into a dense array is again a multiple of `number`."""
    index: list[Value] = []
    for length in reversed(lengths[1:]):
        rest = number // length
        index.insert(0, number - rest * length)
        number = rest
    return number, *index


def pieces_of(count: Dim, size: Dim) -> Value:
    return ir.as_value(count + size - 1) // size


class Flattener(Rewriter):
    def count(self, chain: Chain) -> Value:
        return math.prod(self.lengths(chain), start=ir.as_value(1))

    def lengths(self, chain: Chain) -> list[Value]:
        return [ops.maximum(self[loop.operands[0]], 0) for loop in chain]

    def enter(self, chain: Chain, number: Value, until: Node | None = None) -> None:
        """Emits what a trip does in each level before it comes to the next, or to `until`."""
        index = unravelled(number, ir.as_shape(self.lengths(chain)))
        for loop, position, end in zip(chain, index, [*chain[1:], until], strict=True):
            (body,) = loop.blocks
            self.new[body.params[0]] = position
            for node in body.nodes[: body.nodes.index(end)] if end else ():
                with ir.placed(node.position):
                    self.visit(node)

    def trip(self, chain: Chain, number: Value, *carried: Value) -> list[Value]:
        (body,) = chain[-1].blocks
        self.enter(chain, number)
        self.bind(body.params[1:], carried)
        self.fill(body)
        return self.each(body.yields[1:])
