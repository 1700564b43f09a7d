"""The addresses of parked arrays.

While staging, the buffers that are parked at one site only join the family of its anchor, so the
analyses see that they may be one. Afterwards each such family becomes one buffer that grows.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.ir import Block, Function, Node, Type, Value
from plaingrad.library.registry import unsupported
from plaingrad.stage.values.modelling import single

ALIGNMENT = 32


class _Address(ir.Op):
    """`address(buffer)`: where the buffer will lie in its family's."""

    pure = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [ir.INDEX]


ADDRESS = _Address("address")


def with_anchor(site: Hashable, buffer: Value | None = None) -> Value:
    """The buffer, or else the anchor, as a branch hands it on."""
    anchor = single((with_anchor, site), lambda: ops.alloc(0))
    arms = ir.new_arm(), ir.new_arm()
    arms[0].yields, arms[1].yields = (anchor if buffer is None else buffer,), (anchor,)
    return ir.finish_branch(ir.TRUE, *arms)[0]


def resolve_addresses(function: Function, inputs: dict[Value, list[ops.Region]]) -> None:
    """Changes the function in place, since its parameters are known elsewhere."""
    anchors = [n.blocks[1].yields[0] for n in function.body.walk() if _is_anchoring(n)]
    if not anchors:
        return
    buffers, top = Buffers(function), function.body
    families = {buffers.family(anchor) for anchor in anchors}
    if families & buffers.returned:
        raise unsupported("handing out an array that a list of run-time length holds")
    with ir.using(ir.Builder()) as builder:
        old, top.nodes, top.known, builder.block = top.nodes, [], {}, top
        pools: dict[Value, Value] = {}
        starts: dict[Value, Value] = dict.fromkeys(anchors, ir.as_value(0))
        for family in families:
            pool, kin = ops.alloc(0, grows=True), buffers.families[family]
            pools |= dict.fromkeys(kin, pool)
            for param in [x for x in kin if x in top.params]:
                if buffers.is_written(param):
                    raise unsupported(
                        "a write to the caller's array, or to what a list holds beside it",
                        "Put a copy of the array in the list.",
                    )
                starts[param] = _brought_in(param, inputs.get(param, []), pool)
        for buffer in [x for x in pools if x not in starts]:
            buffer.type, buffer.dtype, buffer.is_buffer = ir.INDEX, ir.INT64, False
        _Resolver(pools, starts).fill(top, old)


def _is_anchoring(node: Node) -> bool:
    return node.op is ir.IF and node.operands[0] is ir.TRUE


def _brought_in(param: Value, views: list[ops.Region], pool: Value) -> Value:
    def again(dim: Any) -> Any:
        is_computed = isinstance(dim, Value) and dim.node
        return (
            ir.emit_like(dim.node, list(map(again, dim.node.operands)))[0] if is_computed else dim
        )

    (view,) = views
    shape, strides = (tuple(map(again, dims)) for dims in (view.shape, view.strides))
    region = view._replace(offset=again(view.offset), shape=shape, strides=strides)
    start = ops.extend(pool, _aligned(region.end))
    ops.write(region._replace(buffer=pool, offset=start + region.offset), ops.read(region))
    return start


def _aligned(size: Value) -> Value:
    return (size + (ALIGNMENT - 1)) // ALIGNMENT * ALIGNMENT


class _Resolver:
    """A buffer of a family stands for where it starts, or `starts` has what does."""

    def __init__(self, pools: dict[Value, Value], starts: dict[Value, Value]) -> None:
        self.pools, self.starts = pools, starts

    def start(self, value: Value) -> Value:
        return self.starts.get(value, value)

    def fill(self, block: Block, nodes: list[Node]) -> None:
        with ir.current().inside(block):
            for node in nodes:
                for inner in node.blocks:
                    old, inner.nodes, inner.known = inner.nodes, [], {}
                    self.fill(inner, old)
                ir.current().position = node.position
                self.resolve(node)
                block.nodes.append(node)
        block.yields = tuple(map(self.start, block.yields))

    def resolve(self, node: Node) -> None:
        if node.op is ops.ALLOC and node.result in self.pools and node.result not in self.starts:
            node.op, node.attrs = ops.EXTEND, {"zeroed": node.attrs["zeroed"], "is_tape": False}
            node.operands = self.pools[node.result], _aligned(node.operands[0])
        elif node.op is ADDRESS:
            node.op, node.operands = ir.Op.named["add"], (node.operands[0], ir.as_value(0))
        elif node.blocks or node.op is ir.RECUR:
            node.operands = tuple(map(self.start, node.operands))
        elif (
            node.operands and node.operands[0] in self.pools and node.operands[0] not in self.starts
        ):
            buffer, *rest = node.operands
            rest[:1] = [self.start(buffer) + offset for offset in rest[:1]]
            node.operands = self.pools[buffer], *rest
