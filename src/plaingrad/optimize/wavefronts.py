"""Goes through a table by its diagonals, where each cell needs those above it and to its left.

Neither the rows nor the columns of such a recurrence can share a vector, but a diagonal can.
"""

from __future__ import annotations

from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, Trips, likely_steps
from plaingrad.analysis.dependence import footprint, meetings
from plaingrad.analysis.loops import are_sums
from plaingrad.ir import LOOP, Function, Node, Rewriter, Value

# The elements of a diagonal lie far apart, so it pays only if there is much to compute for each.
FEWEST_STEPS_OF_CELL, SHORTEST_SIDE = 50, 12
BAND = 16  # rows at a time, so that a diagonal finds its neighbours in the cache
SLOPES = 1, 2  # by how many columns each row lags behind the one before


def skew(function: Function) -> Function:
    buffers = Buffers(function)
    loops = [node for node in function.body.walk() if node.op is LOOP]
    slopes = {loop: slope for loop in loops if (slope := _slope(loop, buffers))}
    return _Skewer(slopes).run(function) if slopes else function


def _row_of(outer: Node) -> Node | None:
    """The inner loop, if the outer one does no more than prepare for it."""
    (body,) = outer.blocks
    others = [node for node in body.nodes if not node.op.pure and node.op is not ops.READ]
    if len(others) != 1 or (inner := others[0]).op is not LOOP or body.nodes[-1] is not inner:
        return None
    is_plain = ir.is_counted(outer) and ir.is_counted(inner) and outer.block.sees(inner.operands[0])
    hands_on = list(inner.operands[2:]) == body.params[1:] and inner.results[1:] == body.yields[1:]
    return inner if is_plain and hands_on else None


def _slope(outer: Node, buffers: Buffers) -> int | None:
    inner = _row_of(outer)
    if inner is None or min(map(ir.likely_trips, (outer, inner))) < SHORTEST_SIDE:
        return None
    rows, cells = Trips(outer, buffers), Trips(inner, buffers)
    if likely_steps(inner) < FEWEST_STEPS_OF_CELL * ir.likely_trips(inner):
        return None
    if any(node.op in (LOOP, ops.ALLOC) for node in cells.nodes) or not rows.may_be_reordered:
        return None
    if not all(rows.combiners) or rows.are_independent or cells.are_independent:
        return None
    written = [x for x in rows.accesses if buffers.family(x.operands[0]) in rows.written]
    if any(node.block is rows.body for node in written):
        return None
    own, counts = footprint(written, [outer, inner]), [rows.count, cells.count]
    for slope in SLOPES:
        too_late = [(1, rows.count - 1), (1 - cells.count, -slope)]
        if all(are_sums(*pair) for pair in meetings(own, own, counts, too_late, buffers)):
            return slope
    return None


class _Skewer(Rewriter):
    def __init__(self, slopes: dict[Node, int]) -> None:
        super().__init__()
        self.slopes = slopes

    def visit_loop(self, node: Node) -> None:
        if (slope := self.slopes.get(node)) is None:
            super().visit_loop(node)
            return
        (body,) = node.blocks
        *preparation, inner = body.nodes
        rows, columns = (ops.maximum(self[loop.operands[0]], 0) for loop in (node, inner))

        def band(strip: Value, *so_far: Value) -> list[Value]:
            top = strip * BAND
            height = ops.minimum(BAND, rows - top)

            def diagonal(number: Value, *totals: Value) -> list[Value]:
                first = ops.maximum((number - columns + slope) // slope, 0)
                count = ops.minimum(number // slope + 1, height) - first

                def step(k: Value, *carried: Value) -> list[Value]:
                    return cell(top + first + k, number - slope * (first + k), carried)

                with ir.placed(inner.position):
                    return ir.repeat(count, totals, step)

            return ir.repeat(slope * (height - 1) + columns, so_far, diagonal, out_of_turn=True)

        def cell(row: Value, column: Value, carried: Sequence[Value]) -> list[Value]:
            self.bind(body.params, [row, *carried])
            for each in preparation:
                with ir.placed(each.position):
                    self.visit(each)
            return self.copy_trip(inner, column, carried)

        found = ir.repeat((rows + BAND - 1) // BAND, self.each(node.operands[2:]), band)
        self.bind(node.results, [rows, *found])
