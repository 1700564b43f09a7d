"""Getting and setting items, also by an index or key that is known only at run time."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from plaingrad import ir, ops
from plaingrad.library import values
from plaingrad.library.indexing import wrap_index
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Scalar, Tracer
from plaingrad.stage import flow
from plaingrad.stage.attributes import special
from plaingrad.stage.choices import Choice, force
from plaingrad.stage.context import heap
from plaingrad.stage.frames import Closure
from plaingrad.stage.heap import Contents
from plaingrad.stage.lists import growing
from plaingrad.stage.messages import pending_error, raise_at_run_time
from plaingrad.stage.natives import call_native
from plaingrad.stage.objects import equals

MOST_ALTERNATIVES = 32


def get_item(container: Any, key: Any) -> Any:
    if type(key) is Choice:
        return flow.among(key, partial(get_item, container))
    if isinstance(container, Tracer):
        return container[key]
    if long := growing(container):
        return long.part(key) if isinstance(key, slice) else long.get(long.index(key))
    if method := special(container, "__getitem__"):
        return method(key)
    if isinstance(container, list | tuple) and isinstance(key, Tracer):
        return pick(container, values.as_index(key))
    if isinstance(container, dict):
        return look_up(container, key, container.__getitem__, partial(_missing_item, container))
    if isinstance(container, list | tuple) and type(key) is int:
        return container[key]
    return call_native(operator.getitem, (container, key), {})


def look_up(
    table: dict[Any, Any], key: Any, found: Callable[[Any], Any], missing: Callable[[Any], Any]
) -> Any:
    """A key that is known only at run time is compared with each of the table's in turn."""

    def search(keys: list[Any]) -> Any:
        if not keys:
            return missing(key)
        return flow.choose(equals(keys[0], key), partial(found, keys[0]), partial(search, keys[1:]))

    def known(key: Any) -> Any:
        return found(key) if call_native(operator.contains, (table, key), {}) else missing(key)

    if isinstance(key, Scalar) and len(table) <= MOST_ALTERNATIVES:
        return search(list(table))
    return flow.among(key, known)


def _missing_item(table: dict[Any, Any], key: Any) -> Any:
    if not isinstance(table, defaultdict) or table.default_factory is None:
        raise_at_run_time(pending_error(KeyError, key))
    factory = table.default_factory
    set_item(
        table, key, factory() if isinstance(factory, Closure) else call_native(factory, (), {})
    )
    return table[key]


def are_like_numbers(items: Any) -> bool:
    kinds = {values.python_type(item) for item in items}
    return len(kinds) == 1 and isinstance(items[0], values.NUMBERS)


def pick(items: Any, index: ir.Dim) -> Any:
    """An item of a list, by an index known only at run time."""
    at = ir.as_value(wrap_index(index, len(items), 0))
    if are_like_numbers(items) and (table := values.as_array(list(items))).dtype == values.dtype_of(
        items[0]
    ):
        return values.scalar(ops.read(table.region.element([at])), values.is_weak(items[0]))
    if len(items) > MOST_ALTERNATIVES or not items:
        raise unsupported("a run-time index into a long list", "Keep the items in an array.")
    return flow.among(Choice(at, tuple(items)), lambda item: item)


def set_item(container: Any, key: Any, value: Any) -> None:
    if type(key) is Choice:
        flow.among(key, lambda option: set_item(container, option, value))
    elif isinstance(container, Tracer):
        container[key] = force(value)
    elif long := growing(container):
        long.put(long.index(key), force(value))
    elif method := special(container, "__setitem__"):
        method(key, value)
    elif isinstance(container, list) and isinstance(key, Tracer):
        if len(container) > MOST_ALTERNATIVES:
            raise unsupported("a run-time index into a long list", "Keep the items in an array.")
        at = wrap_index(values.as_index(key), len(container), 0)
        for k in range(len(container)):
            flow.choose(ops.equal(at, k), partial(set_item, container, k, value))
    else:
        if isinstance(container, list | dict):
            heap().before_change(Contents(container))
        call_native(operator.setitem, (container, key, value), {})
