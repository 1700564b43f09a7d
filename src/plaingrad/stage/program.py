"""Staging one call of a function, from its arguments to IR."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from plaingrad import ir, ops
from plaingrad.analysis import Buffers
from plaingrad.errors import CannotCompileError, NotDifferentiableError
from plaingrad.interface import Interface, Source
from plaingrad.ir import Function, Position, Value
from plaingrad.library.registry import load_extensions
from plaingrad.library.stand_ins import STAND_IN
from plaingrad.stage import flow, statements
from plaingrad.stage.arrays import History, Sharing
from plaingrad.stage.calls import call
from plaingrad.stage.context import STAGING, Lessons, Restage, Staging
from plaingrad.stage.heap import DEAD, Heap
from plaingrad.stage.outside import Outside
from plaingrad.stage.sharing import betrayed_stand_ins, settle_overlaps


@dataclass
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    variables: Collection[int] = ()  # the positions of the arguments to differentiate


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
        used = (node.op for node in self.function.body.walk())
        return any(isinstance(op, ops.Foreign) and op.has_effects for op in used)


Finish = Callable[[Staged], tuple[list[Value], Any]]


def stage(request: Call, history: History, finish: Finish) -> Staged:
    """`finish` gives the values to yield, and whatever else its transform wants to keep."""
    load_extensions()
    lessons = Lessons()
    try:
        return _stage_until_settled(request, history, finish, lessons)
    except CannotCompileError:
        if lessons.item_forms:
            with suppress(CannotCompileError):
                return _stage_until_settled(
                    request, history, finish, Lessons(prefers_unrolling=True)
                )
        raise


def _stage_until_settled(
    request: Call, history: History, finish: Finish, lessons: Lessons
) -> Staged:
    sharing = Sharing()
    while True:
        try:
            staged = _stage_once(request, history, finish, lessons, sharing)
        except Restage:
            continue
        buffers = Buffers(staged.function)
        if betrayed := betrayed_stand_ins(staged.function, buffers):
            lessons.by_reference |= betrayed
        elif (found := settle_overlaps(staged.outside, buffers)).places.keys() - sharing.places:
            sharing = found
        else:
            _keep_changed_objects_apart(staged.outside)
            _drop_notes(staged.function)
            return staged


def _stage_once(
    request: Call, history: History, finish: Finish, lessons: Lessons, sharing: Sharing
) -> Staged:
    interface, heap = Interface(len(request.args), tuple(request.kwargs)), Heap()
    with ir.building(getattr(request.function, "__name__", "function")) as function:
        ir.current().position = _definition(request.function)
        outside = Outside(interface, heap, history, sharing)
        state = Staging(heap, outside, statements.run, flow.collapse, lessons)
        token = STAGING.set(state)
        try:
            args = [
                outside.mirror(Source("argument", k), arg, k in request.variables)
                for k, arg in enumerate(request.args)
            ]
            kwargs = {k: outside.mirror(Source("keyword", k), x) for k, x in request.kwargs.items()}
            staged = Staged(function, interface, outside, DEAD)
            with suppress(flow.Abort):
                callee = outside.mirror(Source("callee", None), request.function)
                ir.current().position = None
                staged.result = call(callee, args, kwargs)
            staged.returned_at, staged.catches_at = state.returned_at, state.catches_at
            if state.catches_at and (staged.has_effects or staged.result is DEAD):
                raise CannotCompileError(
                    "cannot compile this `try` statement: Python has to handle its exceptions",
                    position=state.catches_at,
                )
            yields, staged.plan = finish(staged)
            function.body.yields = tuple(yields)
        except RecursionError:
            raise CannotCompileError("cannot compile calls that are nested this deeply") from None
        finally:
            STAGING.reset(token)
    return staged


def _definition(function: Any) -> Position | None:
    """Where to point at a fault in the arguments."""
    code = getattr(function, "__code__", None)
    return code and Position(code.co_filename, code.co_name, code.co_firstlineno)


def _keep_changed_objects_apart(outside: Outside) -> None:
    """A change to one mirror would not show in another of the same object."""
    changed = {id(slot.owner) for slot in outside.heap.outside_changes}
    for origin in [outside.origins[owner] for owner in changed if owner in outside.origins]:
        for other in list(outside.origins.values()):
            if other is origin or type(other.mirror) is not type(origin.mirror):
                continue
            if other.original is origin.original:
                raise NotDifferentiableError(
                    f"the function changes {origin.source}, which is also {other.source}, so the "
                    "gradient has no one meaning",
                    "Pass a copy of one of them.",
                )
            outside.guard("other", origin.source, other.source)


def _drop_notes(function: Function) -> None:
    for block in [function.body, *(b for node in function.body.walk() for b in node.blocks)]:
        block.nodes = [node for node in block.nodes if node.op is not STAND_IN]
