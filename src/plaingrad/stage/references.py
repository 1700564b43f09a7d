"""The marks of the lists and objects whose contents are in memory, and the form of a reference."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from plaingrad import ir
from plaingrad.ir import Value
from plaingrad.records import dataclass
from plaingrad.stage.context import heap
from plaingrad.stage.forms import Form, Merge
from plaingrad.stage.heap import Sites


class LongList:
    """Many names may hold a list when its length turns out to be known only at run time. So it
    stays the same Python object, and one of these becomes its only item."""


def growing(thing: Any) -> Any:
    is_marked = (
        isinstance(thing, list) and len(thing) == 1 and isinstance(next(iter(thing)), LongList)
    )
    return next(iter(thing)) if is_marked else None


class Row:
    """A list or object that is known by its number in a pool."""

    def __init__(self, pool: Any, number: Value) -> None:
        self.pool, self.number = pool, number

    @property
    def form(self) -> Reference:
        return self.pool.form  # type: ignore[no-any-return]


def row_of(thing: Any) -> Row | None:
    found = heap().rows.get(id(thing)) or growing(thing)
    return found if isinstance(found, Row) else None


@dataclass(frozen=True)
class Reference(Form):
    kind: type
    key: Hashable
    pool_of: Callable[[type, Hashable], Any]  # a form outlives the try that made the pool

    @property
    def description(self) -> str:
        return f"a {self.kind.__name__}"

    @property
    def sites(self) -> Sites:
        return frozenset([self.key])

    @property
    def family(self) -> Hashable:
        return self

    def types(self) -> list[ir.Type]:
        return [ir.INDEX]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        row = row_of(value)
        assert row is not None
        return [row.number]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        return self.pool_of(self.kind, self.key).member(next(parts))
