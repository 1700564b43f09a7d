"""Arrays with rules of their own: subclasses of ndarray, wrappers, and pandas' objects."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from plaingrad.eager.nests import leaves, nested
from plaingrad.eager.redirecting.authorship import users_method
from plaingrad.library.classes.labelled import (
    CHANGING_METHODS,
    LABELLED_METHODS,
    dispatch,
    has_labels,
    is_pandas_class,
    labelled,
)
from plaingrad.library.python.operators import IN_PLACE, UFUNCS
from plaingrad.library.registry import FUNCTIONS, PROXIES, Replacement, by_class, name_of
from plaingrad.library.tracers import Array
from plaingrad.stage.values.instances import is_python_class
from plaingrad.user_code import is_trusted

if TYPE_CHECKING:
    from plaingrad.eager.redirecting.hooks import Hooks

PROTOCOLS = ("__array__", "__array_ufunc__", "__array_function__")


@by_class
def is_foreign_class(kind: type) -> bool:
    if kind is np.ndarray or kind in PROXIES:
        return False
    if issubclass(kind, np.ndarray):
        return True
    is_outside = is_pandas_class(kind) or not is_trusted(kind.__module__)
    is_array = any(getattr(kind, name, None) for name in PROTOCOLS)
    return is_array and is_outside and is_python_class(kind)


def is_foreign(thing: Any) -> bool:
    return is_foreign_class(type(thing))


def call_library(hooks: Hooks, replacement: Replacement, args: Any, kwargs: Any) -> Any:
    """A function of the library's, some of whose arguments may be such arrays."""
    original = replacement.original
    run = hooks.callee(replacement) if replacement.staged else replacement
    found = [x for x in leaves((args, kwargs)) if is_foreign(x) or has_labels(x)]
    if not found:
        return run(*args, **kwargs)
    if original and not replacement.staged and not hooks.holds_active((args, kwargs)):
        args, kwargs = nested(hooks.real, (args, kwargs))
        return hooks.load(original(*args, **kwargs))
    for thing in found:
        if override := _override(hooks, thing, original):
            return override(args, kwargs)
    if original in UFUNCS and _outranks_arrays(args[-1]):
        return NotImplemented
    args, kwargs = nested(partial(_as_array, hooks, args), (args, kwargs))
    return (
        dispatch(original, run, args, kwargs)
        if any(map(has_labels, found))
        else run(*args, **kwargs)
    )


def _outranks_arrays(thing: Any) -> bool:
    is_higher = getattr(thing, "__array_priority__", 0) > 0
    is_wrapper = is_foreign(thing) and not isinstance(thing, np.ndarray) and not has_labels(thing)
    return is_wrapper and (is_higher or getattr(thing, "__array_ufunc__", 0) is None)


def _override(hooks: Hooks, thing: Any, original: Any) -> Callable[[Any, Any], Any] | None:
    """What NumPy would call in place of its own function."""
    if isinstance(thing, np.ndarray):
        return None
    function = UFUNCS.get(original, original)
    if isinstance(function, np.ufunc) and (method := users_method(thing, "__array_ufunc__")):
        run = partial(hooks.callee(method), thing, function, "__call__")
        return lambda args, kwargs: run(*args, **kwargs)
    if type(function) is type(np.sum) and (method := users_method(thing, "__array_function__")):
        return partial(hooks.callee(method), thing, function, (type(thing),))
    return None


def _as_array(hooks: Hooks, args: Any, thing: Any) -> Any:
    if not is_foreign(thing) or has_labels(thing):
        return thing
    if type(thing) is np.memmap:
        return hooks.load(np.asarray(thing))
    convert = users_method(thing, "__array__")
    if convert and not isinstance(thing, np.ndarray) and not hasattr(thing, "__array_ufunc__"):
        return hooks.callee(convert)(thing)
    is_masked = isinstance(thing, np.ma.MaskedArray)
    raise hooks.refuse(
        f"cannot differentiate this use of a {type(thing).__name__}, whose class has its own "
        "rules for arithmetic",
        "Use its .filled(0) or .compressed(), or np.where with its .mask."
        if is_masked
        else "Take its plain numbers with np.asarray, and apply those rules yourself.",
        args,
    )


def operate(hooks: Hooks, function: Any, operands: Any) -> Any:
    """An operator between such an array and a tracer."""
    if function in IN_PLACE and is_foreign(operands[0]):
        hooks.journal.contents(operands[0])
        if not hooks.holds_active(operands):
            return function(*map(hooks.real, operands))
        raise store_refusal(hooks, *operands)
    return call_library(hooks, FUNCTIONS[function], tuple(operands), {})


def store_refusal(hooks: Hooks, owner: Any, value: Any) -> Exception:
    kind = type(owner if is_foreign(owner) else getattr(owner, "obj", owner))
    return hooks.refuse(
        f"cannot differentiate a value that is stored in a {kind.__name__}",
        "Keep it in a variable or a plain array of its own.",
        [value],
    )


def call_pandas(hooks: Hooks, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A method of one of pandas' objects."""
    owner, name = method.__self__, method.__name__
    if kwargs.get("inplace") or name in CHANGING_METHODS:
        hooks.journal.contents(owner)
    if not hooks.holds_active((args, kwargs)):
        args, kwargs = nested(hooks.real, (args, kwargs))
        return hooks.checked(method(*args, **kwargs), owner, args)
    if name not in LABELLED_METHODS:
        raise hooks.refuse_call(f"{type(owner).__name__}.{name}", (*args, *kwargs.values()))
    return getattr(labelled(owner), name)(*args, **kwargs)


def make_table(hooks: Hooks, kind: Any, args: Any, kwargs: Any) -> Any:
    """A Series or DataFrame of active values, with the labels that pandas gives to zeros."""
    if (
        not args
        or not isinstance(args[0], list | tuple | Array)
        or any(map(has_labels, leaves(args[0])))
    ):
        raise hooks.refuse_call(name_of(kind), args)
    numbers = hooks.call(np.array, args[:1], {})
    rest, kwargs = nested(hooks.real, (args[1:], kwargs))
    table = labelled(kind(np.zeros(numbers.shape, numbers.dtype), *rest, **kwargs))
    table.numbers = numbers.astype(table.dtype).reshape(table.shape)
    return table
