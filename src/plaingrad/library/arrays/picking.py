"""Picking among arrays, and from them, by conditions."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad.ir import BOOL
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import asarray, at_least
from plaingrad.library.arrays.grids import indices
from plaingrad.library.arrays.joining import stack
from plaingrad.library.arrays.taking import confined, flatnonzero, nonzero, take
from plaingrad.library.broadcasting import broadcast_shapes
from plaingrad.library.elementwise import ufuncs
from plaingrad.library.registry import implements, method
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    dtype_of,
    integer,
    require,
    result_type,
    shape_of,
    value_of,
)


@implements(np.where)
def where(condition: Any, /, *choices: Any) -> Any:
    if len(choices) not in (0, 2):
        raise ValueError("either both or neither of x and y should be given")
    return as_array(ufuncs.choose(condition, *choices)) if choices else nonzero(condition)


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    conditions, choices = list(condlist), list(choicelist)
    if not conditions or len(conditions) != len(choices):
        raise ValueError("select needs a choice for each condition, and at least one of them")
    if any(dtype_of(condition) != BOOL for condition in conditions):
        raise TypeError("invalid entry in condlist: should be boolean ndarray")
    chosen = asarray(default, result_type(*choices, default))
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        chosen = ufuncs.choose(condition, choice, chosen)
    return asarray(chosen, order="C")


@implements(np.choose)
@method("choose")
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    count = choices.shape[0] if isinstance(choices, Array) else len(choices)
    index = confined(a, count, mode)
    require((index >= 0) & (index < count), ValueError, "invalid entry in choice array")
    if isinstance(choices, Array):
        shape = [integer(dim) for dim in broadcast_shapes(shape_of(index), shape_of(choices)[1:])]
        table = views.broadcast_to(views.moveaxis(choices, 0, -1), [*shape, count])
        chosen = table[(*indices(shape, sparse=True), index)]
    else:
        chosen = select([index == k for k in range(count)], choices, False)
    return ufuncs.deliver(value_of(chosen), out)


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    if len(shape_of(condition)) != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, flatnonzero(condition), axis, out)


method("compress")(lambda a, condition, axis=None, out=None: compress(condition, a, axis, out))


@implements(np.extract)
def extract(condition: Any, arr: Any) -> Any:
    return take(arr, flatnonzero(condition))


@implements(np.argwhere)
def argwhere(a: Any) -> Any:
    found = stack(nonzero(at_least(1, a)))
    return found[: as_array(a).ndim].T
