"""Makes a function of part of another, with a parameter for each value from outside."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.ir import ArrayType, Block, Const, Dim, Node, Rewriter, Value
from plaingrad.library.registry import unsupported
from plaingrad.ops import Region

BYTE, GROWING = np.dtype(np.uint8), ir.BufferType(grows=True)


class Captures:
    """The passes want parameters that are scalars or buffers, so an array comes in a buffer."""

    def __init__(self) -> None:
        self.builder = ir.current()
        self.top = self.builder.block
        self.outer: list[Value] = []  # what each parameter after the inputs stands for
        self._inner: dict[Value, Value] = {}

    def inputs(self, types: Sequence[ArrayType]) -> list[Value]:
        """The first parameters. Their types are in the outer function's terms."""
        params = [self.top.add_param(ir.BUFFER if type.shape else type) for type in types]
        return list(map(self._contents, params, types))

    def bring(self, outer: Value) -> Value:
        if type(outer) is Const:
            return outer
        if outer not in self._inner:
            with ir.using(self.builder), self.builder.inside(self.top):
                self._inner[outer] = self._bring(outer)
        return self._inner[outer]

    def bring_region(self, region: Region) -> Region:
        shape, strides = (
            ir.as_shape([self.bring(ir.as_value(dim)) for dim in dims])
            for dims in (region.shape, region.strides)
        )
        offset = ir.as_dim(self.bring(ir.as_value(region.offset)))
        return Region(self.bring(region.buffer), offset, shape, strides, region.dtype)

    def _bring(self, outer: Value) -> Value:
        node = outer.node
        # Index arithmetic is done again, so that what is known of strides and lengths still is.
        if node and node.op.pure and all(x.type == ir.INDEX for x in (outer, *node.operands)):
            return ir.emit_like(node, list(map(self.bring, node.operands)))[0]
        self.outer.append(outer)
        param = self.top.add_param(ir.BUFFER if outer.shape else outer.type)
        if not outer.is_buffer:
            param.limits = ops.bounds(outer) if outer.type == ir.INDEX else None
            return self._contents(param, ArrayType(outer.dtype, outer.shape))
        if (size := fixed_size(outer)) is not None:
            _give_size(param, self.bring(size))
        return param

    def _contents(self, param: Value, type: ArrayType) -> Value:
        if not type.shape:
            return param
        shape = ir.as_shape([self.bring(ir.as_value(dim)) for dim in type.shape])
        strides, size = ops.packed(shape, type.dtype.itemsize)
        _give_size(param, ir.as_value(size))
        return ops.read(Region(param, 0, shape, strides, type.dtype))


def _give_size(param: Value, size: Value) -> None:
    ops.SIZED.emit(param, size)
    param.limits = ops.bounds(size) if isinstance(size, Const) else None


class Closer(Rewriter):
    """Copies nodes into the function being built. What they use and do not define is captured."""

    def __init__(self, parent: Rewriter | None) -> None:
        super().__init__()
        self.parent = parent
        if parent:
            self.captures = Captures()

    def __getitem__(self, old: Value) -> Value:
        if self.parent and type(old) is not Const and old not in self.new:
            self.new[old] = self.captures.bring(self.parent[old])
        return super().__getitem__(old)

    def knows(self, old: Value) -> bool:
        return old in self.new

    def types(self, olds: Sequence[Value]) -> list[ArrayType]:
        return [ArrayType(old.dtype, self.shape(old.shape)) for old in olds]


def as_arguments(values: Sequence[Value]) -> list[Value]:
    return [ops.store(value).buffer if value.shape else value for value in values]


def late_nodes(nodes: Sequence[Node], is_early: Callable[[Node], bool]) -> list[Node]:
    """Those that are left if index arithmetic and the early ones go before them where they can."""
    late, made = [], set[Value]()
    for node in nodes:
        is_index = node.op.pure and node.results[0].type == ir.INDEX
        if not (is_index or is_early(node)) or not made.isdisjoint(node.operands):
            late.append(node)
            made.update(node.results)
    return late


def all_within(nodes: Sequence[Node]) -> list[Node]:
    return [*nodes, *[x for node in nodes for block in node.blocks for x in block.walk()]]


def holds_its_recursions(nodes: Sequence[Node]) -> bool:
    inside = set(all_within(nodes))
    return all(ir.recursion_of(node) in inside for node in inside if node.op is ir.RECUR)


def free_buffers(block: Block) -> list[Value]:
    used = [x for node in block.nodes for x in node.free_values()]
    return [x for x in dict.fromkeys(used) if x.is_buffer and x.block is not block]


def fixed_size(buffer: Value) -> Value | None:
    """Unknown for one that grows, or that a branch or loop chooses."""
    if buffer.type != ir.BUFFER or buffer.block is None:
        return None
    if allocation := buffer.made_by(ops.ALLOC):
        return allocation[0]
    notes = (node.operands for node in buffer.block.nodes if node.op is ops.SIZED)
    sizes = [size for each, size in notes if each is buffer]
    return functools.reduce(ops.maximum, sizes) if sizes else None


def size_of(buffer: Value) -> Value | None:
    return fixed_size(buffer) if buffer.type == ir.BUFFER else ops.extend(buffer, 0)


class Whole(NamedTuple):
    """A buffer, with what it takes to copy it: as many elements as fit, and any bytes left."""

    buffer: Value
    size: Dim
    dtype: ir.DType

    @property
    def regions(self) -> list[Region]:
        width = self.dtype.itemsize
        count, rest = ir.as_shape(
            [ops.floor_divide(self.size, width), ops.remainder(self.size, width)]
        )
        elements = Region(self.buffer, 0, (count,), (width,), self.dtype)
        return [elements, Region(self.buffer, ir.as_dim(self.size - rest), (rest,), (1,), BYTE)]

    def read(self) -> list[Value]:
        return [ops.read(region) for region in self.regions]

    def write(self, contents: Sequence[Value]) -> None:
        for region, value in zip(self.regions, contents, strict=False):
            if region.shape != (0,):
                ops.write(region._replace(shape=value.shape), value)

    def as_grown(self) -> Whole:
        return (
            self._replace(size=ops.extend(self.buffer, 0)) if self.buffer.type == GROWING else self
        )

    def grow_to(self, size: Dim) -> Whole:
        if self.buffer.type != GROWING:
            return self
        ops.extend(self.buffer, ir.as_value(size) - self.size, zeroed=True)
        return self._replace(size=ir.as_dim(size))

    def copy(self, type: ir.Type | None = None) -> Whole:
        return holding(self.read(), type or self.buffer.type)


def holding(contents: Sequence[Value], type: ir.Type = ir.BUFFER) -> Whole:
    """A new buffer with what `Whole.read` gave."""
    size = ir.as_dim(sum(part.shape[0] * part.dtype.itemsize for part in contents))
    found = Whole(new_buffer(size, type), size, contents[0].dtype)
    found.write(contents)
    return found


def new_buffer(size: Dim, type: ir.Type, zeroed: bool = False) -> Value:
    if type == ir.BUFFER:
        return ops.alloc(size, zeroed)
    buffer = ops.alloc(0, grows=True)
    ops.extend(buffer, size, zeroed)
    return buffer


def whole(buffer: Value, old: Value, buffers: Buffers) -> Whole:
    """`buffers` knows the buffer as `old`."""
    if (size := size_of(buffer)) is None:
        raise unsupported("a derivative that has to copy an array that a branch or loop chose")
    return Whole(buffer, ir.as_dim(size), flat_dtype(old, buffers))


def flat_dtype(buffer: Value, buffers: Buffers) -> ir.DType:
    """A dtype as which all of a buffer can be copied, and its tangents with it."""
    regions = [Region.of(node) for x in buffers.aliases(buffer) for node in buffers.accesses[x]]
    inexact = [region for region in regions if ir.is_inexact(region.dtype)]
    if not inexact:
        return regions[0].dtype if regions else BYTE
    dtype = ir.real_dtype(inexact[0].dtype)
    for region in inexact:
        start = 0 if region.is_scattered else ops.affine(region.offset).constant
        steps = [start, *[stride for stride in region.strides if isinstance(stride, int)]]
        if ir.real_dtype(region.dtype) != dtype or any(step % dtype.itemsize for step in steps):
            raise unsupported("a derivative that has to copy records with floats of mixed layout")
    return dtype


class Frozen:
    """Captured values with the contents of each buffer in its place, which a tape can keep."""

    def __init__(self, captured: Sequence[Value], whole_of: Callable[[Value], Whole]) -> None:
        self._types = [x.type if x.is_buffer else None for x in captured]
        self.values = [y for x in captured for y in (whole_of(x).read() if x.is_buffer else [x])]

    def thaw(self, values: Sequence[Value]) -> list[Value]:
        rest = iter(values)
        return [
            holding([next(rest), next(rest)], type).buffer if type else next(rest)
            for type in self._types
        ]
