"""Loads and stores, of one element or of one in each lane."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from plaingrad import ir, ops
from plaingrad.codegen.instructions import Instructions
from plaingrad.codegen.lanes import Lanes
from plaingrad.codegen.text import suffix, wide
from plaingrad.ir import Block, Node

WIDEST_RECORD = 4


@dataclass
class Access:
    """`mask` says which lanes are meant. The others may have addresses that do not exist."""

    op: ops.Access
    on: Instructions
    tag: str
    mask: str | None
    align: int = 1
    is_volatile: bool = False

    def side_by_side(self, address: str, value: str | None) -> str:
        """Booleans take a byte each. Arrays need not be aligned."""
        on, code, is_flag = self.on, self.on.code, self.on.dtype.kind == "b"
        memory = Instructions(code, ir.BYTE, on.lanes) if is_flag else on
        old = "" if self.op is ops.WRITE else self._load(memory, address)
        if old and is_flag:
            old = code.let(f"icmp ne {memory.type} {old}, zeroinitializer")
        if self.op.writes:
            new = on.binary(ops.add, old, value) if old and value else value or "zeroinitializer"
            self._store(memory, address, on.cast("zext", new, ir.BYTE) if is_flag else new)
        return old if self.op.gives else ""

    @property
    def _how(self) -> str:
        return "volatile " * self.is_volatile

    def _load(self, on: Instructions, address: str) -> str:
        if self.mask is None:
            return on.code.let(
                f"load {self._how}{on.type}, ptr {address}, align {self.align}{self.tag}"
            )
        name = f"llvm.masked.load.{suffix(on.element, on.lanes)}.p0"
        others = f"{wide('i1', on.lanes)} {self.mask}", f"{on.type} zeroinitializer"
        return on.code.call(on.type, name, f"ptr {address}", "i32 1", *others)

    def _store(self, on: Instructions, address: str, value: str) -> None:
        if self.mask is None:
            on.code.do(
                f"store {self._how}{on.type} {value}, ptr {address}, align {self.align}{self.tag}"
            )
            return
        name = f"llvm.masked.store.{suffix(on.element, on.lanes)}.p0"
        mask = f"{wide('i1', on.lanes)} {self.mask}"
        on.code.call("void", name, f"{on.type} {value}", f"ptr {address}", "i32 1", mask)

    def backwards(self, first: str, value: str | None) -> str:
        on, order = self.on, list(range(self.on.lanes))[::-1]
        mask = self.mask and Instructions(on.code, ir.BOOL, on.lanes).shuffle(self.mask, order)
        lowest = on.code.at(first, on.dtype.itemsize * (1 - on.lanes))
        turned = Access(self.op, on, self.tag, mask)
        found = turned.side_by_side(lowest, value and on.shuffle(value, order))
        return found and on.shuffle(found, order)

    def in_one_place(self, address: str, value: str | None) -> str:
        """Some lane is always meant. Only a sum can come from all of them."""
        on = self.on
        if value and on.lanes > 1:
            assert self.op is ops.ACCUMULATE
            value = on.select(self.mask, value, on.nothing()) if self.mask else value
            value = on.combine_lanes(ops.add, value)
        return self._single().side_by_side(address, value)

    def _single(self) -> Access:
        return Access(self.op, Instructions(self.on.code, self.on.dtype, 1), self.tag, None)

    def lane_by_lane(self, address_of: Callable[[int], str], value: str | None) -> str:
        on, code, found = self.on, self.on.code, []
        nowhere = self.mask and code.alloca("i64")
        for k in range(on.lanes):
            address = address_of(k)
            if self.mask:
                is_meant = Instructions(code, ir.BOOL, on.lanes).lane(self.mask, k)
                address = code.let(f"select i1 {is_meant}, ptr {address}, ptr {nowhere}")
            found.append(self._single().side_by_side(address, value and on.lane(value, k)))
        if not self.op.gives:
            return ""
        whole = on.from_lanes(found)
        return code.let(f"freeze {on.type} {whole}") if self.mask else whole

    def in_records(self, address: str, fields: Sequence[str | None]) -> list[str]:
        """Each lane has one element of each field, and then comes the next lane."""
        on, width = self.on, len(fields)
        whole = Instructions(on.code, on.dtype, on.lanes * width)
        value = whole.interleave([x for x in fields if x]) if fields[0] else None
        found = Access(self.op, whole, self.tag, None).side_by_side(address, value)
        return [found and whole.shuffle(found, range(k, whole.lanes, width)) for k in range(width)]


def records(block: Block, lanes: Lanes, family: Callable[[ir.Value], ir.Value]) -> list[list[Node]]:
    """The accesses of a block that between them cover short records, as of points or of complex
    numbers, and may all be made together. Each list is in the order of the fields."""
    found: list[list[Node]] = []
    runs: dict[ir.Value, list[Node]] = defaultdict(list)  # of one kind, with no other between
    for node in block.nodes:
        if isinstance(node.op, ops.Access):
            run = runs[family(node.operands[0])]
            if run and run[0].op is not node.op:
                found += _records_among(run, lanes)
                run.clear()
            run.append(node)
        elif not node.op.pure and node.op is not ir.CALL:
            found += [record for run in runs.values() for record in _records_among(run, lanes)]
            runs.clear()
    return found + [record for run in runs.values() for record in _records_among(run, lanes)]


def _records_among(run: Sequence[Node], lanes: Lanes) -> list[list[Node]]:
    rows: dict[object, dict[int, Node]] = defaultdict(dict)
    for node in run:
        buffer, offset = node.operands[:2]
        form = ops.affine(offset)
        rows[buffer, node.attrs["dtype"], frozenset(form.terms.items())].setdefault(
            form.constant, node
        )
    found = []
    for row in rows.values():
        for start, first in sorted(row.items()):
            size, step = first.attrs["dtype"].itemsize, lanes.steps.get(first.operands[1], 0)
            starts = range(start, start + step, size)
            if step % size == 0 and 1 < len(starts) <= WIDEST_RECORD and row.keys() >= set(starts):
                found.append([row.pop(x) for x in starts])
    # Writes and drains do not commute, so they move only if nothing else could be in their way.
    is_whole = len(found) == 1 and len(found[0]) == len(run)
    return found if is_whole or all(x.op in (ops.READ, ops.ACCUMULATE) for x in run) else []
