"""What the body of a derivative changes of older memory and objects, and how that is undone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.eager.recording.accesses import Layout, view
from plaingrad.eager.recording.buffers import Buffer, Shadow
from plaingrad.eager.recording.duals import Datum, Level, NDArray
from plaingrad.eager.recording.integrators import Shaker
from plaingrad.eager.recording.journal import Journal
from plaingrad.errors import NotDifferentiableError
from plaingrad.library.derivatives import Values


class Scope:
    """One derivative, while its body runs."""

    def __init__(self) -> None:
        self.level, self.journal = Level(), Journal()
        # A rule runs in a sweep, after the scope has ended, and may close over what it changed.
        self.has_met_rule, self.changes = False, Journal()
        self.variables: list[Variable] = []
        self.inputs: Values = ()
        self.call: tuple[Any, Sequence[Any]] | None = None  # the function, and its arguments
        self._undo: list[Callable[[], object]] = []
        self._kept: set[Buffer] = set()  # those that one entry puts back whole
        self._logged: dict[Buffer, tuple[Shadow, ...]] = {}  # the rest, with their older shadows

    @cached_property
    def shaker(self) -> Shaker:
        return Shaker(self.level, self.inputs)

    def before_change(self, buffer: Buffer, layout: Layout | None) -> None:
        """With no layout, the memory is about to be shown to code that we cannot follow."""
        if buffer.born > self.level.born or buffer in self._kept:
            return
        if buffer.held is not None:
            self._kept.add(buffer)
            self._undo.append(partial(_put_back, buffer, (), buffer.layout, buffer.held))
        elif not buffer.shadows:
            self._kept.add(buffer)
            self.journal.memory(buffer.bytes())
            self._undo.append(partial(setattr, buffer, "shadows", ()))
        elif layout is not None:
            older, shadows = self._logged.setdefault(buffer, buffer.shadows), buffer.shadows
            buffer.shadows = older
            old = buffer.unwatched(ops.READ, layout)
            buffer.shadows = shadows
            self._undo.append(partial(_put_back, buffer, older, layout, old))

    def end(self) -> None:
        self.level.is_over = True
        for variable in self.variables:
            variable.stop_watching()
        if self.has_met_rule:
            self.journal.undo_into(self.changes)
        else:
            self.journal.undo()
        for undo in reversed(self._undo):
            undo()

    def require_distinct_variables(self) -> None:
        for variable in self.variables:
            if variable.is_told_apart(self.variables):
                raise NotDifferentiableError(
                    "the function writes to memory that a differentiated array shares with "
                    "another input, so the gradient has no one meaning",
                    "Pass a copy of one of them.",
                )


def _put_back(buffer: Buffer, shadows: tuple[Shadow, ...], layout: Layout, old: Datum) -> None:
    buffer.shadows = shadows
    if buffer.memory is None:
        buffer.layout, buffer.held = layout, old
    else:
        buffer.unwatched(ops.WRITE, layout, old)


class Variable:
    """A copy that stands for part of `source`, and what the function does to either."""

    def __init__(self, own: Buffer, source: Buffer, layout: Layout) -> None:
        self.own, self.source, self.layout = own, source, layout
        self._writes_before = own.writes
        self._touched: dict[Layout, bool] = {}  # and whether it was written
        self._shown: bytes | None = None  # what it held when its memory was first handed out
        source.watchers += (self,)

    def notice(self, layout: Layout, writes: bool) -> None:
        if type(layout[0]) is not int:
            layout = self.layout
        self._touched[layout] = writes or self._touched.get(layout, False)

    def notice_shown(self, layout: Layout) -> None:
        self.notice(layout, False)
        if self._shown is None:
            self._shown = self._view(self.layout).tobytes()

    def stop_watching(self) -> None:
        self.source.watchers = tuple(x for x in self.source.watchers if x is not self)
        if self._shown is not None and self._shown != self._view(self.layout).tobytes():
            self.notice(self.layout, True)

    def is_told_apart(self, variables: list[Variable]) -> bool:
        """Whether a write has made the copy differ from memory that the function also used."""
        is_written = self.own.writes > self._writes_before
        others = [layout for layout, writes in self._touched.items() if writes or is_written]
        if is_written:
            others += [x.layout for x in variables if x is not self and x.source is self.source]
        return any(np.shares_memory(self._view(self.layout), self._view(x)) for x in others)

    def _view(self, layout: Layout) -> NDArray:
        return view(self.source.bytes(), layout)
