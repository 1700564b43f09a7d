"""The kernels of a program, as one module of LLVM IR.

Every parameter has 64 bits. The first two are the address of the call's record of failure and the
number of the launch. The record is zero until a check fails. Then its first word is the number of
that launch, and later launches do nothing. Each other word holds 32 bits of the failure, under the
thread's number inverted, so that by taking maxima the first thread's failure is left whole.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plaingrad import ir, ops
from plaingrad.codegen.accesses import Access
from plaingrad.codegen.body import Body
from plaingrad.codegen.instructions import Instructions
from plaingrad.codegen.text import Module, scalar_type
from plaingrad.errors import CannotCompileError
from plaingrad.ir import DType, Node, Position, Value

MOST_PARAMETERS = 480  # CUDA allows 4 KB. Any more are in a table, whose address is the only one.
SCOPE = 'syncscope("device") monotonic'
MISALIGNED = ops.Failure(
    lambda: CannotCompileError("a GPU cannot add to a number that is not aligned"),
    "misaligned",
    True,
)


@dataclass
class Exit:
    kernel: ops.Kernel
    failure: ops.Failure
    details: list[DType]
    position: Position | None


@dataclass
class Kernels:
    text: str
    exits: list[Exit]

    @property
    def record_words(self) -> int:
        return 2 + 2 * max((len(exit.details) for exit in self.exits), default=0)

    def failure(self, record: np.ndarray[tuple[int], np.dtype[np.uint64]]) -> ops.Failed:
        number, *halves = (int(word) % 2**32 for word in record[1:])
        exit = self.exits[number]
        words = [
            np.uint64(halves[2 * k] + (halves[2 * k + 1] << 32)) for k in range(len(exit.details))
        ]
        details = [
            x.view(wide_dtype(t)).astype(t) for x, t in zip(words, exit.details, strict=True)
        ]
        return ops.Failed(exit.failure, details, exit.position)


def wide_dtype(dtype: DType) -> DType:
    return ir.FLOAT64 if dtype.kind == "f" else ir.INT64


def emit_kernels(kernels: Sequence[ops.Kernel]) -> Kernels:
    module, exits = Module(), list[Exit]()
    for kernel in kernels:
        _Thread(module, exits).emit(kernel)
    return Kernels(str(module), exits)


class _Thread(Body):
    def __init__(self, module: Module, exits: list[Exit]) -> None:
        super().__init__(module)
        self.exits = exits

    def type(self, value: Value) -> str:
        return "ptr" if value.is_buffer else super().type(value)

    def emit(self, kernel: ops.Kernel) -> None:
        code, body, self.kernel = self.code, kernel.function.body, kernel
        thread, threads, *given = body.params
        block, blocks, size, own = map(self._register, ("ctaid", "nctaid", "ntid", "tid"))
        self.thread = code.let(
            f"add nuw nsw i64 {code.let(f'mul nuw nsw i64 {block}, {size}')}, {own}"
        )
        self.name([thread, threads], [self.thread, code.let(f"mul nuw nsw i64 {blocks}, {size}")])
        params = self._receive(given, {k + 1 for k in kernel.unaliased})
        code.require(code.let(f"icmp slt i64 {self.thread}, {self.names[given[0]]}"), "end")
        with code.when(code.let("icmp ne ptr %record, null")):
            failed = code.let(f"load atomic i64, ptr %record {SCOPE}, align 8")
            reasons = [code.let(f"icmp eq i64 {failed}, {x}") for x in (0, "%launch")]
            code.require(code.let(f"or i1 {reasons[0]}, {reasons[1]}"), "end")
        self.block(body, [])
        code.jump("end")
        code.begin("end")
        code.do("ret void")
        listed = ", ".join(["ptr %record", "i64 %launch", *params])
        code.define(kernel.name, f"ptx_kernel void @{kernel.name}({listed}) nounwind")

    def _register(self, name: str) -> str:
        return self.code.let(
            f"zext i32 {self.code.call('i32', f'llvm.nvvm.read.ptx.sreg.{name}.x')} to i64"
        )

    def _receive(self, given: Sequence[Value], unaliased: set[int]) -> list[str]:
        code, params = self.code, []
        for k, param in enumerate(given):
            type = "ptr" if param.is_buffer else scalar_type(wide_dtype(param.dtype))
            if len(given) > MOST_PARAMETERS:
                name, params = code.load(type, "%table", 8 * k), ["ptr noalias %table"]
            else:
                name = code.fresh()
                params.append(f"{type}{' noalias' * (k in unaliased)} {name}")
            if not param.is_buffer:
                name = Instructions(code, wide_dtype(param.dtype), 1).convert(name, param.dtype)
            self.names[param] = name
        return params

    def node(self, node: Node) -> None:
        code = self.code
        if node.op is ops.CHECK:
            self._require(
                self.get(node.operands[0]), node.attrs["failure"], node.operands[1:], node
            )
        elif node.op is ops.WINDOW:
            self.names[node.result] = code.at(*map(self.get, node.operands))
        elif node.op is ops.ALLOC:
            size = self.get(node.operands[0])
            self.names[node.result] = address = code.alloca(f"[{size} x i8]", 16)
            if node.attrs["zeroed"]:
                code.do(f"store [{size} x i8] zeroinitializer, ptr {address}, align 16")
        else:
            super().node(node)

    def _require(
        self, holds: str, failure: ops.Failure, details: Sequence[Value], node: Node
    ) -> None:
        code, good, bad = self.code, self.code.new_label(), self.code.new_label()
        code.branch(holds, good, bad, likely=True)
        code.begin(bad)
        halves = [str(len(self.exits))]
        for value in details:
            dtype = wide_dtype(value.dtype)
            wide = Instructions(code, value.dtype, 1).convert(self.get(value), dtype)
            bits = Instructions(code, dtype, 1).cast("bitcast", wide, ir.INT64)
            halves += [code.let(f"and i64 {bits}, {2**32 - 1}"), code.let(f"lshr i64 {bits}, 32")]
        self.exits.append(Exit(self.kernel, failure, [x.dtype for x in details], node.position))
        rank = code.call("i64", "llvm.umin.i64", f"i64 {self.thread}", f"i64 {2**32 - 2}")
        high = code.let(f"shl i64 {code.let(f'xor i64 {rank}, -1')}, 32")
        for k, word in enumerate(["%launch", *[code.let(f"or i64 {high}, {x}") for x in halves]]):
            code.let(f"atomicrmw umax ptr {code.at('%record', 8 * k)}, i64 {word} {SCOPE}, align 8")
        code.jump("end")
        code.begin(good)

    def access(self, node: Node, op: ops.Access) -> None:
        """A GPU stops at an access that claims an alignment which it lacks."""
        code, dtype = self.code, node.attrs["dtype"]
        address = code.at(*map(self.get, node.operands[:2]))
        value = None if op.gives else self.get(node.operands[-1])
        on, size = Instructions(code, dtype, 1), dtype.itemsize
        is_aligned = "true"
        if node.attrs.get("unaligned"):
            rest = code.let(f"and i64 {code.let(f'ptrtoint ptr {address} to i64')}, {size - 1}")
            is_aligned = code.let(f"icmp eq i64 {rest}, 0")
        if node.attrs.get("atomic"):
            if is_aligned != "true":
                self._require(is_aligned, MISALIGNED, [], node)
            how = "umax" if op is ops.WRITE else "fadd" if dtype.kind == "f" else "add"
            action = f"atomicrmw {how} ptr {address}, {on.type} {value}"
            action = f"load atomic {on.type}, ptr {address}" if op is ops.READ else action
            found = code.let(f"{action} {SCOPE}, align {size}")
            self.name(node.results, [found] * len(node.results))
        elif is_aligned == "true":
            found = Access(op, on, "", None, size).side_by_side(address, value)
            self.name(node.results, [found] * len(node.results))
        else:
            labels, outcomes = [code.new_label() for _ in range(3)], []
            code.branch(is_aligned, labels[0], labels[1], likely=True)
            for label, align in zip(labels, (size, 1), strict=False):
                code.begin(label)
                # Volatile, or LLVM would join the two ways into one with the lesser alignment.
                found = Access(op, on, "", None, align, align == 1).side_by_side(address, value)
                outcomes.append((code.label, [found]))
                code.jump(labels[2])
            code.begin(labels[2])
            self.name(node.results, self.phis(node.results, *outcomes))
