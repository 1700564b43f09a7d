"""Structured SSA: values, the nodes that define them, and the blocks that hold the nodes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from plaingrad.ir.types import INT64, ArrayType, Dim, DType, Shape, Type

# What a node does for its line: compute it, make room for what its derivative keeps, or run back.
Role = Literal["value", "tape", "way back"]


class Position(NamedTuple):
    """A span of the user's source, and the call that led to it."""

    file: str
    function: str
    line: int
    columns: tuple[int, int] | None = None
    caller: Position | None = None
    role: Role = "value"


Operand: TypeAlias = "Value | complex | np.generic"
_serials = itertools.count()


def _operator(name: str, swapped: bool = False) -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        op = Op.named[name]
        return op(other, self) if swapped else op(self, other)

    return apply


class Value:
    """An SSA value. Operators emit nodes; `==` stays identity, so values can key dictionaries."""

    __slots__ = (
        "block",
        "dtype",
        "facts",
        "is_buffer",
        "limits",
        "node",
        "serial",
        "shape",
        "type",
    )
    __array_ufunc__ = None

    def __init__(self, type: Type, block: Block | None, node: Node | None = None) -> None:
        self.type, self.block, self.node = type, block, node
        self.is_buffer = not isinstance(type, ArrayType)
        self.shape: Shape = ()
        if isinstance(type, ArrayType):
            self.dtype, self.shape = type
        self.serial = next(_serials)
        self.limits: tuple[int, int] | None = None  # of a parameter: its value, or its bytes
        self.facts: Any = None  # what the integer analysis has worked out so far

    @property
    def trip_limit(self) -> Value | None:
        """The limit of the loop whose index this is."""
        is_first = self.block and not self.node and self.block.params[:1] == [self]
        return self.block.trip_limit if self.block and is_first else None

    def made_by(self, op: Op) -> tuple[Value, ...] | None:
        """The operands of the node that defines this value, if that node applies `op`."""
        return self.node.operands if self.node and self.node.op is op else None

    def __bool__(self) -> bool:
        raise TypeError("an IR value has no truth while compiling")

    def __neg__(self) -> Value:
        return Op.named["negative"](self)

    def __invert__(self) -> Value:
        return Op.named["invert"](self)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)
    __and__, __rand__ = _operator("bitwise_and"), _operator("bitwise_and", True)
    __or__, __ror__ = _operator("bitwise_or"), _operator("bitwise_or", True)
    __xor__, __rxor__ = _operator("bitwise_xor"), _operator("bitwise_xor", True)
    __lshift__, __rshift__ = _operator("left_shift"), _operator("right_shift")
    __lt__, __gt__ = _operator("less"), _operator("less", True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", True)


class Const(Value):
    """A scalar or an array that is known now. It belongs to no block."""

    __slots__ = ("data",)

    def __init__(self, data: Any) -> None:
        super().__init__(ArrayType(data.dtype, data.shape), None)
        self.data = data


MOST_SHARED = 200_000
_scalars: dict[tuple[DType, bytes], Const] = {}


def const(data: Any, dtype: DType | None = None) -> Const:
    """Equal scalars are one object, so that identity finds common subexpressions."""
    if dtype is INT64 and type(data) is int:
        return _index(data)
    array = np.array(data, dtype, order="C")
    if array.ndim:
        return Const(array)
    key = array.dtype, array.tobytes()
    if key not in _scalars:
        if len(_scalars) > MOST_SHARED:
            return Const(array[()])
        _scalars[key] = Const(array[()])
    return _scalars[key]


def as_value(dim: Dim) -> Value:
    if isinstance(dim, Value):
        return dim
    return _index(dim)


@lru_cache(maxsize=MOST_SHARED)
def _index(number: int) -> Const:
    return const(np.array(number, INT64))


def as_dim(value: Dim) -> Dim:
    return int(value.data) if isinstance(value, Const) and not value.shape else value


def as_shape(values: Sequence[Dim]) -> Shape:
    return tuple(map(as_dim, values))


TRUE, FALSE = const(True), const(False)


class Op:
    """A primitive. Subclasses add its type rule, its meaning in NumPy and its derivative."""

    named: ClassVar[dict[str, Op]] = {}
    # A pure op may be folded, shared, moved and dropped. It touches no buffer and cannot fail.
    pure = True

    def __init__(self, name: str) -> None:
        assert name not in Op.named, name
        Op.named[name] = self
        self.name = name
        self.rewrites: list[Callable[..., Value | None]] = []

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *operands: Any, **attrs: Any) -> Value:
        raise NotImplementedError

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        """The types of the results. Asserts that the operands are fit."""
        raise NotImplementedError

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        """The result, if there is one, computed by NumPy."""
        raise NotImplementedError


class Node:
    __slots__ = ("attrs", "block", "blocks", "op", "operands", "position", "results")

    def __init__(
        self,
        op: Op,
        operands: Sequence[Value],
        attrs: dict[str, Any],
        types: Sequence[Type],
        block: Block,
        position: Position | None,
        blocks: Sequence[Block] = (),
    ) -> None:
        self.op, self.operands, self.attrs = op, tuple(operands), attrs
        self.block, self.blocks, self.position = block, tuple(blocks), position
        self.results: tuple[Value, ...] = (
            (Value(types[0], block, self),)
            if len(types) == 1
            else tuple([Value(type, block, self) for type in types])
        )
        for inner in blocks:
            inner.owner = self

    def walk(self) -> list[Node]:
        """Itself, and every node inside it."""
        return [self, *[node for block in self.blocks for node in block.walk()]]

    def holder_in(self, block: Block | None) -> Node:
        """The node of an enclosing block that is this one, or has it inside."""
        node = self
        while node.block is not block and node.block.owner:
            node = node.block.owner
        return node

    def inputs(self) -> Sequence[Value]:
        """Its operands, and if it has blocks all that they use from outside."""
        return self.free_values() if self.blocks else self.operands

    def free_values(self) -> list[Value]:
        """What the node and its blocks use of the values defined before it, shapes included."""
        used = list(self.operands)
        for block in self.blocks:
            block.list_uses(used)
        used = list(dict.fromkeys(used))
        used += [dim for x in (*used, *self.results) for dim in x.shape if isinstance(dim, Value)]
        depth = self.block.depth
        return [x for x in dict.fromkeys(used) if x.block and x.block.depth <= depth]

    @property
    def result(self) -> Value:
        (only,) = self.results
        return only


class Block:
    """Nodes in order. They may use the values of enclosing blocks."""

    def __init__(self, parent: Block | None = None, trip_limit: Value | None = None) -> None:
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.trip_limit = trip_limit  # set for the body of a loop
        self.is_in_loop: bool = trip_limit is not None or (parent is not None and parent.is_in_loop)
        self.owner: Node | None = None
        self.params: list[Value] = []
        self.nodes: list[Node] = []
        self.yields: tuple[Value, ...] = ()
        self.assumed: list[Value] = []  # while staging: the conditions under which it runs
        self.known: dict[Any, Node] = {}  # for the builder: the nodes that can be shared

    def add_param(self, type: Type) -> Value:
        self.params.append(Value(type, self))
        return self.params[-1]

    def walk(self) -> Iterator[Node]:
        """Every node, at any depth, each before the nodes inside it."""
        # Nested generators would hand each node up through all the blocks around it.
        pending = [iter(self.nodes)]
        while pending:
            for node in pending[-1]:
                yield node
                if node.blocks:
                    pending += [iter(inner.nodes) for inner in reversed(node.blocks)]
                    break
            else:
                pending.pop()

    def size(self) -> int:
        """The number of nodes, at any depth."""
        return len(self.nodes) + sum([inner.size() for x in self.nodes for inner in x.blocks])

    def list_uses(self, used: list[Value]) -> None:
        """Add the yields and operands at any depth. A result's lengths follow from its operands."""
        used += self.yields
        for node in self.nodes:
            used += node.operands
            for inner in node.blocks:
                inner.list_uses(used)

    def encloses(self, other: Block | None) -> bool:
        while other is not None and other.depth > self.depth:
            other = other.parent
        return other is self

    def sees(self, value: Dim) -> bool:
        return not isinstance(value, Value) or value.block is None or value.block.encloses(self)


@dataclass(eq=False)
class Function:
    name: str
    body: Block


def walk(nodes: Iterable[Node]) -> list[Node]:
    """Each of them, and every node inside it."""
    return [inner for node in nodes for inner in node.walk()]
