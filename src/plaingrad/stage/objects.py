"""Truth, identity and operators: Python's protocols, with the user's methods interpreted."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.ir import Value
from plaingrad.library import values
from plaingrad.library.operators import IN_PLACE
from plaingrad.library.registry import FUNCTIONS, Proxy, unsupported
from plaingrad.library.tracers import Array, Scalar, Tracer
from plaingrad.stage import flow
from plaingrad.stage.attributes import special
from plaingrad.stage.choices import Choice, Optional, force, present
from plaingrad.stage.constants import Opaque
from plaingrad.stage.context import heap, staging
from plaingrad.stage.heap import Contents
from plaingrad.stage.instances import is_python_class
from plaingrad.stage.lists import growing
from plaingrad.stage.messages import Text, text
from plaingrad.stage.natives import call_native, is_plain

REFLECTIONS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def truth(thing: Any) -> Value | bool:
    if type(thing) is Choice:
        return truth(flow.among(thing, lambda option: as_bool(truth(option))))
    if type(thing) is Optional:
        found = flow.choose(
            thing.present, lambda: as_bool(truth(thing.value)), lambda: bool(thing.absent)
        )
        return truth(found)
    if long := growing(thing):
        return truth(long.length > 0)
    if isinstance(thing, Tracer):
        flag = values.truth(thing)
        return bool(flag.data) if isinstance(flag, ir.Const) else flag
    if method := special(thing, "__bool__") or special(thing, "__len__"):
        return truth(method())
    return bool(thing)


def as_bool(flag: Value | bool) -> Any:
    return flag if isinstance(flag, bool) else values.scalar(flag, weak=True)


def negated(flag: Value | bool) -> Value | bool:
    return not flag if isinstance(flag, bool) else ~flag


def identical(a: Any, b: Any) -> Value | bool:
    if type(a) is Choice or type(b) is Choice:
        choice, other = (a, b) if type(a) is Choice else (b, a)
        return truth(flow.among(choice, lambda option: as_bool(identical(option, other))))
    if type(b) is Optional:
        a, b = b, a
    if type(a) is Optional:
        if b is a.absent:
            return ~a.present
        return identical(present(a), present(b)) if b is not None else identical(a.value, b)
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
        raise unsupported("`is` between objects that a branch or loop chose at run time")
    return False


def operate(function: Any, *operands: Any) -> Any:
    """Apply a function of the `operator` module."""
    name, first, last = function.__name__.rstrip("_"), operands[0], operands[-1]
    if method := special(first, f"__{name}__"):
        found = method(*operands[1:])
        if found is not NotImplemented:
            return found
    if function in IN_PLACE:
        if isinstance(first, list | dict | set):
            heap().before_change(Contents(first))
            return call_native(function, operands, {})
        if not isinstance(first, Array | Proxy):
            return operate(IN_PLACE[function], *operands)
    if len(operands) == 2 and (method := special(last, f"__{REFLECTIONS.get(name, f'r{name}')}__")):
        if isinstance(first, Array):
            raise unsupported(f"arithmetic between an array and a {type(last).__name__}")
        found = method(first)
        if found is not NotImplemented:
            return found
    if name in ("add", "mod") and isinstance(first, str | Text):
        return text(function, *operands)
    for opaque in [x for x in operands if isinstance(x, Opaque)]:
        opaque.refuse()
    if any(isinstance(x, Proxy) for x in operands):
        return call_native(function, operands, {})
    if name in ("eq", "ne") and type(first) is type(last) and isinstance(first, tuple | list):
        if growing(first) or growing(last):
            raise unsupported("a comparison of lists whose length is known only at run time")
        same = len(first) == len(last) and _all_equal(list(zip(first, last, strict=True)))
        return as_bool(same if name == "eq" else negated(same))
    if any(isinstance(x, Tracer) for x in operands) or _meets_sequence(operands):
        return _operate_on_tracers(function, name, operands)
    return call_native(function, operands, {})


def _meets_sequence(operands: tuple[Any, ...]) -> bool:
    return any(isinstance(x, np.generic) for x in operands) and not is_plain(operands)


def _operate_on_tracers(function: Any, name: str, operands: tuple[Any, ...]) -> Any:
    found = FUNCTIONS[function](*operands)
    if found is not NotImplemented:
        return found
    if any(
        isinstance(x, str | Text) or is_python_class(type(x)) for x in operands
    ) and name not in ("eq", "ne"):
        raise unsupported("this operation between a run-time value and text or a foreign object")
    if name in ("eq", "ne") and not any(isinstance(x, Array) for x in operands):
        return name == "ne"
    kinds = " and ".join(f"'{values.python_type(x).__name__}'" for x in operands)
    if name in ("eq", "ne"):
        raise unsupported(f"a comparison of {kinds}")
    raise TypeError(f"unsupported operand type(s) for {name}: {kinds}")


def equals(a: Any, b: Any) -> Value | bool:
    return a is b or truth(operate(operator.eq, force(a), force(b)))


def _all_equal(pairs: list[tuple[Any, Any]]) -> Value | bool:
    found: Value | bool = True
    for a, b in pairs:
        found = truth(flow.choose(found, partial(lambda x, y: as_bool(equals(x, y)), a, b), bool))
    return found


def contains(container: Any, item: Any) -> Value | bool:
    if method := special(container, "__contains__"):
        return truth(method(item))
    if long := growing(container):
        container = long.as_array()
    if isinstance(container, Array):
        return truth((container == item).any())
    if isinstance(container, tuple | list) or (
        isinstance(container, set) and isinstance(item, Tracer)
    ):
        found: Value | bool = False
        for other in container:
            test = partial(lambda x: as_bool(equals(x, item)), other)
            found = truth(flow.choose(found, lambda: True, test))
        return found
    return bool(call_native(operator.contains, (container, item), {}))
