"""Whether a value may depend on the parameters of a block that is still being staged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from plaingrad import ir, ops
from plaingrad.analysis import is_handle
from plaingrad.ir import Block, Node, Value
from plaingrad.ops.nested import DETACH


def may_depend(values: Sequence[Value], block: Block, level: int) -> bool:
    """Smoothly, that is, and as the derivative of that level sees it."""
    pending, seen = list(values), set(values)
    for value in pending:
        if not block.encloses(value.block) or not ir.is_inexact(value.dtype):
            continue
        node = value.node
        if node is None or node.blocks or node.op is ir.RECUR:
            return True
        sources = [] if node.op is DETACH and node.attrs["level"] == level else list(node.operands)
        if isinstance(node.op, ops.Access):
            buffer, open_blocks = sources[0], list(_open_blocks(block))
            # A later trip or call may read what has not been staged yet.
            if is_handle(buffer) or any(x.params and x is not block for x in open_blocks):
                return True
            sources = [store.operands[-1] for store in _stores(open_blocks, buffer)]
        elif any(x.is_buffer for x in sources) or not isinstance(node.op, ops.Primitive):
            return True
        pending += [x for x in sources if x not in seen]
        seen.update(sources)
    return False


def _open_blocks(outermost: Block) -> Iterator[Block]:
    block: Block | None = ir.current().block
    while block and outermost.encloses(block):
        yield block
        block = block.parent


def _stores(blocks: Sequence[Block], buffer: Value) -> Iterator[Node]:
    for node in (node for block in blocks for node in block.walk()):
        is_store = isinstance(node.op, ops.Access) and not node.op.gives
        if is_store and (node.operands[0] is buffer or is_handle(node.operands[0])):
            yield node
