"""Decides whether a loop's trips can run side by side in the lanes of a vector, and should.

It is the same question for a fused array operation, for a user's own loop, and for a loop with a
recurrence inside it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, Trips
from plaingrad.analysis.work import CALL_STEPS, likely_steps
from plaingrad.ir import CALL, IF, LOOP, Block, Node, Value

# A small body waits on its own results, so it takes several registers' worth of lanes at once.
SMALL_BODY, TINY_BODY, MOST_CARRIED = 60, 8, 7
LARGEST_DOUBLED = 400  # nodes
LARGEST_INTERLEAVED = 2**20  # bytes of shadows for which two registers of directions pay
LARGEST_LOCAL = 512  # bytes of an array that each lane makes for itself
# Costs, in instructions: of a sum across lanes, and of starting and ending a loop.
ACROSS_LANES, LOOP_COST = 5, 3


@dataclass
class Lanes:
    """A value in `steps` is lane 0's plus a constant for each lane, and needs no vector. One in
    `varying` is a vector. Any other is the same in all lanes. A varying buffer has the elements of
    all lanes side by side."""

    count: int
    steps: dict[Value, int] = field(default_factory=dict)
    varying: set[Value] = field(default_factory=set)
    # What combines terms into each carried value. None if it is only one of the trip before.
    combiners: list[ops.Elementwise | None] = field(default_factory=list)
    local: set[Value] = field(default_factory=set)  # the buffers that the loop's body makes
    registers: float = 1  # that one value fills
    # Whether a later lane could fail one check before an earlier lane reaches another.
    fails_out_of_turn: bool = False
    is_straight: bool = False  # whether the body has no branch, loop or call

    def fitting(self, trips: int) -> int:
        """The most lanes for so many trips. Where blocks meet, LLVM takes a vector apart into
        scalars unless its length is a power of two."""
        return trips if self.is_straight or not trips else 2 ** (trips.bit_length() - 1)

    def differs(self, value: Value) -> bool:
        return value in self.varying or value in self.steps


def plan_lanes(loop: Node, buffers: Buffers, vector_bytes: int) -> Lanes | None:
    found = lanes_or_obstacle(loop, buffers, vector_bytes)
    return found if isinstance(found, Lanes) else None


def lanes_or_obstacle(loop: Node, buffers: Buffers, vector_bytes: int) -> Lanes | str:
    """An obstacle is in the words that the user is shown."""
    lanes = _possible_lanes(loop, buffers, vector_bytes)
    is_settled = loop.attrs.get("sweeps") or loop.attrs.get("registers")
    if isinstance(lanes, str) or is_settled or not ir.loops_within(loop):
        return lanes
    costs = _Costs(buffers, vector_bytes)
    is_better = costs.with_lanes(loop, lanes) < costs.without_lanes(loop)
    return lanes if is_better else "a loop inside it has the lanes"


def _possible_lanes(loop: Node, buffers: Buffers, vector_bytes: int) -> Lanes | str:
    trips, most = Trips(loop, buffers), ops.bounds(loop.operands[0])[1]
    made = {node.result for node in trips.nodes if node.op is ops.ALLOC}
    if loop.attrs.get("sweeps") and (lanes := _plan_sweeps(trips, made, vector_bytes)):
        return lanes
    if not ir.is_counted(loop):
        return "its trips are not counted beforehand"
    if most < 4:
        return "it has too few trips"
    if loop.attrs.get("over_chunks") or any(node.attrs.get("threads") for node in trips.nodes):
        return "threads share its trips"
    is_small = all(x.type == ir.BUFFER and _bytes(x)[1] <= LARGEST_LOCAL for x in made)
    if not is_small or not all(x.op is ops.ALLOC or _has_vector_form(x) for x in trips.nodes):
        return "its body makes arrays or calls out"
    if not _has_only_totals_and_delays(trips):
        return "each trip needs a result of the one before"
    body = trips.body
    lanes = Lanes(0, {body.params[0]: 1}, {*body.params[1:], *made}, trips.combiners, made)
    _spread(body, lanes)
    if not all(_is_regular(x, lanes) and _suits_local(x, lanes, buffers) for x in trips.nodes):
        return "its trips take different paths"
    if not trips.writes_in_any_order or any(_overwrites_one_place(x, lanes) for x in trips.nodes):
        return "a trip may use what another writes"
    results = [x for node in trips.nodes for x in node.results if not x.is_buffer]
    one_register = vector_bytes // max(
        (x.dtype.itemsize for x in results if x.dtype.kind == "f"), default=8
    )
    lanes.count = one_register * (loop.attrs.get("registers") or _registers(trips, lanes))
    checks = [node for node in trips.nodes if node.op is ops.CHECK]
    lanes.fails_out_of_turn = len(checks) > 1 or any(
        next(ir.loops_around(x)) is not loop for x in checks
    )
    lanes.is_straight = not any(node.blocks or node.op is CALL for node in trips.nodes)
    is_known = ops.bounds(loop.operands[0])[0] == most
    widest = max(lanes.count, 4 * one_register if len(trips.nodes) < SMALL_BODY else 0)
    if is_known and most <= widest and lanes.fitting(most) == most:
        lanes.count = most
    elif most < 4 * lanes.count and most % lanes.count and most % one_register == 0:
        lanes.count = one_register
    while lanes.count > most:
        lanes.count //= 2
    lanes.registers = max(lanes.count / one_register, 1)
    return lanes if lanes.count > 1 else "it has too few trips"


def _overwrites_one_place(node: Node, lanes: Lanes) -> bool:
    is_shared = node.op in (ops.WRITE, ops.DRAIN) and node.operands[0] not in lanes.local
    return is_shared and not lanes.differs(node.operands[1])


def _bytes(buffer: Value) -> tuple[int, int]:
    return ops.bounds(buffer.node.operands[0] if buffer.node else 0)


def _registers(trips: Trips, lanes: Lanes) -> int:
    computed = [x for x in trips.nodes if not x.results or not lanes.varying.isdisjoint(x.results)]
    size = sum(CALL_STEPS if node.op is CALL else 1 for node in computed)
    if len(lanes.combiners) > MOST_CARRIED:
        return 1
    if size <= TINY_BODY and lanes.combiners:
        return 4
    return 2 if size <= SMALL_BODY or _mostly_waits(trips.nodes) else 1


def _mostly_waits(nodes: list[Node]) -> bool:
    """For divisions, roots and routines. A second register's work then fills the pauses, which is
    worth more than what it spills."""
    slow = [x for x in nodes if x.op in (CALL, ops.divide, ops.sqrt) and not ir.is_rare(x.block)]
    return len(nodes) <= min(4 * sum(map(likely_steps, slow)), LARGEST_DOUBLED)


def _is_scattered(node: Node, lanes: Lanes) -> bool:
    if not isinstance(node.op, ops.Access) or not lanes.differs(node.operands[1]):
        return False
    dtype: ir.DType = node.attrs["dtype"]
    return abs(lanes.steps.get(node.operands[1], 0)) != dtype.itemsize


def _has_only_totals_and_delays(trips: Trips) -> bool:
    """What is no total must be made before the trip looks at the one that came before it."""
    pairs = zip(ir.carries(trips.loop), trips.combiners, strict=True)
    waiting = {carry.param: carry.next for carry, combiner in pairs if combiner is None}
    if any(param.is_buffer for param in waiting):
        return False
    known = {trips.body.params[0]}
    for node in [None, *trips.body.nodes] if waiting else ():
        if node and not waiting.keys().isdisjoint(node.inputs()):
            return False
        known.update(node.results if node else ())
        while ready := [param for param, following in waiting.items() if following in known]:
            known.update(ready)
            waiting = {
                param: following for param, following in waiting.items() if param not in known
            }
    return not waiting


def _plan_sweeps(trips: Trips, made: set[Value], vector_bytes: int) -> Lanes | None:
    """The trips sweep one derivative in different directions. They take the same path and read the
    same tape, and each has shadows of its own."""
    body, (least, most) = trips.body, ops.bounds(trips.loop.operands[0])
    lanes = Lanes(0, {body.params[0]: 1}, local=made)
    others = [node for node in trips.nodes if node.op not in (ops.ALLOC, ops.EXTEND)]
    if most < 2 or len(body.params) > 1 or not all(map(_has_vector_form, others)):
        return None
    before = -1
    while before < len(lanes.varying):
        before = len(lanes.varying)
        _spread(body, lanes)
    for node in trips.nodes:
        is_shared = getattr(node.op, "writes", False) and node.operands[0] not in made
        if is_shared and not lanes.differs(node.operands[1]):
            return None
        if not _is_regular(node, lanes) or not _suits_local(node, lanes, trips.buffers):
            return None
    size = sum(_bytes(x)[0] for x in made if x in lanes.varying)
    widest = vector_bytes // 8 * (2 if size < LARGEST_INTERLEAVED else 1)
    counts = range(min(widest, most), 1, -1)
    lanes.count = min(counts, key=lambda n: most // n + most % n) if least == most else widest // 2
    return lanes


def _suits_local(node: Node, lanes: Lanes, buffers: Buffers) -> bool:
    """All lanes use the same element of an array that each has made for itself."""
    if node.op is ops.ALLOC or node.op is ops.EXTEND:
        is_ours = node.op is ops.ALLOC or node.operands[0] in lanes.local
        return is_ours and not lanes.differs(node.operands[-1])
    if not isinstance(node.op, ops.Access) or node.operands[0] not in lanes.varying:
        return True
    buffer, offset = node.operands[:2]
    width = buffers.accesses[buffer][0].attrs["dtype"].itemsize
    return not lanes.differs(offset) and node.attrs["dtype"].itemsize == width


def _has_vector_form(node: Node) -> bool:
    values = (*node.operands, *node.results)
    if isinstance(node.op, ops.Access):
        return node.op is not ops.EXCHANGE and not any(value.shape for value in values)
    is_call = node.op in (ir.RECURSION, ir.RECUR)
    return not is_call and not any(value.is_buffer or value.shape for value in values)


def _spread(block: Block, lanes: Lanes) -> None:
    for node in block.nodes:
        if node.blocks:
            while True:
                before = len(lanes.varying)
                for inner in node.blocks:
                    _spread(inner, lanes)
                is_split = node.op is IF and lanes.differs(node.operands[0])
                lanes.varying |= {t for s, t in ir.flows(node) if is_split or lanes.differs(s)}
                if len(lanes.varying) == before:
                    break
        elif node.op is not ops.EXTEND and any(map(lanes.differs, node.operands)):
            if getattr(node.op, "writes", False) and node.operands[0] in lanes.local:
                lanes.varying.add(node.operands[0])
            step = _step(node, lanes)
            if step:
                lanes.steps[node.result] = step
            else:
                lanes.varying.update(node.results)
                for result in node.results:
                    lanes.steps.pop(result, None)


def _step(node: Node, lanes: Lanes) -> int | None:
    if node.op not in (ops.add, ops.subtract, ops.multiply) or node.result.type != ir.INDEX:
        return None
    if any(operand in lanes.varying for operand in node.operands):
        return None
    (x, y), (a, b) = node.operands, (lanes.steps.get(operand, 0) for operand in node.operands)
    if node.op is ops.multiply:
        step = sum(k * int(z.data) for k, z in ((a, y), (b, x)) if isinstance(z, ir.Const))
    else:
        step = a + b if node.op is ops.add else a - b
    return step if abs(step) < 2**40 else None


def _is_regular(node: Node, lanes: Lanes) -> bool:
    """All lanes go through the same loops. Where they part ways, a mask says which are meant."""
    if node.op is LOOP:
        return ir.is_counted(node) and not lanes.differs(node.operands[0])
    if node.op is IF and lanes.differs(node.operands[0]):
        common = lanes.local - lanes.varying
        inside = (x for arm in node.blocks for x in arm.walk() if x.op is not ops.READ)
        return not any(x.op is ops.EXTEND or common.intersection(x.operands) for x in inside)
    return True


class _Costs:
    """Rough counts of instructions, to choose which loop of a nest gets the lanes."""

    def __init__(self, buffers: Buffers, vector_bytes: int) -> None:
        self.buffers, self.vector_bytes = buffers, vector_bytes

    def without_lanes(self, loop: Node) -> float:
        return LOOP_COST + ir.likely_trips(loop) * (1 + self._block(loop.blocks[0], None))

    def with_lanes(self, loop: Node, lanes: Lanes) -> float:
        body, (whole, rest) = loop.blocks[0], divmod(ir.likely_trips(loop), lanes.count)
        last = (min(rest, 1) + rest - lanes.fitting(rest)) * self._block(body, Lanes(1))
        ends = LOOP_COST + ACROSS_LANES * len(lanes.combiners)
        return ends + whole * (1 + self._block(body, lanes)) + last

    def _block(self, block: Block, lanes: Lanes | None) -> float:
        return sum(self._node(node, lanes) for node in block.nodes)

    def _node(self, node: Node, lanes: Lanes | None) -> float:
        if node.op is LOOP and lanes is None:
            own, plain = (
                _possible_lanes(node, self.buffers, self.vector_bytes),
                self.without_lanes(node),
            )
            return plain if isinstance(own, str) else min(plain, self.with_lanes(node, own))
        if node.blocks:
            inside = sum(self._block(block, lanes) for block in node.blocks)
            return LOOP_COST + ir.likely_trips(node) * (1 + inside) if node.op is LOOP else inside
        if node.results and node.results[0].type == ir.INDEX and node.op.pure:
            return 0
        if lanes and _is_scattered(node, lanes):
            return 2 * lanes.count
        cost = CALL_STEPS if node.op is CALL else getattr(node.op, "cost", 1)
        if lanes is None or not any(map(lanes.differs, node.operands)):
            return cost
        if node.op is ops.ACCUMULATE and not any(map(lanes.differs, node.operands[:2])):
            return ACROSS_LANES
        return cost * lanes.registers
