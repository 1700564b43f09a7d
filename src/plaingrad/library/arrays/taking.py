"""Taking elements by their indices, and finding the indices of those that are true."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad.ir import INT64
from plaingrad.library.arrays import reshaping
from plaingrad.library.arrays.creation import asarray
from plaingrad.library.arrays.indexing import along, getitem
from plaingrad.library.arrays.positions import true_positions
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.elementwise.ufuncs import deliver
from plaingrad.library.registry import implements, method
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, require_castable, value_of


@implements(np.take)
@method("take")
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    a, axis = reshaping.with_axis(a, axis)
    picked = getitem(a, along(axis, confined(indices, a.shape[axis], mode)))
    if out is not None:
        return deliver(value_of(picked), out)
    return picked.copy() if isinstance(picked, Array) else picked


def confined(indices: Any, length: Any, mode: str) -> Array:
    """Integers, brought within `length` unless the mode is to raise."""
    if isinstance(indices, Array):
        require_castable(indices.dtype, INT64, "same_kind")
    found = asarray(indices, INT64)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    if mode == "raise":
        return found
    return as_array(found % length if mode == "wrap" else found.clip(0, length - 1))


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    a, axis = reshaping.with_axis(arr, axis)
    return getitem(a, grid_with(a, as_array(indices), axis))


def grid_with(a: Array, indices: Array, axis: int) -> tuple[Any, ...]:
    """The index that takes `indices` along one axis, and every position along the others."""
    if indices.ndim != a.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(
        indices if k == axis else arange(dim)[(..., *[None] * (a.ndim - k - 1))]
        for k, dim in enumerate(a.shape)
    )


@implements(np.nonzero)
@method("nonzero")
def nonzero(a: Any) -> tuple[Array, ...]:
    a = as_array(a)
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return tuple(true_positions(a))


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> Array:
    return nonzero(reshaping.flatten(a))[0]
