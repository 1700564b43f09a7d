"""Staging one call of a function, from its arguments to IR."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from plaingrad import ir, limits
from plaingrad.analysis import Buffers
from plaingrad.errors import CannotCompileError
from plaingrad.interface import AddressInput, Interface, Source
from plaingrad.ir import Function, Node, Position, Value
from plaingrad.library.derivatives import DIFFERENTIATOR
from plaingrad.library.effects import EFFECT
from plaingrad.library.extensions import load_extensions
from plaingrad.library.stand_ins import STAND_IN
from plaingrad.library.tracers import TIER
from plaingrad.records import dataclass
from plaingrad.stage.black_boxes import BLACK_BOX
from plaingrad.stage.control import flow
from plaingrad.stage.derivatives import TOUCH, Stager
from plaingrad.stage.interpreter import running
from plaingrad.stage.interpreter.calls import call
from plaingrad.stage.moving import require_one_place
from plaingrad.stage.operations.containers import generalised
from plaingrad.stage.outside.arrays import History, Sharing
from plaingrad.stage.outside.mirrors import Outside
from plaingrad.stage.outside.sharing import (
    betrayed_stand_ins,
    keep_changed_objects_apart,
    settle_overlaps,
)
from plaingrad.stage.outside.tables import keep_tables_current
from plaingrad.stage.retries import with_retries
from plaingrad.stage.state.context import STAGING, Abort, Staging
from plaingrad.stage.state.heap import Heap
from plaingrad.stage.state.lessons import Lessons, Restage
from plaingrad.stage.state.slots import DEAD


@dataclass
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    variables: Collection[int] = ()  # the positions of the arguments to differentiate
    through: Callable[[Any, Any, dict[str, Any]], Any] = call  # what is done with the function


@dataclass
class Staged:
    """`result` holds tracers of `function`, which yields what `finish` chose.
    `result` is `DEAD` if the call always raises."""

    function: Function
    interface: Interface
    outside: Outside
    result: Any
    returned_at: Position | None = None
    catches_at: Position | None = None
    plan: Any = None

    @cached_property
    def has_effects(self) -> bool:
        """Whether it prints or draws random numbers, which must happen once for each call."""
        return any(node.op is EFFECT for node in self.function.body.walk())

    @cached_property
    def black_boxes(self) -> list[Node]:
        return [node for node in self.function.body.walk() if node.op is BLACK_BOX]


Finish = Callable[[Staged], tuple[list[Value], Any]]


def stage(request: Call, history: History, finish: Finish) -> Staged:
    """`finish` gives the values to yield, and whatever else its transform wants to keep."""
    load_extensions()
    with limits.STACK.deepened():
        return with_retries(
            partial(_stage_until_settled, request, history, finish, limits.Budget())
        )


def _stage_until_settled(
    request: Call, history: History, finish: Finish, budget: limits.Budget, lessons: Lessons
) -> Staged:
    sharing = Sharing()
    while True:
        try:
            staged = _stage_once(request, history, finish, budget, lessons, sharing)
        except Restage:
            continue
        buffers = Buffers(staged.function)
        if betrayed := betrayed_stand_ins(staged.function, buffers):
            lessons.by_reference |= betrayed
        elif (found := settle_overlaps(staged.outside, buffers)).places.keys() - sharing.places:
            sharing = found
        else:
            require_one_place(staged.outside)
            keep_changed_objects_apart(staged.outside)
            keep_tables_current(staged.outside, buffers)
            _drop_notes(staged.function)
            _keep_black_boxes_current(staged)
            return staged


def _stage_once(
    request: Call,
    history: History,
    finish: Finish,
    budget: limits.Budget,
    lessons: Lessons,
    sharing: Sharing,
) -> Staged:
    interface, heap = Interface(len(request.args), tuple(request.kwargs)), Heap()
    with ir.building(getattr(request.function, "__name__", "function")) as function:
        ir.current().position = _definition(request.function)
        outside = Outside(interface, heap, history, sharing, generalised)
        state = Staging(heap, outside, running.run, flow.collapse, lessons, budget)
        token = STAGING.set(state)
        tier = DIFFERENTIATOR.set(Stager(is_differentiated=bool(request.variables)))
        lists = TIER.set(outside.float_lists)
        try:
            args = [
                outside.mirror(Source("argument", k), arg, k in request.variables)
                for k, arg in enumerate(request.args)
            ]
            kwargs = {k: outside.mirror(Source("keyword", k), x) for k, x in request.kwargs.items()}
            staged = Staged(function, interface, outside, DEAD)
            with suppress(Abort):
                callee = outside.mirror(Source("callee", None), request.function)
                ir.current().position = None
                staged.result = request.through(callee, args, kwargs)
            staged.returned_at, staged.catches_at = state.returned_at, state.catches_at
            if state.catches_at and (staged.has_effects or staged.result is DEAD):
                raise CannotCompileError(
                    "cannot compile this `try` statement: Python has to handle its exceptions",
                    position=state.catches_at,
                )
            _require_unread(state.stored_by_black_boxes, staged)
            yields, staged.plan = finish(staged)
            function.body.yields = tuple(yields)
        except RecursionError:
            raise limits.too_deep(state.deepest or _definition(request.function)) from None
        finally:
            STAGING.reset(token)
            TIER.reset(lists)
            DIFFERENTIATOR.reset(tier)
    return staged


def _definition(function: Any) -> Position | None:
    """Where to point at a fault in the arguments."""
    code = getattr(function, "__code__", None)
    return code and Position(code.co_filename, code.co_name, code.co_firstlineno)


def _require_unread(stored: set[Any], staged: Staged) -> None:
    """Compiled code reads the caller's objects once, before any black box has run."""
    for step in staged.interface.steps if stored else ():
        if isinstance(step.source.key, str) and step.source.key in stored:
            raise CannotCompileError(
                f"cannot compile a function that reads {step.source}, which a black box may change",
                "Let the black box return it.",
                staged.black_boxes[0].position if staged.black_boxes else None,
            )


def _keep_black_boxes_current(staged: Staged) -> None:
    """They see the caller's objects as they are, and not the mirrors and copies that change."""
    if not staged.black_boxes:
        return
    buffers, outside = Buffers(staged.function), staged.outside
    passed = {step.source for step in staged.interface.steps if isinstance(step, AddressInput)}
    written = [
        x.input.source for x in outside.arrays.imported if buffers.is_written(x.actual.buffer)
    ]
    is_shown = any(
        x.ancestry()[-1].step != "argument" or passed.intersection(x.ancestry()) for x in written
    )
    if outside.heap.outside_changes or is_shown:
        raise CannotCompileError(
            "cannot compile a function that calls a black box and changes what that may read",
            position=staged.black_boxes[0].position,
        )


def _drop_notes(function: Function) -> None:
    for block in [function.body, *(b for node in function.body.walk() for b in node.blocks)]:
        block.nodes = [node for node in block.nodes if node.op not in (STAND_IN, TOUCH)]
