"""Gives a function copies of its inputs to work on, so the caller's arrays stay as they are."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.ir import Block, Dim, Function, Rewriter, Value
from plaingrad.library.indexing import assign
from plaingrad.library.tracers import Array
from plaingrad.ops import Region
from plaingrad.stage import Staged


def isolate(staged: Staged, copy_back: bool = False) -> Function:
    """Copies the inputs that are written, or that a branch or loop chooses among. With
    `copy_back`, the writes reach the caller when the function ends, and not if it fails."""
    buffers = Buffers(staged.function)
    views: dict[Value, list[tuple[Region, bool]]] = defaultdict(list)
    for array in staged.outside.arrays.imported:
        region = array.seen.region
        is_chosen = buffers.is_handed_on(region.buffer) and not copy_back
        if is_chosen or buffers.is_written(region.buffer):
            views[region.buffer].append((region, copy_back and bool(array.seen.writeable)))
    return _Isolator(views).run(staged.function) if views else staged.function


def copy_region(source: Region, target: Region) -> None:
    assign(Array(target, None), Array(source, None))


def translated(region: Region, rewriter: Rewriter) -> Region:
    """The region of an input, in a function that so far has only the same parameters."""

    def again(old: Dim) -> Value:
        if isinstance(old, Value) and old.node:
            return ir.emit_like(old.node, list(map(again, old.node.operands)))[0]
        return rewriter[ir.as_value(old)]

    shape, strides = (
        ir.as_shape(list(map(again, dims))) for dims in (region.shape, region.strides)
    )
    return Region(
        again(region.buffer), ir.as_dim(again(region.offset)), shape, strides, region.dtype
    )


def _end(region: Region) -> Value:
    spans = [
        ops.maximum((dim - 1) * stride, 0)
        for dim, stride in zip(region.shape, region.strides, strict=True)
    ]
    return sum(spans, ir.as_value(region.offset + region.dtype.itemsize))


class _Isolator(Rewriter):
    def __init__(self, views: dict[Value, list[tuple[Region, bool]]]) -> None:
        super().__init__()
        self.views = views
        self.copies_back: list[tuple[Region, Region]] = []

    def start(self, old: Block, new: Block) -> None:
        super().start(old, new)
        for buffer, views in self.views.items():
            regions = [translated(view, self) for view, _ in views]
            self.new[buffer] = ops.alloc(functools.reduce(ops.maximum, map(_end, regions)))
            for original, (_, goes_back) in zip(regions, views, strict=True):
                copy = original._replace(buffer=self[buffer])
                copy_region(original, copy)
                self.copies_back += [(copy, original)] * goes_back

    def finish(self, old: Block) -> Sequence[Value]:
        for copy, original in self.copies_back:
            copy_region(copy, original)
        return super().finish(old)
