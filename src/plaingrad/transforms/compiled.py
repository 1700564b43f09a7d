"""What every transformed function shares: its compiled versions, and what happens between them."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any, Literal, get_args

from plaingrad import ops
from plaingrad.codegen import cpu
from plaingrad.errors import CannotCompileError
from plaingrad.interface import Result
from plaingrad.ir import Function
from plaingrad.stage import History, Staged
from plaingrad.transforms import pipeline
from plaingrad.transforms.tracebacks import with_user_frames

Mode = Literal["auto", "native", "eager"]
Callee = Callable[..., Any]
MOST_VERSIONS = 64


@dataclass
class Program:
    """A transformed function for one kind of call. It has the parameters of `staged.function`."""

    staged: Staged
    function: Function
    result: Result
    zero_wins: bool = True
    # Gives a function that makes the call again after a failed check, or None if it just raises.
    recover: Callable[[ops.Failure], Callee | None] = lambda failure: None


class Compiled:
    """The versions form a chain: each passes a call that fails its guards to the one before it,
    and the oldest to the compiler."""

    def __init__(self, function: Callee, mode: Mode) -> None:
        if not callable(function):
            raise TypeError(f"expected a function to transform, not {type(function).__name__}")
        if mode not in get_args(Mode):
            raise ValueError(f"mode must be 'auto', 'native' or 'eager', not {mode!r}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._mode = function, mode
        self._history, self._lock = History(), threading.RLock()
        self._entry: Callee = self._compile_and_call
        self._versions = 0

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._entry(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name: str = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        # As a decorator, this object has taken the name by which its function would be pickled.
        return (
            name if found is self else (type(self), (self._function, self._mode, *self._options()))
        )

    def _options(self) -> tuple[Any, ...]:
        return ()

    def _program(self, args: tuple[Any, ...], kwargs: dict[str, Any], history: History) -> Program:
        raise NotImplementedError

    def _fall_back(self, error: CannotCompileError) -> Callee:
        """What to run in place of compiled code."""
        raise error

    def _compile_and_call(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            with self._lock:
                entry = self._add_version(self._general_program(args, kwargs))
        except CannotCompileError as error:
            entry = functools.partial(self._call_instead, CannotCompileError(*error.args))
        return entry(*args, **kwargs)

    def _call_instead(self, error: CannotCompileError, /, *args: Any, **kwargs: Any) -> Any:
        return self._fall_back(error)(*args, **kwargs)

    def _general_program(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Program:
        try:
            return self._program(args, kwargs, self._history)
        except CannotCompileError:
            if not self._history.varying:
                raise
        # Something that was seen to vary has to be known after all.
        return self._program(args, kwargs, History())

    def _add_version(self, program: Program) -> Callee:
        recover = program.recover  # The version must not keep the example's arrays alive.

        def on_failure(failed: ops.Failed) -> Callee:
            error = failed.failure.make(*failed.details)
            if isinstance(error, CannotCompileError):
                return self._fall_back(error)
            if again := recover(failed.failure):
                return again
            raise with_user_frames(error, failed.position)

        if self._versions >= MOST_VERSIONS:
            self._entry, self._versions = self._compile_and_call, 0
        loops = pipeline.to_loops(program.function, program.zero_wins)
        self._entry = cpu.make_entry(
            cpu.emit_kernel(loops),
            program.staged.interface,
            program.staged.function.body.params,
            program.function.body.yields,
            program.result,
            on_miss=self._entry,
            on_failure=on_failure,
            releases_gil=pipeline.is_long(loops),
        )
        self._versions += 1
        return self._entry
