"""The passes of a derivative, in order, and the linear function that they leave."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial

from plaingrad import derive, ir, ops, optimize
from plaingrad.derive.activity import active_values
from plaingrad.ir import ArrayType, Function, Node, Rewriter, Value
from plaingrad.ops import nested
from plaingrad.records import dataclass
from plaingrad.transforms.passes import pipeline
from plaingrad.transforms.passes.closures import as_arguments


@dataclass(frozen=True)
class Question:
    """Which results of a function to differentiate, with respect to which parameters."""

    wrt: Sequence[int]
    outputs: Sequence[int]
    level: int

    def active_in(self, function: Function) -> set[Value]:
        return active_values(function, [function.body.params[k] for k in self.wrt])


def pooled(function: Function, question: Question) -> Function:
    """Simplified, and with no choice among active buffers, as `with_tangents` needs it."""
    return optimize.run(pipeline.simplify(function), partial(derive.pool_buffers, wrt=question.wrt))


def with_tangents(function: Function, question: Question) -> Function:
    jvp = partial(derive.jvp, wrt=question.wrt, outputs=question.outputs, level=question.level)
    return optimize.run(function, jvp, optimize.remove_dead_code)


def separated(function: Function, question: Question, budget: int | None = None) -> derive.Split:
    counts = len(question.wrt), len(question.outputs)
    return derive.split(with_tangents(function, question), *counts, budget)


class _Pusher(Rewriter):
    def visit(self, node: Node) -> None:
        if node.op is not nested.BY_RULE:
            super().visit(node)
            return
        rule, operands = node.attrs["rule"], self.each(node.operands)
        captured = nested.BY_RULE.captured(operands, rule)
        found = rule.push(captured, operands[: rule.inputs])
        shapes = [self.shape(result.shape) for result in node.results]
        self.bind(node.results, list(map(nested.with_lengths, found, shapes)))


def run_forwards(function: Function, arguments: Sequence[Value]) -> list[Value]:
    """Inline a function with tangents in it, and so the forward part of each rule."""
    return ir.inline(function, arguments, _Pusher())


def filled(
    places: Sequence[int], found: Sequence[Value], types: Sequence[ArrayType]
) -> list[Value]:
    """`found` at `places`, and zeros elsewhere."""
    known = dict(zip(places, found, strict=True))
    return [known[k] if k in known else ops.zeros(type) for k, type in enumerate(types)]


@dataclass
class Derivative:
    """The linear part of a function whose first parameters are its inputs, with each array in a
    dense buffer. Its sweeps take the residuals, which the primal part gave."""

    parts: derive.Split
    question: Question

    @cached_property
    def _backwards(self) -> Function:
        return derive.transpose(self.parts.linear, self.parts.residuals)

    def push(
        self, residuals: Sequence[Value], tangents: Sequence[Value], results: Sequence[ArrayType]
    ) -> list[Value]:
        given = as_arguments([tangents[k] for k in self.question.wrt])
        found = run_forwards(self.parts.linear, [*residuals, *given])
        return filled(self.question.outputs, found, results)

    def pull(
        self, residuals: Sequence[Value], seeds: Sequence[Value], inputs: Sequence[ArrayType]
    ) -> list[Value]:
        wrt = self.question.wrt
        shadows = {k: ops.fresh_region(inputs[k], zeroed=True) for k in wrt if inputs[k].shape}
        buffers = [shadow.buffer for shadow in shadows.values()]
        given = [seeds[k] for k in self.question.outputs]
        scalars = iter(ir.inline(self._backwards, [*residuals, *buffers, *given]))
        found = [ops.read(shadows[k]) if k in shadows else next(scalars) for k in wrt]
        return filled(wrt, found, inputs)
