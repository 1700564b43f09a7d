"""Adds up in registers what a loop would add to one place in memory.

That is a place which is the same in every trip, or one which a few trips in a row reach, as on the
way back through a stencil. The loop then updates each element once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, Trips
from plaingrad.analysis.dependence import Pattern, footprint, meetings
from plaingrad.analysis.loops import are_sums
from plaingrad.ir import LOOP, Function, Node, Rewriter, Value
from plaingrad.ops import Region

LONGEST_DELAY, MOST_HELD, FEWEST_TRIPS = 4, 16, 4
# The accumulates that reach one place, each with the trips by which it is early.
Chain = dict[Node, int]
# The accumulates to each fixed place, and the chains.
_Plan = tuple[list[list[Node]], list[Chain]]


def hold_sums(function: Function) -> Function:
    buffers = Buffers(function)
    plans: dict[Node, _Plan] = {}
    for loop in function.body.walk():
        is_long = loop.op is LOOP and ops.bounds(loop.operands[0])[1] >= FEWEST_TRIPS
        if is_long and ir.is_counted(loop):
            trips = Trips(loop, buffers)
            if not any(node.op in (LOOP, ops.EXCHANGE, ir.RECUR) for node in trips.nodes):
                plan = _plan(trips)
                plans |= {loop: plan} if any(plan) else {}
    return _Holder(plans).run(function) if plans else function


def _plan(trips: Trips) -> _Plan:
    alike: dict[Pattern, list[tuple[int, Node]]] = defaultdict(list)
    for node in trips.accesses:
        if node.op is ops.ACCUMULATE and node.attrs["dtype"].kind in "fi":
            ((pattern, (start,)),) = footprint([node], [trips.loop]).items()
            # The place must be known after the loop too, even where terms cancel.
            terms = ops.affine(node.operands[1]).without(trips.body.params[0]).terms
            is_known = pattern.is_steady and all(map(trips.loop.block.sees, terms))
            if is_known and not ops.Region.of(node).shape:
                alike[pattern].append((start, node))
    fixed: list[list[Node]] = []
    chains: list[Chain] = []
    for pattern, placed in alike.items():
        (step,) = pattern.steps
        if step == 0 and _may_wait(pattern, placed, trips):
            places = defaultdict(list)
            for start, node in placed:
                places[start, node.attrs["dtype"]].append(node)
            fixed += places.values()
        elif trips.loop.attrs.get("parallel"):
            continue  # Its trips cannot hand sums on.
        elif isinstance(step, int) and len(placed) > 1 and _may_wait(pattern, placed, trips):
            chains += _chains([x for x in placed if x[1].block is trips.body], step)
    return fixed if len(fixed) <= MOST_HELD else [], chains


def _may_wait(pattern: Pattern, placed: Sequence[tuple[int, Node]], trips: Trips) -> bool:
    """Whether nothing in the loop, nor the caller after an error, could see that they are late."""
    buffers, count = trips.buffers, trips.count
    if trips.can_fail and buffers.is_callers(pattern.buffer):
        return False
    own = {pattern: {start for start, _ in placed}}
    others = trips.footprint({buffers.family(pattern.buffer)})
    pairs = meetings(own, others, [count], [(1 - count, count - 1)], buffers)
    return all(are_sums(*pair) for pair in pairs)


def _chains(placed: Sequence[tuple[int, Node]], step: int) -> list[Chain]:
    open_chains: dict[object, tuple[int, Chain]] = {}
    chains: list[Chain] = []
    for start, node in sorted(placed, key=lambda pair: pair[0] * step):
        key = start % step, node.attrs["dtype"]
        if key not in open_chains or (start - open_chains[key][0]) // step > LONGEST_DELAY:
            open_chains[key] = start, {}
            chains.append(open_chains[key][1])
        first, chain = open_chains[key]
        chain[node] = (start - first) // step
    return [chain for chain in chains if len(chain) > 1]


class _Holder(Rewriter):
    def __init__(self, plans: dict[Node, _Plan]) -> None:
        super().__init__()
        self.plans = plans
        self.cells: dict[Node, Region] = {}
        self.delayed = {node for _, chains in plans.values() for chain in chains for node in chain}

    def visit(self, node: Node) -> None:
        if node in self.cells:
            ops.accumulate(self.cells[node], self[node.operands[-1]])
        elif node not in self.delayed:
            super().visit(node)

    def visit_loop(self, node: Node) -> None:
        fixed, chains = self.plans.get(node, ([], []))
        for group in fixed:
            self.cells |= dict.fromkeys(group, ops.store(ops.nothing(group[0].attrs["dtype"])))
        if chains:
            self._with_delays(node, chains)
        else:
            super().visit_loop(node)
        for first, *_ in fixed:
            total = ops.read(self.cells[first])
            place = self._place(first, node.blocks[0].params[0], ir.as_value(0))
            if first.block.owner is node and ops.bounds(node.operands[0])[0] > 0:
                ops.accumulate(place, total)
            else:
                # If no trip added anything, the place may not exist.
                kind = np.dtype(f"i{total.dtype.itemsize}")
                bits = [ops.bitcast(x, dtype=kind) for x in (total, ops.nothing(total.dtype))]
                _add_if(~ops.equal(*bits), [(place, total)])

    def _with_delays(self, loop: Node, chains: Sequence[Chain]) -> None:
        (body,), count = loop.blocks, self[loop.operands[0]]
        heads, own = [next(iter(chain)) for chain in chains], len(body.params)
        delays = [max(chain.values()) for chain in chains]

        def step(*params: Value) -> list[Value]:
            self.bind(body.params, params[:own])
            self.fill(body)
            waiting, following = iter(params[own:]), self.each(body.yields)
            for chain, head, delay in zip(chains, heads, delays, strict=True):
                held = [*[next(waiting) for _ in range(delay)], None]
                # The farthest comes first, since a vector of what waits is made from what follows.
                totals = [self._total(chain, k, held[k]) for k in reversed(range(delay + 1))]
                ops.accumulate(Region.of(head, self.each(head.operands[:2])), totals.pop())
                following += totals[::-1]
            return following

        initial = [
            ops.nothing(x.attrs["dtype"])
            for x, n in zip(heads, delays, strict=True)
            for _ in range(n)
        ]
        attrs = loop.attrs | {"independent": False}
        found = ir.loop(count, ir.TRUE, [*self.each(loop.operands[2:]), *initial], step, **attrs)
        self.bind(loop.results, found[:own])
        left = iter(found[own:])
        places = [
            self._place(head, body.params[0], count + k)
            for head, delay in zip(heads, delays, strict=True)
            for k in range(delay)
        ]
        _add_if(count > 0, list(zip(places, left, strict=True)))

    def _total(self, chain: Chain, delay: int, held: Value | None) -> Value:
        terms = [self[node.operands[-1]] for node in chain if chain[node] == delay]
        first, *rest = terms if held is None else [*terms, held]
        return sum(rest, first)

    def _place(self, access: Node, index: Value, trip: Value) -> Region:
        form = ops.affine(access.operands[1])
        terms = [(trip if x is index else self[x]) * weight for x, weight in form.terms.items()]
        offset = sum(terms, ir.as_value(form.constant))
        return Region(self[access.operands[0]], offset, (), (), access.attrs["dtype"])


def _add_if(condition: Value, terms: Sequence[tuple[Region, Value]]) -> None:
    def add() -> list[Value]:
        for place, term in terms:
            ops.accumulate(place, term)
        return []

    if terms:
        ir.branch(condition, add, list)
