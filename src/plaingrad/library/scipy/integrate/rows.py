"""A table that gains a row at a time.

A list would do, but each one that grows makes the stager go through the loops around it again, and
those passes multiply in a solver's nested loops.
"""

from __future__ import annotations

from typing import Any

from plaingrad import ir, ops
from plaingrad.interface import MODEST
from plaingrad.library.arrays.creation import zeros
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.implicit import is_eager
from plaingrad.library.registry import Proxy, native
from plaingrad.library.values import as_array, integer, new_array, value_of
from plaingrad.ops import Region


class _Staged(Proxy):
    python_type = list

    def __init__(self, shape: Any, dtype: ir.DType) -> None:
        self._row = Region(ops.alloc(0, grows=True), 0, shape, (), dtype)
        self._strides, self._bytes = ops.packed(shape, dtype.itemsize)
        self._count = zeros((), ir.INT64).region

    def append(self, row: Any) -> None:
        value = value_of(row, self._row.dtype)
        offset = ir.as_dim(ops.extend(self._row.buffer, self._bytes))
        ops.write(self._row._replace(offset=offset, strides=self._strides), value)
        ops.write(self._count, ops.read(self._count) + 1)

    def count(self) -> Any:
        count = ops.read(self._count)
        count.limits = 0, MODEST
        return integer(count)

    def copy(self) -> Any:
        shape = (value_of(self.count()), *self._row.shape)
        whole = self._row._replace(shape=shape, strides=(self._bytes, *self._strides))
        return new_array(ops.read(whole))


class _Eager(Proxy):
    python_type = list

    def __init__(self, shape: Any, dtype: ir.DType) -> None:
        self._rows = [zeros((0, *shape), dtype)]

    def append(self, row: Any) -> None:
        self._rows.append(new_array(value_of(row, self._rows[0].dtype))[None])

    def count(self) -> Any:
        return len(self._rows) - 1

    def copy(self) -> Any:
        return concatenate(self._rows)


@native
def rows_like(row: Any, *leading: int) -> Any:
    """It has `append`, `count`, and `copy`, which gives an array. A row has the `leading` axes
    before those of `row`."""
    like, kind = as_array(row).region, _Eager if is_eager() else _Staged
    return kind((*leading, *like.shape), like.dtype)
