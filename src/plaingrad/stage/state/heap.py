"""The Python state that staged code changes, and a journal that can undo the changes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field
from typing import Any

from plaingrad.errors import CannotCompileError
from plaingrad.ir import Position, current_position
from plaingrad.library.registry import unsupported
from plaingrad.records import dataclass
from plaingrad.stage.state.lessons import Remediable, Sites
from plaingrad.stage.state.slots import Slot


class Composite:
    """One of the stager's own objects, which a branch or loop can take apart and make again."""

    is_mutable = False

    def taken_apart(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """What is the same in all that can be merged with it, and the values that may differ."""
        raise NotImplementedError

    @classmethod
    def put_together(cls, names: tuple[Any, ...], items: list[Any]) -> Any:
        raise NotImplementedError


@dataclass
class Changes:
    start: int
    old: dict[Slot, Any] = field(default_factory=dict)
    new: dict[Slot, Any] = field(default_factory=dict)


class Heap:
    def __init__(self) -> None:
        self._clock = itertools.count(2)  # 0 is for the caller's objects, and 1 the start
        self._births: dict[int, tuple[int, Any]] = {}
        self._sites: dict[int, Sites] = {}
        self.rows: dict[int, Any] = {}  # by id: where each object that lives in a pool is
        self._frozen: dict[int, None] = {}  # in the order of freezing
        self._open = [Changes(start=1)]
        self.first_outside_change: Position | None = None

    @property
    def outside_changes(self) -> dict[Slot, Any]:
        """The slots of the caller's objects that have been written, with their first values."""
        return self._open[0].old

    def adopt(self, thing: Any, from_outside: bool = False) -> Any:
        """Every mutable object must be known here before it is changed."""
        if id(thing) not in self._births:
            self._births[id(thing)] = 0 if from_outside else next(self._clock), thing
        return thing

    def make_as_old(self, thing: Any, other: Any) -> Any:
        """For a part of `other` that is made only when it is first needed."""
        self._births[id(thing)] = self.birth(other) or 1, thing
        return thing

    @contextmanager
    def at_the_start(self) -> Iterator[None]:
        """What is made and changed here has been so from the start."""
        under_way, self._open, known = self._open, self._open[:1], len(self._births)
        try:
            yield
        finally:
            self._open = under_way
            for key, (birth, thing) in list(itertools.islice(self._births.items(), known, None)):
                self._births[key] = min(birth, 1), thing

    def things(self) -> list[Any]:
        return [thing for _, thing in self._births.values()]

    def made_at(self, thing: Any, sites: Sites) -> Any:
        self._sites[id(self.adopt(thing))] = sites
        return thing

    def sites(self, *things: Any) -> Sites:
        return frozenset().union(*[self._sites.get(id(thing), ()) for thing in things])

    def now(self) -> int:
        return next(self._clock)

    def birth(self, thing: Any) -> int | None:
        return self._births[id(thing)][0] if id(thing) in self._births else None

    def freeze(self, thing: Any) -> None:
        self._frozen[id(self.adopt(thing))] = None

    def is_frozen(self, thing: Any) -> bool:
        return id(thing) in self._frozen

    def before_change(self, slot: Slot) -> None:
        kind = type(slot.owner).__name__
        if self.birth(slot.owner) is None:
            raise unsupported(f"a change to this {kind}")
        if self.is_frozen(slot.owner):
            raise Remediable(
                f"cannot compile a change to a {kind} that is one of several, by a branch or loop "
                "at run time",
                "Make a new one instead of changing it.",
            ).about(self.sites(slot.owner), is_pooled=True)
        if self.birth(slot.owner) == 0:
            self.first_outside_change = self.first_outside_change or current_position()
        self._record(slot)

    def _record(self, slot: Slot) -> None:
        changes = self._open[-1]
        if (self.birth(slot.owner) or 0) < changes.start and slot not in changes.old:
            changes.old[slot] = slot.get()

    def set(self, slot: Slot, value: Any) -> None:
        self.before_change(slot)
        slot.put(value)

    @contextmanager
    def trial(self, keep: bool = False) -> Iterator[Changes]:
        """Record the changes to older objects, and undo them. With `keep`, only after an error."""
        changes, frozen = Changes(next(self._clock)), len(self._frozen)
        self._open.append(changes)
        try:
            yield changes
        except CannotCompileError:
            while keep and len(self._frozen) > frozen:
                self._frozen.popitem()
            raise
        finally:
            self._open.pop()
            changes.new = {slot: slot.get() for slot in changes.old}
            for slot, value in changes.old.items():
                slot.put(value)
        for slot, value in changes.new.items() if keep else ():
            self._record(slot)
            slot.put(value)
