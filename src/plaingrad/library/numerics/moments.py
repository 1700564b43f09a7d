"""Averages, spreads and covariances."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, INT64
from plaingrad.library.arrays import inquiries, views
from plaingrad.library.arrays.creation import asarray, at_least, full_like
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.broadcasting import same
from plaingrad.library.elementwise.pointwise import conjugate, squared_magnitude
from plaingrad.library.elementwise.ufuncs import apply, choose, deliver
from plaingrad.library.numerics.reductions import reduce
from plaingrad.library.registry import implements, method, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    axes_of,
    cast,
    integer,
    product,
    require,
    result_type,
    shape_of,
    supported,
    value_of,
)


def _count(a: Array, axis: Any, keepdims: bool, where: Any) -> Any:
    if where is True:
        return integer(product([a.region.shape[each] for each in axes_of(axis, a.ndim)]))
    return reduce(np.add, views.broadcast_to(where, a.shape), axis, INT64, keepdims=keepdims)


def _divide(total: Any, count: Any, out: Any) -> Any:
    quotient = cast(value_of(apply(np.divide, total, count)), total.dtype)
    return deliver(quotient, out, total.ranks if isinstance(total, Array) else ())


@implements(np.mean)
@method("mean")
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    a = as_array(a)
    dtype = FLOAT64 if dtype is None and a.dtype.kind in "biu" else dtype
    total = reduce(np.add, a, axis, dtype, keepdims=keepdims, where=where)
    return _divide(total, _count(a, axis, keepdims, where), out)


@implements(np.var)
@method("var")
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    a = as_array(a)
    if correction is not None and ddof:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    centre = np.mean(a, axis, dtype, keepdims=True, where=where) if mean is None else mean
    squares = squared_magnitude(a - centre)
    total = reduce(np.add, squares, axis, dtype, keepdims=keepdims, where=where)
    freedom = _count(a, axis, keepdims, where) - (ddof if correction is None else correction)
    return _divide(total, freedom * (freedom > 0), out)


@implements(np.std)
@method("std")
def std(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    variance = var(
        a, axis, dtype, None, ddof, keepdims, where=where, mean=mean, correction=correction
    )
    return apply(np.sqrt, variance, out=out)


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    a = as_array(a)
    highest, lowest = a.max(axis, keepdims=keepdims), a.min(axis, keepdims=keepdims)
    return apply(np.subtract, highest, lowest, out=out)


def _lined_up(weights: Array, a: Array, axis: Any) -> Array:
    """Weights have either the shape of `a`, or that of the axes that are averaged over."""
    axes = axes_of(axis, a.ndim)
    shape = a.region.shape
    lengths = zip(weights.region.shape, shape, strict=False)
    is_whole = weights.ndim == a.ndim and all(same(x, y) is not False for x, y in lengths)
    covered = tuple(range(a.ndim)) if is_whole else axes
    kind, message = (
        (TypeError, "Axis must be specified when shapes of a and weights differ.")
        if axis is None
        else (
            ValueError,
            "Shape of weights must be consistent with shape of a along specified axis.",
        )
    )
    ops.check(weights.ndim == len(covered), kind, message)
    for dim, each in zip(weights.region.shape, covered, strict=True):
        if is_whole and len(axes) == a.ndim and axes != covered:
            cause = "weights for axes that are out of order have a shape known only at run time"
            ops.give_up_unless(ops.as_flag(same(dim, shape[each])), cause)
        ops.check(same(dim, shape[each]), kind, message)
    return views.rearranged(
        weights, [covered.index(k) if k in covered else None for k in range(a.ndim)]
    )


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = as_array(a)
    if weights is None:
        centre, total = mean(a, axis, keepdims=keepdims), inquiries.size(a, axis)
    else:
        weights = _lined_up(as_array(weights), a, axis)
        dtype = result_type(a, weights, *([] if ir.is_inexact(a.dtype) else [np.float64(0)]))
        total = weights.sum(axis, dtype, keepdims=keepdims)
        message = "Weights sum to zero, can't be normalized"
        require((total != 0).all(), ZeroDivisionError, message)
        centre = apply(np.multiply, a, weights, dtype=dtype).sum(axis, keepdims=keepdims) / total
    return (centre, full_like(centre, total)[()]) if returned else centre


def _variables(m: Any, name: str) -> Array:
    if len(shape_of(m)) > 2:
        raise ValueError(f"{name} has more than 2 dimensions")
    return at_least(1, m)


def _in_rows(m: Array, rowvar: bool) -> Any:
    return m[None] if m.ndim == 1 else m if rowvar else m.T


def _observation_weights(weights: Any, name: str, data: Array) -> Any:
    weights = asarray(weights, FLOAT64)
    if name == "fweights":
        is_whole = (weights == np.rint(weights)).all()
        require(is_whole, TypeError, "fweights must be integer")
    if weights.ndim != 1:
        raise RuntimeError(f"cannot handle multidimensional {name}")
    fits = same(weights.region.shape[0], data.region.shape[1])
    ops.check(fits, RuntimeError, f"incompatible numbers of samples and {name}")
    ops.check(~value_of((weights < 0).any()), ValueError, f"{name} cannot be negative")
    return weights


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    parts = [_in_rows(_variables(m, "m"), rowvar)]
    if y is not None:
        y = _variables(y, "y")
        if not rowvar and y.ndim == 2:
            cause = "np.cov with rowvar=False takes a y of one row for one variable"
            ops.give_up_unless(~ops.equal(y.region.shape[0], 1), cause, "Pass y as a vector.")
        parts.append(_in_rows(y, rowvar))
    dtype = result_type(*parts, np.float64(0)) if dtype is None else supported(dtype)
    if not ir.is_inexact(dtype):
        raise unsupported(f"np.cov with dtype={dtype}")
    data = concatenate(parts, dtype=dtype)
    ddof = int(not bias) if ddof is None else ddof
    require(ddof % 1 == 0, ValueError, "ddof must be integer")
    weights = None if fweights is None else _observation_weights(fweights, "fweights", data)
    trust = 1.0 if aweights is None else _observation_weights(aweights, "aweights", data)
    if aweights is not None:
        weights = trust if weights is None else weights * trust
    data -= average(data, 1, weights, keepdims=True)
    if weights is None:
        freedom, weighted = data.shape[1] - ddof, data
    else:
        freedom = weights.sum() - ddof * (weights * trust).sum() / weights.sum()
        weighted = data * weights
    products = data @ conjugate(weighted).T
    products *= apply(np.divide, 1, choose(freedom > 0, freedom, 0))
    return products.squeeze()


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviation = np.sqrt(c.diagonal().real)
    c = c / deviation[:, None] / deviation
    for part in (c.real, c.imag) if c.dtype.kind == "c" else (c,):
        part[...] = choose(abs(part) > 1, np.sign(part), part)
    return c
