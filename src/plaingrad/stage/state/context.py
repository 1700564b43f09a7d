"""The state of the staging that is under way, and the ways of cutting it short."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import field
from typing import TYPE_CHECKING, Any, NoReturn

from plaingrad import ir, ops
from plaingrad.ir import Position
from plaingrad.limits import Budget
from plaingrad.records import dataclass
from plaingrad.stage.state.heap import Heap
from plaingrad.stage.state.lessons import Lessons, Restage

if TYPE_CHECKING:
    from plaingrad.stage.outside.mirrors import Outside
    from plaingrad.stage.state.frames import Frame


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

    def is_revised_since(self, count: int) -> bool:
        """Whether a loop in the current block must be staged again, for a later revision."""
        return any(home.encloses(ir.current().block) for home in self.revised[count:])


STAGING: ContextVar[Staging] = ContextVar("staging")
staging: Callable[[], Staging] = STAGING.get


def heap() -> Heap:
    return STAGING.get().heap


def restage_if_stale() -> None:
    """A try goes on for a while after it has learned something, since it may learn more."""
    if staging().lessons.is_stale:
        staging().lessons.is_stale = False
        raise Restage


class Abort(Exception):
    """The path being staged always raises, so there is no more of it to stage."""


UNREACHABLE = "compiled code came where it was thought not to"


def unreachable() -> NoReturn:
    ops.give_up_unless(ir.FALSE, UNREACHABLE)
    raise Abort


@contextmanager
def temporarily(owner: Any, **attributes: Any) -> Iterator[None]:
    before = {name: getattr(owner, name) for name in attributes}
    vars(owner).update(attributes)
    try:
        yield
    finally:
        vars(owner).update(before)
