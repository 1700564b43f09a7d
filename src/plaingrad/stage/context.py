"""The state of the staging that is under way."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from plaingrad.ir import Position
from plaingrad.stage.heap import Heap

if TYPE_CHECKING:
    from plaingrad.stage.frames import Frame
    from plaingrad.stage.outside import Outside


@dataclass
class Lessons:
    """What earlier tries at staging the same call found out."""

    by_reference: set[Hashable] = field(default_factory=set)  # merges where no copy may stand in
    item_forms: dict[Hashable, Any] = field(default_factory=dict)  # of each run-time list
    recursive: set[Any] = field(default_factory=set)  # functions too deep to be inlined
    black_boxes: set[Hashable] = field(default_factory=set)  # the calls that did not compile
    prefers_unrolling: bool = False  # to making lists at run time


class Restage(BaseException):
    """Start again, with what has been added to the lessons."""


@dataclass
class Staging:
    heap: Heap
    outside: Outside
    run: Callable[[Frame], Any]  # interprets the body of a frame
    collapse: Callable[[Any], Any]  # makes one object of the options of a choice
    lessons: Lessons
    frames: list[Frame] = field(default_factory=list)
    lists: list[Any] = field(default_factory=list)  # those of run-time length
    recursions: list[Any] = field(default_factory=list)  # those being staged
    catches_at: Position | None = None  # a `try` statement, if there is one
    returned_at: Position | None = None
    unrolled_trips: int = 1  # the product over the enclosing loops that are being unrolled
    must_unroll: set[Hashable] = field(default_factory=set)


STAGING: ContextVar[Staging] = ContextVar("staging")
staging: Callable[[], Staging] = STAGING.get


def heap() -> Heap:
    return STAGING.get().heap
