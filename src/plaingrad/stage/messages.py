"""Text that holds run-time values: what is printed, warned of and raised."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from plaingrad import ir
from plaingrad.library.effects import Deferred, perform
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import python_type, value_of
from plaingrad.stage import flow
from plaingrad.stage.context import heap
from plaingrad.stage.natives import is_plain

CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


def formatted(value: Any, conversion: int, spec: str) -> str:
    return format(CONVERSIONS[conversion](value) if conversion in CONVERSIONS else value, spec)


class Text(Deferred):
    """A string that is not known until run time. It can only be shown."""

    def _unknown(self, *args: Any) -> NoReturn:
        raise unsupported("text that holds a run-time value, except to print or raise it")

    __bool__ = __eq__ = __hash__ = __str__ = __repr__ = __len__ = __iter__ = _unknown
    __float__ = __getitem__ = __getattr__ = _unknown


def _shown(thing: Any) -> Any:
    """An array is shown as it is now, and not as it will be."""
    if isinstance(thing, Array):
        return thing.copy()
    if isinstance(thing, dict):
        return {key: _shown(item) for key, item in thing.items()}
    if isinstance(thing, tuple):
        return tuple.__new__(type(thing), map(_shown, thing))
    if isinstance(thing, list):
        return list(map(_shown, thing))
    if not isinstance(thing, Scalar | Text) and not is_plain(thing):
        raise unsupported(f"turning a {python_type(thing).__name__} into text")
    return thing


def text(function: Callable[..., str], /, *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, now if that can be."""
    deferred = Text(function, *_shown((args, kwargs)))
    return heap().adopt(deferred) if deferred.tracers else deferred()


def say(function: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    perform(Deferred(function, *_shown((args, kwargs))))


def warn(message: Any, category: Any = None, stacklevel: int = 1) -> None:
    position = ir.current().position
    for _ in range(stacklevel - 1):
        position = position and (position.caller or position)
    place = (position.file, position.line) if position else ("", 0)
    registry: dict[Any, Any] = {}  # so that "once for each place" holds

    def issue(message: Any) -> None:
        warnings.warn_explicit(message, category or UserWarning, *place, registry=registry)

    say(issue, message)


class PendingError(Text):
    """An exception, which is made when it is raised."""


def pending_error(kind: type[BaseException], /, *args: Any, **kwargs: Any) -> PendingError:
    error: PendingError = heap().adopt(PendingError(kind, *_shown((args, kwargs))))
    return error


def raise_at_run_time(error: Any) -> NoReturn:
    if isinstance(error, type) and issubclass(error, BaseException):
        error = pending_error(error)
    if not isinstance(error, PendingError):
        raise unsupported("raising an exception that was made outside the function")

    def throw(exception: BaseException) -> NoReturn:
        raise exception

    name = error.function.__name__
    if all(isinstance(tracer, Scalar) for tracer in error.tracers):
        flow.fail(error, name, map(value_of, error.tracers))
    perform(Deferred(throw, [error]))
    flow.fail(AssertionError, name)
