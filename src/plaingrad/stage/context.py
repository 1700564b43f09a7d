"""The state of the staging that is under way."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import field
from typing import TYPE_CHECKING, Any

from plaingrad.ir import Position
from plaingrad.limits import Budget
from plaingrad.records import dataclass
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
    has_compromised: bool = False  # whether unrolling might have left more known
    is_stale: bool = False  # whether the try under way has learned what makes it wrong
    general: set[Any] = field(default_factory=set)  # where to make the run-time kind at once
    pools: dict[Any, Any] = field(default_factory=dict)  # by where members are made
    pooled_names: dict[Hashable, dict[str, None]] = field(default_factory=dict)
    large_loops: set[Hashable] = field(default_factory=set)  # too large to unroll, though short
    costs: dict[Hashable, int] = field(default_factory=dict)  # nodes in a trip of each loop
    catches_all: bool = False  # whether `except` takes every failed check, and not just the likely
    skips_hard_paths: bool = False  # whether an `if` may leave an arm to Python


class Restage(BaseException):
    """Start again, with what has been added to the lessons."""


@dataclass
class Staging:
    heap: Heap
    outside: Outside
    run: Callable[[Frame], Any]  # interprets the body of a frame
    collapse: Callable[[Any], Any]  # makes one object of the options of a choice
    lessons: Lessons
    budget: Budget
    frames: list[Frame] = field(default_factory=list)
    recursions: list[Any] = field(default_factory=list)  # those being staged
    stored_by_black_boxes: set[Any] = field(default_factory=set)  # names and keys
    catches_at: Position | None = None  # a `try` statement, if there is one
    returned_at: Position | None = None
    deepest: Position | None = None  # where the stack ran out, if it did
    unrolled_trips: int = 1  # the product over the enclosing loops that are being unrolled
    must_unroll: set[Hashable] = field(default_factory=set)
    effort: int = 0  # how many statements have been staged
    rather_unrolls: bool = False  # whether an enclosing loop is better unrolled than compromised
    blocks: set[Any] = field(default_factory=set)  # the arms and loop bodies of staged code
    catches: list[Any] = field(default_factory=list)  # the `try` statements under way
    open_arms: list[Any] = field(default_factory=list)  # where no exception has come so far
    cleans_up_at: Position | None = None  # a `try` that Python had better run, if it can
    skipped: Any = None  # why an arm was left to Python
    revised: list[Any] = field(default_factory=list)  # blocks in which loops must be staged again
    lasting: set[Any] = field(default_factory=set)  # nodes that stay when a try at a loop is undone
    remembered: dict[Any, Any] = field(default_factory=dict)  # the results of cached functions
    inlined: dict[Any, int] = field(default_factory=dict)  # calls, since each outermost one began
    singles: dict[Hashable, Any] = field(default_factory=dict)  # see `modelling.single`


STAGING: ContextVar[Staging] = ContextVar("staging")
staging: Callable[[], Staging] = STAGING.get


def heap() -> Heap:
    return STAGING.get().heap
