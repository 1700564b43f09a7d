"""Splitting an array into views."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from plaingrad.library.arrays import inquiries, views
from plaingrad.library.arrays.indexing import along, getitem
from plaingrad.library.registry import implements
from plaingrad.library.values import as_array, axis_of, is_integer, known_index, require


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    a = as_array(ary)
    axis = axis_of(axis, a.ndim)
    if is_integer(indices_or_sections):
        count = known_index(indices_or_sections, "a number of sections")
        if count <= 0:
            raise ValueError("number sections must be larger than 0.")
        each, extra = divmod(a.shape[axis], count)
        cuts = [k * each + k - (k - extra) * (k > extra) for k in range(1, count)]
    else:
        cuts = list(indices_or_sections)
    spans = zip([None, *cuts], [*cuts, None], strict=True)
    return [getitem(a, along(axis, slice(*span))) for span in spans]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    if is_integer(indices_or_sections):
        is_even = inquiries.size(ary, axis) % indices_or_sections == 0
        require(is_even, ValueError, "array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


def _split_along(axis: int, fewest: int, /, ary: Any, indices_or_sections: Any) -> list[Any]:
    a = as_array(ary)
    if a.ndim < fewest:
        raise ValueError(f"this split only works on arrays of {fewest} or more dimensions")
    return split(a, indices_or_sections, min(axis, a.ndim - 1))


implements(np.vsplit)(partial(_split_along, 0, 2))
implements(np.hsplit)(partial(_split_along, 1, 1))
implements(np.dsplit)(partial(_split_along, 2, 3))
implements(np.unstack)(lambda x, /, *, axis=0: tuple(views.moveaxis(x, axis, 0)))
