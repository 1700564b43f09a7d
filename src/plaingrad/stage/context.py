"""The state of the staging that is under way."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from plaingrad.stage.heap import Heap

if TYPE_CHECKING:
    from plaingrad.stage.frames import Frame
    from plaingrad.stage.outside import Outside


@dataclass
class Staging:
    heap: Heap
    outside: Outside
    run: Callable[[Frame], Any]  # interprets the body of a frame
    by_reference: set[Hashable]  # the merges at which a copy may not stand in for an array
    frames: list[Frame] = field(default_factory=list)
    unrolled_trips: int = 1  # the product over the enclosing loops that are being unrolled
    must_unroll: set[Hashable] = field(default_factory=set)


STAGING: ContextVar[Staging] = ContextVar("staging")
staging: Callable[[], Staging] = STAGING.get


def heap() -> Heap:
    return STAGING.get().heap
