"""A loop whose trips threads may share becomes a function of one trip, which `threads.ll` runs."""

from __future__ import annotations

from collections.abc import Callable

from plaingrad.codegen.cpu import callbacks, fuel
from plaingrad.codegen.cpu.exits import SLOT
from plaingrad.codegen.cpu.memory import CLOCK_AT, WithMemory
from plaingrad.ir import Function, Node

LAUNCH = "plaingrad_launch"
# Of a job. A task that stops because it is needless has a status of its own.
FIRST_FAILURE_AT, INTERRUPT_AT, NONE_FAILED, ABANDONED = 32, 40, 2**62, -1


class WithTasks(WithMemory):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.fuel = self.code.alloca("i64")
        self.is_in_task = False

    def launch(self, loop: Node, emit_body: Callable[[], object]) -> None:
        code, first_exit = self.code, len(self.exits)
        shared = self._shared(loop)
        values = code.alloca(f"[{SLOT * len(shared)} x i8]")
        for k, (type, name, is_cell) in enumerate(shared):
            code.store(type, code.load(type, name) if is_cell else name, values, SLOT * k)
        task = self._define_task(loop, shared, emit_body)
        details = max((len(exit.details) for exit in self.exits[first_exit:]), default=0)
        size = SLOT * (1 + details)
        records = code.alloca(f"[{size * loop.attrs['threads']} x i8]")
        fields = [("ptr", task), ("ptr", values), ("ptr", records), ("i64", size)]
        fields += [("i64", NONE_FAILED), ("ptr", "null"), ("ptr", code.at(self.frame, CLOCK_AT))]
        job = code.alloca(f"[{len(fields)} x i64]")
        for k, (type, field) in enumerate(fields):
            code.store(type, field, job, 8 * k)
        count = self.get(loop.operands[0])
        code.call("void", LAUNCH, f"ptr {job}", f"i64 {count}", f"i32 {fuel.TICKS}")
        self.raise_if(code.load("ptr", job, INTERRUPT_AT), callbacks.INTERRUPTED, loop)
        failed = code.load("i64", job, FIRST_FAILURE_AT)
        with self.unless(code.let(f"icmp eq i64 {failed}, {NONE_FAILED}")):
            record = code.at(records, code.let(f"mul i64 {failed}, {size}"))
            for k in range(details):
                detail = code.load("i64", record, SLOT * (1 + k))
                code.store("i64", detail, "%slots", self.details_at + SLOT * k)
            self.leave(code.load("i32", record))
        self.name(loop.results, [count])

    def _shared(self, loop: Node) -> list[tuple[str, str, bool]]:
        """The type and name of all that the task uses, and whether that names a cell. No task makes
        a list grow, so it can have a copy of where that is."""
        shared = []
        for value in loop.free_values():
            if held := self.lists.get(value):
                shared += [("ptr", held.data, True), ("i64", held.size, True)]
                shared += [("i64", held.capacity, True)]
            elif self.names.get(value, "").startswith("%"):
                shared.append((self.type(value), self.names[value], False))
        return list(dict.fromkeys(shared))

    def _define_task(
        self, loop: Node, shared: list[tuple[str, str, bool]], emit_body: Callable[[], object]
    ) -> str:
        outer, self.is_in_task = self.code, True
        code = self.code = outer.sibling()
        for k, (type, name, is_cell) in enumerate(shared):
            address = code.at("%values", SLOT * k)
            if is_cell:
                code.allocas.append(f"  {name} = alloca {type}")
                code.store(type, code.load(type, address), name)
            else:
                code.do(f"{name} = load {type}, ptr {address}")
        code.allocas.append(f"  {self.fuel} = alloca i64")
        code.store("i64", fuel.FUEL, self.fuel)
        code.do(f"%slots = getelementptr i8, ptr %record, i64 {SLOT - self.details_at}")
        self.name(loop.blocks[0].params, ["%chunk"])
        emit_body()
        self.leave(0)
        name = f"task{outer.fresh()[1:]}"
        parameters = f"ptr noalias %values, i64 %chunk, ptr {self.frame}, ptr %record"
        code.define(name, f"internal i32 @{name}({parameters}) nounwind")
        self.code, self.is_in_task = outer, False
        return f"@{name}"

    def poll(self, watcher: Node) -> None:
        """Answers signals, or in a task leaves that to the thread that launched it."""
        code, ticks = self.code, f"i32 {fuel.TICKS}"
        if self.is_in_task:
            stops = code.call(
                "i1",
                "plaingrad_should_stop",
                f"ptr {self.frame}",
                ticks,
                attributes="cold nounwind",
            )
            with self.unless(code.let(f"xor i1 {stops}, true")):
                self.leave(ABANDONED)
            return
        attributes = "cold nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)"
        clock = f"ptr {code.at(self.frame, CLOCK_AT)}"
        error = code.call("ptr", "plaingrad_poll", clock, ticks, attributes=attributes)
        self.raise_if(error, callbacks.INTERRUPTED, watcher)
