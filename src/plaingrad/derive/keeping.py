"""For each primal value that the linear part needs: keep it, or compute it again?"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from plaingrad import ir, ops
from plaingrad.analysis import Liveness
from plaingrad.derive.activity import touches
from plaingrad.derive.min_cut import SINK, SOURCE, UNCUTTABLE, source_side
from plaingrad.ir import LOOP, Block, Function, Node, Value

# Costs are in the units of `Elementwise.cost`: that of an addition.
KEEPING_COST, KEEPING_COST_PER_BYTE = 2, 0.5


def _size(value: Value) -> int:
    return math.prod(ir.likely_length(dim) for dim in value.shape)


def trips_of(loop: Node) -> Value:
    return loop.operands[0] if ir.is_counted(loop) else loop.results[0]


class Plan:
    """`kept[block]` are the values of a block that are saved for the way back, scalars first,
    and `recomputed` are the primal nodes that run again there."""

    def __init__(self, function: Function, linear: set[Value], primal_results: tuple[Value, ...]):
        self.linear = linear
        self.primal = Liveness(function, primal_results)
        self.kept: dict[Block, list[Value]] = {}
        self.recomputed: set[Node] = set()
        self._needed: dict[Block, dict[Value, None]] = defaultdict(dict)
        self._need(function.body.yields[len(primal_results) :])
        self._plan(function.body)

    def _need(self, values: Iterable[Value]) -> None:
        for value in values:
            self._need(dim for dim in value.shape if isinstance(dim, Value))
            if value.block and value not in self.linear:
                self._needed[value.block][value] = None

    def _plan(self, block: Block) -> None:
        for node in block.nodes:
            if not touches(node, self.linear):
                continue
            if node.op is ir.RECUR:
                continue
            if not node.blocks:
                self._need([*node.operands, *[x for x in node.results if x in self.linear]])
                continue
            if node.op is not ir.RECURSION:
                self._need([trips_of(node) if node.op is LOOP else node.operands[0]])
            self._need(source for source, target in ir.flows(node) if target in self.linear)
            for inner in node.blocks:
                self._plan(inner)
        # At the top, whatever was computed is still at hand, and fusion decides about arrays.
        kept = self._cut(block) if block.parent else list(self._needed[block])
        self.kept[block] = sorted(kept, key=lambda value: (bool(value.shape), value.serial))

    def _cut(self, block: Block) -> list[Value]:
        """On the sink's side are the values at hand on the way back, and the nodes run there."""
        index = block.params[: block.trip_limit is not None]
        values = [value for value in self._needed[block] if value not in index]
        edges: list[tuple[Hashable, Hashable, int]] = [(x, SINK, UNCUTTABLE) for x in values]
        seen = {*values, *index}
        for value in values:
            keeping = KEEPING_COST + KEEPING_COST_PER_BYTE * value.dtype.itemsize
            edges.append((("made", value), value, int(keeping * _size(value))))
            edges.append((SOURCE, ("made", value), self._recomputing_cost(value)))
            for operand in self._inputs(value):
                if operand.block is block and operand not in index:
                    edges.append((operand, ("made", value), UNCUTTABLE))
                    if operand not in seen:
                        seen.add(operand)
                        values.append(operand)
        forward = source_side(edges)
        kept = []
        wanted = [value for value in self._needed[block] if value not in index]
        done = set(wanted)
        for value in wanted:
            is_kept = ("made", value) in forward
            more = (
                [d for d in value.shape if isinstance(d, Value)]
                if is_kept
                else list(self._inputs(value))
            )
            if is_kept:
                kept.append(value)
            elif value.node:
                self.recomputed.add(value.node)
            self._need(x for x in more if x.block is not block)
            fresh = [
                x
                for x in dict.fromkeys(more)
                if x.block is block and x not in index and x not in done
            ]
            done.update(fresh)
            wanted += fresh
        return kept

    def _can_recompute(self, node: Node | None) -> bool:
        if node is None or node.op is not ops.READ:
            return node is not None and node.op.pure
        buffer = node.operands[0]
        is_lasting = buffer.block is not None and buffer.block.parent is None
        return is_lasting and not self.primal.buffers.is_written_after(node, buffer)

    def _inputs(self, value: Value) -> Iterator[Value]:
        if value.node and self._can_recompute(value.node):
            yield from value.node.operands
        yield from (dim for dim in value.shape if isinstance(dim, Value))

    def _recomputing_cost(self, value: Value) -> int:
        node = value.node
        if node is None or not self._can_recompute(node):
            return UNCUTTABLE
        if node not in self.primal.nodes or node.op is ops.arrange:
            return 0  # a partial derivative has to be computed on one way or the other
        if isinstance(node.op, ops.Elementwise):
            return node.op.cost * _size(value) * (4 if node.operands[-1].dtype.kind == "c" else 1)
        if node.op is ops.matmul or node.attrs.get("op") is ops.add:
            # Summed in another order it may round otherwise, and miss a tie or a branch.
            return UNCUTTABLE
        return _size(node.operands[0] if node.op is ops.reduce else value)
