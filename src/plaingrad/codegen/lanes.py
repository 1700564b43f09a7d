"""Decides whether a loop's trips can run side by side in the lanes of a vector.

It is the same question for a fused array operation, for a user's own loop, and for a loop with a
recurrence inside it.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.ir import CALL, IF, LOOP, Block, Node, Value

# A small body waits on its own results, so it takes several registers' worth of lanes at once.
SMALL_BODY, TINY_BODY = 60, 8
CALL_SIZE = 25
LARGEST_INTERLEAVED = 2**20  # bytes of shadows for which two registers of directions pay
COMBINERS = (ops.add, ops.multiply, ops.maximum, ops.minimum, ops.bitwise_and, ops.bitwise_or)


@dataclass
class Lanes:
    """A value in `steps` is lane 0's plus a constant for each lane, and needs no vector. One in
    `varying` is a vector. Any other is the same in all lanes. A varying buffer has the elements of
    all lanes side by side."""

    count: int
    steps: dict[Value, int] = field(default_factory=dict)
    varying: set[Value] = field(default_factory=set)
    combiners: list[ops.Elementwise] = field(default_factory=list)  # of the carried values
    local: set[Value] = field(default_factory=set)  # the buffers that the loop's body makes

    def differs(self, value: Value) -> bool:
        return value in self.varying or value in self.steps


def plan_lanes(loop: Node, buffers: Buffers, vector_bytes: int) -> Lanes | None:
    found = lanes_or_obstacle(loop, buffers, vector_bytes)
    return found if isinstance(found, Lanes) else None


def lanes_or_obstacle(loop: Node, buffers: Buffers, vector_bytes: int) -> Lanes | str:
    """An obstacle is in the words that the user is shown."""
    (body,) = loop.blocks
    nodes = list(body.walk())
    most = ops.bounds(loop.operands[0])[1]
    if loop.attrs.get("sweeps") and (lanes := _plan_sweeps(loop, buffers, vector_bytes)):
        return lanes
    if not ir.is_counted(loop):
        return "its trips are not counted beforehand"
    if most < 4:
        return "it has too few trips"
    if not all(map(_has_vector_form, nodes)):
        return "its body makes arrays or calls out"
    combiners = [_combiner(carry, body) for carry in ir.carries(loop)]
    lanes = Lanes(0, {body.params[0]: 1}, set(body.params[1:]), [c for c in combiners if c])
    if None in combiners:
        return "each trip needs a result of the one before"
    _spread(body, lanes)
    if not all(_is_regular(node, lanes) for node in nodes):
        return "its trips take different paths"
    if not _are_independent(loop, lanes, buffers):
        return "a trip may use what another writes"
    if any(node.op is LOOP and plan_lanes(node, buffers, vector_bytes) for node in nodes):
        return "a loop inside it has the lanes"
    floats = [x.dtype.itemsize for node in nodes for x in node.results if x.dtype.kind == "f"]
    size = sum(
        CALL_SIZE if node.op is CALL else 1 for node in nodes if not _is_addressing(node, lanes)
    )
    registers = 4 if size <= TINY_BODY and combiners else 2 if size <= SMALL_BODY else 1
    lanes.count = registers * vector_bytes // max(floats, default=8)
    while lanes.count > (most if most * 8 <= vector_bytes * 3 else most // 2):
        lanes.count //= 2
    return lanes if lanes.count > 1 else "it has too few trips"


def _plan_sweeps(loop: Node, buffers: Buffers, vector_bytes: int) -> Lanes | None:
    """The trips sweep one derivative in different directions. They take the same path and read the
    same tape, and each has shadows of its own."""
    (body,), (least, most) = loop.blocks, ops.bounds(loop.operands[0])
    nodes = list(body.walk())
    made = [node for node in nodes if node.op is ops.ALLOC]
    lanes = Lanes(0, {body.params[0]: 1}, local={node.result for node in made})
    others = [node for node in nodes if node.op not in (ops.ALLOC, ops.EXTEND)]
    if most < 2 or len(body.params) > 1 or not all(map(_has_vector_form, others)):
        return None
    before = -1
    while before < len(lanes.varying):
        before = len(lanes.varying)
        _spread(body, lanes)
    if not all(_is_regular(node, lanes) and _suits_sweep(node, lanes, buffers) for node in nodes):
        return None
    size = sum(ops.bounds(node.operands[0])[0] for node in made if node.result in lanes.varying)
    widest = vector_bytes // 8 * (2 if size < LARGEST_INTERLEAVED else 1)
    counts = range(min(widest, most), 1, -1)
    lanes.count = min(counts, key=lambda n: most // n + most % n) if least == most else widest // 2
    return lanes


def _suits_sweep(node: Node, lanes: Lanes, buffers: Buffers) -> bool:
    if node.op is ops.ALLOC or node.op is ops.EXTEND:
        is_ours = node.op is ops.ALLOC or node.operands[0] in lanes.local
        return is_ours and not lanes.differs(node.operands[-1])
    if not isinstance(node.op, ops.Access):
        return True
    buffer, offset = node.operands[:2]
    if buffer not in lanes.local:
        return not node.op.writes or lanes.differs(offset)
    width = buffers.accesses[buffer][0].attrs["dtype"].itemsize
    return buffer not in lanes.varying or (
        not lanes.differs(offset) and node.attrs["dtype"].itemsize == width
    )


def _has_vector_form(node: Node) -> bool:
    values = (*node.operands, *node.results)
    if isinstance(node.op, ops.Access):
        return node.op is not ops.EXCHANGE and not any(value.shape for value in values)
    is_call = node.op in (ir.RECURSION, ir.RECUR)
    return not is_call and not any(value.is_buffer or value.shape for value in values)


def _is_addressing(node: Node, lanes: Lanes) -> bool:
    return bool(node.results) and not any(result in lanes.varying for result in node.results)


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
        step = (
            a * int(y.data)
            if isinstance(y, ir.Const)
            else b * int(x.data)
            if isinstance(x, ir.Const)
            else 0
        )
    else:
        step = a + b if node.op is ops.add else a - b
    return step if abs(step) < 2**40 else None


def _is_regular(node: Node, lanes: Lanes) -> bool:
    """All lanes go through the same loops, and part ways only to compute."""
    if node.op is LOOP:
        return ir.is_counted(node) and not lanes.differs(node.operands[0])
    if node.op is IF and lanes.differs(node.operands[0]):
        inside = (inner for arm in node.blocks for inner in arm.walk())
        return all(inner.op.pure or inner.op in (IF, CALL) for inner in inside)
    return True


def _combiner(carry: ir.Carry, body: Block) -> ops.Elementwise | None:
    """The operation, if all that happens to a carried value is that terms are combined into it."""
    holders = {carry.param}
    kinds: set[ir.Op | None] = set()
    nodes = list(body.walk())
    while True:
        before = len(holders)
        for node in nodes:
            holders |= {target for source, target in ir.flows(node) if source in holders}
            if not node.blocks and any(operand in holders for operand in node.operands):
                holders.update(node.results)
        if len(holders) == before:
            break
    for node in nodes:
        held = tuple(operand in holders for operand in node.operands)
        if node.blocks:
            decides = node.operands[:1] if node.op is IF else node.operands[:2]
            is_plain = all((s in holders) == (t in holders) for s, t in ir.flows(node))
            kinds |= set() if is_plain and holders.isdisjoint(decides) else {None}
        elif any(held) and (node.op, held) != (ops.where, (False, True, True)):
            adds = (node.op, held) in (
                (ops.subtract, (True, False)),
                (ops.fma, (False, False, True)),
            )
            kinds.add(ops.add if adds else node.op if sum(held) == 1 else None)
    is_own = [x in holders for x in body.yields] == [x is carry.param for x in body.params]
    kind = kinds.pop() if len(kinds) == 1 and is_own else None
    # Only sums may be reordered where that changes the rounding.
    is_exact = kind is not ops.multiply or carry.param.dtype.kind != "f"
    return kind if isinstance(kind, ops.Elementwise) and kind in COMBINERS and is_exact else None


def _are_independent(loop: Node, lanes: Lanes, buffers: Buffers) -> bool:
    if loop.attrs.get("independent"):
        return True
    nodes = list(loop.blocks[0].walk())
    accesses: dict[Value, list[Node]] = defaultdict(list)
    for node in nodes:
        if isinstance(node.op, ops.Access):
            accesses[buffers.family(node.operands[0])].append(node)
    can_fail = any(node.op is ops.CHECK for node in nodes)
    for family, group in accesses.items():
        if all(node.op is ops.READ for node in group):
            continue
        # After an error, the caller sees exactly the writes of the trips before it.
        if can_fail and any(x.node is None for x in buffers.families.get(family, [family])):
            return False
        is_sum = all(node.op is ops.ACCUMULATE for node in group)
        if not is_sum and not _stay_in_own_slice(group, loop, lanes):
            return False
    return True


def _stay_in_own_slice(group: list[Node], loop: Node, lanes: Lanes) -> bool:
    """Whether the accesses of one trip all fall within one step of the offsets."""
    (body,) = loop.blocks
    bases, reaches = set(), []
    for node in group:
        form = ops.affine(node.operands[1])
        inner = {
            t: w
            for t, w in form.terms.items()
            if body.encloses(t.block) and t is not body.params[0]
        }
        if any(map(lanes.differs, inner)):
            return False
        ends = [sorted(w * end for end in ops.bounds(t)) for t, w in inner.items()]
        reaches.append(form.constant + sum(low for low, _ in ends))
        reaches.append(form.constant + sum(high for _, high in ends) + node.attrs["dtype"].itemsize)
        bases.add((node.operands[0], frozenset(form.terms.items() - inner.items())))
    step = ops.affine(group[0].operands[1]).terms.get(body.params[0], 0)
    return len(bases) == 1 and max(reaches) - min(reaches) <= abs(step)
