"""The leaves of a call's arguments or result, among its tuples, lists and dicts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def rebuilt(thing: Any, change: Callable[[Any], Any]) -> Any:
    """A copy with each leaf changed. Some of SciPy's result tuples have further attributes."""
    if type(thing) is dict:
        return {key: rebuilt(item, change) for key, item in thing.items()}
    if not isinstance(thing, tuple) and type(thing) is not list:
        return change(thing)
    items = [rebuilt(item, change) for item in thing]
    if isinstance(thing, list):
        return items
    twin = tuple.__new__(type(thing), items)
    if hasattr(thing, "__dict__"):
        vars(twin).update(rebuilt(vars(thing), change))
    return twin


def leaves(thing: Any) -> list[Any]:
    found: list[Any] = []
    rebuilt(thing, found.append)
    return found
