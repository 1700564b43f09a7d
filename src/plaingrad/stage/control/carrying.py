"""The values that a loop carries: the slots that its trips leave changed."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from plaingrad import ir
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Block, Dim, Value
from plaingrad.library.tracers import Scalar
from plaingrad.library.values import scalar, value_of
from plaingrad.stage.control import paths
from plaingrad.stage.forms.arrays import View
from plaingrad.stage.forms.basic import NOBODY, Clash, Fixed, Form, Merge, Number
from plaingrad.stage.forms.merging import form_of, join, opened
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import ERROR
from plaingrad.stage.state.slots import Slot, Snapshot
from plaingrad.stage.values.choices import Optional, Unusable
from plaingrad.stage.values.references import LongList, growing

MOST_PASSES = 12
MOST_COUNTED = 32  # `tuple` and `*` would take a longer list of known length item by item.


class Unsettled(CannotCompileError):
    """A value changes its kind from one trip of a loop to the next."""


def stage_loop(
    limit: Dim,
    go: Value,
    trip: Callable[[Value], Value],
    seeds: dict[Slot, bool],
    is_last_try: bool,
    may_lengthen: bool = True,
    is_promised: bool = False,
    is_ours: bool = False,
) -> None:
    """Stage `trip(index)`, which says whether to go on, until the forms of the slots settle.

    `seeds` are slots that are sure to change, with whether they are rebound and not just updated.
    Starting with them wide saves passes, which would multiply in nested loops.
    """
    builder = ir.current()
    merge = Merge(builder.block, heap().now())
    forms, needs = _seeded(seeds, merge), paths.needs()
    for _ in range(MOST_PASSES):
        merge.start = heap().now()
        body, carried = ir.new_body(limit), _without_outcomes(forms)

        def run(body: Block = body, carried: dict[Slot, Form] = carried) -> Value:
            params = [body.add_param(type) for form in carried.values() for type in form.types()]
            # The first trip's objects are older than the loop, so they have other names.
            paths.assemble(carried, params, replace(merge, is_shared=True, opened=[]))
            go, ending = paths.enclosed(lambda: scalar(trip(body.params[0]), weak=True))
            if ending:
                raise ending
            errors = [catch.error.get() for catch in staging().catches]
            thrown = [error.present for error in errors if type(error) is Optional]
            return functools.reduce(lambda go, flag: go & ~flag, thrown, value_of(go))

        revised = len(staging().revised)
        path = paths.Path(body).run(run)
        wider = _widened(forms, path, merge, needs, is_last_try, may_lengthen)
        if wider is None:
            continue
        forms = wider
        if staging().is_revised_since(revised):
            continue
        if all(_is_settled(carried.get(slot), form, slot) for slot, form in forms.items()):
            break
    else:
        raise Unsettled("cannot compile this loop: the types of its variables never settle")
    forms = carried | forms
    for kind in [t for slot, form in forms.items() if slot not in carried for t in form.types()]:
        body.add_param(kind)
    initial = paths.take_apart(forms, lambda slot: slot.get(), merge)
    with builder.inside(body):
        body.yields = (
            ir.FALSE if path.has_ended else path.answer,
            *paths.take_apart(forms, path.value, merge),
        )
    is_users = not is_ours and not any(x.function.is_library for x in staging().frames[-1:])
    results = ir.finish_loop(body, go, initial, promised=is_promised, is_users=is_users)
    assert body.owner is not None
    paths.assemble(forms, results[1:], merge)
    _count_lengths(forms, body.owner)
    paths.go_on()


def _count_lengths(forms: dict[Slot, Form], loop: ir.Node) -> None:
    """A list that gains as many items on each of a known number of trips has a known length."""
    if not ir.is_counted(loop) or not isinstance(trips := ir.as_dim(loop.operands[0]), int):
        return
    carries = {carry.result: carry for carry in ir.carries(loop)}
    for slot in [slot for slot in forms if isinstance(slot.owner, LongList)]:
        if carry := type(slot.get()) is Scalar and carries.get(slot.get().value):
            with ir.current().inside(loop.blocks[0]):
                gain = ir.as_dim(carry.next - carry.param)
            if isinstance(gain, int) and gain * trips <= MOST_COUNTED:
                heap().set(slot, scalar(carry.initial + gain * max(trips, 0), weak=True))


def _without_outcomes(forms: dict[Slot, Form]) -> dict[Slot, Form]:
    return {slot: form for slot, form in forms.items() if not slot.is_outcome}


def _is_settled(assumed: Form | None, found: Form, slot: Slot) -> bool:
    if slot.is_outcome or found == assumed:
        return True
    return assumed is None and (found == NOBODY or found == Fixed(slot.get()))


def _seeded(seeds: dict[Slot, bool], merge: Merge) -> dict[Slot, Form]:
    forms: dict[Slot, Form] = {}
    for slot, is_rebound in seeds.items():
        merge.turn_to(slot)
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
    path: paths.Path,
    merge: Merge,
    needs: paths.Needs,
    is_last_try: bool,
    may_lengthen: bool,
) -> dict[Slot, Form] | None:
    """None if a list had to change its nature, so that this pass counts for nothing."""
    wider: dict[Slot, Form] = {}
    for slot in {**forms, **path.changes.old}:
        merge.turn_to(slot)
        value, before = path.value(slot), None if slot.is_outcome else forms.get(slot)
        merge.is_lenient = slot.key == ERROR or (is_last_try and not staging().rather_unrolls)
        if isinstance(before, Fixed) and isinstance(before.value, Unusable):
            wider[slot] = before
        elif type(value) is Unusable and slot.is_variable and not paths.is_dead(slot, needs):
            wider[slot] = Fixed(value)
        elif before is None and paths.is_dead(slot, needs):
            wider[slot] = NOBODY
        else:
            try:
                wider[slot] = join(before or Fixed(slot.get()), form_of(value, merge), merge)
            except Clash as clash:
                is_long = type(value) is Snapshot and growing(list(value))
                is_wanted = may_lengthen or (is_long and not staging().lessons.prefers_unrolling)
                if is_wanted and paths.lengthen(slot, [value]):
                    return None
                wider[slot] = _unusable(slot, clash, is_last_try)
    return wider


def _unusable(slot: Slot, clash: Clash, is_last_try: bool) -> Form:
    if not is_last_try and not (clash.is_final and clash.groups):
        raise paths.refusal(slot, clash, Unsettled) from None
    if not slot.is_variable:
        raise paths.refusal(slot, clash) from None
    return Fixed(Unusable(paths.refusal(slot, clash)))
