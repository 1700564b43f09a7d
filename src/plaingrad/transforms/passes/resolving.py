"""Replaces the derivatives that staging left inside a function by ordinary IR, innermost first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NoReturn

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.errors import Error
from plaingrad.ir import ArrayType, Block, Function, Node, Value
from plaingrad.library.registry import unsupported
from plaingrad.ops import nested
from plaingrad.ops.consulting import ANSWER, ANSWER_LENGTHS, CONSULT
from plaingrad.ops.nested import LINEARISE, PULL, PUSH, WITH_RULE, has_nested
from plaingrad.records import dataclass
from plaingrad.stage.packing import types_of
from plaingrad.transforms.passes import derivation, pipeline
from plaingrad.transforms.passes.allowance import Allowance
from plaingrad.transforms.passes.callbacks import Callback
from plaingrad.transforms.passes.checkpointing import linearise
from plaingrad.transforms.passes.closures import (
    Closer,
    as_arguments,
    free_buffers,
    free_values,
)
from plaingrad.transforms.passes.derivation import Derivative, Question
from plaingrad.transforms.passes.integrators import possibly_active, shake, with_tally
from plaingrad.transforms.passes.wholes import Frozen, Whole, whole


@dataclass
class Point:
    """What a `linearise` node has become."""

    derivative: Derivative
    residuals: list[Value]
    inputs: list[ArrayType]
    results: list[ArrayType]


def resolve(
    function: Function, allowance: Allowance, variables: Sequence[Value] = ()
) -> tuple[Function, Point | None]:
    """A function whose last result is a point hands its derivative out, to be swept later.
    `variables` are the parameters for which the whole will be differentiated."""
    if not has_nested(function):
        return function, None
    resolver = _Resolver(_Facts(function, allowance, variables))
    return resolver.run(function), resolver.handed_out


class _Facts:
    def __init__(
        self, function: Function, allowance: Allowance, variables: Sequence[Value]
    ) -> None:
        self.buffers, self.allowance = Buffers(function), allowance
        self._function, self._variables = function, variables
        self.sweeps: dict[Value, list[Node]] = defaultdict(list)
        for node in function.body.walk():
            if node.op is PUSH or node.op is PULL:
                self.sweeps[node.operands[0]].append(node)
        last = function.body.yields[-1] if function.body.yields else None
        self.handed_out = last if last is not None and _is_point(last) else None

    @cached_property
    def active(self) -> set[Value]:
        return possibly_active(self._function, self._variables)


def _is_point(value: Value) -> bool:
    return bool(value.node and value.node.op is LINEARISE and value is value.node.results[0])


def _moving(given: Sequence[Sequence[Value]], like: Sequence[Value], is_all: bool) -> list[int]:
    """The places at which some sweep has something other than zeros."""
    places = [k for k, value in enumerate(like) if ir.is_inexact(value.dtype)]
    return [k for k in places if is_all or not all(ops.is_zero(each[k]) for each in given)]


class _Resolver(Closer):
    def __init__(self, facts: _Facts, parent: _Resolver | None = None) -> None:
        super().__init__(parent)
        self.facts, self.outer_resolver = facts, parent
        self.points: dict[Value, Point] = {}
        self.handed_out: Point | None = None

    def finish(self, old: Block) -> Sequence[Value]:
        if self.facts.handed_out is None:
            return super().finish(old)
        self.handed_out = self.points[self.facts.handed_out]
        return self.each(old.yields[:-1])

    def visit(self, node: Node) -> None:
        if node.op is LINEARISE:
            self._linearise(node)
        elif node.op is WITH_RULE:
            self._attach(node)
        elif node.op is CONSULT:
            self._consult(node)
        elif node.op is not PUSH and node.op is not PULL:
            super().visit(node)
        elif not node.results or node.results[0] not in self.new:
            point, given = self._point(node.operands[0]), self.each(node.operands[1:])
            sweep = point.derivative.push if node.op is PUSH else point.derivative.pull
            self.bind(node.results, sweep(point.residuals, given, self.types(node.results)))

    def _point(self, old: Value) -> Point:
        if old in self.points:
            return self.points[old]
        assert self.outer_resolver is not None
        point = self.outer_resolver._point(old)
        return replace(point, residuals=list(map(self.captures.bring, point.residuals)))

    def _closed(
        self, block: Block, like: Sequence[Value], may_write: bool = False
    ) -> tuple[Function, list[Value]]:
        """The block as a function, and what it captures, which it changes only if it may."""
        buffers, types = self.facts.buffers, self.types(like)
        assert block.owner is not None
        free, written = free_buffers(block), buffers.written_by(block.owner)
        with ir.building("nested") as function:
            ir.current().position = block.owner.position
            inner = _Resolver(self.facts, self)
            inner.bind(block.params, inner.captures.inputs(types))
            for buffer in free:
                if buffer in written or _is_chosen_in(block, buffer):
                    if any(x is not buffer and buffers.may_alias(x, buffer) for x in free):
                        raise unsupported("a derivative that writes to one of two aliases")
                    if not may_write:
                        inner.new[buffer] = whole(inner[buffer], buffer, buffers).copy().buffer
            inner.fill(block)
            function.body.yields = tuple(inner.each(block.yields))
        return function, inner.captures.outer

    def _linearise(self, node: Node) -> None:
        (point, *results), (body,) = node.results, node.blocks
        sweeps, is_handed_out = self.facts.sweeps[point], point is self.facts.handed_out
        pushes, pulls = ([x.operands[1:] for x in sweeps if x.op is op] for op in (PUSH, PULL))
        question = Question(
            _moving(pushes, node.operands, is_handed_out or bool(pulls)),
            _moving(pulls, results, is_handed_out or bool(pushes)),
            node.attrs["level"],
        )
        function, captured = self._closed(body, node.operands)
        if "watches" in node.attrs:
            places = [len(node.operands) + k for k in self._active_places(body, captured)]
            function = with_tally(function, places and [0, *places], len(node.operands) - 1)
        if "linear" in node.attrs and _decides_on_inputs(function, question):
            raise unsupported(f"the transpose of {node.attrs['linear']}, which tests its tangents")
        for old in free_buffers(body):
            if is_handed_out or any(
                old in self.facts.buffers.written_by(x) for x in _span(node, sweeps)
            ):
                # The way back may read it again, by when it will have changed.
                captured = self._with_copy(captured, old)
        arguments = as_arguments([*self.each(node.operands), *captured])
        if len(sweeps) == len(pushes) == 1 and _can_go_along(node, sweeps[0]):
            given = [self[sweeps[0].operands[1 + k]] for k in question.wrt]
            if "shakes" in node.attrs:
                shaken = self._shaken(body, captured)
                places = [len(node.operands) + k for k in shaken]
                question = replace(question, wrt=[*question.wrt, *places])
                given += shaken.values()
            self._push_along(
                node, sweeps[0], function, [*arguments, *as_arguments(given)], question
            )
            return
        parts = linearise(function, question, self.facts.allowance)
        found = ir.inline(parts.primal, arguments)
        self.bind(results, found[: len(results)])
        types = self.types(node.operands), self.types(results)
        self.points[point] = Point(Derivative(parts, question), found[len(results) :], *types)

    def _with_copy(self, captured: list[Value], old: Value) -> list[Value]:
        copy = whole(self[old], old, self.facts.buffers).copy()
        return [copy.buffer if x is self[old] else x for x in captured]

    def _push_along(
        self, node: Node, push: Node, function: Function, arguments: list[Value], question: Question
    ) -> None:
        """Tangents that go along with their values need no tape."""
        function = derivation.with_tangents(derivation.pooled(function, question), question)
        found, count = derivation.run_forwards(function, arguments), len(push.results)
        self.bind(node.results[1:], found[:count])
        self.bind(
            push.results,
            derivation.filled(question.outputs, found[count:], types_of(found[:count])),
        )

    def _wholes(self, block: Block) -> Callable[[Value], Whole]:
        """For the buffers that it captures."""
        olds = {self[old]: old for old in free_buffers(block)}
        return lambda x: whole(x, olds.get(x, x), self.facts.buffers)

    def _active_places(self, block: Block, captured: list[Value]) -> list[int]:
        moving = {self[x] for x in free_values(block) if x in self.facts.active}
        return [k for k, x in enumerate(captured) if x in moving]

    def _shaken(self, block: Block, captured: list[Value]) -> dict[int, Value]:
        """A tangent for each captured value that is active, by its place."""
        whole_of, places = self._wholes(block), self._active_places(block, captured)
        tangents = {k: shake(captured[k], k, whole_of) for k in places}
        return {k: x for k, x in tangents.items() if x is not None}

    def _consult(self, node: Node) -> None:
        run, closed = node.attrs["run"], []
        operands, likes = self.each(node.operands[: run.arguments]), node.operands[run.arguments :]
        for block in node.blocks:
            like, likes = likes[: len(block.params)], likes[len(block.params) :]
            closed.append(Callback(*self._closed(block, like, may_write=True), self._wholes(block)))
            operands += closed[-1].operands
        run.closed = closed
        lengths = ANSWER_LENGTHS.emit(*operands, run=run)
        self.bind(node.results, [*lengths, *ANSWER.emit(*operands, *lengths, run=run)])

    def _attach(self, node: Node) -> None:
        count, name = len(node.results), node.attrs["name"]
        results, inputs = node.operands[:count], node.operands[count:]
        captured: list[Value] = []
        pull, *push = (
            self._sweep(block, like, captured)
            for block, like in zip(node.blocks, (results, inputs), strict=False)
        )
        push = push or [partial(_refuse, nested.forward_mode_error(name))]
        given = self.each(results), self.each(inputs), captured
        self.bind(node.results, nested.attach(name, node.attrs["level"], *given, push[0], pull))

    def _sweep(self, block: Block, like: Sequence[Value], captured: list[Value]) -> nested.Sweep:
        """One that is never used may hold what cannot be done."""
        try:
            function, outer = self._closed(block, like)
            frozen = Frozen(outer, self._wholes(block))
        except Error as error:
            return partial(_refuse, error)
        own = slice(len(captured), len(captured) + len(frozen.values))
        captured += frozen.values
        return lambda kept, given: ir.inline(
            function, as_arguments([*given, *frozen.thaw(kept[own])])
        )


def _refuse(error: Error, *given: Any) -> NoReturn:
    raise error


def _decides_on_inputs(function: Function, question: Question) -> bool:
    """Whether a comparison of what depends on them does more than end in a check."""
    function = pipeline.simplify(ir.Rewriter().run(function))
    active, tests = question.active_in(function), set[Value]()
    for node in function.body.walk():
        is_discrete = not node.blocks and node.op.pure and not ir.is_inexact(node.results[0].dtype)
        if is_discrete and any(x in active or x in tests for x in node.operands):
            tests.update(node.results)
    return any(
        not tests.isdisjoint([*node.operands, *[x for block in node.blocks for x in block.yields]])
        for node in function.body.walk()
        if node.op is not ops.CHECK and tests.isdisjoint(node.results)
    )


def _is_chosen_in(block: Block, buffer: Value) -> bool:
    return any(source is buffer for node in block.walk() for source, _ in ir.flows(node))


def _can_go_along(node: Node, push: Node) -> bool:
    is_older = all(x.block is None or x.serial < node.results[0].serial for x in push.operands[1:])
    return is_older and push.block is node.block and bool(push.results)


def _span(node: Node, sweeps: Collection[Node]) -> Iterator[Node]:
    """The nodes that run after a `linearise`, up to its last sweep."""
    remaining, nodes = set(sweeps), node.block.nodes
    for later in nodes[nodes.index(node) + 1 :]:
        if not remaining:
            return
        yield later
        remaining -= set(later.walk())
