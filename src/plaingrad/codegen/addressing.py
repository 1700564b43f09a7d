"""Finds where each lane's element of an access lies, and so which kind of load or store it is."""

from __future__ import annotations

from plaingrad import ir, ops
from plaingrad.codegen.accesses import Access
from plaingrad.codegen.instructions import Instructions
from plaingrad.codegen.names import WithNames
from plaingrad.codegen.text import Module
from plaingrad.ir import Node, Value


class WithAccesses(WithNames):
    """A target says where its buffers are, by the first three methods."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.records: dict[Node, list[Node]] = {}  # the accesses that go together with each

    def data(self, buffer: Value) -> str:
        raise NotImplementedError

    def alias_tag(self, buffer: Value) -> str:
        return ""

    def family(self, buffer: Value) -> Value:
        raise NotImplementedError

    def access(self, node: Node, op: ops.Access) -> None:
        (buffer, offset), dtype = node.operands[:2], node.attrs["dtype"]
        code, lanes, step = self.code, self.lanes, self.lanes.steps.get(offset, 0)
        # Every lane would store the same in an array of the body's own that does not vary.
        count = (
            1
            if buffer in lanes.local and buffer not in lanes.varying and op.writes
            else lanes.count
        )
        access = Access(op, Instructions(code, dtype, count), self.alias_tag(buffer), self.mask)
        if node in self.records and self.mask is None:
            self._in_records(access, node)
            return
        base, value = self.data(buffer), None if op.gives else self.get(node.operands[-1], count)
        if buffer in lanes.varying:
            found = access.side_by_side(
                code.at(base, self.interleaved(buffer, self.get(offset))), value
            )
        elif offset in lanes.varying:
            offsets = Instructions(code, ir.INT64, count)
            found = access.lane_by_lane(
                lambda k: code.at(base, offsets.lane(self.names[offset], k)), value
            )
        else:
            first = code.at(base, self.get(offset))
            ways = {
                0: access.in_one_place,
                dtype.itemsize: access.side_by_side,
                -dtype.itemsize: access.backwards,
            }
            if step in ways:
                found = ways[step](first, value)
            else:
                found = access.lane_by_lane(lambda k: code.at(first, k * step), value)
        self.name(node.results, [found] * len(node.results))

    def _in_records(self, access: Access, node: Node) -> None:
        """All are loaded when the first is due, or stored when the last is."""
        fields, (buffer, offset) = self.records[node], node.operands[:2]
        places = [node.block.nodes.index(field) for field in fields]
        if node.block.nodes.index(node) != (min if access.op.gives else max)(places):
            return
        before = -fields.index(node) * access.on.dtype.itemsize
        address = self.code.at(self.code.at(self.data(buffer), self.get(offset)), before)
        values = [None if x.results else self.get(x.operands[-1], self.lanes.count) for x in fields]
        for field, found in zip(fields, access.in_records(address, values), strict=True):
            self.name(field.results, [found] * len(field.results))

    def interleaved(self, buffer: Value, size: str) -> str:
        """The bytes that all lanes take for `size` bytes of each."""
        width = self.width(buffer)
        return self.code.let(f"mul i64 {size}, {width}") if width > 1 else size
