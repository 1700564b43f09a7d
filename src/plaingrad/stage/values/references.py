"""The marks of the lists and objects whose contents are in memory."""

from __future__ import annotations

from typing import Any

from plaingrad.ir import Value
from plaingrad.stage.state.context import heap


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
    def form(self) -> Any:
        return self.pool.form


def row_of(thing: Any) -> Row | None:
    found = heap().rows.get(id(thing)) or growing(thing)
    return found if isinstance(found, Row) else None
