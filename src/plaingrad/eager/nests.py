"""The arguments of a call, as nests of Python's own containers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any


def nested(change: Callable[[Any], Any], thing: Any) -> Any:
    """`change` on each leaf. A container in which nothing changes stays the same object."""
    if type(thing) is dict:
        changed = {key: nested(change, item) for key, item in thing.items()}
        return changed if any(map(operator.is_not, changed.values(), thing.values())) else thing
    if type(thing) is slice:
        return slice(*nested(change, (thing.start, thing.stop, thing.step)))
    if type(thing) is not list and not isinstance(thing, tuple):
        return change(thing)
    items = [nested(change, item) for item in thing]
    if not any(map(operator.is_not, items, thing)):
        return thing
    if not isinstance(thing, tuple):
        return items
    twin = tuple.__new__(type(thing), items)
    # Some of SciPy's result tuples have further attributes.
    getattr(twin, "__dict__", {}).update(nested(change, getattr(thing, "__dict__", {})))
    return twin


def leaves(thing: Any) -> Iterator[Any]:
    if isinstance(thing, (list, tuple, dict)):
        for item in thing.values() if isinstance(thing, dict) else thing:
            yield from leaves(item)
    elif type(thing) is slice:
        yield from (thing.start, thing.stop, thing.step)
    else:
        yield thing
