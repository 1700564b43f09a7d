"""Remembers objects as they were before a function first changed them, and puts them back."""

from __future__ import annotations

import dis
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from plaingrad.eager.recording.duals import NDArray
from plaingrad.eager.recording.restoring import (
    CONTAINERS,
    Restore,
    keep_attributes,
    keep_cell,
    keep_globals,
    keep_items,
)
from plaingrad.library.classes.labelled import is_pandas


class Journal:
    def __init__(self) -> None:
        self._undo: dict[Any, tuple[Any, Restore]] = {}

    def _once(self, keep: Callable[..., Restore], thing: Any, *names: str) -> None:
        if (key := (keep, id(thing), *names)) not in self._undo:
            self._undo[key] = thing, keep(thing, *names)

    def contents(self, thing: Any) -> None:
        if issubclass(type(thing), CONTAINERS):
            self._once(keep_items, thing)
        elif isinstance(thing, np.ndarray):
            self._once(_keep_elements, thing)
        elif is_pandas(thing):
            # An indexer, such as `df.loc`, has its table as `obj`.
            table = thing if hasattr(thing, "axes") else getattr(thing, "obj", None)
            if hasattr(table, "axes"):
                self._once(_keep_table, table)

    def memory(self, bytes: NDArray) -> None:
        self._once(_keep_bytes, bytes)

    def attributes(self, thing: Any) -> None:
        if is_pandas(thing):
            self.contents(thing)
        else:
            self._once(keep_attributes, thing)

    def variables(self, function: FunctionType) -> None:
        """The globals and cells that the function's own code can rebind."""
        code = function.__code__
        for name, is_global in _rebound(code):
            if is_global:
                self._once(keep_globals, function.__globals__, name)
            elif function.__closure__:
                self._once(keep_cell, function.__closure__[code.co_freevars.index(name)])

    def exempt(self, thing: Any) -> None:
        """It is new, so there is nothing to put back, and a rule may need it on the way back."""
        self._undo[keep_attributes, id(thing)] = thing, lambda: False

    def include(self, other: Journal) -> None:
        """Note the same things, as they are now."""
        for (keep, _, *names), (thing, _) in other._undo.items():
            self._once(keep, thing, *names)

    def undo(self) -> None:
        for _, restore in reversed(self._undo.values()):
            restore()

    def undo_into(self, changes: Journal) -> None:
        """Undo, so that the `undo` of that other journal makes the changes again."""
        for key, (thing, restore) in reversed(self._undo.items()):
            keep, _, *names = key
            redo = keep(thing, *names)
            if restore():
                changes._undo[key] = thing, redo


def _keep_bytes(memory: NDArray) -> Restore:
    old = memory.copy()

    def restore() -> bool:
        # Memory that has not changed may be read-only.
        if has_changed := not np.array_equal(memory, old):
            memory[:] = old
        return has_changed

    return restore


def _keep_elements(array: Any) -> Restore:
    old = array.copy()

    def restore() -> bool:
        if array.flags.writeable:
            array[...] = old
        return bool(array.flags.writeable)

    return restore


def _keep_table(table: Any) -> Restore:
    old = table.copy()

    def restore() -> bool:
        # pandas has no public way to give an object its old columns and labels.
        table._update_inplace(old)
        return True

    return restore


@lru_cache(maxsize=4096)
def _rebound(code: CodeType) -> frozenset[tuple[str, bool]]:
    """The outer variables that the code assigns or deletes, and whether each is a global."""
    found = {
        (x.argval, x.opname.endswith("GLOBAL"))
        for x in dis.get_instructions(code)
        if x.opname in ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_DEREF", "DELETE_DEREF")
    }.union(*[_rebound(x) for x in code.co_consts if isinstance(x, CodeType)])
    return frozenset(x for x in found if x[1] or x[0] in code.co_freevars)
