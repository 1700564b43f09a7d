"""Lets a function run again without drawing, printing or calling a black box again.

The first run appends what each such call gave to a list, and the others read it from there.
"""

from __future__ import annotations

from collections.abc import Collection

from plaingrad import ir, ops
from plaingrad.ir import Block, Function, Node, Rewriter, Value
from plaingrad.ops import Region


def is_unrepeatable(node: Node) -> bool:
    return isinstance(node.op, ops.Foreign) and not node.op.is_repeatable


def is_growth(node: Node) -> bool:
    """To extend by nothing only asks for the size."""
    return node.op is ops.EXTEND and not ops.is_constant(node.operands[1], 0)


def recording(function: Function) -> Function:
    """Takes the list as one more parameter."""
    return _Recorder().run(function)


def replaying(function: Function, counted: Collection[Node]) -> Function:
    """Takes the list, its size and a buffer that holds the place in it. The lists among its
    parameters have their final size already, and the `counted` loops run to their limit."""
    return _Replayer(counted).run(function)


class _Recorder(Rewriter):
    def start(self, old: Block, new: Block) -> None:
        super().start(old, new)
        self.log = new.add_param(ir.BufferType(grows=True))

    def visit(self, node: Node) -> None:
        super().visit(node)
        for value in self.each(node.results) if is_unrepeatable(node) else ():
            offset = ops.extend(self.log, ops.packed(value.shape, value.dtype.itemsize)[1])
            ops.write(Region.dense(self.log, offset, value.shape, value.dtype), value)


class _Replayer(Rewriter):
    def __init__(self, counted: Collection[Node]) -> None:
        super().__init__()
        self.counted = counted

    def start(self, old: Block, new: Block) -> None:
        super().start(old, new)
        self.log, self.size = new.add_param(ir.BufferType(grows=True)), new.add_param(ir.INDEX)
        self.place = Region(new.add_param(ir.BUFFER), 0, (), (), ir.INT64)

    def visit(self, node: Node) -> None:
        if is_unrepeatable(node):
            self.bind(node.results, list(map(self._next, node.results)))
        elif node in self.counted:
            self._count(node)
        elif not is_growth(node) or node.operands[0].node is not None:
            super().visit(node)

    def _next(self, old: Value) -> Value:
        shape, offset = self.shape(old.shape), ops.read(self.place)
        end = offset + ops.packed(shape, old.dtype.itemsize)[1]
        # A sum may round otherwise this time, and so a branch may go the other way.
        ops.give_up_unless(end <= self.size, "a recomputed loop took another path than before")
        ops.write(self.place, end)
        return ops.read(Region.dense(self.log, offset, shape, old.dtype))

    def _count(self, node: Node) -> None:
        limit, initial = self[node.operands[0]], self.each(node.operands[2:])
        found = ir.repeat(
            limit, initial, lambda index, *carried: self.copy_trip(node, index, carried)
        )
        self.bind(node.results, [limit, *found])
