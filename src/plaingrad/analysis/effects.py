"""What ties some nodes to the others of their block, so that they cannot change places."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from plaingrad import ir, ops
from plaingrad.analysis.buffers import Buffers
from plaingrad.ir import Node, Value


@dataclass
class Effects:
    uses: set[Value] = field(default_factory=set)
    makes: set[Value] = field(default_factory=set)
    # How each family of buffers is touched.
    touches: dict[Value, set[ir.Op]] = field(default_factory=lambda: defaultdict(set))
    is_pure: bool = True
    is_barrier: bool = False  # nothing impure may pass it
    can_fail: bool = False
    is_seen: bool = False  # by the caller, after an error
    is_guarded: bool = False  # it may rely on an earlier check

    @staticmethod
    def of(node: Node, buffers: Buffers) -> Effects:
        own, inside = (
            Effects(set(node.inputs()), set(node.results), is_pure=node.op.pure),
            node.walk(),
        )
        for each in inside:
            if isinstance(each.op, ops.Access) or each.op is ops.EXTEND:
                own.touches[buffers.family(each.operands[0])].add(each.op)
                for factor in ops.factors(each):
                    own.touches[buffers.family(factor.buffer)].add(ops.READ)
        is_call = any(x.op in (ops.EXCHANGE, ir.RECUR, ir.RECURSION) for x in inside)
        own.is_barrier = is_call or any(x.is_buffer for x in node.results if node.blocks)
        own.can_fail = is_call or any(x.op is ops.CHECK for x in inside)
        own.is_seen = own.can_fail or any(map(buffers.is_callers, own.written))
        # A check may guard any later access, and a size that could be absurd.
        least, most = ops.bounds(node.operands[0]) if node.op is ops.ALLOC else (-1, 0)
        own.is_guarded = not node.op.pure and not 0 <= least <= most < 2**60
        return own

    @property
    def written(self) -> set[Value]:
        return {family for family, how in self.touches.items() if how != {ops.READ}}

    def absorb(self, other: Effects) -> None:
        self.uses |= other.uses
        self.makes |= other.makes
        for family, how in other.touches.items():
            self.touches[family] |= how
        self.is_pure &= other.is_pure
        self.is_barrier |= other.is_barrier
        self.can_fail |= other.can_fail
        self.is_seen |= other.is_seen
        self.is_guarded |= other.is_guarded

    def must_follow(self, earlier: Effects, has_own_guards: bool = False) -> bool:
        if not self.uses.isdisjoint(earlier.makes):
            return True
        if self.is_pure:
            return False
        is_ordered = self.can_fail and earlier.is_seen
        is_ordered |= earlier.can_fail and (
            self.is_seen or (self.is_guarded and not has_own_guards)
        )
        return is_ordered or self.is_barrier or earlier.is_barrier or self._clashes(earlier)

    def _clashes(self, other: Effects) -> bool:
        return any(
            self.touches[family] | other.touches[family] not in ({ops.READ}, {ops.ACCUMULATE})
            for family in filter(other.touches.__contains__, self.touches)
        )
