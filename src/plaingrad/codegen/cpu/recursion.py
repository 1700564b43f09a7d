"""A `recursion` becomes a function, whose arguments include what it uses from around it."""

from __future__ import annotations

from dataclasses import dataclass

from plaingrad import limits, ops
from plaingrad.codegen.text import Code

TOO_DEEP = ops.Failure(lambda: RecursionError("maximum recursion depth exceeded"), "recursion")


def deepest() -> int:
    """Python's own limit, as far as a thread's stack is sure to bear it."""
    return min(limits.STACK.usual_limit(), 2000)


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
