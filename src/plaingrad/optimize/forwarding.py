"""Forwards what was stored to where it is read, so that pure code on arrays becomes pure IR."""

from __future__ import annotations

from dataclasses import dataclass, field

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, may_overlap
from plaingrad.ir import Block, Function, Node, Rewriter, Value
from plaingrad.ops import Access, Region

MOST_REMEMBERED = 48


def forward_stores(function: Function, arrays: bool = True) -> Function:
    """With `arrays` off, only scalars are forwarded."""
    forwarder = _Forwarder(function, arrays)
    result = forwarder.run(function)
    for block in {node.block for node in forwarder.overwritten}:
        block.nodes = [node for node in block.nodes if node not in forwarder.overwritten]
    return result


@dataclass
class _Known:
    """What is known of one buffer."""

    held: dict[Region, Value] = field(default_factory=dict)
    unread: dict[Region, Node] = field(default_factory=dict)  # stores that nothing has seen yet
    # For a buffer that started as zeros, the regions written since.
    dirty: list[Region] | None = None
    clearing: Node | None = None  # its allocation, while nothing has seen the zeros

    def copy(self) -> _Known:
        return _Known(dict(self.held), {}, None if self.dirty is None else list(self.dirty))

    def is_zero(self, region: Region) -> bool:
        return self.dirty is not None and not any(may_overlap(region, x) for x in self.dirty)

    def value_at(self, region: Region) -> Value | None:
        if region in self.held:
            return self.held[region]
        if self.is_zero(region):
            return ops.zeros(region.type)
        for other, value in self.held.items() if region.shape and not region.is_scattered else ():
            if (axes := _arrangement(other, region)) is not None:
                return ops.arrange(value, *region.shape, axes=axes)
        return None

    def remember(self, region: Region, value: Value) -> None:
        if len(self.held) >= MOST_REMEMBERED:
            del self.held[next(iter(self.held))]
        self.held[region] = value

    def forget(self, region: Region) -> None:
        self.held = {r: value for r, value in self.held.items() if not may_overlap(r, region)}
        if self.dirty is not None:
            self.dirty = [*self.dirty, region] if len(self.dirty) < MOST_REMEMBERED else None

    def observe(self) -> None:
        self.unread, self.clearing = {}, None


def _arrangement(source: Region, view: Region) -> tuple[int | None, ...] | None:
    """The axes by which `view` shows all of `source`, if it does."""
    if (source.offset, source.dtype) != (view.offset, view.dtype):
        return None
    steps = enumerate(zip(source.shape, source.strides, strict=True))
    unused = {step: axis for axis, step in steps if step[0] != 1}
    if len(unused) < sum(dim != 1 for dim in source.shape):
        return None
    axes = []
    for step in zip(view.shape, view.strides, strict=True):
        if step not in unused and step[0] != 1 and step[1] != 0:
            return None
        axes.append(unused.pop(step, None))
    return None if unused else tuple(axes)


class _Forwarder(Rewriter):
    def __init__(self, function: Function, arrays: bool) -> None:
        super().__init__()
        self.buffers, self.arrays = Buffers(function), arrays
        self.known: dict[Value, _Known] = {}
        self.outer: list[dict[Value, _Known]] = []
        self.incremented: set[Value] = set()
        self.overwritten: set[Node] = set()

    def about(self, buffer: Value) -> _Known:
        if buffer not in self.known:
            found = next((scope[buffer] for scope in reversed(self.outer) if buffer in scope), None)
            self.known[buffer] = found.copy() if found else _Known()
        return self.known[buffer]

    def fill(self, block: Block) -> None:
        self.outer.append(self.known)
        self.known = {}
        super().fill(block)
        self.known = self.outer.pop()

    def visit(self, node: Node) -> None:
        if isinstance(node.op, Access):
            self._access(node)
        elif node.blocks or node.op is ir.RECUR:
            self._control(node)
        else:
            super().visit(node)
            if node.op is ops.ALLOC and node.attrs["zeroed"] and not node.attrs["grows"]:
                self.known[node.result] = _Known(dirty=[], clearing=self[node.result].node)

    def _control(self, node: Node) -> None:
        for buffer in [x for x in node.free_values() if x.is_buffer]:
            for alias in self.buffers.aliases(buffer):
                self.about(alias).observe()
        written = self.buffers.written_by(node)
        if node.op is not ir.IF:
            self.known.update({buffer: _Known() for buffer in written})
        super().visit(node)
        self.known.update({buffer: _Known() for buffer in written})

    def _access(self, node: Node) -> None:
        old, operands = node.operands[0], self.each(node.operands)
        region = Region.of(node, operands)
        is_opaque = bool(region.type.shape) and not self.arrays
        if is_opaque or (region.is_scattered and node.op is not ops.READ):
            self._observe(old)
            if node.op is not ops.READ:
                self._forget(old, region)
            super().visit(node)
        elif node.op is ops.WRITE and (term := self._increment(node, region)) is not None:
            self._accumulate(old, region, term)
            self.about(old).remember(region, operands[-1])
            self.incremented.add(operands[-1])
        elif node.op is ops.WRITE:
            self._write(old, region, operands[-1])
        elif node.op is ops.ACCUMULATE:
            self._accumulate(old, region, operands[-1])
        else:
            self.new[node.result] = self._read(old, region)
            if node.op is ops.DRAIN:
                self._write(old, region, ops.zeros(region.type))

    def _increment(self, write: Node, region: Region) -> Value | None:
        """The term, if this is `+=` in a loop. As an accumulate it commutes with those of other
        trips, and its derivative leaves the old contents alone."""
        buffer, total = write.operands[0], self[write.operands[-1]]
        known, loops = self.about(buffer), list(ir.loops_around(write))
        if not loops or loops[0].blocks[0].encloses(buffer.block) or region in known.unread:
            return None
        # A whole array is better left as a value, unless threads are to add into it.
        if total.shape and not (
            region.repeats_nothing and any(x.attrs.get("promised") for x in loops)
        ):
            return None
        held, terms = known.held.get(region), total.made_by(ops.add) or total.made_by(ops.subtract)
        if held is None or not (held.made_by(ops.READ) or held in self.incremented) or not terms:
            return None
        if total.made_by(ops.subtract):
            return -terms[1] if terms[0] is held else None
        return terms[terms[0] is held] if held in terms else None

    def _observe(self, buffer: Value) -> None:
        for alias in self.buffers.aliases(buffer):
            self.about(alias).observe()

    def _forget(self, buffer: Value, region: Region) -> None:
        self.about(buffer).forget(region)
        self.known.update({x: _Known() for x in self.buffers.aliases(buffer) if x is not buffer})

    def _read(self, buffer: Value, region: Region) -> Value:
        known = self.about(buffer)
        value = known.value_at(region)
        if value is None:
            self._observe(buffer)
            value = ops.read(region)
            known.remember(region, value)
        return value

    def _write(self, buffer: Value, region: Region, value: Value) -> None:
        known = self.about(buffer)
        if known.held.get(region) is value:
            return
        if region in known.unread and known.unread[region].block is ir.current().block:
            self.overwritten.add(known.unread[region])
        if known.clearing and _covers(region, known.clearing):
            known.clearing.attrs = {**known.clearing.attrs, "zeroed": False}
        self._forget(buffer, region)
        ops.write(region, value)
        known.remember(region, value)
        # The caller sees its own arrays even after a failed check.
        if buffer.node and buffer.node.op is ops.ALLOC:
            known.unread[region] = ir.current().block.nodes[-1]

    def _accumulate(self, buffer: Value, region: Region, value: Value) -> None:
        known = self.about(buffer)
        if known.is_zero(region) and region.repeats_nothing:
            self._write(buffer, region, value)
        elif region in known.unread and region in known.held and region.repeats_nothing:
            self._write(buffer, region, known.held[region] + value)
        else:
            self._observe(buffer)
            self._forget(buffer, region)
            ops.accumulate(region, value)


def _covers(region: Region, allocation: Node) -> bool:
    size = ops.packed(region.shape, region.dtype.itemsize)[1]
    return size == ir.as_dim(allocation.operands[0]) and region.repeats_nothing
