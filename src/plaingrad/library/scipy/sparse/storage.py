"""How the entries of a sparse matrix are laid out. Entries at one place add up.

The arrays are the user's and may hold anything, so each index is checked where it is used.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import INT64
from plaingrad.library.arrays import creation, ranges
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.broadcasting import value_as
from plaingrad.library.derivatives import DIFFERENTIATOR
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import Proxy
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_index, integer, require, value_of

# It gets the row, the column and the value of an entry, and emits the body of a loop.
Visit = Callable[[Any, Any, Any], None]
BAD_POINTERS = "indptr must be a non-decreasing sequence of positions in the data"


def require_within(index: Any, length: Any) -> None:
    require(
        (index >= 0) & (index < length),
        ValueError,
        "an index of a sparse matrix is outside its shape",
    )


def unravelled(places: Any, shape: tuple[Any, Any]) -> tuple[Any, Any]:
    return places // shape[1], places % shape[1]


def for_each(start: Any, stop: Any, body: Callable[[Any], None]) -> None:
    first = as_index(start)
    count = ops.maximum(ops.subtract(as_index(stop), first), 0)
    ir.each(ir.as_dim(count), lambda k: body(integer(k + first)))


def index_at(indices: Array, k: Any) -> Any:
    return integer(as_index(indices[k]))


@dataclass(frozen=True, eq=False)
class Storage(Proxy):
    python_type = object

    shape: tuple[Any, Any]
    data: Array

    def locate(self, visit: Visit) -> None:
        """Like `visit`, but with the index of the value in `data`."""
        raise NotImplementedError

    def visit(self, visit: Visit) -> None:
        self.locate(lambda i, j, place: visit(i, j, self.data[place]))

    def visit_all(self, visit: Visit) -> None:
        """Like `visit`, but on the eager tier, where a trip is dear, with all entries at once."""
        if ir.current().is_eager:
            whole = self.coordinates()
            visit(whole.row, whole.col, whole.data)
        else:
            self.visit(visit)

    def transposed(self) -> Storage:
        raise NotImplementedError

    def with_data(self, data: Array) -> Self:
        """The same places with other values. The indices are copied."""
        arrays = {name: x for name, x in vars(self).items() if isinstance(x, Array)}
        copies: dict[str, Any] = {name: x.copy() for name, x in arrays.items() if name != "data"}
        return replace(self, data=data, **copies)

    def coordinates(self) -> Coordinates:
        """A copy whose indices are checked, and of int64."""
        count, filled = creation.zeros((), INT64), creation.zeros((), INT64)

        def tally(*entry: Any) -> None:
            count[()] += 1

        def keep(*entry: Any) -> None:
            for array, part in zip((row, col, data), entry, strict=True):
                array[filled[()]] = part
            filled[()] += 1

        self.visit(tally)
        row, col, data = (creation.empty(count[()], t) for t in (INT64, INT64, self.data.dtype))
        self.visit(keep)
        return Coordinates(self.shape, data, row, col)


@dataclass(frozen=True, eq=False)
class Coordinates(Storage):
    row: Array
    col: Array

    def locate(self, visit: Visit) -> None:
        def entry(k: Any) -> None:
            i, j = index_at(self.row, k), index_at(self.col, k)
            require_within(i, self.shape[0])
            require_within(j, self.shape[1])
            visit(i, j, k)

        for_each(0, self.data.shape[0], entry)

    def transposed(self) -> Coordinates:
        return Coordinates(self.shape[::-1], self.data, self.col, self.row)

    def validate(self) -> None:
        for indices, length in zip((self.row, self.col), self.shape, strict=True):
            message = "all index and data arrays must have the same length"
            require(indices.shape[0] == self.data.shape[0], ValueError, message)
            require_within(indices, length)

    def coordinates(self) -> Coordinates:
        self.validate()
        row, col = (x[: self.data.shape[0]].astype(INT64) for x in (self.row, self.col))
        return Coordinates(self.shape, self.data.copy(), row, col)

    def merged(self) -> Coordinates:
        """With one entry at each place, in order. Indices must be checked."""
        places, which = np.unique(self.row * self.shape[1] + self.col, return_inverse=True)
        data = creation.zeros(places.size, self.data.dtype)
        ops.accumulate(
            data.region.row(value_as(which, self.data.region.shape)), value_of(self.data)
        )
        return Coordinates(self.shape, data, *unravelled(places, self.shape))

    def at(self, rows: Any, columns: Any) -> Any:
        """The elements at these places. Indices must be checked."""
        own, wanted = self.merged(), rows * self.shape[1] + columns
        places = concatenate([own.row * self.shape[1] + own.col, [-1]])
        found = np.searchsorted(places[:-1], wanted)
        data = concatenate([own.data, creation.zeros(1, own.data.dtype)])
        return data[choose(places[found] == wanted, found, -1)]

    def times(self, other: Coordinates) -> Coordinates:
        """The matrix product: one entry for each pair that meets. Indices must be checked."""
        order = np.argsort(other.row, kind="stable")
        sizes = np.bincount(other.row, minlength=other.shape[0])
        starts, partners = np.cumsum(sizes) - sizes, sizes[self.col]
        ends, pairs = np.cumsum(partners), ranges.arange(partners.sum())
        mine = np.searchsorted(ends, pairs, side="right")
        theirs = order[pairs + (starts[self.col] - (ends - partners))[mine]]
        data, shape = self.data[mine] * other.data[theirs], (self.shape[0], other.shape[1])
        return Coordinates(shape, data, self.row[mine], other.col[theirs])


def joined(shape: tuple[Any, Any], parts: list[Coordinates]) -> Coordinates:
    """The sum of the parts, as all their entries together."""
    columns = zip(*[(part.data, part.row, part.col) for part in parts], strict=True)
    return Coordinates(shape, *map(concatenate, columns))


def entries_of(dense: Any) -> Coordinates:
    """Zeros are kept if they may have a derivative."""
    tier = DIFFERENTIATOR.get()
    if ir.is_inexact(dense.dtype) and (tier is None or tier.level_of([value_of(dense)])):
        places = unravelled(ranges.arange(dense.size), dense.shape)
        return Coordinates(dense.shape, dense.flatten(), *places)
    row, col = np.nonzero(dense)
    return Coordinates(dense.shape, dense[row, col], row, col)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Compressed(Storage):
    indices: Array
    indptr: Array
    by_rows: bool

    def locate(self, visit: Visit) -> None:
        lines, width = self.shape if self.by_rows else self.shape[::-1]

        def line(major: Any) -> None:
            def entry(k: Any) -> None:
                minor = index_at(self.indices, k)
                require_within(minor, width)
                i, j = (major, minor) if self.by_rows else (minor, major)
                visit(i, j, k)

            start, stop = index_at(self.indptr, major), index_at(self.indptr, major + 1)
            require(
                (start >= 0) & (start <= stop) & (stop <= self.data.shape[0]),
                ValueError,
                BAD_POINTERS,
            )
            for_each(start, stop, entry)

        for_each(0, lines, line)

    def coordinates(self) -> Coordinates:
        if not ir.current().is_eager:
            return super().coordinates()
        lines, counts = self.shape[not self.by_rows], np.diff(self.indptr)
        is_valid = (self.indptr[0] >= 0) & (self.indptr[-1] <= self.data.shape[0])
        require((counts >= 0) & is_valid, ValueError, BAD_POINTERS)
        used = slice(self.indptr[0], self.indptr[-1])
        places: Any = np.repeat(ranges.arange(lines), counts), self.indices[used]
        return Coordinates(
            self.shape, self.data[used], *places[:: 1 if self.by_rows else -1]
        ).coordinates()

    def transposed(self) -> Storage:
        return replace(self, shape=self.shape[::-1], by_rows=not self.by_rows)


@dataclass(frozen=True, eq=False)
class Diagonals(Storage):
    """`data[d, j]` stands in column j, on the diagonal `offsets[d]`."""

    offsets: Array

    def locate(self, visit: Visit) -> None:
        rows, columns = self.shape

        def diagonal(d: Any) -> None:
            offset = np.clip(self.offsets[d].astype(INT64), -rows, columns)
            stop = np.minimum(np.minimum(rows + offset, columns), self.data.shape[1])
            for_each(np.maximum(offset, 0), stop, lambda j: visit(j - offset, j, (d, j)))

        for_each(0, self.offsets.shape[0], diagonal)

    def coordinates(self) -> Coordinates:
        if not ir.current().is_eager:
            return super().coordinates()
        col = ranges.arange(self.data.shape[1]) + np.zeros_like(self.offsets, INT64)[:, None]
        row = col - self.offsets[:, None]
        kept = (row >= 0) & (row < self.shape[0]) & (col < self.shape[1])
        return Coordinates(self.shape, self.data[kept], row[kept], col[kept])

    def transposed(self) -> Storage:
        return self.coordinates().transposed()
