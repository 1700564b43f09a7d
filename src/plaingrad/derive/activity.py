"""Which values vary with the chosen inputs. Activity belongs to memory, not to names: a buffer is
active if an active value is ever stored in it, under any name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from plaingrad import ops
from plaingrad.ir import CALL, RECUR, Function, Node, Value, flows, is_inexact, recursion_of


def active_values(function: Function, seeds: Iterable[Value]) -> set[Value]:
    feeds: dict[Value, list[Value]] = defaultdict(list)
    for node in function.body.walk():
        for source, target in _dependences(node):
            if target.is_buffer or is_inexact(target.dtype):
                feeds[source].append(target)
    active, pending = set(seeds), list(seeds)
    while pending:
        reached = [target for target in feeds.get(pending.pop(), ()) if target not in active]
        active.update(reached)
        pending += reached
    return active


def _dependences(node: Node) -> Iterable[tuple[Value, Value]]:
    op, operands = node.op, node.operands
    assert op is not CALL, "calls are inlined before they are differentiated"
    if node.blocks:
        pairs = list(flows(node))
        return pairs + [(target, source) for source, target in pairs if source.is_buffer]
    if isinstance(op, ops.Access):
        return [(operands[0], node.result) if op.gives else (operands[-1], operands[0])]
    if isinstance(op, ops.Primitive) and op.is_smooth:
        return [(operand, result) for operand in operands for result in node.results]
    return []


def touches(node: Node, active: set[Value]) -> bool:
    """Whether a node makes an active value or uses an active buffer, itself or in its blocks."""
    if any(result in active for result in node.results):
        return True
    if node.op is RECUR:
        inside = recursion_of(node).blocks[0].walk()
        return any(touches(x, active) for x in inside if not x.blocks and x.op is not RECUR)
    if node.blocks:
        return any(touches(inner, active) for block in node.blocks for inner in block.nodes)
    return bool(node.operands) and node.operands[0].is_buffer and node.operands[0] in active
