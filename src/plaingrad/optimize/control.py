"""Simplifies branches and loops."""

from __future__ import annotations

from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.ir import Block, Const, Function, Node, Rewriter, Value
from plaingrad.ops.integers import Affine

# A branch whose arms cost no more than this is worse than computing both and choosing.
CHEAP_ARMS = 16


def simplify_control(function: Function) -> Function:
    has_work = any(map(_can_be_simpler, function.body.walk()))
    return _Control().run(function) if has_work else function


def _can_be_simpler(node: Node) -> bool:
    if node.op is ir.IF:
        return isinstance(node.operands[0], Const) or _is_cheap(node) or bool(_unchanging(node))
    if node.op is ir.LOOP:
        limit, go = node.operands[:2]
        return _never_runs(limit, go) or bool(
            _unchanging(node) or _counters(node) or _foregone(node, limit, go)
        )
    return False


def _unchanging(node: Node) -> dict[Value, Value]:
    """The targets that only ever have one source, and that source."""
    if node.op is ir.IF:
        outcomes = zip(node.results, node.blocks[0].yields, node.blocks[1].yields, strict=True)
        return {result: x for result, x, y in outcomes if x is y}
    kept = [x for x in ir.carries(node) if x.next is x.param or x.next is x.initial]
    return {target: carry.initial for carry in kept for target in (carry.param, carry.result)}


def _counters(loop: Node) -> dict[ir.Carry, Affine]:
    """The carried integers that grow by the same in each trip, and by what."""
    integers = [x for x in ir.carries(loop) if x.param.type == ir.INDEX and x.next is not x.param]
    forms = {x: ops.affine(x.next) for x in integers if ops.affine(x.next).terms.get(x.param) == 1}
    growths = {carry: form.without(carry.param) for carry, form in forms.items()}
    return {x: growth for x, growth in growths.items() if all(map(loop.block.sees, growth.terms))}


def _is_cheap(branch: Node) -> bool:
    if sum(map(_cost, branch.blocks)) > CHEAP_ARMS:
        return False
    return not any(x.shape or x.is_buffer for x in set(branch.results) - set(_unchanging(branch)))


def _never_runs(limit: Value, go: Value) -> bool:
    return go is ir.FALSE or ops.bounds(limit)[1] <= 0


def _foregone(loop: Node, limit: Value, go: Value) -> list[ir.Carry]:
    """If there is a first trip, what every trip yields is the result."""
    has_trip = go is ir.TRUE and ops.bounds(limit)[0] > 0
    return [carry for carry in ir.carries(loop) if has_trip and loop.block.sees(carry.next)]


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
        self.unchanging: dict[Value, Value] = {}
        # For a counter: its start, its growth, and the trips so far.
        self.counters: dict[Value, tuple[Value, Affine, Value]] = {}

    def _stays(self, target: Value) -> bool:
        return target not in self.unchanging and target not in self.counters

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        return [self[s] for s, t in zip(sources, targets, strict=True) if self._stays(t)]

    def gather(self, node: Node, targets: Sequence[Value], news: Sequence[Value]) -> None:
        self.bind(list(filter(self._stays, targets)), news)
        self.new.update({t: self[self.unchanging[t]] for t in targets if t in self.unchanging})
        for target in filter(self.counters.__contains__, targets):
            start, growth, trips = self.counters[target]
            step = sum((self[x] * w for x, w in growth.terms.items()), ir.as_value(growth.constant))
            self.new[target] = self[start] + self[trips] * step

    def visit_branch(self, node: Node) -> None:
        then, otherwise = node.blocks
        self.unchanging |= _unchanging(node)
        condition = self[node.operands[0]]
        if isinstance(condition, Const) or not _is_cheap(node):
            super().visit_branch(node)
            return
        self.fill(then)
        self.fill(otherwise)
        for result, x, y in zip(node.results, then.yields, otherwise.yields, strict=True):
            self.new[result] = self[x] if x is y else ops.where(condition, self[x], self[y])

    def visit_loop(self, node: Node) -> None:
        limit, go = self.each(node.operands[:2])
        if _never_runs(limit, go):
            self.bind(node.results, [ir.as_value(0), *self.each(node.operands[2:])])
            return
        self.unchanging |= _unchanging(node)
        for carry, growth in _counters(node).items():
            self.counters[carry.param] = carry.initial, growth, node.blocks[0].params[0]
            self.counters[carry.result] = carry.initial, growth, node.results[0]
        super().visit_loop(node)
        self.new |= {carry.result: self[carry.next] for carry in _foregone(node, limit, go)}
