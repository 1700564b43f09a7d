"""Runs a linear function backwards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from plaingrad import ir, ops
from plaingrad.derive.activity import active_values, touches
from plaingrad.ir import IF, LOOP, Block, Function, Node, Rewriter, Value
from plaingrad.ops import Region

INHERITED = "twin", "promised", "is_users"  # what is still true of a loop when it is transposed


def transpose(function: Function, fixed: int) -> Function:
    """`function` is linear in all but its first `fixed` parameters.

    The transpose takes the fixed parameters, the shadow buffers and a cotangent for each result.
    It adds into those buffers, and gives the cotangents of the other linear parameters.
    """
    body = function.body
    inputs = body.params[fixed:]
    transposer = _Transposer(active_values(function, inputs))
    with ir.building(function.name) as backwards:

        def param(old: Value) -> Value:
            shape = transposer.shape(old.shape)
            return backwards.body.add_param(ir.ArrayType(old.dtype, shape) if shape else old.type)

        for old in [*body.params[:fixed], *[x for x in inputs if x.is_buffer]]:
            transposer.new[old] = param(old)
        transposer.sweep(body, body.yields, [param(result) for result in body.yields])
        backwards.body.yields = tuple(transposer.take(x) for x in inputs if not x.is_buffer)
    _mark_as_way_back(backwards)
    return backwards


def _mark_as_way_back(function: Function) -> None:
    old = new = None
    for node in function.body.walk():
        if node.position and node.position.role == "value":
            if node.position is not old:
                old, new = node.position, node.position._replace(role="way back")
            node.position = new


def _sum(x: Value, y: Value) -> Value:
    """What both sides of a `where` hold gets its cotangent in two halves. Joined again, that of a
    total is seen to be the same in every trip."""
    first, second = x.made_by(ops.where), y.made_by(ops.where)
    for own, other in ((1, 2), (2, 1)) if first and second and first[0] is second[0] else ():
        assert first and second
        if first[own] is second[other] and ops.is_zero(first[other]) and ops.is_zero(second[own]):
            return ops.broadcast(first[own], x.shape)
    return x + y


class _Transposer(Rewriter):
    """`new` maps the values that are not linear, and the shadow buffers."""

    def __init__(self, linear: set[Value]) -> None:
        super().__init__()
        self.linear = linear
        self.cotangents: dict[Value, Value] = {}
        # Inside a branch or loop, the cotangent of an outer array is summed in memory, so that a
        # path that does not use the array pays nothing for it.
        self.sums: dict[Value, Region] = {}

    def type(self, old: Value) -> ir.ArrayType:
        return ir.ArrayType(old.dtype, self.shape(old.shape))

    def give(self, old: Value, cotangent: Value | None) -> None:
        if cotangent is None or old not in self.linear:
            return
        if not old.shape:
            cotangent = ops.sum_over(cotangent, range(len(cotangent.shape)))
        cotangent = ops.broadcast(cotangent, self.shape(old.shape))
        if old in self.sums:
            ops.accumulate(self.sums[old], cotangent)
        else:
            so_far = self.cotangents.get(old)
            self.cotangents[old] = cotangent if so_far is None else _sum(so_far, cotangent)

    def take(self, old: Value) -> Value:
        return self.cotangents.pop(old) if old in self.cotangents else ops.zeros(self.type(old))

    def demand(self, values: Sequence[Value]) -> None:
        """Emit the nodes that these need and that are not linear, as late as can be."""
        pending, nodes = list(values), {}
        for value in pending:
            is_given = value.is_buffer or value not in self.linear
            if is_given and value.node and value not in self.new and value.node not in nodes:
                nodes[value.node] = value.serial
                pending += value.node.free_values()
        for node in sorted(nodes, key=nodes.__getitem__):
            ir.current().position = node.position
            self.visit(node)

    def sweep(self, block: Block, results: Sequence[Value], cotangents: Sequence[Value]) -> None:
        position = ir.current().position
        self.demand([d for x in (*results, *block.params) for d in x.shape if isinstance(d, Value)])
        for result, cotangent in zip(results, cotangents, strict=True):
            self.give(result, cotangent)
        for node in reversed(block.nodes):
            if node.op in (ops.ALLOC, ops.EXTEND) or not touches(node, self.linear):
                continue
            has_effect = (
                node.blocks
                or node.op in (ir.RECUR, ops.RETIRE)
                or getattr(node.op, "writes", False)
            )
            if has_effect or any(result in self.cotangents for result in node.results):
                self.demand(node.free_values())
                ir.current().position = node.position
                self._reverse(node)
        ir.current().position = position

    def _reverse(self, node: Node) -> None:
        op = node.op
        if node.blocks:
            self._control(node)
        elif op is ir.RECUR:
            self._call(node)
        elif op is ops.RETIRE:
            ops.extend(self[node.operands[0]], self[node.operands[1]], zeroed=True)
        elif isinstance(op, ops.Access):
            region = Region.of(node, self.each(node.operands if op.gives else node.operands[:-1]))
            if op.gives:
                op.transposed.emit(region, self.take(node.result))
            else:
                self.give(node.operands[-1], *op.transposed.emit(region))
        else:
            assert isinstance(op, ops.Primitive)
            given = [self.type(x) if x in self.linear else self[x] for x in node.operands]
            found = op.cotangents(list(map(self.take, node.results)), *given, **node.attrs)
            for operand, cotangent in zip(node.operands, found, strict=False):
                self.give(operand, cotangent)

    def _control(self, node: Node) -> None:
        inner = [x for block in node.blocks for x in block.yields]
        inner += [x for block in node.blocks for each in block.nodes for x in each.free_values()]
        outer = [x for x in dict.fromkeys(inner) if x in self.linear and node.block.sees(x)]
        outer = [x for x in outer if x not in self.sums and not x.is_buffer]
        arrays = [x for x in outer if x.shape or node.op is ir.RECURSION]
        for array in arrays:
            self.sums[array] = ops.fresh_region(self.type(array), zeroed=True)
        scalars, initial = [x for x in outer if x not in self.sums], []
        if node.op is ir.RECURSION:
            self._call(node)
        else:
            initial = self._branch(node, scalars) if node.op is IF else self._loop(node, scalars)
        for array in arrays:
            self.give(array, ops.read(self.sums.pop(array)))
        for old, cotangent in initial:
            self.give(old, cotangent)

    def _call(self, node: Node) -> None:
        """The first argument of a linear recursion is its place on the tapes."""
        (body,) = ir.recursion_of(node).blocks
        place, *params = body.params

        def step(slot: Value, *seeds: Value) -> list[Value]:
            self.new[place] = slot
            self.sweep(body, body.yields, seeds)
            return list(map(self.take, params))

        arguments = [self[node.operands[0]], *map(self.take, node.results)]
        types = [param.type for param in params]
        found = ir.recursion(arguments, step) if node.blocks else ir.recur(arguments, types)
        for operand, cotangent in zip(node.operands[1:], found, strict=True):
            self.give(operand, cotangent)

    def _branch(self, node: Node, scalars: list[Value]) -> list[tuple[Value, Value]]:
        seeds = [self.take(result) for result in node.results]
        before = {x: self.cotangents.pop(x) for x in scalars if x in self.cotangents}

        def run(arm: Block) -> list[Value]:
            self.cotangents |= before
            self.sweep(arm, arm.yields, seeds)
            return [self.take(x) for x in scalars]

        then, otherwise = node.blocks
        found = ir.branch(self[node.operands[0]], lambda: run(then), lambda: run(otherwise))
        return list(zip(scalars, found, strict=True))

    def _loop(self, node: Node, scalars: list[Value]) -> list[tuple[Value, Value]]:
        assert node.op is LOOP and ir.is_counted(node)
        (body,), trips = node.blocks, self[node.operands[0]]
        index, *params = body.params

        seeds = [self.take(x) for x in (*node.results[1:], *scalars)]
        # A loop that only sums may run forwards, and the cotangents of its totals never change.
        is_sum = node.attrs.get("twin") is not None

        def step(count: Value, *carried: Value) -> list[Value]:
            self.new[index] = count if is_sum else trips - 1 - count
            self.sweep(body, body.yields[1:], (seeds if is_sum else carried)[: len(params)])
            sums = zip(scalars, carried[len(params) :], strict=True)
            totals = [total + self.take(x) for x, total in sums]
            earlier = list(map(self.take, params))
            return [*(carried[: len(params)] if is_sum else earlier), *totals]

        marks: dict[str, Any] = {name: node.attrs.get(name) for name in INHERITED}
        found = ir.repeat(trips, seeds, step, **marks)
        return list(zip([*node.operands[2:], *scalars], found, strict=True))
