"""`jit`: the function itself, compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from plaingrad import ops
from plaingrad.errors import CannotCompileError
from plaingrad.interface import Result, constant
from plaingrad.ir import Value
from plaingrad.stage import Call, History, Staged, stage
from plaingrad.stage.heap import DEAD
from plaingrad.transforms import pipeline
from plaingrad.transforms.compiled import Callee, Mode, Program, Transformed, Versions
from plaingrad.transforms.isolation import isolate
from plaingrad.transforms.results import Results


def jit(f: Callee, *, mode: Mode = "auto") -> Callee:
    """`f`, compiled. Its writes to its arguments happen, as in Python."""
    return Jitted(_JitVersions, f, mode)


class Jitted(Transformed):
    def _plaingrad_inside(self, part: Callable[[str], Any]) -> Any:
        """What it is inside another transform, where `part` gives its attributes."""
        return part("__wrapped__")


class _JitVersions(Versions):
    def uncompiled(self, function: Callee, /, *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    def program(self, request: Call, history: History) -> Program:
        staged = stage(request, history, _finish)
        changes_objects = bool(staged.outside.heap.outside_changes)
        if changes_objects and staged.has_effects:
            raise CannotCompileError(
                "cannot compile a function that both changes the caller's objects and prints or "
                "draws random numbers",
                position=staged.outside.heap.first_outside_change,
            )
        # Where Python may have to take over, the call must be able to start afresh.
        failures = [n.attrs["failure"] for n in staged.function.body.walk() if n.op is ops.CHECK]
        may_hand_over = (
            changes_objects
            or bool(staged.catches_at)
            or any(failure.gives_up for failure in failures)
        )
        is_atomic = may_hand_over and not staged.has_effects
        function = isolate(staged, copy_back=True) if is_atomic else staged.function
        return Program(staged, pipeline.simplify(function), staged.plan, is_repeatable=is_atomic)

    def recover(self, failure: ops.Failure) -> Callee:
        """Python makes the writes that come before the error, and then raises it."""
        return self.uncompiled


def _finish(staged: Staged) -> tuple[list[Value], Result]:
    if staged.result is DEAD:
        return [], constant(None)
    results = Results(staged.outside, is_isolated=False)
    plan = results.with_changes(results.plan(staged.result))
    return results.values, plan
