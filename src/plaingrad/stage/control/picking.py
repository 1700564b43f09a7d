"""One of several values that are known now, by an index that is not."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from plaingrad import ir, ops
from plaingrad.library import values
from plaingrad.library.arrays.positions import wrap_index
from plaingrad.library.tracers import Array
from plaingrad.stage.control import flow
from plaingrad.stage.forms.arrays import SMALL
from plaingrad.stage.forms.basic import Merge
from plaingrad.stage.forms.shelves import Shelf
from plaingrad.stage.forms.visibility import is_visible, keeps_identity
from plaingrad.stage.state.context import heap, staging, unreachable
from plaingrad.stage.state.frames import birth_site
from plaingrad.stage.state.lessons import Remediable
from plaingrad.stage.values.choices import Choice
from plaingrad.stage.values.references import growing, row_of

MOST_ALTERNATIVES = 32


def as_table(items: Sequence[Any]) -> Array | None:
    """An array of the items, if they are numbers of one type and it holds them as they are."""
    kinds = {values.python_type(item) for item in items}
    if len(kinds) != 1 or not isinstance(items[0], values.NUMBERS):
        return None
    table = values.as_array(items)
    return table if table.dtype == values.dtype_of(items[0]) else None


def pick(items: Any, index: ir.Dim) -> Any:
    """An item of a list, by an index known only at run time."""
    kind = "string" if isinstance(items, str) else "tuple" if isinstance(items, tuple) else "list"
    items = tuple(items)
    ops.check(
        (-len(items) <= index) & (index < len(items)), IndexError, f"{kind} index out of range"
    )
    at = ir.as_value(wrap_index(index, len(items), 0))
    if not items:
        unreachable()
    if (table := as_table(items)) is not None:
        return values.scalar(ops.read(table.region.element([at])), values.is_weak(items[0]))
    if len(items) <= MOST_ALTERNATIVES:
        are_whole = all(keeps_identity(x) and type(x) is not Choice for x in items)
        if are_whole and len(items) > 1 and not isinstance(at, ir.Const):
            return Choice(at, items)
        return flow.among(Choice(at, items), lambda item: item)
    if any(map(growing, items)) and not all(map(row_of, items)):
        error = Remediable("cannot compile a run-time index into a long list of lists")
        raise error.about(heap().sites(*items), is_pooled=True)
    return _shelf_of(items, (pick, birth_site())).get(at)


def _shelf_of(items: Sequence[Any], site: Hashable) -> Shelf:
    shelf = Shelf(site, items, is_scratch=True)
    shelf.extend(len(items))
    shelf.put_all(0, items)
    return shelf


def shelved(items: list[Any]) -> Callable[[ir.Dim], Any] | None:
    """What gives one of them from memory, if they are small and would come out as they are."""
    kinds = list(map(_kind, items))
    if not kinds[0] or any(kind != kinds[0] for kind in kinds):
        return None
    site = shelved, ir.current().position, len(items)
    if site in staging().lessons.by_reference:
        return None
    state, home, first = staging(), ir.current().block, items[0]
    originals, items = items, list(map(_numbered, items))
    while home in state.blocks and home.parent and is_visible(tuple(items), Merge(home.parent, 0)):
        home = home.parent
    key = shelved, home, *map(id, originals)
    if key not in state.remembered:
        with ir.current().inside(home):
            state.remembered[key] = originals, _shelf_of(items, site)
    stored: Shelf = state.remembered[key][1]
    return lambda index: _like(first, stored.get(index))


def _numbered(item: Any) -> Any:
    """Choices among the same objects differ only by their indices."""
    if isinstance(item, tuple):
        return tuple.__new__(type(item), map(_numbered, item))
    return values.scalar(item.index) if type(item) is Choice else item


def _like(sample: Any, item: Any) -> Any:
    if isinstance(sample, tuple):
        return tuple.__new__(type(sample), map(_like, sample, item))
    return Choice(values.value_of(item), sample.options) if type(sample) is Choice else item


def _kind(item: Any) -> Any:
    if isinstance(item, tuple):
        kinds = list(map(_kind, item))
        return all(kinds) and (type(item), kinds)
    if type(item) is Choice:
        return list(map(id, item.options))
    if row := row_of(item):
        return row.form
    if isinstance(item, Array):
        size = ir.static_size(item.region.shape)
        is_small = size is not None and size <= SMALL and not item.dtype.names
        return is_small and (item.dtype, item.region.shape, item.writeable)
    return isinstance(item, values.NUMBERS) and values.python_type(item)
