"""Context managers. Each is a generator, which the `with` statement runs around its body."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from plaingrad.stage.values.instances import Model
from plaingrad.stage.values.modelling import models, refuse


class Managed(Model):
    python_type = contextlib.AbstractContextManager

    def __init__(self, steps: Any) -> None:
        self.steps = steps


def entered(manager: Any) -> Iterator[Any]:
    """For a manager whose `__exit__` never returns anything true."""
    value = manager.__enter__()
    try:
        yield value
    except BaseException as error:
        manager.__exit__(type(error), error, None)
        raise
    else:
        manager.__exit__(None, None, None)


def entered_and_guarded(manager: Any) -> Iterator[Any]:
    value = manager.__enter__()
    try:
        yield value
    except BaseException as error:
        if not manager.__exit__(type(error), error, None):
            raise
    else:
        manager.__exit__(None, None, None)


@models(contextlib.contextmanager)
def contextmanager(func: Any) -> Any:
    return lambda *args, **kwargs: Managed(func(*args, **kwargs))


@models(contextlib.nullcontext)
def nullcontext(enter_result: Any = None) -> Any:
    return Managed(value for value in [enter_result])


@models(contextlib.suppress)
def suppress(*exceptions: Any) -> Any:
    def steps() -> Iterator[None]:
        try:  # noqa: SIM105
            yield
        except exceptions:
            pass

    return Managed(steps())


@models(np.errstate)
def errstate(**actions: Any) -> Any:
    """Compiled code never warns of floating-point errors, so silencing them changes nothing."""
    if any(action not in ("ignore", "warn", None) for action in actions.values()):
        refuse("np.errstate that does more than ignore or warn")
    return nullcontext()
