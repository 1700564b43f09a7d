"""Emits nodes. On the way it folds constants, applies rewrites, shares and hoists pure nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from plaingrad.ir.nodes import Block, Const, Function, Node, Op, Position, Role, Value, const
from plaingrad.ir.types import ArrayType, Type, static_size

LARGEST_FOLDED = 64


class Builder:
    is_eager = False  # whether it computes as it goes, so that every condition is known

    def __init__(self) -> None:
        self.block = Block()
        self.position: Position | None = None

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    def emit(self, op: Op, operands: Sequence[Value], attrs: dict[str, Any]) -> tuple[Value, ...]:
        if op.pure and _are_known(operands):
            folded = _fold(op, operands, attrs)
            if folded is not None:
                return (folded,)
        for rewrite in op.rewrites:
            simpler = rewrite(*operands, **attrs)
            if simpler is not None:
                return (simpler,)
        return self.emit_as_is(op, operands, attrs)

    def emit_as_is(
        self, op: Op, operands: Sequence[Value], attrs: dict[str, Any]
    ) -> tuple[Value, ...]:
        if not op.pure:
            return self.append(op, operands, attrs, op.infer(*operands, **attrs)).results
        key = (op, *operands, *attrs.values())
        if shared := self.find(key):
            return shared.results
        types = op.infer(*operands, **attrs)
        home = self._home(operands, types[0])
        node = home.known[key] = Node(op, operands, attrs, types, home, self.position)
        home.nodes.append(node)
        return node.results

    def append(
        self,
        op: Op,
        operands: Sequence[Value],
        attrs: dict[str, Any],
        types: Sequence[Type],
        blocks: Sequence[Block] = (),
    ) -> Node:
        node = Node(op, operands, attrs, types, self.block, self.position, blocks)
        self.block.nodes.append(node)
        return node

    def find(self, key: Any) -> Node | None:
        block: Block | None = self.block
        while block:
            if key in block.known:
                return block.known[key]
            block = block.parent
        return None

    def _home(self, operands: Sequence[Value], type: Type) -> Block:
        """Pure nodes leave the loops that they do not depend on. Index arithmetic also leaves
        branches, so that a shape worked out in one arm is the same value in the other."""
        assert isinstance(type, ArrayType)
        if not self.block.parent or (type.shape and _has_new_length(type, operands)):
            return self.block
        depth = 0
        for operand in operands:
            if operand.block and operand.block.depth > depth:
                depth = operand.block.depth
        is_index = not type.shape and type.dtype.kind in "biu"
        block = self.block
        while block.parent and block.depth > depth and (is_index or block.trip_limit is not None):
            block = block.parent
        return block


def _are_known(operands: Sequence[Value]) -> bool:
    for operand in operands:  # noqa: SIM110, since `all` takes four times as long
        if type(operand) is not Const:
            return False
    return True


def _has_new_length(type: ArrayType, operands: Sequence[Value]) -> bool:
    """A length that no operand has may be huge or negative until it is checked."""
    lengths = {dim for operand in operands for dim in operand.shape}
    return any(isinstance(dim, Value) and dim not in lengths for dim in type.shape)


def _fold(op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> Value | None:
    types = op.infer(*operands, **attrs)
    if len(types) != 1 or not isinstance(types[0], ArrayType):
        return None
    size = static_size(types[0].shape)
    if size is None or size > LARGEST_FOLDED:
        return None
    with np.errstate(all="ignore"):
        return const(op.evaluate(*[operand.data for operand in operands], **attrs), types[0].dtype)


_builder: ContextVar[Builder] = ContextVar("builder")
current: Callable[[], Builder] = _builder.get


def current_position() -> Position | None:
    builder = _builder.get(None)
    return builder.position if builder else None


@contextmanager
def placed(position: Position | None, role: Role | None = None) -> Iterator[None]:
    """What is emitted belongs to that line. Without a `role`, it keeps the one that it has now."""
    builder = current()
    outer = builder.position
    if place := position or outer:
        role = role or (outer or place).role
        builder.position = place if place.role == role else place._replace(role=role)
    try:
        yield
    finally:
        builder.position = outer


@contextmanager
def building(name: str) -> Iterator[Function]:
    """Send all that is emitted to the body of a new function."""
    with using(Builder()) as builder:
        yield Function(name, builder.block)


@contextmanager
def extending(function: Function) -> Iterator[None]:
    """Send all that is emitted to the end of a function."""
    # Dead nodes may have gone since it was built.
    function.body.known = {}
    with using(Builder()) as builder, builder.inside(function.body):
        yield


@contextmanager
def using(builder: Builder) -> Iterator[Builder]:
    token = _builder.set(builder)
    try:
        yield builder
    finally:
        _builder.reset(token)


def build(name: str, types: Sequence[Type], body: Callable[..., Sequence[Value]]) -> Function:
    with building(name) as function:
        function.body.yields = tuple(body(*[function.body.add_param(type) for type in types]))
    return function


def rewrite(*ops: Op) -> Callable[[Callable[..., Value | None]], Callable[..., Value | None]]:
    """Register a simplification. It gets the operands, and gives a value to use instead or None."""

    def register(rule: Callable[..., Value | None]) -> Callable[..., Value | None]:
        for op in ops:
            op.rewrites.append(rule)
        return rule

    return register
