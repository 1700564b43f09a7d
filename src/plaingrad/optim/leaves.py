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
    """Applies an elementwise function of real arrays, which renews each of them but the last.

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
    arrays = [array.astype(dtype, copy=False) for array in arrays]
    if dtype.kind != "c":
        return [np.asarray(x) for x in function(*arrays)]
    found = function(*[array.ravel().view(first.real.dtype) for array in arrays])
    return [vector.view(dtype).reshape(first.shape) for vector in found]
