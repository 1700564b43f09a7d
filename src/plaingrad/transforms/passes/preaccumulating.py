"""Takes forward mode through what depends on very few numbers, so that no tape is needed.

That may be a whole function, or one loop in it. Its results get a rule, made of their derivatives
with respect to those numbers.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.derive.activity import touches
from plaingrad.ir import LOOP, Block, Function, Node, Value
from plaingrad.ops import nested
from plaingrad.transforms.passes import derivation
from plaingrad.transforms.passes.closures import (
    Closer,
    as_arguments,
    holds_its_recursions,
    late_nodes,
)
from plaingrad.transforms.passes.derivation import Question

MOST_DIRECTIONS = 2


def preaccumulate(function: Function, question: Question) -> Function:
    body = function.body
    if not any(node.op is LOOP for node in body.walk()):
        return function
    active = question.active_in(function)
    loops = [node for node in body.walk() if node.op is LOOP and touches(node, active)]
    if not loops:
        return function
    rest = late_nodes(
        body.nodes, lambda x: x.op is ops.SIZED or (_is_load(x) and x.operands[0] in active)
    )
    if _has_few_inputs(rest, active, body.yields):
        outputs = [body.yields[k] for k in question.outputs]
        return _WholeFunction(active, question.level, rest, outputs).run(function)
    chosen = {
        loop for loop in loops if _has_few_inputs([loop], active) and _gives_scalars(loop, active)
    }
    return _Loops(active, question.level, chosen).run(function) if chosen else function


def _is_load(node: Node) -> bool:
    is_fixed = node.op is ops.READ and not any(x.block for x in node.operands[1:])
    return is_fixed and node.operands[0].node is None and not node.result.shape


def _gives_scalars(loop: Node, active: set[Value]) -> bool:
    return not any(x.is_buffer or x.shape for x in loop.results if x in active)


def _has_few_inputs(
    nodes: Sequence[Node], active: set[Value], yields: Sequence[Value] = ()
) -> bool:
    made = {result for node in nodes for result in node.results}
    used = {*yields, *[x for node in nodes for x in node.free_values()]}
    inputs = (used - made) & active
    if len(inputs) > MOST_DIRECTIONS or any(
        x.is_buffer or x.shape or x.dtype.kind != "f" for x in inputs
    ):
        return False
    has_rules = any(node.op in (nested.DETACH, nested.ATTACH) for node in ir.walk(nodes))
    return holds_its_recursions(nodes) and not has_rules


class _Preaccumulator(Closer):
    def __init__(self, active: set[Value], level: int) -> None:
        super().__init__(None)
        self.active, self.level = active, level

    def forwards(
        self, nodes: Sequence[Node], results: Sequence[Value], outputs: Sequence[Value]
    ) -> None:
        """`outputs` are those of the results whose derivatives matter."""
        with ir.building("forwards") as function:
            inner = Closer(self)
            for node in nodes:
                ir.current().position = node.position
                inner.visit(node)
            function.body.yields = tuple(inner.each(results))
        captured = inner.captures.outer
        moving = {self[x] for x in inner.new if x in self.active and self.knows(x)}
        wrt = [k for k, value in enumerate(captured) if value in moving]
        places = [
            k for k, result in enumerate(results) if result in outputs and result in self.active
        ]
        for k in wrt:
            function = derivation.with_tangents(function, Question([k], places, level=0))
        given = [nested.DETACH(x, level=self.level) if x in moving else x for x in captured]
        ones = [ir.const(1, captured[k].dtype) for k in wrt]
        found = ir.inline(function, [*as_arguments(given), *ones])
        self.bind(results, found[: len(results)])
        if wrt and places:
            pull = functools.partial(_pull, [captured[k].dtype for k in wrt])
            sides = [found[k] for k in places], [captured[k] for k in wrt]
            attached = nested.attach(
                "a loop", self.level, *sides, found[len(results) :], _push, pull
            )
            self.bind([results[k] for k in places], attached)


def _push(slopes: Sequence[Value], tangents: Sequence[Value]) -> list[Value]:
    """The slopes are those of each result for the first input, then for the next, and so on."""
    count = len(slopes) // len(tangents)
    return [
        functools.reduce(
            ops.add,
            [
                ops.scale(ops.convert(t, dtype=s.dtype), s)
                for t, s in zip(tangents, slopes[k::count], strict=True)
            ],
        )
        for k in range(count)
    ]


def _pull(
    dtypes: Sequence[ir.DType], slopes: Sequence[Value], seeds: Sequence[Value]
) -> list[Value]:
    remaining, found = iter(slopes), []
    for dtype in dtypes:
        products = [ops.real(ops.scale(seed, ops.conjugate(next(remaining)))) for seed in seeds]
        terms = [ops.convert(ops.sum_over(x, range(len(x.shape))), dtype=dtype) for x in products]
        found.append(functools.reduce(ops.add, terms))
    return found


class _WholeFunction(_Preaccumulator):
    def __init__(
        self, active: set[Value], level: int, rest: list[Node], outputs: list[Value]
    ) -> None:
        super().__init__(active, level)
        self.rest, self.outputs = rest, outputs

    def fill(self, block: Block) -> None:
        inside = set(self.rest)
        for node in block.nodes:
            if node not in inside:
                self.visit(node)
        results = [x for x in dict.fromkeys(block.yields) if x.node in inside]
        self.forwards(self.rest, results, self.outputs)


class _Loops(_Preaccumulator):
    def __init__(self, active: set[Value], level: int, chosen: set[Node]) -> None:
        super().__init__(active, level)
        self.chosen = chosen

    def visit(self, node: Node) -> None:
        if node in self.chosen:
            self.forwards([node], node.results, node.results)
        else:
            super().visit(node)
