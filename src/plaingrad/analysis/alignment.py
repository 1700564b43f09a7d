"""Which accesses are sure to lie at a multiple of their size."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from plaingrad import ir, ops
from plaingrad.analysis.buffers import Buffers
from plaingrad.ir import Const, Function, Node, Value

WIDEST = 16  # what every allocation is aligned to
_AS_THEIR_OPERANDS = (ops.add, ops.subtract, ops.negative, ops.maximum, ops.minimum, ops.APART)


class Alignment:
    """For each integer and buffer, a power of two that divides it or its address. All start at the
    widest, and fall until they agree. `given` has those of the parameters that are not 1."""

    def __init__(self, function: Function, buffers: Buffers, given: Mapping[Value, int]) -> None:
        self.buffers = buffers
        self._found = defaultdict[object, int](lambda: WIDEST)
        self._found |= {x: given.get(x, 1) for x in function.body.params}
        self._callers = {buffers.family(x) for x in function.body.params if x.is_buffer}
        self._has_fallen = True
        while self._has_fallen:
            self._has_fallen = False
            for node in function.body.walk():
                self._visit(node)

    def holds(self, access: Node) -> bool:
        size = ir.real_dtype(access.attrs["dtype"]).itemsize
        return min(map(self._of, access.operands[:2])) >= size

    def _of(self, value: Value) -> int:
        if isinstance(value, Const):
            number = int(value.data) if value.type == ir.INDEX else 1
            return min(number & -number or WIDEST, WIDEST)
        return self._found[value] if value.is_buffer or value.type == ir.INDEX else 1

    def _lower(self, key: object, divisor: int) -> None:
        if divisor < self._found[key]:
            self._found[key], self._has_fallen = divisor, True

    def _visit(self, node: Node) -> None:
        op, operands = node.op, node.operands
        if node.blocks:
            for source, target in ir.flows(node):
                self._lower(target, self._of(source))
            for counter in [node.results[0], node.blocks[0].params[0]] if op is ir.LOOP else ():
                self._lower(counter, 1)
        elif op is ops.EXTEND:
            self._lower(("size", operands[0]), self._of(operands[1]))
            self._lower(node.result, self._found["size", operands[0]])
        elif isinstance(op, ops.Access):
            # An offset comes back from a tape as it went in, if nothing else is ever stored there.
            family = self.buffers.family(operands[0])
            is_whole = node.attrs["dtype"] == ir.INT64 and self.holds(node)
            if not is_whole or family in self._callers:
                self._lower(("contents", family), 1)
            elif not op.gives:
                self._lower(("contents", family), self._of(operands[-1]))
            for result in node.results:
                self._lower(result, self._found["contents", family])
        elif op is not ops.ALLOC and op is not ir.RECUR:
            for result in node.results:
                self._lower(result, self._computed(node))

    def _computed(self, node: Node) -> int:
        if node.op is ops.multiply:
            return self._of(node.operands[0]) * self._of(node.operands[1])
        if node.op is ops.where or node.op in _AS_THEIR_OPERANDS:
            return min(map(self._of, node.operands[node.op is ops.where :]))
        return 1
