"""What code is likely to cost. These are guesses, on which no conclusion may rest."""

from __future__ import annotations

from plaingrad import ir, ops
from plaingrad.ir import CALL, LOOP, Node

CALL_STEPS = 25


def likely_steps(node: Node) -> int:
    """Its work, in additions."""
    if node.blocks:
        inside = max(sum(map(likely_steps, block.nodes)) for block in node.blocks)
        most = ops.bounds(node.operands[0])[1] if node.op is LOOP else 1
        return min(ir.likely_trips(node), max(most, 0)) * (1 + inside)
    if isinstance(node.op, ops.Elementwise):
        kind = node.operands[-1].dtype.kind
        return 0 if kind in "iu" else node.op.cost * (4 if kind == "c" else 1)
    return CALL_STEPS if node.op is CALL else 1
