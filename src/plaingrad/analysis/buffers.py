"""Which buffers may be the same memory, and when each is read and written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from plaingrad import ops
from plaingrad.ir import LOOP, RECURSION, Block, Function, Node, Value, flows, recurs
from plaingrad.ops import Access, Region


def is_handle(buffer: Value) -> bool:
    """Whether a branch or a loop chooses this buffer at run time."""
    assert buffer.block is not None
    return bool(buffer.node.blocks) if buffer.node else buffer.block.parent is not None


def _chooser(buffer: Value) -> Node | None:
    return (buffer.node or buffer.block.owner) if buffer.block and is_handle(buffer) else None


class Buffers:
    """Buffers that a branch or loop hands on form a family. Outside its family, and apart from
    its handles, a buffer shares memory with no other; parameters that are written included."""

    def __init__(self, function: Function) -> None:
        self._leaders: dict[Value, Value] = {}
        self._times: dict[Node, int] = {}
        self.accesses: dict[Value, list[Node]] = defaultdict(list)
        self._written: dict[Node, set[Value]] = {}
        self.families: dict[Value, list[Value]] = defaultdict(list)
        self._scan(function.body)
        for buffer in self._leaders:
            self.families[self.family(buffer)].append(buffer)
        self.returned = {self.family(value) for value in function.body.yields if value.is_buffer}
        self._aliases: dict[Value, list[Value]] = {}
        self._apart: dict[tuple[Value, Value], bool] = {}
        self._last: dict[tuple[Value, str], int] = {}

    def _scan(self, block: Block) -> set[Value]:
        written: set[Value] = set()
        for node in block.nodes:
            self._times[node] = len(self._times)
            if isinstance(node.op, Access):
                self.accesses[node.operands[0]].append(node)
                if node.op.writes:
                    self._written[node] = {node.operands[0]}
                    written.add(node.operands[0])
            if not node.blocks:
                continue
            own: set[Value] = set()
            for inner in node.blocks:
                own |= self._scan(inner)
            for source, target in flows(node):
                if source.is_buffer:
                    self._leaders.setdefault(source, source)
                    self._leaders.setdefault(target, target)
                    self._leaders[self.family(target)] = self.family(source)
            for inner_node in recurs(node) if node.op is RECURSION else ():
                # A call may write whatever the recursion writes, and so may all that holds it.
                holder: Node | None = inner_node
                while holder and holder is not node:
                    self._written[holder], holder = own, holder.block.owner
            if own:
                self._written[node] = own
                written |= own
        return written

    def family(self, buffer: Value) -> Value:
        while (leader := self._leaders.get(buffer, buffer)) is not buffer:
            self._leaders[buffer] = self._leaders[leader]
            buffer = leader
        return buffer

    def is_handed_on(self, buffer: Value) -> bool:
        return buffer in self._leaders

    def is_callers(self, buffer: Value) -> bool:
        kin = self.families.get(self.family(buffer), [buffer])
        return any(x.block is not None and x.block.parent is None and x.node is None for x in kin)

    def may_alias(self, a: Value, b: Value) -> bool:
        return a is b or (self.family(a) is self.family(b) and (is_handle(a) or is_handle(b)))

    def are_apart(self, a: Value, b: Value) -> bool:
        """Whether they differ whenever both are in use, as do buffers that a loop only swaps."""
        if (a, b) not in self._apart:
            self._apart[a, b] = self._differ(a, b, set())
        return self._apart[a, b]

    def _differ(self, a: Value, b: Value, assumed: set[tuple[Value, Value]]) -> bool:
        if not self.may_alias(a, b) or (a, b) in assumed:
            return True
        if a is b:
            return False
        assumed.add((a, b))
        old, new = sorted((a, b), key=lambda buffer: buffer.serial)
        if new.made_by(ops.ALLOC):
            return True
        owner = _chooser(new)
        if owner is None or owner.op is RECURSION:
            return False
        is_together = _chooser(old) is owner and (old.node is None) == (new.node is None)
        sources = [[s for s, target in flows(owner) if target is x] for x in (old, new)]
        olds = sources[0] if is_together else [old] * len(sources[1])
        return all(self._differ(x, y, assumed) for x, y in zip(olds, sources[1], strict=True))

    def aliases(self, buffer: Value) -> list[Value]:
        if buffer not in self._aliases:
            kin = self.families.get(self.family(buffer), [buffer])
            self._aliases[buffer] = [other for other in kin if self.may_alias(buffer, other)]
        return self._aliases[buffer]

    def written_by(self, node: Node) -> set[Value]:
        """The buffers that a node may write, also inside its blocks and under other names."""
        return {alias for buffer in self._written.get(node, ()) for alias in self.aliases(buffer)}

    def is_read(self, buffer: Value) -> bool:
        return any(self._last_time(alias, "reads") >= 0 for alias in self.aliases(buffer))

    def is_written(self, buffer: Value) -> bool:
        return any(self._last_time(alias, "writes") >= 0 for alias in self.aliases(buffer))

    def is_written_after(self, node: Node, buffer: Value) -> bool:
        return self._happens_after(node, buffer, "writes")

    def is_read_after(self, node: Node, buffer: Value) -> bool:
        return self._happens_after(node, buffer, "reads")

    def _last_time(self, buffer: Value, effect: str) -> int:
        if (buffer, effect) not in self._last:
            nodes = [node for node in self.accesses.get(buffer, ()) if getattr(node.op, effect)]
            self._last[buffer, effect] = self._times[nodes[-1]] if nodes else -1
        return self._last[buffer, effect]

    def _happens_after(self, node: Node, buffer: Value, effect: str) -> bool:
        for alias in self.aliases(buffer):
            # Each trip makes a new buffer of an allocation in the loop, unless it is handed on.
            scope = buffer.block if alias is buffer and not is_handle(buffer) else None
            if self._last_time(alias, effect) > self._horizon(node, scope):
                return True
        return False

    def _horizon(self, node: Node, scope: Block | None) -> int:
        """What stands later than this may run after `node`, since loops come round again."""
        time, block = self._times[node], node.block
        while block is not scope and block.owner is not None:
            if block.owner.op in (LOOP, RECURSION):
                time = self._times[block.owner]
            block = block.owner.block
        return time


def _reach(region: Region) -> tuple[int, int] | None:
    """How far before and after its offset a region may extend."""
    if region.is_scattered:
        return None
    low, high = 0, region.dtype.itemsize
    for dim, stride in zip(region.shape, region.strides, strict=True):
        if not isinstance(stride, int):
            return None
        span = max(ops.bounds(dim)[1] - 1, 0) * stride
        low, high = low + min(span, 0), high + max(span, 0)
    return low, high


def lie_apart(ones: Iterable[Value], others: Iterable[Value]) -> bool:
    """Whether the terms of two offsets show that they are in different arrays of a pool."""
    starts = [
        [x.node.operands for x in terms if x.node and x.node.op is ops.APART]
        for terms in (ones, others)
    ]
    if len(starts[0]) != 1 or len(starts[1]) != 1:
        return False
    return starts[1][0][0] in starts[0][0][1:]


def may_overlap(a: Region, b: Region) -> bool:
    """For two regions of one buffer."""
    if not (a.shape or b.shape) and isinstance(a.offset, int) and isinstance(b.offset, int):
        return -b.dtype.itemsize < b.offset - a.offset < a.dtype.itemsize
    if not (a.is_scattered or b.is_scattered) and lie_apart(
        ops.affine(a.offset).terms, ops.affine(b.offset).terms
    ):
        return False
    first, second = _reach(a), _reach(b)
    if first is None or second is None:
        return True
    least, most = ops.gap(b.offset, a.offset)
    return least + second[0] < first[1] and most + second[1] > first[0]
