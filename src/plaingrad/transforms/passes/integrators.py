"""What an integrator learns of the derivatives around it, through `shake` and `watch`.

`shake` gets tangents for what its block captures, and `watch` a tally of the decisions that its
block takes on active values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from plaingrad import ir, ops
from plaingrad.derive.activity import active_values
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Block, Function, Node, Value
from plaingrad.library.decisions import Tally, empty_tally, is_decision, tallied
from plaingrad.library.derivatives import unevenness
from plaingrad.ops.nested import LINEARISE, PULL, PUSH, WITH_RULE
from plaingrad.transforms.passes.wholes import Whole, holding


def possibly_active(function: Function, variables: Iterable[Value]) -> set[Value]:
    """For any derivative, in a function whose inner derivatives are not yet resolved."""
    seeds = list(variables)
    for node in function.body.walk():
        if node.op in (LINEARISE, PUSH, PULL, WITH_RULE):
            params = [x for block in node.blocks for x in block.params]
            seeds += [x for x in (*node.results, *params) if ir.is_inexact(x.dtype)]
    return active_values(function, seeds)


def shake(captured: Value, number: int, whole_of: Callable[[Value], Whole]) -> Value | None:
    """None for a buffer that cannot be copied, or that holds no floats."""
    if not captured.is_buffer:
        return unevenness(captured, number)
    try:
        contents, rest = whole_of(captured).read()
    except CannotCompileError:
        return None
    if not ir.is_inexact(contents.dtype):
        return None
    return holding([unevenness(contents, number), ops.zeros(rest.type)], captured.type).buffer


def with_tally(function: Function, variables: Sequence[int], asked: int) -> Function:
    """`variables` and `asked` are places of parameters. The three results after the first become
    what `Differentiator.watch` gives."""
    return _Tallier(function, variables, asked).run(function)


class _Tallier(ir.Rewriter):
    def __init__(self, function: Function, variables: Sequence[int], asked: int) -> None:
        super().__init__()
        self.active = active_values(function, [function.body.params[k] for k in variables])
        self.asked, self.may_decide = function.body.params[asked], ir.FALSE

    def start(self, old: Block, new: Block) -> None:
        super().start(old, new)
        self.places = [ops.store(x) for x in empty_tally()]

    def _tally(self) -> Tally:
        return Tally(*map(ops.read, self.places))

    def visit(self, node: Node) -> None:
        super().visit(node)
        if is_decision(node.op, node.results) and not self.active.isdisjoint(node.operands):
            self.may_decide, out, operands = ir.TRUE, self[node.result], self.each(node.operands)
            tally = tallied(self._tally(), self[self.asked], node.op, out, operands)
            for place, x in zip(self.places, tally, strict=True):
                ops.write(place, x)

    def finish(self, old: Block) -> Sequence[Value]:
        found, tally = super().finish(old), self._tally()
        return [found[0], tally.mark, tally.level, self.may_decide, *found[4:]]
