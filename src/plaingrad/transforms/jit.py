"""`jit`: the function itself, compiled."""

from __future__ import annotations

import warnings
from typing import Any

from plaingrad import ops
from plaingrad.errors import CannotCompileError, FallbackWarning
from plaingrad.interface import Result, constant
from plaingrad.ir import Value
from plaingrad.stage import Call, History, Staged, stage
from plaingrad.stage.heap import DEAD
from plaingrad.transforms import pipeline
from plaingrad.transforms.compiled import Callee, Compiled, Mode, Program
from plaingrad.transforms.isolation import isolate
from plaingrad.transforms.results import Results


def jit(f: Callee, *, mode: Mode = "auto") -> Callee:
    """`f`, compiled. Its writes to its arguments happen, as in Python."""
    return Jitted(f, mode)


class Jitted(Compiled):
    _plaingrad_jit = True  # inside another transform, it is just its function

    def __init__(self, function: Callee, mode: Mode) -> None:
        super().__init__(function, mode)
        self._has_warned = False
        if mode == "eager":
            self._entry = function

    def _program(self, args: tuple[Any, ...], kwargs: dict[str, Any], history: History) -> Program:
        staged = stage(Call(self._function, args, kwargs), history, _finish)
        failures = [n.attrs["failure"] for n in staged.function.body.walk() if n.op is ops.CHECK]
        changes_objects = bool(staged.outside.heap.outside_changes)
        # Where Python may have to take over, the call must be able to start afresh.
        is_atomic = any(changes_objects or failure.gives_up for failure in failures)
        function = isolate(staged, copy_back=True) if is_atomic else staged.function
        again = self._function if is_atomic else None
        return Program(staged, pipeline.simplify(function), staged.plan, recover=lambda _: again)

    def _fall_back(self, error: CannotCompileError) -> Callee:
        if self._mode == "native":
            raise error
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"running in Python: {error}", FallbackWarning, stacklevel=4)
        return self._function


def _finish(staged: Staged) -> tuple[list[Value], Result]:
    if staged.result is DEAD:
        return [], constant(None)
    results = Results(staged.outside, is_isolated=False)
    plan = results.with_changes(results.plan(staged.result))
    return results.values, plan
