"""IR as text, for people."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import PurePath

from plaingrad.ir.nodes import Block, Const, Function, Node, Value
from plaingrad.ir.types import BOOL, FLOAT64, INT64, BufferType, DType


def show(function: Function, positions: bool = False) -> str:
    return "\n".join(_Printer(positions).function(function))


def _short(dtype: DType) -> str:
    return "bool" if dtype == BOOL else f"{dtype.kind}{8 * dtype.itemsize}"


class _Printer:
    def __init__(self, positions: bool) -> None:
        self.positions = positions
        self.names: dict[Value, str] = {}

    def function(self, function: Function) -> Iterator[str]:
        yield f"function {function.name}({self.declare(function.body.params)}):"
        yield from self.block(function.body, "  ", "return")

    def block(self, block: Block, indent: str, ending: str = "yield") -> Iterator[str]:
        for node in block.nodes:
            yield indent + self.heading(node)
            for k, inner in enumerate(node.blocks):
                if k:
                    yield f"{indent}else:"
                yield from self.block(inner, indent + "  ")
        if block.yields:
            yield f"{indent}{ending} {self.use(block.yields)}"

    def heading(self, node: Node) -> str:
        results = f"{self.declare(node.results)} = " if node.results else ""
        attrs = ", ".join(
            f"{key}={getattr(attr, 'name', attr)}"
            for key, attr in node.attrs.items()
            if key != "dtype" and attr is not False and attr is not None
        )
        text = f"{results}{node.op}{f'[{attrs}]' if attrs else ''}({self.use(node.operands)})"
        if node.blocks:
            params = node.blocks[0].params
            text += f" as {self.declare(params)}:" if params else ":"
        if self.positions and node.position:
            text += f"  # {PurePath(node.position.file).name}:{node.position.line}"
        return text

    def declare(self, values: Iterable[Value]) -> str:
        return ", ".join(f"{self.name(value)}: {self.type(value)}" for value in values)

    def use(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.name, values))

    def name(self, value: Value) -> str:
        if not isinstance(value, Const):
            return self.names.setdefault(value, f"%{len(self.names)}")
        text = str(value.data.tolist()) if value.data.size <= 8 else "..."
        is_plain = value.dtype in (BOOL, INT64, FLOAT64) and not value.shape
        return text if is_plain else f"{self.type(value)}({text})"

    def type(self, value: Value) -> str:
        if isinstance(value.type, BufferType):
            return "list" if value.type.grows else "buffer"
        dims = [str(dim) if isinstance(dim, int) else self.name(dim) for dim in value.shape]
        return _short(value.dtype) + (f"[{', '.join(dims)}]" if dims else "")
