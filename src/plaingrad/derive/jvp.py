"""Forward mode: a tangent beside each active value, and a shadow beside each active buffer.

A shadow has the layout of its buffer, and each access is made to both. That alone makes mutation,
aliasing and reinterpretation right.
"""

from __future__ import annotations

from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.derive.activity import active_values, touches
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import Block, Function, Node, Rewriter, Value
from plaingrad.ops import nested


def jvp(function: Function, wrt: Sequence[int], outputs: Sequence[int], level: int = 1) -> Function:
    """Adds a parameter for each of the parameters `wrt`, and a result for each of `outputs`."""
    return _Differentiator(function, wrt, outputs, level).run(function)


def pun_error() -> NotDifferentiableError:
    return NotDifferentiableError(
        "cannot differentiate through this view, which reads the bits of floating-point "
        "numbers as another kind of number",
        "Use astype to convert the values instead.",
    )


class _Differentiator(Rewriter):
    def __init__(
        self, function: Function, wrt: Sequence[int], outputs: Sequence[int], level: int
    ) -> None:
        super().__init__()
        self.level = level
        self.inputs = [function.body.params[k] for k in wrt]
        self.outputs = [function.body.yields[k] for k in outputs]
        self.active = active_values(function, self.inputs)
        self.tangents: dict[Value, Value] = {}

    def tangent(self, old: Value) -> Value:
        return self.tangents[old] if old in self.tangents else ops.zeros(self[old].type)

    def start(self, old: Block, new: Block) -> None:
        super().start(old, new)
        self.tangents = dict(zip(self.inputs, ir.copy_params(self.inputs, new), strict=True))

    def finish(self, old: Block) -> Sequence[Value]:
        return [*super().finish(old), *map(self.tangent, self.outputs)]

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        moving = [
            source for source, target in zip(sources, targets, strict=True) if target in self.active
        ]
        return [*self.each(sources), *map(self.tangent, moving)]

    def gather(self, node: Node, targets: Sequence[Value], news: Sequence[Value]) -> None:
        self.bind(targets, news[: len(targets)])
        moving = [target for target in targets if target in self.active]
        self.tangents.update(zip(moving, news[len(targets) :], strict=True))

    def result_types(self, node: Node) -> list[ir.Type]:
        return [x.type for x in (*node.results, *filter(self.active.__contains__, node.results))]

    def fill(self, block: Block) -> None:
        super().fill(block)
        for node in block.nodes:
            if node.op is ops.ALLOC and node.attrs["grows"] and node.result in self.active:
                ops.RETIRE.emit(self.tangents[node.result], ops.extend(self[node.result], 0))

    def visit(self, node: Node) -> None:
        is_mark = node.op is nested.DETACH or node.op is nested.ATTACH
        if is_mark and node.attrs["level"] == self.level:
            self.bind(node.results, self.each(node.operands[: len(node.results)]))
        else:
            super().visit(node)
        if node.blocks or not touches(node, self.active):
            return
        if is_mark and node.attrs["level"] != self.level:
            raise nested.closure_error(node.attrs["rule"].name)
        op, operands = node.op, self.each(node.operands)
        if op is ops.PUN:
            raise pun_error()
        if op is ops.ALLOC:
            self.tangents[node.result] = ops.alloc(operands[0], True, node.attrs["grows"])
        elif op is ops.EXTEND:
            ops.extend(self.tangents[node.operands[0]], operands[1], True, node.attrs["is_tape"])
        elif isinstance(op, ops.Access):
            self._access(node, op, operands)
        elif isinstance(op, ops.Primitive):
            outs, tangents = self.each(node.results), [self.tangents.get(x) for x in node.operands]
            if any(tangent is not None for tangent in tangents):
                found = op.tangents(outs, operands, tangents, **node.attrs)
                for result, out, tangent in zip(node.results, outs, found, strict=True):
                    if tangent is not None:
                        self.tangents[result] = ops.broadcast(tangent, out.shape)

    def _access(self, node: Node, op: ops.Access, operands: list[Value]) -> None:
        shadow = ops.Region.of(node, operands)._replace(buffer=self.tangents[node.operands[0]])
        if not ir.is_inexact(shadow.dtype):
            return
        if op.gives:
            (self.tangents[node.result],) = op.emit(shadow)
        elif op is ops.WRITE or node.operands[-1] in self.tangents:
            # Storing a constant zeroes the shadow.
            op.emit(shadow, self.tangent(node.operands[-1]))
