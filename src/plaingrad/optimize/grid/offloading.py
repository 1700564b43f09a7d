"""Takes the kernels out of a function, and leaves the program that launches them.

Scalar work on the device waits. A parallel kernel repeats the little of it that it needs, and the
rest goes into one kernel of one thread, which leaves its results in cells.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, Trips
from plaingrad.analysis.alignment import Alignment
from plaingrad.analysis.loops import accesses_in
from plaingrad.ir import Block, Const, Function, Node, Rewriter, Value
from plaingrad.ops import Region
from plaingrad.optimize.grid.outlining import Outline, outline
from plaingrad.optimize.grid.placing import Placement

MOST_REPEATED = 48  # nodes of scalar work that every thread of a kernel may repeat
CELL = 8


def mark_accesses(function: Function, alignments: Mapping[int, int]) -> Function:
    """In place: those that threads may make to one place, and those that may not be aligned.
    `alignments` has what is known of the parameters, by their positions."""
    buffers, params = Buffers(function), function.body.params
    alignment = Alignment(function, buffers, {params[k]: x for k, x in alignments.items()})
    for node in function.body.walk():
        if isinstance(node.op, ops.Access) and not alignment.holds(node):
            node.attrs = node.attrs | {"unaligned": True}
        if node.attrs.get("parallel"):
            for access in _contended(Trips(node, buffers)):
                is_own = node.blocks[0].encloses(access.operands[0].block)
                access.attrs = access.attrs | {"atomic": not is_own}
    return function


def _contended(trips: Trips) -> list[Node]:
    if trips.loop.attrs.get("claims"):
        claimed = [x.operands[:2] for x in trips.accesses if x.op is ops.WRITE]
        return [x for x in trips.accesses if x.operands[:2] in claimed]
    family = trips.buffers.family
    shared = {family(a.buffer) for a, _ in trips.meetings()}
    return [x for x in trips.accesses if x.op is ops.ACCUMULATE and family(x.operands[0]) in shared]


def offload(function: Function) -> Function:
    return _Offloader(function).run(function)


class _Offloader(Rewriter):
    """`new` has the values on the host, and `cells` the scalars on the device."""

    def __init__(self, function: Function) -> None:
        super().__init__()
        self.buffers, self.placement = Buffers(function), Placement(function)
        self.cells: dict[Value, Region] = {}
        self.waiting: list[Node] = []
        self.last_uses: dict[Value, int] = {}
        self.now = self.kernels = 0

    def __getitem__(self, old: Value) -> Value:
        if type(old) is not Const and old not in self.new:
            cell = self._cell(old)
            self.new[old] = ops.FETCH(cell.buffer, cell.offset, dtype=old.dtype)
        return super().__getitem__(old)

    def _cell(self, old: Value) -> Region:
        if old not in self.cells:
            self._flush([old])
        return self.cells[old]

    def fill(self, block: Block) -> None:
        outer, builder = (self.last_uses, self.now), ir.current()
        uses = [*[node.free_values() for node in block.nodes], block.yields]
        self.last_uses = {x: k for k, used in enumerate(uses) for x in used}
        position = builder.position
        for self.now, node in enumerate(block.nodes):
            builder.position = node.position
            self.visit(node)
        builder.position, self.now = position, len(block.nodes)
        handed = [x for x, target in _handed(block) if target in self.placement.remote]
        self._flush([x for x in handed if x not in self.cells])
        self.last_uses, self.now = outer

    def visit(self, node: Node) -> None:
        if node.attrs.get("parallel"):
            self._in_parallel(node)
        elif self.placement.is_remote(node):
            self.waiting.append(node)
        elif node not in self.placement.on_host:
            if self._would_be_out_of_turn(node):
                self._flush()
            used = node.free_values()
            copier = Rewriter()
            copier.bind(used, self.each(used))
            copier.visit(node)
            self.bind(node.results, copier.each(node.results))
        else:
            if node.op is not ops.ALLOC:
                self._flush(self._sent(node))
            self.each(x for x in node.free_values() if x not in self.placement.remote)
            super().visit(node)

    def _would_be_out_of_turn(self, node: Node) -> bool:
        """Whether it may fail before an error or a write that Python would have come to first."""
        if not any(x.op is ops.CHECK for x in node.walk()):
            return False
        return any(
            x.op is ops.CHECK
            or (getattr(x.op, "writes", False) and self.buffers.is_callers(x.operands[0]))
            for x in ir.walk(self.waiting)
        )

    def _sent(self, node: Node) -> list[Value]:
        """The operands that a loop or a recursion must find in cells."""
        targets = ir.recursion_of(node).blocks[0].params if node.op is ir.RECUR else None
        pairs = zip(node.operands, targets, strict=True) if targets else ir.flows(node)
        return [
            source
            for source, target in pairs
            if target in self.placement.remote
            and source in node.operands
            and source not in self.cells
        ]

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        found: list[Value] = []
        for source, target in zip(sources, targets, strict=True):
            if target in self.placement.remote:
                cell = self._cell(source)
                found += [cell.buffer, ir.as_value(cell.offset)]
            else:
                found.append(self[source])
        # What the host has too may be wanted next in a block that does not see this cell.
        for source in sources:
            if type(source) is Const or source in self.new:
                self.cells.pop(source, None)
        return found

    def gather(self, node: Node, targets: Sequence[Value], news: Sequence[Value]) -> None:
        rest = iter(news)
        for target in targets:
            if target in self.placement.remote:
                self.cells[target] = Region(next(rest), next(rest), (), (), target.dtype)
            else:
                self.new[target] = next(rest)

    def result_types(self, node: Node) -> list[ir.Type]:
        cell: list[ir.Type] = [ir.BUFFER, ir.INDEX]
        return [t for x in node.results for t in (cell if x in self.placement.remote else [x.type])]

    def _needed(self, values: Iterable[Value], with_effects: bool) -> list[Node]:
        """The waiting nodes behind these values."""
        wanted, found = {x for x in values if x not in self.new}, []
        for node in reversed(self.waiting):
            if not wanted.isdisjoint(node.results) or (with_effects and not _is_repeatable(node)):
                found.append(node)
                wanted.update(node.free_values())
        return found[::-1]

    def _flush(self, also: Sequence[Value] = ()) -> None:
        made = [x for node in self.waiting for x in node.results]
        live = [x for x in made if self.last_uses.get(x, -1) >= self.now]
        outputs = list(dict.fromkeys([*live, *also]))
        nodes, self.waiting = self._needed(outputs, with_effects=True), []
        if not nodes and not outputs:
            return
        buffer = ops.alloc(CELL * len(outputs))
        cells = {x: Region(buffer, CELL * k, (), (), x.dtype) for k, x in enumerate(outputs)}
        self._launch(ir.as_value(1), Outline(nodes, None, cells))
        self.cells |= cells

    def _in_parallel(self, loop: Node) -> None:
        count = ops.maximum(self[loop.operands[0]], 0)
        written = self.buffers.written_by(loop)
        is_spoiled = any(x.operands[0] in written for x in accesses_in(ir.walk(self.waiting)))
        repeated = self._needed(loop.free_values(), with_effects=False)
        is_long = len(ir.walk(repeated)) > MOST_REPEATED
        if is_spoiled or is_long or not all(map(_is_repeatable, self.waiting)):
            self._flush()
            repeated = []
        self._launch(count, Outline(repeated, loop, {}))
        self.new[loop.results[0]] = count

    def _launch(self, trips: Value, plan: Outline) -> None:
        self.kernels += 1
        kernel, arguments = outline(
            f"kernel{self.kernels}", plan, self.new, self.cells, self.buffers
        )
        ir.current().emit(ops.LAUNCH, [trips, *arguments], {"kernel": kernel})


def _is_repeatable(node: Node) -> bool:
    return all(x.op.pure or x.op in (ops.READ, ir.CALL, ir.IF) for x in node.walk())


def _handed(block: Block) -> list[tuple[Value, Value]]:
    """What a block yields, and to which value."""
    owner = block.owner
    if owner is None:
        return []
    targets = block.params if owner.op is ir.LOOP else owner.results
    return list(zip(block.yields, targets, strict=True))
