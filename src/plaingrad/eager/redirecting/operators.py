"""Operators on anything but two numbers or arrays: objects, containers, text and proxies."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from plaingrad.eager.leaks.refusals import names_a_tracer
from plaingrad.eager.nests import nested
from plaingrad.eager.redirecting import foreign_arrays
from plaingrad.eager.redirecting.authorship import users_method
from plaingrad.library.python.operators import IN_PLACE
from plaingrad.library.registry import FUNCTIONS, PROXIES, Proxy, by_class
from plaingrad.library.tracers import Array, Scalar, Tracer, instances_have
from plaingrad.library.values import NUMBERS, python_type
from plaingrad.stage.operations.operators import REFLECTIONS, SEQUENCES, converts
from plaingrad.stage.values.instances import is_python_class

if TYPE_CHECKING:
    from plaingrad.eager.redirecting.hooks import Hooks

TRACERS = frozenset([Scalar, Array])
NUMERIC = TRACERS | {int, float, complex, bool, np.float64, np.int64}
ATOMS = NUMERIC | {str, type(None)}
UNTOUCHED = ATOMS | {list, tuple, dict}
OPERATIONS = {name[2:-2]: x for name, x in vars(operator).items() if name.startswith("__")}


def operate(hooks: Hooks, name: str, operands: tuple[Any, ...]) -> Any:
    """`name` is that of the special method, such as "iadd"."""
    left, right = operands[0], operands[-1]
    if type(left) is list or type(left) not in UNTOUCHED or type(right) not in UNTOUCHED:
        if name[0] == "i":
            hooks.journal.contents(left)
        if type(left) in PROXIES or type(right) in PROXIES:
            if any(isinstance(x, Proxy) or hooks.has_active_numbers(x) for x in operands):
                operands = tuple(map(hooks.proxies.of, operands))
            else:
                operands = tuple(map(hooks.real, operands))
        for method, arguments in _users_methods(name, operands):
            if (found := hooks.callee(method)(*arguments)) is not NotImplemented:
                return found
        are_traced = any(isinstance(x, Tracer) for x in operands)
        if (
            are_traced
            and OPERATIONS[name] in FUNCTIONS
            and any(map(foreign_arrays.is_foreign, operands))
        ):
            found = foreign_arrays.operate(hooks, OPERATIONS[name], operands)
            if found is not NotImplemented:
                return hooks.load(found)
    if listed := _listed_for_numpy(hooks, OPERATIONS[name], operands):
        plain = IN_PLACE.get(OPERATIONS[name], OPERATIONS[name])
        return hooks.apply(FUNCTIONS[OPERATIONS[name] if type(left) is Array else plain], *listed)
    if isinstance(left, str | bytes) and name == "mod":
        text = left % nested(hooks.real, right)
        if hooks.holds_active(right):
            hooks.texts.note(text if isinstance(text, str) else text.decode("latin-1"))
        return text
    try:
        return hooks.load(OPERATIONS[name](*operands))
    except TypeError as error:
        if not names_a_tracer(error):
            raise
    OPERATIONS[name](*[copy.copy(hooks.real(x)) for x in operands])  # raises Python's own error
    kinds = " and ".join(python_type(x).__name__ for x in operands)
    raise hooks.refuse(
        f"cannot differentiate this operation between {kinds}",
        "Convert the operands to floats or to arrays of floats first.",
        operands,
    )


def _listed_for_numpy(hooks: Hooks, function: Any, operands: tuple[Any, ...]) -> list[Any] | None:
    """The operands, if NumPy would make an array of a sequence that it must not see itself."""
    plain = IN_PLACE.get(function, function)
    left, right = operands[0], operands[-1]
    if function is operator.iadd and isinstance(left, SEQUENCES) and _has_own_iadd(type(left)):
        return None
    for sequence, other in (left, right), (right, left):
        if converts(plain, other, type(sequence)) and _is_bare_sequence(type(sequence)):
            listed = [hooks.callee(list)(x) if x is sequence else x for x in operands]
            return listed if isinstance(other, Tracer) or hooks.holds_active(listed) else None
    return None


def _has_own_iadd(kind: type) -> bool:
    return kind not in SEQUENCES and hasattr(kind, "__iadd__")


@by_class
def _is_bare_sequence(kind: type) -> bool:
    has = partial(instances_have, kind)
    if any(map(has, ("keys", "__array_priority__", *foreign_arrays.PROTOCOLS))):
        return False
    is_own = is_python_class(kind) and not issubclass(kind, str | bytes)
    return issubclass(kind, SEQUENCES) or (is_own and has("__len__") and has("__getitem__"))


def _users_methods(name: str, operands: tuple[Any, ...]) -> Iterator[tuple[Any, Any]]:
    """The special methods that Python would try for an operator, as long as they are the user's."""
    plain = name[1:] if name[0] == "i" and name != "invert" else name
    tries = [(each, operands) for each in dict.fromkeys([name, plain])]
    if len(operands) == 2:
        reflected = REFLECTIONS.get(plain, f"r{plain}")
        place = -1 if _right_goes_first(reflected, *map(type, operands)) else len(tries)
        tries.insert(place, (reflected, operands[::-1]))
    for each, arguments in tries:
        first, method = arguments[0], f"__{each}__"
        if users := users_method(first, method):
            yield users, arguments
        elif not isinstance(first, (*NUMBERS, tuple)) and (
            getattr(type(first), method, None) is not getattr(object, method, None)
        ):
            return


def _right_goes_first(reflected: str, left: type, right: type) -> bool:
    """A subclass does, in a comparison or with a reflected method of its own."""
    if right is left or left not in right.__mro__:
        return False
    method = f"__{reflected}__"
    is_own = getattr(right, method, None) is not getattr(left, method, None)
    return is_own or reflected in REFLECTIONS
