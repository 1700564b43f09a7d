"""From operations on whole arrays to loops on scalars.

An array stays a recipe until something stores or reduces it, which is how chains fuse. It goes to
memory sooner if it is dear and has several users, or if memory that it reads is about to change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, may_overlap
from plaingrad.ir import Block, Const, Function, Node, Rewriter, Value
from plaingrad.ops import Access, Region
from plaingrad.optimize import fusion, nests
from plaingrad.optimize.dead_code import remove_dead_code
from plaingrad.optimize.demote import demote
from plaingrad.optimize.fusion import Lazy, Leaf
from plaingrad.optimize.products import Multiplier
from plaingrad.optimize.schedules import turned_shapes
from plaingrad.optimize.uses import Uses, repeats

DEAREST_REPEATED = 14
DEAREST_BROADCAST = 1
DEAREST_FUSED = 400
Fill = Callable[[Access, Region], None]


@dataclass
class Target:
    """The nests that suit a CPU. Without `zero_wins`, products of matrices are plain ones, which
    BLAS can make. Without `panel_bytes`, it makes all that are not skinny."""

    zero_wins: bool
    panel_bytes: int = 0
    # Whether a foreign primitive's lengths and integers are operands, and not in its message.
    passes_integers: ClassVar[bool] = False

    def product(self, node: Node, a: Lazy, b: Lazy, copy: Callable[[Lazy], Region]) -> Fill:
        zero_wins = node.attrs["zero_wins"] and self.zero_wins
        return partial(Multiplier(zero_wins, self.panel_bytes, copy).into, a, b)

    def reduction(self, node: Node, x: Lazy) -> Fill:
        return partial(nests.reduce_into, op=node.attrs["op"], x=x, reduced=node.attrs["axes"])

    def scatter(self, node: Node, region: Region, offsets: Lazy, x: Lazy | Region) -> None:
        assert isinstance(node.op, Access)
        nests.scatter(node.op, region, offsets, x)


def lower(function: Function, target: Target) -> Function:
    function = remove_dead_code(demote(function))
    return _Lowerer(function, target).run(function)


class _Lowerer(Rewriter):
    def __init__(self, function: Function, target: Target) -> None:
        super().__init__()
        self.buffers, self.target = Buffers(function), target
        self.turned = turned_shapes(function)
        self.lazies: dict[Value, Lazy] = {}
        self.fills: dict[Value, Fill] = {}  # of reductions and products that wait for their store
        self.uses = Uses(Block())
        self.alive: dict[Value, None] = {}

    def lazy(self, old: Value) -> Lazy:
        if isinstance(old, Const):
            return Lazy.view(ops.store(old))
        return self.lazies[old]

    def either(self, old: Value) -> Lazy | Value:
        return self.lazy(old) if old.shape else self[old]

    def fill(self, block: Block) -> None:
        outer = self.uses, self.alive
        self.uses, self.alive = Uses(block), {}
        super().fill(block)
        self.uses, self.alive = outer

    def visit(self, node: Node) -> None:
        used = [x for x in self.uses.used[node] if not isinstance(x, Const)]
        if node.blocks or node.op is ir.RECUR:
            for value in used:
                lazy = self.lazies[value]
                self._settle(lazy, always=lazy.cost() > 1)
            written = {self.new.get(buffer) for buffer in self.buffers.written_by(node)}
            self._protect(self.alive, lambda region: region.buffer in written)
        for value in used:
            if self.uses.users[value][0] is node:
                self.alive.pop(value, None)
        if isinstance(node.op, Access):
            self._access(node)
        elif isinstance(node.op, ops.Foreign):
            self._exchange(node, node.op)
        elif node.blocks or not any(x.shape for x in (*node.operands, *node.results)):
            if not isinstance(node.op, ops.Note):
                super().visit(node)
        elif node.op is ops.reduce or node.op is ops.matmul:
            self._contract(node)
        else:
            self._define(node.result, self._recipe(node))

    def _recipe(self, node: Node) -> Lazy | Value:
        shape = self.shape(node.result.shape)
        if isinstance(node.op, ops.Elementwise):
            operands = [self.either(x) for x in node.operands]
            return fusion.elementwise(node.op, operands, node.result.dtype, node.attrs)
        if node.op is ops.iota:
            return fusion.counter(shape[0])
        assert node.op is ops.arrange, node.op
        x = self.either(node.operands[0])
        if isinstance(x, Lazy) and repeats(node):
            # Rows that are read again and again are worth turning first.
            is_turned = node.result.shape in self.turned and x.shape[-2:] == shape[-2:]
            place = x.in_memory()
            if is_turned and place and place.strides[-2] != place.dtype.itemsize:
                x = Lazy.view(self._copy(x, is_turned=True))
            x.wants_memory |= x.cost() > DEAREST_BROADCAST
        return fusion.arranged(x, shape, node.attrs["axes"])

    def _define(self, old: Value, lazy: Lazy | Value) -> None:
        if isinstance(lazy, Value):
            self.new[old] = lazy
        elif not old.shape:
            self._settle(lazy)
            self.new[old] = lazy.at((), {})
        else:
            self.lazies[old], self.alive[old] = lazy, None
            limit = DEAREST_REPEATED if len(self.uses.nests[old]) > 1 else DEAREST_FUSED
            lazy.wants_memory = lazy.cost() > limit
            if len(lazy.walk()) > DEAREST_FUSED // 4:
                self._settle(lazy, always=True)

    def _settle(self, lazy: Lazy, always: bool = False, itself: bool = True) -> None:
        """Give memory to the parts of a recipe that want it, before a loop is opened for it."""
        for part in lazy.walk():
            is_due = (always or part.wants_memory) and itself if part is lazy else part.wants_memory
            if is_due and part.in_memory() is None:
                part.become(self._copy(part))

    def _copy(self, lazy: Lazy, is_turned: bool = False) -> Region:
        self._settle(lazy, itself=False)
        with ir.placed(lazy.position):
            region = self._room_for(lazy, is_turned)
            nests.store(ops.WRITE, region, lazy)
        return region

    def _room_for(self, lazy: Lazy, is_turned: bool = False) -> Region:
        shape, rank = lazy.shape, len(lazy.shape)
        knows = [
            old for old in self.turned if all(isinstance(d, int) or d in self.new for d in old)
        ]
        is_turned |= shape in map(self.shape, knows)
        order = [*range(rank - 2), rank - 1, rank - 2] if is_turned else None
        strides, size = ops.packed(shape, lazy.dtype.itemsize, order)
        return Region(ops.alloc(size), 0, shape, strides, lazy.dtype)

    def _protect(self, olds: Iterable[Value], is_spoiled: Callable[[Region], bool]) -> None:
        for old in olds:
            lazy = self.lazies[old]
            if any(leaf.region and is_spoiled(leaf.region) for leaf in lazy.leaves()):
                if old in self.fills:
                    self._finish(old)
                else:
                    lazy.become(self._copy(lazy))

    def _contract(self, node: Node) -> None:
        old, operands = node.result, [self.lazy(x) for x in node.operands]
        for operand in operands:
            self._settle(operand, always=node.op is ops.matmul and operand.cost() > 1)
        if node.op is ops.matmul:
            fill = self.target.product(node, operands[0], operands[1], self._copy)
        elif old.shape:
            fill = self.target.reduction(node, operands[0])
        else:
            self.new[old] = nests.reduce_all(node.attrs["op"], operands[0])
            return
        # It has no elements until it is filled in, but it reads what its operands read.
        self.lazies[old] = Lazy(self.shape(old.shape), old.dtype, _unfilled, operands)
        self.fills[old], self.alive[old] = fill, None
        first = self.uses.users[old][-1]
        adds = node.op is ops.matmul or node.attrs["op"] is ops.add
        is_stored = first.op is ops.WRITE or (
            adds and first.op is ops.ACCUMULATE and len(self.uses.users[old]) == 1
        )
        if not is_stored or first.operands[1].shape:
            self._finish(old)

    def _finish(self, old: Value) -> None:
        lazy = self.lazies[old]
        region = self._room_for(lazy)
        self.fills.pop(old)(ops.WRITE, region)
        lazy.become(region)

    def _exchange(self, node: Node, op: ops.Foreign) -> None:
        values = (*node.operands, *node.results)
        types = [ir.ArrayType(value.dtype, self.shape(value.shape)) for value in values]
        message = ops.Message(op, node.attrs, types, len(node.operands))
        lengths = [dim for type in types for dim in type.shape]
        *offsets, size = ir.as_shape(list(message.offsets(lengths)))
        buffer, passed = ops.alloc(size), list[Value]()

        def put(region: Region, scalar: Value) -> None:
            if self.target.passes_integers and scalar.dtype.kind in "iu":
                passed.append(scalar)
            else:
                ops.write(region, scalar)

        for k, length in enumerate(lengths):
            put(Region(buffer, 8 * k, (), (), ir.INT64), ir.as_value(length))
        regions = [
            Region.dense(buffer, offset, shape, dtype)
            for offset, (dtype, shape) in zip(offsets, types, strict=True)
        ]
        for old, region in zip(node.operands, regions, strict=False):
            if old.shape:
                self._store(ops.WRITE, region, old, lambda other: False)
            else:
                put(region, self[old])
        whole = [buffer, *map(ir.as_value, (0, size, 1)), *passed]
        ir.current().emit(ops.EXCHANGE, whole, {"dtype": ir.BOOL, "message": message})
        for old, region in zip(node.results, regions[len(node.operands) :], strict=True):
            self._define(old, _reading(region, None))

    def _access(self, node: Node) -> None:
        op, (buffer, offset, *rest) = node.op, node.operands
        assert isinstance(op, Access)
        layout = [x if x.shape else self[x] for x in (offset, *rest)]
        region = Region.of(node, [self[buffer], *layout])
        offsets = self.lazy(offset) if offset.shape else None
        if op is ops.READ:
            self._define(node.result, _reading(region, offsets))
            return
        aliases = {
            self.new.get(alias)
            for alias in self.buffers.aliases(buffer)
            if not self.buffers.are_apart(alias, buffer)
        }

        def is_spoiled(other: Region) -> bool:
            return other.buffer in aliases and (
                other.buffer is not region.buffer or may_overlap(other, region)
            )

        stored = None if op is ops.DRAIN else rest[-1]
        self._protect(
            [x for x in self.alive if x is not stored or op is ops.ACCUMULATE or offsets],
            is_spoiled,
        )
        if offsets:
            self._scatter(node, region, offsets, is_spoiled)
        elif not region.shape:
            super().visit(node)
        elif stored is None:
            self._define(node.result, Lazy.view(self._copy(Lazy.view(region))))
            nests.store(
                ops.WRITE, region, fusion.arranged(ir.const(0, region.dtype), region.shape, ())
            )
        elif isinstance(stored, Const) and op is ops.WRITE and region.is_dense:
            ops.write(region, stored)
        else:
            self._store(op, region, stored, is_spoiled)

    def _store(
        self, op: Access, region: Region, old: Value, is_spoiled: Callable[[Region], bool]
    ) -> None:
        lazy, is_simple = self.lazy(old), region.repeats_nothing
        if old not in self.fills:
            self._settle(lazy, itself=op is not ops.WRITE or not is_simple)
        in_place = Leaf(region, region.strides) if is_simple and old not in self.fills else None
        is_at_risk = any(x.region and x != in_place and is_spoiled(x.region) for x in lazy.leaves())
        if old in self.fills and (is_at_risk or not is_simple):
            self._finish(old)
        elif is_at_risk:
            lazy.become(self._copy(lazy))
        if old in self.fills:
            self.fills.pop(old)(op, region)
            lazy.become(region)
            return
        nests.store(op, region, lazy)
        # From now on it is cheaper to load, and what it read may have changed.
        is_changed = in_place in lazy.leaves() or lazy.wants_memory or lazy.cost() > 1
        if op is ops.WRITE and is_simple and is_changed and old.block is self.uses.block:
            lazy.become(region)

    def _scatter(
        self, node: Node, region: Region, offsets: Lazy, is_spoiled: Callable[[Region], bool]
    ) -> None:
        sources = [offsets, *([] if node.results else [self.lazy(node.operands[-1])])]
        for k, lazy in enumerate(sources):
            self._settle(lazy)
            if any(leaf.region and is_spoiled(leaf.region) for leaf in lazy.leaves()):
                sources[k] = Lazy.view(self._copy(lazy))
        if node.results:
            drained = ops.fresh_region(ir.ArrayType(region.dtype, self.shape(node.result.shape)))
            self.target.scatter(node, region, sources[0], drained)
            self._define(node.result, Lazy.view(drained))
        else:
            self.target.scatter(node, region, *sources)


def _unfilled(index: fusion.Index, done: fusion.Done) -> Value:
    raise AssertionError("a reduction was used before it was made")


def _reading(region: Region, offsets: Lazy | None) -> Lazy | Value:
    if offsets:
        offsets.wants_memory |= bool(region.shape) and offsets.cost() > DEAREST_REPEATED
        return fusion.gathered(region, offsets)
    return Lazy.view(region) if region.shape else ops.read(region)
