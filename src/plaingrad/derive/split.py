"""Separates a function with tangents into its primal part and its linear part.

What crosses is always a value, so later writes cannot spoil it. `keeping.py` chooses the values,
and `tapes.py` their places.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from plaingrad import ir, ops
from plaingrad.derive.activity import active_values, touches
from plaingrad.derive.keeping import Plan, trips_of
from plaingrad.derive.tapes import Tapes
from plaingrad.ir import IF, LOOP, RECUR, RECURSION, Block, Dim, Function, Node, Rewriter, Value
from plaingrad.ops import Region
from plaingrad.ops.nested import BY_RULE

OVER_BUDGET = ops.Restart(MemoryError, "over_budget")


@dataclass
class Split:
    """`primal` gives its results and then the residuals. `linear` takes those and the tangents."""

    primal: Function
    linear: Function
    residuals: int


def split(
    function: Function, tangents: int, tangent_results: int, budget: int | None = None
) -> Split:
    """The last `tangents` parameters and the last `tangent_results` results are the linear ones.

    The primal part fails with `OVER_BUDGET` before its tapes take more than `budget` bytes.
    """
    body = function.body
    linear = active_values(function, body.params[len(body.params) - tangents :])
    results = body.yields[: len(body.yields) - tangent_results]
    plan = Plan(function, linear, results)
    for node in body.walk():
        # The mark lets the two ways of a loop find each other.
        if node.op is LOOP and touches(node, linear):
            node.attrs = {**node.attrs, "twin": object() if node in plan.at_once else None}
    tapes = Tapes(plan, body)
    primal = _Primal(tapes, results, budget).run(function)
    return Split(primal, _Linear(tapes, results).run(function), len(tapes.residuals))


def _bytes(value: Value) -> int:
    return (ir.static_size(value.shape) or 0) * value.dtype.itemsize


def _new_tape(kept: Value, size: Dim, grows: bool = False) -> Value:
    """It belongs to the line that makes the value, which for a carried one is in the last trip."""
    node = kept.node or (kept.block and kept.block.owner)
    if node and not kept.node and node.op is LOOP:
        node = next((x.next.node for x in ir.carries(node) if x.param is kept), None) or node
    with ir.placed(node.position if node else None, "tape"):
        return ops.alloc(size, grows=grows)


class _Part(Rewriter):
    def __init__(self, tapes: Tapes, results: Sequence[Value]) -> None:
        super().__init__()
        self.tapes, self.results, self.linear = tapes, results, tapes.plan.linear

    def slot(self, loop: Node) -> Value:
        """The place of the current trip on the loop's tapes."""
        if loop.op is RECURSION:
            return self[self.tapes.own_slots[loop]]
        index = self[loop.blocks[0].params[0]]
        if loop in self.tapes.starts:
            return self[self.tapes.starts[loop]] + index
        outer = loop.block.owner
        return index if outer is None else self.slot(outer) * self[loop.operands[0]] + index

    def on_tape(self, value: Value, loop: Node) -> Region:
        return self._dense(value, self.tapes.tapes[value], self.slot(loop) * _bytes(value))

    def on_list(self, value: Value) -> Region:
        spill, offset = self.tapes.spills[value]
        return self._dense(value, spill, self[offset])

    def _dense(self, value: Value, buffer: Value, offset: Dim) -> Region:
        return Region.dense(self[buffer], offset, self.shape(value.shape), value.dtype)

    def is_mine(self, value: Value) -> bool:
        raise NotImplementedError

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        return [self[s] for s, t in zip(sources, targets, strict=True) if self.is_mine(t)]

    def gather(self, node: Node, targets: Sequence[Value], news: Sequence[Value]) -> None:
        self.bind([target for target in targets if self.is_mine(target)], news)

    def result_types(self, node: Node) -> list[ir.Type]:
        return [result.type for result in node.results if self.is_mine(result)]


class _Primal(_Part):
    def __init__(self, tapes: Tapes, results: Sequence[Value], budget: int | None) -> None:
        super().__init__(tapes, results)
        self.budget = budget

    def spend(self, size: Dim) -> None:
        if self.budget is not None:
            total = ops.read(self.spent) + size
            ops.check_that(total <= self.budget, OVER_BUDGET)
            ops.write(self.spent, total)

    def is_mine(self, value: Value) -> bool:
        return value not in self.linear

    def start(self, old: Block, new: Block) -> None:
        params = [param for param in old.params if self.is_mine(param)]
        self.bind(params, ir.copy_params(params, new))
        self.new |= {each: _new_tape(x, 0, grows=True) for each, x in self.tapes.lists.items()}
        self.spent = ops.store(ir.as_value(0))

    def finish(self, old: Block) -> Sequence[Value]:
        return self.each([*self.results, *self.tapes.residuals])

    def visit(self, node: Node) -> None:
        if not node.blocks and node.op is not RECUR and touches(node, self.linear):
            return
        if node.op is BY_RULE:  # of tangents that are all zero
            self.new |= {x: ops.full(self.shape(x.shape), 0, x.dtype) for x in node.results}
        else:
            super().visit(node)
        self._keep_at_once(node.results)

    def _is_kept_at_once(self, value: Value) -> bool:
        """An array goes on its tape as it is made, or it would have to be made again."""
        loop = value.block and value.block.owner
        if not value.shape or value not in self.tapes.tapes or not loop:
            return False
        return loop.op is LOOP and ir.is_counted(loop)

    def _keep_at_once(self, values: Sequence[Value]) -> None:
        for value in filter(self._is_kept_at_once, values):
            assert value.block and value.block.owner
            ops.write(self.on_tape(value, value.block.owner), self[value])

    def fill(self, block: Block) -> None:
        self._keep_at_once(block.params)
        super().fill(block)
        for value in self.tapes.plan.kept.get(block, ()):
            if value in self.tapes.spills:
                spill, offset = self.tapes.spills[value]
                size = ops.packed(self[value].shape, value.dtype.itemsize)[1]
                self.spend(size)
                self.new[offset] = ops.extend(self[spill], size, is_tape=True)
                ops.write(self.on_list(value), self[value])
        loop = block.owner
        saved = self.tapes.saved.get(block)
        if not saved or not loop or loop.op is not LOOP:
            return
        if not ir.is_counted(loop):
            self.spend(sum(map(_bytes, saved)))
        for value in saved:
            if not ir.is_counted(loop):
                ops.extend(self[self.tapes.tapes[value]], max(_bytes(value), 1), is_tape=True)
            if not self._is_kept_at_once(value):
                ops.write(self.on_tape(value, loop), self[value])

    def visit_recursion(self, node: Node) -> None:
        """As it returns, a call puts its values on the tapes, and gives their place."""
        if ir.recursion_of(node) not in self.tapes.starts:
            super().visit_recursion(node)
            return
        (body,) = ir.recursion_of(node).blocks

        def step(*params: Value) -> list[Value]:
            self.gather(node, body.params, params)
            self.fill(body)
            for value in self.tapes.saved[body]:
                offset = ops.extend(self[self.tapes.tapes[value]], _bytes(value))
                self.new[self.tapes.own_slots[node]] = offset // _bytes(value)
                ops.write(self.on_tape(value, node), self[value])
            return [*self.spread(node, body.yields, node.results), self.slot(node)]

        arguments, types = self.spread(node, node.operands, body.params), self.result_types(node)
        found = (
            ir.recursion(arguments, step)
            if node.blocks
            else ir.recur(arguments, [*types, ir.INDEX])
        )
        self.gather(node, node.results, found[:-1])
        self.new[self.tapes.starts[node]] = found[-1]

    def visit_loop(self, node: Node) -> None:
        if node.block.owner is None:
            self._allocate(node, ir.as_value(1))
        if node in self.tapes.starts:
            trips = (
                ops.maximum(self[node.operands[0]], 0) if ir.is_counted(node) else ir.as_value(0)
            )
            self._spend_on(node, trips)
            for value in self.tapes.saved[node.blocks[0]]:
                size = max(_bytes(value), 1)
                tape = self[self.tapes.tapes[value]]
                start = ops.extend(tape, _checked_product(trips, size), is_tape=True)
            self.new[self.tapes.starts[node]] = start // size
        super().visit_loop(node)

    def _spend_on(self, loop: Node, trips: Value) -> None:
        if size := sum(map(_bytes, self.tapes.saved.get(loop.blocks[0], ()))):
            self.spend(ops.minimum(trips, 2**61 // size) * size)

    def _allocate(self, loop: Node, outer_trips: Value) -> None:
        """The tapes of a regular nest are made whole, before its outermost loop."""
        if not self.tapes.is_regular(loop):
            return
        (body,) = loop.blocks
        trips = _checked_product(outer_trips, ops.maximum(self[loop.operands[0]], 0))
        self._spend_on(loop, trips)
        for value in self.tapes.saved.get(body, ()):
            self.new[self.tapes.tapes[value]] = _new_tape(
                value, _checked_product(trips, _bytes(value))
            )
        for node in body.nodes:
            self._allocate(node, trips)

    def visit_branch(self, node: Node) -> None:
        places = self.tapes.places
        handed = list(dict.fromkeys(x for arm in node.blocks for x in places.get(arm, ())))

        def run(arm: Block) -> list[Value]:
            self.fill(arm)
            own = places.get(arm, {})
            extras = [self[own[x]] if x in own else ops.zeros(x.type) for x in handed]
            return [*self.spread(node, arm.yields, node.results), *extras]

        then, otherwise = node.blocks
        found = ir.branch(self[node.operands[0]], lambda: run(then), lambda: run(otherwise))
        count = len(found) - len(handed)
        self.gather(node, node.results, found[:count])
        self.bind(handed, found[count:])


def _checked_product(count: Value, size: Dim) -> Value:
    message = "the values to keep for the gradient need more than 2**63 bytes"
    ops.check(~ops.product_overflows(count, size), MemoryError, message)
    return count * size


class _Linear(_Part):
    def is_mine(self, value: Value) -> bool:
        return value in self.linear

    def start(self, old: Block, new: Block) -> None:
        for value in [*self.tapes.residuals, *filter(self.is_mine, old.params)]:
            type: Any = (
                ir.ArrayType(value.dtype, self.shape(value.shape)) if value.shape else value.type
            )
            self.new[value] = new.add_param(type)

    def finish(self, old: Block) -> Sequence[Value]:
        return self.each(old.yields[len(self.results) :])

    def fill(self, block: Block) -> None:
        loop = block.owner
        if loop and loop.op is not IF:
            self.new |= {x: ops.read(self.on_tape(x, loop)) for x in self.tapes.saved[block]}
        self._unspill(block.params)
        super().fill(block)

    def _unspill(self, values: Sequence[Value]) -> None:
        self.new |= {x: ops.read(self.on_list(x)) for x in values if x in self.tapes.spills}

    def visit(self, node: Node) -> None:
        if node in self.tapes.plan.recomputed:
            super().visit(node)
        elif touches(node, self.linear):
            self._unspill([x for x in node.results if node.blocks])
            super().visit(node)
        else:
            self._unspill(node.results)

    def visit_branch(self, node: Node) -> None:
        self.new |= {x: self[place] for place, x in self.tapes.places[node.blocks[1]].items()}
        super().visit_branch(node)

    def visit_recursion(self, node: Node) -> None:
        (body,) = ir.recursion_of(node).blocks

        def step(slot: Value, *params: Value) -> list[Value]:
            self.new[self.tapes.own_slots[node]] = slot
            self.gather(node, body.params, params)
            self.fill(body)
            return self.spread(node, body.yields, node.results)

        arguments = [self[self.tapes.starts[node]], *self.spread(node, node.operands, body.params)]
        found = (
            ir.recursion(arguments, step)
            if node.blocks
            else ir.recur(arguments, self.result_types(node))
        )
        self.gather(node, node.results, found)

    def visit_loop(self, node: Node) -> None:
        (body,) = node.blocks
        index, *params = body.params

        def step(new_index: Value, *carried: Value) -> list[Value]:
            self.new[index] = new_index
            self.gather(node, params, carried)
            self.fill(body)
            return self.spread(node, body.yields[1:], params)

        initial = self.spread(node, node.operands[2:], params)
        found = ir.repeat(self[trips_of(node)], initial, step, **node.attrs)
        self.gather(node, node.results[1:], found)
