"""What one try at staging a call finds out for the next.

Staging starts from the most static reading. An error that names the places where things were made
lets the next try make them in their run-time form.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import field
from typing import Any

from plaingrad.errors import CannotCompileError
from plaingrad.records import dataclass

Sites = frozenset[Any]


class Remediable(CannotCompileError):
    """It would compile if what is made at these sites were of the kind that is left to run time.

    One that `is_pooled` then also lives in memory, where a number can refer to it."""

    groups: tuple[Sites, ...] = ()
    is_pooled = False

    def about(self, *groups: Sites, is_pooled: bool = False) -> Remediable:
        self.groups, self.is_pooled = groups, is_pooled
        return self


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


def is_news(error: CannotCompileError, lessons: Lessons) -> bool:
    """Whether another try would not meet this error."""
    return learn(error, Lessons(general=set(lessons.general), pools=dict(lessons.pools)))


def learn(error: CannotCompileError, lessons: Lessons) -> bool:
    if not isinstance(error, Remediable):
        return False
    before = len(lessons.general), dict(lessons.pools)
    lessons.has_compromised = True
    for sites in error.groups:
        lessons.general |= sites
        if error.is_pooled:
            pools = {site: site for site in sites} | lessons.pools
            # Lists that meet in one variable must be in one pool.
            keys = [pools[x] for x in sites if isinstance(x, tuple) and x[0] is list]
            lessons.pools = {x: keys[0] if key in keys else key for x, key in pools.items()}
    if lessons.pools != before[1]:
        lessons.item_forms.clear()
    return before != (len(lessons.general), lessons.pools)
