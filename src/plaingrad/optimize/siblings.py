"""Merges loops of one length, and branches on one condition, that stand in one block.

So what one loop stores the next finds in a register, or at least in the cache. A sum whose
derivative is taken meets its own way back here, and the two share all their arithmetic.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from plaingrad import ir
from plaingrad.analysis import Buffers, Trips, likely_steps
from plaingrad.analysis.dependence import meetings
from plaingrad.analysis.effects import Effects
from plaingrad.analysis.loops import are_sums
from plaingrad.ir import IF, LOOP, Block, Function, Node, Rewriter, Value

FEWEST_STEPS = 200  # of a loop that is worth merging, with all the trips of those around it
FARTHEST, MOST_PARTNERS = 300, 4  # nodes between two that merge, and tries for each
MOST_NODES, MOST_STREAMS = 1500, 24
MERGEABLE = {"independent", "is_axis", "promised", "twin", "registers", "is_users", "parallel"}


def merge_siblings(function: Function) -> Function:
    """One level of each nest."""
    buffers, orders = Buffers(function), {}

    def plan(block: Block, runs: int) -> None:
        for node in block.nodes:
            for inner in node.blocks:
                plan(inner, runs * ir.likely_trips(node))
        if sum(bool(node.blocks) for node in block.nodes) > 1:
            order = _Order(block, buffers, runs).groups
            if len(order) < len(block.nodes):
                orders[block] = order

    plan(function.body, 1)
    return _Merger(orders).run(function) if orders else function


class _Group:
    """Nodes that are to become one."""

    def __init__(self, node: Node, buffers: Buffers) -> None:
        self.members, self.effects = [node], Effects.of(node, buffers)
        self.trips = [Trips(node, buffers)] if node.op is LOOP else []
        self.has_sums = False

    @property
    def size(self) -> int:
        return sum(1 + len(trips.nodes) for trips in self.trips)

    @property
    def is_mergeable(self) -> bool:
        are_plain = all(x.loop.attrs.keys() <= MERGEABLE and x.are_independent for x in self.trips)
        return are_plain and not self.effects.is_barrier

    def is_like(self, node: Node) -> bool:
        first = self.members[0]
        is_placed_alike = bool(first.attrs.get("parallel")) == bool(node.attrs.get("parallel"))
        return first.op is node.op and first.operands[0] is node.operands[0] and is_placed_alike

    def has_twin_of(self, node: Node) -> bool:
        return any(_are_twins(member, node) for member in self.members)

    def absorb(self, other: _Group) -> None:
        self.members += other.members
        self.trips += other.trips
        self.effects.absorb(other.effects)


def _are_twins(a: Node, b: Node) -> bool:
    return a.attrs.get("twin") is not None and a.attrs["twin"] is b.attrs.get("twin")


class _Order:
    def __init__(self, block: Block, buffers: Buffers, runs: int) -> None:
        self.buffers = buffers
        self.groups: list[_Group] = []
        for node in block.nodes:
            group = _Group(node, buffers)
            if not (_is_worth_merging(node, runs) and self._place(group)):
                self.groups.append(group)

    def _place(self, new: _Group) -> bool:
        node = new.members[0]
        if not new.is_mergeable:
            return False
        near = reversed(range(max(len(self.groups) - FARTHEST, 0), len(self.groups)))
        alike = (k for k in near if self.groups[k].is_like(node))
        partners = (k for k in alike if self.groups[k].is_mergeable and _gains(self.groups[k], new))
        return any(self._join(k, new) for k in itertools.islice(partners, MOST_PARTNERS))

    def _join(self, k: int, new: _Group) -> bool:
        """What stands between them goes before both, unless it has to follow the first."""
        old = self.groups[k]
        # The way back needs no checks but those of its own first way.
        has_own_guards, leaders = old.has_twin_of(new.members[0]), Effects()
        leaders.absorb(old.effects)
        before: list[_Group] = []
        after: list[_Group] = []
        for between in self.groups[k + 1 :]:
            if not between.effects.must_follow(leaders):
                before.append(between)
            elif new.effects.must_follow(between.effects, has_own_guards):
                return False
            else:
                after.append(between)
                leaders.absorb(between.effects)
        if not self._may_merge(old, new):
            return False
        old.absorb(new)
        self.groups[k:] = [*before, old, *after]
        return True

    def _may_merge(self, old: _Group, new: _Group) -> bool:
        if not new.trips:
            return True
        (later,), ahead, behind = new.trips, old.effects, new.effects
        if not ahead.makes.isdisjoint(behind.uses) or (behind.can_fail and ahead.is_seen):
            return False
        for trips in old.trips:
            if trips.can_fail and (behind.is_seen or not _are_twins(trips.loop, later.loop)):
                return False
        shared = (ahead.written & behind.touches.keys()) | (behind.written & ahead.touches.keys())
        count, second = later.count, later.footprint(shared)
        pairs = (
            pair
            for first in (trips.footprint(shared) for trips in old.trips)
            for distance in ((1, count - 1), (1 - count, -1))
            for pair in meetings(first, second, [count], [distance], self.buffers)
        )
        for pair in pairs:
            if not are_sums(*pair):
                return False
            old.has_sums = True
        return True


def _is_worth_merging(node: Node, runs: int) -> bool:
    if node.op is not IF and node.op is not LOOP:
        return False
    return runs * likely_steps(node) >= FEWEST_STEPS


def _gains(old: _Group, new: _Group) -> bool:
    """They have memory in common, and together do not crowd the registers or the cache."""
    if not new.trips or old.has_twin_of(new.members[0]):
        return True
    ours, theirs = old.effects.touches.keys(), new.effects.touches.keys()
    fits = len(ours | theirs) <= MOST_STREAMS and old.size + new.size <= MOST_NODES
    return fits and not ours.isdisjoint(theirs)


class _Merger(Rewriter):
    def __init__(self, orders: dict[Block, list[_Group]]) -> None:
        super().__init__()
        self.orders = orders

    def fill(self, block: Block) -> None:
        if block not in self.orders:
            super().fill(block)
            return
        builder = ir.current()
        position = builder.position
        for group in self.orders[block]:
            first = group.members[0]
            places = [node.position for node in group.members if node.position]
            builder.position = min(places, key=lambda x: x.role == "way back", default=None)
            if len(group.members) == 1:
                self.visit(first)
            elif first.op is IF:
                self._branches(group.members)
            else:
                self._loops(group.members, _marks(group))
        builder.position = position

    def _branches(self, members: Sequence[Node]) -> None:
        results = [x for node in members for x in node.results]

        def arm(k: int) -> list[Value]:
            for node in members:
                self.fill(node.blocks[k])
                self.bind(node.results, self.each(node.blocks[k].yields))
            return self.each(results)

        condition = self[members[0].operands[0]]
        self.bind(results, ir.branch(condition, lambda: arm(0), lambda: arm(1), **members[0].attrs))

    def _loops(self, members: Sequence[Node], marks: ir.LoopMarks) -> None:
        def step(index: Value, *carried: Value) -> list[Value]:
            remaining, following = iter(carried), [ir.as_value(ir.TRUE)]
            for node in members:
                following += self.copy_trip(
                    node, index, itertools.islice(remaining, len(node.results) - 1)
                )
            return following

        initial = self.each(x for node in members for x in node.operands[2:])
        count, *found = ir.loop(self[members[0].operands[0]], ir.TRUE, initial, step, **marks)
        self.bind([x for node in members for x in node.results[1:]], found)
        self.new |= {node.results[0]: count for node in members}


def _marks(group: _Group) -> ir.LoopMarks:
    """A member with no promise was proved independent, and so was every pair of members."""
    each = [node.attrs for node in group.members]
    return {
        "independent": not group.has_sums and not any(any(x.meetings()) for x in group.trips),
        "is_axis": all(attrs.get("is_axis") for attrs in each),
        "promised": any(attrs.get("promised") for attrs in each),
        "parallel": all(attrs.get("parallel") for attrs in each),
        "registers": max(attrs.get("registers", 0) for attrs in each),
    }
