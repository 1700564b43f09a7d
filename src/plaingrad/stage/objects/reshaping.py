"""`array.shape = shape`, which changes the array itself under all of its names."""

from __future__ import annotations

from typing import Any

from plaingrad.analysis import is_handle
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.stage.control import paths
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import Scope, Variable
from plaingrad.stage.state.slots import Attribute, attribute_names
from plaingrad.stage.values.choices import Choice, Optional
from plaingrad.stage.values.instances import is_plain_instance


def reshaped_in_place(array: Array, shape: Any) -> Array:
    """What to bind to the array's only name, which has been unbound."""
    state = staging()
    needed = paths.needs()
    is_callers = id(array) in state.outside.origins and not state.outside.variables
    held = tuple(x for thing in heap().things() for x in _contents(thing, needed))
    if is_callers or is_handle(array.region.buffer) or _holds(held, array):
        raise unsupported("setting the shape of an array that has other names", "Use reshape.")
    view: Array = array.reshape(shape)
    if view.region.buffer is not array.region.buffer:
        raise unsupported("setting the shape of an array that is not dense", "Use reshape.")
    return view


def _contents(thing: Any, needed: paths.Needs) -> Any:
    if isinstance(thing, Scope):
        return [
            x
            for name, x in thing.values.items()
            if not paths.is_dead(Variable(thing, name), needed)
        ]
    if isinstance(thing, list | dict):
        return thing.values() if isinstance(thing, dict) else thing
    names = attribute_names(thing) if is_plain_instance(thing) else ()
    return [Attribute(thing, name).get() for name in names]


def _holds(thing: Any, array: Array) -> bool:
    if type(thing) is Optional:
        return _holds(thing.value, array)
    items = thing.options if type(thing) is Choice else thing
    return any(_holds(x, array) for x in items) if isinstance(items, tuple) else thing is array
