"""Distinct values and operations on sets. The lengths of their results depend on the data."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.creation import ones
from plaingrad.library.arrays.indexing import along
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.arrays.taking import flatnonzero
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.ordering.searching import bisect
from plaingrad.library.ordering.sorting import LONGEST_COUNTED, argsort, gather, inverse_order, sort
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    axes_of,
    axis_of,
    cast,
    integer,
    new_array,
    product,
    result_type,
    value_of,
)
from plaingrad.ops.ordering import order


def _groups(items: Array, equal_nan: bool) -> tuple[Array, Array]:
    """A stable order along the first axis, and whether each item in it differs from the last."""
    is_new = ones(items.shape[0], bool)
    if items.ndim == 1:
        ranking = argsort(items, stable=True)
        ordered = items[ranking]
        is_new[1:] = ordered[1:] != ordered[:-1]
        if equal_nan:
            is_new[1:] &= ~np.isnan(ordered[:-1])
        return ranking, is_new
    rows = items.copy().reshape(items.shape[0], integer(product(items.region.shape[1:])))
    ranking = new_array(order(value_of(is_new), value_of(rows.T), rule=order_of_columns))
    ordered = rows[ranking]
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    return ranking, is_new


def order_of_columns(like: Any, keys: Any) -> Any:
    return np.lexsort(keys[::-1]) if len(keys) else np.arange(len(like))


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    a = as_array(ar)
    if not sorted:
        raise unsupported("np.unique with sorted=False", "Leave that argument out.")
    items = reshaping.flatten(a) if axis is None else views.moveaxis(a, axis_of(axis, a.ndim), 0)
    ranking, is_new = _groups(items, equal_nan)
    starts = flatnonzero(is_new)
    first = ranking[starts]
    found = [items[first] if axis is None else views.moveaxis(items[first], 0, axis)]
    if return_index:
        found.append(first)
    if return_inverse:
        inverse = new_array(gather(is_new.cumsum() - 1, inverse_order(value_of(ranking))))
        found.append(inverse.reshape(a.shape) if axis is None else inverse)
    if return_counts:
        counts = -starts
        counts[:-1] += starts[1:]
        counts[-1:] += is_new.size
        found.append(counts)
    return tuple(found) if len(found) > 1 else found[0]


def _named(function: Any, **wanted: bool) -> None:
    @implements(function)
    def named(x: Any) -> Any:
        return type(function([0]))(*unique(x, equal_nan=False, **wanted))


_named(np.unique_all, return_index=True, return_inverse=True, return_counts=True)
_named(np.unique_counts, return_counts=True)
_named(np.unique_inverse, return_inverse=True)


def _listing_order(x: Any) -> Any:
    """Where to find the distinct values, in the order in which NumPy's hash table lists them."""
    ranking = np.argsort(x, stable=True)
    return np.resize(ranking[np.searchsorted(x, np.unique_values(x), sorter=ranking)], x.size)


@implements(np.unique_values)
def unique_values(x: Any) -> Any:
    x = reshaping.flatten(x)
    distinct = unique(x, equal_nan=False)
    if x.dtype.kind == "f":
        return distinct
    return x[new_array(order(value_of(x), rule=_listing_order))[: distinct.size]]


@implements(np.isin)
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Array:
    """`assume_unique` and `kind` only choose among NumPy's algorithms."""
    element, members = as_array(element), reshaping.flatten(test_elements)
    np.isin(np.zeros(1, element.dtype), np.zeros(1, members.dtype), kind=kind)  # for its errors
    dtype, count = result_type(element, members), members.region.shape[0]
    is_exact = dtype.kind != "c" and dtype.kind in (element.dtype.kind, members.dtype.kind)
    if not is_exact or (isinstance(count, int) and count <= LONGEST_COUNTED):
        found = value_of((element[..., None] == members).any(axis=-1))
    else:
        keys, table = value_of(element, dtype), sort(members)

        def look_up() -> list[ir.Value]:
            nearest = gather(table, ops.minimum(bisect(table, keys, right=False), count - 1))
            return [ops.equal(cast(nearest, dtype), keys)]

        (found,) = ir.branch(
            ops.less(0, count), look_up, lambda: [ops.full(keys.shape, False, ir.BOOL)]
        )
    return new_array(~found if invert else found)


def _distinct(x: Any, assume_unique: bool) -> Any:
    return reshaping.flatten(x) if assume_unique else unique(x)


@implements(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(concatenate([ar1, ar2], None))


@implements(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    candidates = _distinct(ar1, assume_unique)
    return candidates[isin(candidates, ar2, invert=True)]


@implements(np.intersect1d)
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    (a, in_a), (b, in_b) = (
        (x, arange(x.size)) if assume_unique else unique(x, return_index=True)
        for x in (reshaping.flatten(ar1), reshaping.flatten(ar2))
    )
    joined, origins = concatenate([a, b]), concatenate([in_a, in_b])
    ranking = argsort(joined, stable=True)
    ordered = joined[ranking]
    pairs = flatnonzero(ordered[1:] == ordered[:-1])
    if not return_indices:
        return ordered[pairs]
    return ordered[pairs], origins[ranking[pairs]], origins[ranking[pairs + 1]]


@implements(np.setxor1d)
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    ordered = sort(concatenate([_distinct(ar1, assume_unique), _distinct(ar2, assume_unique)]))
    differs = ones(ordered.size + 1, bool)
    differs[1:-1] = ordered[1:] != ordered[:-1]
    return ordered[differs[1:] & differs[:-1]]


def kept_span(is_kept: Any) -> tuple[Any, Any]:
    """The first index of a true flag and the one after the last, or `(length, 0)` for none."""
    length, index = is_kept.size, arange(is_kept.size)
    start = choose(is_kept, index, length).min(initial=length)
    return start, choose(is_kept, index + 1, 0).max(initial=0)


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> Any:
    if not isinstance(filt, Array):
        raise unsupported("np.trim_zeros of anything but an array", "Pass np.array(...).")
    trim, is_nonzero = trim.lower(), filt != 0
    if trim not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    for each in axes_of(axis, filt.ndim):
        others = tuple(k for k in range(filt.ndim) if k != each)
        start, stop = kept_span(is_nonzero.any(axis=others))
        filt = filt[along(each, slice(start if "f" in trim else 0, stop if "b" in trim else None))]
    return filt
