"""How much the compiler takes on. Work is counted and never timed, so a program that compiles
on one machine compiles on all."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from plaingrad.errors import CannotCompileError
from plaingrad.ir import Function, Position

# A step is an expression that is interpreted, a node that is emitted or a value that is merged.
MOST_STEPS = 400_000
MOST_NODES = 80_000  # in a function, after any pass
MOST_LOWERED_NODES = 200_000  # the same, once each operation on arrays has become loops
MOST_OBJECTS = 20_000  # that a function reads from outside
MOST_INPUTS = 3_000  # the arrays and run-time numbers among them
DEEPEST_BLOCKS = 300  # branches and loops, one inside another
DEEPEST_CALLS = 300
# Python's frames. Each branch, loop and call of the staged code takes a dozen of our own.
DEEPEST_STACK = 10_000

_USE_ARRAYS = "Keep data in arrays, and write repeated work as a loop over an array or a `range`."


class OverLimit(CannotCompileError):
    """No other way of staging the same program is worth a try."""


class Budget:
    """The steps that all the tries at staging one call may take together."""

    def __init__(self) -> None:
        self.spent = 0
        self.error: OverLimit | None = None
        self._is_explained = False

    def spend(self) -> None:
        """Once it has failed it always does, which ends every retry at its first step."""
        self.spent += 1
        if self.spent > MOST_STEPS:
            self.error = self.error or OverLimit(_too_many_steps("the function"), _USE_ARRAYS)
            raise self.error

    @contextmanager
    def on(self, what: str, position: Position | None) -> Iterator[None]:
        """The error names the innermost part of the program that took most of the steps."""
        start = self.spent
        try:
            yield
        except OverLimit as error:
            is_to_blame = error is self.error and self.spent - start > MOST_STEPS // 2
            if self._is_explained or not is_to_blame or position is None:
                raise
            self.error = OverLimit(_too_many_steps(what), _USE_ARRAYS, position)
            self._is_explained = True
            raise self.error from None


def _too_many_steps(what: str) -> str:
    return f"cannot compile this: {what} takes more than the limit of {MOST_STEPS:,} steps"


def require_shallow_blocks(depth: int) -> None:
    if depth > DEEPEST_BLOCKS:
        raise OverLimit(
            f"cannot compile this: it lies inside more than the limit of {DEEPEST_BLOCKS} branches "
            "and loops, where each `elif` and each early exit before it counts as one",
            "Look the case up in a table, or split the cases into groups.",
        )


def require_shallow_calls(depth: int) -> None:
    if depth > DEEPEST_CALLS:
        raise OverLimit(
            f"cannot compile this: it lies inside more than the limit of {DEEPEST_CALLS} calls",
            "Call the functions from a loop, one after another.",
        )


def require_few_inputs(latest: object, objects: int, inputs: int) -> None:
    if objects > MOST_OBJECTS or inputs > MOST_INPUTS:
        what = (
            f"{MOST_INPUTS:,} separate numbers and arrays"
            if inputs > MOST_INPUTS
            else f"{MOST_OBJECTS:,} objects"
        )
        raise OverLimit(
            f"cannot compile this: with {latest}, the function reads more than the limit of {what}",
            "Pass the data as an array, which counts as one.",
        )


def require_small(function: Function, is_lowered: bool) -> None:
    most = MOST_LOWERED_NODES if is_lowered else MOST_NODES
    if function.body.size() <= most:
        return
    lines: dict[Position, int] = {}
    for node in function.body.walk():
        if node.position:
            line = node.position._replace(columns=None, caller=None)
            lines[line] = lines.get(line, 0) + 1
    raise OverLimit(
        f"cannot compile this: the program grows past the limit of {most:,} operations, and "
        "more of them come from this line than from any other",
        f"{_USE_ARRAYS} Each order of derivative makes a program two or three times as large.",
        max(lines, key=lines.__getitem__, default=None),
    )


def too_deep(position: Position | None) -> OverLimit:
    return OverLimit(
        f"cannot compile this: it is nested too deeply for the limit of {DEEPEST_STACK:,} frames "
        "on the compiler's stack",
        "Give names to parts of a long expression, or use a loop.",
        position,
    )


class _Stack:
    """Python has one limit for all threads, so it stays raised until the last of them is done."""

    def __init__(self) -> None:
        self._lock, self._users, self._usual = threading.Lock(), 0, 0
        if hasattr(os, "register_at_fork"):
            free = self._lock.release
            os.register_at_fork(
                before=self._lock.acquire, after_in_parent=free, after_in_child=free
            )

    def usual_limit(self) -> int:
        limit = sys.getrecursionlimit()
        return self._usual if self._users and limit == DEEPEST_STACK else limit

    @contextmanager
    def deepened(self) -> Iterator[None]:
        with self._lock:
            self._usual = self.usual_limit()
            self._users += 1
            sys.setrecursionlimit(max(self._usual, DEEPEST_STACK))
        try:
            yield
        finally:
            with self._lock:
                usual = self.usual_limit()
                self._users -= 1
                if not self._users:
                    sys.setrecursionlimit(usual)


STACK = _Stack()
