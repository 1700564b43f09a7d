"""What a derivative keeps for its way back, and which parts it runs again instead."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from plaingrad import derive, ir, ops, optimize
from plaingrad.analysis import Buffers
from plaingrad.derive.activity import touches
from plaingrad.errors import CannotCompileError
from plaingrad.ir import LOOP, Block, Function, Node, Value
from plaingrad.ops import Region
from plaingrad.ops.nested import CHECKPOINT
from plaingrad.transforms.passes import derivation, pipeline
from plaingrad.transforms.passes.allowance import Allowance
from plaingrad.transforms.passes.closures import (
    Closer,
    holds_its_recursions,
    late_nodes,
)
from plaingrad.transforms.passes.derivation import Question
from plaingrad.transforms.passes.moving import move_contents
from plaingrad.transforms.passes.preaccumulating import preaccumulate
from plaingrad.transforms.passes.recomputing import Recomputed
from plaingrad.transforms.passes.wholes import Whole, flat_dtype, whole

DEEPEST = 3
NEGLIGIBLE = 1 / 64  # of the budget


def linearise(function: Function, question: Question, allowance: Allowance) -> derive.Split:
    """The primal and the linear part, with the checkpoints that are marked or needed."""
    if allowance.depth:
        # A snapshot can hold contents and offsets, but no choice of a buffer.
        pool = partial(derive.pool_buffers, wrt=None)
        function = optimize.run(pipeline.simplify(function), move_contents, pool)
    function = derivation.pooled(function, question)
    function = optimize.run(function, partial(preaccumulate, question=question))
    if allowance.depth or any(node.op is CHECKPOINT for node in function.body.walk()):
        facts = _Facts(function, question, allowance)
        function = optimize.run(function, _Checkpointer(facts, allowance.depth).run)
    return derivation.separated(function, question, _enforced_budget(allowance))


def _enforced_budget(allowance: Allowance) -> int | None:
    """Where checkpoints can go no deeper, a call takes what it needs."""
    return allowance.budget if allowance.depth < DEEPEST else None


class _Facts:
    def __init__(self, function: Function, question: Question, allowance: Allowance) -> None:
        self.buffers, self.level, self.allowance = Buffers(function), question.level, allowance
        self.active = question.active_in(function)
        self.used = {x for node in function.body.walk() for x in node.operands}
        self.used |= {x for n in function.body.walk() for block in n.blocks for x in block.yields}

    def is_long(self, loop: Node) -> bool:
        budget = self.allowance.budget
        is_active = loop.op is LOOP and touches(loop, self.active)
        return budget is not None and is_active and self._most_kept(loop) > budget * NEGLIGIBLE

    def _most_kept(self, node: Node) -> int:
        values = [*node.results, *[param for block in node.blocks for param in block.params]]
        own = sum(16 * math.prod(ops.bounds(dim)[1] for dim in x.shape) for x in values)
        inner = sum(self._most_kept(x) for block in node.blocks for x in block.nodes)
        return (own + inner) * (max(ops.bounds(node.operands[0])[1], 1) if node.op is LOOP else 1)

    def can_repeat(self, nodes: Sequence[Node], may_grow: bool) -> bool:
        """Whether all the memory that they use from outside can be copied and put back."""
        inside = ir.walk(nodes)
        made = {result for node in inside for result in node.results}
        growth = [x for x in inside if x.op is ops.EXTEND and x.operands[0] not in made]
        if any(not may_grow or node.result in self.used for node in growth):
            return False
        if not holds_its_recursions(nodes):
            return False
        free = {x for node in nodes for x in node.free_values() if x.is_buffer} - made
        try:
            return all(
                flat_dtype(x, self.buffers) and not self.buffers.is_handed_on(x) for x in free
            )
        except CannotCompileError:
            return False


def _closing_mark(nodes: Sequence[Node], start: int) -> int:
    """A call that always raises has none, and then nothing is marked."""
    call = nodes[start].attrs["call"]
    return next(
        (k for k in range(start + 1, len(nodes)) if nodes[k].attrs.get("call") is call), start
    )


Fill = Callable[["_Checkpointer", Value, Value, list[Region]], Value]


class _Checkpointer(Closer):
    def __init__(self, facts: _Facts, depth: int, parent: _Checkpointer | None = None) -> None:
        super().__init__(parent)
        self.facts, self.depth = facts, depth

    def fill(self, block: Block) -> None:
        self._fill(block.nodes, block.yields)

    def _fill(self, nodes: Sequence[Node], wanted: Sequence[Value]) -> None:
        builder = ir.current()
        position, place = builder.position, 0
        while place < len(nodes):
            node = nodes[place]
            builder.position = node.position
            if node.op is CHECKPOINT:
                start, place = place, _closing_mark(nodes, place)
                later = [x for each in nodes[place + 1 :] for x in each.free_values()]
                dims = [dim for x in wanted for dim in x.shape if isinstance(dim, Value)]
                self._marked(nodes[start + 1 : place], [*later, *wanted, *dims])
            elif self.depth and self.facts.is_long(node) and self._can_snapshot(node):
                self._long_loop(node)
            else:
                self.visit(node)
            place += 1
        builder.position = position

    def _can_snapshot(self, loop: Node) -> bool:
        """Inside a part that is run again, lists have their final size already."""
        has_buffers = any(x.is_buffer for x in loop.results)
        return not has_buffers and self.facts.can_repeat([loop], may_grow=self.parent is None)

    def _long_loop(self, loop: Node) -> None:
        (body,), (limit, go, *initial) = loop.blocks, loop.operands

        def fill(inner: _Checkpointer, start: Value, count: Value, state: list[Region]) -> Value:
            def step(index: Value, *carried: Value) -> list[Value]:
                inner.bind(body.params, [start + index, *carried])
                inner.fill(body)
                return inner.each(body.yields)

            inner.depth -= 1
            trips, *results = ir.loop(
                count, inner[go], list(map(ops.read, state)), step, is_segment=True
            )
            for region, result in zip(state, results, strict=True):
                ops.write(region, result)
            return trips

        state = [ops.store(self[value]) for value in initial]
        budget = self.facts.allowance.budget
        trips = self._recomputed([loop], loop.results[1:], state, fill, self[limit], budget)
        self.bind(loop.results, [trips, *map(ops.read, state)])

    def _marked(self, nodes: Sequence[Node], later: Sequence[Value]) -> None:
        """What the rest of the block needs and can do without the span, it gets beforehand."""
        wanted = set(later)
        inside = late_nodes(nodes, lambda node: node.op is ops.ALLOC and node.result in wanted)
        made, late = {x for node in inside for x in node.results}, set(inside)
        self._fill([node for node in nodes if node not in late], ())
        results = [x for node in inside for x in node.results if x in wanted]
        can_hand_out = all(not x.is_buffer and made.isdisjoint(x.shape) for x in results)
        is_active = any(touches(node, self.facts.active) for node in inside)
        if not (can_hand_out and is_active and self.facts.can_repeat(inside, may_grow=False)):
            self._fill(inside, later)
            return

        def fill(inner: _Checkpointer, start: Value, count: Value, state: list[Region]) -> Value:
            inner._fill(inside, results)
            for region, result in zip(state, inner.each(results), strict=True):
                ops.write(region, result)
            return count

        state = [ops.fresh_region(type, zeroed=True) for type in self.types(results)]
        self._recomputed(inside, results, state, fill, ir.as_value(1), None)
        self.bind(results, list(map(ops.read, state)))

    def _recomputed(
        self,
        nodes: Sequence[Node],
        results: Sequence[Value],
        state: Sequence[Region],
        fill: Fill,
        limit: Value,
        budget: int | None,
    ) -> Value:
        """`state` is the memory for `results`."""
        with ir.building("recomputed") as function:
            ir.current().position = nodes[0].position
            inner = _Checkpointer(self.facts, self.depth, self)
            start, count = inner.captures.inputs([ir.INDEX] * 2)
            start.limits = count.limits = 0, ir.FOREVER
            own = list(map(inner.captures.bring_region, state))
            function.body.yields = (fill(inner, start, count, own),)
        olds = {self[x]: x for node in nodes for x in node.free_values() if self.knows(x)}
        olds |= {region.buffer: result for region, result in zip(state, results, strict=True)}
        given = [self._given(x, olds.get(x)) for x in inner.captures.outer]
        active = [k for k, x in enumerate(inner.captures.outer) if olds.get(x) in self.facts.active]
        part = Recomputed(
            function, active, self.facts.level, budget, _enforced_budget(self.facts.allowance)
        )
        return part.run(ops.maximum(limit, 0), given)

    def _given(self, new: Value, old: Value | None) -> Value | Whole:
        if not new.is_buffer and not new.shape:
            return new
        assert old is not None
        if old.is_buffer:
            return whole(new, old, self.facts.buffers)
        size = ops.packed(self.shape(old.shape), old.dtype.itemsize)[1]
        return Whole(
            new if new.is_buffer else ops.store(new).buffer, size, ir.real_dtype(old.dtype)
        )
