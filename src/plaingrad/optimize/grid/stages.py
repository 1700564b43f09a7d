"""Totals over many threads. Each thread adds up a share, and further kernels add up the shares.

So no thread waits for another, and the order of a sum depends only on its length.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, Trips
from plaingrad.ir import Dim, Function, Node, Rewriter, Value
from plaingrad.ops import Region
from plaingrad.optimize.grid.chains import pieces_of, unravelled

FEWEST_TRIPS = 32  # of a light loop that is worth a launch
MOST_THREADS = 2**17  # enough to keep the memory of a large GPU busy
FAN_IN, FEWEST_TERMS = 64, 16  # for one thread: of a later stage at most, of the first at least

# Given the number of a total, it gives what takes the number of a term and the totals so far.
Terms = Callable[[Value], Callable[..., Sequence[Value]]]


class Shares:
    """There are `kept` sets of totals, each with `count` terms, and each cut into `pieces`."""

    def __init__(self, combiners: Sequence[Any], dtypes: Sequence[ir.DType], kept: Dim) -> None:
        self.combiners, self.dtypes, self.kept = combiners, dtypes, kept
        self.tables: list[Region] = []

    def make(self, count: Dim, pieces: Value, terms: Terms, is_dense: bool, **attrs: Any) -> None:
        """With `is_dense`, neighbouring terms lie side by side, and not neighbouring totals."""
        self._stage(count, pieces, terms, is_dense, attrs)
        while ops.bounds(pieces)[1] > FAN_IN:
            count, pieces = pieces, pieces_of(pieces, FAN_IN)
            self._stage(count, pieces, self._reader(), False, {"independent": True})

    def collect(self, number: Value, initial: Sequence[Value]) -> list[Value]:
        return ir.repeat(self.tables[0].shape[0], initial, self._reader()(number), is_axis=True)

    def _reader(self) -> Terms:
        tables = self.tables

        def step(number: Value, piece: Value, *so_far: Value) -> list[Value]:
            shares = [ops.read(table.element((piece, number))) for table in tables]
            return [op(x, y) for op, x, y in zip(self.combiners, so_far, shares, strict=True)]

        return lambda number: lambda piece, *so_far: step(number, piece, *so_far)

    def _stage(
        self, count: Dim, pieces: Value, terms: Terms, is_dense: bool, attrs: dict[str, Any]
    ) -> None:
        shape = ir.as_shape((pieces, self.kept))
        tables = [ops.fresh_region(ir.ArrayType(dtype, shape)) for dtype in self.dtypes]

        def thread(index: Value) -> None:
            piece, number = (
                unravelled(index, shape[::-1])[::-1] if is_dense else unravelled(index, shape)
            )
            step, neutral = terms(number), list(map(neutral_of, self.combiners, self.dtypes))
            found = ir.repeat(
                pieces_of(count - piece, pieces),
                neutral,
                lambda k, *so_far: step(piece + k * pieces, *so_far),
                is_axis=True,
            )
            for table, share in zip(tables, found, strict=True):
                ops.write(table.element((piece, number)), share)

        ir.each(pieces * self.kept, thread, **attrs | {"parallel": True})
        self.tables = tables


def neutral_of(op: ops.Elementwise, dtype: ir.DType) -> Value:
    if op is ops.maximum or op is ops.minimum:
        return ops.identity(op, dtype)
    if op is ops.bitwise_and:
        return ~ir.const(0, dtype)
    return ir.const(1, dtype) if op is ops.multiply else ops.nothing(dtype)


def share_totals(function: Function) -> Function:
    """Afterwards, no parallel loop carries anything."""
    return _Sharer(Buffers(function)).run(function)


class _Sharer(Rewriter):
    def __init__(self, buffers: Buffers) -> None:
        super().__init__()
        self.buffers = buffers

    def visit_loop(self, node: Node) -> None:
        initial = self.each(node.operands[2:])
        if not node.attrs.get("parallel") or not initial:
            super().visit_loop(node)
            return

        def step(index: Value, *carried: Value) -> list[Value]:
            return self.copy_trip(node, index, carried)

        count = ops.maximum(self[node.operands[0]], 0)
        is_heavy = not node.attrs.get("is_axis") or bool(ir.loops_within(node))
        # Few terms for each thread are no loss while some threads would otherwise be idle.
        fewest = 1 if is_heavy else FEWEST_TERMS
        pieces = ops.minimum(pieces_of(count, fewest), MOST_THREADS)
        shares = Shares(Trips(node, self.buffers).combiners, [x.dtype for x in initial], 1)
        shares.make(count, pieces, lambda _: step, False, **node.attrs)
        self.bind(node.results, [count, *shares.collect(ir.as_value(0), initial)])
