"""Derivatives inside staged code. Each becomes a node with a block, for a later pass to resolve."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, is_handle, may_overlap
from plaingrad.errors import CannotCompileError
from plaingrad.interface import MODEST
from plaingrad.ir import Block, Function, Node, Value
from plaingrad.library.decisions import empty_tally
from plaingrad.library.derivatives import Body, Linear, Rule, Values
from plaingrad.library.tracers import Array
from plaingrad.ops import Region, nested
from plaingrad.ops.consulting import CONSULT, Consultation, Solver
from plaingrad.records import dataclass
from plaingrad.stage import black_boxes
from plaingrad.stage.control.exceptions import raising_later
from plaingrad.stage.dependence import may_depend
from plaingrad.stage.interpreter.calls import call
from plaingrad.stage.state.context import Abort, heap, staging, temporarily
from plaingrad.stage.state.lessons import Restage
from plaingrad.stage.trees import Path, take_apart

# `touch(region)` says that a copy of the region is written, so that whatever holds an input to the
# rules for written ones holds this one too. It is dropped when staging ends.
TOUCH = ops.Access("touch", gives=False, reads=False, writes=True)


@dataclass
class StagedLinear:
    """The node's last results are the `lengths` that only its block can work out."""

    node: Node
    lengths: int
    is_reverse_only: bool

    @property
    def results(self) -> Values:
        return self.node.results[1 : len(self.node.results) - self.lengths]

    def push(self, tangents: Values) -> Values:
        return self._sweep(nested.PUSH, tangents, self.node.results[1:])[: len(self.results)]

    def pull(self, cotangents: Values) -> Values:
        seeds = [*cotangents, *[ir.as_value(0)] * self.lengths]
        return self._sweep(nested.PULL, seeds, self.node.operands)

    def require_linear(self, name: str) -> None:
        self.node.attrs["linear"] = name

    def _sweep(self, op: ir.Op, given: Values, like: Values) -> Values:
        operands = [self.node.results[0], *given]
        return ir.current().append(op, operands, {}, [x.type for x in like]).results


class _Level:
    """One derivative that is being taken. The outermost may be of the whole function."""

    def __init__(self) -> None:
        self.block: Block | None = None
        self.variables: list[tuple[Region, Region, Node]] = []  # with the last node before the note
        self.is_reverse_only = False
        self.moves_captures = False


class Stager:
    """The `Differentiator` of staged code."""

    def __init__(self, is_differentiated: bool) -> None:
        self.levels = [_Level()] * is_differentiated
        self._copies_since: Any = None  # in a rule's forward part, the serial at which it began

    @property
    def depth(self) -> int:
        return len(self.levels)

    def invoke(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return call(function, args, kwargs)

    def invoke_opaque(self, function: Any, args: Sequence[Any], name: str) -> Any:
        site = black_boxes.site_of(name)
        if black_boxes.is_opaque(name):
            return black_boxes.call_back(function, args, name)
        block = ir.current().block
        before = block.nodes[-1:]
        try:
            found = call(function, args, {})
        except CannotCompileError:
            staging().lessons.black_boxes.add(site)
            raise Restage from None
        if self._copies_since is not None and before:
            self._require_copies_unwritten(args, before[0], name)
        return found

    def _require_copies_unwritten(self, args: Sequence[Any], start: Node, name: str) -> None:
        """The caller would miss a write to the copy that a rule gets of an argument."""
        arrays = take_apart(tuple(args), lambda x: isinstance(x, Array), _is_callers)[1]
        copies = [x.region.buffer for x in arrays if x.region.buffer.serial > self._copies_since]
        buffers = Buffers(Function("", start.block))
        if any(buffers.is_written_after(start, copy) for copy in copies):
            raise nested.written_argument_error(name)

    def linearise(self, body: Callable[[Values], Values], inputs: Values) -> tuple[Values, Linear]:
        linear = self._linearise(body, inputs, _Level())
        return linear.results, linear

    def shake(self, body: Body, inputs: Values, disturbance: Value) -> tuple[Value, Value]:
        level, tangents = _Level(), [disturbance, *[ops.zeros(x.type) for x in inputs[1:]]]
        level.moves_captures = True
        linear = self._linearise(body, inputs, level)
        (found,) = linear.results
        if linear.is_reverse_only:
            return found, ops.zeros(found.type)
        linear.node.attrs["shakes"] = True
        return found, ops.stop_gradient(linear.push(tangents)[0])

    def watch(self, body: Body, inputs: Values, asked: Value) -> Values:
        level, blanks = _Level(), [*empty_tally()[1:], ir.FALSE]
        level.moves_captures = True
        linear = self._linearise(lambda xs: [*body(xs[:-1]), *blanks], [*inputs, asked], level)
        linear.node.attrs["watches"] = True
        return [ops.stop_gradient(x) if ir.is_inexact(x.dtype) else x for x in linear.results]

    def consult(
        self,
        solver: Solver,
        arguments: Values,
        callbacks: Sequence[tuple[Body, Values]],
        dtypes: Sequence[ir.DType],
    ) -> Values:
        blocks = [self._callback(*each) for each in callbacks]
        attrs = {"run": Consultation(solver, len(arguments), dtypes)}
        likes = [x for _, like in callbacks for x in like]
        lengths = [ir.INDEX] * len(dtypes)
        node = ir.current().append(CONSULT, [*arguments, *likes], attrs, lengths, blocks)
        for dtype, length in zip(dtypes, node.results, strict=True):
            length.limits = 0, MODEST
            node.results += (Value(ir.ArrayType(dtype, (length,)), node.block, node),)
        return node.results[len(dtypes) :]

    def _callback(self, body: Body, like: Values) -> Block:
        """No derivative is taken of it, and one call cannot leave a changed object to the next."""

        def run(params: Values) -> Values:
            with heap().trial() as changes:
                found = body(params)
            if any(changes.new[slot] is not old for slot, old in changes.old.items()):
                cause = "cannot compile a callback of this solver that changes variables or objects"
                ops.give_up_unless(ir.FALSE, cause)
            return found

        block, is_aborted = self._block(run, like, [])
        block.yields = (ir.FALSE,) if is_aborted else block.yields
        return block

    def _linearise(self, body: Body, inputs: Values, level: _Level) -> StagedLinear:
        builder = ir.current()

        def run(params: Values) -> Values:
            level.block = builder.block
            return body(params)

        block, is_aborted = self._block(run, inputs, [*self.levels, level])
        for region in _written_sources(block, level):
            TOUCH.emit(region._replace(dtype=ir.BOOL), ir.FALSE)
        attrs = {"level": len(self.levels) + 1}
        node = builder.append(nested.LINEARISE, inputs, attrs, [ir.INDEX], [block])
        linear = StagedLinear(node, _hand_out(block, node), level.is_reverse_only)
        if is_aborted:
            raise Abort
        return linear

    def _block(
        self, body: Callable[[Values], Values], like: Values, levels: list[_Level]
    ) -> tuple[Block, bool]:
        """Also gives whether the block always raises."""
        block, builder = ir.new_arm(), ir.current()
        position = builder.position
        try:
            with (
                temporarily(self, levels=levels),
                builder.inside(block),
                heap().trial(),
                raising_later(),
            ):
                block.yields = tuple(body([block.add_param(x.type) for x in like]))
        except Abort:
            return block, True
        finally:
            builder.position = position
        return block, False

    def note_variable(self, own: Array, source: Array) -> None:
        self.levels[-1].variables.append((own.region, source.region, ir.current().block.nodes[-1]))

    def level_of(self, inputs: Values) -> int:
        for number, level in reversed(list(enumerate(self.levels, 1))):
            if level.block is None or level.moves_captures:
                return number * any(x.block and ir.is_inexact(x.dtype) for x in inputs)
            if may_depend(inputs, level.block, number):
                return number
        return 0

    def foresee(self, name: str, holds: ir.Value) -> bool:
        answers = staging().outside.history.answers.setdefault(black_boxes.site_of(name), [])

        def learn() -> Exception:
            answers.append(False)
            return black_boxes.Surprise()

        if not answers:
            ops.check_that(holds, ops.Restart(learn, name, gives_up=True))
        return not answers

    def apply_rule(self, rule: Rule, inputs: Values) -> Values:
        levels = self.levels[: self.level_of(inputs)]
        below = levels[:-1]
        levels[-1].is_reverse_only |= rule.push is None
        detached = [nested.DETACH(x, level=len(levels)) for x in inputs]
        with temporarily(self, levels=below, _copies_since=detached[-1].serial):
            results, residuals = rule.forward(detached)
        blocks = []
        for sweep, given, like in (rule.pull, results, inputs), (rule.push, inputs, results):
            if sweep is not None:
                block, is_aborted = self._block(partial(sweep, residuals), given, below)
                with ir.current().inside(block):
                    block.yields = (
                        tuple(ops.zeros(x.type) for x in like) if is_aborted else block.yields
                    )
                blocks.append(block)
        attrs, types = {"level": len(levels), "name": rule.name}, [x.type for x in results]
        return (
            ir.current().append(nested.WITH_RULE, [*results, *inputs], attrs, types, blocks).results
        )


def _hand_out(block: Block, node: Node) -> int:
    """Give the node its results, and say how many lengths had to come out with them."""
    dims = dict.fromkeys(dim for result in block.yields for dim in result.shape)
    lengths = {x: Value(ir.INDEX, node.block, node) for x in dims if not node.block.sees(x)}
    for inner, outer in lengths.items():
        outer.limits = ops.bounds(inner)
    for result in block.yields:
        shape = tuple(lengths.get(dim, dim) for dim in result.shape)
        node.results += (Value(ir.ArrayType(result.dtype, shape), node.block, node),)
    block.yields += tuple(map(ir.as_value, lengths))
    node.results += tuple(lengths.values())
    return len(lengths)


def _is_callers(path: Path) -> bool:
    return bool(path) and id(path[-1][0]) in staging().outside.origins


def _written_sources(block: Block, level: _Level) -> list[Region]:
    """The arrays whose variables the block writes. Refuses where a write would show that a
    variable is only a copy."""
    buffers, written = Buffers(Function("", block)), []
    for own, source, made in level.variables:
        is_written = buffers.is_written_after(made, own.buffer)
        touches = [node for nodes in buffers.accesses.values() for node in nodes]
        others = [
            (Region.of(node), node.position)
            for node in touches
            if is_written or getattr(node.op, "writes", False)
        ]
        others += [
            (x, made.position) for mine, x, _ in level.variables if is_written and mine != own
        ]
        for other, position in others:
            if not block.encloses(other.buffer.block) and _may_share(source, other):
                raise _sharing_error(position)
        written += [source] * is_written
    return written


def _may_share(a: Region, b: Region) -> bool:
    if a.buffer is b.buffer:
        return may_overlap(a, b)
    return is_handle(a.buffer) or is_handle(b.buffer)


def _sharing_error(position: ir.Position | None) -> CannotCompileError:
    return CannotCompileError(
        "cannot compile this: the function writes to memory that a differentiated array may "
        "share with another input",
        "Pass a copy of one of them.",
        position,
    )
