"""Counting into bins. The counts have a slope in the weights, and the edges in the range."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, INT64, DType, Value
from plaingrad.library.arrays import reshaping
from plaingrad.library.arrays.creation import array, as_vector, asarray, zeros
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.broadcasting import require_shape
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.ordering.searching import searchsorted
from plaingrad.library.ordering.sorting import places
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    as_index,
    integer,
    is_integer,
    require,
    result_type,
    shape_of,
    value_of,
)


def _tally(bins: Value, weights: Any, length: Any, dtype: DType) -> Array:
    """`bins` must be known to lie below `length`."""
    totals = zeros(length, dtype)
    if weights is not None:
        weights = Array(weights.region._replace(shape=bins.shape), None)
    amounts = ir.const(1, dtype) if weights is None else value_of(weights, dtype)
    ops.accumulate(places(totals.region, bins), amounts)
    return totals


def _matching(weights: Any, a: Array, message: str) -> Array | None:
    if weights is None:
        return None
    found = as_array(weights)
    require_shape(found.region.shape, a.region.shape, message)
    return reshaping.flatten(found)


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Array:
    x = as_vector(x)
    weights = _matching(weights, x, "The weights and list don't have the same length.")
    if x.dtype.kind not in "biu":
        raise TypeError(f"Cannot cast array data from {x.dtype!r} to {INT64!r}")
    if weights is not None and weights.dtype.kind == "c":
        raise TypeError(f"Cannot cast array data from {weights.dtype!r} to {FLOAT64!r}")
    bins, least = value_of(x, INT64), as_index(minlength)
    ops.check(least >= 0, ValueError, "'minlength' must not be negative")
    ops.check(~ops.any_of(bins < 0), ValueError, "'list' argument must have no negative elements")
    length = ops.maximum(ops.reduce(bins, op=ops.maximum, axes=(0,)), least - 1) + 1
    if weights is not None:
        cause = "NumPy gives integers for the weighted np.bincount of nothing"
        ops.give_up_unless(ops.less(0, bins.shape[0]), cause)
    return _tally(bins, weights, integer(length), INT64 if weights is None else FLOAT64)


def _outer_edges(a: Array, span: Any) -> tuple[Any, Any]:
    if span is None:
        lowest, highest = (ops.identity(op, a.dtype).data for op in (ops.maximum, ops.minimum))
        first = choose(a.size > 0, a.min(initial=highest), 0)
        last = choose(a.size > 0, a.max(initial=lowest), 1)
    else:
        first, last = span
        message = "max must be larger than min in range parameter."
        ops.check(~value_of(first > last), ValueError, message)
    is_finite = np.isfinite(first) & np.isfinite(last)
    require(is_finite, ValueError, "the range of a histogram is not finite")
    return first, last


def _even_edges(first: Any, last: Any, count: Any) -> Any:
    ops.check(as_index(count) > 0, ValueError, "`bins` must be positive, when an integer")
    dtype = result_type(first, last, 1.0)
    first, last = asarray(first, dtype), asarray(last, dtype)
    margin = (first == last).astype(dtype) / 2
    first, last, count = first - margin, last + margin, integer(as_index(count))
    # abs stops the product from fusing with the sum, which could move an edge past a sample on it.
    edges = first + abs(arange(count + 1, dtype=dtype) * ((last - first) / count))
    edges[-1] = last
    return edges


def _given_edges(bins: Any) -> Array:
    if isinstance(bins, str):
        raise unsupported(f"bins={bins!r}", "Give the number of bins, or their edges.")
    edges = as_array(bins)
    if not edges.ndim:
        raise TypeError("`bins` must be an integer, a string, or an array")
    if edges.ndim > 1:
        raise ValueError("`bins` must be 1d, when an array")
    message = "`bins` must increase monotonically, when an array"
    ops.check(~value_of((edges[:-1] > edges[1:]).any()), ValueError, message)
    ops.give_up_unless(ops.less(0, edges.region.shape[0]), "a histogram has no edges")
    return edges


def _samples(a: Any) -> Array:
    a = reshaping.flatten(a)
    if a.dtype.kind == "c":
        raise unsupported("a histogram of complex numbers")
    return asarray(a, np.uint8) if a.dtype.kind == "b" else a


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    _matching(weights, as_array(a), "weights should have the same shape as a.")
    if not is_integer(bins):
        return _given_edges(bins)
    a = _samples(a)
    first, last = _outer_edges(a, range)
    dtype = result_type(first, last, a)
    edges = asarray(_even_edges(first, last, bins), dtype if dtype.kind == "f" else FLOAT64)
    message = "Too many bins for data range. Cannot create {} finite-sized bins."
    ops.check(value_of((edges[:-1] < edges[1:]).all()), ValueError, message, as_index(bins))
    return edges


def _bin_of(samples: Array, edges: Array) -> Value:
    """Bins count from 1, with one more at each end for outliers. The last edge is inside."""
    return value_of(searchsorted(edges, samples, "right") - (samples == edges[-1:]))


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    weights = _matching(weights, as_array(a), "weights should have the same shape as a.")
    dtype = INT64 if weights is None else weights.dtype
    if dtype.kind == "b":
        raise unsupported("a histogram with boolean weights")
    edges = histogram_bin_edges(a, bins, range)
    working = np.result_type(dtype, FLOAT64) if ir.is_inexact(dtype) else dtype
    totals = _tally(_bin_of(_samples(a), edges), weights, edges.size + 1, working)
    counts = totals[1:-1].astype(dtype)
    if density:
        counts = counts / asarray(np.diff(edges), FLOAT64) / counts.sum()
    return counts, edges


def _coordinates(sample: Any) -> list[Array]:
    rows = sample.T if isinstance(sample, Array) and sample.ndim == 2 else array(sample, ndmin=2)
    if rows.ndim != 2:
        raise ValueError("too many values to unpack (expected 2)")
    return [_samples(row) for row in rows]


@implements(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, list[Any]]:
    coordinates = _coordinates(sample)
    rank = len(coordinates)
    bins = [bins] * rank if is_integer(bins) else list(bins)
    spans = [None] * rank if range is None else list(range)
    if len(bins) != rank:
        raise ValueError("The dimension of bins must be equal to the dimension of the sample x.")
    if len(spans) != rank:
        raise ValueError("range argument must have one entry per dimension")
    weights = _matching(weights, coordinates[0], "The weights and list don't have the same length.")
    if weights is not None and weights.dtype.kind == "c":
        raise TypeError(f"Cannot cast array data from {weights.dtype!r} to {FLOAT64!r}")
    edges = [
        _even_edges(*_outer_edges(x, span), count) if is_integer(count) else _given_edges(count)
        for x, count, span in zip(coordinates, bins, spans, strict=True)
    ]
    cell, cells = ir.as_value(0), 1
    for x, each in zip(coordinates, edges, strict=True):
        cell, cells = cell * (each.region.shape[0] + 1) + _bin_of(x, each), cells * (each.size + 1)
    totals = _tally(cell, weights, cells, FLOAT64).reshape([each.size + 1 for each in edges])
    counts = totals[(slice(1, -1),) * rank]
    if density:
        counts = counts / counts.sum()
        for axis, each in enumerate(edges):
            counts = counts / np.diff(each)[(..., *[None] * (rank - axis - 1))]
    return counts, edges


@implements(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, ...]:
    if not is_integer(bins):
        count = shape_of(bins)[0] if isinstance(bins, Array) else len(bins)
        if not isinstance(count, int):
            ops.give_up_unless(count > 2, "the bins of np.histogram2d are a pair only at run time")
        if count not in (1, 2):
            bins = [as_array(bins)] * 2
    counts, edges = histogramdd([x, y], bins, range, density, weights)
    return counts, *edges
