"""One array from a run-time number of arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad.stage.values.modelling import give_up_unless, models


def stacked(items: Any) -> Any:
    """`np.array(items)`."""
    give_up_unless(len(items) > 0, "an empty list stands where rows are expected")
    first = np.asarray(items[0])
    whole = np.empty((len(items), *first.shape), first.dtype)
    for k, item in enumerate(items):
        row = np.asarray(item)
        give_up_unless(row.dtype == whole.dtype, "the rows in a list have unlike dtypes")
        give_up_unless(row.shape == first.shape, "the rows in a list have unlike shapes")
        whole[k] = row
    return whole


@models((list, np.hstack))
def side_by_side(arrays: Any) -> Any:
    arrays = [np.atleast_1d(array) for array in arrays]
    return concatenated(arrays, min(arrays[0].ndim - 1, 1))


@models((list, np.vstack))
def one_above_another(arrays: Any) -> Any:
    return concatenated([np.atleast_2d(array) for array in arrays])


@models((list, np.column_stack))
def as_columns(arrays: Any) -> Any:
    arrays = [np.atleast_1d(array) for array in arrays]
    return concatenated([x[:, None] if x.ndim == 1 else x for x in arrays], 1)


@models((list, np.dstack))
def in_depth(arrays: Any) -> Any:
    return concatenated([np.atleast_3d(array) for array in arrays], 2)


@models((list, np.concatenate))
def concatenated(arrays: Any, axis: int = 0) -> Any:
    """`np.concatenate`, for a run-time number of arrays of unlike lengths."""
    arrays = [np.asarray(array) for array in arrays]
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    shape = list(arrays[0].shape)
    shape[axis] = sum(array.shape[axis] for array in arrays)
    whole, start = np.empty(shape, arrays[0].dtype), 0
    for array in arrays:
        part = whole.swapaxes(0, axis)[start : start + array.shape[axis]].swapaxes(0, axis)
        if part.shape != array.shape:
            raise ValueError("all the dimensions except for the concatenation axis must match")
        give_up_unless(array.dtype == whole.dtype, "the arrays in a list have unlike dtypes")
        part[...] = array
        start += array.shape[axis]
    return whole
