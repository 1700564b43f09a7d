"""What every transformed function shares: its compiled versions, and what happens between them."""

from __future__ import annotations

import functools
import sys
import threading
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any, Literal, get_args

from plaingrad import ops
from plaingrad.codegen import cpu
from plaingrad.errors import CannotCompileError, FallbackWarning, user_position
from plaingrad.interface import Result
from plaingrad.ir import Function
from plaingrad.stage import Call, History, Staged
from plaingrad.transforms import pipeline
from plaingrad.transforms.tracebacks import with_user_frames

Mode = Literal["auto", "native", "eager"]
Callee = Callable[..., Any]
MOST_VERSIONS, MOST_FUNCTIONS = 64, 512
MOST_TRIES = 4
_WARNED: dict[Any, Any] = {}  # lets the warnings module show each place once


@dataclass
class Program:
    """A transformed function for one kind of call. It has the parameters of `staged.function`."""

    staged: Staged
    function: Function
    result: Result
    zero_wins: bool = True
    is_repeatable: bool = True  # a call that fails has changed nothing


class Versions:
    """The compiled versions of one transform of one piece of code. Each takes the function before
    its arguments, so closures of the same code share them.

    They form a chain: each passes a call that fails its guards to the one before it, and the
    oldest to the compiler.
    """

    def __init__(self, mode: Mode) -> None:
        self.mode = mode
        self.entry: Callee = self.uncompiled if mode == "eager" else self.compile_and_call
        self.has_warned = False
        self._refusals: dict[tuple[type, ...], CannotCompileError] = {}  # by the arguments' types
        self._history, self._lock = History(), threading.RLock()
        self._count = 0
        self._tries = threading.local()

    def program(self, request: Call, history: History) -> Program:
        raise NotImplementedError

    def uncompiled(self, function: Callee, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def fall_back(self, error: CannotCompileError) -> Callee:
        if self.mode == "native":
            raise error
        if not self.has_warned:
            self.has_warned, caller = True, user_position()
            place = (caller.file, caller.line) if caller else ("", 0)
            message = f"running in Python, which is far slower: {error}"
            warnings.warn_explicit(message, FallbackWarning, *place, registry=_WARNED)
        return self.uncompiled

    def recover(self, failure: ops.Failure) -> Callee | None:
        """What makes a repeatable call again after a failed check, if it is not just to raise."""
        return None

    def compile_and_call(self, function: Callee, /, *args: Any, **kwargs: Any) -> Any:
        tries = self._tries.count = getattr(self._tries, "count", 0) + 1
        try:
            return self._compile(Call(function, args, kwargs), tries)(function, *args, **kwargs)
        finally:
            self._tries.count = tries - 1

    def _compile(self, request: Call, tries: int) -> Callee:
        kinds = tuple(map(type, request.args))
        if kinds in self._refusals and self.mode == "auto":
            return self.fall_back(self._refusals[kinds])
        try:
            if tries > MOST_TRIES:
                raise CannotCompileError("what the function reads keeps changing as it is compiled")
            with self._lock:
                return self._add_version(self._general_program(request))
        except CannotCompileError as error:
            self._refusals[kinds] = CannotCompileError(*error.args)  # without the compiler's frames
        return self.fall_back(CannotCompileError(*self._refusals[kinds].args))

    def _general_program(self, request: Call) -> Program:
        try:
            return self.program(request, self._history)
        except CannotCompileError:
            if not self._history.varying:
                raise
        # Something that was seen to vary has to be known after all.
        return self.program(request, History())

    def _add_version(self, program: Program) -> Callee:
        # The version must not keep the example alive.
        is_repeatable, catches_at = program.is_repeatable, program.staged.catches_at

        def on_failure(failed: ops.Failed) -> Callee:
            error = failed.failure.make(*failed.details)
            if isinstance(error, CannotCompileError) and is_repeatable:
                return self.fall_back(error)
            if is_repeatable and (again := self.recover(failed.failure)):
                return again
            if catches_at:
                cause = f"compiled code met a {type(error).__name__}, which this `try` may handle"
                return self.fall_back(CannotCompileError(cause, position=catches_at))
            raise with_user_frames(error, failed.position)

        if self._count >= MOST_VERSIONS:
            self.entry, self._count = self.compile_and_call, 0
        loops = pipeline.to_loops(program.function, program.zero_wins)
        self.entry = cpu.make_entry(
            cpu.emit_kernel(loops),
            program.staged.interface,
            program.staged.function.body.params,
            program.function.body.yields,
            program.result,
            on_miss=self.entry,
            on_failure=on_failure,
            releases_gil=pipeline.is_long(loops),
        )
        self._count += 1
        return self.entry


@functools.lru_cache(maxsize=MOST_FUNCTIONS)
def _shared_versions(kind: Callable[..., Versions], code: Hashable, *options: Hashable) -> Versions:
    return kind(*options)


def _code_of(function: Any) -> Any:
    """What calls have in common if they may share compiled code. The guards have the last word."""
    if isinstance(function, FunctionType):
        inner = getattr(function, "__wrapped__", None)
        return id(function.__code__), inner and _code_of(inner)
    if isinstance(function, MethodType | functools.partial | Transformed):
        parts = (getattr(function, name, None) for name in ("__func__", "func", "__wrapped__"))
        return type(function), _code_of(next(part for part in parts if part is not None))
    return type(function), getattr(function, "__name__", None)


class Transformed:
    """What a transform returns. Making one is cheap, so `grad(f)(x)` in a loop compiles once."""

    def __init__(self, kind: Any, function: Callee, mode: Mode, *options: Hashable):
        if not callable(function):
            raise TypeError(f"expected a function to transform, not {type(function).__name__}")
        if mode not in get_args(Mode):
            raise ValueError(f"mode must be 'auto', 'native' or 'eager', not {mode!r}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._recipe = function, (kind, function, mode, *options)
        self._versions = _shared_versions(kind, _code_of(function), mode, *options)
        self._versions.has_warned = False

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._versions.entry(self._function, *args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name: str = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        # As a decorator, this object has taken the name by which its function would be pickled.
        return name if found is self else (type(self), self._recipe)
