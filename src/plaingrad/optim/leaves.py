"""Arithmetic on one leaf of a nest, which may be a number, an array or a structured array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


def parts_of(leaf: Any) -> list[Any]:
    """Its arrays of floats: the leaf itself, or its fields."""
    array = np.asarray(leaf)
    if array.dtype.names is None:
        return [array] if array.dtype.kind in "fc" else []
    return [part for name in array.dtype.names for part in parts_of(array[name])]


def like(leaf: Any, array: Any) -> Any:
    """The array as a number, if the leaf is one."""
    if isinstance(leaf, np.ndarray):
        return array
    return array[()] if isinstance(leaf, np.generic) else array.item()


def on_reals(function: Callable[..., Any], arrays: list[Any]) -> list[Any]:
    """Applies a function of real vectors, which gives a new one for each of them but the last.

    The arrays have one shape. The results have the first one's dtype.
    """
    first, dtype = arrays[0], arrays[0].dtype
    if dtype.names is not None:
        results = [array.copy() for array in arrays[:-1]]
        for name in dtype.names:
            if parts_of(first[name]):
                parts = on_reals(function, [array[name] for array in arrays])
                for result, part in zip(results, parts, strict=True):
                    result[name] = part
        return results
    vectors = [array.astype(dtype, copy=False).ravel() for array in arrays]
    if dtype.kind == "c":
        found = [x.view(dtype) for x in function(*[x.view(first.real.dtype) for x in vectors])]
    else:
        found = function(*vectors)
    return [vector.reshape(first.shape) for vector in found]
