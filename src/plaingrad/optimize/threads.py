"""Cuts a long loop with independent trips into chunks, which threads may take in any order.

The chunks depend only on the sizes, and what they sum is added in their order. So the bits of a
result do not depend on how many threads there are.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, Trips, likely_steps
from plaingrad.analysis.polynomials import polynomial, terms_of
from plaingrad.ir import LOOP, Block, Dim, Function, Node, Rewriter, Value
from plaingrad.ops import Region
from plaingrad.optimize import fusion, nests
from plaingrad.optimize.fusion import Lazy
from plaingrad.optimize.schedules import SHORT

# In the additions of `likely_steps`.
FEWEST_STEPS, STEPS_OF_CHUNK, STEPS_OF_PRIVATE_ELEMENT = 400_000, 50_000, 48
MOST_CHUNKS, MOST_PRIVATE_ELEMENTS = 64, 2**25
SHARED: ir.LoopMarks = {"threads": MOST_CHUNKS, "over_chunks": True}
GRAIN = 16  # a chunk of many trips fills whole vectors
NEAR = 4  # trips that add into one place, as in a stencil, are fewer than this apart


@dataclass
class _Plan:
    trips: Trips
    # Into these, every chunk adds all over, so each has a copy of its own.
    private: dict[Value, ir.DType] = field(default_factory=dict)
    # Neighbouring chunks add into the same places, so the odd ones wait for the even ones.
    alternates: bool = False


def use_threads(function: Function) -> Function:
    buffers, plans = Buffers(function), {}

    def visit(block: Block, is_repeated: bool) -> None:
        for node in block.nodes:
            if node.op is LOOP and _may_pay(node, is_repeated) and (plan := _plan(node, buffers)):
                plans[node] = plan
            elif node.op is not ir.RECURSION and not node.attrs.get("sweeps"):
                for inner in node.blocks:
                    visit(inner, is_repeated or node.op is LOOP)

    visit(function.body, False)
    return _Chunker(plans).run(function) if plans else function


def _may_pay(loop: Node, is_repeated: bool) -> bool:
    """Where only a run shows the size, a light loop inside another would pay to find out."""
    least, most = ops.bounds(loop.operands[0])
    if not ir.is_counted(loop) or most < 2 or least == ir.FOREVER:
        return False
    nest = [loop, *ir.loops_within(loop)]
    is_open = any(ops.bounds(x.operands[0])[1] > 2**30 and ir.is_counted(x) for x in nest)
    steps = likely_steps(loop)
    if not is_open:
        return steps >= FEWEST_STEPS
    return not is_repeated or bool(loop.attrs.get("promised")) or steps >= STEPS_OF_CHUNK


def _plan(loop: Node, buffers: Buffers) -> _Plan | None:
    trips = Trips(loop, buffers)
    for node in trips.nodes:
        # BLAS has threads of its own, and the counts of references to a buffer have no lock.
        chooses = node.blocks and any(x.is_buffer for x in node.results)
        if chooses or node.op in (ops.matmul, ir.RECURSION):
            return None
    if not trips.are_independent:
        return None
    far = {a.buffer for a, _ in trips.meetings(NEAR)}
    plan = _Plan(trips, alternates=any(a.buffer not in far for a, _ in trips.meetings()))
    for buffer in sorted(far, key=lambda buffer: buffer.serial):
        if (dtype := _summed_as(buffer, trips)) is None:
            return None
        plan.private[buffer] = dtype
    steps, sizes = likely_steps(loop), [_size(buffer) for buffer in plan.private]
    copied = sum(size // 8 for size in sizes if isinstance(size, int))
    is_known = ir.static_shape((ir.as_dim(loop.operands[0]), *sizes)) is not None
    return None if is_known and steps < 2 * STEPS_OF_PRIVATE_ELEMENT * copied else plan


def _size(buffer: Value) -> Dim:
    """0 if it is not known. The caller's arrays may overlap, and then share a longer buffer."""
    made = buffer.made_by(ops.ALLOC)
    return ir.as_dim(made[0]) if made else 0


def _summed_as(buffer: Value, trips: Trips) -> ir.DType | None:
    """The one kind of number of which the buffer is a dense array, if the loop only adds to it."""
    if buffer.type != ir.BUFFER or trips.buffers.is_handed_on(buffer) or _size(buffer) == 0:
        return None
    dtype, *others = {ir.real_dtype(x.attrs["dtype"]) for x in trips.buffers.accesses[buffer]}
    own = [node for node in trips.accesses if node.operands[0] is buffer]
    weights = [weight for node in own for _, weight in terms_of(polynomial(node.operands[1]))]
    is_aligned = all(weight % dtype.itemsize == 0 for weight in weights)
    return dtype if is_aligned and not others and all(x.op is ops.ACCUMULATE for x in own) else None


class _Chunker(Rewriter):
    def __init__(self, plans: dict[Node, _Plan]) -> None:
        super().__init__()
        self.plans = plans
        self.copies: dict[Value, Region] = {}

    def visit(self, node: Node) -> None:
        if node.op is ops.ACCUMULATE and (copy := self.copies.get(node.operands[0])):
            offset, term = self.each(node.operands[1:])
            ir.emit_like(node, [copy.buffer, offset + copy.offset, term])
        else:
            super().visit(node)

    def visit_loop(self, node: Node) -> None:
        if (plan := self.plans.get(node)) is None:
            super().visit_loop(node)
            return
        count, steps = ops.maximum(self[node.operands[0]], 0), self._steps(node, node.block)
        chunks = ops.where(ops.less(steps, FEWEST_STEPS), 1, ir.as_value(steps // STEPS_OF_CHUNK))
        if plan.private:
            copied = sum(self._elements(buffer, dtype) for buffer, dtype in plan.private.items())
            chunks = ops.minimum(chunks, steps // (STEPS_OF_PRIVATE_ELEMENT * copied + 1))
            chunks = ops.minimum(chunks, MOST_PRIVATE_ELEMENTS // (copied + 1))
        chunks = ops.maximum(ops.minimum(chunks, MOST_CHUNKS), 1)

        def whole() -> list[Value]:
            Rewriter.visit_loop(self, node)
            return self.each(node.results[1:])

        # Copies would cost more than a short loop does.
        is_cut = chunks > 1 if plan.private or isinstance(chunks, ir.Const) else ir.TRUE
        found = ir.branch(is_cut, lambda: self._in_chunks(plan, count, chunks), whole)
        self.bind(node.results, [count, *found])

    def _elements(self, buffer: Value, dtype: ir.DType) -> Value:
        return ir.as_value(self.shape((_size(buffer),))[0]) // dtype.itemsize

    def _steps(self, node: Node, outside: Block) -> Dim:
        """As `likely_steps`, with the lengths that are known by the time that the loop starts."""
        if node.op is not LOOP and not ir.loops_within(node):
            return likely_steps(node)
        inside = sum((self._steps(x, outside) for block in node.blocks for x in block.nodes), 1)
        if node.op is not LOOP:
            return inside
        limit = node.operands[0]
        is_known = ir.is_counted(node) and outside.sees(limit)
        trips = ops.maximum(self[limit], 0) if is_known else ir.likely_trips(node)
        return ir.as_dim(inside * trips)

    def _in_chunks(self, plan: _Plan, count: Value, wanted: Value) -> list[Value]:
        loop, combiners = plan.trips.loop, [op for op in plan.trips.combiners if op]
        length = ops.maximum((count + wanted - 1) // wanted, NEAR if plan.alternates else 1)
        grain = ops.where(length >= 4 * GRAIN, GRAIN, ir.as_value(_smallest_grain(plan.trips)))
        length = (length + grain - 1) // grain * grain
        chunks = ops.minimum((count + length - 1) // length, MOST_CHUNKS)
        initial = self.each(loop.operands[2:])
        totals = [ops.fresh_region(ir.ArrayType(x.dtype, (MOST_CHUNKS,))) for x in initial]
        copies = {x: self._copies(x, dtype, chunks) for x, dtype in plan.private.items()}

        def chunk(number: Value) -> list[Value]:
            self.copies = {buffer: copy.row(number) for buffer, copy in copies.items()}
            for copy in self.copies.values():
                nests.store(
                    ops.WRITE, copy, fusion.arranged(ops.nothing(copy.dtype), copy.shape, ())
                )
            start, fresh = number * length, list(map(_fresh_total, combiners, initial))
            own = ops.minimum(length, count - start)
            found = ir.repeat(
                own, fresh, lambda k, *xs: self.copy_trip(loop, start + k, xs), **loop.attrs
            )
            for total, value in zip(totals, found, strict=True):
                ops.write(total.row(number), value)
            self.copies = {}
            return []

        def every_other(first: Value) -> list[Value]:
            count = (chunks + 1 - first) // 2
            return ir.repeat(count, [], lambda k: chunk(2 * k + first), **SHARED)

        def collect(number: Value, *so_far: Value) -> list[Value]:
            for buffer, copy in copies.items():
                own = copy.row(number)
                nests.store(
                    ops.ACCUMULATE, own._replace(buffer=self[buffer], offset=0), Lazy.view(own)
                )
            parts = [ops.read(total.row(number)) for total in totals]
            return [op(x, part) for op, x, part in zip(combiners, so_far, parts, strict=True)]

        if plan.alternates:
            ir.repeat(2, [], every_other, over_chunks=True, out_of_turn=True)
        else:
            ir.repeat(chunks, [], chunk, **SHARED)
        return ir.repeat(chunks, initial, collect, over_chunks=True)

    def _copies(self, buffer: Value, dtype: ir.DType, chunks: Value) -> Region:
        """No two share a line of the cache."""
        elements = self._elements(buffer, dtype)
        stride = ir.as_dim((elements * dtype.itemsize + 127) // 128 * 128)
        shape = ir.as_shape((chunks, elements))
        return Region(ops.alloc(chunks * stride), 0, shape, (stride, dtype.itemsize), dtype)


def _smallest_grain(trips: Trips) -> int:
    """Lanes gain more than threads, so a loop that may have them keeps a vector in each chunk."""
    inner = ir.loops_within(trips.loop)
    if trips.loop.attrs.get("sweeps"):
        return GRAIN
    if not all(ir.is_counted(x) and trips.loop.block.sees(x.operands[0]) for x in inner):
        return 1
    innermost = [x for x in inner if not ir.loops_within(x)]
    rows = [x for x in innermost if ir.likely_trips(x) > SHORT or x.attrs.get("registers")]
    has_lanes_inside = any(Trips(x, trips.buffers).are_independent for x in rows)
    has_lanes_inside |= any(x.attrs.get("is_axis") and ir.likely_trips(x) > SHORT for x in inner)
    return 1 if has_lanes_inside else 8 if ir.likely_trips(trips.loop) >= 32 else 4


def _fresh_total(op: ops.Elementwise, initial: Value) -> Value:
    """Only a sum or a product would change by meeting its first value twice."""
    if op is ops.multiply:
        return ir.const(1, initial.dtype)
    return ops.nothing(initial.dtype) if op is ops.add else initial
