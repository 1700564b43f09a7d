"""Copies that stand in for aliases.

A copy is as good as the array itself unless a later write could tell them apart. Where NumPy may
give either, or where a copy compiles better, we make one and note it. `stage.sharing` then looks
at the whole function for such a write.
"""

from __future__ import annotations

from collections.abc import Hashable

from plaingrad.errors import CannotCompileError
from plaingrad.ir import Position, Value
from plaingrad.ops import Note

# `stand_in[site, is_copy](buffer)`: the buffer is the copy made at `site`, or one of its sources.
STAND_IN = Note("stand_in")


def note_source(site: Hashable, buffer: Value, movable: bool = False) -> None:
    """The copy of a `movable` source may be written, if the source is never used again."""
    STAND_IN.emit(buffer, site=site, is_copy=False, movable=movable)


def note_copy(site: Hashable, buffer: Value) -> None:
    STAND_IN.emit(buffer, site=site, is_copy=True)


class UndecidedView:
    """The site of a copy for which there is no alternative."""

    name = "undecided"


def undecided_view_error(position: Position | None) -> CannotCompileError:
    return CannotCompileError(
        "cannot compile this: whether NumPy gives a view or a copy here is known only at run "
        "time, and one of the two arrays is written later",
        "Call .copy() first if you want a copy.",
        position,
    )
