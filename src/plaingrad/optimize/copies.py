"""Removes copies of whole buffers, where nothing could tell the copy from its source."""

from __future__ import annotations

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.analysis.polynomials import polynomial
from plaingrad.ir import Function, Node, Rewriter, Value
from plaingrad.ops import Region


def elide_copies(function: Function) -> Function:
    """A chain of copies loses one link in each round, since each link is judged by itself."""
    while stores := list(filter(_fills_with_copy, function.body.walk())):
        buffers, elided, changed = Buffers(function), set[Node](), set[Value]()
        for store in stores:
            copy, source = store.operands[0], _read_of(store).operands[0]
            is_first = not buffers.is_handed_on(copy) and buffers.accesses[copy][0] is store
            is_free = is_first and changed.isdisjoint((copy, source))
            if is_free and (_stays_equal(store, buffers) or _can_take_over(store, buffers)):
                elided.add(store)
                changed |= {copy, source}
        if not elided:
            break
        function = _Elider(elided).run(function)
    return function


def _read_of(store: Node) -> Node:
    node = store.operands[-1].node
    assert node is not None
    return node


def _fills_with_copy(node: Node) -> bool:
    if node.op is not ops.WRITE or not node.operands[-1].shape:
        return False
    allocation = node.operands[0].node
    if not node.operands[-1].made_by(ops.READ) or not allocation or allocation.op is not ops.ALLOC:
        return False
    target, source = Region.of(node), Region.of(_read_of(node))
    is_local = allocation.block is node.block is _read_of(node).block
    is_alike = target[2:] == source[2:] and not source.is_scattered
    return (
        is_local and is_alike and source.buffer is not target.buffer and _fills(target, allocation)
    )


def _fills(region: Region, allocation: Node) -> bool:
    """Whether it is all of a buffer that does not grow. This may not emit, so it uses algebra."""
    axes = [axis for axis in zip(region.shape, region.strides, strict=True) if axis[0] != 1]
    covered = polynomial(region.dtype.itemsize)
    while axis := next((axis for axis in axes if polynomial(axis[1]) == covered), None):
        axes.remove(axis)
        covered = covered * polynomial(axis[0])
    is_dense = region.offset == 0 and not axes and not allocation.attrs["grows"]
    return is_dense and covered == polynomial(allocation.operands[0])


def _stays_equal(store: Node, buffers: Buffers) -> bool:
    """Neither is written for as long as the copy is in use."""
    copy, read, nodes = store.operands[0], _read_of(store), store.block.nodes
    if copy in buffers.returned or buffers.is_written_after(store, copy):
        return False
    last = buffers.accesses[copy][-1].holder_in(store.block)
    between = nodes[nodes.index(read) : nodes.index(last) + 1]
    return not any(read.operands[0] in buffers.written_by(node) for node in between)


def _can_take_over(store: Node, buffers: Buffers) -> bool:
    """The source is our own, and is never used again."""
    read = _read_of(store)
    source = read.operands[0]
    allocation = source.node
    if not allocation or allocation.op is not ops.ALLOC or allocation.block is not store.block:
        return False
    is_private = not buffers.is_handed_on(source) and source not in buffers.returned
    return (
        is_private and _fills(Region.of(read), allocation) and buffers.accesses[source][-1] is read
    )


class _Elider(Rewriter):
    def __init__(self, stores: set[Node]) -> None:
        super().__init__()
        self.stores = stores
        self.copies = {store.operands[0] for store in stores}
        self.starts: dict[Value, Value] = {}  # of each copy in its source

    def visit(self, node: Node) -> None:
        first = node.operands[0] if node.operands else None
        if node in self.stores:
            source, start = _read_of(node).operands[:2]
            self.new[node.operands[0]] = self[source]
            self.starts[node.operands[0]] = self[start]
        elif isinstance(node.op, ops.Access) and first in self.starts:
            buffer, offset, *rest = self.each(node.operands)
            self.bind(
                node.results,
                ir.emit_like(node, [buffer, offset + self.starts[node.operands[0]], *rest]),
            )
        elif node.op is not ops.SIZED or first not in self.copies:
            super().visit(node)
