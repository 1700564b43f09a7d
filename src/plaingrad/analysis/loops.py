"""Whether the trips of a loop may run in any order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from plaingrad import ir, ops
from plaingrad.analysis.buffers import Buffers
from plaingrad.analysis.dependence import Footprint, Pattern, footprint, meetings
from plaingrad.analysis.polynomials import Integer, polynomial
from plaingrad.ir import IF, LOOP, Node, Value

COMBINERS = (ops.add, ops.multiply, ops.maximum, ops.minimum, ops.bitwise_and, ops.bitwise_or)


def accesses_in(nodes: Iterable[Node]) -> Iterator[Node]:
    return (node for node in nodes if isinstance(node.op, ops.Access))


def are_sums(a: Pattern, b: Pattern) -> bool:
    return a.op is ops.ACCUMULATE and b.op is ops.ACCUMULATE


def _may_sum(accesses: list[Node]) -> bool:
    stored = [node.operands[-1] for node in accesses if node.op is ops.WRITE]
    is_read = any(node.results for node in accesses)
    is_updated = is_read and not all(isinstance(value, ir.Const) for value in stored)
    return is_updated or any(node.op is ops.ACCUMULATE for node in accesses)


class Trips:
    """Facts about one loop, each worked out when it is first asked for."""

    def __init__(self, loop: Node, buffers: Buffers) -> None:
        self.loop, self.body, self.buffers = loop, loop.blocks[0], buffers
        self.nodes = list(self.body.walk())

    @cached_property
    def count(self) -> Integer:
        return polynomial(self.loop.operands[0])

    @cached_property
    def can_fail(self) -> bool:
        return any(node.op in (ops.CHECK, ops.EXCHANGE) for node in self.nodes)

    @cached_property
    def accesses(self) -> list[Node]:
        """To memory that outlives a trip."""
        return [x for x in accesses_in(self.nodes) if not self.is_local(x.operands[0])]

    def is_local(self, buffer: Value) -> bool:
        return self.body.encloses(buffer.block) and not self.buffers.is_handed_on(buffer)

    @cached_property
    def written(self) -> set[Value]:
        """As families."""
        return {self.buffers.family(x.operands[0]) for x in self.accesses if x.op is not ops.READ}

    def footprint(self, families: set[Value]) -> Footprint:
        chosen = [x for x in self.accesses if self.buffers.family(x.operands[0]) in families]
        return footprint(chosen, [self.loop])

    def meetings(self, distance: int = 1) -> Iterator[tuple[Pattern, Pattern]]:
        """Of trips that are at least this far apart."""
        if self.loop.attrs.get("independent"):
            return
        own, count = self.footprint(self.written), self.count
        for a, b in meetings(own, own, [count], [(distance, count - 1)], self.buffers):
            if self.loop.attrs.get("parallel") and not are_sums(a, b):
                continue
            if (a.is_exact and b.is_exact) or self.buffers.family(a.buffer) not in self._trusted:
                yield a, b

    @cached_property
    def _trusted(self) -> set[Value]:
        """The promise allows `+=` anywhere, so it says nothing of a buffer that may hold a sum."""
        uses: dict[Value, list[Node]] = defaultdict(list)
        for node in self.accesses if self.loop.attrs.get("promised") else ():
            uses[self.buffers.family(node.operands[0])].append(node)
        return {family for family, nodes in uses.items() if not _may_sum(nodes)}

    @cached_property
    def may_be_reordered(self) -> bool:
        """As far as anything but the places of its accesses goes."""
        # After an error, the caller sees exactly the writes of the trips before it.
        if self.can_fail and any(map(self.buffers.is_callers, self.written)):
            return False
        for node in self.nodes:
            if node.attrs.get("in_turn"):
                return False
            is_growth = node.op is ops.EXTEND and not self.is_local(node.operands[0])
            if is_growth or node.op is ir.RECUR or node.op is ops.EXCHANGE:
                return False
        return True

    @cached_property
    def writes_in_any_order(self) -> bool:
        return self.may_be_reordered and all(are_sums(a, b) for a, b in self.meetings())

    @cached_property
    def combiners(self) -> list[ops.Elementwise | None]:
        """For each carried value the operation, if terms are only ever combined into it."""
        return [self._combiner(carry) for carry in ir.carries(self.loop)]

    @cached_property
    def are_independent(self) -> bool:
        return ir.is_counted(self.loop) and all(self.combiners) and self.writes_in_any_order

    @cached_property
    def _users(self) -> dict[Value, list[Node]]:
        users = defaultdict(list)
        for node in self.nodes:
            for value in {*node.operands, *[x for block in node.blocks for x in block.yields]}:
                users[value].append(node)
        return users

    def _combiner(self, carry: ir.Carry) -> ops.Elementwise | None:
        holders, pending = {carry.param}, [carry.param]
        users: set[Node] = set()
        for value in pending:
            for node in self._users.get(value, ()):
                if not (node.blocks or node.op in _MAY_COMBINE):
                    return None
                users.add(node)
                reached = _handed_on(node, value) if node.blocks else node.results
                pending += [x for x in reached if x not in holders]
                holders.update(reached)
        kinds = {kind for node in users for kind in _combined_by(node, holders)}
        places = [x is carry.param for x in self.body.params]
        kind = kinds.pop() if len(kinds) == 1 else None
        # Only sums may be reordered where that changes the rounding.
        is_exact = kind is not ops.multiply or not ir.is_inexact(carry.param.dtype)
        is_own = [x in holders for x in self.body.yields] == places
        return kind if kind in COMBINERS and is_exact and is_own else None


_MAY_COMBINE = (*COMBINERS, ops.where, ops.subtract, ops.fma)


def _handed_on(node: Node, value: Value) -> list[Value]:
    targets = [target for source, target in ir.flows(node) if source is value]
    return targets + [result for source, result in ir.flows(node) if source in targets]


def _combined_by(node: Node, holders: set[Value]) -> list[ir.Op | None]:
    """None stands for any other use of a total."""
    if node.blocks:
        decides = [*node.operands[: 1 if node.op is IF else 2]]
        decides += node.blocks[0].yields[: node.op is LOOP]
        is_plain = all((s in holders) == (t in holders) for s, t in ir.flows(node))
        return [] if is_plain and holders.isdisjoint(decides) and node.op in (IF, LOOP) else [None]
    held = tuple(operand in holders for operand in node.operands)
    if (node.op, held) == (ops.where, (False, True, True)):
        return []
    if (node.op, held) in ((ops.subtract, (True, False)), (ops.fma, (False, False, True))):
        return [ops.add]
    return [node.op if sum(held) == 1 else None]
