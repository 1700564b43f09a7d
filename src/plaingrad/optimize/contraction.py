"""Shrinks an array of which each trip of a loop uses a part of its own, and nothing else any."""

from __future__ import annotations

from typing import NamedTuple

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.analysis.dependence import Pattern, footprint
from plaingrad.ir import LOOP, Block, Const, Function, Node, Rewriter, Value


class _Part(NamedTuple):
    """An offset loses `step` for each trip, and is then divided by `spacing`."""

    loop: Node
    step: int
    spacing: int
    size: int


def contract(function: Function) -> Function:
    buffers = Buffers(function)
    found = {buffer: _part(buffer, buffers) for buffer in list(buffers.accesses)}
    parts = {buffer: part for buffer, part in found.items() if part}
    return _Contractor(parts).run(function) if parts else function


def _part(buffer: Value, buffers: Buffers) -> _Part | None:
    allocation, accesses = buffer.made_by(ops.ALLOC), buffers.accesses[buffer]
    if not allocation or not isinstance(allocation[0], Const) or buffer.type != ir.BUFFER:
        return None
    loop = accesses[0].holder_in(buffer.block)
    if loop.op is not LOOP or accesses[-1].holder_in(buffer.block) is not loop:
        return None
    if buffers.is_handed_on(buffer) or buffer in buffers.returned:
        return None
    count, total = ir.as_dim(loop.operands[0]), int(allocation[0].data)
    if not isinstance(count, int) or count < 2 or any(ops.Region.of(x).shape for x in accesses):
        return None
    own = footprint(accesses, [loop])
    (step,), reaches = next(iter(own)).steps, [_reach(*each) for each in own.items()]
    is_plain = all(x.steps == (step,) and x.fixed == 0 and x.is_exact for x in own)
    if not is_plain or not isinstance(step, int) or step <= 0:
        return None
    if all(reach and reach[0] >= 0 and reach[1] <= step for reach in reaches):
        return _Part(loop, step, 1, step)
    # The trips go along the rows, and each has a column.
    distances = [total, *[x for starts in own.values() for x in starts]]
    distances += [span.stride for pattern in own for span in pattern.spans]  # type: ignore[misc]
    is_column = all(isinstance(x, int) and x % (step * count) == 0 for x in distances)
    fits = all(pattern.size == step for pattern in own)
    return _Part(loop, step, count, total // count) if is_column and fits else None


def _reach(pattern: Pattern, starts: set[int]) -> tuple[int, int] | None:
    low, high = min(starts), max(starts) + pattern.size
    for span in pattern.spans:
        ends = span.stride * span.low, span.stride * span.high
        if not (isinstance(ends[0], int) and isinstance(ends[1], int)):
            return None
        low, high = low + min(ends[0], ends[1]), high + max(ends[0], ends[1])
    return low, high


class _Contractor(Rewriter):
    def __init__(self, parts: dict[Value, _Part]) -> None:
        super().__init__()
        self.parts = parts

    def fill(self, block: Block) -> None:
        for buffer, part in self.parts.items():
            if part.loop is block.owner and buffer.node:
                with ir.placed(buffer.node.position, "value"):
                    self.new[buffer] = ops.alloc(part.size, buffer.node.attrs["zeroed"])
        super().fill(block)

    def visit(self, node: Node) -> None:
        if node.op is ops.ALLOC and node.result in self.parts:
            return
        if isinstance(node.op, ops.Access) and (part := self.parts.get(node.operands[0])):
            buffer, offset, *rest = self.each(node.operands)
            offset = (offset - self[part.loop.blocks[0].params[0]] * part.step) // part.spacing
            self.bind(node.results, ir.emit_like(node, [buffer, offset, *rest]))
        else:
            super().visit(node)
