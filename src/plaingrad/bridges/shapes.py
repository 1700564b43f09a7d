"""The shapes and dtypes of a call's results, where only those of its operands are known."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

import plaingrad as pg
from plaingrad.bridges.calls import Call
from plaingrad.bridges.operations import isolated, wrapping

STATE_THEM = "State the shapes and dtypes of its result, with to_jax(f, result_shape_dtypes=...)."
MOST_STEPS = 3_000_000  # of Python, in a run on made-up values: some seconds


class _TooLong(BaseException):
    """No `except Exception` of the user's may take it."""


def foreseen(call: Call, types: Sequence[Any]) -> list[Any]:
    """An array like each result."""
    if call.bridge.mode != "eager":
        try:
            return _by_compiling(call, types)
        except pg.CannotCompileError:
            pass
    return _by_trying(call, [_made_up(x.shape, x.dtype) for x in types])


def _made_up(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    if dtype.kind in "biu":
        return np.ones(shape, dtype)
    return np.asarray(np.random.default_rng(0).uniform(0.25, 0.75, shape), dtype)


def _by_compiling(call: Call, types: Sequence[Any]) -> list[Any]:
    """Maps it over a batch with no members, so that it is compiled and never runs."""
    function = call.function
    batch = pg.vmap(wrapping(function, lambda _, *operands: function(*operands)))
    empty = [np.empty(0), *[np.empty((0, *x.shape), x.dtype) for x in types]]
    results = call.results_in(isolated(batch, empty, "native"))
    return [np.broadcast_to(np.zeros((), x.dtype), x.shape[1:]) for x in results]


def _by_trying(call: Call, operands: Sequence[Any]) -> list[Any]:
    cause = f"compiling {call.bridge.name} does not show the shapes of its result"
    try:
        with np.errstate(all="ignore"), _bounded():
            returned = isolated(call.function, operands, "eager")
    except _TooLong:
        raise pg.Error(f"{cause}, and on made-up values it runs for too long", STATE_THEM) from None
    except Exception as error:
        error.add_note(f"Since {cause}, it ran on made-up values. Are they at fault? {STATE_THEM}")
        raise
    return list(call.results_in(returned))


@contextmanager
def _bounded() -> Iterator[None]:
    steps, debugger = iter(range(MOST_STEPS)), sys.gettrace()

    def count(*_: Any) -> Any:
        if next(steps, None) is None:
            raise _TooLong
        return count

    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(debugger)
