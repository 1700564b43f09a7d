"""Loops that use a running total, as `cumsum` and the search for true elements do.

Threads first add up a piece each. One thread finds where each piece starts, and the others then go
through their pieces again.
"""

from __future__ import annotations

from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.analysis import Trips
from plaingrad.analysis.loops import accesses_in
from plaingrad.ir import Node, Value
from plaingrad.optimize.grid.chains import Chain, Flattener, pieces_of
from plaingrad.optimize.grid.stages import neutral_of

FEWEST_TRIPS, SHORTEST_PIECE, MOST_PIECES = 256, 32, 4096


def running_totals(trips: Trips) -> list[ops.Elementwise]:
    """How each carried value is combined, if that alone keeps the trips in order. Else empty."""
    is_plain = all(x.op.pure or x.op in _MAY_BE_REPEATED for x in trips.nodes)
    if not (is_plain and ir.is_counted(trips.loop)) or any(trips.meetings()):
        return []
    needed, behind = list(trips.body.yields), set[Node]()
    for value in needed:
        if (node := value.node) and node not in behind and trips.body.encloses(node.block):
            behind.add(node)
            needed += [*node.operands, *[x for block in node.blocks for x in block.yields]]
    for node in accesses_in(behind):
        kin = [
            x for x in trips.accesses if trips.buffers.may_alias(x.operands[0], node.operands[0])
        ]
        if any(x.op is not ops.READ and x is not node for x in kin):
            return []
    bare = Trips(trips.loop, trips.buffers)
    bare.nodes = [node for node in trips.nodes if node in behind]
    return [op for op in bare.combiners if op] if all(bare.combiners) else []


_MAY_BE_REPEATED = (ir.IF, ir.LOOP, ops.READ, ops.WRITE, ops.ACCUMULATE, ops.DRAIN)


class _WithoutStores(Flattener):
    def visit(self, node: Node) -> None:
        if node.op is ops.DRAIN:
            self.new[node.result] = ops.read(ops.Region.of(node, self.each(node.operands)))
        elif node.op not in (ops.WRITE, ops.ACCUMULATE):
            super().visit(node)


def in_pieces(
    whole: Flattener, chain: Chain, trips: Trips, initial: Sequence[Value]
) -> list[Value]:
    combiners, count, dry = running_totals(trips), whole.count(chain), _WithoutStores()
    dry.new = whole.new
    length = ops.maximum(pieces_of(count, MOST_PIECES), SHORTEST_PIECE)
    pieces = pieces_of(count, length)
    sums, starts = (
        [ops.fresh_region(ir.ArrayType(x.dtype, ir.as_shape([pieces]))) for x in initial]
        for _ in range(2)
    )

    def through(copier: Flattener, piece: Value, first: Sequence[Value]) -> list[Value]:
        own = ops.minimum(length, count - piece * length)
        return ir.repeat(own, first, lambda k, *x: copier.trip(chain, piece * length + k, *x))

    def add_up(piece: Value) -> None:
        neutral = [neutral_of(op, x.dtype) for op, x in zip(combiners, initial, strict=True)]
        for table, total in zip(sums, through(dry, piece, neutral), strict=True):
            ops.write(table.row(piece), total)

    def hand_out(piece: Value, *so_far: Value) -> list[Value]:
        for table, total in zip(starts, so_far, strict=True):
            ops.write(table.row(piece), total)
        shares = [ops.read(table.row(piece)) for table in sums]
        return [op(x, share) for op, x, share in zip(combiners, so_far, shares, strict=True)]

    def finish(piece: Value) -> None:
        through(whole, piece, [ops.read(table.row(piece)) for table in starts])

    ir.each(pieces, add_up, parallel=True, independent=True)
    found = ir.repeat(pieces, initial, hand_out, is_axis=True)
    ir.each(pieces, finish, parallel=True, independent=True)
    return found
