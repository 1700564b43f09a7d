"""The nests that suit a grid of threads: plain ones, with the densest axis innermost."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Const, Node, Rewriter, Value
from plaingrad.ops import Access, Region
from plaingrad.optimize import fusion, nests
from plaingrad.optimize.fusion import Index, Lazy, Leaf
from plaingrad.optimize.grid.chains import unravelled
from plaingrad.optimize.grid.stages import FEWEST_TRIPS
from plaingrad.optimize.lower import Fill, Target
from plaingrad.optimize.products import terms_of
from plaingrad.optimize.schedules import Axis

MOST_TERMS_IN_NESTS = 2**12  # a smaller product is done before a call of the library has begun
NDArray = np.ndarray[tuple[int, ...], np.dtype[np.generic]]


class Grid(Target):
    passes_integers = True

    def product(self, node: Node, a: Lazy, b: Lazy, copy: Callable[[Lazy], Region]) -> Fill:
        zero_wins = node.attrs["zero_wins"]
        lengths = [ir.likely_length(dim) for dim in (*a.shape[-2:], b.shape[-1])]
        is_small = math.prod(lengths) <= MOST_TERMS_IN_NESTS or min(lengths) <= 1
        if is_small or not ir.is_inexact(a.dtype) or _is_in_thread(node):
            return lambda how, out: _reduce(
                ops.add, terms_of(a, b, zero_wins), [len(a.shape) - 1], how, out
            )
        return lambda how, out: _by_library(
            how, out, a.in_memory() or copy(a), b.in_memory() or copy(b), zero_wins
        )

    def reduction(self, node: Node, x: Lazy) -> Fill:
        return partial(_reduce, node.attrs["op"], x, node.attrs["axes"])

    def scatter(self, node: Node, region: Region, offsets: Lazy, x: Lazy | Region) -> None:
        size = ir.static_size(x.shape)
        is_few = size is not None and size < FEWEST_TRIPS
        if node.op is ops.ACCUMULATE or is_few or _is_in_thread(node):
            super().scatter(node, region, offsets, x)
        elif isinstance(x, Lazy) and not x.leaves():
            _Scatter(region, offsets).each(
                lambda place, index, _: ops.write(place, x.at(index, {}))
            )
        elif region.dtype.itemsize < 4:
            super().scatter(node, region, offsets, x)
        elif isinstance(x, Lazy):
            _Scatter(region, offsets).write(x)
        else:
            _Scatter(region, offsets).drain(x)


def _is_in_thread(node: Node) -> bool:
    return any(loop.attrs.get("promised") for loop in ir.loops_around(node))


def _by_density(shape: ir.Shape, axes: Sequence[int], leaves: Sequence[Leaf]) -> list[Axis]:
    """Neighbouring threads should touch neighbouring elements."""

    def density(axis: int) -> int:
        steps = [(x.steps[axis], x.region.dtype.itemsize) for x in leaves if x.region]
        return sum(step in (size, -size) for step, size in steps)

    return [(axis, shape[axis]) for axis in sorted(axes, key=density) if shape[axis] != 1]


def _reduce(op: ops.Elementwise, x: Lazy, reduced: Sequence[int], how: Access, out: Region) -> None:
    kept = [axis for axis in range(len(x.shape)) if axis not in reduced]
    outer, inner = (_by_density(x.shape, axes, list(x.leaves())) for axes in (kept, reduced))

    def body(index: Index) -> list[Value]:
        how.emit(out.element([index[axis] for axis in kept]), *nests.totals(op, x, inner, [index]))
        return []

    nests.nest(outer, (0,) * len(x.shape), [], body, kept, unrolled=1)


def _by_library(how: Access, out: Region, a: Region, b: Region, zero_wins: bool) -> None:
    """A plain product differs from one in which zero wins only by a NaN, which is then mended."""
    is_direct = how is ops.WRITE and out.strides == ops.packed(out.shape, out.dtype.itemsize)[0]
    plain = out if is_direct else ops.fresh_region(out.type)
    ops.write(plain, ops.matmul(ops.read(a), ops.read(b), zero_wins=False))
    terms, last = terms_of(Lazy.view(a), Lazy.view(b), zero_wins=True), len(out.shape) - 1

    def mend(index: Index) -> list[Value]:
        def again() -> list[Value]:
            summed, at = [(last, a.shape[-1])], (*index[:-1], 0, index[-1])
            ops.write(plain.element(index), *nests.totals(ops.add, terms, summed, [at]))
            return []

        return list(ir.branch(ops.is_nan(ops.read(plain.element(index))), again, list))

    if zero_wins:
        nests.nest(list(enumerate(out.shape)), (0,) * (last + 1), [], mend, range(last + 1), 1)
    if not is_direct:
        nests.store(how, out, Lazy.view(plain))


class _Scatter:
    """Of the elements that go to one place, the last must win. So first each claims its place, by
    leaving its number there unless a higher one has."""

    def __init__(self, region: Region, offsets: Lazy) -> None:
        self.region, self.offsets, self.shape = region, offsets, offsets.shape + region.shape

    def each(self, action: Callable[[Region, Index, Value], object], **attrs: bool) -> None:
        leading, count = len(self.offsets.shape), math.prod(self.shape, start=ir.as_value(1))

        def trip(number: Value) -> None:
            index: Index = unravelled(number, self.shape)
            block = self.region._replace(offset=self.offsets.at(index[:leading], {}))
            action(block.element(index[leading:]), index, number)

        ir.each(count, trip, is_axis=True, independent=True, scatters=True, **attrs)

    def _winners(self) -> Region:
        dtype = np.dtype(f"u{min(self.region.dtype.itemsize, 8)}")
        winners = ops.fresh_region(ir.ArrayType(ir.BOOL, self.shape))
        if dtype.itemsize < 8:
            count = math.prod(self.shape, start=ir.as_value(1))
            ops.give_up_unless(
                ops.less(count, 2**32), "cannot compile an assignment to so many indices"
            )

        def clear(place: Region, index: Index, number: Value) -> None:
            ops.write(place._replace(dtype=dtype), ir.const(0, dtype))

        def claim(place: Region, index: Index, number: Value) -> None:
            place = place._replace(dtype=dtype)
            ops.write(place, ops.maximum(ops.read(place), ops.convert(number, dtype=dtype)))

        def look(place: Region, index: Index, number: Value) -> None:
            claimed = ops.read(place._replace(dtype=dtype))
            ops.write(winners.element(index), ops.equal(claimed, ops.convert(number, dtype=dtype)))

        self.each(clear)
        self.each(claim, claims=True)
        self.each(look)
        return winners

    def write(self, x: Lazy) -> None:
        winners = self._winners()

        def store(place: Region, index: Index, number: Value) -> None:
            def won() -> list[Value]:
                ops.write(place, x.at(index, {}))
                return []

            ir.branch(ops.read(winners.element(index)), won, list)

        self.each(store)

    def drain(self, out: Region) -> None:
        nests.store(ops.WRITE, out, fusion.gathered(self.region, self.offsets))
        winners, zero = self._winners(), ir.const(0, out.dtype)

        def clear(place: Region, index: Index, number: Value) -> None:
            own = out.element(index)
            ops.write(own, ops.where(ops.read(winners.element(index)), ops.read(own), zero))
            ops.write(place, zero)

        self.each(clear)


class ConstantsAsParameters(Rewriter):
    """A kernel has no arrays of its own. `arrays` are for the parameters that this adds."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays: list[NDArray] = []
        self._buffers: dict[Const, Value] = {}

    def start(self, old: ir.Block, new: ir.Block) -> None:
        super().start(old, new)
        self.top = new

    def __getitem__(self, old: Value) -> Value:
        if not isinstance(old, Const) or not old.shape:
            return super().__getitem__(old)
        if old not in self._buffers:
            self._buffers[old] = self.top.add_param(ir.BUFFER)
            self.arrays.append(old.data)
        strides = ops.packed(old.shape, old.dtype.itemsize)[0]
        return ops.read(Region(self._buffers[old], 0, old.shape, strides, old.dtype))
