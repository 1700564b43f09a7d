"""Describes IR by value, so that equal descriptions in two processes mean the same machine code.

What no pass looks into is only numbered: a source position, the maker of an exception, a function
to call back. So cached code takes today's lines, messages and callbacks by their numbers.
"""

from __future__ import annotations

import dataclasses
import hashlib
import struct
from collections.abc import Iterable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import Block, Const, Function, Node, Op, Position, Value
from plaingrad.library.tracers import Array
from plaingrad.ops.consulting import CONSULT
from plaingrad.stage import Staged

CALLED_BACK = ("run", "rule")  # attributes of foreign primitives that only `evaluate` calls


class Indescribable(Exception):
    """Something has no meaning outside this process."""


def _identity(thing: Any) -> Any:
    """The passes give a position other roles."""
    return thing._replace(role="value") if type(thing) is Position else id(thing)


class Numbering:
    def __init__(self, things: Iterable[Any]) -> None:
        self.things: list[Any] = []
        self._numbers: dict[Any, int] = {}
        for thing in things:
            self.add(thing)

    def find(self, thing: Any) -> int | None:
        return self._numbers.get(_identity(thing))

    def add(self, thing: Any) -> int:
        number = self._numbers.setdefault(_identity(thing), len(self.things))
        if number == len(self.things):
            self.things.append(thing)
        return number


class Describer:
    def __init__(self, numbering: Numbering) -> None:
        self.numbering = numbering
        self.names: dict[Value, str] = {}

    def describe(self, thing: Any) -> str:
        kind = type(thing)
        if isinstance(thing, Value):
            return self._name(thing)
        if thing is None or kind in (bool, int, str, bytes) or isinstance(thing, Op):
            return repr(thing)
        if kind is float:
            return f"float({struct.pack('d', thing).hex()})"
        if kind is Position:
            return f"#{self.numbering.add(thing)}{thing.role}"
        if kind is object:
            return f"#{self.numbering.add(thing)}"
        if isinstance(thing, tuple | list):
            return f"{kind.__name__}({self._each(thing)})"
        if kind is dict:
            return f"dict({self._each(thing.items())})"
        if isinstance(thing, np.dtype):
            return f"dtype({thing.char}{thing})"
        if kind is np.ndarray or isinstance(thing, np.generic):
            return self._contents(thing)
        if isinstance(thing, ops.Failure):
            return f"{kind.__name__}#{self.numbering.add(thing)}{thing.name, thing.gives_up}"
        if kind is Function:
            return f"function({self._block(thing.body)})"
        if kind is Staged:
            return self._staged(thing)
        if kind is partial:
            return f"partial({self._each((thing.func, thing.args, thing.keywords))})"
        if kind is FunctionType and _is_ours(thing) and not thing.__closure__:
            return f"{thing.__module__}.{thing.__qualname__}#{self.numbering.add(thing)}"
        if dataclasses.is_dataclass(kind) and _is_ours(kind):
            return f"{kind.__name__}({self.describe(vars(thing))})"
        raise Indescribable(kind)

    def _each(self, things: Iterable[Any]) -> str:
        return ",".join([self.describe(thing) for thing in things])

    def _contents(self, data: Any) -> str:
        if data.dtype.hasobject:
            raise Indescribable(data.dtype)
        bits = data.tobytes()
        bits = hashlib.sha256(bits).digest() if len(bits) > 16 else bits
        return f"data({data.dtype.char}{data.shape}{data.dtype.str}{bits.hex()})"

    def _name(self, value: Value) -> str:
        if value not in self.names:
            if not isinstance(value, Const):
                raise Indescribable(Value)
            self.names[value] = self._contents(value.data)
        return self.names[value]

    def _declare(self, values: Sequence[Value]) -> str:
        """A length may be one of the values that are declared with it."""
        for value in values:
            self.names[value] = f"%{len(self.names)}"
        return ",".join([f"{self.names[x]}:{self._type(x)}{x.limits}" for x in values])

    def _type(self, value: Value) -> str:
        return (
            repr(value.type)
            if value.is_buffer
            else f"{value.dtype.char}[{self._each(value.shape)}]"
        )

    def _block(self, block: Block) -> str:
        lines = [self._declare(block.params), *map(self._node, block.nodes)]
        return "{" + "\n".join([*lines, self._each(block.yields)]) + "}"

    def _node(self, node: Node) -> str:
        is_foreign = isinstance(node.op, ops.Foreign) or node.op is CONSULT
        attrs = [
            f"{key}=#{self.numbering.add(attr)}"
            if is_foreign and key in CALLED_BACK
            else f"{key}={self.describe(attr)}"
            for key, attr in node.attrs.items()
        ]
        call = f"{node.op.name}{attrs}({self._each(node.operands)})@{self.describe(node.position)}"
        return "".join([call, *map(self._block, node.blocks), self._declare(node.results)])

    def _staged(self, staged: Staged) -> str:
        """The passes may read this much of it, and no more."""
        arrays = [
            (x.actual, x.seen.region, x.seen.ranks, x.seen.writeable, x.is_variable, x.input.buffer)
            for x in staged.outside.arrays.imported
        ]
        variables = [
            x.region if isinstance(x, Array) else x.value for x in staged.outside.variables.values()
        ]
        return f"staged({self._each((staged.function, arrays, variables))})"


def _is_ours(definition: Any) -> bool:
    """Its name says what it does, since the key holds all of plaingrad's code."""
    return definition.__module__.startswith("plaingrad.") and "<" not in definition.__qualname__
