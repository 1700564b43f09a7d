"""Subscripts of sparse matrices, and the storage that can take new entries."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import INT64, Value
from plaingrad.library.arrays import creation, ranges, views
from plaingrad.library.arrays.positions import wrap_index
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import Proxy, unsupported
from plaingrad.library.scipy.sparse.storage import (
    Coordinates,
    Storage,
    for_each,
    index_at,
    unravelled,
)
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, as_index, integer, is_integer, require, value_of

# The room for new entries. Memory that is never touched costs next to nothing.
SPARE, SPARE_IN_EACH_LINE = 2**16, 128


def _when(holds: Any, then: Callable[[], None]) -> None:
    def arm() -> list[Value]:
        then()
        return []

    ir.branch(value_of(holds), arm, list)


class Linked(Proxy):
    """A chain of entries for each row: `latest` starts it, `earlier` continues it, -1 ends it."""

    python_type = object

    def __init__(self, start: Storage) -> None:
        self.shape = rows, columns = start.shape
        spare = SPARE + SPARE_IN_EACH_LINE * np.maximum(rows, columns)
        room = integer(as_index(np.minimum(rows * columns, start.data.size + spare)))
        self.data, self.count = creation.empty(room, start.data.dtype), creation.zeros((), INT64)
        self.row, self.col, self.earlier = (creation.empty(room, INT64) for _ in range(3))
        self.latest = creation.full(rows, -1)
        if 0 not in start.data.region.shape:
            start.visit(lambda i, j, value: self.put(i, j, self.get(i, j) + value))

    def so_far(self) -> Coordinates:
        filled = slice(self.count[()])
        return Coordinates(self.shape, self.data[filled], self.row[filled], self.col[filled])

    def _place(self, i: Any, j: Any) -> Any:
        def step(_: Value, place: Value) -> list[Value]:
            is_found = value_of(self.col[integer(place)] == j)
            following = ops.where(is_found, place, value_of(self.earlier[integer(place)]))
            return [~is_found & (following >= 0), following]

        first = value_of(self.latest[i])
        return integer(ir.loop(ir.FOREVER, first >= 0, [first], step)[1])

    def get(self, i: Any, j: Any) -> Any:
        place, found = self._place(i, j), creation.zeros((), self.data.dtype)
        _when(place >= 0, lambda: found.__setitem__((), self.data[place]))
        return found[()]

    def put(self, i: Any, j: Any, value: Any, is_zero: bool = False) -> None:
        """What `is_zero` has no derivative either, and so needs no new entry."""

        def link() -> None:
            cause = "a sparse matrix has more entries than compiled code made room for"
            ops.give_up_unless(value_of(fresh < self.data.size), cause)
            self.row[fresh], self.col[fresh], self.earlier[fresh] = i, j, self.latest[i]
            self.latest[i], self.count[()] = fresh, fresh + 1

        place, fresh = self._place(i, j), self.count[()]
        if is_zero:
            _when(place >= 0, lambda: self.data.__setitem__(place, 0))
        else:
            _when(place < 0, link)
            self.data[choose(place < 0, fresh, place)] = value


class Selection(NamedTuple):
    """A block pairs each row with each column. Otherwise they have one shape, and go in step."""

    rows: Array
    columns: Array
    is_block: bool
    is_listed: bool  # whether neither came from a slice
    drops_an_axis: bool

    def places(self) -> tuple[Any, ...]:
        if self.is_block:
            return np.broadcast_arrays(self.rows[:, None], self.columns)
        return self.rows, self.columns


def select(shape: tuple[Any, Any], key: Any) -> Selection:
    keys = key if isinstance(key, tuple) else (key, slice(None))
    if len(keys) != 2 or any(x is None or x is Ellipsis for x in keys):
        raise unsupported("this index of a sparse matrix")
    rows, columns = (
        as_array(integer(wrap_index(as_index(x), as_index(length), axis)))
        if is_integer(x)
        else ranges.arange(length)[x]
        for axis, (x, length) in enumerate(zip(keys, shape, strict=True))
    )
    is_listed, ranks = not any(isinstance(x, slice) for x in keys), (rows.ndim, columns.ndim)
    is_mesh = rows.region.shape[1:] == (1,) and columns.region.shape[:-1] in ((), (1,))
    if is_listed and not is_mesh and ranks not in ((0, 1), (1, 0)):
        if any(ranks):
            rows, columns = np.broadcast_arrays(rows, columns)
        return Selection(rows, columns, False, True, False)
    if not is_mesh and max(ranks) > 1:
        raise unsupported("this index of a sparse matrix")
    return Selection(rows.reshape(-1), columns.reshape(-1), True, is_listed, 0 in ranks)


def _each_place(rows: Array, columns: Array, body: Callable[[Any, Any, Any], None]) -> None:
    if not rows.ndim:
        return body(0, index_at(rows, ()), index_at(columns, ()))
    rows, columns = rows.flatten(), columns.flatten()
    return for_each(0, rows.size, lambda k: body(k, index_at(rows, k), index_at(columns, k)))


def gathered(held: Storage | Linked, chosen: Selection) -> Array:
    rows, columns = chosen.places()
    found = creation.zeros(rows.size, held.data.dtype)

    def add(i: Any, j: Any, value: Any) -> None:
        found[0] += choose((i == rows[()]) & (j == columns[()]), value, 0)

    if isinstance(held, Linked):
        _each_place(rows, columns, lambda k, i, j: found.__setitem__(k, held.get(i, j)))
    elif rows.ndim:
        found = held.coordinates().at(rows, columns)
    else:
        held.visit(add)
    return as_array(found.reshape(rows.shape))


def block(held: Storage | Linked, chosen: Selection) -> Storage:
    shape = chosen.rows.size, chosen.columns.size
    if isinstance(held, Linked) and chosen.is_listed:
        places = unravelled(ranges.arange(shape[0] * shape[1]), shape)
        return Coordinates(shape, gathered(held, chosen).flatten(), *places)
    found = (held.so_far() if isinstance(held, Linked) else held).coordinates()
    for lines, length in zip((chosen.rows, chosen.columns), held.shape, strict=True):
        ones = creation.full(lines.size, 1, found.data.dtype)
        picking = Coordinates((lines.size, length), ones, ranges.arange(lines.size), lines)
        found = picking.times(found).transposed()
    return found


def assign(held: Storage | Linked, chosen: Selection, value: Any) -> None:
    is_zero = isinstance(value, int | float) and value == 0
    if is_zero and not chosen.is_listed:
        return _clear(held.so_far() if isinstance(held, Linked) else held, chosen)
    (rows, columns), given = chosen.places(), creation.array(value, held.data.dtype)
    if given.ndim and (chosen.drops_an_axis or rows.ndim < 2):
        require((given.size == 1) | (given.size == rows.size), ValueError, "shape mismatch")
        values = views.broadcast_to(given.reshape(-1), rows.size)
    else:
        values = views.broadcast_to(given, rows.shape).flatten()
    if isinstance(held, Linked):
        return _each_place(rows, columns, lambda k, i, j: held.put(i, j, values[k], is_zero))
    return _each_place(rows, columns, lambda k, i, j: _overwrite(held, i, j, values[k], is_zero))


def _clear(storage: Storage, chosen: Selection) -> None:
    in_rows, in_columns = (creation.zeros(length, bool) for length in storage.shape)
    in_rows[chosen.rows] = in_columns[chosen.columns] = True

    def clear(i: Any, j: Any, place: Any) -> None:
        _when(in_rows[i] & in_columns[j], lambda: storage.data.__setitem__(place, 0))

    storage.locate(clear)


def _overwrite(storage: Storage, row: Any, column: Any, value: Any, is_zero: bool) -> None:
    is_done = creation.array(is_zero)

    def write(place: Any) -> None:
        storage.data[place] = choose(is_done[()], 0, value)
        is_done[()] = True

    storage.locate(lambda i, j, place: _when((i == row) & (j == column), lambda: write(place)))
    cause = "cannot compile a new entry in a compressed sparse matrix"
    ops.give_up_unless(value_of(is_done), cause, "Edit its .tolil() instead.")
