"""Sweeps that carry 64 flags in place of each tangent, to show what depends on what.

A sum becomes a union, and a product keeps its flags unless the factor is zero. So nothing is lost
to cancellation, rounding or overflow.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from plaingrad import ir, ops
from plaingrad.derive.activity import active_values
from plaingrad.ir import ArrayType, Block, Function, Node, Shape, Value
from plaingrad.library.derivatives import Values
from plaingrad.library.jacobians import Sweep
from plaingrad.ops import Region

FLAGS, WORD = np.dtype(np.uint64), 64
UNIONS = ops.add, ops.subtract, ops.make_complex
COPIES = ops.negative, ops.conjugate, ops.real, ops.imag, ops.convert
PRODUCTS = ops.scale, ops.multiply
MIXER = 0xD1342543DE82EF95


def flags_like(type: ArrayType) -> ArrayType:
    return ArrayType(FLAGS, type.shape)


def reach(
    sweep: Sweep,
    flags: Values,
    seeds: Sequence[ArrayType],
    results: Sequence[ArrayType],
    may_take_nan: bool,
    ignores_zeros: bool,
) -> Values:
    """For each element of the results, the union of the flags of the seeds that it depends on.

    With `ignores_zeros`, compiled code lets flags through every elementwise product and choice.
    """
    if ir.current().is_eager:
        return _flag_by_flag(sweep, flags, seeds, results, by_nan=may_take_nan)
    with ir.current().inside(ir.new_arm()) as block:
        block.yields = tuple(sweep([block.add_param(type) for type in seeds]))
    try:
        with ir.current().inside(ir.new_arm()):  # a rehearsal, which is thrown away
            _Flagger(block, ignores_zeros).apply(flags)
    except _Unreadable:
        return _flag_by_flag(sweep, flags, seeds, results)
    return _Flagger(block, ignores_zeros).apply(flags)


def _flag_by_flag(
    sweep: Sweep,
    flags: Values,
    seeds: Sequence[ArrayType],
    results: Sequence[ArrayType],
    by_nan: bool = False,
) -> Values:
    """For a map that can only be run: whatever is not exactly zero depends on a seeded element.

    NaN is the surer seed, since only a zero factor stops it, but a black box may choke on it.
    """

    def step(trip: Value, *found: Value) -> Values:
        salt = ops.convert(trip, dtype=FLAGS)
        flag = ops.left_shift(1, salt & (WORD - 1))
        chosen = [~ops.equal(each & flag, 0) for each in flags]

        def probe() -> Values:
            marks = [
                ir.const(np.nan, type.dtype) if by_nan else _noise(type, salt + 2 * WORD * k)
                for k, type in enumerate(seeds)
            ]
            given = [ops.where(where, mark, 0) for where, mark in zip(chosen, marks, strict=True)]
            pairs = zip(found, sweep(given), strict=True)
            return [known | ops.where(ops.equal(x, 0), 0, flag) for known, x in pairs]

        is_used = reduce(ops.bitwise_or, map(ops.any_of, chosen))
        return ir.branch(is_used, probe, lambda: found)

    # Noise is tried twice, since float32 numbers do cancel by chance.
    trips = WORD if by_nan else 2 * WORD
    return ir.repeat(trips, [ops.zeros(flags_like(type)) for type in results], step)


def _noise(type: ArrayType, salt: Value) -> Value:
    """Numbers between 1 and 2, from a hash of each element's place."""

    def mixed(state: Value) -> Value:
        state = (state + 1) * MIXER
        state = (state ^ (state >> 32)) * MIXER
        return state ^ (state >> 29)

    if type.dtype.kind == "c":
        part = ArrayType(ir.real_dtype(type.dtype), type.shape)
        return ops.make_complex(_noise(part, salt), _noise(part, ~salt))
    state = mixed(salt)
    for axis in range(len(type.shape)):
        state = mixed(state + ops.convert(ops.positions(type.shape, axis), dtype=FLAGS))
    return ops.convert(ops.convert(state >> 11, dtype=ir.FLOAT64) / 2**53 + 1, dtype=type.dtype)


class _Unreadable(Exception):
    """A rule of the user's own does something to a tangent that is not plainly linear."""


class _Flagger(ir.Rewriter):
    """Copies a block that is linear in its parameters. Both parts of a complex number share one
    word of flags, but in memory each has its own, since a view may show just one."""

    def __init__(self, block: Block, ignores_zeros: bool) -> None:
        super().__init__()
        self.ignores_zeros = ignores_zeros
        self.block, self.active = block, active_values(Function("", block), block.params)
        widths = [ir.real_dtype(x.dtype).itemsize for x in self.active if not x.is_buffer]
        self.stretch = FLAGS.itemsize // min(widths, default=FLAGS.itemsize)

    def apply(self, flags: Values) -> Values:
        if not all(self.block.encloses(x.block) for x in self.active):
            raise _Unreadable
        self.bind(self.block.params, flags)
        self.fill(self.block)
        return list(map(self.flags, self.block.yields))

    def __getitem__(self, old: Value) -> Value:
        return self.new[old] if self.block.encloses(old.block) else old

    def flags(self, old: Value) -> Value:
        return self[old] if old in self.active else ops.full(self.shape(old.shape), 0, FLAGS)

    def spread(self, node: Node, sources: Values, targets: Values) -> list[Value]:
        pairs = zip(sources, targets, strict=True)
        return [self.flags(x) if target in self.active else self[x] for x, target in pairs]

    def result_types(self, node: Node) -> list[ir.Type]:
        return [ArrayType(FLAGS) if x in self.active else x.type for x in node.results]

    def visit(self, node: Node) -> None:
        op, operands = node.op, node.operands
        is_control = node.blocks or op is ir.RECUR
        if is_control or self.active.isdisjoint([*operands, *node.results]):
            super().visit(node)
        elif op is ops.ALLOC:
            size = self[operands[0]] * self.stretch
            self.new[node.result] = ops.alloc(size, True, node.attrs["grows"])
        elif op is ops.EXTEND:
            start = ops.extend(self[operands[0]], self[operands[1]] * self.stretch, zeroed=True)
            self.new[node.result] = start // self.stretch
        elif op in (ops.READ, ops.WRITE, ops.ACCUMULATE, ops.DRAIN):
            self._access(node)
        elif not isinstance(op, ops.Note):
            if not node.results or not self.active.issuperset(node.results):
                raise _Unreadable
            self.new[node.results[0]] = ops.broadcast(
                self._computed(node), self.shape(node.results[0].shape)
            )

    def _computed(self, node: Node) -> Value:
        op, operands = node.op, node.operands
        if op in UNIONS or op in COPIES:
            return reduce(ops.bitwise_or, map(self.flags, operands))
        if op is ops.where and self.ignores_zeros:
            return self.flags(operands[1]) | self.flags(operands[2])
        if op is ops.where:
            return ops.where(self[operands[0]], *map(self.flags, operands[1:]))
        moving, *others = [x for x in operands if x in self.active]
        if others or len(node.results) > 1:
            raise _Unreadable
        if (op in PRODUCTS and self.ignores_zeros) or (op is ops.divide and moving is operands[0]):
            return self[moving]
        if op in PRODUCTS:
            (factor,) = [self[x] for x in operands if x is not moving]
            return ops.where(ops.equal(factor, 0), 0, self[moving])
        if op is ops.arrange:
            return ops.arrange(*self.each(operands), **node.attrs)
        if op is ops.reduce and node.attrs["op"] is ops.add:
            return _union_over(self[moving], node.attrs["axes"])
        if op is ops.matmul:
            return _matmul(*self.each(operands))
        if isinstance(op, ops.Foreign) and type(op).transpose is not ops.Primitive.transpose:
            return self._probed(node, moving)
        raise _Unreadable

    def _probed(self, node: Node, moving: Value) -> Value:
        def sweep(given: Values) -> Values:
            operands = [given[0] if x is moving else self[x] for x in node.operands]
            return ir.current().emit(node.op, operands, node.attrs)

        seed, result = (ArrayType(x.dtype, self.shape(x.shape)) for x in (moving, node.result))
        return _flag_by_flag(sweep, [self[moving]], [seed], [result])[0]

    def _access(self, node: Node) -> None:
        op, region = node.op, Region.of(node, self.each(node.operands))
        assert isinstance(op, ops.Access)
        if not ir.is_inexact(region.dtype):
            raise _Unreadable
        strides = ir.as_shape([stride * self.stretch for stride in region.strides])
        starts = range(0, region.dtype.itemsize, ir.real_dtype(region.dtype).itemsize)
        offsets = ir.as_shape([(region.offset + start) * self.stretch for start in starts])
        parts = [Region(region.buffer, x, region.shape, strides, FLAGS) for x in offsets]
        if op.gives:
            self.new[node.result] = reduce(ops.bitwise_or, [op.emit(part)[0] for part in parts])
            return
        for part in parts:
            (ops.write if op is ops.WRITE else _merge)(part, self.flags(node.operands[-1]))


def _for_each(shape: Shape, visit: Callable[[Values], None], index: Values = ()) -> None:
    def step(k: Value) -> Values:
        _for_each(shape[1:], visit, [*index, k])
        return []

    if shape:
        ir.repeat(shape[0], [], step)
    else:
        visit(index)


def _merge(region: Region, flags: Value) -> None:
    """What `accumulate` is to a sum."""
    if region.repeats_nothing:
        ops.write(region, ops.read(region) | flags)
        return
    source, offsets = ops.store(flags), ops.store(ir.as_value(region.offset))
    rank = len(offsets.shape)

    def visit(index: Values) -> None:
        block = region._replace(offset=ops.read(offsets.element(index[:rank])))
        _merge(block.element(index[rank:]), ops.read(source.element(index)))

    _for_each(flags.shape, visit)


def _union_over(flags: Value, axes: Sequence[int]) -> Value:
    kept = [axis for axis in range(len(flags.shape)) if axis not in axes]
    total = ops.fresh_region(ArrayType(FLAGS, tuple(flags.shape[a] for a in kept)), zeroed=True)
    strides = dict(zip(kept, total.strides, strict=True))
    spread = tuple(strides.get(axis, 0) for axis in range(len(flags.shape)))
    _merge(total._replace(shape=flags.shape, strides=spread), flags)
    return ops.read(total)


def _matmul(a: Value, b: Value) -> Value:
    """One operand is flags, and the other numbers."""
    left, right = ops.store(a), ops.store(b)
    total = ops.fresh_region(ArrayType(FLAGS, (*a.shape[:-1], b.shape[-1])), zeroed=True)

    def visit(index: Values) -> None:
        *batch, i, j, k = index
        x, y = ops.read(left.element([*batch, i, j])), ops.read(right.element([*batch, j, k]))
        flags, factor = (x, y) if a.dtype == FLAGS else (y, x)
        _merge(total.element([*batch, i, k]), ops.where(ops.equal(factor, 0), 0, flags))

    _for_each((*a.shape, b.shape[-1]), visit)
    return ops.read(total)
