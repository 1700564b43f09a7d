"""Turns buffers that are only touched at fixed places into SSA values."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.ir import IF, Block, Const, DType, Function, Node, Rewriter, Value
from plaingrad.ops import Region

MOST_CELLS = 64
Place = tuple[int, DType]
Cell = tuple[Value, int]


def promote(function: Function) -> Function:
    buffers = Buffers(function)
    found = {buffer: _places(buffer, buffers) for buffer in list(buffers.accesses)}
    places = {buffer: places for buffer, places in found.items() if places}
    return _Promoter(buffers, places).run(function) if places else function


def _size(buffer: Value) -> int:
    """The bytes that are sure to be there."""
    if allocation := buffer.made_by(ops.ALLOC):
        is_known = isinstance(allocation[0], Const) and buffer.type == ir.BUFFER
        return ops.bounds(allocation[0])[0] if is_known else 0
    return buffer.limits[0] if buffer.limits else 0


def _is_shared_by_calls(buffer: Value, access: Node) -> bool:
    owner = access.block.owner
    while owner and not owner.blocks[0].encloses(buffer.block):
        if owner.op is ir.RECURSION:
            return True
        owner = owner.block.owner
    return False


def _only_passes_through(buffer: Value, buffers: Buffers) -> bool:
    """As promotion leaves a parameter or a result: read or written, outside all control flow."""
    op = ops.WRITE if buffer.node else ops.READ
    return all(node.op is op and not node.block.parent for node in buffers.accesses[buffer])


def _places(buffer: Value, buffers: Buffers) -> list[Place] | None:
    if buffers.is_handed_on(buffer) or (buffer.node is None and buffers.is_written(buffer)):
        return None
    places: set[Place] = set()
    for node in buffers.accesses[buffer]:
        region = Region.of(node)
        if region.shape or not isinstance(region.offset, int) or _is_shared_by_calls(buffer, node):
            return None
        places.add((region.offset, region.dtype))
    if len(places) == len(buffers.accesses[buffer]) and _only_passes_through(buffer, buffers):
        return None
    ordered = sorted(places, key=lambda place: place[0])
    edges = [
        0,
        *[edge for at, dtype in ordered for edge in (at, at + dtype.itemsize)],
        _size(buffer),
    ]
    are_apart = all(a <= b for a, b in itertools.pairwise(edges))
    return ordered if are_apart and len(ordered) <= MOST_CELLS else None


class _Promoter(Rewriter):
    def __init__(self, buffers: Buffers, places: dict[Value, list[Place]]) -> None:
        super().__init__()
        self.buffers, self.places = buffers, places
        self.state: dict[Cell, Value] = {}
        self.threaded: dict[Node, dict[Cell, Value]] = {}  # with their values on entry

    def _regions(self, buffer: Value) -> list[tuple[Cell, Region]]:
        places = self.places.get(buffer, [])
        return [((buffer, at), Region(self[buffer], at, (), (), dtype)) for at, dtype in places]

    def start(self, old: Block, new: Block) -> None:
        super().start(old, new)
        self.state = {cell: ops.read(at) for x in old.params for cell, at in self._regions(x)}

    def finish(self, old: Block) -> Sequence[Value]:
        for buffer in dict.fromkeys(x for x in old.yields if x.node):
            for cell, region in self._regions(buffer):
                ops.write(region, self.state[cell])
        return super().finish(old)

    def visit(self, node: Node) -> None:
        if isinstance(node.op, ops.Access) and node.operands[0] in self.places:
            self._access(node)
            return
        if node.op in (ir.RECURSION, ir.RECUR):
            self.threaded[node] = {}
        elif node.blocks:
            written = sorted(self.buffers.written_by(node), key=lambda buffer: buffer.serial)
            cells = [
                (x, at) for x in written if node.block.sees(x) for at, _ in self.places.get(x, [])
            ]
            # A call of a recursion counts as writing even the buffers that are yet to be made.
            self.threaded[node] = {cell: self.state[cell] for cell in cells if cell in self.state}
        super().visit(node)
        if node.op is ops.ALLOC:
            self.state |= {cell: ops.zeros(at.type) for cell, at in self._regions(node.result)}

    def _access(self, node: Node) -> None:
        cell = node.operands[0], ops.bounds(node.operands[1])[0]
        old = self.state[cell]
        if node.results:
            self.new[node.result] = old
        if node.op is ops.DRAIN:
            self.state[cell] = ops.zeros(old.type)
        elif node.op is not ops.READ:
            value = self[node.operands[-1]]
            is_first = node.op is ops.WRITE or ops.is_constant(old, 0)
            self.state[cell] = value if is_first else old + value

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        values = [*self.each(sources), *[self.state[cell] for cell in self.threaded[node]]]
        if node.op is IF:
            self.state |= self.threaded[node]
        return values

    def gather(self, node: Node, targets: Sequence[Value], news: Sequence[Value]) -> None:
        self.bind(targets, news[: len(targets)])
        self.state |= dict(zip(self.threaded[node], news[len(targets) :], strict=True))
