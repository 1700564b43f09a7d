"""Operators, comparisons and `in`, with the user's methods interpreted."""

from __future__ import annotations

import dataclasses
import inspect
import operator
from collections import deque
from collections.abc import ItemsView, KeysView, ValuesView
from fractions import Fraction
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.ir import Value
from plaingrad.library import values
from plaingrad.library.mistakes import corrected
from plaingrad.library.python.operators import IN_PLACE
from plaingrad.library.registry import FUNCTIONS, Proxy, unsupported
from plaingrad.library.tracers import Array, Scalar, Tracer, type_name
from plaingrad.stage.control import flow
from plaingrad.stage.models import functions as function_models
from plaingrad.stage.models import lists as list_models
from plaingrad.stage.models.queues import Deque
from plaingrad.stage.objects.attributes import get_attribute, special
from plaingrad.stage.objects.messages import text
from plaingrad.stage.objects.truth import Flag, all_hold, as_bool, identical, negated, truth
from plaingrad.stage.operations.handing import for_the_library
from plaingrad.stage.state.context import heap
from plaingrad.stage.state.frames import OneShot
from plaingrad.stage.state.slots import Contents
from plaingrad.stage.values.choices import force
from plaingrad.stage.values.constants import Opaque
from plaingrad.stage.values.instances import Model, is_plain_instance, is_python_class
from plaingrad.stage.values.keys import is_known_key, require_known_key
from plaingrad.stage.values.modelling import invoke
from plaingrad.stage.values.natives import call_native, is_plain
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import growing, row_of
from plaingrad.stage.values.texts import Text

MOST_COMPARED = 64
SEQUENCES, MODELLED_SEQUENCES = (list, tuple, deque), (list_models.LongTuple, Deque)
INEXACT = ("add", "sub", "mul", "truediv")  # where a fraction beside a float becomes one
REFLECTIONS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def operate(function: Any, *operands: Any) -> Any:
    """Apply a function of the `operator` module."""
    if any(isinstance(x, MODELLED_SEQUENCES) for x in operands):
        # Their models' methods would answer before NumPy, where the real ones do not.
        plain, handed = IN_PLACE.get(function, function), _handed(function, operands)
        if not any(isinstance(x, Model) for x in handed):
            return operate(function if isinstance(operands[0], Array) else plain, *handed)
    name, first, last = function.__name__.rstrip("_"), operands[0], operands[-1]
    reflection = f"__{REFLECTIONS.get(name, f'r{name}')}__"
    is_binary = len(operands) == 2 and function not in IN_PLACE
    is_last_first = is_binary and _takes_precedence(last, first, name, reflection)
    if is_last_first and (found := special(last, reflection)(first)) is not NotImplemented:
        return found
    if method := special(first, f"__{name}__"):
        found = method(*operands[1:])
        if found is not NotImplemented:
            return found
    if function in IN_PLACE:
        if isinstance(first, list) and name in ("iadd", "imul"):
            return _on_list_in_place(IN_PLACE[function], first, last)
        if isinstance(first, dict | set) and isinstance(last, Model):
            require_known_key(first, last)
        if isinstance(first, list | dict | set):
            heap().before_change(Contents(first))
            return call_native(function, operands, {})
        if not isinstance(first, Array | Proxy):
            return operate(IN_PLACE[function], *operands)
    if is_binary and not is_last_first and (method := special(last, reflection)):
        if isinstance(first, Array) and not _outranks_arrays(type(last)):
            raise unsupported(f"arithmetic between an array and a {type(last).__name__}")
        found = method(first)
        if found is not NotImplemented:
            return found
    if name == "add" and isinstance(first, str | Text) and isinstance(last, Scalar):
        operator.add("", last.python_type(0))  # raises Python's own error
    if name in ("add", "mod") and isinstance(first, str | Text):
        return text(function, *operands)
    texts = [x for x in operands if isinstance(x, str | Text)]
    if name == "mul" and texts and (len(texts) == 2 or any(map(values.is_integer, operands))):
        return text(function, *operands)
    if (
        name in REFLECTIONS
        and (found := _compare(function, name, first, last)) is not NotImplemented
    ):
        return found
    if (found := _on_long_lists(name, first, last)) is not NotImplemented:
        return found
    for opaque in [x for x in operands if isinstance(x, Opaque)]:
        opaque.refuse()
    if any(isinstance(x, Proxy) for x in operands):
        return call_native(function, operands, {})
    if any(isinstance(x, Tracer) for x in operands) or _meets_sequence(operands):
        return _operate_on_tracers(function, name, operands)
    return call_native(function, operands, {})


def _takes_precedence(last: Any, first: Any, name: str, reflection: str) -> bool:
    """A subclass on the right is asked first, for arithmetic only if it overrides the method."""
    if type(last) is type(first) or type(first) not in type(last).__mro__:
        return False
    own, inherited = special(last, reflection), special(first, reflection)
    return bool(own) and (
        name in REFLECTIONS or not inherited or own.__func__ is not inherited.__func__
    )


def _outranks_arrays(kind: type) -> bool:
    """Whether NumPy leaves an operator to the class's reflected method."""
    if hasattr(kind, "__array_ufunc__"):
        return kind.__array_ufunc__ is None
    return bool(getattr(kind, "__array_priority__", 0) > 0)


def _compare(function: Any, name: str, first: Any, last: Any) -> Any:
    """Sequences and objects, whose own comparisons would have to look at run-time values."""
    kind = type(first)
    if any(isinstance(first, base) and isinstance(last, base) for base in (tuple, list)):
        if is_plain((first, last)):
            return NotImplemented
        if name in ("eq", "ne") and not growing(first) and not growing(last):
            tests = [partial(equals, a, b) for a, b in zip(first, last, strict=False)]
            same = len(first) == len(last) and all_hold(tests)
            return as_bool(same if name == "eq" else negated(same))
        return invoke(list_models.compared, function, first, last)
    if Range in (kind, type(last)) and all(isinstance(x, range | Range) for x in (first, last)):
        raise unsupported("a comparison of ranges that are known only at run time")
    if name == "ne" and (special(first, "__eq__") or special(last, "__eq__")):
        return as_bool(negated(truth(operate(operator.eq, first, last))))
    if not is_plain_instance(first) or not is_plain_instance(last):
        return NotImplemented
    own = getattr(kind, f"__{name}__" if name != "ne" else "__eq__")
    if getattr(own, "__module__", None) == "functools" and special(first, "__lt__"):
        return invoke(function_models.by_less_than, name, first, last)
    if dataclasses.is_dataclass(kind) and kind is type(last) and isinstance(own, FunctionType):
        names = [field.name for field in dataclasses.fields(kind) if field.compare]
        keys = (tuple(get_attribute(x, name) for name in names) for x in (first, last))
        return operate(function, *keys)
    if own is object.__eq__ and inspect.getattr_static(type(last), "__eq__") is own:
        same = identical(first, last)
        return as_bool(same if name == "eq" else negated(same))
    return NotImplemented


def _on_list_in_place(function: Any, items: list[Any], other: Any) -> Any:
    """Python asks the right operand first, so `items += array` is a sum and leaves the list alone.
    Only the `+=` of a subclass does not ask."""
    if type(items) is list or function is operator.mul:
        reflection = f"__r{function.__name__}__"
        method = special(other, reflection)
        if method and (found := method(items)) is not NotImplemented:
            return found
        is_proxy = isinstance(other, Proxy) and hasattr(other.python_type, reflection)
        if is_proxy or converts(function, other, list):
            return operate(function, items, other)
    if function is operator.mul:
        other = operate(function, items, other)
        invoke(items.clear)
    invoke(items.extend, other)
    return items


def converts(function: Any, operand: Any, kind: type) -> bool:
    """Whether this operand makes an array of another of that kind, as NumPy's do."""
    if isinstance(operand, Array | np.ndarray):
        return True
    repeats = function is operator.mul and issubclass(kind, SEQUENCES)
    return isinstance(operand, values.NUMBERS) and not values.is_weak(operand) and not repeats


def _handed(function: Any, operands: tuple[Any, ...]) -> list[Any]:
    """The operands as the library is to see them."""
    plain, operands = IN_PLACE.get(function, function), tuple(map(force, operands))
    kinds = [x.python_type if isinstance(x, MODELLED_SEQUENCES) else type(x) for x in operands]
    return [
        for_the_library(x) if converts(plain, other, kind) else x
        for x, kind, other in zip(operands, kinds, operands[::-1], strict=True)
    ]


def _on_long_lists(name: str, first: Any, last: Any) -> Any:
    items, other = (first, last) if isinstance(first, list) else (last, first)
    if not isinstance(items, list):
        return NotImplemented
    if name == "add" and isinstance(other, list) and (growing(items) or growing(other)):
        return invoke(list_models.joined, first, last)
    is_count = name == "mul" and values.is_integer(other) and not isinstance(other, Array)
    if is_count and (growing(items) or isinstance(other, Scalar)):
        return invoke(list_models.repeated, items, other)
    return NotImplemented


def _meets_sequence(operands: tuple[Any, ...]) -> bool:
    return any(isinstance(x, np.generic) for x in operands) and not is_plain(operands)


def _operate_on_tracers(function: Any, name: str, operands: tuple[Any, ...]) -> Any:
    if any(isinstance(x, Scalar) and x.dtype == ir.FLOAT64 for x in operands) and name in INEXACT:
        operands = tuple(float(x) if type(x) is Fraction else x for x in operands)
    found = FUNCTIONS[function](*_handed(function, operands))
    if found is not NotImplemented:
        return found
    if any(
        isinstance(x, str | Text) or is_python_class(type(x)) for x in operands
    ) and name not in ("eq", "ne"):
        raise unsupported("this operation between a run-time value and text or a foreign object")
    if name in ("eq", "ne") and not any(isinstance(x, Array) for x in operands):
        return name == "ne"
    kinds = " and ".join(f"'{type_name(values.python_type(x))}'" for x in operands)
    if name in ("eq", "ne"):
        raise unsupported(f"a comparison of {kinds}")
    refused = TypeError(f"unsupported operand type(s) for {name}: {kinds}")
    raise corrected(FUNCTIONS[function], operands, {}, refused)


def equals(a: Any, b: Any) -> Flag:
    """As containers compare their items."""

    def compare(a: Any, b: Any) -> Any:
        if row_of(a) and row_of(b) and isinstance(is_same := identical(a, b), Value):
            return flow.choose(is_same, lambda: True, partial(operate, operator.eq, a, b))
        return a is b or as_bool(truth(operate(operator.eq, a, b)))

    return a is b or truth(flow.cases(a, lambda one: flow.cases(b, partial(compare, one))))


def contains(container: Any, item: Any) -> Flag:
    if method := special(container, "__contains__"):
        return truth(method(item))
    if isinstance(container, Array):
        return truth((container == for_the_library(item)).any())
    if isinstance(container, dict | set | frozenset | KeysView):
        return holds_key(container, item)
    is_late_range = isinstance(container, range | Range) and not is_plain((container, item))
    if is_late_range and values.is_integer(item):
        return Range.of(container).holds(item)
    is_late = is_late_range or growing(container) or isinstance(container, OneShot)
    if is_late or special(container, "__iter__"):
        return truth(invoke(list_models.contains, container, item))
    if isinstance(container, tuple | list | ValuesView | ItemsView):
        return _any_equal(container, item)
    test = partial(call_native, operator.contains)
    return truth(flow.cases(item, lambda one: bool(test((container, one), {}))))


def holds_key(container: Any, key: Any) -> Flag:
    def test(key: Any) -> Any:
        if not is_known_key(key):
            if len(container) > MOST_COMPARED:
                require_known_key(container, key)
            return as_bool(_any_equal(container, key))
        keys = dict.keys(container) if isinstance(container, dict) else container
        return call_native(operator.contains, (keys, key), {})

    return truth(flow.cases(key, test))


def _any_equal(items: Any, item: Any) -> Flag:
    found: Flag = False
    for other in items:
        test = partial(lambda x: as_bool(equals(x, item)), other)
        found = truth(flow.choose(found, lambda: True, test))
    return found
