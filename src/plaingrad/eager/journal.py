"""Remembers objects as they were before a function first changed them, and puts them back."""

from __future__ import annotations

import dis
from collections import deque
from collections.abc import Callable
from functools import partial
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

from plaingrad.stage.heap import UNBOUND, Attribute, attribute_names


class Journal:
    def __init__(self) -> None:
        self._undo: dict[Any, tuple[Any, Callable[[], None]]] = {}

    def _once(self, key: Any, thing: Any, prepare: Callable[[], Callable[[], None]]) -> None:
        if key not in self._undo:
            self._undo[key] = thing, prepare()

    def contents(self, thing: Any) -> None:
        if isinstance(thing, list | dict | set | deque | bytearray | np.ndarray):
            self._once(id(thing), thing, lambda: partial(_refill, thing, thing.copy()))

    def attribute(self, thing: Any, name: str) -> None:
        if isinstance(thing, type):
            self._once(
                (id(thing), name),
                thing,
                lambda: partial(_reset, thing, name, vars(thing).get(name, UNBOUND)),
            )
        else:
            self._once(id(thing), thing, partial(_keep_attributes, thing))

    def variables(self, function: FunctionType) -> None:
        """The globals and cells that the function's own code can rebind."""
        if (id(function), "variables") not in self._undo:
            self._undo[id(function), "variables"] = function, lambda: None
            names = function.__globals__
            for name in _stored_globals(function.__code__):
                self._once((id(names), name), names, partial(_keep_global, names, name))
            for cell in function.__closure__ or ():
                self._once(id(cell), cell, partial(_keep_cell, cell))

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


def _stored_globals(code: CodeType) -> set[str]:
    names = {
        x.argval
        for x in dis.get_instructions(code)
        if x.opname in ("STORE_GLOBAL", "DELETE_GLOBAL")
    }
    return names.union(*[_stored_globals(x) for x in code.co_consts if isinstance(x, CodeType)])
