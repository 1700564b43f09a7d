"""Truth and identity, either of which may be known only at run time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library import values
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Scalar, Tracer
from plaingrad.stage.control import flow
from plaingrad.stage.objects.attributes import special
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.lessons import Remediable
from plaingrad.stage.values.choices import Choice, Optional
from plaingrad.stage.values.modelling import invoke
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import growing, row_of

Flag = Value | bool


def truth(thing: Any) -> Flag:
    if isinstance(thing, Range):
        return truth(invoke(len, thing) > 0)
    if type(thing) is Choice:
        return truth(flow.among(thing, lambda option: as_bool(truth(option))))
    if type(thing) is Optional:
        found = flow.choose(
            thing.present, lambda: as_bool(truth(thing.value)), lambda: bool(thing.absent)
        )
        return truth(found)
    if long := growing(thing):
        return truth(long.size() > 0)
    if isinstance(thing, Tracer):
        flag = values.truth(thing)
        return bool(flag.data) if isinstance(flag, ir.Const) else flag
    if method := special(thing, "__bool__") or special(thing, "__len__"):
        return truth(method())
    return bool(thing)


def as_bool(flag: Flag) -> Any:
    return flag if isinstance(flag, bool) else values.scalar(flag, weak=True)


def negated(flag: Flag) -> Flag:
    return not flag if isinstance(flag, bool) else ~flag


def both(first: Flag, test: Callable[[], Flag]) -> Flag:
    """`first and test()`."""
    return truth(flow.choose(first, lambda: as_bool(test()), bool))


def all_hold(tests: Iterable[Callable[[], Flag]]) -> Flag:
    holds: Flag = True
    for test in tests:
        holds = both(holds, test)
    return holds


def identical(a: Any, b: Any) -> Flag:
    if type(a) is Choice or type(b) is Choice:
        choice, other = (a, b) if type(a) is Choice else (b, a)
        return truth(flow.among(choice, lambda option: as_bool(identical(option, other))))
    if type(b) is Optional:
        a, b = b, a
    if type(a) is Optional:
        if b is a.absent:
            return ~a.present
        return truth(flow.cases(a, lambda one: as_bool(identical(one, b))))
    if (first_row := row_of(a)) and (second_row := row_of(b)):
        is_near = first_row.pool is second_row.pool
        return is_near and truth(as_bool(ops.equal(first_row.number, second_row.number)))
    if a is b:
        return True
    for one, other in (a, b), (b, a):
        if isinstance(one, Scalar) and isinstance(other, bool) and one.python_type is bool:
            return one.value if other else ~one.value
        if isinstance(one, Tracer) and values.python_type(other) is one.python_type:
            raise unsupported("`is` between arrays or numbers")
    outside = staging().outside
    if id(a) in outside.origins and id(b) in outside.origins:
        first, second = outside.origins[id(a)], outside.origins[id(b)]
        is_same = first.original is second.original
        outside.guard("same" if is_same else "other", first.source, second.source)
        return is_same
    if type(a) is type(b) and (heap().is_frozen(a) or heap().is_frozen(b)):
        raise Remediable(
            "cannot compile `is` between objects that a branch or loop chose at run time"
        ).about(heap().sites(a, b), is_pooled=True)
    return False
