"""What the values of the IR are called in LLVM's text, as scalars or across lanes."""

from __future__ import annotations

from collections.abc import Sequence

from plaingrad import ops
from plaingrad.codegen.instructions import Instructions
from plaingrad.codegen.lanes import Lanes
from plaingrad.codegen.text import Code, Module, literal, scalar_type, vector, wide
from plaingrad.ir import Const, Value

SCALAR = Lanes(1)
BUFFER_TYPE = "{ptr, ptr}"  # the data, and the block that counts references to it, if any


class WithNames:
    def __init__(self, module: Module) -> None:
        self.code = Code(module)
        self.names: dict[Value, str] = {}
        self.lanes = SCALAR
        self.mask: str | None = None  # the lanes that are meant, if not all

    def hand_on(self, values: Sequence[Value]) -> None:
        """The values are about to get another name."""

    def width(self, value: Value) -> int:
        return self.lanes.count if value in self.lanes.varying else 1

    def type(self, value: Value) -> str:
        return BUFFER_TYPE if value.is_buffer else wide(scalar_type(value.dtype), self.width(value))

    def get(self, value: Value, lanes: int = 1) -> str:
        """With one lane, a value that steps gives its first."""
        if value.is_buffer or self.width(value) == lanes:
            return (
                literal(value.data, value.dtype) if isinstance(value, Const) else self.names[value]
            )
        assert lanes > 1, "a vector is used as a scalar"
        on = Instructions(self.code, value.dtype, lanes)
        if isinstance(value, Const):
            return on.constant(self.get(value))
        first = on.splat(self.names[value])
        step = self.lanes.steps.get(value)
        return (
            on.binary(ops.add, first, vector("i64", range(0, step * lanes, step)))
            if step
            else first
        )

    def get_as(self, sources: Sequence[Value], targets: Sequence[Value]) -> list[str]:
        self.hand_on(sources)
        return [self.get(s, self.width(t)) for s, t in zip(sources, targets, strict=True)]

    def phis(self, targets: Sequence[Value], *incoming: tuple[str, Sequence[str]]) -> list[str]:
        sources = [
            ", ".join(f"[{xs[k]}, %{label}]" for label, xs in incoming) for k in range(len(targets))
        ]
        return [
            self.code.let(f"phi {self.type(t)} {s}") for t, s in zip(targets, sources, strict=True)
        ]

    def name(self, values: Sequence[Value], names: Sequence[str]) -> None:
        self.names.update(zip(values, names, strict=True))
