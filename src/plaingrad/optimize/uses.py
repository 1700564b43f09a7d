"""Who uses the arrays of a block, which decides whether one is worth its memory."""

from __future__ import annotations

from collections import defaultdict

from plaingrad import ops
from plaingrad.ir import Block, Node, Value


class Uses:
    """For the arrays of one block: where each is last used, and by how many loop nests."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.users: dict[Value, list[Node]] = defaultdict(list)
        self.nests: dict[Value, set[Node]] = defaultdict(set)
        self.used: dict[Node, list[Value]] = {}
        for node in reversed(block.nodes):
            self.used[node] = [x for x in node.inputs() if x.shape]
            fuses = isinstance(node.op, ops.Elementwise) or node.op is ops.READ
            for value in self.used[node]:
                self.users[value].append(node)
                if fuses or node.op is ops.arrange:
                    self.nests[value].update(list(self.nests[node.result])[:2])
                if not fuses and not (node.op is ops.arrange and _only_adds_unit_axes(node)):
                    self.nests[value].add(node)


def _only_adds_unit_axes(node: Node) -> bool:
    kept = [axis for axis in node.attrs["axes"] if axis is not None]
    return kept == sorted(kept) and not repeats(node)


def repeats(arrangement: Node) -> bool:
    """Whether it broadcasts."""
    pairs = zip(arrangement.attrs["axes"], arrangement.result.shape, strict=True)
    return any(axis is None and dim != 1 for axis, dim in pairs)
