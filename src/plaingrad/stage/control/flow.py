"""Branches on run-time values: on a condition, and on which of several objects a value is."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import Const, Value
from plaingrad.stage.control.exceptions import left_to_python_if_hard
from plaingrad.stage.control.paths import Lengthened, Path, go_on, join_paths
from plaingrad.stage.state.context import Abort
from plaingrad.stage.values.choices import Choice, Optional, present

FEW_CASES, MOST_CASES = 4, 256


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

    first = Path(ir.new_arm()).run(partial(arm, condition, then))
    second = Path(ir.new_arm()).run(partial(arm, ~condition, otherwise))
    try:
        answer = join_paths(condition, (first, second), options, may_lengthen=True)
    except Lengthened:
        return choose(condition, then, otherwise, **options)
    go_on(Abort() if first.aborted and second.aborted else None)
    return answer


def among(choice: Any, act: Callable[[Any], Any], **options: Any) -> Any:
    """`act(choice)`, for what may be one of several objects."""
    choice = present(choice)
    if type(choice) is not Choice:
        return act(choice)
    return _between(choice, 0, len(choice.options), lambda x: among(x, act, **options), options)


def cases(value: Any, act: Callable[[Any], Any]) -> Any:
    """Like `among`, where `act` can also take what is absent."""
    again = partial(cases, act=act)
    if type(value) is Optional:
        return choose(value.present, partial(again, value.value), partial(act, value.absent))
    return (
        _between(value, 0, len(value.options), again, {}) if type(value) is Choice else act(value)
    )


def _between(choice: Choice, low: int, high: int, act: Callable[[Any], Any], options: Any) -> Any:
    middle = (low + high) // 2
    if low == middle:
        # It may be one that the program has ruled out.
        with left_to_python_if_hard(len(choice.options) > 1):
            return act(choice.options[low])
    halves = (
        partial(_between, choice, *span, act, options) for span in ((low, middle), (middle, high))
    )
    return choose(choice.index < middle, *halves, **options)


def spread(values: Any, act: Callable[..., Any]) -> Any:
    """`act(*values)`, with each case of a choice among them by itself, unless there are many."""
    values = list(map(present, values))
    places = [k for k, value in enumerate(values) if type(value) is Choice]
    if not places:
        return act(*values)
    k = places[0]

    def with_one(value: Any) -> Any:
        return spread([*values[:k], value, *values[k + 1 :]], act)

    if (
        is_better_collapsed(values[k])
        or math.prod(len(values[k].options) for k in places) > MOST_CASES
    ):
        return with_one(collapse(values[k]))
    return among(values[k], with_one)


def is_better_collapsed(choice: Choice) -> bool:
    return len(choice.options) > FEW_CASES and all(isinstance(x, list) for x in choice.options)


def collapse(choice: Choice) -> Any:
    return among(choice, lambda option: option, collapses=True)
