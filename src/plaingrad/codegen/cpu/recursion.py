"""A `recursion` becomes a function, whose arguments include what it uses from around it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from plaingrad import ir, limits, ops
from plaingrad.codegen.cpu import stacks
from plaingrad.codegen.text import Code

TOO_DEEP = ops.Failure(lambda: RecursionError("maximum recursion depth exceeded"), "recursion")
# A call may go this far before it asks Python how far it can go.
SURE_DEPTH, SURE_BYTES = 50, 8 * 1024
BLIND_DEPTH = 2000  # where the size of the stack is not known
SPARE_BYTES = 256 * 1024  # for what the deepest call itself calls


class _Room(ops.Foreign):
    """From an address on the stack, the limit on depth and the lowest address to use."""

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        (low, size), depth = stacks.bounds(), limits.STACK.usual_limit()
        if low <= operands[0] < low + size:
            return depth, low + min(size // 2, SPARE_BYTES)
        return min(depth, BLIND_DEPTH), 0


ROOM = ops.Message(_Room("room"), {}, [ir.INDEX] * 3, inputs=1)
HERE, DEEPEST, LOWEST, ROOM_BYTES = ROOM.offsets([])


def start_room(code: Code, room: str) -> None:
    code.store("i64", SURE_DEPTH, room, DEEPEST)
    code.store("ptr", code.at(room, -SURE_BYTES), room, LOWEST)


def has_room(code: Code, room: str, depth: str, here: str) -> str:
    is_shallow = code.let(f"icmp slt i64 {depth}, {code.load('i64', room, DEEPEST)}")
    is_high = code.let(f"icmp ugt ptr {here}, {code.load('ptr', room, LOWEST)}")
    return code.let(f"and i1 {is_shallow}, {is_high}")


@dataclass
class Recursive:
    """`i32 name(ptr results, i64 depth, *surroundings, *arguments)`, with a kernel's status."""

    name: str
    surroundings: list[str]  # each with its type
    result_types: list[str]

    def call(self, code: Code, depth: str, arguments: list[str]) -> tuple[str, str]:
        """Gives the status, and where the results are."""
        results = code.alloca(f"[{len(self.result_types)} x i64]")
        listed = ", ".join([f"ptr {results}", f"i64 {depth}", *self.surroundings, *arguments])
        return code.let(f"call fastcc i32 @{self.name}({listed})"), results

    def define(self, code: Code, params: list[str]) -> None:
        listed = ", ".join(["ptr %results", "i64 %depth", *self.surroundings, *params])
        code.define(self.name, f"internal fastcc i32 @{self.name}({listed}) nounwind")
