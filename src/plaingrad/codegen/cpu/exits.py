"""How a kernel ends: with a status, and the details of a failed check in its slots."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from plaingrad import ir, ops
from plaingrad.codegen.body import Body
from plaingrad.codegen.instructions import Instructions
from plaingrad.codegen.names import BUFFER_TYPE
from plaingrad.codegen.text import Module, scalar_type
from plaingrad.ir import DType, Function, Node, Position, Value

SLOT = 16


@dataclass
class Exit:
    failure: ops.Failure
    details: list[DType]
    position: Position | None
    is_out_of_turn: bool  # whether an earlier trip might have failed too, had it run first


class WithExits(Body):
    def __init__(self, function: Function) -> None:
        super().__init__(Module())
        self.top = function.body
        self.exits: list[Exit] = []
        self.details_at = SLOT * (len(self.top.params) + len(self.top.yields))
        self.main, self.status = self.code, self.code.alloca("i32")

    def put(self, value: Value, name: str, offset: int) -> None:
        type = BUFFER_TYPE if value.is_buffer else scalar_type(value.dtype)
        if type == "i1":
            type, name = "i8", self.code.let(f"zext i1 {name} to i8")
        self.code.store(type, name, "%slots", offset)

    def leave(self, status: int | str) -> None:
        if self.code is self.main:
            self.code.store("i32", status, self.status)
            self.code.jump("leave")
        else:
            self.code.do(f"ret i32 {status}")

    def pass_on_failure(self, status: str) -> None:
        with self.unless(self.code.let(f"icmp eq i32 {status}, 0")):
            self.leave(status)

    def fail(self, failure: ops.Failure, details: Sequence[tuple[Value, str]], node: Node) -> None:
        for k, (value, name) in enumerate(details):
            self.put(value, name, self.details_at + SLOT * k)
        orders = [loop.attrs.get("out_of_turn") for loop in ir.loops_around(node)]
        is_out_of_turn = node.op is ops.CHECK and (self.lanes.fails_out_of_turn or any(orders))
        dtypes = [value.dtype for value, _ in details]
        self.exits.append(Exit(failure, dtypes, node.position, is_out_of_turn))
        self.leave(len(self.exits))

    @contextmanager
    def unless(self, holds: str) -> Iterator[None]:
        """What is emitted inside must leave the function."""
        good, bad = self.code.new_label(), self.code.new_label()
        self.code.branch(holds, good, bad, likely=True)
        self.code.begin(bad)
        yield
        self.code.begin(good)

    def check(self, node: Node) -> None:
        code, (holds, *details) = self.code, node.operands
        count = self.lanes.count if self.lanes.differs(holds) else 1
        count = self.lanes.count if self.mask else count
        flags, passes = Instructions(code, ir.BOOL, count), self.get(holds, count)
        passes = flags.select(self.mask, passes, flags.constant("true")) if self.mask else passes
        bits = code.let(f"bitcast {flags.type} {passes} to i{count}")

        def detail(value: Value) -> str:
            """As the first lane that failed has it."""
            if not self.lanes.differs(value):
                return self.get(value)
            failed = code.let(f"zext i{count} {code.let(f'xor i{count} {bits}, -1')} to i128")
            first = code.call("i128", "llvm.cttz.i128", f"i128 {failed}", "i1 false")
            on = Instructions(code, value.dtype, self.lanes.count)
            return on.lane(self.get(value, on.lanes), code.let(f"trunc i128 {first} to i32"))

        with self.unless(code.let(f"icmp eq i{count} {bits}, -1")):
            self.fail(node.attrs["failure"], [(value, detail(value)) for value in details], node)

    def raise_if(self, error: str, failure: ops.Failure, node: Node) -> None:
        with self.unless(self.code.let(f"icmp eq ptr {error}, null")):
            self.fail(
                failure, [(ir.as_value(0), self.code.let(f"ptrtoint ptr {error} to i64"))], node
            )
