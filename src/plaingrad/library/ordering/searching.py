"""Finding places in sorted arrays, and interpolating between them."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, INT64, Value
from plaingrad.library.arrays.creation import as_vector, asarray
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.broadcasting import same
from plaingrad.library.ordering.sorting import argsort, gather, precedes
from plaingrad.library.registry import implements, method, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    cast,
    require,
    result,
    result_type,
    shape_of,
    value_of,
)


def bisect(table: Array, keys: Value, right: bool) -> Value:
    """How many entries of a sorted table come before each key, or if `right` not after it.

    Every key takes the same number of steps, so there is no branch to mispredict.
    """

    def halve(_: Value, low: Value, choices: Value) -> list[Value]:
        half = choices >> 1
        entry = cast(gather(table, low + (half - 1)), keys.dtype)
        is_passed = ~precedes(keys, entry) if right else precedes(entry, keys)
        return [choices - half > 1, ops.where(is_passed, low + half, low), choices - half]

    choices = ir.as_value(table.region.shape[0] + 1)
    return ir.loop(64, choices > 1, [ops.full(keys.shape, 0, INT64), choices], halve)[1]


def _keys(table: Array, keys: Any) -> Value:
    keys = as_array(keys)
    dtype = result_type(table, keys)
    if dtype.kind == "c":
        raise unsupported("a search among complex numbers")
    return value_of(keys, dtype)


@implements(np.searchsorted)
@method("searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    if side not in ("left", "right"):
        raise ValueError(f"search side must be 'left' or 'right' (got {side!r})")
    table = as_vector(a)
    if sorter is not None:
        sorter = as_vector(sorter)
        if sorter.dtype.kind not in "iu":
            raise TypeError("sorter must only contain integers")
        fits = same(sorter.region.shape[0], table.region.shape[0])
        ops.check(fits, ValueError, "sorter.size must equal a.size")
        is_inside = ((sorter >= 0) & (sorter < table.size)).all()
        require(is_inside, ValueError, "Sorter index out of range.")
        table = table[sorter]
    return result(bisect(table, _keys(table, v), side == "right"))


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins = as_vector(bins)
    if as_array(x).dtype.kind == "c":
        raise TypeError("x may not be complex")
    rises, falls = (bins[1:] > bins[:-1]).any(), (bins[1:] < bins[:-1]).any()
    message = "bins must be monotonically increasing or decreasing"
    ops.check(~value_of(rises & falls), ValueError, message)
    found = searchsorted(bins[:: 1 - 2 * falls], x, "left" if right else "right")
    return result(ops.where(value_of(falls), value_of(bins.size - found), value_of(found)))


@implements(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = as_array(x), as_vector(xp), as_vector(fp)
    if "c" in (x.dtype.kind, xp.dtype.kind):
        raise TypeError("Cannot cast array data from a complex dtype to dtype('float64')")
    if shape_of(0 if left is None else left) or shape_of(0 if right is None else right):
        raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    x, xp, count = asarray(x, FLOAT64), asarray(xp, FLOAT64), xp.region.shape[0]
    ops.check(same(count, fp.region.shape[0]), ValueError, "fp and xp are not of the same length.")
    ops.check(count > 0, ValueError, "array of sample points is empty")
    if period is not None:
        require(period != 0, ValueError, "period must be a non-zero value")
        x, (xp, fp), left, right = x % abs(period), _wrapped(xp, fp, abs(period)), None, None
    at = value_of(x)
    passed = bisect(xp, at, right=True)
    if fp.dtype.kind != "c":
        return result(_between_knots(at, passed, xp, fp, left, right))
    parts = [
        _between_knots(at, passed, xp, *[None if y is None else part(y) for y in (fp, left, right)])
        for part in (np.real, np.imag)
    ]
    return result(ops.make_complex(*parts))


def _wrapped(xp: Array, fp: Array, period: Any) -> tuple[Array, Array]:
    """The knots within one period, and one more beyond each end."""
    xp = xp % period
    order = argsort(xp)
    xp, fp = xp[order], fp[order]
    return concatenate([xp[-1:] - period, xp, xp[:1] + period]), concatenate([fp[-1:], fp, fp[:1]])


def _between_knots(x: Value, passed: Value, xp: Array, fp: Any, left: Any, right: Any) -> Value:
    """On a knot the value is exact, and the slope is that of the next piece, or else the last."""

    def knot(index: Value) -> tuple[Value, Value]:
        return gather(xp, index), cast(gather(fp, index), FLOAT64)

    last = ir.as_value(xp.region.shape[0] - 1)
    high = ops.minimum(ops.maximum(passed, 1), last)
    (x0, y0), (x1, y1) = knot(ops.maximum(high - 1, 0)), knot(high)
    slope, is_beyond = (y1 - y0) / (x1 - x0), passed > last
    x_near, y_near = ops.where(is_beyond, x1, x0), ops.where(is_beyond, y1, y0)
    y = slope * (x - x_near) + y_near
    # An infinite value spoils the line from one end, but perhaps not from the other.
    is_level = ops.equal(y0, y1) & (~ops.is_nan(x) | ops.equal(last, 0))
    rescued = ops.where(ops.equal(x, x_near) | is_level, y_near, slope * (x - x1) + y1)
    y = ops.where(ops.is_nan(y), rescued, y)
    y = ops.where(x > x1, y1 if right is None else value_of(right, FLOAT64), y)
    return ops.where(x < x0, y0 if left is None else value_of(left, FLOAT64), y)
