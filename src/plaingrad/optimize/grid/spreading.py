"""Decides which loops become kernels with a thread for each trip, and marks them `parallel`.

They are the nests of whole-array operations, the user's `prange`, and the loops of our own whose
trips are independent. A nest becomes one loop, so that all of its levels have threads.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, Trips, likely_steps
from plaingrad.analysis.dependence import footprint
from plaingrad.analysis.loops import are_sums
from plaingrad.ir import LOOP, Block, Function, Node, Value
from plaingrad.optimize.grid import scans, stages
from plaingrad.optimize.grid.chains import Chain, Flattener, pieces_of
from plaingrad.optimize.grid.stages import Shares

FEWEST_STEPS = 512  # of a loop with few trips that is worth a launch
LONGEST_UNSHARED = 128  # terms of a total for one thread, while there are threads to spare
WARP = 32  # threads that load together


def spread(function: Function) -> Function:
    spreader = _Spreader(Buffers(function))
    spreader.plan(function.body)
    return spreader.run(function)


def needs_host(node: Node) -> bool:
    return node.op in (ops.EXCHANGE, ops.matmul, ir.RECURSION, ir.RECUR)


def obstacle(trips: Trips) -> str | None:
    """Why the trips cannot each have a thread."""
    loop = trips.loop
    for node in filter(needs_host, trips.nodes):
        if node.op is ops.EXCHANGE:
            return f"it calls a routine that only the host can start ({node.attrs['message'].name})"
        return "it calls a library" if node.op is ops.matmul else "it is recursive"
    if not ir.is_counted(loop):
        return "it can end early"
    growths = [x for x in trips.nodes if x.op is ops.EXTEND and not trips.is_local(x.operands[0])]
    if not all(x.attrs["is_tape"] and loop.attrs.get("promised") for x in growths):
        return "it adds to a list"
    if not all(trips.combiners):
        return "a variable passes from one trip to the next, and is no plain sum"
    tapes = {x.operands[0] for x in growths}
    if not all(are_sums(a, b) or a.buffer in tapes for a, b in trips.meetings()):
        return "one trip may use an element that another writes"
    is_seen = trips.can_fail and any(map(trips.buffers.is_callers, trips.written))
    return "it may raise" if is_seen and not loop.attrs.get("promised") else None


def _trips(chain: Chain) -> int:
    return math.prod(map(ir.likely_trips, chain))


class _Spreader(Flattener):
    def __init__(self, buffers: Buffers) -> None:
        super().__init__()
        self.buffers = buffers
        self.chains: dict[Node, Chain] = {}
        self.scans: dict[Node, Chain] = {}
        self.shares: dict[Node, tuple[Shares, Value]] = {}  # of inner loops, with which is meant
        self._facts: dict[Node, Trips] = {}

    def _of(self, loop: Node) -> Trips:
        if loop not in self._facts:
            self._facts[loop] = Trips(loop, self.buffers)
        return self._facts[loop]

    def _is_free(self, node: Node) -> bool:
        if node.op is not LOOP or (node.attrs.get("is_users") and not node.attrs["promised"]):
            return False
        return obstacle(self._of(node)) is None

    def plan(self, block: Block) -> None:
        for node in block.nodes:
            if self._is_free(node) and self._pays(chain := self._chain(node)):
                self.chains[node] = chain
            elif (
                self._is_scan(node)
                and _trips(chain := self._chain(node, self._is_scan)) >= scans.FEWEST_TRIPS
            ):
                self.scans[node] = chain
            else:
                for inner in node.blocks:
                    self.plan(inner)

    def _is_scan(self, node: Node) -> bool:
        is_ours = node.op is LOOP and not node.attrs.get("is_users")
        return is_ours and bool(scans.running_totals(self._of(node)))

    def _chain(self, loop: Node, fits: Callable[[Node], bool] | None = None) -> Chain:
        chain, fits = [loop], fits or self._is_free
        while nodes := (body := chain[-1].blocks[0]).nodes:
            *before, inner = nodes
            if not (fits(inner) and loop.block.sees(inner.operands[0])):
                break
            is_passed = [*inner.operands[2:], *inner.results[1:]] == [
                *body.params[1:],
                *body.yields[1:],
            ]
            if not is_passed or not self._may_repeat(before, loop):
                break
            chain.append(inner)
        return chain

    def _may_repeat(self, nodes: Sequence[Node], loop: Node) -> bool:
        written = self._of(loop).written
        return all(
            x.op.pure or (x.op is ops.READ and self.buffers.family(x.operands[0]) not in written)
            for x in nodes
        )

    def _pays(self, chain: Chain) -> bool:
        if any(loop.attrs.get("promised") for loop in chain):
            return True
        trips = _trips(chain)
        if not chain[-1].attrs.get("is_axis"):
            inside = [x for x in chain[-1].blocks[0].walk() if self._is_free(x)]
            if any(_trips(self._chain(x)) > max(trips, stages.FEWEST_TRIPS) for x in inside):
                return False
        is_long = trips > 1 and likely_steps(chain[0]) >= FEWEST_STEPS
        return trips >= stages.FEWEST_TRIPS or is_long

    def visit_loop(self, node: Node) -> None:
        initial = self.each(node.operands[2:])
        if node in self.shares:
            shares, number = self.shares[node]
            found = shares.collect(number, initial)
        elif chain := self.chains.get(node):
            found = self._in_parallel(chain, initial)
        elif chain := self.scans.get(node):
            found = scans.in_pieces(self, chain, self._of(node), initial)
        else:
            super().visit_loop(node)
            return
        self.bind(node.results, [*self.lengths([node]), *found])

    def _in_parallel(self, chain: Chain, initial: Sequence[Value]) -> list[Value]:
        shared = self._share_inner_totals(chain)

        def trip(number: Value, *carried: Value) -> list[Value]:
            self.shares |= {loop: (shares, number) for loop, shares in shared.items()}
            return self.trip(chain, number, *carried)

        attrs = {
            name: True
            for x in chain
            for name in ("promised", "scatters", "claims")
            if x.attrs.get(name)
        }
        return ir.repeat(
            self.count(chain),
            initial,
            trip,
            parallel=True,
            is_axis=all(loop.attrs.get("is_axis") for loop in chain),
            independent=not any(any(self._of(loop).meetings()) for loop in chain),
            twin=chain[0].attrs.get("twin"),
            **attrs,
        )

    def _share_inner_totals(self, chain: Chain) -> dict[Node, Shares]:
        """Few long totals would leave most threads idle, and threads that each go along a row of
        their own would not load together."""
        nodes = chain[-1].blocks[0].nodes
        loop = next((x for x in nodes if x.op is LOOP), None)
        if not loop or not self._is_free(loop) or self._of(loop).written or len(loop.results) < 2:
            return {}
        inner, before = self._chain(loop), nodes[: nodes.index(loop)]
        carried = set(chain[-1].blocks[0].params[1:])
        is_apart = all(carried.isdisjoint(x.operands) for x in before)
        is_known = all(chain[0].block.sees(x.operands[0]) for x in inner)
        reads = {self.buffers.family(x.operands[0]) for x in self._of(loop).accesses}
        if not (is_apart and is_known and self._may_repeat(before, chain[0])):
            return {}
        if self._of(loop).can_fail or reads & self._of(chain[0]).written:
            return {}
        kept, count, is_dense = self.count(chain), self.count(inner), self._is_dense(inner[-1])
        if ops.bounds(count)[1] <= LONGEST_UNSHARED:
            return {}
        spare = ops.maximum(stages.MOST_THREADS // ops.maximum(kept, 1), WARP if is_dense else 1)
        pieces = ops.minimum(
            pieces_of(count, stages.FEWEST_TERMS), ops.minimum(spare, stages.MOST_THREADS)
        )
        if ops.bounds(pieces)[1] <= 1:
            return {}

        def terms(number: Value) -> partial[list[Value]]:
            self.enter(chain, number, until=loop)
            return partial(self.trip, inner)

        shares = Shares(
            self._of(loop).combiners, [x.dtype for x in loop.results[1:]], ir.as_dim(kept)
        )
        shares.make(count, pieces, terms, is_dense, independent=True)
        return {loop: shares}

    def _is_dense(self, loop: Node) -> bool:
        patterns = footprint(self._of(loop).accesses, [loop])
        return any(pattern.steps == (pattern.size,) for pattern in patterns)
