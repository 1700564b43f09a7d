"""Which arguments a derivative is for, and the first mistakes that people make in saying so."""

from __future__ import annotations

import array
import operator
from collections import deque
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from plaingrad.errors import NotDifferentiableError
from plaingrad.library.registry import one, parameter_names
from plaingrad.library.tracers import Tracer
from plaingrad.library.values import python_type

Argnums = int | Sequence[int]
NOT_NESTS = (str, bytes, set, frozenset, deque, array.array)


def normalised(argnums: Argnums) -> int | tuple[int, ...]:
    if isinstance(argnums, Sequence) and not isinstance(argnums, str):
        return tuple(map(_position, argnums))
    return _position(argnums)


def _position(argnum: Any) -> int:
    kind = python_type(argnum)
    if kind is not bool and hasattr(kind, "__index__") and not np.ndim(argnum):
        return operator.index(argnum)
    advice = {
        str: "Give the position of the argument, counting from 0, and not its name.",
        bool: "If that was meant for has_aux, write has_aux=True.",
    }.get(kind, "To get a derivative at a point, call what the transform returns: grad(f)(x).")
    raise TypeError(f"argnums must be an integer or a tuple of them, not {one(kind)}. {advice}")


def positions_of(
    argnums: int | tuple[int, ...],
    args: Sequence[Any],
    function: Any = None,
    keywords: Collection[str] = (),
) -> list[int]:
    listed = argnums if isinstance(argnums, tuple) else (argnums,)
    for k in listed:
        if not -len(args) <= k < len(args):
            raise _beyond_the_arguments(k, len(args), function, keywords)
        require_variable(args[k], k % len(args), function)
    return [k % len(args) for k in listed]


def at_positions(args: Sequence[Any], positions: Sequence[int]) -> dict[int, Any]:
    return {k: args[k] for k in positions}


def replaced(args: Sequence[Any], chosen: dict[int, Any]) -> list[Any]:
    return [chosen.get(k, arg) for k, arg in enumerate(args)]


def _beyond_the_arguments(
    k: int, count: int, function: Any, keywords: Collection[str]
) -> TypeError:
    cause = f"argnums names argument {k}, but the call has {count} positional argument"
    name = next(iter(parameter_names(function)[k:]), None) if k >= 0 else None
    if name in keywords:
        advice = f"Pass `{name}` by position: an argument passed by keyword is a constant."
    else:
        advice = "Arguments count from 0, and those passed by keyword or by default do not count."
    return TypeError(f"{cause}{'s' * (count != 1)}. {advice}")


def require_variable(arg: Any, position: int, function: Any = None) -> None:
    """Within a nest, what has no derivative gets None. As a whole argument, it is a mistake."""
    if isinstance(arg, NOT_NESTS):
        what = f"is {one(type(arg))}"
        advice = "Pass floats in an array, a list, a dict or an object, or choose another argnums."
    elif _holds_only_integers(arg):
        what = "holds booleans" if python_type(arg) in (bool, np.bool_) else "holds integers"
        advice = "Write 3.0 in place of 3, or convert an array with astype(float)."
    elif type(arg) is np.ndarray and arg.dtype.kind in "OUS":
        what, advice = f"has the dtype {arg.dtype}", "Convert it with astype(float)."
    else:
        return
    name = "".join(f" (`{x}`)" for x in parameter_names(function)[position : position + 1])
    cause = f"cannot differentiate with respect to argument {position}{name}, which {what}"
    raise NotDifferentiableError(cause, advice)


def _holds_only_integers(arg: Any) -> bool:
    if type(arg) in (list, tuple):
        return bool(arg) and all(map(_holds_only_integers, arg))
    if isinstance(arg, np.generic | np.ndarray | Tracer):
        return arg.dtype.kind in "biu"
    return isinstance(arg, int | range)


def require_result(returned: Any) -> None:
    if returned is None:
        raise NotDifferentiableError(
            "the function returns None, which has no derivative",
            "Return the result. Is a `return` missing?",
        )
