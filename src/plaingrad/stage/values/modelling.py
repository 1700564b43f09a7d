"""How a model is registered and called, and how it calls back into the stager."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from plaingrad import ir, ops
from plaingrad.library.registry import unsupported
from plaingrad.library.values import value_of
from plaingrad.stage.state.context import staging

F = TypeVar("F", bound=Callable[..., Any])

# By what they stand for: a function or class, a class with the name of a method or of a helper, or
# `list` or `object` with a NumPy function that is given a list of run-time length or that dtype.
MODELS: dict[Any, Any] = {}


def models(*originals: Any) -> Callable[[F], F]:
    def register(model: F) -> F:
        MODELS.update(dict.fromkeys(originals, model))
        return model

    return register


def natively(functions: dict[Any, Any]) -> None:
    """Register models that are not staged, but run as they are."""
    MODELS.update({original: Native(model) for original, model in functions.items()})


def is_model_function(function: Any) -> bool:
    return type(function) is FunctionType and function.__module__.startswith(
        "plaingrad.stage.models."
    )


class Native:
    """A function that a model calls and that runs as it is, on the stager's own values."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


@Native
def refuse(what: str) -> Any:
    raise unsupported(what)


@Native
def give_up_unless(holds: Any, cause: str) -> None:
    ops.give_up_unless(value_of(holds, ir.BOOL), cause)


@Native
def is_made_by(model: type, thing: Any) -> bool:
    """`isinstance` would see the class that the model stands for."""
    return type(thing) is model


def single(key: Any, make: Callable[[], Any]) -> Any:
    """One thing for the whole call, which is made as if at its start."""
    state, builder = staging(), ir.current()
    if key not in state.singles:
        top, known = state.outside.top, len(state.outside.top.nodes)
        with builder.inside(top), state.heap.at_the_start():
            state.singles[key] = make()
        state.lasting.update(top.nodes[known:])
    return state.singles[key]


def invoke(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make a call as staged code would."""
    return staging().outside.library_function(_invoke)(function, args, kwargs)


def _invoke(function: Any, args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)
