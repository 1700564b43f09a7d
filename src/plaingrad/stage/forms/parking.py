"""Arrays that are known by their address, so that memory can hold them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import DType, Value
from plaingrad.library.arrays.reshaping import is_contiguous
from plaingrad.library.tracers import Array
from plaingrad.library.values import c_ranks
from plaingrad.records import dataclass
from plaingrad.stage.forms.addresses import ADDRESS, with_anchor
from plaingrad.stage.forms.basic import Form, Merge


@dataclass(frozen=True)
class Parked(Form):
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
