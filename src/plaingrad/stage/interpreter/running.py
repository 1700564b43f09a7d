"""Runs the body of a call: inlined, as a recursion, or as the outermost one."""

from __future__ import annotations

from functools import partial
from typing import Any

from plaingrad import ir, limits
from plaingrad.library.effects import EFFECT
from plaingrad.library.registry import unsupported
from plaingrad.stage.control.recursion import call_recursively
from plaingrad.stage.interpreter.catching import CatchingBuilder
from plaingrad.stage.interpreter.handlers import Interpreter
from plaingrad.stage.state.context import Abort, Staging, restage_if_stale, staging
from plaingrad.stage.state.frames import Frame
from plaingrad.stage.state.lessons import Restage

DEEPEST_INLINED, DEEPEST_UNROLLED = 12, 30
MOST_INLINED = 600  # calls within one outermost call of a recursive function


def run(frame: Frame) -> Any:
    """Interpret a call, and give what it returns."""
    state = staging()
    if not state.frames and type(ir.current()) is ir.Builder:
        return _run_outermost(frame)
    if frame.body in state.lessons.recursive:
        return call_recursively(frame, _interpret)
    depth = sum(other.body is frame.body for other in state.frames)
    count = state.inlined[frame.body] = state.inlined.get(frame.body, 0) + 1 if depth else 0
    is_ours = frame.function.is_library or frame.body.is_generator
    if state.lessons.prefers_unrolling:
        is_too_much = depth >= DEEPEST_UNROLLED or count > 10 * MOST_INLINED
    else:
        is_too_much = depth >= DEEPEST_INLINED or (
            count > MOST_INLINED and depth > 3 and not is_ours
        )
    if is_too_much:
        if frame.body.is_generator:
            raise unsupported(f"the recursion of the generator {frame.body.name}", "Use a loop.")
        state.lessons.recursive.add(_head_of_cycle(frame, state.frames).body)
        state.lessons.has_compromised = True
        raise Restage
    return _interpret(frame)


def _head_of_cycle(frame: Frame, callers: list[Frame]) -> Frame:
    """Which of the functions that call each other becomes the recursion. Only that one keeps a
    cache at run time, without which the calls might take exponential time."""
    last = max(k for k, caller in enumerate(callers) if caller.body is frame.body)
    cached = [caller for caller in callers[last:] if caller.function.is_cached]
    known = staging().lessons.recursive
    return next((caller for caller in cached if caller.body not in known), frame)


def _interpret(frame: Frame) -> Any:
    state, interpreter = staging(), Interpreter(frame)
    limits.require_shallow_calls(len(state.frames))
    state.frames.append(frame)
    try:
        with state.budget.on("this call, with all that it calls,", frame.caller):
            interpreter.block(frame.body.statements)
            interpreter.if_running(partial(interpreter.leave, None))
    finally:
        state.frames.pop()
    interpreter.builder.position = frame.caller
    return frame.result.get()


def _run_outermost(frame: Frame) -> Any:
    state, builder = staging(), CatchingBuilder(staging().budget)
    builder.block, builder.position = ir.current().block, ir.current().position
    try:
        with ir.using(builder):
            found = run(frame)
    except Abort:
        _conclude(state)
        if state.skipped:
            raise state.skipped from None
        raise
    except RecursionError:
        state.deepest = builder.position
        raise
    _conclude(state)
    return found


def _conclude(state: Staging) -> None:
    """Python can take over from compiled code only if that has printed and drawn nothing."""
    lessons = state.lessons
    restage_if_stale()
    if not (state.catches_at or state.cleans_up_at or state.skipped):
        return
    used = (node.op for node in state.outside.top.walk())
    if not any(op is EFFECT for op in used):
        state.catches_at = state.catches_at or state.cleans_up_at
    elif state.skipped:
        raise state.skipped
    elif state.catches_at and not lessons.catches_all:
        lessons.catches_all = True
        raise Restage
