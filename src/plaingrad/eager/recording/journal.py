"""Remembers objects as they were before a function first changed them, and puts them back."""

from __future__ import annotations

import dis
from collections import deque
from collections.abc import Callable
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

from plaingrad.library.classes.labelled import is_pandas
from plaingrad.stage.state.slots import UNBOUND, Attribute, attribute_names

CONTAINERS = (list, dict, set, deque, bytearray, np.ndarray)


class Journal:
    def __init__(self) -> None:
        self._undo: dict[Any, tuple[Any, Callable[[], None]]] = {}

    def _once(self, key: Any, thing: Any, prepare: Callable[[], Callable[[], None]]) -> None:
        if key not in self._undo:
            self._undo[key] = thing, prepare()

    def contents(self, thing: Any) -> None:
        if isinstance(thing, CONTAINERS):
            self._once(id(thing), thing, lambda: partial(_refill, thing, thing.copy()))
        elif is_pandas(thing):
            table: Any = (
                thing if hasattr(thing, "axes") else getattr(thing, "obj", None)
            )  # of `.loc`
            if hasattr(table, "axes"):
                # pandas has no public way to give an object its old columns and labels.
                self._once(
                    (id(table), "table"),
                    table,
                    lambda: partial(table._update_inplace, table.copy()),
                )

    def attribute(self, thing: Any, name: str) -> None:
        if is_pandas(thing):
            self.contents(thing)
        elif isinstance(thing, type):
            self._once(
                (id(thing), name),
                thing,
                lambda: partial(_reset, thing, name, vars(thing).get(name, UNBOUND)),
            )
        else:
            self._once(id(thing), thing, partial(_keep_attributes, thing))

    def variables(self, function: FunctionType) -> None:
        """The globals and cells that the function's own code can rebind."""
        names, code = function.__globals__, function.__code__
        for name, is_global in _rebound(code):
            if is_global:
                self._once((id(names), name), names, partial(_keep_global, names, name))
            elif function.__closure__:
                cell = function.__closure__[code.co_freevars.index(name)]
                self._once(id(cell), cell, partial(_keep_cell, cell))

    def exempt(self, thing: Any) -> None:
        """It is new, so there is nothing to put back, and a rule may need it on the way back."""
        self._undo[id(thing)] = thing, lambda: None

    def undo(self) -> None:
        for _, undo in reversed(self._undo.values()):
            undo()


def _refill(container: Any, old: Any) -> None:
    if isinstance(container, np.ndarray):
        if container.flags.writeable:
            container[...] = old
    elif isinstance(container, dict | set):
        container.clear()
        container.update(old)
    else:
        container.clear()
        container.extend(old)


def _reset(kind: type, name: str, old: Any) -> None:
    setattr(kind, name, old)
    if old is UNBOUND:
        delattr(kind, name)


def _keep_attributes(thing: Any) -> Callable[[], None]:
    old = {name: Attribute(thing, name).get() for name in attribute_names(thing)}

    def undo() -> None:
        for name in {*old, *attribute_names(thing)}:
            if Attribute(thing, name).get() is not old.get(name, UNBOUND):
                Attribute(thing, name).put(old.get(name, UNBOUND))

    return undo


def _keep_global(names: dict[str, Any], name: str) -> Callable[[], Any]:
    return (
        partial(names.update, {name: names[name]})
        if name in names
        else partial(names.pop, name, None)
    )


def _keep_cell(cell: CellType) -> Callable[[], None]:
    try:
        return partial(setattr, cell, "cell_contents", cell.cell_contents)
    except ValueError:
        return lambda: None


@lru_cache(maxsize=4096)
def _rebound(code: CodeType) -> frozenset[tuple[str, bool]]:
    """The outer variables that the code assigns or deletes, and whether each is a global."""
    found = {
        (x.argval, x.opname.endswith("GLOBAL"))
        for x in dis.get_instructions(code)
        if x.opname in ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_DEREF", "DELETE_DEREF")
    }.union(*[_rebound(x) for x in code.co_consts if isinstance(x, CodeType)])
    return frozenset(x for x in found if x[1] or x[0] in code.co_freevars)
