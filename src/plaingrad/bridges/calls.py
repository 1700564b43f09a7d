"""What `to_torch` and `to_jax` return, and how a call's nests become lists of arrays."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import plaingrad as pg
from plaingrad.bridges.operations import Arrays, Function, Mode, wrapping
from plaingrad.nests import is_nest, items_at, placed, search
from plaingrad.transforms.transformed import Decorated

INERT = (type(None), str, bytes, enum.Enum)  # results that cannot hide a derivative


class Bridge(Decorated):
    def __init__(self, f: Function, mode: Mode, *options: Any) -> None:
        pg.jit(f, mode=mode)  # for its checks of the two
        super().__init__(f, f, mode, *options)
        self.f, self.mode = f, mode
        self.name: str = getattr(f, "__name__", type(f).__name__)
        self.has_passed_trials = False

    def is_own(self, thing: Any) -> bool:
        """Whether it is an array of the framework's."""
        raise NotImplementedError

    def stray_result(self, thing: Any) -> Exception:
        kind = f"ndarray of {thing.dtype}" if type(thing) is np.ndarray else type(thing).__name__
        return TypeError(
            f"{self.name} returns a value of the type {kind}. It must compute with NumPy on its "
            "arguments, and return a nest of numbers and plain arrays of numbers."
        )

    def begin(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Call, list[Any]]:
        """The call, and its operands."""
        places, operands = search((args, kwargs), self.is_own)
        return Call(self, places, placed([None] * len(operands), places, (args, kwargs))), operands


class Call:
    """The arguments without the framework's arrays, and, once known, the result without its own."""

    def __init__(self, bridge: Bridge, places: Any, arguments: Any) -> None:
        self.bridge, self.places, self.arguments = bridge, places, arguments
        self.function = _of_operands(bridge.f, places, arguments)
        self._outline: tuple[Any, Any] | None = None

    def results_in(self, returned: Any) -> Arrays:
        return [np.asarray(x) for x in self.outline(returned, _is_number)]

    def outline(self, result: Any, is_leaf: Callable[[Any], bool]) -> list[Any]:
        """Gives its leaves, and notes its structure."""
        name = self.bridge.name
        places, leaves = search(
            result, lambda x: is_leaf(x) or self.bridge.is_own(x) or _is_stray(x)
        )
        for stray in [x for x in leaves if not is_leaf(x)]:
            raise self.bridge.stray_result(stray)
        if not leaves:
            raise TypeError(f"{name} returns no number or array. Is a `return` missing?")
        if self._outline is None:
            self._outline = places, placed([None] * len(leaves), places, result)
        elif places != self._outline[0]:
            raise TypeError(
                f"the result of {name} has another structure than the one that was stated for it, "
                "or that it had before"
            )
        return list(items_at(self._outline[0], result))

    def listing(self, function: Function) -> Function:
        """`function` gives a nest like the result, and this gives its leaves."""
        assert self._outline is not None
        places = self._outline[0]
        return wrapping(function, lambda *operands: items_at(places, function(*operands)))

    def as_result(self, leaves: Sequence[Any]) -> Any:
        assert self._outline is not None
        return placed(leaves, *self._outline)


def _is_number(thing: Any) -> bool:
    if type(thing) is np.ndarray:
        return thing.dtype.kind in "biufc"
    return isinstance(thing, int | float | complex | np.number | np.bool_)


def _is_stray(thing: Any) -> bool:
    return not (is_nest(thing) or isinstance(thing, INERT))


def _of_operands(f: Function, places: Any, arguments: Any) -> Function:
    def call(*operands: Any) -> Any:
        # The compiler drops each copy that `f` does not write to. A seed has to be a scalar.
        own = [x.copy() if x.ndim or x.dtype.kind in "fc" else x[()] for x in operands]
        args, kwargs = placed(own, places, arguments)
        return f(*args, **kwargs)

    return wrapping(f, call)
