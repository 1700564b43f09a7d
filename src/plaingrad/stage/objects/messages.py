"""Text that holds run-time values: what is printed, warned of and raised."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, MappingView
from functools import partial
from typing import Any, NoReturn

from plaingrad.library.effects import perform
from plaingrad.library.registry import one, unsupported
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import python_type
from plaingrad.stage.control import flow
from plaingrad.stage.control.exceptions import throw
from plaingrad.stage.objects.attributes import MEMBERS, get_attribute, special
from plaingrad.stage.objects.exports import exported
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import Closure
from plaingrad.stage.state.slots import CONTAINERS
from plaingrad.stage.values.choices import Choice, Optional
from plaingrad.stage.values.constants import Stream
from plaingrad.stage.values.instances import blank, is_plain_instance
from plaingrad.stage.values.modelling import Native
from plaingrad.stage.values.natives import call_by_name, is_plain
from plaingrad.stage.values.texts import PendingError, Text

CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


def formatted(value: Any, conversion: int, spec: str) -> str:
    return format(CONVERSIONS[conversion](value) if conversion in CONVERSIONS else value, spec)


class _Printed:
    """An object whose own methods have already turned it into text."""

    def __init__(self, as_repr: str, as_str: str) -> None:
        self.as_repr, self.as_str = as_repr, as_str

    def __repr__(self) -> str:
        return self.as_repr

    def __str__(self) -> str:
        return self.as_str


def _dataclass_text(name: str, *fields: Any) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in fields)})"


def _shown_object(thing: Any) -> Any:
    kind = type(thing)
    if own := special(thing, "__repr__"):
        as_repr = own()
    elif dataclasses.is_dataclass(kind) and kind.__repr__ is not object.__repr__:
        names = [field.name for field in dataclasses.fields(kind) if field.repr]
        fields = [(name, get_attribute(thing, name)) for name in names]
        as_repr = text(_dataclass_text, kind.__qualname__, *fields)
    else:
        as_repr = f"<{kind.__module__}.{kind.__qualname__} object at {id(thing):#x}>"
    if special(thing, "__format__"):
        raise unsupported(f"turning a {kind.__name__}, which has its own __format__, into text")
    own = special(thing, "__str__")
    return Text(_Printed, (as_repr, own() if own else as_repr))


def shown(thing: Any) -> Any:
    """What never changes, and at run time becomes the thing as it is now."""
    if isinstance(thing, Array):
        return thing.copy()
    if type(thing) is Choice:
        return Choice(thing.index, shown(thing.options))
    if type(thing) is Optional:
        return Optional(thing.present, thing.absent, shown(thing.value))
    if isinstance(thing, tuple):
        return tuple.__new__(type(thing), map(shown, thing))
    if isinstance(thing, Scalar | Text):
        return thing
    if isinstance(thing, Stream):
        return Text(Stream.find, (thing.name,))
    if found := exported(thing):
        return Text(found[1], shown(tuple(found[0])))
    if type(thing) in CONTAINERS:
        return Text(
            type(thing), (shown(tuple(thing.items() if isinstance(thing, dict) else thing)),)
        )
    if isinstance(thing, MappingView):
        name = type(thing).__name__.rpartition("_")[2]
        return Text(operator.methodcaller(name), (shown(dict(thing.mapping)),))  # type: ignore[attr-defined]
    if is_plain_instance(thing):
        return _shown_object(thing)
    if not is_plain(thing):
        raise unsupported(f"turning {one(python_type(thing))} into text")
    return thing


def text(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, now if that can be."""
    choices = [x for x in args if type(x) is Choice]
    if len(choices) == 1 and is_plain([x.options if type(x) is Choice else x for x in args]):
        return flow.spread(args, partial(text, function, **kwargs))
    deferred = Text(function, shown(args), shown(tuple(kwargs.items())))
    return deferred if deferred.tracers else deferred()


def say(function: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    perform(Text(function, shown(args), shown(tuple(kwargs.items()))))


def pending_error(kind: type[BaseException], /, *args: Any, **kwargs: Any) -> PendingError:
    return PendingError(kind, shown(args), shown(tuple(kwargs.items())))


def raise_at_run_time(error: Any) -> NoReturn:
    def raise_one(error: Any) -> NoReturn:
        if isinstance(error, type) and issubclass(error, BaseException):
            error = pending_error(error)
        if not isinstance(error, PendingError):
            raise unsupported("raising an exception that was made outside the function")
        throw(error)

    flow.among(error, raise_one)
    raise AssertionError("every path has raised")


STRING_METHODS = {
    *("center", "expandtabs", "format", "ljust", "lower", "lstrip", "replace", "rjust", "rstrip"),
    *("strip", "upper", "zfill"),
}


def _text_member(thing: Text, name: str) -> Any:
    if name not in STRING_METHODS:
        raise unsupported(f"`{name}` of text that holds a run-time value")
    return Native(partial(text, call_by_name, thing, name))


def _error_member(error: PendingError, name: str) -> Any:
    kind, (args, kwargs) = error.python_type, error.parts
    initialise = staging().outside.class_attribute(kind, "__init__")
    if name == "__class__" or (name == "args" and not isinstance(initialise, Closure)):
        return kind if name == "__class__" else args
    if not isinstance(initialise, Closure) or hasattr(BaseException, name):
        raise unsupported(f"the attribute `{name}` of an exception")
    instance = heap().adopt(blank(kind))
    initialise(instance, *args, **dict(kwargs))
    return get_attribute(instance, name)


MEMBERS |= {Text: _text_member, PendingError: _error_member}
