"""Lists and objects that live in memory, and are known by their numbers there.

An object goes into a pool from its birth, once an earlier try has found that it is changed while
a run-time choice or a growing list holds it.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import Dim, Value
from plaingrad.stage.forms.basic import NOBODY, Fixed, Reference
from plaingrad.stage.forms.lists import GrowingList, start_growing
from plaingrad.stage.forms.merging import Maybe
from plaingrad.stage.forms.shelves import Shelf
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import birth_site
from plaingrad.stage.state.slots import UNBOUND
from plaingrad.stage.values.instances import Model, blank, is_derived_container
from plaingrad.stage.values.modelling import invoke, single
from plaingrad.stage.values.references import Row, growing


def _integer(buffer: Value, place: Dim) -> ops.Region:
    return ops.Region(buffer, ir.as_dim(8 * place), (), (), ir.INT64)


class Tally:
    def __init__(self) -> None:
        self.cell = _integer(ops.alloc(8, zeroed=True), 0)

    def take(self, count: Dim) -> Value:
        first = ops.read(self.cell)
        ops.write(self.cell, first + count)
        return first


class ObjectPool:
    """Each attribute has a shelf, on which a row of zeros means that it is not set."""

    def __init__(self, kind: type, key: Hashable) -> None:
        self.kind, self.key, self.count = kind, key, Tally()
        self.form = Reference(kind, key, pool_of)
        self.names = staging().lessons.pooled_names.setdefault(key, {})

    def shelf(self, name: str) -> Shelf:
        unset = Maybe(Fixed(UNBOUND), NOBODY)
        return single((self, name), lambda: Shelf((self.key, name), first=unset))  # type: ignore[no-any-return]

    def new(self) -> Any:
        for name in self.names:
            self.shelf(name).extend(1, zeroed=True)
        return self.member(self.count.take(1))

    def member(self, number: Value) -> Any:
        instance = heap().made_at(blank(self.kind), frozenset([self.key]))
        heap().rows[id(instance)] = Row(self, number)
        return instance

    def get(self, number: Value, name: str) -> Any:
        return self.shelf(name).get(number) if name in self.names else UNBOUND

    def put(self, number: Value, name: str, value: Any) -> None:
        if name not in self.names:
            self.names[name], staging().lessons.is_stale = None, True
        self.shelf(name).put(number, value)


class ListPool:
    """The lists share a shelf. One that outgrows its rows moves to twice as many at the end."""

    def __init__(self, kind: type, key: Hashable) -> None:
        self.key, self.count, self.rows = key, Tally(), Tally()
        self.headers, self.shelf = ops.alloc(0, grows=True), Shelf((ListPool, key))
        self.form, self.version = Reference(list, key, pool_of), 0

    def new(self) -> list[Any]:
        ops.extend(self.headers, 8 * 3, zeroed=True)
        return self.member(self.count.take(1))

    def member(self, number: Value) -> list[Any]:
        return heap().made_at([PooledList(self, number)], frozenset([self.key]))  # type: ignore[no-any-return]


class PooledList(Row, GrowingList):
    def __init__(self, pool: ListPool, number: Value) -> None:
        super().__init__(pool, number)
        self.shelf, self.samples = pool.shelf, []
        # Its first row, its length, and the first row that is not its own.
        self.header = [_integer(pool.headers, 3 * number + k) for k in range(3)]

    @property
    def version(self) -> Any:
        return self.pool.version

    def span(self) -> tuple[Dim, Dim]:
        return ops.read(self.header[0]), ops.maximum(ops.read(self.header[1]), 0)

    def move(self, start: Dim, length: Dim) -> None:
        self.pool.version += 1
        ops.write(self.header[0], ir.as_value(start))
        ops.write(self.header[1], ir.as_value(length))

    def make_room(self, more: Dim) -> None:
        start, length = self.span()

        def move_to_the_end() -> list[Value]:
            room = 2 * length + more
            first = self.pool.rows.take(room)
            self.shelf.extend(room)
            self.shelf.copy_from(self.shelf, (start, 1, length), first)
            ops.write(self.header[0], first)
            ops.write(self.header[2], first + room)
            return []

        ir.branch(ops.less(ops.read(self.header[2]), start + length + more), move_to_the_end, list)


def pool_of(kind: type, key: Any) -> Any:
    return single((pool_of, key), lambda: (ListPool if kind is list else ObjectPool)(kind, key))


def new_instance(kind: type) -> Any:
    """Objects of one of the user's classes are alike, and ours only if one line made them."""
    site = (kind, birth_site()[0]) if issubclass(kind, Model) else kind  # type: ignore[index]
    if site in staging().lessons.pools and not is_derived_container(kind):
        return pool_of(kind, site).new()
    return heap().made_at(blank(kind), frozenset([site]))


def new_list(items: list[Any], site: Hashable = None) -> list[Any]:
    """Takes in a list that has just been made."""
    site, lessons = (list, site or birth_site()), staging().lessons
    heap().made_at(items, frozenset([site]))
    if site in lessons.pools:
        pooled = pool_of(list, lessons.pools[site]).new()
        if growing(items):
            invoke(pooled.extend, items)
        else:
            growing(pooled).append_all(items)
        return pooled  # type: ignore[no-any-return]
    if site in lessons.general and not growing(items):
        start_growing(items)
    return items
