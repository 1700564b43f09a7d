"""What the models of dicts and sets need from the stager."""

from __future__ import annotations

import inspect
import numbers
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.library import values
from plaingrad.library.effects import READING, Deferred
from plaingrad.library.registry import one, unsupported
from plaingrad.library.tracers import Tracer
from plaingrad.stage.control import flow
from plaingrad.stage.forms.lists import start_growing
from plaingrad.stage.forms.pools import new_list
from plaingrad.stage.objects.messages import shown
from plaingrad.stage.state.frames import birth_site
from plaingrad.stage.state.slots import DEAD
from plaingrad.stage.values.instances import Model
from plaingrad.stage.values.modelling import Native
from plaingrad.stage.values.references import growing, row_of
from plaingrad.stage.values.texts import Text

PRIME = 2**31 - 1
ADDED, REMOVED, POPPED, SHUFFLED = range(4)  # what was done to a set


@Native
def list_of(role: str, *samples: Any) -> Any:
    """An empty list that is ready to grow."""
    items = new_list([], birth_site(role))
    if not growing(items):
        start_growing(items, [samples])
    return items


@Native
def skip_a_row(items: Any) -> None:
    growing(items).append_all([DEAD])


@Native
def hash_of(key: Any) -> Any:
    """Not Python's number, but equal keys have the same."""
    return flow.cases(key, _hash)


def _hash(key: Any) -> Any:
    if isinstance(key, tuple):
        total = ir.as_value(0)
        for item in key:
            total = (total * 1000003 + values.value_of(hash_of(item))) % PRIME
        return values.integer(total)
    if isinstance(key, values.NUMBERS):
        number = values.cast(values.value_of(key), ir.FLOAT64) * 1021.0
        tame = ops.where((number > -(2.0**60)) & (number < 2.0**60), number, 0.0)
        return values.integer(values.cast(tame, ir.INT64) % PRIME)
    if isinstance(key, Tracer | list | dict | set | numbers.Number | Text | Model):
        raise unsupported(f"{one(values.python_type(key))} among keys made at run time")
    row = row_of(key)
    is_itself = inspect.getattr_static(type(key), "__eq__") is object.__eq__
    return values.integer(row.number) if row and is_itself else 0


@Native
def order_in_set(keys: Any, log: Any, count: Any, wants_popped: bool) -> Any:
    """The places of the keys as Python would go through them, or that of the one last popped."""
    length = values.as_index(count)
    call = Deferred(_replayed, shown((keys, log, count, wants_popped)))
    operands = [values.value_of(tracer) for tracer in call.tracers]
    (places,) = READING.emit(*operands, length, run=call, dtype=ir.INT64, rank=1)
    ops.give_up_unless(
        ~ops.any_of(places < 0),
        "the order of a set is used, after it was combined with another",
        "Sort it first.",
    )
    return values.new_array(places)


def _replayed(keys: list[Any], log: list[Any], count: int, wants_popped: bool) -> Any:
    members: set[Any] = set()
    popped: list[Any] = []
    for action, place in log:
        if action == POPPED:
            popped = [members.pop()]
        elif action != SHUFFLED:
            (members.add if action == ADDED else members.discard)(keys[place])
    if any(action == SHUFFLED for action, _ in log):
        # Integers that are less than the size of the table lie in it in ascending order.
        least_size = max(8, 1 << (5 * len(members) // 3).bit_length())
        are_small = all(isinstance(x, int | np.integer) and 0 <= x < least_size for x in keys)
        if wants_popped or not (are_small or len(members) < 2):
            return np.full(count, -1)
        members = dict.fromkeys(sorted(members))  # type: ignore[assignment]
    places = {key: place for place, key in enumerate(keys)}
    return np.array([places[key] for key in (popped if wants_popped else members)], np.int64)
