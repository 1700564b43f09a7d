"""A whole function for the CPU: `i32 kernel(ptr slots)`.

Each parameter and each result has a slot of 16 bytes, or two if it is complex. The status is 0, or
the number of the check that failed, whose details then stand in the slots after the results.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from plaingrad import ir, ops
from plaingrad.codegen.cpu import blas, callbacks, compiler, fuel, libraries, parts, recursion
from plaingrad.codegen.cpu.exits import SLOT
from plaingrad.codegen.cpu.manifest import MESSAGES, Manifest
from plaingrad.codegen.cpu.memory import CLOCK_AT, FUEL_AT, ROOM_AT
from plaingrad.codegen.cpu.recursion import TOO_DEEP, Recursive
from plaingrad.codegen.cpu.tasks import LAUNCH, WithTasks
from plaingrad.codegen.lanes import Lanes, plan_lanes
from plaingrad.codegen.names import SCALAR
from plaingrad.ir import Block, Function, Node, Value
from plaingrad.ops import Region


@dataclass
class Kernel:
    text: str
    effort: compiler.Effort
    manifest: Manifest


def emit_kernel(function: Function) -> Kernel:
    return _Kernel(function).emit()


class _Kernel(WithTasks):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.messages: list[ops.Message] = []

    def emit(self) -> Kernel:
        code = self.code
        for offset in 0, 8:
            code.store("ptr", self.frame, self.frame, offset)
        code.store("i64", 0, self.frame, CLOCK_AT)
        code.store("i64", fuel.FUEL, self.frame, FUEL_AT)
        code.store("i64", fuel.FUEL, self.fuel)
        recursion.start_room(code, code.at(self.frame, ROOM_AT))
        self.name(
            self.top.params,
            [code.load(self.type(x), "%slots", SLOT * k) for k, x in enumerate(self.top.params)],
        )
        results = self.block(self.top, self.top.yields)
        for k, (value, name) in enumerate(
            zip(self.top.yields, results, strict=True), len(self.top.params)
        ):
            self.put(value, name, SLOT * k)
        self.leave(0)
        code.begin("leave")
        status = code.load("i32", self.status)
        code.call("void", "plaingrad_leave", f"ptr {self.frame}", f"i32 {status}")
        code.do(f"ret i32 {status}")
        code.define("kernel", "i32 @kernel(ptr noalias %slots) nounwind")
        details = max((len(exit.details) for exit in self.exits), default=0)
        if self.messages:
            table = f"@{MESSAGES} = global [{len(self.messages)} x ptr] zeroinitializer"
            code.module.parts[MESSAGES] = table
        size, routines = self.details_at + SLOT * details, libraries.declared_in(code.module)
        manifest = Manifest(
            self.exits, self.messages, routines, self.details_at, size, LAUNCH in code.module.parts
        )
        return Kernel(str(code.module), "full" if self.has_long_loop else "light", manifest)

    def plan(self, loop: Node) -> Lanes | None:
        return plan_lanes(loop, self.buffers, compiler.vector_bytes())

    # A block owns the buffers that it defines, and lets go of each after its last use.

    def block(self, block: Block, targets: Sequence[Value]) -> list[str]:
        last_uses: dict[Value, Node | None] = {x: None for x in block.params if x.is_buffer}
        for node in block.nodes:
            if not node.op.pure:
                used = [*node.free_values(), *node.results, *[x.buffer for x in ops.factors(node)]]
                last_uses.update({x: node for x in used if x.is_buffer and x.block is block})
        ends: dict[Node | None, list[Value]] = {}
        for buffer, user in last_uses.items():
            ends.setdefault(None if buffer in block.yields else user, []).append(buffer)

        def emit(node: Node) -> None:
            self.node(node)
            for buffer in ends.get(node, ()):
                self.count(buffer, -1)

        if self.lanes is SCALAR and not self.recursions and (pieces := parts.cut(block)):
            was_in_part, self.is_in_part = self.is_in_part, True
            self._in_parts(pieces, block.yields, emit)
            self.is_in_part = was_in_part
        else:
            for node in block.nodes:
                emit(node)
        results = self.get_as(block.yields, targets)
        for buffer in ends.get(None, ()):
            self.count(buffer, -1)
        return results

    def _in_parts(
        self, pieces: list[parts.Part], yields: Sequence[Value], emit: Callable[[Node], None]
    ) -> None:
        nodes = {node for part in pieces for node in part}
        shared = dict.fromkeys([*[x for part in pieces for x in parts.taken(part)], *yields])
        for value in shared:
            # What is on the stack of a part would not outlive it.
            if (node := value.node) and node in nodes and self.uses_stack(node):
                emit(node)
                nodes.remove(node)
        # A task has only its own copies of the parameters.
        params = [] if self.is_in_task else self.top.params
        slots = {x: SLOT * k for k, x in enumerate(params) if x in shared}
        cells = parts.Cells(self, [x for x in shared if x.block and x not in self.lists], slots)
        names = {x: self.names[x] for x in [*cells.offsets, *slots] if x.node not in nodes}
        cells.store(names)
        for piece in pieces:
            part = [node for node in piece if node in nodes]
            lists = [x for x in parts.taken(part) if x in self.lists]
            pointers = [*self._surroundings(lists), f"ptr noalias {self.fuel}"]
            self.pass_on_failure(cells.call(part, emit, pointers))
        cells.load([x for x in yields if x not in names])
        self.names |= names

    def node(self, node: Node) -> None:
        if node.op is ops.CHECK:
            self.check(node)
        elif node.op is ops.ALLOC:
            self.allocate(node)
            self._burn_bulk(node, node.operands[-1:])
        elif node.op is ops.EXTEND:
            self.extend(node)
            self._burn_bulk(node, node.operands[-1:])
        elif node.op is ir.RECURSION or node.op is ir.RECUR:
            self._recurse(node)
        elif node.attrs.get("threads"):
            self.launch(node, lambda: self.block(node.blocks[0], [ir.TRUE]))
            self._burn(str(fuel.FUEL // 16), node)
        elif node.op is ops.EXCHANGE:
            buffer, _, size, _ = node.operands
            self._call_back(node.attrs["message"], self.data(buffer), self.get(size), node)
        elif factors := ops.factors(node):
            (a, b), out, adds = factors, Region.of(node), node.op is ops.ACCUMULATE
            blas.gemm(self.code, self.get, self.data, out, a, b, adds)
            self._burn_bulk(node.operands[-1].node, [*a.shape, b.shape[1]])
        elif node.op is ops.WRITE and node.operands[-1].shape:
            self.copy_constant(node)
        elif not any(result.shape for result in node.results):
            super().node(node)

    def _recurse(self, node: Node) -> None:
        function = self._define_recursion(node) if node.blocks else self.recursions[-1]
        depth = self.code.let("add i64 %depth, 1") if self.recursions else "0"
        self._require_room(depth, node)
        arguments = [f"{self.type(x)} {self.get(x)}" for x in node.operands]
        status, results = function.call(self.code, depth, arguments)
        self.pass_on_failure(status)
        self.name(
            node.results,
            [self.code.load(t, results, 8 * k) for k, t in enumerate(function.result_types)],
        )

    def _require_room(self, depth: str, node: Node) -> None:
        code, room = self.code, self.code.at(self.frame, ROOM_AT)
        here = code.alloca("i8")
        lacks_room = code.let(f"xor i1 {recursion.has_room(code, room, depth, here)}, true")
        with code.when(lacks_room, likely=False):
            code.store("ptr", here, room, recursion.HERE)
            self._call_back(recursion.ROOM, room, str(recursion.ROOM_BYTES), node)
            with self.unless(recursion.has_room(code, room, depth, here)):
                self.fail(TOO_DEEP, [], node)

    def _surroundings(self, values: Sequence[Value]) -> list[str]:
        """The parameters of another function that is to use these values."""
        surroundings = ["ptr %slots", f"ptr {self.frame}"]
        for value in values:
            if held := self.lists.get(value):
                surroundings += [f"ptr noalias {x}" for x in (held.data, held.size, held.capacity)]
            elif self.names.get(value, "").startswith("%"):
                surroundings.append(f"{self.type(value)} {self.names[value]}")
        return list(dict.fromkeys(surroundings))

    def _define_recursion(self, node: Node) -> Recursive:
        (body,), outer = node.blocks, self.code
        name, types = f"recursion{outer.fresh()[1:]}", list(map(self.type, node.results))
        function = Recursive(name, self._surroundings(node.free_values()), types)
        self.code = outer.sibling()
        self.recursions.append(function)
        self.name(body.params, [self.code.fresh() for _ in body.params])
        self._burn(str(fuel.steps(body)), body.nodes[0] if body.nodes else node)
        for k, result in enumerate(self.block(body, body.yields)):
            self.code.store(types[k], result, "%results", 8 * k)
        self.leave(0)
        function.define(self.code, [f"{self.type(x)} {self.names[x]}" for x in body.params])
        self.code = outer
        return self.recursions.pop()

    def _call_back(self, message: ops.Message, data: str, size: str, node: Node) -> None:
        function = self.code.load("ptr", f"@{MESSAGES}", 8 * len(self.messages))
        self.messages.append(message)
        arguments = f"ptr {function}", f"ptr {data}", f"i64 {size}"
        self.raise_if(self.code.call("ptr", "plaingrad_call", *arguments), callbacks.FAILED, node)

    def after_trip(self, loop: Node) -> None:
        if not fuel.is_short(loop) and fuel.watches_each_trip(loop):
            self._burn(str(fuel.steps(loop.blocks[0])), loop)

    def after_trips(self, loop: Node, count: str) -> None:
        if not fuel.is_short(loop) and not fuel.watches_each_trip(loop):
            self._burn(self.code.let(f"mul i64 {count}, {fuel.steps(loop.blocks[0])}"), None)

    def _burn_bulk(self, node: Node | None, factors: Sequence[ir.Dim]) -> None:
        if node and fuel.is_bulk(node):
            size = "1"
            for factor in factors:
                size = self.code.let(f"mul i64 {size}, {self.get(ir.as_value(factor))}")
            self._burn(self.code.let(f"lshr i64 {size}, 4"), None)

    def _burn(self, steps: str, watcher: Node | None) -> None:
        """Only a `watcher` looks for signals when the fuel has run out."""
        code = self.code
        tank = code.at(self.frame, FUEL_AT) if self.recursions else self.fuel
        left = code.let(f"sub i64 {code.load('i64', tank)}, {steps}")
        code.store("i64", left, tank)
        if watcher is None:
            return
        with code.when(code.let(f"icmp slt i64 {left}, 0"), likely=False):
            code.store("i64", fuel.FUEL, tank)
            self.poll(watcher)
