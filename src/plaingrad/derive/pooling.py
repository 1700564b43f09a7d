"""Makes the choice of a buffer at run time into the choice of an offset.

The active buffers that a branch or loop chooses among become parts of one growing buffer. Then a
view is only integers, which a tape can keep, and each sweep can have a shadow of its own.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.derive.activity import active_values
from plaingrad.ir import Block, Function, Node, Rewriter, Value

ALIGNMENT = 32


def pool_buffers(function: Function, wrt: Collection[int] | None) -> Function:
    """No parameter may be among the buffers chosen. With no `wrt`, inactive ones are pooled too."""
    active = active_values(function, [function.body.params[k] for k in wrt or ()])
    buffers = Buffers(function)
    families = [kin for kin in buffers.families.values() if wrt is None or kin[0] in active]
    return _Pooler(families, buffers).run(function) if families else function


def _common_block(buffers: Sequence[Value]) -> Block:
    block = buffers[0].block
    while block and not all(block.encloses(buffer.block) for buffer in buffers):
        block = block.parent
    assert block is not None
    return block


class _Pooler(Rewriter):
    """In `new`, a pooled buffer stands for its offset."""

    def __init__(self, families: list[list[Value]], buffers: Buffers) -> None:
        super().__init__()
        self.buffers = buffers
        self.homes = [(_common_block(family), family) for family in families]
        self.pools: dict[Value, Value] = {}

    def fill(self, block: Block) -> None:
        for home, family in self.homes:
            if home is block:
                self.pools.update(dict.fromkeys(family, ops.alloc(0, grows=True)))
        self._tell_apart([x for x in block.params if x in self.pools])
        super().fill(block)

    def _tell_apart(self, carried: list[Value]) -> None:
        """As offsets, the arrays that a loop swaps would no longer be known to differ."""
        starts = {x: self[x] for x in carried}
        for x in carried:
            kin = [y for y in carried if self.pools[y] is self.pools[x]]
            if others := [starts[y] for y in kin if self.buffers.are_apart(x, y)]:
                self.new[x] = ops.APART(starts[x], *others)

    def visit(self, node: Node) -> None:
        if node.op is ops.ALLOC and node.result in self.pools:
            size = (self[node.operands[0]] + (ALIGNMENT - 1)) // ALIGNMENT * ALIGNMENT
            self.new[node.result] = ops.extend(self.pools[node.result], size, node.attrs["zeroed"])
        elif not node.blocks and node.operands and node.operands[0] in self.pools:
            start, *rest = self.each(node.operands)
            rest[:1] = [start + offset for offset in rest[:1]]
            self.bind(node.results, ir.emit_like(node, [self.pools[node.operands[0]], *rest]))
        else:
            super().visit(node)
