"""Getting and setting items, also by an index or key that is known only at run time."""

from __future__ import annotations

import enum
import operator
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from plaingrad import ir, ops
from plaingrad.library import values
from plaingrad.library.arrays.positions import wrap_index
from plaingrad.library.classes.labelled import bare
from plaingrad.library.outcomes import names_a_field
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Tracer, type_name
from plaingrad.stage.control import flow
from plaingrad.stage.control.picking import MOST_ALTERNATIVES, pick
from plaingrad.stage.forms.lists import start_growing
from plaingrad.stage.forms.pools import new_list
from plaingrad.stage.models import lists as list_models
from plaingrad.stage.objects.attributes import get_attribute, special
from plaingrad.stage.objects.messages import pending_error, raise_at_run_time
from plaingrad.stage.operations import gathering
from plaingrad.stage.operations.handing import for_the_library
from plaingrad.stage.operations.operators import equals
from plaingrad.stage.state.context import heap
from plaingrad.stage.state.frames import birth_site
from plaingrad.stage.state.slots import Contents, Key
from plaingrad.stage.values.choices import Choice, present
from plaingrad.stage.values.constants import is_table_of_text
from plaingrad.stage.values.keys import is_known_key, require_known_key
from plaingrad.stage.values.modelling import invoke
from plaingrad.stage.values.natives import call_native, is_plain
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import growing

FEW_NUMBERS = 8  # in a list that stays in registers, though it is written by a run-time index


def get_item(container: Any, key: Any) -> Any:
    if method := special(container, "__getitem__"):
        return method(key)
    if names_a_field(container, key):
        return get_attribute(container, key)
    return own_item(container, key)


def own_item(container: Any, key: Any) -> Any:
    """What the built-in class gives, whatever a subclass would."""
    if isinstance(container, dict):
        found = partial(dict.__getitem__, container)
        return look_up(container, key, found, partial(_missing_item, container))
    if type(present(key)) is Choice:
        return flow.among(key, partial(own_item, container))
    key = present(key)
    if isinstance(container, Tracer):
        return container[_as_index(key)]
    if isinstance(container, Range | range) and not is_plain((container, key)):
        return Range.of(container).item(key)
    if long := growing(container):
        return new_list(long.part(key)) if isinstance(key, slice) else long.get(long.index(key))
    is_sequence = isinstance(container, list | tuple | str) or is_table_of_text(container)
    if is_sequence and isinstance(key, Tracer):
        return pick(container, _position(container, key))
    if isinstance(container, list | tuple):
        base: Any = list if isinstance(container, list) else tuple
        # An IndexError comes from `call_native` below, where a handler can take it.
        if type(key) is int and -base.__len__(container) <= key < base.__len__(container):
            return base.__getitem__(container, key)
        if isinstance(key, slice) and not is_plain(key):
            copy = new_list(list(container), birth_site("sliced"))
            return new_list((growing(copy) or start_growing(copy)).part(key))
        container = container if type(container) is base else base(container)
    if isinstance(container, type) and issubclass(container, enum.Enum):
        return container[key]
    return call_native(operator.getitem, (container, key), {})


def _position(sequence: Any, key: Tracer) -> ir.Dim:
    if key.dtype.kind in "fc" and isinstance(sequence, list | tuple):
        kind, name = type(sequence).__name__, type_name(key.python_type)
        raise TypeError(f"{kind} indices must be integers or slices, not {name}")
    return values.as_index(key)


def _as_index(key: Any) -> Any:
    if isinstance(key, list_models.LongTuple):
        raise unsupported("a tuple of run-time length as an index")
    return bare(for_the_library(key))


def look_up(
    table: dict[Any, Any], key: Any, found: Callable[[Any], Any], missing: Callable[[Any], Any]
) -> Any:
    """A key that is known only at run time is compared with each of the table's."""

    def one(key: Any) -> Any:
        if is_known_key(key):
            is_there = call_native(operator.contains, (dict.keys(table), key), {})
            return found(key) if is_there else missing(key)
        if len(table) > MOST_ALTERNATIVES or not is_plain(tuple(table)):
            require_known_key(table, key)
        place = ir.as_value(len(table))
        for k, other in enumerate(table):
            place = ops.where(ops.as_flag(equals(other, key)), k, place)
        is_there = ops.as_flag(bool(table)) & (place < len(table))
        known = Choice(place, tuple(map(Key, table)))
        return flow.choose(
            is_there, lambda: flow.among(known, lambda x: found(x.value)), partial(missing, key)
        )

    if type(key) is tuple and any(type(x) is Choice for x in key):
        return flow.spread(key, lambda *items: one(items))
    return flow.cases(key, one)


def member_of(kind: Any, value: Any) -> Any:
    """`kind(value)`, for an enumeration."""
    members = {member.value: member for member in kind}
    missing = partial(pending_error, ValueError, f"not a valid {kind.__name__}")
    if issubclass(kind, enum.Flag) or "_missing_" in vars(kind):
        raise unsupported(f"making a {kind.__name__} of a run-time value")
    return look_up(members, value, members.__getitem__, lambda _: raise_at_run_time(missing()))


def _missing_item(table: dict[Any, Any], key: Any) -> Any:
    if method := special(table, "__missing__"):
        return method(key)
    if not isinstance(table, defaultdict) or table.default_factory is None:
        raise_at_run_time(pending_error(KeyError, key))
    set_item(table, key, invoke(table.default_factory))
    return table[key]


def set_item(container: Any, key: Any, value: Any) -> None:
    if method := special(container, "__setitem__"):
        method(key, value)
    else:
        set_own_item(container, key, value)


def set_own_item(container: Any, key: Any, value: Any) -> None:
    if isinstance(container, dict):
        _set_in_dict(container, key, value)
    elif type(key := present(key)) is Choice:
        flow.among(key, lambda option: set_own_item(container, option, value))
    elif isinstance(container, Tracer):
        key = _as_index(key)
        flow.spread([value], lambda x: container.__setitem__(key, bare(for_the_library(x))))
    elif isinstance(container, list):
        _set_in_list(container, key, value)
    elif is_table_of_text(container):
        raise unsupported("a write to an array of strings")
    else:
        call_native(operator.setitem, (container, key, value), {})


def _set_in_dict(table: dict[Any, Any], key: Any, value: Any) -> None:
    def store(key: Any) -> None:
        require_known_key(table, key)
        heap().before_change(Contents(table))
        base: Any = OrderedDict if isinstance(table, OrderedDict) else dict
        base.__setitem__(table, key, value)

    look_up(table, key, store, store)


def _set_in_list(items: list[Any], key: Any, value: Any) -> None:
    if isinstance(key, slice):
        value = gathering.gather(value, is_known=True)
        if growing(items) or growing(value) or not is_plain(key):
            invoke(list_models.assign_slice, items, key, value)
            return
    elif long := growing(items):
        long.put(long.index(key), value)
        return
    elif isinstance(key, Tracer):
        are_numbers = all(isinstance(item, values.NUMBERS) for item in items)
        if len(items) > (FEW_NUMBERS if are_numbers else MOST_ALTERNATIVES):
            start_growing(items, [[value]])
            _set_in_list(items, key, value)
            return
        index = _position(items, key)
        is_within = (-len(items) <= index) & (index < len(items))
        ops.check(is_within, IndexError, "list assignment index out of range")
        at = wrap_index(index, len(items), 0)
        for k in range(len(items)):
            flow.choose(ops.equal(at, k), partial(_set_in_list, items, k, value))
        return
    heap().before_change(Contents(items))
    list.__setitem__(items, key, value)


def delete_item(container: Any, key: Any) -> None:
    if method := special(container, "__delitem__"):
        method(key)
    elif isinstance(container, dict):
        invoke(dict.pop.__get__(container), key)
    elif isinstance(container, list) and (growing(container) or not is_plain(key)):
        invoke(list_models.delete, container, key)
    else:
        heap().before_change(Contents(container))
        call_native(operator.delitem, [container, key], {})
