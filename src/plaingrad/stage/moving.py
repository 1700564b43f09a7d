"""The arrays of one call live in one place. What only the host can do gets copies of them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad.analysis import Buffers
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Function
from plaingrad.placement import Place, Residual, place_of
from plaingrad.stage.outside.mirrors import Outside
from plaingrad.stage.outside.sharing import first_write
from plaingrad.stage.state.slots import Attribute, attribute_names
from plaingrad.stage.trees import item_of, rebuilder

Done = dict[int, tuple[Any, Any]]  # by its id, each thing and what stands for it
_OPEN = object()  # stands for one whose items are being changed
_ATOMS = frozenset([int, float, complex, bool, str, type(None)])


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


def to_host(nest: Any, done: Done | None = None) -> tuple[Any, Place | None]:
    """Also gives the place from which anything came."""
    places: list[Place] = []

    def brought(thing: Any) -> Any:
        if type(thing) is Residual or not (place := place_of(thing)):
            return thing
        places.append(place)
        return place.to_host(thing)

    return changed(nest, brought, done), next(iter(places), None)


def from_host(
    nest: Any, place: Place, kinds: Any = np.ndarray | np.generic, done: Done | None = None
) -> Any:
    def sent(thing: Any) -> Any:
        is_numeric = isinstance(thing, kinds) and thing.dtype.kind in "biufc"
        return place.from_host(thing) if is_numeric else thing

    return changed(nest, sent, done)


def call_on_host(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """It gets copies of a device's arrays and of what holds them, and its changes go back."""
    done: Done = {}
    (function, args, kwargs), place = to_host((function, args, kwargs), done)
    if place is None:
        return function(*args, **kwargs)
    pairs = [(thing, copy) for thing, copy in done.values() if copy is not thing]
    before = {id(copy): copy.tobytes() for _, copy in pairs if type(copy) is np.ndarray}
    back = partial(from_host, place=place, done={id(y): (y, x) for x, y in done.values()})
    try:
        return back(function(*args, **kwargs))
    finally:
        for thing, copy in pairs:
            if type(copy) is np.ndarray:
                if copy.tobytes() != before[id(copy)]:
                    with place.current():
                        thing[...] = place.from_host(copy)
            elif isinstance(copy, list):
                thing[:] = back(list(copy))
            elif isinstance(copy, dict):
                thing.clear()
                thing.update(back(dict(copy)))
            elif not isinstance(copy, tuple):
                for name in dict.fromkeys([*attribute_names(thing), *attribute_names(copy)]):
                    Attribute(thing, name).put(back(Attribute(copy, name).get()))


def changed(nest: Any, change: Callable[[Any], Any], done: Done | None = None) -> Any:
    """With `change` of each leaf. A part in which nothing changes stays the same object."""
    done = {} if done is None else done
    pending = [nest]
    while pending:  # and no recursion, since a linked list may be long
        thing = pending[-1]
        if (structure := None if id(thing) in done else rebuilder(thing)) is not None:
            done[id(thing)] = thing, _OPEN
            items = (item_of(thing, key) for key in structure[0])
            pending += [x for x in items if type(x) not in _ATOMS and id(x) not in done]
            continue
        pending.pop()
        if id(thing) not in done:
            done[id(thing)] = thing, change(thing)
        elif done[id(thing)][1] is _OPEN:
            done[id(thing)] = thing, _with_changed_items(thing, done)
    return done[id(nest)][1]


def _with_changed_items(thing: Any, done: Done) -> Any:
    keys, make = rebuilder(thing) or ([], None)
    old = [item_of(thing, key) for key in keys]
    found = (done.get(id(x), (x, x)) for x in old)
    new = [x if y is _OPEN else y for x, y in found]
    if not any(map(operator.is_not, new, old)):
        return thing
    return make(*new) if make else tuple(new)
