"""Turns IR whose shapes are all known into a Python function that calls NumPy and little else."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.eager.recording.accesses import perform
from plaingrad.ir import Block, Const, Function, Node, Value

# On NumPy's scalars an operator is ten times as quick as its ufunc.
SPELLINGS: dict[ir.Op, str] = {
    ops.add: "{} + {}",
    ops.subtract: "{} - {}",
    ops.multiply: "{} * {}",
    ops.divide: "{} / {}",
    ops.negative: "-{}",
    ops.less: "{} < {}",
    ops.less_equal: "{} <= {}",
    ops.equal: "{} == {}",
    ops.bitwise_and: "{} & {}",
    ops.bitwise_or: "{} | {}",
    ops.invert: "~{}",
    ops.stop_gradient: "{}",
    ops.scale: "{} * {}",
    ops.matmul: "{} @ {}",
}
LARGEST_FILLED = 2048  # a repeated array of more elements is a view


def is_translatable(function: Function) -> bool:
    return all(
        node.op not in (ir.CALL, ir.RECURSION)
        and not isinstance(node.op, ops.Note)
        and not getattr(node.op, "has_effects", False)
        and not node.attrs.get("grows")
        and all(ir.static_shape(x.shape) is not None for x in node.results)
        for node in function.body.walk()
    )


def to_python(function: Function) -> Callable[..., Any]:
    """It takes and gives NumPy scalars and arrays, and bytes for a buffer. It gives None if a
    check fails."""
    writer, body = _Writer(), function.body
    writer.line(f"def run({writer.listed(body.params)}):")
    writer.block(body, lambda: f"return ({writer.listed(body.yields)})")
    exec("\n".join(writer.lines), writer.constants)
    return writer.constants["run"]  # type: ignore[no-any-return]


def _stretched(shape: tuple[int, ...], x: Any) -> Any:
    if math.prod(shape) > LARGEST_FILLED:
        return np.broadcast_to(x, shape)
    filled = np.empty(shape, x.dtype)
    filled[...] = x
    return filled


def _evaluated(
    op: ir.Op, attrs: dict[str, Any], dtypes: Sequence[ir.DType], *operands: Any
) -> list[Any]:
    found = op.evaluate(*operands, **attrs)
    pairs = zip(found if isinstance(op, ops.Foreign) else [found], dtypes, strict=True)
    return [np.asarray(x, dtype)[()] for x, dtype in pairs]


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.constants: dict[str, Any] = {"__name__": __name__}
        self._depth, self._numbers = 0, itertools.count()
        self._names: dict[Value, str] = {}
        # An array that repeats is left to NumPy's broadcasting for as long as can be. Until then,
        # this is the smaller shape that it has in the code.
        self._thin: dict[Value, tuple[Any, ...]] = {}

    def line(self, text: str) -> None:
        self.lines.append("    " * self._depth + text)

    def constant(self, thing: Any) -> str:
        name = f"c{next(self._numbers)}"
        self.constants[name] = thing
        return name

    def name(self, value: Value) -> str:
        if value not in self._names:
            is_known = isinstance(value, Const)
            self._names[value] = self.constant(value.data) if is_known else f"v{value.serial}"  # type: ignore[attr-defined]
        return self._names[value]

    def shape(self, value: Value) -> tuple[Any, ...]:
        return self._thin.get(value, value.shape)

    def full(self, value: Value) -> str:
        if self.shape(value) == value.shape:
            return self.name(value)
        return f"{self.constant(_stretched)}({value.shape}, {self.name(value)})"

    def listed(self, values: Iterable[Value]) -> str:
        return "".join(f"{self.full(value)}, " for value in values)

    def assignment(self, targets: Sequence[Value], sources: Sequence[Value]) -> str:
        return f"{self.listed(targets)} = {self.listed(sources)}" if targets else "pass"

    def block(self, block: Block, last_line: Callable[[], str]) -> None:
        self._depth += 1
        for node in block.nodes:
            self.node(node)
        self.line(last_line())
        self._depth -= 1

    def node(self, node: Node) -> None:
        op, operands = node.op, node.operands
        if op is ir.IF:
            heads = f"if {self.name(operands[0])}:", "else:"
            for head, arm in zip(heads, node.blocks, strict=True):
                self.line(head)
                self.block(arm, partial(self.assignment, node.results, arm.yields))
        elif op is ir.LOOP:
            self.loop(node)
        elif op is ops.CHECK:
            self.line(f"if not {self.name(operands[0])}: return None")
        elif isinstance(op, ops.Access):
            self.access(node, op)
        elif (text := self.expression(node)) is not None:
            self.line(f"{self.name(node.result)} = {text}")
            if op is ops.scale or node.attrs.get("zero_wins"):
                self.guard(node)
        else:
            self.line(self.in_general(node))

    def in_general(self, node: Node) -> str:
        evaluate = partial(_evaluated, node.op, node.attrs, [x.dtype for x in node.results])
        call = f"{self.constant(evaluate)}({self.listed(node.operands)})"
        return f"[{self.listed(node.results)}] = {call}"

    def guard(self, node: Node) -> None:
        """A plain product differs from one in which zero wins only by making a NaN."""
        factors = [x.data for x in node.operands if isinstance(x, Const)]
        if any(np.isfinite(x).all() and x.all() for x in factors) and node.op is ops.scale:
            return
        name, rank = self.name(node.result), len(self.shape(node.result))
        squares = (
            f"{name}.dot({name})" if rank == 1 else f"{self.constant(np.vdot)}({name}, {name})"
        )
        evaluate = partial(_evaluated, node.op, node.attrs, [node.result.dtype])
        operands = map(self.name if node.op is ops.scale else self.full, node.operands)
        again = f"[{name}] = {self.constant(evaluate)}({', '.join(operands)})"
        self.line(f"if (probe := {squares if rank else name}) != probe: {again}")

    def loop(self, node: Node) -> None:
        (body,), (limit, go, *initial) = node.blocks, node.operands
        index, *carried = body.params
        trip, goes = self.name(index), f"go{index.serial}"
        self.line(f"{trip}, {goes} = {self.name(ir.as_value(0))}, {self.name(go)}")
        self.line(self.assignment(carried, initial))
        self.line(f"while {goes} and {trip} < {self.name(limit)}:")
        targets = f"{trip}, {goes}, {self.listed(carried)}"
        self.block(body, lambda: f"{targets} = {trip} + 1, {self.listed(body.yields)}")
        self.line(self.assignment(node.results, body.params))

    def access(self, node: Node, op: ops.Access) -> None:
        def spelled(dim: Any) -> str:
            if isinstance(dim, int):
                return str(dim)
            return self.full(dim) if dim.shape else f"int({self.name(dim)})"

        region = ops.Region.of(node)
        strides = "".join(f"{spelled(stride)}, " for stride in region.strides)
        dtype = self.constant(region.dtype)
        layout = f"({spelled(region.offset)}, {region.shape}, ({strides}), {dtype})"
        stored = "" if op.gives else self.full(node.operands[-1])
        call = (
            f"{self.constant(partial(perform, op))}({self.name(region.buffer)}, {layout}, {stored})"
        )
        self.line(f"{self.name(node.result)} = {call}" if op.gives else call)

    def expression(self, node: Node) -> str | None:
        op, operands = node.op, node.operands
        if op is ops.ALLOC:
            return f"{self.constant(np.zeros)}({self.name(operands[0])}, 'B')"
        if op is ops.arrange:
            return self.arranged(operands[0], node.attrs["axes"], node.result)
        if op is ops.matmul:
            return SPELLINGS[op].format(*map(self.full, operands))
        if op is ops.reduce:
            (x,), kind = operands, node.attrs["op"]
            options = f"{node.attrs['axes']}, {self.constant(x.dtype)}"
            if kind is not ops.add:
                options += f", initial={self.name(ops.identity(kind, x.dtype))}"
            return f"{self.constant(kind.meaning.reduce)}({self.full(x)}, {options})"
        if not isinstance(op, ops.Elementwise):
            return None
        shape = np.broadcast_shapes(*map(self.shape, operands))
        spelling = self.spelling(op, node.result.dtype, bool(shape))
        if spelling:
            self._thin[node.result] = shape
        return spelling and spelling.format(*map(self.name, operands))

    def spelling(self, op: ops.Elementwise, dtype: ir.DType, is_array: bool) -> str | None:
        if op is ops.where:
            return self.constant(np.where) + "({}, {}, {})" if is_array else "{1} if {0} else {2}"
        if op is ops.convert:
            kind = self.constant(dtype.type)
            is_cast = is_array or not ir.is_inexact(dtype)
            return f"{{}}.astype({kind})" if is_cast else f"{kind}({{}})"
        meaning: Any = op.meaning
        if op not in SPELLINGS and isinstance(meaning, np.ufunc) and hasattr(np, meaning.__name__):
            return f"{self.constant(meaning)}({', '.join(['{}'] * meaning.nin)})"
        return SPELLINGS.get(op)

    def arranged(self, x: Value, axes: Sequence[int | None], out: Value) -> str:
        text, shape = self.name(x), self.shape(x)
        if not shape:
            self._thin[out] = ()
            return text
        self._thin[out] = tuple(1 if a is None else shape[a] for a in axes)
        kept = [a for a in axes if a is not None]
        if kept != sorted(kept):
            text += f".transpose({kept + [a for a in range(len(shape)) if a not in kept]})"
        return f"{text}.reshape({self._thin[out]})" + ("" if axes else "[()]")
