"""Collects what an iterable gives into a list."""

from __future__ import annotations

from functools import partial
from typing import Any

from plaingrad import ops
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.stage.forms.pools import new_list
from plaingrad.stage.models import lists as list_models
from plaingrad.stage.operations.for_loops import MOST_UNROLLED, Loop, iterate
from plaingrad.stage.operations.sequences import LONG_LIST, for_one_loop, items_of
from plaingrad.stage.state.context import heap
from plaingrad.stage.state.frames import Generator
from plaingrad.stage.state.slots import Contents
from plaingrad.stage.values.modelling import invoke
from plaingrad.stage.values.references import growing


def to_list(thing: Any, expected: int | None = None) -> list[Any]:
    """All the items. Their number must be known now, or be `expected`."""
    thing = for_one_loop(thing)
    if isinstance(thing, Generator):
        thing = gather(thing, is_known=expected is None)
    if isinstance(thing, list | tuple) and not growing(thing):
        return list(thing)
    items = items_of(thing)
    count = items.count
    if expected is not None and not isinstance(count, int):
        message = f"wrong number of values to unpack (expected {expected}, got {{}})"
        ops.check(ops.equal(count, expected), ValueError, message, count)
        count = expected
    if not isinstance(count, int):
        raise unsupported("a list whose length is known only at run time", "Use an array.")
    if items.alike and count > MOST_UNROLLED:
        raise unsupported(f"a list of {count} items", "Use an array.")
    return [items.at(k) for k in range(count)]


def unpacked(value: Any, count: int, star: int | None) -> list[Any]:
    """An item for each of `count` targets. The one at `star` gets a list of those left over."""
    if star is not None:
        value = gather(value, is_known=not isinstance(value, Array))
        if growing(value):
            value, star = invoke(list_models.with_star, value, star, count - star - 1), None
    items = to_list(value, count if star is None else None)
    if star is not None and len(items) >= count - 1:
        end = star + len(items) - count + 1
        items[star:end] = [new_list(items[star:end])]
    if len(items) > count:
        raise ValueError(f"too many values to unpack (expected {count})")
    if len(items) < count:
        raise ValueError(f"not enough values to unpack (expected {count}, got {len(items)})")
    return items


def gather(thing: Any, is_known: bool = False) -> list[Any]:
    """`list(thing)`. Unless its length `is_known` now, a long one is made by a loop."""
    gathered = new_list([])
    extend(gathered, thing, MOST_UNROLLED if is_known else LONG_LIST)
    return gathered


def extend(items: list[Any], more: Any, unrolls: int = LONG_LIST) -> None:
    is_known = isinstance(more, list | tuple) and not growing(more)
    for item in list(more) if is_known else ():
        append(items, item)
    if not is_known:
        iterate(more, Loop(partial(append, items), unrolls=unrolls))


def append(items: list[Any], item: Any) -> None:
    if long := growing(items):
        long.append_all([item])
    else:
        heap().before_change(Contents(items))
        list.append(items, item)
