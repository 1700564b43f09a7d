"""`while` loops. The trips that are sure to come may be unrolled, and the rest make a loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Value
from plaingrad.stage.control import flow
from plaingrad.stage.control.carrying import Unsettled, stage_loop
from plaingrad.stage.control.trying import tried
from plaingrad.stage.objects.truth import Flag, as_bool, truth
from plaingrad.stage.operations.for_loops import MOST_PEELED, MOST_UNROLLED, Loop
from plaingrad.stage.operations.sequences import LONG_LIST
from plaingrad.stage.state.context import staging
from plaingrad.stage.state.lessons import is_news


def repeat_while(test: Callable[[], Flag], loop: Loop) -> None:
    position = ir.current().position

    def unrolled(most: int) -> bool:
        """Runs the trips that are sure to come. Says whether that was all."""
        for _ in range(most):
            if not isinstance(stopped := loop.stopped(), bool):
                break
            ir.current().position = position
            if stopped or (go := test()) is False:
                return True
            if go is not True:
                _compile_while(test, loop, 0, go)
                return True
            loop.body(None)
        return loop.stopped() is True

    def compiled() -> None:
        if not unrolled(max(loop.unrolls, LONG_LIST * staging().lessons.prefers_unrolling)):
            ir.current().position = position
            loop.unless_stopped(lambda: _compile_while(test, loop, 0, test()))

    try:
        tried(compiled)
    except CannotCompileError as error:
        # The loop may be over what is known now, such as a list that it empties.
        lessons = staging().lessons
        if (is_news(error, lessons) and not lessons.prefers_unrolling) or not _unrolls_to_its_end(
            test, loop, position
        ):
            raise


def _unrolls_to_its_end(test: Callable[[], Flag], loop: Loop, position: Any) -> bool:
    for _ in range(MOST_UNROLLED):
        ir.current().position = position
        go = False if (stopped := loop.stopped()) is True else test()
        if not isinstance(go, bool) or not isinstance(stopped, bool):
            break
        if not go:
            return True
        loop.body(None)
    return False


def _compile_while(test: Callable[[], Flag], loop: Loop, peeled: int, go: Flag) -> None:
    def trip(_: Value) -> Value:
        loop.body(None)
        ir.current().position = position
        return ops.as_flag(truth(flow.choose(loop.stopped(), bool, lambda: as_bool(test()))))

    def peel() -> None:
        loop.body(None)
        ir.current().position = position
        loop.unless_stopped(lambda: _compile_while(test, loop, peeled + 1, test()))

    position = ir.current().position
    try:
        if go is not False:
            staging().lessons.has_compromised |= go is True
            may_lengthen = not staging().lessons.prefers_unrolling or go is not True
            stage_loop(
                ir.FOREVER, ops.as_flag(go), trip, loop.seeds(), peeled == MOST_PEELED, may_lengthen
            )
    except Unsettled as error:
        if peeled == MOST_PEELED:
            raise CannotCompileError(error.cause, error.advice, error.position) from None
        ir.current().position = position
        flow.choose(go, peel, allows_absent_number=True)
