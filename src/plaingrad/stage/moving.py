"""The arrays of one call live in one place. What only the host can do gets copies of them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from plaingrad.analysis import Buffers
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Function
from plaingrad.placement import Place, Residual, place_of
from plaingrad.stage.outside import Outside
from plaingrad.stage.sharing import first_write
from plaingrad.stage.trees import item_of, rebuilder


def require_one_place(outside: Outside) -> None:
    """NumPy's arrays may be among the function's own constants, which are then sent along."""
    arrays = outside.arrays.imported
    first = next((x.input for x in arrays if x.input.place), None)
    for array in arrays if first else ():
        assert first is not None
        input, path = array.input, array.input.source.ancestry()
        is_given = path[-1].step in ("argument", "keyword") and all(x.step != "call" for x in path)
        if input.place != first.place and (input.place or (is_given and input.shape)):
            raise TypeError(
                f"{input.source} is on {input.place or 'the host'}, but {first.source} is on "
                f"{first.place}. Move one of them, so that all the arrays of a call are together."
            )


def require_no_host_writes(function: Function, outside: Outside) -> None:
    """For a transform whose writes reach the caller, as they could not from a device."""
    buffers, place = Buffers(function), outside.interface.place
    for array in outside.arrays.imported if place else ():
        if array.input.place is None and buffers.is_written(array.actual.buffer):
            raise CannotCompileError(
                f"cannot compile a write to {array.input.source}, which is on the host, in a "
                f"function that runs on {place}",
                "Move that array to the device.",
                first_write(buffers, array),
            )


def to_host(nest: Any) -> tuple[Any, Place | None]:
    """Also gives the place from which anything came."""
    places: list[Place] = []

    def brought(thing: Any) -> Any:
        if type(thing) is Residual or not (place := place_of(thing)):
            return thing
        places.append(place)
        return place.to_host(thing)

    return _changed(nest, brought), next(iter(places), None)


def from_host(nest: Any, place: Place, kinds: Any = np.ndarray | np.generic) -> Any:
    def sent(thing: Any) -> Any:
        is_numeric = isinstance(thing, kinds) and thing.dtype.kind in "biufc"
        return place.from_host(thing) if is_numeric else thing

    return _changed(nest, sent)


def _changed(nest: Any, change: Callable[[Any], Any]) -> Any:
    """A part in which nothing changes stays the same object, and so does one that holds itself."""
    done: dict[int, Any] = {}

    def visit(thing: Any) -> Any:
        if id(thing) in done:
            return done[id(thing)]
        done[id(thing)] = thing
        if (structure := rebuilder(thing)) is None:
            done[id(thing)] = change(thing)
            return done[id(thing)]
        old = [item_of(thing, key) for key in structure[0]]
        new, make = list(map(visit, old)), structure[1]
        if any(map(operator.is_not, new, old)):
            done[id(thing)] = make(*new) if make else tuple(new)
        return done[id(thing)]

    return visit(nest)
