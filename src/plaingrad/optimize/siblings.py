"""Merges loops of one length, and branches on one condition, that stand in one block.

So what one loop stores the next finds in a register, or at least in the cache. A sum whose
derivative is taken meets its own way back here, and the two share all their arithmetic.
"""

from __future__ import annotations

import copy
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, Trips, likely_steps
from plaingrad.analysis.dependence import meetings
from plaingrad.analysis.loops import are_sums, is_callers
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
    """Nodes that are to become one, and what ties them to the others of their block."""

    def __init__(self, node: Node, buffers: Buffers) -> None:
        inside = [node, *[x for block in node.blocks for x in block.walk()]]
        self.members, self.size = [node], len(inside)
        self.uses = set(node.free_values() if node.blocks else node.operands)
        self.makes = set(node.results)
        self.touches: dict[Value, set[ir.Op]] = defaultdict(set)
        for each in inside:
            if isinstance(each.op, ops.Access) or each.op is ops.EXTEND:
                self.touches[buffers.family(each.operands[0])].add(each.op)
                for factor in ops.factors(each):
                    self.touches[buffers.family(factor.buffer)].add(ops.READ)
        self.written = {family for family, how in self.touches.items() if how != {ops.READ}}
        is_call = any(x.op in (ops.EXCHANGE, ir.RECUR, ir.RECURSION) for x in inside)
        self.is_barrier = is_call or any(x.is_buffer for x in node.results if node.blocks)
        self.can_fail = is_call or any(x.op is ops.CHECK for x in inside)
        self.is_seen = self.can_fail or any(is_callers(x, buffers) for x in self.written)
        # A check may guard any later access, and a size that could be absurd.
        least, most = ops.bounds(node.operands[0]) if node.op is ops.ALLOC else (-1, 0)
        self.is_guarded = not node.op.pure and not 0 <= least <= most < 2**60
        self.trips = [Trips(node, buffers)] if node.op is LOOP else []
        self.has_sums = False

    @property
    def is_mergeable(self) -> bool:
        are_plain = all(x.loop.attrs.keys() <= MERGEABLE and x.are_independent for x in self.trips)
        return are_plain and not self.is_barrier

    def copy(self) -> _Group:
        twin = copy.copy(self)
        twin.members, twin.trips = list(self.members), list(self.trips)
        twin.uses, twin.makes, twin.written = set(self.uses), set(self.makes), set(self.written)
        twin.touches = defaultdict(set, {x: set(how) for x, how in self.touches.items()})
        return twin

    def clashes(self, other: _Group) -> set[Value]:
        return {
            family
            for family in filter(other.touches.__contains__, self.touches)
            if self.touches[family] | other.touches[family] not in ({ops.READ}, {ops.ACCUMULATE})
        }

    def must_follow(self, earlier: _Group, has_own_guards: bool = False) -> bool:
        if not self.uses.isdisjoint(earlier.makes):
            return True
        if self.members[0].op.pure:
            return False
        is_ordered = self.can_fail and earlier.is_seen
        is_ordered |= earlier.can_fail and (
            self.is_seen or (self.is_guarded and not has_own_guards)
        )
        return is_ordered or self.is_barrier or earlier.is_barrier or bool(self.clashes(earlier))

    def has_twin_of(self, node: Node) -> bool:
        twin = node.attrs.get("twin")
        return twin is not None and any(x.attrs.get("twin") is twin for x in self.members)

    def absorb(self, other: _Group) -> None:
        self.members += other.members
        self.trips += other.trips
        self.size += other.size
        self.uses |= other.uses
        self.makes |= other.makes
        self.written |= other.written
        for family, how in other.touches.items():
            self.touches[family] |= how
        self.can_fail |= other.can_fail
        self.is_seen |= other.is_seen
        self.is_guarded |= other.is_guarded
        self.is_barrier |= other.is_barrier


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
        firsts = ((k, self.groups[k].members[0]) for k in near)
        alike = (k for k, x in firsts if x.op is node.op and x.operands[0] is node.operands[0])
        is_parallel = bool(node.attrs.get("parallel"))
        alike = (
            k for k in alike if bool(self.groups[k].members[0].attrs.get("parallel")) == is_parallel
        )
        partners = (k for k in alike if self.groups[k].is_mergeable and _gains(self.groups[k], new))
        return any(self._join(k, new) for k in itertools.islice(partners, MOST_PARTNERS))

    def _join(self, k: int, new: _Group) -> bool:
        """What stands between them goes before both, unless it has to follow the first."""
        old = self.groups[k]
        # The way back needs no checks but those of its own first way.
        has_own_guards, leaders = old.has_twin_of(new.members[0]), old.copy()
        before: list[_Group] = []
        after: list[_Group] = []
        for between in self.groups[k + 1 :]:
            if not between.must_follow(leaders):
                before.append(between)
            elif new.must_follow(between, has_own_guards):
                return False
            else:
                after.append(between)
                leaders.absorb(between)
        if not self._may_merge(old, new):
            return False
        old.absorb(new)
        self.groups[k:] = [*before, old, *after]
        return True

    def _may_merge(self, old: _Group, new: _Group) -> bool:
        if not new.trips:
            return True
        (later,), twin = new.trips, new.members[0].attrs.get("twin")
        if not old.makes.isdisjoint(new.uses) or (new.can_fail and old.is_seen):
            return False
        for trips in old.trips:
            is_twin = twin is not None and trips.loop.attrs.get("twin") is twin
            if trips.can_fail and (new.is_seen or not is_twin):
                return False
        shared = (old.written & new.touches.keys()) | (new.written & old.touches.keys())
        count, second = later.count, later.footprint(shared)
        pairs = (
            pair
            for trips in old.trips
            for distance in ((1, count - 1), (1 - count, -1))
            for pair in meetings(trips.footprint(shared), second, [count], [distance], self.buffers)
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
    streams = old.touches.keys() | new.touches.keys()
    has_common = len(streams) < len(old.touches) + len(new.touches)
    return has_common and len(streams) <= MOST_STREAMS and old.size + new.size <= MOST_NODES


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
                self._loops(group.members, _attributes(group))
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

    def _loops(self, members: Sequence[Node], attrs: dict[str, Any]) -> None:
        def step(index: Value, *carried: Value) -> list[Value]:
            remaining, following = iter(carried), [ir.as_value(ir.TRUE)]
            for body in (node.blocks[0] for node in members):
                self.bind(body.params, [index, *itertools.islice(remaining, len(body.params) - 1)])
                self.fill(body)
                following += self.each(body.yields[1:])
            return following

        initial = self.each(x for node in members for x in node.operands[2:])
        count, *found = ir.loop(self[members[0].operands[0]], ir.TRUE, initial, step, **attrs)
        self.bind([x for node in members for x in node.results[1:]], found)
        self.new |= {node.results[0]: count for node in members}


def _attributes(group: _Group) -> dict[str, Any]:
    """A member with no promise was proved independent, and so was every pair of members."""
    each = [node.attrs for node in group.members]
    return {
        "independent": not group.has_sums and not any(any(x.meetings()) for x in group.trips),
        "is_axis": all(attrs.get("is_axis") for attrs in each),
        "promised": any(attrs.get("promised") for attrs in each),
        "parallel": all(attrs.get("parallel") for attrs in each),
        "registers": max(attrs.get("registers", 0) for attrs in each),
    }
