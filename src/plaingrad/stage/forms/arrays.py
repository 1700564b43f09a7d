"""The forms of arrays: a view, a copy of the contents, or an address."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import Dim, DType, Value
from plaingrad.library import stand_ins
from plaingrad.library.arrays.reshaping import is_contiguous
from plaingrad.library.broadcasting import joint_ranks
from plaingrad.library.tracers import Array, Ranks
from plaingrad.library.values import c_ranks, new_array
from plaingrad.records import dataclass
from plaingrad.stage.forms.addresses import ADDRESS, with_anchor
from plaingrad.stage.forms.basic import Form, Merge
from plaingrad.stage.state.context import staging

# Arrays up to this size are cheap to hand on by value, whatever is done with them.
SMALL = 64


@dataclass(frozen=True)
class View(Form):
    """An array. `layout` is its buffer, offset, shape and strides, with None for what varies.

    Where only the buffer matters, it is better to hand on the contents, in a copy that stands in.
    """

    kind: type[Array]
    dtype: DType
    layout: tuple[Dim | None, ...]
    ranks: Ranks
    writeable: bool | None
    is_fresh: bool  # made on the way, so that copying it costs no more than making it did
    may_copy: bool

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.layout[2 : 2 + (len(self.layout) - 2) // 2]

    @property
    def description(self) -> str:
        return f"an array of {self.dtype} with {len(self.shape)} axes"

    @property
    def family(self) -> Hashable:
        return self.dtype, len(self.shape)

    @property
    def is_small(self) -> bool:
        size = ir.static_size(self.shape)
        return size is not None and size <= SMALL

    @property
    def by_value(self) -> bool:
        varies = self.layout[0] is None and None not in self.shape
        return varies and self.may_copy and (self.is_fresh or self.is_small)

    def widened(self, other: Form, merge: Merge) -> Form:
        if not isinstance(other, View) or other.description != self.description:
            return super().widened(other, merge)
        pairs = zip(self.layout, other.layout, strict=True)
        return replace(
            self,
            layout=tuple(mine if mine == theirs else None for mine, theirs in pairs),
            ranks=self.ranks if self.ranks == other.ranks else None,
            writeable=self.writeable if self.writeable == other.writeable else None,
            is_fresh=self.is_fresh and other.is_fresh,
        )

    def types(self) -> list[ir.Type]:
        if self.by_value:
            return [ir.ArrayType(self.dtype, self.shape)]
        return [ir.INDEX if k else ir.BUFFER for k, part in enumerate(self.layout) if part is None]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        if self.by_value:
            contents = ops.read(value.region)
            movable = merge.may_move and self.is_small and bool(is_contiguous(value))
            stand_ins.note_source(merge.site, value.region.buffer, movable)
            return [contents]
        pairs = zip(self.layout, layout_of(value), strict=True)
        return [ir.as_value(actual) for part, actual in pairs if part is None]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        if self.by_value:
            copy = new_array(next(parts), self.ranks)
            stand_ins.note_copy(merge.site, copy.region.buffer)
            return Array(copy.region, copy.ranks, self.writeable)
        buffer, offset, *rest = (next(parts) if part is None else part for part in self.layout)
        assert isinstance(buffer, Value)
        rank = len(self.shape)
        region = ops.Region(buffer, offset, tuple(rest[:rank]), tuple(rest[rank:]), self.dtype)
        return self.kind(region, self.ranks, self.writeable)


def layout_of(array: Array) -> tuple[Dim, ...]:
    region = array.region
    return (region.buffer, region.offset, *region.shape, *region.strides)


@dataclass(frozen=True)
class Parked(Form):
    """An array that is known by its address, so that memory can hold it."""

    kind: type[Array]
    dtype: DType
    shape: tuple[int | None, ...]
    is_dense: bool
    writeable: bool | None

    @staticmethod
    def of(array: Array) -> Parked:
        shape = tuple(dim if isinstance(dim, int) else None for dim in array.region.shape)
        return Parked(type(array), array.dtype, shape, bool(is_contiguous(array)), array.writeable)

    @property
    def description(self) -> str:
        return f"an array of {self.dtype} with {len(self.shape)} axes"

    @property
    def family(self) -> Hashable:
        return self.dtype, len(self.shape)

    def widened(self, other: Form, merge: Merge) -> Form:
        if not isinstance(other, Parked) or other.family != self.family:
            return super().widened(other, merge)
        return replace(
            self,
            shape=tuple(
                a if a == b else None for a, b in zip(self.shape, other.shape, strict=True)
            ),
            is_dense=self.is_dense and other.is_dense,
            writeable=self.writeable if self.writeable == other.writeable else None,
        )

    def types(self) -> list[ir.Type]:
        return [ir.INDEX] * (1 + self.shape.count(None) + len(self.shape) * (not self.is_dense))

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        region = value.region
        (start,) = ir.current().emit(ADDRESS, [with_anchor(merge.site, region.buffer)], {})
        lengths = [
            dim for dim, known in zip(region.shape, self.shape, strict=True) if known is None
        ]
        strides = () if self.is_dense else region.strides
        return [ir.as_value(x) for x in (start + region.offset, *lengths, *strides)]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        offset = next(parts)
        shape = tuple(ops.maximum(next(parts), 0) if dim is None else dim for dim in self.shape)
        dense = ops.packed(shape, self.dtype.itemsize)[0]
        strides = dense if self.is_dense else tuple(next(parts) for _ in shape)
        region = ops.Region(with_anchor(merge.site), offset, shape, strides, self.dtype)
        ranks = c_ranks(len(shape)) if self.is_dense or len(shape) < 2 else None
        return self.kind(region, ranks, self.writeable)


def array_form(array: Array, merge: Merge) -> Form:
    is_by_reference = merge.site in staging().lessons.by_reference
    if merge.parks and (is_by_reference or array.dtype.names):
        return Parked.of(array)
    buffer = array.region.buffer
    layout = [part if merge.outer.sees(part) else None for part in layout_of(array)]
    if merge.shelf:
        layout[:2], layout[2 + array.ndim :] = (None, None), [None] * array.ndim
    is_made_there = bool(buffer.made_by(ops.ALLOC)) and not merge.outer.sees(buffer)
    return View(
        type(array),
        array.dtype,
        tuple(layout),
        joint_ranks([array], array.ndim),
        array.writeable,
        is_fresh=is_made_there or bool(merge.shelf),
        may_copy=not array.dtype.names and not is_by_reference,
    )
