"""Sends the arrays that a branch or loop hands on through a buffer made before it."""

from __future__ import annotations

from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.ir import Function, Node, Rewriter, Value
from plaingrad.ops import Region


def demote(function: Function) -> Function:
    has_work = any(x.shape for node in function.body.walk() if node.blocks for x in node.results)
    return _Demoter().run(function) if has_work else function


class _Demoter(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self.homes: dict[Value, Region] = {}

    def visit(self, node: Node) -> None:
        for k, result in enumerate(node.results if node.blocks else ()):
            if result.shape:
                home = ops.fresh_region(ir.ArrayType(result.dtype, self.shape(result.shape)))
                self.homes.update(dict.fromkeys([result, *node.blocks[0].params[k : k + 1]], home))
        super().visit(node)

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        for source, target in zip(sources, targets, strict=True):
            if source.shape and source is not target:
                ops.write(self.homes[target], self[source])
        return [self[source] for source in sources if not source.shape]

    def gather(self, node: Node, targets: Sequence[Value], news: Sequence[Value]) -> None:
        self.bind([target for target in targets if not target.shape], news)
        self.new |= {target: ops.read(self.homes[target]) for target in targets if target.shape}
