"""Which ways of staging a call are tried, and in what order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from plaingrad.errors import CannotCompileError
from plaingrad.limits import OverLimit
from plaingrad.stage.forms.addresses import resolve_addresses
from plaingrad.stage.state.lessons import Lessons, learn

if TYPE_CHECKING:
    from plaingrad.stage.program import Staged

MOST_LESSONS = 100


def with_retries(attempt: Callable[[Lessons], Staged]) -> Staged:
    """Loops stay loops if they can. If what they leave cannot be used, they are unrolled. Last,
    an arm that cannot be compiled is left to Python, for the calls that come to it."""
    lessons = Lessons()
    try:
        return _learning(attempt, lessons)
    except OverLimit:
        raise
    except CannotCompileError:
        others = [Lessons(prefers_unrolling=True)] if lessons.has_compromised else []
        for other in [*others, replace(lessons, skips_hard_paths=True)]:
            with suppress(CannotCompileError):
                return _learning(attempt, other)
        raise


def _learning(attempt: Callable[[Lessons], Staged], lessons: Lessons) -> Staged:
    for _ in range(MOST_LESSONS):
        lessons.is_stale = False
        try:
            staged = attempt(lessons)
        except CannotCompileError as error:
            if not learn(error, lessons) and not lessons.is_stale:
                raise
        else:
            if not lessons.is_stale:
                inputs = defaultdict(list)
                for array in staged.outside.arrays.imported:
                    inputs[array.seen.region.buffer].append(array.seen.region)
                resolve_addresses(staged.function, inputs)
                return staged
    raise CannotCompileError("cannot compile this: the types of what it stores never settle")
