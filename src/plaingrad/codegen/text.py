"""LLVM IR as text, which is far quicker to make than llvmlite's objects. No name of the user's
ever appears in it."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from plaingrad.ir import DType


def scalar_type(dtype: DType) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def wide(type: str, lanes: int) -> str:
    return type if lanes == 1 else f"<{lanes} x {type}>"


def suffix(type: str, lanes: int) -> str:
    """How a type is spelled in the name of an intrinsic."""
    return ("" if lanes == 1 else f"v{lanes}") + {"float": "f32", "double": "f64"}.get(type, type)


def literal(data: Any, dtype: DType) -> str:
    if dtype.kind == "f":
        return "0x" + struct.pack(">d", float(data)).hex()
    return str(bool(data)).lower() if dtype.kind == "b" else str(int(data))


def vector(type: str, items: Sequence[object]) -> str:
    return "<" + ", ".join(f"{type} {item}" for item in items) + ">"


class Module:
    def __init__(self) -> None:
        self.parts: dict[str, str] = {}  # by name, so that each is there once

    def declare(self, result: str, name: str, types: Sequence[str], attributes: str = "") -> None:
        self.parts.setdefault(name, f"declare {result} @{name}({', '.join(types)}) {attributes}")

    def add_global(self, definition: str) -> str:
        name = f"@g{len(self.parts)}"
        self.parts[name] = f"{name} = internal {definition}"
        return name

    def __str__(self) -> str:
        return "\n".join(self.parts.values())


class Code:
    """The body of one function."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.lines: list[str] = []
        self.allocas: list[str] = []
        self.label = "start"
        self._count = itertools.count()

    def sibling(self) -> Code:
        """Another function, in which the names of this one are free to be used as parameters."""
        other = Code(self.module)
        other._count = self._count
        return other

    def fresh(self) -> str:
        return f"%v{next(self._count)}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def let(self, instruction: str) -> str:
        name = self.fresh()
        self.lines.append(f"  {name} = {instruction}")
        return name

    def alloca(self, type: str, align: int = 8) -> str:
        name = self.fresh()
        self.allocas.append(f"  {name} = alloca {type}, align {align}")
        return name

    def call(self, result: str, name: str, *arguments: str, attributes: str = "") -> str:
        """Each argument is a type and a value. The function is declared unless it is defined."""
        self.module.declare(result, name, list(map(_type_of, arguments)), attributes)
        return self.call_at(result, f"@{name}", *arguments)

    def call_at(self, result: str, pointer: str, *arguments: str) -> str:
        instruction = f"call {result} {pointer}({', '.join(arguments)})"
        if result != "void":
            return self.let(instruction)
        self.do(instruction)
        return ""

    def at(self, pointer: str, offset: object) -> str:
        return (
            self.let(f"getelementptr i8, ptr {pointer}, i64 {offset}") if offset != 0 else pointer
        )

    def load(self, type: str, pointer: str, offset: object = 0) -> str:
        return self.let(f"load {type}, ptr {self.at(pointer, offset)}")

    def store(self, type: str, value: object, pointer: str, offset: object = 0) -> None:
        self.do(f"store {type} {value}, ptr {self.at(pointer, offset)}")

    def new_label(self) -> str:
        return f"b{next(self._count)}"

    def begin(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: str, yes: str, no: str, likely: bool | None = None) -> None:
        weights = {True: "2000, i32 1", False: "1, i32 2000"}
        hint = "" if likely is None else f', !prof !{{!"branch_weights", i32 {weights[likely]}}}'
        self.do(f"br i1 {condition}, label %{yes}, label %{no}{hint}")

    def require(self, condition: str, otherwise: str) -> None:
        label = self.new_label()
        self.branch(condition, label, otherwise, likely=True)
        self.begin(label)

    @contextmanager
    def when(self, condition: str, likely: bool | None = None) -> Iterator[None]:
        inside, after = self.new_label(), self.new_label()
        self.branch(condition, inside, after, likely)
        self.begin(inside)
        yield
        self.jump(after)
        self.begin(after)

    def define(self, name: str, heading: str) -> None:
        body = "\n".join([*self.allocas, *self.lines])
        self.module.parts[name] = f"define {heading} {{\nstart:\n{body}\n}}"


def _type_of(argument: str) -> str:
    return argument[: argument.index(">") + 1] if argument[0] == "<" else argument.partition(" ")[0]
