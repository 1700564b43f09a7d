"""Makes a function of part of another, with a parameter for each value from outside."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from plaingrad import ir, ops
from plaingrad.ir import ArrayType, Block, Const, Node, Rewriter, Value
from plaingrad.ops import Region
from plaingrad.transforms.passes.wholes import fixed_size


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
    """The nodes that remain once index arithmetic and the early ones are moved before the rest.
    A node that needs a result of the rest cannot be moved."""
    late, made = [], set[Value]()
    for node in nodes:
        is_index = node.op.pure and node.results[0].type == ir.INDEX
        if not (is_index or is_early(node)) or not made.isdisjoint(node.operands):
            late.append(node)
            made.update(node.results)
    return late


def holds_its_recursions(nodes: Sequence[Node]) -> bool:
    inside = set(ir.walk(nodes))
    return all(ir.recursion_of(node) in inside for node in inside if node.op is ir.RECUR)


def free_values(block: Block) -> list[Value]:
    """What it uses or yields, and does not define."""
    used = [*[x for node in block.nodes for x in node.free_values()], *block.yields]
    return [x for x in dict.fromkeys(used) if x.block is not block]


def free_buffers(block: Block) -> list[Value]:
    return [x for x in free_values(block) if x.is_buffer]
