"""The compiled versions of a transformed function, and what happens between them."""

from __future__ import annotations

import functools
import gc
import threading
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from types import FunctionType, MethodType
from typing import Any

from plaingrad import ops
from plaingrad.codegen.cpu import stacks
from plaingrad.codegen.cpu.callbacks import INTERRUPTED
from plaingrad.derive import OVER_BUDGET
from plaingrad.errors import CannotCompileError, FallbackWarning, InternalError
from plaingrad.library.effects import LOG, Log, open_log
from plaingrad.stage import Call, History
from plaingrad.stage.black_boxes import Surprise
from plaingrad.transforms.dispatch.binaries import Binary, binary_of
from plaingrad.transforms.dispatch.compiling import COMPILING, compiling
from plaingrad.transforms.dispatch.offloading import DeviceBinary, allowance_for
from plaingrad.transforms.dispatch.programs import Callee, Program
from plaingrad.transforms.dispatch.tracebacks import reporting_faults, with_user_frames
from plaingrad.transforms.dispatch.transform import Mode, Transform
from plaingrad.transforms.passes.allowance import Allowance
from plaingrad.transforms.passes.nans import FOUND_NAN
from plaingrad.user_code import user_position

Compiled = Binary | DeviceBinary
MOST_VERSIONS, MOST_FUNCTIONS = 64, 512
MOST_TRIES = 8
_WARNED: dict[Any, Any] = {}  # lets the warnings module show each place once


class Versions:
    """The compiled versions of one transform of one piece of code. Each takes the function before
    its arguments, so closures of the same code share them.

    They form a chain: each passes a call that fails its guards to the one before it, and the
    oldest to the compiler.
    """

    def __init__(
        self, transform: Transform, mode: Mode, budget: int | None, fails_in_turn: bool = False
    ) -> None:
        self.transform, self.mode, self._fails_in_turn = transform, mode, fails_in_turn
        self.entry: Callee = transform.uncompiled if mode == "eager" else self.compile_and_call
        self.has_warned = False
        self._refusals: dict[Hashable, CannotCompileError] = {}
        self._histories: dict[Hashable, History] = defaultdict(History)
        self.allowance, self.has_met_nan = Allowance(budget), False
        self._count = 0
        self._tries = threading.local()

    def fall_back(self, error: CannotCompileError) -> Callee:
        """Like `start_again` and `_hand_over`, it gives what is to make the call instead."""
        if self.mode == "native":
            raise error
        if not self.has_warned:
            self.has_warned, caller = True, user_position()
            place = (caller.file, caller.line) if caller else ("", 0)
            message = f"running in Python, which is far slower: {error}"
            warnings.warn_explicit(message, FallbackWarning, *place, registry=_WARNED)
        return self._hand_over()

    def _hand_over(self) -> Callee:
        if log := open_log():
            log.rewind()
            LOG.set(None)
        return self.transform.uncompiled

    def compile_and_call(self, function: Callee, /, *args: Any, **kwargs: Any) -> Any:
        tries = self._tries.count = getattr(self._tries, "count", 0) + 1
        try:
            return self._compile(Call(function, args, kwargs), tries)(function, *args, **kwargs)
        finally:
            self._tries.count = tries - 1

    def _compile(self, request: Call, tries: int) -> Callee:
        codes = frozenset(_codes((request.function, *request.args)))
        types = [tuple(map(type, x)) if type(x) is tuple else type(x) for x in request.args]
        kinds: Any = codes, *types
        if kinds in self._refusals and self.mode == "auto":
            return self.fall_back(self._refusals[kinds])
        history = self._histories[codes]
        try:
            if tries > MOST_TRIES + len(history.answers):
                raise CannotCompileError("what the function reads keeps changing as it is compiled")
            work = functools.partial(self._compile_after, self.entry, request, history)
            if entry := stacks.with_ample_stack(work):
                return entry
            self._tries.count -= 1
            return self.entry
        except (CannotCompileError, InternalError) as error:
            if isinstance(error, InternalError) and self.mode == "native":
                raise
            self._refusals[kinds] = CannotCompileError(*error.args)  # without the compiler's frames
        return self.fall_back(CannotCompileError(*self._refusals[kinds].args))

    def _compile_after(self, newest: Callee, request: Call, history: History) -> Callee | None:
        """None if another thread has compiled meanwhile, perhaps just what this one needs."""
        with COMPILING, compiling(), reporting_faults():
            if self.entry is not newest:
                return None
            return self._add_version(*self._build_generally(request, history))

    def _build_generally(self, request: Call, history: History) -> tuple[Program, Compiled]:
        """For all values of what has varied between calls, if that can be compiled."""
        try:
            return self.build(request, history)
        except CannotCompileError:
            if not history.varying:
                raise
        # Something that was seen to vary has to be known after all.
        return self.build(request, History(answers=history.answers))

    def build(self, request: Call, history: History) -> tuple[Program, Compiled]:
        """With as many checkpoints as the budget is already known to need."""
        while True:
            program = self.transform.program(request, history, self.allowance)
            program.fails_in_turn = self._fails_in_turn
            if (allowance := allowance_for(program, self.allowance)) != self.allowance:
                self.allowance = allowance
                continue
            needs_guards = self.transform.writes or self.has_met_nan or program.keeps_products
            if binary := self.binary_for(program, program.is_repeatable and not needs_guards):
                return program, binary
            self._checkpoint_deeper()

    def binary_for(self, program: Program, may_try_plain: bool) -> Compiled | None:
        if program.staged.interface.place:
            return DeviceBinary.of(program)
        return binary_of(program, may_try_plain)

    @functools.cached_property
    def _in_turn(self) -> Versions:
        """Slower versions, only to find which of several failures Python would meet first."""
        return Versions(self.transform, self.mode, self.allowance.budget, fails_in_turn=True)

    def _checkpoint_deeper(self) -> None:
        self.allowance = replace(self.allowance, depth=self.allowance.depth + 1)

    def start_again(self, failure: ops.Failure) -> Callee:
        self.has_met_nan |= failure is FOUND_NAN
        if failure is OVER_BUDGET:
            self._checkpoint_deeper()
        if log := open_log():
            log.start_again()
        return self.compile_and_call

    def _add_version(self, program: Program, binary: Compiled) -> Callee:
        if self._count >= MOST_VERSIONS:
            self.entry, self._count = self.compile_and_call, 0
        self.entry = self.link(program, binary)
        self._count += 1
        return self.entry

    def link(self, program: Program, binary: Compiled) -> Callee:
        # The version must not keep the example alive.
        is_repeatable, catches_at = program.is_repeatable, program.staged.catches_at
        writes, leaves_no_trace = self.transform.writes, program.leaves_no_trace

        def on_failure(failed: ops.Failed) -> Callee:
            error = failed.failure.make(*failed.details)
            if isinstance(failed.failure, ops.Restart) or isinstance(error, Surprise):
                return self.start_again(failed.failure)
            if failed.failure is INTERRUPTED or not isinstance(error, Exception):
                raise with_user_frames(error, failed.position)
            if isinstance(error, CannotCompileError) and is_repeatable:
                return self.fall_back(error)
            if is_repeatable and writes:
                # Python makes the writes that come before the error, and then raises it.
                return self._hand_over()
            if failed.is_out_of_turn and leaves_no_trace and not self._fails_in_turn:
                return self._in_turn.entry
            if catches_at:
                cause = f"compiled code met a {type(error).__name__}, which this `try` may handle"
                return self.fall_back(CannotCompileError(cause, position=catches_at))
            raise with_user_frames(error, failed.position)

        entry = binary.entry(program, self.entry, on_failure)
        return _with_log(entry) if program.needs_log(writes, binary.may_restart) else entry


def _codes(things: Iterable[Any], depth: int = 3) -> Iterator[Hashable]:
    """The functions that a call is given. What varied for others says nothing about these."""
    for thing in things if depth else ():
        if isinstance(thing, FunctionType):
            yield thing.__code__
            yield from _codes(
                [*gc.get_referents(*thing.__closure__ or ()), *(thing.__defaults__ or ())],
                depth - 1,
            )
        elif isinstance(thing, functools.partial):
            yield from _codes([thing.func, *thing.args, *thing.keywords.values()], depth)
        elif isinstance(thing, MethodType) or hasattr(type(thing), "_plaingrad_inside"):
            yield from _codes(
                [getattr(thing, "__func__", None), getattr(thing, "__wrapped__", None)], depth
            )
        elif type(thing) is tuple:
            yield from _codes(thing, depth - 1)


def _with_log(entry: Callee) -> Callee:
    def call(*args: Any, **kwargs: Any) -> Any:
        log = open_log() or Log()
        log.is_kept, token = True, LOG.set(log)
        try:
            return entry(*args, **kwargs)
        finally:
            LOG.reset(token)

    return call


@functools.lru_cache(maxsize=MOST_FUNCTIONS)
def shared_versions(transform: Transform, code: Hashable, mode: Mode, budget: int) -> Versions:
    return Versions(transform, mode, budget)
