"""The paths of a branch or loop, and their joining.

Each path is staged in turn and its changes to Python's state are undone. The slots that the paths
leave different become the results of an `if`.

After a branch in which one path raises an exception for a handler, all that follows must happen
only on the other. So an arm is left *open*, until the path or the `try` that holds it ends.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

from plaingrad import ir, limits
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Block, Value
from plaingrad.stage.control.exceptions import Catch, Thrown, raising_later
from plaingrad.stage.forms.basic import Clash, Fixed, Form, Merge
from plaingrad.stage.forms.lists import start_growing
from plaingrad.stage.forms.merging import form_of, join
from plaingrad.stage.state.context import Abort, heap, staging
from plaingrad.stage.state.frames import ERROR, JUMP, RESULT, Frame, Variable
from plaingrad.stage.state.heap import Changes
from plaingrad.stage.state.lessons import Remediable
from plaingrad.stage.state.slots import DEAD, Contents, Slot
from plaingrad.stage.values.choices import Optional, Unusable
from plaingrad.stage.values.references import growing


class _Answer(Slot):
    """The value of a conditional expression."""

    description = "this value"

    def get(self) -> Any:
        return DEAD


_ANSWER = _Answer(None, ".answer")


def refusal(slot: Slot, clash: Clash, kind: Any = Remediable) -> CannotCompileError:
    error = kind(
        f"cannot compile this: {slot.description} is {clash.kinds}",
        "Give it the same type, and a list the same length, on every path.",
    )
    if not isinstance(error, Remediable):
        return error  # type: ignore[no-any-return]
    if isinstance(slot, Contents) and not clash.groups:
        return error.about(heap().sites(slot.owner))
    return error.about(*clash.groups, is_pooled=True)


Needs = dict[int, frozenset[str]]


def needs() -> Needs:
    """For each call in progress, the variables that may be read from here on."""
    return {id(frame): frame.needed() | {JUMP, RESULT} for frame in staging().frames}


def is_dead(slot: Slot, needed: Needs) -> bool:
    owner = slot.owner
    if isinstance(owner, Catch):
        return owner not in staging().catches
    is_in_frame = isinstance(owner, Frame) and isinstance(slot, Variable)
    return is_in_frame and slot.key not in needed.get(id(owner), owner.body.captured)


class Path:
    """An arm or a loop body. It is being staged from when it is made until it is finished."""

    def __init__(self, block: Block) -> None:
        limits.require_shallow_blocks(block.depth)
        self.block, self.position, self._exits = block, ir.current().position, ExitStack()
        self._exits.enter_context(ir.current().inside(block))
        self.changes: Changes = self._exits.enter_context(heap().trial())
        staging().blocks.add(block)
        self.answer: Any = DEAD
        self.has_ended = self.aborted = False  # in an exception, and in one that nobody handles

    def abandon(self) -> None:
        self._exits.close()

    def finish(self, answer: Any, ending: Abort | None) -> Path:
        self.answer, self._needs = answer, needs()
        self.has_ended, self.aborted = bool(ending), type(ending) is Abort
        if isinstance(ending, Thrown):
            frame = ending.catch.frame
            self._needs = {id(caller): self._needs[id(caller)] for caller in ending.catch.frames}
            self._needs[id(frame)] = frame.body.captured | frame.live_in_handlers
        self._exits.close()
        ir.current().position = self.position
        return self

    def run(self, run: Callable[[], Any]) -> Path:
        try:
            outcome = enclosed(run)
        except BaseException:
            self.abandon()
            raise
        return self.finish(*outcome)

    def value(self, slot: Slot) -> Any:
        if slot is _ANSWER:
            return self.answer
        if self.aborted or is_dead(slot, self._needs):
            return DEAD
        return self.changes.new[slot] if slot in self.changes.new else slot.get()


def enclosed(run: Callable[[], Any]) -> tuple[Any, Abort | None]:
    """What `run` gives, or how it always ends, once the arms that it left open are closed."""
    arms, depth = staging().open_arms, len(staging().open_arms)
    answer: Any = DEAD
    ending: Abort | None = None
    try:
        try:
            with raising_later():
                answer = run()
        except Abort as abort:
            ending = abort
        while len(arms) > depth:
            condition, catch, path = arms.pop()
            paths = path.finish(answer, ending), Path(ir.new_arm()).run(partial(_rethrow, catch))
            answer = join_paths(condition, paths, {}, may_lengthen=False)
            ending = Thrown(catch) if ending else None
    finally:
        while len(arms) > depth:
            arms.pop()[-1].abandon()
    return answer, ending


def _rethrow(catch: Catch) -> None:
    heap().set(catch.error, catch.error.get().value)
    raise Thrown(catch)


def go_on(ending: Abort | None = None) -> None:
    """After paths have joined: what follows is staged for those that raised nothing."""
    if ending:
        raise ending
    for catch in staging().catches[::-1]:
        error = catch.error.get()
        if type(error) is Optional:
            staging().open_arms.append((~error.present, catch, Path(ir.new_arm())))
            heap().set(catch.error, None)
        elif error is not None:
            raise Thrown(catch)


class Lengthened(Exception):
    """A list has changed its nature, so the paths must be staged again."""


def join_paths(condition: Value, paths: tuple[Path, Path], options: Any, may_lengthen: bool) -> Any:
    (first, second), builder = paths, ir.current()
    merge = Merge(builder.block, first.changes.start, **options)
    forms: dict[Slot, Form] = {}
    for slot in {**first.changes.old, **second.changes.old, _ANSWER: None}:
        merge.turn_to(slot)
        is_error = slot.is_outcome and slot.key == ERROR
        merge.is_lenient = is_error or not staging().rather_unrolls
        outcomes = [path.value(slot) for path in paths]
        if lost := [x for x in outcomes if type(x) is Unusable]:
            forms[slot] = Fixed(lost[0])
            continue
        try:
            one, other = (form_of(x, merge) for x in outcomes)
            forms[slot] = join(one, other, merge)
        except Clash as clash:
            if may_lengthen and lengthen(slot, outcomes):
                raise Lengthened from None
            if not slot.is_variable:
                raise refusal(slot, clash) from None
            forms[slot] = Fixed(Unusable(refusal(slot, clash)))
    for path in paths:
        with builder.inside(path.block):
            path.block.yields = tuple(take_apart(forms, path.value, merge))
    return assemble(forms, ir.finish_branch(condition, first.block, second.block), merge)


def lengthen(slot: Slot, outcomes: list[Any]) -> bool:
    """Give a list whose length differs between paths a length at run time."""
    if not isinstance(slot, Contents) or not isinstance(slot.owner, list) or growing(slot.owner):
        return False
    start_growing(slot.owner, [x for x in outcomes if x is not DEAD])
    return True


def take_apart(forms: dict[Slot, Form], value: Callable[[Slot], Any], merge: Merge) -> list[Value]:
    parts = []
    for slot, form in forms.items():
        merge.turn_to(slot)
        parts += form.take_apart(value(slot), merge)
    return parts


def assemble(forms: dict[Slot, Form], parts: Iterable[Value], merge: Merge) -> Any:
    # They were taken apart as they were before these paths, so not even these may change them.
    if merge.is_entangled():
        for thing in merge.opened:
            heap().freeze(thing)
    remaining, answer = iter(parts), None
    for slot, form in forms.items():
        merge.turn_to(slot)
        value = form.assemble(remaining, merge)
        if slot is _ANSWER:
            answer = value
        else:
            heap().set(slot, value)
    return answer
