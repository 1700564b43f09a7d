"""For each primal value that the linear part needs: keep it, or compute it again?"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from plaingrad import ir, ops
from plaingrad.analysis import Liveness, Trips
from plaingrad.derive.activity import touches
from plaingrad.derive.min_cut import SINK, SOURCE, UNCUTTABLE, source_side
from plaingrad.ir import LOOP, Block, Function, Node, Value

# Costs are in the units of `Elementwise.cost`: that of an addition.
KEEPING_COST, KEEPING_COST_PER_BYTE = 2, 0.5
FARTHEST = 400  # nodes after a loop in which to follow its sum


def _size(value: Value) -> int:
    return math.prod(ir.likely_length(dim) for dim in value.shape)


def trips_of(loop: Node) -> Value:
    return loop.operands[0] if ir.is_counted(loop) else loop.results[0]


class Plan:
    """`kept[block]` are the values of a block that are saved for the way back, scalars first,
    and `recomputed` are the primal nodes that run again there. The loops that are `at_once` only
    add up terms whose cotangent is known beforehand, so their two ways can become one loop."""

    def __init__(self, function: Function, linear: set[Value], primal_results: tuple[Value, ...]):
        self.linear = linear
        self.primal = Liveness(function, primal_results)
        self.kept: dict[Block, list[Value]] = {}
        self.recomputed: set[Node] = set()
        self._needed: dict[Block, dict[Value, None]] = defaultdict(dict)
        self.at_once: set[Node] = set()
        self._need(function.body.yields[len(primal_results) :])
        self._plan(function.body)

    def _need(self, values: Iterable[Value]) -> None:
        for value in values:
            self._need(dim for dim in value.shape if isinstance(dim, Value))
            if value.block and value not in self.linear:
                self._needed[value.block][value] = None

    def _plan(self, block: Block, is_seeded: bool = True) -> None:
        for k, node in enumerate(block.nodes):
            if node.op is ir.RECUR or not touches(node, self.linear):
                continue
            if not node.blocks:
                self._need([*node.operands, *[x for x in node.results if x in self.linear]])
                continue
            if node.op is not ir.RECURSION:
                self._need([trips_of(node) if node.op is LOOP else node.operands[0]])
            self._need(source for source, target in ir.flows(node) if target in self.linear)
            is_at_once = is_seeded and self._is_at_once(node, block.nodes[k + 1 : k + FARTHEST + 2])
            if is_at_once and node.op is LOOP:
                self.at_once.add(node)
            for inner in node.blocks:
                self._plan(inner, is_at_once)
        # At the top, whatever was computed is still at hand, and fusion decides about arrays.
        kept = self._choose(block, is_seeded) if block.parent else list(self._needed[block])
        self.kept[block] = sorted(kept, key=lambda value: (bool(value.shape), value.serial))

    def _is_at_once(self, control: Node, later: list[Node]) -> bool:
        if control.op is LOOP:
            trips = Trips(control, self.primal.buffers)
            if not trips.are_independent or trips.written:
                return False
        elif control.op is not ir.IF or control.block.owner is None:
            return False
        late, sums = set(control.results) - self.linear, self.linear.intersection(control.results)
        for node in later:
            used = node.inputs()
            made = [*node.results, *self.primal.buffers.written_by(node)]
            is_late, is_reached = not late.isdisjoint(used), not sums.isdisjoint(used)
            if is_late and is_reached and not self._only_passes_on(node, late):
                return False
            late.update(x for x in made if is_late and x not in self.linear)
            sums.update(x for x in made if is_reached and x in self.linear)
        return len(later) <= FARTHEST

    def _only_passes_on(self, node: Node, late: set[Value]) -> bool:
        """As a second loop does that goes on adding to the same total."""
        if node.op is not LOOP or not late.isdisjoint(node.operands[:2]):
            return False
        inside: list[Value] = []
        node.blocks[0].list_uses(inside)
        pairs = zip(node.operands[2:], Trips(node, self.primal.buffers).combiners, strict=True)
        return late.isdisjoint(inside) and all(op is ops.add for x, op in pairs if x in late)

    def _cut(
        self, block: Block, wanted: list[Value], index: list[Value], is_at_once: bool
    ) -> set[Hashable]:
        """The source's side. On the other are the values at hand on the way back, and the nodes
        that run there."""
        values = list(wanted)
        edges: list[tuple[Hashable, Hashable, int]] = [(x, SINK, UNCUTTABLE) for x in values]
        seen = {*values, *index}
        for value in values:
            keeping = KEEPING_COST + KEEPING_COST_PER_BYTE * value.dtype.itemsize
            edges.append((("made", value), value, int(keeping * _size(value))))
            again = self._recomputing_cost(value)
            edges.append(
                (SOURCE, ("made", value), 0 if is_at_once and again < UNCUTTABLE else again)
            )
            for operand in self._inputs(value):
                if operand.block is block and operand not in index:
                    edges.append((operand, ("made", value), UNCUTTABLE))
                    if operand not in seen:
                        seen.add(operand)
                        values.append(operand)
        return source_side(edges)

    def _choose(self, block: Block, is_at_once: bool) -> list[Value]:
        """Follows what is needed back to the cut, and gives the values that are kept there."""
        index = block.params[: block.trip_limit is not None]
        wanted = [value for value in self._needed[block] if value not in index]
        forward, kept, done = self._cut(block, wanted, index, is_at_once), [], {*wanted, *index}
        for value in wanted:
            if ("made", value) in forward:
                kept.append(value)
                more = [dim for dim in value.shape if isinstance(dim, Value)]
            else:
                self.recomputed.update([value.node] if value.node else ())
                more = list(self._inputs(value))
            self._need(x for x in more if x.block is not block)
            fresh = [x for x in dict.fromkeys(more) if x.block is block and x not in done]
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
        if value.type == ir.INDEX and node.op in (ops.add, ops.multiply, ops.APART):
            return 0  # an offset that is kept would hide where the access lies
        if isinstance(node.op, ops.Elementwise):
            return node.op.cost * _size(value) * (4 if node.operands[-1].dtype.kind == "c" else 1)
        if node.op is ops.matmul or node.attrs.get("op") is ops.add:
            # Summed in another order it may round otherwise, and miss a tie or a branch.
            return UNCUTTABLE
        return _size(node.operands[0] if node.op is ops.reduce else value)
