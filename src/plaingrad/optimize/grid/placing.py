"""Which scalars the host computes, and which stay on the device."""

from __future__ import annotations

from collections import defaultdict

from plaingrad import ir, ops
from plaingrad.ir import IF, LOOP, Block, Function, Node, Value
from plaingrad.optimize.grid.spreading import needs_host


def is_steered(node: Node) -> bool:
    """Whether the host must run this branch or loop, to launch what is in it or to know which
    buffers it chooses."""
    if node.attrs.get("parallel"):
        return False
    if node.op is ir.RECURSION or any(x.is_buffer for x in node.results):
        return True
    return any(
        x.attrs.get("parallel") or needs_host(x) or (x.blocks and is_steered(x))
        for block in node.blocks
        for x in block.nodes
    )


def _only_computes(node: Node) -> bool:
    return all(x.op.pure or x.op is IF or x.op is ops.CHECK for x in node.walk())


class Placement:
    """A scalar that comes from the device's memory stays there, and so does what is made of it.
    Only those that the host must know are `fetched`: conditions, lengths and offsets."""

    def __init__(self, function: Function) -> None:
        self.on_host: set[Node] = set()  # whatever their operands
        self._others: list[Node] = []
        self._sources: dict[Value, list[Value]] = defaultdict(list)
        needed = list(function.body.yields)
        self._sort(function.body, needed)
        self.fetched = self._behind(needed)
        self.remote: set[Value] = set()
        while self._spread():
            pass

    def _sort(self, block: Block, needed: list[Value]) -> None:
        for node in block.nodes:
            is_whole = any(x.shape for x in (*node.operands, *node.results))
            if node.blocks and is_steered(node):
                self.on_host.add(node)
                needed += node.operands[: 2 if node.op is LOOP else node.op is IF]
                needed += node.blocks[0].yields[: node.op is LOOP]
                for source, target in ir.flows(node):
                    self._sources[target].append(source)
                for inner in node.blocks:
                    self._sort(inner, needed)
            elif is_whole or needs_host(node) or node.op in (ops.ALLOC, ops.EXTEND):
                self.on_host.add(node)
                needed += node.operands if node.op is not ir.RECUR else ()
            else:
                self._others.append(node)
                needed += node.operands[: bool(node.attrs.get("parallel"))]

    def _behind(self, needed: list[Value]) -> set[Value]:
        """One length is fetched once, and the host works out the sizes that follow from it."""
        found: set[Value] = set()
        for value in needed:
            if value not in found:
                found.add(value)
                needed += self._sources.get(value, ())
                node = value.node
                if node and node.op.pure and all(x.dtype.kind in "iu" for x in node.operands):
                    needed += node.operands
        return found

    def is_remote(self, node: Node) -> bool:
        """For a node of a block that the host runs."""
        if node in self.on_host:
            return False
        return not _only_computes(node) or not self.remote.isdisjoint(node.free_values())

    def _spread(self) -> bool:
        before = len(self.remote)
        for node in self._others:
            if self.is_remote(node):
                self.remote.update(x for x in node.results if x not in self.fetched)
                self.remote.difference_update(node.results[: bool(node.attrs.get("parallel"))])
        for target, sources in self._sources.items():
            if target not in self.fetched and not self.remote.isdisjoint(sources):
                self.remote.add(target)
        return len(self.remote) > before
