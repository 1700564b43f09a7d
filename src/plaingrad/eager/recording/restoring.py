"""Notes what one of Python's objects holds, and gives a function that puts that back.

No method of the user's runs either way, since that of a subclass may refuse or may do more.
"""

from __future__ import annotations

import operator
from collections import OrderedDict, deque
from collections.abc import Callable
from types import CellType
from typing import Any

from plaingrad.stage.state.slots import UNBOUND, Attribute, attribute_names

CONTAINERS = (OrderedDict, dict, list, set, deque, bytearray)
Restore = Callable[[], bool]  # says whether there was anything to put back


def _base(container: Any) -> Any:
    return next(base for base in CONTAINERS if issubclass(type(container), base))


def items_of(container: Any) -> Any:
    """Of a dict, the keys and then the values."""
    base = _base(container)
    if issubclass(base, dict):
        return [*base.keys(container), *base.values(container)]
    return base.copy(container) if base in (list, bytearray) else list(base.__iter__(container))


def keep_items(container: Any) -> Restore:
    base, old = _base(container), items_of(container)

    def restore() -> bool:
        now = items_of(container)
        if len(now) == len(old) and all(map(operator.is_, now, old)):
            return False
        base.clear(container)
        if issubclass(base, dict):
            count = len(old) // 2
            for key, value in zip(old[:count], old[count:], strict=True):
                base.__setitem__(container, key, value)
        else:
            (base.update if base is set else base.extend)(container, old)
        return True

    return restore


def attributes_of(thing: Any) -> dict[str, Any]:
    if issubclass(type(thing), type):
        return dict(vars(thing))
    return {name: Attribute(thing, name).get() for name in attribute_names(thing)}


def keep_attributes(thing: Any) -> Restore:
    old = attributes_of(thing)

    def restore() -> bool:
        now = attributes_of(thing)
        changed = [x for x in {**old, **now} if now.get(x, UNBOUND) is not old.get(x, UNBOUND)]
        for name in changed:
            Attribute(thing, name).put(old.get(name, UNBOUND))
        return bool(changed)

    return restore


def keep_globals(space: dict[str, Any], *names: str) -> Restore:
    old = {name: space.get(name, UNBOUND) for name in names}

    def restore() -> bool:
        changed = [name for name in names if space.get(name, UNBOUND) is not old[name]]
        for name in changed:
            if old[name] is UNBOUND:
                del space[name]
            else:
                space[name] = old[name]
        return bool(changed)

    return restore


def contents_of(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNBOUND


def keep_cell(cell: CellType) -> Restore:
    old = contents_of(cell)

    def restore() -> bool:
        if contents_of(cell) is old:
            return False
        cell.cell_contents = old
        if old is UNBOUND:
            del cell.cell_contents
        return True

    return restore
