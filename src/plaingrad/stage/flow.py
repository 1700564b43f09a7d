"""Branches and loops on run-time values.

Each path is staged in turn and its changes to Python's state are undone. The slots that the paths
leave different become the results of an `if`, or the values that a `loop` carries.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError, Error
from plaingrad.ir import Block, Const, Dim, Value
from plaingrad.library.registry import unsupported
from plaingrad.stage.choices import Choice, present
from plaingrad.stage.context import heap, staging
from plaingrad.stage.forms import NOBODY, Clash, Fixed, Form, Merge, Number, View
from plaingrad.stage.heap import DEAD, Changes, Contents, Slot
from plaingrad.stage.lists import growing, start_growing
from plaingrad.stage.merging import form_of, join, opened

MOST_PASSES = 12


class Abort(Exception):
    """The path being staged always raises, so there is no more of it to stage."""


# These come from the compiler, and are not the program's to raise.
OURS = (Error, Abort, AssertionError, NotImplementedError, RecursionError, MemoryError)


# Nor is an error that native code raises because it was handed one of these.
STAND_INS = re.compile(
    r"'(Optional|Choice|Scalar|Array|Record|Range|Cursor|Text|GrowingList|Opaque)'"
)


@dataclass(frozen=True)
class Unusable:
    """What a variable holds where its paths cannot be merged. Only reading it is an error."""

    error: CannotCompileError


class Unsettled(CannotCompileError):
    """A value changes its kind from one trip of a loop to the next."""


class _Answer(Slot):
    """The value of a conditional expression."""

    description = "this value"

    def get(self) -> Any:
        return DEAD


_ANSWER = _Answer(None, ".answer")


def _refusal(slot: Slot, clash: Clash, kind: type[CannotCompileError]) -> CannotCompileError:
    return kind(
        f"cannot compile this: {slot.description} is {clash.kinds}",
        "Give it the same type, and a list the same length, on every path.",
    )


Needs = dict[int, frozenset[str]]


def _needs() -> Needs:
    """For each call in progress, the variables that may be read from here on."""
    return {id(frame): frame.needed() for frame in staging().frames}


def _is_dead(slot: Slot, needs: Needs) -> bool:
    return slot.is_variable and id(slot.owner) in needs and slot.key not in needs[id(slot.owner)]


class _Path:
    """An arm or a loop body, once staged."""

    def __init__(self, block: Block, run: Callable[[], Any]) -> None:
        self.block, self.aborted = block, False
        builder = ir.current()
        position = builder.position
        self.answer: Any = DEAD
        with builder.inside(block), heap().trial() as changes:
            try:
                with raising_later():
                    self.answer = run()
            except Abort:
                self.aborted = True
            self._needs = _needs()
        builder.position = position
        self.changes: Changes = changes

    def value(self, slot: Slot) -> Any:
        if slot is _ANSWER:
            return self.answer
        if self.aborted or _is_dead(slot, self._needs):
            return DEAD
        return self.changes.new[slot] if slot in self.changes.new else slot.get()


def choose(
    condition: Value | bool,
    then: Callable[[], Any],
    otherwise: Callable[[], Any] = lambda: None,
    **options: Any,
) -> Any:
    """`then() if condition else otherwise()`. The options are those of `Merge`."""
    if not isinstance(condition, Value) or isinstance(condition, Const):
        holds = condition.data if isinstance(condition, Const) else condition
        return then() if holds else otherwise()

    def arm(holds: Value, run: Callable[[], Any]) -> Any:
        ops.assume(holds)
        return run()

    first = _Path(ir.new_arm(), partial(arm, condition, then))
    second = _Path(ir.new_arm(), partial(arm, ~condition, otherwise))
    paths, builder = (first, second), ir.current()
    merge = Merge(builder.block, first.changes.start, **options)
    forms: dict[Slot, Form] = {}
    for slot in {**first.changes.old, **second.changes.old, _ANSWER: None}:
        merge.site = builder.position, slot.key
        try:
            one, other = (form_of(path.value(slot), merge) for path in paths)
            forms[slot] = join(one, other, merge)
        except Clash as clash:
            if _lengthen(slot, [path.value(slot) for path in paths]):
                return choose(condition, then, otherwise, **options)
            error = _refusal(slot, clash, CannotCompileError)
            if not slot.is_variable:
                raise error from None
            forms[slot] = Fixed(Unusable(error))
    for path in paths:
        with builder.inside(path.block):
            path.block.yields = tuple(_take_apart(forms, path.value, merge))
    results = ir.finish_branch(condition, first.block, second.block)
    if first.aborted and second.aborted:
        raise Abort
    return _assemble(forms, results, merge)


def among(choice: Any, act: Callable[[Any], Any], **options: Any) -> Any:
    """`act(choice)`, for what may be one of several objects."""
    choice = present(choice)
    if type(choice) is not Choice:
        return act(choice)

    def between(low: int, high: int) -> Any:
        middle = (low + high) // 2
        if low == middle:
            return act(choice.options[low])
        halves = partial(between, low, middle), partial(between, middle, high)
        return choose(choice.index < middle, *halves, **options)

    return between(0, len(choice.options))


def collapse(choice: Choice) -> Any:
    return among(choice, lambda option: option, collapses=True)


def _take_apart(forms: dict[Slot, Form], value: Callable[[Slot], Any], merge: Merge) -> list[Value]:
    parts = []
    for slot, form in forms.items():
        merge.site = ir.current().position, slot.key
        parts += form.take_apart(value(slot), merge)
    return parts


def _assemble(forms: dict[Slot, Form], parts: Iterable[Value], merge: Merge) -> Any:
    # They were taken apart as they were before these paths, so not even these may change them.
    if merge.is_entangled():
        for thing in merge.opened:
            heap().freeze(thing)
    remaining, answer = iter(parts), None
    for slot, form in forms.items():
        merge.site = ir.current().position, slot.key
        value = form.assemble(remaining, merge)
        if slot is _ANSWER:
            answer = value
        else:
            heap().set(slot, value)
    return answer


def stage_loop(
    limit: Dim,
    go: Value,
    trip: Callable[[Value], Value],
    seeds: dict[Slot, bool],
    is_last_try: bool,
    may_lengthen: bool = True,
) -> None:
    """Stage `trip(index)`, which says whether to go on, until the forms of the slots settle.

    `seeds` are slots that are sure to change, with whether they are rebound and not just updated.
    Starting with them wide saves passes, which would multiply in nested loops.
    """
    builder = ir.current()
    merge = Merge(builder.block, heap().now())
    forms, needs = _seeded(seeds, merge), _needs()
    for _ in range(MOST_PASSES):
        merge.start = heap().now()
        body, carried = ir.new_body(limit), _without_outcomes(forms)

        def run(body: Block = body, carried: dict[Slot, Form] = carried) -> Value:
            params = [body.add_param(type) for form in carried.values() for type in form.types()]
            # The first trip's objects are older than the loop, so they have other names.
            _assemble(carried, params, replace(merge, is_shared=True, opened=[]))
            return trip(body.params[0])

        path = _Path(body, run)
        wider = _widened(forms, path, merge, needs, is_last_try, may_lengthen)
        if wider is None:
            continue
        forms = wider
        if all(_is_settled(carried.get(slot), form, slot) for slot, form in forms.items()):
            break
    else:
        raise Unsettled("cannot compile this loop: the types of its variables never settle")
    forms = carried | forms
    for type in [t for slot, form in forms.items() if slot not in carried for t in form.types()]:
        body.add_param(type)
    initial = _take_apart(forms, lambda slot: slot.get(), merge)
    with builder.inside(body):
        body.yields = (
            ir.FALSE if path.aborted else path.answer,
            *_take_apart(forms, path.value, merge),
        )
    _assemble(forms, ir.finish_loop(body, go, initial)[1:], merge)


def _without_outcomes(forms: dict[Slot, Form]) -> dict[Slot, Form]:
    return {slot: form for slot, form in forms.items() if not slot.is_outcome}


def _is_settled(assumed: Form | None, found: Form, slot: Slot) -> bool:
    if slot.is_outcome or found == assumed:
        return True
    return assumed is None and (found == NOBODY or found == Fixed(slot.get()))


def _seeded(seeds: dict[Slot, bool], merge: Merge) -> dict[Slot, Form]:
    forms: dict[Slot, Form] = {}
    for slot, is_rebound in seeds.items():
        merge.site = ir.current().position, slot.key
        form = opened(slot.get(), merge) if _is_numeric(slot.get()) else None
        if isinstance(form, Number):
            forms[slot] = form
        elif isinstance(form, View) and is_rebound:
            forms[slot] = replace(form, layout=(None, *form.layout[1:]), is_fresh=True)
    return forms


def _is_numeric(value: Any) -> bool:
    return isinstance(value, int | float | complex) or hasattr(type(value), "dtype")


def _widened(
    forms: dict[Slot, Form],
    path: _Path,
    merge: Merge,
    needs: Needs,
    is_last_try: bool,
    may_lengthen: bool,
) -> dict[Slot, Form] | None:
    """None if a list had to change its nature, so that this pass counts for nothing."""
    wider: dict[Slot, Form] = {}
    for slot in {**forms, **path.changes.old}:
        merge.site = ir.current().position, slot.key
        value, before = path.value(slot), forms.get(slot)
        if isinstance(before, Fixed) and isinstance(before.value, Unusable):
            wider[slot] = before
        elif before is None and _is_dead(slot, needs):
            wider[slot] = NOBODY
        else:
            try:
                wider[slot] = join(before or Fixed(slot.get()), form_of(value, merge), merge)
            except Clash as clash:
                if may_lengthen and _lengthen(slot, [value]):
                    return None
                wider[slot] = _unusable(slot, clash, is_last_try)
    return wider


def _lengthen(slot: Slot, outcomes: list[Any]) -> bool:
    """Give a list whose length differs between paths a length at run time, if it can have one."""
    is_list = isinstance(slot, Contents) and type(slot.owner) is list and not growing(slot.owner)
    return is_list and start_growing(slot.owner, [x for x in outcomes if x is not DEAD])


def _unusable(slot: Slot, clash: Clash, is_last_try: bool) -> Form:
    if not (slot.is_variable and is_last_try):
        raise _refusal(slot, clash, Unsettled) from None
    return Fixed(Unusable(_refusal(slot, clash, CannotCompileError)))


@contextmanager
def raising_later() -> Iterator[None]:
    """Python would raise an error only if this path is taken, and after what came before it."""
    try:
        yield
    except OURS:
        raise
    except Exception as error:
        if isinstance(error, TypeError | AttributeError) and (ours := STAND_INS.search(str(error))):
            raise unsupported(f"this use of a run-time value ({ours[0]})") from error
        fail(partial(copy.copy, error.with_traceback(None)), type(error).__name__)


def fail(make: Callable[..., BaseException], name: str, details: Iterable[Value] = ()) -> NoReturn:
    """This path raises `make(*details)`."""
    ops.check_that(ir.FALSE, ops.Failure(make, name), list(details))
    raise Abort
