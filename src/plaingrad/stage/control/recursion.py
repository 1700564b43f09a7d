"""Functions that call themselves to a depth that is known only at run time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from functools import partial
from typing import Any

from plaingrad import ir
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Value
from plaingrad.library.registry import unsupported
from plaingrad.records import dataclass
from plaingrad.stage.control import paths
from plaingrad.stage.control.carrying import MOST_PASSES
from plaingrad.stage.control.exceptions import fail
from plaingrad.stage.forms.basic import NOBODY, Clash, Fixed, Form, Merge
from plaingrad.stage.forms.merging import form_of, join
from plaingrad.stage.state.context import Abort, heap, restage_if_stale, staging, temporarily
from plaingrad.stage.state.frames import Frame
from plaingrad.stage.state.heap import Changes
from plaingrad.stage.state.lessons import Remediable, Restage
from plaingrad.stage.state.slots import DEAD, Contents, Slot

Interpret = Callable[[Frame], Any]


@dataclass
class Recursion:
    """The forms of the arguments and of the result, as far as they are known."""

    frame: Frame
    merge: Merge
    arguments: Form
    result: Form
    is_settled: bool = True
    slots: dict[Slot, Form] = field(default_factory=dict)  # what it changes outside itself

    def widened(self, form: Form, value: Any) -> Form:
        try:
            wider = join(form, form_of(value, self.merge), self.merge)
        except Clash as clash:
            error = self.refusal(f"it takes, gives or changes {clash.kinds}")
            raise Remediable(error.cause, error.advice).about(
                *clash.groups, is_pooled=True
            ) from None
        if any(not isinstance(type, ir.ArrayType) or type.shape for type in wider.types()):
            staging().lessons.by_reference.add(self.merge.site)
            raise Restage
        self.is_settled &= wider == form
        return wider

    def refusal(self, why: str) -> CannotCompileError:
        return unsupported(f"the recursion of {self.frame.body.name}: {why}", "Use a loop.")

    def results(self, parts: Sequence[Value]) -> Any:
        if self.result == NOBODY:
            # No call returns. Without a check, the whole recursion might be dropped as unused.
            fail(partial(RecursionError, "maximum recursion depth exceeded"), RecursionError)
        remaining = iter(parts)
        self.restore(remaining)
        return self.result.assemble(remaining, self.merge)

    def state(self) -> list[Value]:
        """The slots, which go into each call with the arguments, and out with the result."""
        for slot, form in self.slots.items():
            self.slots[slot] = self.widened(form, slot.get())
        pairs = self.slots.items()
        return [part for slot, form in pairs for part in form.take_apart(slot.get(), self.merge)]

    def state_types(self) -> list[ir.Type]:
        return [type for form in self.slots.values() for type in form.types()]

    def restore(self, parts: Iterator[Value]) -> None:
        for slot, form in self.slots.items():
            heap().set(slot, form.assemble(parts, self.merge))


def _arguments(frame: Frame) -> tuple[Any, ...]:
    return tuple(frame.values[name] for name in frame.function.signature.parameters)


def call_recursively(frame: Frame, interpret: Interpret) -> Any:
    under_way = staging().recursions
    if not any(each.frame.body is frame.body for each in under_way):
        return _enter(frame, interpret)
    recursion = under_way[-1]
    if recursion.frame.function is not frame.function:
        raise recursion.refusal("it calls another recursive function that calls it back")
    recursion.arguments = recursion.widened(recursion.arguments, _arguments(frame))
    parts = recursion.arguments.take_apart(_arguments(frame), recursion.merge)
    parts[:0] = recursion.state()
    return recursion.results(ir.recur(parts, recursion.state_types() + recursion.result.types()))


def _enter(frame: Frame, interpret: Interpret) -> Any:
    """Stage the body until the forms settle. At first no call is known to return."""
    builder, first = ir.current(), _arguments(frame)
    position = builder.position
    merge = Merge(
        builder.block,
        heap().now(),
        site=position,
        is_shared=True,
        may_move=False,
        is_lenient=True,
        parks=True,
    )
    recursion = Recursion(frame, merge, Fixed(first), NOBODY)
    state = staging()
    with temporarily(state, recursions=[*state.recursions, recursion], rather_unrolls=False):
        for _ in range(MOST_PASSES):
            recursion.is_settled, body = True, ir.new_arm()
            revised = len(state.revised)
            with builder.inside(body):
                changes = _stage_body(recursion, body, interpret)
            builder.position = position
            _note_changes(recursion, changes)
            recursion.is_settled &= not state.is_revised_since(revised)
            if recursion.is_settled:
                break
        else:
            raise recursion.refusal("the types of its arguments never settle")
    restage_if_stale()
    return recursion.results(
        ir.finish_recursion(body, recursion.state() + recursion.arguments.take_apart(first, merge))
    )


def _stage_body(recursion: Recursion, body: ir.Block, interpret: Interpret) -> Changes:
    function, merge = recursion.frame.function, recursion.merge
    types = recursion.state_types() + recursion.arguments.types()
    params = iter([body.add_param(type) for type in types])
    with heap().trial() as changes:
        recursion.restore(params)
        arguments = recursion.arguments.assemble(params, merge)
        try:
            named = dict(zip(function.signature.parameters, arguments, strict=True))
            result = interpret(Frame(function, named))
        except Abort:
            result = DEAD
        recursion.result = recursion.widened(recursion.result, result)
        body.yields = (*recursion.state(), *recursion.result.take_apart(result, merge))
    return changes


def _note_changes(recursion: Recursion, changes: Changes) -> None:
    for slot, value in changes.new.items():
        if slot in recursion.slots:
            continue
        recursion.is_settled = False
        if not paths.lengthen(slot, [value]):
            if isinstance(slot, Contents) and len(value) != len(slot.get()):
                error = recursion.refusal(f"it changes the keys of {slot.description}")
                raise Remediable(error.cause, error.advice).about(heap().sites(slot.owner))
            recursion.slots[slot] = Fixed(slot.get())
