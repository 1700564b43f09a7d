"""Gives a function copies of its inputs to work on, so the caller's arrays stay as they are."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.ir import Block, Dim, Function, Rewriter, Value
from plaingrad.library.arrays.indexing import assign
from plaingrad.library.tracers import Array
from plaingrad.ops import Region
from plaingrad.stage import Staged


def isolate(function: Function, staged: Staged, copy_back: bool = False) -> Function:
    """Copies the inputs that are written, or that a branch or loop chooses among. With
    `copy_back`, the writes reach the caller when the function ends, and not if it fails."""
    buffers = Buffers(function)
    params = dict(zip(staged.function.body.params, function.body.params, strict=True))
    views: dict[Value, list[tuple[Region, bool]]] = defaultdict(list)
    for array in staged.outside.arrays.imported:
        buffer = params[array.seen.region.buffer]
        if buffers.is_written(buffer) or (buffers.is_handed_on(buffer) and not copy_back):
            views[buffer].append((array.seen.region, copy_back and bool(array.seen.writeable)))
    return _Isolator(views, params).run(function) if views else function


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


class _Isolator(Rewriter):
    def __init__(
        self, views: dict[Value, list[tuple[Region, bool]]], params: dict[Value, Value]
    ) -> None:
        super().__init__()
        self.views, self.params = views, params
        self.copies_back: list[tuple[Region, Region]] = []

    def start(self, old: Block, new: Block) -> None:
        super().start(old, new)
        self.new |= {staged: self[param] for staged, param in self.params.items()}
        for buffer, views in self.views.items():
            regions = [translated(view, self) for view, _ in views]
            size = functools.reduce(ops.maximum, [region.end for region in regions])
            self.new[buffer] = ops.alloc(size)
            for original, (_, goes_back) in zip(regions, views, strict=True):
                copy = original._replace(buffer=self[buffer])
                copy_region(original, copy)
                self.copies_back += [(copy, original)] * goes_back

    def finish(self, old: Block) -> Sequence[Value]:
        for copy, original in self.copies_back:
            copy_region(copy, original)
        return super().finish(old)
