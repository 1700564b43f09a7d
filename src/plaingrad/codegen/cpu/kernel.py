"""A whole function for the CPU: `i32 kernel(ptr slots)`.

Each parameter and each result has a slot of 16 bytes, or two if it is complex. The status is 0, or
the number of the check that failed, whose details then stand in the slots after the results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.codegen.body import BUFFER_TYPE, Body
from plaingrad.codegen.cpu import blas, callbacks, machine
from plaingrad.codegen.cpu.recursion import TOO_DEEP, Recursive, deepest
from plaingrad.codegen.instructions import Instructions
from plaingrad.codegen.lanes import Lanes, plan_lanes
from plaingrad.codegen.text import Module, scalar_type, wide
from plaingrad.ir import Block, Const, DType, Function, Node, Position, Value
from plaingrad.ops import Region

SLOT = 16
LARGEST_ON_STACK, STACK_BUDGET = 1024, 64 * 1024
OUT_OF_MEMORY = ops.Failure(lambda size: MemoryError(f"Unable to allocate {size} bytes"), "memory")


@dataclass
class Exit:
    failure: ops.Failure
    details: list[DType]
    position: Position | None


@dataclass
class Kernel:
    text: str
    exits: list[Exit]
    callbacks: list[Callable[..., None]]  # whose addresses are in the text
    details_at: int  # in bytes
    size: int  # of all the slots

    def failure(self, status: int, slots: bytes) -> ops.Failed:
        exit = self.exits[status - 1]
        places = range(self.details_at, len(slots), SLOT)
        details = [
            np.frombuffer(slots, t, 1, at)[0] for t, at in zip(exit.details, places, strict=False)
        ]
        return ops.Failed(exit.failure, details, exit.position)


def emit_kernel(function: Function) -> Kernel:
    return _Kernel(function).emit()


@dataclass
class _List:
    """A buffer that grows: where its address, its size and its capacity are kept."""

    data: str
    size: str
    capacity: str
    last_size: str  # in the call before, so that the next one need not grow step by step


class _Kernel(Body):
    def __init__(self, function: Function) -> None:
        super().__init__(Module())
        self.top, self.buffers = function.body, Buffers(function)
        self.exits: list[Exit] = []
        self.callbacks: list[Callable[..., None]] = []
        self.details_at = SLOT * (len(self.top.params) + len(self.top.yields))
        # The ring of blocks, the clock at the last look for signals, and the recursions' fuel.
        self.frame = self.code.alloca("[4 x ptr]")
        self.fuel = self.code.alloca("i64")
        self.lists: dict[Value, _List] = {}
        self.uncounted: set[Value] = set(self.top.params)
        self.stack = 0
        self.recursions: list[Recursive] = []  # those being emitted
        self.tags: dict[Value, str] = {}

    def emit(self) -> Kernel:
        code = self.code
        for offset in 0, 8:
            code.store("ptr", self.frame, self.frame, offset)
        code.store("i64", 0, self.frame, 16)
        code.store("i64", callbacks.FUEL, self.frame, 24)
        code.store("i64", callbacks.FUEL, self.fuel)
        self.name(
            self.top.params,
            [code.load(self.type(x), "%slots", SLOT * k) for k, x in enumerate(self.top.params)],
        )
        results = self.block(self.top, self.top.yields)
        for k, (value, name) in enumerate(
            zip(self.top.yields, results, strict=True), len(self.top.params)
        ):
            self._put(value, name, SLOT * k)
        self._leave(0)
        code.define("kernel", "i32 @kernel(ptr noalias %slots) nounwind")
        details = max((len(exit.details) for exit in self.exits), default=0)
        return Kernel(
            str(code.module),
            self.exits,
            self.callbacks,
            self.details_at,
            self.details_at + SLOT * details,
        )

    def _put(self, value: Value, name: str, offset: int) -> None:
        type = BUFFER_TYPE if value.is_buffer else scalar_type(value.dtype)
        if type == "i1":
            type, name = "i8", self.code.let(f"zext i1 {name} to i8")
        self.code.store(type, name, "%slots", offset)

    def _leave(self, status: int | str) -> None:
        if not self.recursions:
            self.code.call("void", "plaingrad_leave", f"ptr {self.frame}", f"i32 {status}")
        self.code.do(f"ret i32 {status}")

    def plan(self, loop: Node) -> Lanes | None:
        return plan_lanes(loop, self.buffers, machine.vector_bytes())

    def data(self, buffer: Value) -> str:
        if buffer in self.lists:
            return self.code.load("ptr", self.lists[buffer].data)
        return self.code.let(f"extractvalue {BUFFER_TYPE} {self.names[buffer]}, 0")

    def get(self, value: Value, lanes: int = 1) -> str:
        if value not in self.lists:
            return super().get(value, lanes)
        return self._pair(*[self.data(value)] * 2)

    def _pair(self, data: str, owner: str) -> str:
        pair = self.code.let(f"insertvalue {BUFFER_TYPE} poison, ptr {data}, 0")
        return self.code.let(f"insertvalue {BUFFER_TYPE} {pair}, ptr {owner}, 1")

    def alias_tag(self, buffer: Value) -> str:
        """To LLVM, each family of buffers is a type of its own, so no two of them alias."""
        family = self.buffers.family(buffer)
        if family not in self.tags:
            number = 2 * len(self.tags)
            type = f'!{number} = !{{!"{number}", !{{!"buffers"}}, i64 0}}'
            self.code.module.parts[f"!{number}"] = (
                f"{type}\n!{number + 1} = !{{!{number}, !{number}, i64 0}}"
            )
            self.tags[family] = f", !tbaa !{number + 1}"
        return self.tags[family]

    # A block owns the buffers that it defines, and lets go of each after its last use.

    def block(self, block: Block, targets: Sequence[Value]) -> list[str]:
        last_uses: dict[Value, Node | None] = {x: None for x in block.params if x.is_buffer}
        for node in block.nodes:
            used = [*node.free_values(), *node.results, *[x.buffer for x in _factors(node)]]
            last_uses.update({x: node for x in used if x.is_buffer and x.block is block})
        ends: dict[Node | None, list[Value]] = {}
        for buffer, user in last_uses.items():
            ends.setdefault(None if buffer in block.yields else user, []).append(buffer)
        for node in block.nodes:
            self.node(node)
            for buffer in ends.get(node, ()):
                self._count(buffer, -1)
        results = self.get_as(block.yields, targets)
        for buffer in ends.get(None, ()):
            self._count(buffer, -1)
        return results

    def hand_on(self, values: Sequence[Value]) -> None:
        for value in values:
            if value.is_buffer:
                self._count(value, 1)

    def _count(self, buffer: Value, change: int) -> None:
        code = self.code
        if buffer in self.lists:
            size = code.load("i64", self.lists[buffer].size)
            code.do(
                f"store atomic i64 {size}, ptr {self.lists[buffer].last_size} monotonic, align 8"
            )
            owner = self.data(buffer)
        elif buffer in self.uncounted:
            return
        else:
            owner = code.let(f"extractvalue {BUFFER_TYPE} {self.names[buffer]}, 1")
        code.call("void", "plaingrad_count", f"ptr {owner}", f"i64 {change}")

    def node(self, node: Node) -> None:
        if node.op is ops.CHECK:
            self._check(node)
        elif node.op is ops.ALLOC:
            self._allocate(node)
        elif node.op is ops.EXTEND:
            self._extend(node)
        elif node.op is ir.RECURSION or node.op is ir.RECUR:
            self._recurse(node)
        elif node.op is ops.EXCHANGE:
            self._call_back(node)
        elif factors := _factors(node):
            a, b = factors
            blas.gemm(
                self.code, self.get, self.data, Region.of(node), a, b, node.op is ops.ACCUMULATE
            )
        elif node.op is ops.WRITE and node.operands[-1].shape:
            self._copy_constant(node)
        elif not any(result.shape for result in node.results):
            super().node(node)

    def _fail(self, failure: ops.Failure, details: Sequence[tuple[Value, str]], node: Node) -> None:
        for k, (value, name) in enumerate(details):
            self._put(value, name, self.details_at + SLOT * k)
        self.exits.append(Exit(failure, [value.dtype for value, _ in details], node.position))
        self._leave(len(self.exits))

    @contextmanager
    def _unless(self, holds: str) -> Iterator[None]:
        """What is emitted inside must leave the function."""
        good, bad = self.code.new_label(), self.code.new_label()
        self.code.branch(holds, good, bad, likely=True)
        self.code.begin(bad)
        yield
        self.code.begin(good)

    def _check(self, node: Node) -> None:
        code, (holds, *details) = self.code, node.operands
        count = self.lanes.count if self.lanes.differs(holds) else 1
        bits = code.let(f"bitcast {wide('i1', count)} {self.get(holds, count)} to i{count}")

        def detail(value: Value) -> str:
            """As the first lane that failed has it."""
            if not self.lanes.differs(value):
                return self.get(value)
            failed = code.let(f"zext i{count} {code.let(f'xor i{count} {bits}, -1')} to i128")
            first = code.call("i128", "llvm.cttz.i128", f"i128 {failed}", "i1 false")
            on = Instructions(code, value.dtype, self.lanes.count)
            return on.lane(self.get(value, on.lanes), code.let(f"trunc i128 {first} to i32"))

        with self._unless(code.let(f"icmp eq i{count} {bits}, -1")):
            self._fail(node.attrs["failure"], [(value, detail(value)) for value in details], node)

    def _require_memory(self, pointer: str, size: str, node: Node) -> None:
        with self._unless(self.code.let(f"icmp ne ptr {pointer}, null")):
            self._fail(OUT_OF_MEMORY, [(node.operands[-1], size)], node)

    def _clear(self, pointer: str, size: str, node: Node) -> None:
        if node.attrs["zeroed"]:
            self.code.call(
                "void", "llvm.memset.p0.i64", f"ptr {pointer}", "i8 0", f"i64 {size}", "i1 false"
            )

    def _allocate(self, node: Node) -> None:
        code, buffer, size = self.code, node.result, node.operands[0]
        if node.attrs["grows"]:
            fields = [code.alloca(type) for type in ("ptr", "i64", "i64")]
            self.lists[buffer] = _List(*fields, code.module.add_global("global i64 0"))  # type: ignore[call-arg]
            for field, type, value in zip(
                fields, ("ptr", "i64", "i64"), ("null", 0, 0), strict=True
            ):
                code.store(type, value, field)
            return
        escapes = self.buffers.is_handed_on(buffer) or buffer in self.buffers.returned
        total = self.interleaved(buffer, self.get(size))
        known = (
            max(int(size.data), 0) * self.width(buffer) if isinstance(size, Const) else STACK_BUDGET
        )
        if (
            not escapes
            and not self.recursions
            and known <= LARGEST_ON_STACK
            and self.stack + known <= STACK_BUDGET
        ):
            data, owner = code.alloca(f"[{known} x i8]", 32), "null"
            self.stack += known
            self.uncounted.add(buffer)
        else:
            data = owner = code.call(
                "ptr", "plaingrad_allocate", f"ptr {self.frame}", f"i64 {total}"
            )
            self._require_memory(data, total, node)
        self._clear(data, total, node)
        self.names[buffer] = self._pair(data, owner)

    def _extend(self, node: Node) -> None:
        code, (buffer, size) = self.code, node.operands
        held, more = self.lists[buffer], self.interleaved(buffer, self.get(size))
        start = code.load("i64", held.size)
        self.names[node.result] = code.let(f"udiv i64 {start}, {self.width(buffer)}")
        end = code.let(f"add i64 {start}, {more}")
        with code.when(
            code.let(f"icmp ugt i64 {end}, {code.load('i64', held.capacity)}"), likely=False
        ):
            before = code.let(f"load atomic i64, ptr {held.last_size} monotonic, align 8")
            doubled = code.call(
                "i64", "llvm.umax.i64", f"i64 {code.let(f'shl i64 {start}, 1')}", f"i64 {end}"
            )
            capacity = code.call("i64", "llvm.umax.i64", f"i64 {doubled}", f"i64 {before}")
            arguments = (
                f"ptr {self.frame}",
                f"ptr {code.load('ptr', held.data)}",
                f"i64 {start}",
                f"i64 {capacity}",
            )
            data = code.call("ptr", "plaingrad_grow", *arguments)
            self._require_memory(data, capacity, node)
            code.store("ptr", data, held.data)
            code.store("i64", capacity, held.capacity)
        code.store("i64", end, held.size)
        self._clear(code.at(code.load("ptr", held.data), start), more, node)

    def _recurse(self, node: Node) -> None:
        function = self._define_recursion(node) if node.blocks else self.recursions[-1]
        depth = self.code.let("add i64 %depth, 1") if self.recursions else "0"
        with self._unless(self.code.let(f"icmp slt i64 {depth}, {deepest()}")):
            self._fail(TOO_DEEP, [], node)
        arguments = [f"{self.type(x)} {self.get(x)}" for x in node.operands]
        status, results = function.call(self.code, depth, arguments)
        with self._unless(self.code.let(f"icmp eq i32 {status}, 0")):
            self._leave(status)
        self.name(
            node.results,
            [self.code.load(t, results, 8 * k) for k, t in enumerate(function.result_types)],
        )

    def _define_recursion(self, node: Node) -> Recursive:
        (body,), outer = node.blocks, self.code
        surroundings = ["ptr %slots", f"ptr {self.frame}"]
        for value in node.free_values():
            if held := self.lists.get(value):
                surroundings += [f"ptr {field}" for field in (held.data, held.size, held.capacity)]
            elif self.names.get(value, "").startswith("%"):
                surroundings.append(f"{self.type(value)} {self.names[value]}")
        name, types = f"recursion{outer.fresh()[1:]}", list(map(self.type, node.results))
        function = Recursive(name, list(dict.fromkeys(surroundings)), types)
        self.code = outer.sibling()
        self.recursions.append(function)
        self.name(body.params, [self.code.fresh() for _ in body.params])
        self._burn(str(callbacks.steps(body)), body.nodes[0] if body.nodes else node)
        for k, result in enumerate(self.block(body, body.yields)):
            self.code.store(types[k], result, "%results", 8 * k)
        self._leave(0)
        function.define(self.code, [f"{self.type(x)} {self.names[x]}" for x in body.params])
        self.code = outer
        return self.recursions.pop()

    def _call_back(self, node: Node) -> None:
        buffer, _, size, _ = node.operands
        self.callbacks.append(node.attrs["message"].answer)
        function = f"ptr {self.code.let(f'inttoptr i64 {id(self.callbacks[-1])} to ptr')}"
        arguments = function, f"ptr {self.data(buffer)}", f"i64 {self.get(size)}"
        self._raise_if(self.code.call("ptr", "plaingrad_call", *arguments), callbacks.FAILED, node)

    def _raise_if(self, error: str, failure: ops.Failure, node: Node) -> None:
        with self._unless(self.code.let(f"icmp eq ptr {error}, null")):
            self._fail(
                failure, [(ir.as_value(0), self.code.let(f"ptrtoint ptr {error} to i64"))], node
            )

    def after_trip(self, loop: Node) -> None:
        if not callbacks.is_short(loop) and callbacks.watches_each_trip(loop):
            self._burn(str(callbacks.steps(loop.blocks[0])), loop)

    def after_trips(self, loop: Node, count: str) -> None:
        if not callbacks.is_short(loop) and not callbacks.watches_each_trip(loop):
            self._burn(self.code.let(f"mul i64 {count}, {callbacks.steps(loop.blocks[0])}"), None)

    def _burn(self, steps: str, watcher: Node | None) -> None:
        """Only a `watcher` looks for signals when the fuel has run out."""
        code = self.code
        tank = code.at(self.frame, 24) if self.recursions else self.fuel
        left = code.let(f"sub i64 {code.load('i64', tank)}, {steps}")
        code.store("i64", left, tank)
        if watcher is None:
            return
        with code.when(code.let(f"icmp slt i64 {left}, 0"), likely=False):
            code.store("i64", callbacks.FUEL, tank)
            arguments = f"ptr {code.at(self.frame, 16)}", f"i32 {callbacks.TICKS}"
            attributes = "cold nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)"
            error = code.call("ptr", "plaingrad_poll", *arguments, attributes=attributes)
            self._raise_if(error, callbacks.INTERRUPTED, watcher)

    def _copy_constant(self, node: Node) -> None:
        (buffer, offset), contents = node.operands[:2], node.operands[-1]
        assert isinstance(contents, Const)
        size = contents.data.nbytes
        escaped = "\\" * bool(size) + contents.data.tobytes().hex("\\")
        source = self.code.module.add_global(f'constant [{size} x i8] c"{escaped}"')
        target = self.code.at(self.data(buffer), self.get(offset))
        self.code.call(
            "void",
            "llvm.memcpy.p0.p0.i64",
            f"ptr {target}",
            f"ptr {source}",
            f"i64 {size}",
            "i1 false",
        )


def _factors(node: Node) -> list[Region]:
    """The two matrices, if the node stores their product."""
    factors = node.operands[-1].made_by(ops.matmul) if isinstance(node.op, ops.Access) else None
    return [Region.of(factor.node) for factor in factors or () if factor.node]
