"""What a call becomes: replaced from the library, interpreted, made now, or refused."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import itertools
from collections.abc import Callable
from types import (
    MethodDescriptorType,
    MethodType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from plaingrad.errors import CannotCompileError
from plaingrad.library import values
from plaingrad.library.arrays import creation
from plaingrad.library.classes.labelled import Pandas
from plaingrad.library.delegation import delegate, is_delegable
from plaingrad.library.registry import (
    Proxy,
    Replacement,
    name_of,
    replacement_for,
    unsupported,
)
from plaingrad.library.tracers import Tracer, type_name
from plaingrad.stage.control import flow
from plaingrad.stage.forms.arrays import View
from plaingrad.stage.objects import attributes, messages
from plaingrad.stage.objects.classes import initialise_dataclass, instantiate, own_maker
from plaingrad.stage.operations.containers import call_method, is_container_method
from plaingrad.stage.operations.for_loops import MOST_UNROLLED
from plaingrad.stage.operations.gathering import to_list
from plaingrad.stage.operations.handing import for_the_library, hand_over
from plaingrad.stage.operations.sequences import Cursor, items_of
from plaingrad.stage.operations.subscripts import member_of
from plaingrad.stage.state.context import staging
from plaingrad.stage.state.frames import Closure
from plaingrad.stage.values.choices import Choice, Optional, force
from plaingrad.stage.values.constants import Opaque, is_table_of_text
from plaingrad.stage.values.instances import (
    Model,
    is_derived_container,
    is_named_tuple,
    is_plain_class,
)
from plaingrad.stage.values.modelling import MODELS, Native, is_model_function
from plaingrad.stage.values.natives import adopt, call_native, is_plain, is_pure
from plaingrad.stage.values.references import growing

FINITE_ITERTOOLS = (
    *(itertools.product, itertools.zip_longest),
    *(itertools.combinations, itertools.combinations_with_replacement, itertools.permutations),
)
# Above so many results, those are left to loops.
MOST_LISTED = 64

# Filled in by `intrinsics`, whose functions make calls in their turn.
INTRINSICS: dict[Any, Callable[..., Any]] = {}


def call(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if type(function) is Choice:
        return flow.among(function, lambda option: call(option, args, kwargs))
    if isinstance(function, Closure | Native):
        return function(*args, **kwargs)
    if is_model_function(function):
        return staging().outside.library_function(function)(*args, **kwargs)
    if isinstance(function, MethodDescriptorType | WrapperDescriptorType) and args:
        name = function.__name__
        return flow.among(args[0], lambda x: call(_bound(function, x, name), args[1:], kwargs))
    if isinstance(function.__self__ if isinstance(function, MethodType) else function, Proxy):
        function = Replacement(name_of(function), function)
    if isinstance(function, MethodType) and (
        isinstance(function.__func__, Closure) or not replacement_for(function)
    ):
        return call(function.__func__, (function.__self__, *args), kwargs)
    if type(function) is functools.partial:
        return call(function.func, (*function.args, *args), function.keywords | kwargs)
    if isinstance(function, Opaque):
        raise unsupported(f"a call of {name_of(function.thing)}")
    if method := attributes.special(function, "__call__"):
        return method(*args, **kwargs)
    if _is_users_class(function):
        return instantiate(function, args, kwargs)
    if not callable(function) or isinstance(function, Tracer):
        raise TypeError(f"'{type_name(values.python_type(function))}' object is not callable")
    if is_container_method(function):
        return call_method(function, args, kwargs)
    if not isinstance(function, Replacement) and function in MODELS:
        return _call_model(function, args, kwargs)
    if _is_dataclass_initialiser(function, args):
        return initialise_dataclass(function, *args, **kwargs)
    if isinstance(function, enum.EnumMeta) and len(args) == 1 and not is_plain(args):
        return member_of(function, *args)
    if _only_holds_its_arguments(function):
        return _call_holder(function, args, kwargs)
    return _call_case_by_case(function, args, kwargs)


def _call_holder(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    is_tuple = isinstance(function, type) and is_named_tuple(function)
    held = args if is_tuple or function is functools.partial else list(map(force, args))
    if function.__name__ == "_make":
        held[1] = to_list(held[1], len(held[0]._fields))
    return adopt(function(*held, **kwargs))


def _call_case_by_case(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Only what is staged can take an argument that is undecided until run time."""

    def with_these(*given: Any) -> Any:
        named = dict(zip(kwargs, given[len(args) :], strict=True))
        return _call_known(function, list(given[: len(args)]), named)

    replacement = function if isinstance(function, Replacement) else replacement_for(function)
    if replacement and replacement.staged:
        return with_these(*args, *kwargs.values())
    unsure = [name for name, x in kwargs.items() if type(x) is Optional and x.absent is None]
    if not unsure:
        return flow.spread([*args, *kwargs.values()], with_these)
    return flow.cases(kwargs[unsure[0]], lambda x: call(function, args, kwargs | {unsure[0]: x}))


def _is_users_class(function: Any) -> bool:
    is_class = isinstance(function, type) and not replacement_for(function)
    if is_class and is_named_tuple(function):
        return own_maker(function) is not None
    return is_class and (is_plain_class(function) or is_derived_container(function))


def _bound(descriptor: Any, owner: Any, name: str) -> Any:
    """For `dict.get(table, key)` and the like."""
    is_real = isinstance(owner, descriptor.__objclass__) and not isinstance(owner, Model)
    return (
        descriptor.__get__(owner)
        if is_real or descriptor.__objclass__ is object
        else attributes.get_attribute(owner, name)
    )


def _is_dataclass_initialiser(function: Any, args: Any) -> bool:
    is_candidate = inspect.isfunction(function) and function.__name__ == "__init__"
    return is_candidate and bool(args) and dataclasses.is_dataclass(args[0])


def _listed_now(function: Any, args: Any, kwargs: dict[str, Any]) -> list[Any] | None:
    """The results of `product` and the like, unless they are better left to loops."""
    are_known = all(
        isinstance(x, int | list | tuple | range | str) and not growing(x) for x in args
    )
    if function not in FINITE_ITERTOOLS or not are_known or not is_plain(kwargs):
        return None
    most = MOST_LISTED if all(isinstance(x, int | range) for x in args) else MOST_UNROLLED
    found = list(itertools.islice(function(*args, **kwargs), most + 1))
    return found if len(found) <= most else None


def _call_model(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if (found := _listed_now(function, args, kwargs)) is not None:
        return Cursor(items_of(found))
    is_pure_too = function.__name__.startswith("bisect") or function.__module__ == "statistics"
    if is_pure_too and is_plain((args, kwargs)):
        return call_native(function, args, kwargs)
    model = MODELS[function]
    if is_model_function(model):
        Replacement(name_of(function), model).require_supported(args, kwargs)
    return call(model, args, kwargs)


def _call_known(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, Replacement):
        return _call_replacement(function, args, kwargs)
    if function in INTRINSICS:
        return INTRINSICS[function](*args, **kwargs)
    return call_library(function, args, kwargs)


def call_library(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, type) and issubclass(function, BaseException):
        return messages.pending_error(function, *args, **kwargs)
    dtype = kwargs.get("dtype", args[1] if len(args) > 1 else None)
    if dtype is object and len(args) + len(kwargs) == 2 and (object, function) in MODELS:
        return call(MODELS[object, function], args[:1], {})
    replacement = replacement_for(function)
    if (
        is_plain((args, kwargs))
        and is_pure(function)
        and not (replacement and _makes_many(replacement) and not _holds_text(args))
    ):
        try:
            return call_native(function, args, kwargs)
        except CannotCompileError:
            if not replacement:
                raise
    long, model = args and growing(args[0]), MODELS.get((list, function))
    if long and model and (function is np.dstack or not isinstance(long.shelf.form, View)):
        Replacement(name_of(function), model).require_supported(args, kwargs)
        return call(model, args, kwargs)
    if replacement:
        return _call_replacement(replacement, args, kwargs)
    if is_delegable(function):
        return adopt(delegate(function, list(map(for_the_library, args)), kwargs))
    raise unsupported(
        f"a call of {name_of(function)}",
        "If its result does not depend on what is differentiated, compute it outside the "
        "function and pass it in.",
    )


def _call_replacement(replacement: Replacement, args: Any, kwargs: dict[str, Any]) -> Any:
    tables = [x for x in (*args, *kwargs.values()) if isinstance(x, Pandas)]
    if tables and not isinstance(getattr(replacement.function, "__self__", None), Pandas):
        run = functools.partial(_run_replacement, replacement)
        return adopt(tables[0].dispatch(replacement.original, run, args, kwargs))
    return _run_replacement(replacement, *args, **kwargs)


def _run_replacement(replacement: Replacement, /, *args: Any, **kwargs: Any) -> Any:
    if not replacement.staged:
        return adopt(hand_over(replacement, args, kwargs))
    replacement.require_supported(args, kwargs)
    return staging().outside.library_function(replacement.function)(*args, **kwargs)


def _makes_many(replacement: Replacement) -> bool:
    """Whether a few known arguments may ask for any number of elements."""
    function = getattr(replacement.function, "func", replacement.function)
    return inspect.getmodule(function) is creation or inspect.isgeneratorfunction(function)


def _holds_text(thing: Any) -> bool:
    """Whether it is the contents of an array of strings, and not the name of a dtype."""
    while isinstance(thing, list | tuple) and thing and isinstance(thing[0], list | tuple):
        thing = thing[0]
        if thing and isinstance(thing[0], str):
            return True
    return isinstance(thing, list | tuple) and bool(thing) and is_table_of_text(thing[0])


def _only_holds_its_arguments(function: Any) -> bool:
    if isinstance(function, type):
        is_holder = function in (slice, functools.partial)
        return is_holder or is_named_tuple(function) or issubclass(function, enum.Enum)
    module: str = getattr(function, "__globals__", {}).get("__name__", "")
    return module == "collections" or module.startswith("namedtuple_")
