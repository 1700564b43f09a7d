"""Makes a function of one thread of a kernel, and finds it the memory that it needs.

A small array is on the thread's stack. Any other is cut from the thread's room, and a list that
outlives the kernel grows within a quota. When either runs out, the launch is made again with more.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.analysis.alignment import WIDEST
from plaingrad.analysis.loops import accesses_in
from plaingrad.analysis.polynomials import polynomial, terms_of
from plaingrad.ir import Block, Const, Dim, Node, Rewriter, Value
from plaingrad.ops import Growth, Kernel, Region
from plaingrad.optimize.grid.chains import pieces_of

LARGEST_ON_STACK, STACK_BUDGET = 512, 2048  # a GPU sets this aside for every thread that it holds
# Its details are the number of the growth, or -1 for the room, and the bytes that were wanted.
OUT_OF_ROOM = ops.Failure(MemoryError, "out_of_room")


class Outline(NamedTuple):
    """A thread runs `nodes`, and then either a trip of `loop` or the stores to `outputs`."""

    nodes: Sequence[Node]
    loop: Node | None
    outputs: Mapping[Value, Region]


def outline(
    name: str,
    plan: Outline,
    host: Mapping[Value, Value],
    cells: Mapping[Value, Region],
    buffers: Buffers,
) -> tuple[Kernel, list[Value]]:
    """Also gives the arguments. All that the kernel uses is in `host` or in `cells`."""
    with ir.building(name) as function:
        outliner = _Outliner(Kernel(function, plan.loop is not None), plan, buffers)
        outliner.bring(host, cells)
        outliner.emit()
    return outliner.kernel, list(outliner.params)


class _Span:
    """Two offsets, of which the first moves up to the second."""

    def __init__(self, number: int) -> None:
        self.number, self.cell = number, ops.fresh_region(ir.ArrayType(ir.INT64, (3,)))
        self.start, self.cursor, self.size = map(self.cell.row, range(3))

    def open(self, start: Dim, size: Dim) -> None:
        for place, value in (self.start, start), (self.cursor, start), (self.size, size):
            ops.write(place, ir.as_value(value))

    def take(self, size: Value) -> Value:
        at = ops.read(self.cursor)
        used = at - ops.read(self.start)
        fits = (size >= 0) & (size <= ops.read(self.size) - used)
        ops.check_that(fits, OUT_OF_ROOM, [self.number, used + size])
        ops.write(self.cursor, at + size)
        return at


class _Outliner(Rewriter):
    def __init__(self, kernel: Kernel, plan: Outline, buffers: Buffers) -> None:
        super().__init__()
        self.kernel, self.plan, self.buffers, self.top = kernel, plan, buffers, kernel.function.body
        self.thread, self.threads, self.trips = (self.top.add_param(ir.INDEX) for _ in range(3))
        self.roots = [*plan.nodes, *filter(None, [plan.loop])]
        self.nodes = ir.walk(self.roots)
        self.params: dict[Value, Value] = {}  # for each value of the host
        self.lists: dict[Value, _Span] = {}  # the thread's own, within its room
        self.growths: dict[Value, _Span] = {}
        self.in_room, stack = set[Node](), 0
        for node in [x for x in self.nodes if x.op is ops.ALLOC]:
            size = ir.as_dim(node.operands[0])
            is_plain = node.result.type == ir.BUFFER and not buffers.is_handed_on(node.result)
            if (
                is_plain
                and isinstance(size, int)
                and 0 <= size <= min(LARGEST_ON_STACK, STACK_BUDGET - stack)
            ):
                stack += size
            else:
                self.in_room.add(node)

    def _param(self, value: Dim) -> Value:
        if not isinstance(value, Value) or isinstance(value, Const):
            return ir.as_value(value)
        if value not in self.params:
            self.params[value] = self.top.add_param(value.type)
        return self.params[value]

    def _in_kernel(self, cell: Region) -> Region:
        return cell._replace(buffer=self._param(cell.buffer), offset=self._param(cell.offset))

    def bring(self, host: Mapping[Value, Value], cells: Mapping[Value, Region]) -> None:
        made = {x for node in self.roots for x in node.results}
        used = [*[x for node in self.roots for x in node.free_values()], *self.plan.outputs]
        outer = [x for x in dict.fromkeys(used) if x not in made and not isinstance(x, Const)]
        for old in outer:
            self.new[old] = (
                self._param(host[old]) if old in host else ops.read(self._in_kernel(cells[old]))
            )
        self.outputs = {x: self._in_kernel(cell) for x, cell in self.plan.outputs.items()}
        places = {param: k for k, param in enumerate(self.params.values())}
        shared = {x: places[self.new[x]] for x in outer if x.is_buffer}
        self._describe(shared)

    def _describe(self, shared: Mapping[Value, int]) -> None:
        kernel, buffers, accesses = self.kernel, self.buffers, list(accesses_in(self.nodes))
        groups: dict[frozenset[Block], int] = {}
        for buffer, place in shared.items():
            if not any(x is not buffer and buffers.may_alias(x, buffer) for x in shared):
                kernel.unaliased.add(place)
            kinds = {x.op for x in accesses if buffers.may_alias(x.operands[0], buffer)}
            if not (kinds <= {ops.READ} or kinds == {ops.WRITE}):
                kernel.updated.append(place)
            if extends := [x for x in self.nodes if x.op is ops.EXTEND and x.operands[0] is buffer]:
                unit = math.gcd(
                    *[w for x in extends for _, w in terms_of(polynomial(x.operands[1]))]
                )
                group = groups.setdefault(frozenset(x.block for x in extends), len(groups))
                self.growths[buffer] = _Span(len(kernel.growths))
                kernel.growths.append(Growth(place, unit or 1, group))
        kernel.is_open = bool(self.in_room or self.growths)

    def emit(self) -> None:
        if self.kernel.is_open:
            self.rooms, size = self.top.add_param(ir.BUFFER), self.top.add_param(ir.INDEX)
            self.room = _Span(-1)
            self.room.open(self.thread * size, size)
        self.quotas = [
            (self.top.add_param(ir.INDEX), self.top.add_param(ir.INDEX)) for _ in self.growths
        ]
        self._open_quotas(0)
        for node in self.plan.nodes:
            ir.current().position = node.position
            self.visit(node)
        if self.plan.loop is None:
            for old, cell in self.outputs.items():
                ops.write(cell, self[old])
            # The room is no longer needed, and so can tell how far each list has grown.
            for k, span in enumerate(self.growths.values()):
                ops.write(Region(self.rooms, 8 * k, (), (), ir.INT64), ops.read(span.cursor))
        elif self.kernel.is_open:
            count = pieces_of(self.trips - self.thread, self.threads)
            ir.each(count, lambda k: self._trip(self.thread + k * self.threads))
        else:
            self._trip(self.thread)

    def _open_quotas(self, trip: Dim) -> None:
        for span, (start, size) in zip(self.growths.values(), self.quotas, strict=True):
            span.open(start + trip * size, size)

    def _trip(self, index: Value) -> None:
        assert self.plan.loop is not None
        self._open_quotas(index)
        self.copy_trip(self.plan.loop, index, [])

    def fill(self, block: Block) -> None:
        """A trip gives back the room that it took, unless something in that lives on."""
        is_trip = block.trip_limit is not None and bool(self.in_room)
        if not is_trip or (block.owner is not self.plan.loop and self._leaves_memory(block)):
            super().fill(block)
            return
        before = ops.read(self.room.cursor)
        super().fill(block)
        ops.write(self.room.cursor, before)

    def _leaves_memory(self, block: Block) -> bool:
        grown = [x.operands[0] for x in block.walk() if x.op is ops.EXTEND]
        return any(x in self.lists and not block.encloses(x.block) for x in grown) or any(
            x.is_buffer for x in block.yields
        )

    def __getitem__(self, old: Value) -> Value:
        if old in self.lists:
            return ops.WINDOW(self.rooms, ops.read(self.lists[old].start))
        return super().__getitem__(old)

    def visit(self, node: Node) -> None:
        if node in self.in_room and node.attrs["grows"]:
            self.lists[node.result] = _Span(-1)
            self.lists[node.result].open(0, 0)
        elif node in self.in_room:
            size = self[node.operands[0]]
            start = self.room.take(_rounded(size))
            self.new[node.result] = ops.WINDOW(self.rooms, start)
            self._clear(node, self[node.result], 0, size)
        elif node.op is ops.EXTEND:
            buffer, size = node.operands[0], self[node.operands[1]]
            span = self.growths.get(buffer)
            self.new[node.result] = (
                span.take(size) if span else self._extend(self.lists[buffer], size)
            )
            self._clear(node, self[buffer], self[node.result], size)
        else:
            super().visit(node)

    def _extend(self, own: _Span, size: Value) -> Value:
        start, capacity = ops.read(own.start), ops.read(own.size)
        used = ops.read(own.cursor) - start

        def move() -> list[Value]:
            wanted = _rounded(ops.maximum(2 * capacity, used + size))
            old, new = (
                Region(self.rooms, x, (used,), (1,), ir.BYTE)
                for x in (start, self.room.take(wanted))
            )
            ir.each(used, lambda k: ops.write(new.row(k), ops.read(old.row(k))))
            own.open(new.offset, wanted)
            return []

        ir.branch(size > capacity - used, move, list)
        ops.write(own.cursor, ops.read(own.start) + used + size)
        return used

    def _clear(self, node: Node, buffer: Value, start: Dim, size: Value) -> None:
        if node.attrs["zeroed"]:
            dtype = ir.INT64 if node.op is ops.ALLOC else ir.BYTE
            words = Region(buffer, start, (size,), (dtype.itemsize,), dtype)
            ir.each(
                pieces_of(size, dtype.itemsize),
                lambda k: ops.write(words.row(k), ir.const(0, dtype)),
            )


def _rounded(size: Value) -> Value:
    return pieces_of(size, WIDEST) * WIDEST
