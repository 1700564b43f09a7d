"""Where the buffers of a kernel live: on the stack, or in blocks whose references are counted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from plaingrad import ops
from plaingrad.analysis import Buffers
from plaingrad.codegen.cpu.exits import WithExits
from plaingrad.codegen.cpu.recursion import ROOM_BYTES, Recursive
from plaingrad.codegen.names import BUFFER_TYPE
from plaingrad.ir import Const, Function, Node, Value

# What is made only once may as well come from the heap, and leave the room to the loops.
LARGEST_ON_STACK, LARGEST_ONCE_ON_STACK, STACK_BUDGET = 8 * 1024, 1024, 64 * 1024
RESERVED = 512
# A call's frame holds its ring of blocks, the clock at the last look for signals, and the fuel
# and the room of its recursions.
CLOCK_AT, FUEL_AT, ROOM_AT = 16, 24, 32


@dataclass
class _List:
    """A buffer that grows: where its address, its size and its capacity are kept."""

    data: str
    size: str
    capacity: str
    last_size: str  # in the call before, so that the next one need not grow step by step


class WithMemory(WithExits):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.buffers = Buffers(function)
        self.frame = self.code.alloca(f"[{ROOM_AT + ROOM_BYTES} x i8]")
        self.lists: dict[Value, _List] = {}
        self.uncounted: set[Value] = set(self.top.params)
        self.stack = 0
        self.is_in_part = False  # whose stack would be gone when the next part runs
        self.recursions: list[Recursive] = []  # those being emitted
        self.tags: dict[Value, str] = {}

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

    def family(self, buffer: Value) -> Value:
        return self.buffers.family(buffer)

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

    def hand_on(self, values: Sequence[Value]) -> None:
        for value in values:
            if value.is_buffer:
                self.count(value, 1)

    def count(self, buffer: Value, change: int) -> None:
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

    def _require_memory(self, pointer: str, size: str, node: Node) -> None:
        with self.unless(self.code.let(f"icmp ne ptr {pointer}, null")):
            self.fail(ops.OUT_OF_MEMORY, [(node.operands[-1], size)], node)

    def _clear(self, pointer: str, size: str, node: Node) -> None:
        if node.attrs["zeroed"]:
            self.code.call(
                "void", "llvm.memset.p0.i64", f"ptr {pointer}", "i8 0", f"i64 {size}", "i1 false"
            )

    def _known_bytes(self, allocation: Node) -> int:
        size, width = allocation.operands[0], self.width(allocation.result)
        return max(int(size.data), 0) * width if isinstance(size, Const) else STACK_BUDGET

    def uses_stack(self, node: Node) -> bool:
        if node.op is not ops.ALLOC or node.attrs["grows"]:
            return node.op is ops.ALLOC
        room = min(LARGEST_ON_STACK, STACK_BUDGET - self.stack)
        room = (
            room
            if node.block.parent
            else min(LARGEST_ONCE_ON_STACK, STACK_BUDGET // 2 - self.stack)
        )
        return self._stays_in_call(node) and self._known_bytes(node) <= room

    def allocate(self, node: Node) -> None:
        code, buffer, size = self.code, node.result, node.operands[0]
        if node.attrs["grows"]:
            fields = [code.alloca(type) for type in ("ptr", "i64", "i64")]
            self.lists[buffer] = _List(*fields, code.module.add_global("global i64 0"))  # type: ignore[call-arg]
            for field, type, value in zip(
                fields, ("ptr", "i64", "i64"), ("null", 0, 0), strict=True
            ):
                code.store(type, value, field)
            return
        total = self.interleaved(buffer, self.get(size))
        if self.uses_stack(node):
            data, owner = code.alloca(f"[{self._known_bytes(node)} x i8]", 32), "null"
            self.stack += self._known_bytes(node)
            self.uncounted.add(buffer)
        elif self._may_use_stack(node):
            data, owner = self._on_stack_if_small(total, node)
        else:
            data = owner = self._on_heap(total, node)
        self._clear(data, total, node)
        self.names[buffer] = self._pair(data, owner)

    def _on_heap(self, size: str, node: Node) -> str:
        data = self.code.call("ptr", "plaingrad_allocate", f"ptr {self.frame}", f"i64 {size}")
        self._require_memory(data, size, node)
        return data

    def _may_use_stack(self, node: Node) -> bool:
        """For an array inside a loop whose size only a run shows."""
        is_open = not isinstance(node.operands[0], Const) and node.block.parent is not None
        has_room = self.stack + RESERVED <= STACK_BUDGET // 2
        return is_open and has_room and self._stays_in_call(node) and not self.is_in_part

    def _on_stack_if_small(self, size: str, node: Node) -> tuple[str, str]:
        code, self.stack = self.code, self.stack + RESERVED
        spare, before = code.alloca(f"[{RESERVED} x i8]", 32), code.label
        with code.when(code.let(f"icmp ugt i64 {size}, {RESERVED}")):
            large, after = self._on_heap(size, node), code.label
        data, owner = (
            code.let(f"phi ptr [{x}, %{before}], [{large}, %{after}]") for x in (spare, "null")
        )
        return data, owner

    def _stays_in_call(self, node: Node) -> bool:
        escapes = self.buffers.is_handed_on(node.result) or node.result in self.buffers.returned
        return not escapes and not self.recursions

    def extend(self, node: Node) -> None:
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

    def copy_constant(self, node: Node) -> None:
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
