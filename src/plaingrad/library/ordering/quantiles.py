"""Medians and quantiles, with and without missing values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, INT64, DType, Shape, Value
from plaingrad.library.arrays import views
from plaingrad.library.arrays.indexing import copy_of
from plaingrad.library.broadcasting import c_or_unknown
from plaingrad.library.elementwise.kernels import is_nan
from plaingrad.library.elementwise.ufuncs import deliver
from plaingrad.library.ordering.sorting import ascending_order, gather
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    allocate,
    as_array,
    axes_of,
    cast,
    dtype_of,
    integer,
    is_weak,
    operand,
    product,
    python_type,
    shape_of,
    value_of,
)

# Hyndman and Fan's alpha and beta, for the methods that interpolate.
PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
ROUNDINGS = {"lower": ops.floor, "higher": ops.ceil, "nearest": ops.rint}


class Ranking:
    """The samples of each slice in order. Its values have the kept axes, and then `extra`."""

    def __init__(self, a: Array, axes: tuple[int, ...], extra: Shape, skips_nan: bool) -> None:
        kept = [axis for axis in range(a.ndim) if axis not in axes]
        batch, last = tuple(a.region.shape[axis] for axis in kept), len(kept)
        length = product([a.region.shape[axis] for axis in axes])
        # One spare element gives an empty slice something to read.
        self.rows = allocate((*batch, ir.as_dim(length + 1)), a.dtype, (), zeroed=True)
        samples = copy_of(views.rearranged(a, [*kept, *axes]))
        samples = samples.reshape(*map(integer, batch), integer(length))
        ops.write(self.rows.region._replace(shape=samples.region.shape), value_of(samples))
        self.order = allocate(self.rows.region.shape, INT64, (), zeroed=True)
        ops.write(
            self.order.region._replace(shape=samples.region.shape),
            ascending_order(value_of(samples)),
        )
        missing = ops.sum_over(cast(is_nan(value_of(samples)), INT64), [last])
        self.shape = (*batch, *extra)
        missing = ops.unreduce(missing, self.shape, range(last, len(self.shape)))
        self.count = (
            length - missing if skips_nan else ops.broadcast(ir.as_value(length), self.shape)
        )
        self.is_defined = (self.count > 0) & (ops.as_flag(skips_nan) | ops.equal(missing, 0))

    def at(self, rank: Value, dtype: DType) -> Value:
        rank = ops.maximum(ops.minimum(cast(rank, INT64), self.count - 1), 0)
        return cast(gather(self.rows, gather(self.order, rank)), dtype)

    def or_nan(self, found: Value) -> Value:
        return ops.where(self.is_defined, found, np.nan) if ir.is_inexact(found.dtype) else found


def _finish(found: Value, a: Array, axes: tuple[int, ...], keepdims: bool, out: Any) -> Any:
    """Bring the axes of the quantiles to the front."""
    kept = a.ndim - len(axes)
    extra = len(found.shape) - kept
    found = ops.permute(found, [*range(kept, kept + extra), *range(kept)])
    if keepdims:
        thin = [1 if axis in axes else dim for axis, dim in enumerate(a.region.shape)]
        found = ops.unreduce(found, (*found.shape[:extra], *thin), [extra + k for k in axes])
    return deliver(found, out, None if extra else c_or_unknown(a))


def _median(
    skips_nan: bool,
    /,
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    """`overwrite_input` only permits a write, and we make none."""
    a = as_array(a)
    axes, dtype = axes_of(axis, a.ndim), a.dtype if ir.is_inexact(a.dtype) else FLOAT64
    ranking = Ranking(a, axes, (), skips_nan)
    low, high = (ranking.at(rank >> 1, dtype) for rank in (ranking.count - 1, ranking.count))
    middle = ops.where(ops.equal(ranking.count & 1, 1), low, (low + high) / 2)
    return _finish(ranking.or_nan(middle), a, axes, keepdims, out)


implements(np.median)(partial(_median, False))
implements(np.nanmedian)(partial(_median, True))


def _between(low: Value, high: Value, share: Value) -> Value:
    """From the nearer end, so that both ends are exact."""
    share, step = cast(share, low.dtype), high - low
    return ops.where(share < 0.5, low + step * share, high - step * (1 - share))


def _estimate(method: str, at: Callable[[Value], Value], n: Value, q: Value) -> Value:
    """Products are rounded before anything is added to them, as a fused sum could tip a jump."""
    place = (n - 1) * q
    if method in ROUNDINGS:
        return at(ROUNDINGS[method](place))
    if method == "inverted_cdf":
        return at(ops.ceil(n * q) - 1)
    if method == "closest_observation":
        return at(ops.rint(n * q) - 1)
    if method == "averaged_inverted_cdf":
        low, high = ops.ceil(n * q) - 1, ops.floor(n * q)
        return _between(at(low), at(high), ops.where(low < high, ir.const(0.5), 1))
    if method == "midpoint":
        low = ops.floor(place)
        return _between(at(low), at(low + 1), ops.where(low < place, ir.const(0.5), 0))
    if method != "linear":
        alpha, beta = PLOTTING_POSITIONS[method]
        place = (n + (1 - alpha - beta)) * q + (alpha - 1)
    low = ops.floor(place)
    return _between(at(low), at(low + 1), place - low)


def _quantile(
    original: Any,
    whole: int,
    skips_nan: bool,
    /,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Any:
    a, q = as_array(a), operand(q)
    # NumPy itself knows the dtype of the result, and which methods and dtypes it refuses.
    sample = python_type(q)(0) if is_weak(q) else np.zeros([1] * len(shape_of(q)), dtype_of(q))
    dtype = original(np.zeros(2, a.dtype), sample, method=method).dtype
    if dtype_of(q).kind != "f" and whole == 1:
        if method not in ("linear", *ROUNDINGS):
            raise unsupported(f"integer quantiles by the method {method!r}", "Write 0.0 or 1.0.")
        method = "lower"
    share = value_of(q, None if dtype_of(q).kind == "f" else FLOAT64) / whole
    message = f"{'Quantiles' if whole == 1 else 'Percentiles'} must be in the range [0, {whole}]"
    ops.check(~ops.any_of(~((share >= 0) & (share <= 1))), ValueError, message)
    axes = axes_of(axis, a.ndim)
    ranking = Ranking(a, axes, share.shape, skips_nan)
    if skips_nan:
        ops.give_up_unless(ops.less(0, product(a.region.shape)), "quantiles of an empty array")
    else:
        ops.check(~ops.any_of(ranking.count < 1), IndexError, "no quantiles of an empty array")
    count, share = cast(ranking.count, share.dtype), ops.broadcast(share, ranking.shape)
    found = _estimate(method, partial(ranking.at, dtype=dtype), count, share)
    return _finish(ranking.or_nan(found), a, axes, keepdims, out)


for _original, _whole, _skips_nan in [
    (np.quantile, 1, False),
    (np.percentile, 100, False),
    (np.nanquantile, 1, True),
    (np.nanpercentile, 100, True),
]:
    implements(_original)(partial(_quantile, _original, _whole, _skips_nan))
