"""Which ways of staging a call are tried, and in what order."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from plaingrad.errors import CannotCompileError
from plaingrad.stage.context import Lessons

T = TypeVar("T")


def with_retries(attempt: Callable[[Lessons], T]) -> T:
    """Loops stay loops if they can. If what they leave cannot be used, they are unrolled."""
    lessons = Lessons()
    try:
        return attempt(lessons)
    except CannotCompileError:
        if lessons.item_forms:
            with suppress(CannotCompileError):
                return attempt(Lessons(prefers_unrolling=True))
        raise
