"""What a call becomes: replaced from the library, interpreted, made now, or refused."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import itertools
import operator
from collections.abc import Callable
from types import BuiltinFunctionType, MethodType, MethodWrapperType
from typing import Any

from plaingrad.interface import constant
from plaingrad.library import creation, values
from plaingrad.library.registry import (
    Proxy,
    Replacement,
    name_of,
    replacement_for,
    unsupported,
)
from plaingrad.library.tracers import Tracer
from plaingrad.stage import attributes, flow, iteration, messages, subscripts
from plaingrad.stage.choices import Choice, Optional, force, present
from plaingrad.stage.constants import Opaque
from plaingrad.stage.context import heap, staging
from plaingrad.stage.frames import Closure
from plaingrad.stage.heap import Contents
from plaingrad.stage.instances import blank, is_named_tuple, is_plain_class, is_plain_instance
from plaingrad.stage.iteration import to_list
from plaingrad.stage.lists import growing
from plaingrad.stage.natives import adopt, call_native, is_plain, is_pure
from plaingrad.stage.sequences import Cursor, items_of

READ_ONLY_METHODS = {"copy", "count", "get", "index", "items", "keys", "values"}
ITERATING_METHODS = {"extend", "update", "join", "union", "intersection", "difference"}
FINITE_ITERTOOLS = (
    *(itertools.product, itertools.zip_longest),
    *(itertools.combinations, itertools.combinations_with_replacement, itertools.permutations),
)


# Filled in by `intrinsics`, whose functions make calls in their turn.
INTRINSICS: dict[Any, Callable[..., Any]] = {}


def call(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if type(function) is Choice:
        return flow.among(function, lambda option: call(option, args, kwargs))
    if isinstance(function, Closure):
        return function(*args, **kwargs)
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
    if isinstance(function, type) and is_plain_class(function) and not replacement_for(function):
        return instantiate(function, args, kwargs)
    if not callable(function) or isinstance(function, Tracer):
        raise TypeError(f"'{values.python_type(function).__name__}' object is not callable")
    if _is_container_method(function):
        return _call_container_method(function, args, kwargs)
    args, kwargs = [force(x) for x in args], {name: force(x) for name, x in kwargs.items()}
    if isinstance(function, Replacement):
        return _call_replacement(function, args, kwargs)
    if function in INTRINSICS:
        return INTRINSICS[function](*args, **kwargs)
    return call_library(function, args, kwargs)


def call_library(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, type) and issubclass(function, BaseException):
        return messages.pending_error(function, *args, **kwargs)
    replacement = replacement_for(function)
    if (
        is_plain((args, kwargs))
        and is_pure(function)
        and not (replacement and _makes_many(replacement))
    ):
        return call_native(function, args, kwargs)
    if replacement:
        return _call_replacement(replacement, args, kwargs)
    if _only_holds_its_arguments(function):
        return adopt(function(*args, **kwargs))
    if function in FINITE_ITERTOOLS:
        listed = [x if isinstance(x, int) else to_list(x) for x in args]
        found = list(itertools.islice(function(*listed, **kwargs), iteration.MOST_UNROLLED + 1))
        if len(found) <= iteration.MOST_UNROLLED:
            return Cursor(items_of(found))
    raise unsupported(
        f"a call of {name_of(function)}",
        "If its result does not depend on what is differentiated, compute it outside the "
        "function and pass it in.",
    )


def _for_the_library(thing: Any) -> Any:
    if long := growing(thing):
        return long.as_array()
    is_nest = type(thing) in (list, tuple) and any(growing(x) or type(x) is Optional for x in thing)
    return type(thing)(_for_the_library(present(x)) for x in thing) if is_nest else thing


def _call_replacement(replacement: Replacement, args: Any, kwargs: dict[str, Any]) -> Any:
    if not replacement.staged:
        args = list(map(_for_the_library, args))
        return adopt(replacement(*args, **kwargs))
    replacement.require_supported(args, kwargs)
    return staging().outside.library_function(replacement.function)(*args, **kwargs)


def _makes_many(replacement: Replacement) -> bool:
    """Whether a few known arguments may ask for any number of elements."""
    function = getattr(replacement.function, "func", replacement.function)
    return inspect.getmodule(function) is creation or inspect.isgeneratorfunction(function)


def _only_holds_its_arguments(function: Any) -> bool:
    if isinstance(function, type):
        is_holder = function in (slice, functools.partial, operator.itemgetter)
        return is_holder or is_named_tuple(function) or issubclass(function, enum.Enum)
    return getattr(function, "__globals__", {}).get("__name__") == "collections"


def _is_container_method(function: Any) -> bool:
    is_builtin = isinstance(function, BuiltinFunctionType | MethodWrapperType)
    return is_builtin and (
        isinstance(function.__self__, list | dict | set | tuple | str)
        or is_plain_instance(function.__self__)
    )


def _call_container_method(method: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    owner, name = method.__self__, method.__name__
    if isinstance(owner, dict) and name == "get":
        return subscripts.look_up(owner, args[0], owner.__getitem__, lambda key: [*args, None][1])
    if is_plain_instance(owner):
        if name == "__setattr__":
            return attributes.store_attribute(owner, *args)
        if name != "__init__":
            raise unsupported(f"a call of {name_of(method)}")
    if type(owner) is list and name in ("append", "extend"):
        return getattr(iteration, name)(owner, *args, **kwargs)
    if long := growing(owner):
        if name not in ("pop", "copy") or args:
            raise unsupported(f"list.{name} of a list whose length is known only at run time")
        return long.pop() if name == "pop" else long.part(slice(None))
    if name == "format":
        return messages.text(method, *args, **kwargs)
    if name == "sort":
        args, kwargs, method = (
            [slice(None), INTRINSICS[sorted](owner, **kwargs)],
            {},
            owner.__setitem__,
        )
    if name in ITERATING_METHODS:
        args = [x if isinstance(x, dict) else to_list(x) for x in args]
    if isinstance(owner, list | dict | set) and name not in READ_ONLY_METHODS:
        heap().before_change(Contents(owner))
    return call_native(method, args, kwargs)


def instantiate(kind: type, args: Any, kwargs: dict[str, Any]) -> Any:
    outside = staging().outside
    is_ordinary = isinstance(outside.class_attribute(kind, "__new__"), BuiltinFunctionType)
    if not is_ordinary or type(kind).__call__ is not type.__call__:
        raise unsupported(f"making a {kind.__name__}, which has its own __new__ or metaclass")
    instance = heap().adopt(blank(kind))
    initialise = outside.class_attribute(kind, "__init__")
    if isinstance(initialise, Closure):
        initialise(instance, *args, **kwargs)
    elif dataclasses.is_dataclass(kind):
        _initialise_dataclass(
            instance, inspect.signature(initialise).bind(instance, *args, **kwargs)
        )
    elif inspect.isfunction(initialise):
        raise unsupported(f"making a {kind.__name__}, whose __init__ has no source")
    else:
        initialise(instance, *args, **kwargs)
    return instance


def _initialise_dataclass(instance: Any, bound: inspect.BoundArguments) -> None:
    outside, given = staging().outside, bound.arguments
    fields = dataclasses.fields(instance)
    if set(list(bound.signature.parameters)[1:]) - {field.name for field in fields}:
        raise unsupported("a dataclass with an InitVar")
    for field in fields:
        if field.name in given:
            value = given[field.name]
        elif field.default is not dataclasses.MISSING:
            value = outside.mirror(constant(field).then("attribute", "default"), field.default)
        elif field.default_factory is not dataclasses.MISSING:
            source = constant(field).then("attribute", "default_factory")
            value = call(outside.mirror(source, field.default_factory), (), {})
        else:
            continue
        attributes.store_attribute(instance, field.name, value)
    if finish := attributes.special(instance, "__post_init__"):
        finish()
