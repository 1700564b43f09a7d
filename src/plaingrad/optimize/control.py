"""Simplifies branches and loops."""

from __future__ import annotations

from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.ir import Block, Const, Function, Node, Rewriter, Value

# A branch whose arms cost no more than this is worse than computing both and choosing.
CHEAP_ARMS = 16


def simplify_control(function: Function) -> Function:
    return _Control().run(function)


def _cost(arm: Block) -> int:
    return sum(
        node.op.cost
        if isinstance(node.op, ops.Elementwise) and not node.result.shape
        else CHEAP_ARMS + 1
        for node in arm.nodes
    )


class _Control(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self.unchanging: dict[Value, Value] = {}  # a target, and the one source that it ever has

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        return [self[s] for s, t in zip(sources, targets, strict=True) if t not in self.unchanging]

    def gather(self, node: Node, targets: Sequence[Value], news: Sequence[Value]) -> None:
        self.bind([target for target in targets if target not in self.unchanging], news)
        self.new.update({t: self[self.unchanging[t]] for t in targets if t in self.unchanging})

    def visit_branch(self, node: Node) -> None:
        then, otherwise = node.blocks
        outcomes = list(zip(node.results, then.yields, otherwise.yields, strict=True))
        self.unchanging |= {result: x for result, x, y in outcomes if x is y}
        condition = self[node.operands[0]]
        are_scalars = not any(
            x.shape or x.is_buffer for x in node.results if x not in self.unchanging
        )
        if (
            isinstance(condition, Const)
            or not are_scalars
            or _cost(then) + _cost(otherwise) > CHEAP_ARMS
        ):
            super().visit_branch(node)
            return
        self.fill(then)
        self.fill(otherwise)
        for result, x, y in outcomes:
            self.new[result] = self[x] if x is y else ops.where(condition, self[x], self[y])

    def visit_loop(self, node: Node) -> None:
        limit, go = self.each(node.operands[:2])
        if go is ir.FALSE or ops.bounds(limit)[1] <= 0:
            self.bind(node.results, [ir.as_value(0), *self.each(node.operands[2:])])
            return
        for carry in ir.carries(node):
            if carry.next is carry.param or carry.next is carry.initial:
                self.unchanging[carry.param] = self.unchanging[carry.result] = carry.initial
        super().visit_loop(node)
        if go is ir.TRUE and ops.bounds(limit)[0] > 0:
            # There is a first trip, so what every trip yields is the result.
            for carry in ir.carries(node):
                if node.block.sees(carry.next):
                    self.new[carry.result] = self[carry.next]
