"""Matrix products, norms and polynomials."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import BOOL, FLOAT64, INT64
from plaingrad.library import views
from plaingrad.library.broadcasting import broadcast_shapes, c_or_unknown, same, value_as
from plaingrad.library.creation import asarray
from plaingrad.library.reductions import squared_magnitude
from plaingrad.library.registry import implements, method, unsupported
from plaingrad.library.ufuncs import apply, conjugate, deliver
from plaingrad.library.values import (
    as_array,
    axes_of,
    cast,
    integer,
    is_integer,
    known_index,
    product,
    result_type,
    shape_of,
)


@implements(np.matmul)
def matmul(x1: Any, x2: Any, /, out: Any = None) -> Any:
    a, b = as_array(x1), as_array(x2)
    if not a.ndim or not b.ndim:
        raise ValueError("matmul: Input operand does not have enough dimensions")
    dtype = result_type(a, b)
    if out is not None and not np.can_cast(dtype, out.dtype, "same_kind"):
        raise TypeError(f"Cannot cast ufunc 'matmul' output from {dtype!r} to {out.dtype!r}")
    left, right = (a[None] if a.ndim == 1 else a), (b[:, None] if b.ndim == 1 else b)
    (rows, inner), (depth, columns) = left.region.shape[-2:], right.region.shape[-2:]
    message = "matmul: mismatch in the core dimension of operand 1 (size {} is different from {})"
    ops.check(same(depth, inner), ValueError, message, depth, inner)
    inner = depth if isinstance(depth, int) else inner
    if a.ndim > 2 and b.ndim == 2 and out is None and views.is_contiguous(a):
        # One large product, so that the cotangent of b is not made once for each batch.
        stacked = a.reshape(integer(product(a.region.shape[:-1])), a.shape[-1])
        return matmul(stacked, b).reshape(*a.shape[:-1], b.shape[-1])
    batch = broadcast_shapes(left.region.shape[:-2], right.region.shape[:-2])
    working = INT64 if dtype == BOOL else dtype
    value = ops.matmul(
        value_as(left, (*batch, rows, inner), working),
        value_as(right, (*batch, inner, columns), working),
        zero_wins=False,
    )
    kept = [*range(len(batch)), *[len(batch)][: a.ndim - 1], *[len(batch) + 1][: b.ndim - 1]]
    return deliver(cast(ops.permute(value, kept), dtype), out, c_or_unknown(a, b) if batch else ())


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_array(a), as_array(b)
    if is_integer(axes):
        count = known_index(axes, "a number of axes")
        axes = range(-count, 0), range(count)
    mine, theirs = axes_of(axes[0], a.ndim), axes_of(axes[1], b.ndim)
    ops.check(len(mine) == len(theirs), ValueError, "shape-mismatch for sum")
    for i, j in zip(mine, theirs, strict=True):
        ops.check(same(a.region.shape[i], b.region.shape[j]), ValueError, "shape-mismatch for sum")
    free_a = [axis for axis in range(a.ndim) if axis not in mine]
    free_b = [axis for axis in range(b.ndim) if axis not in theirs]
    left, right = [a.region.shape[k] for k in free_a], [b.region.shape[k] for k in free_b]
    rows, inner, columns = (
        integer(product(dims)) for dims in (left, [a.region.shape[k] for k in mine], right)
    )
    flat_a = views.rearranged(a, [*free_a, *mine]).copy().reshape(rows, inner)
    flat_b = views.rearranged(b, [*theirs, *free_b]).copy().reshape(inner, columns)
    return matmul(flat_a, flat_b).reshape([integer(dim) for dim in left + right])


@implements(np.dot)
@method("dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    if not shape_of(a) or not shape_of(b):
        return apply(np.multiply, as_array(a), as_array(b), out=out)
    if len(shape_of(b)) <= 2 or len(shape_of(a)) == 1:
        return matmul(a, b, out)
    return apply(np.positive, tensordot(a, b, (-1, -2)), out=out)


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    return tensordot(a, b, (-1, -1))[()] if shape_of(a) and shape_of(b) else dot(a, b)


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return matmul(conjugate(views.flatten(a)), views.flatten(b))


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    return apply(np.multiply, views.flatten(a)[:, None], views.flatten(b), out=out)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_array(x)
    x = asarray(x, FLOAT64) if x.dtype.kind in "biu" else x
    axes = axes_of(axis, x.ndim)
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        raise ValueError("Improper number of dimensions to norm.")
    options = {"axis": axes, "keepdims": keepdims}
    if ord is None or ord in (("fro", "f") if len(axes) == 2 else (2,)):
        return np.sqrt(squared_magnitude(x).sum(**options))
    size = abs(x)
    if len(axes) == 2:
        if ord not in (1, -1, np.inf, -np.inf):
            raise unsupported(f"the matrix norm of order {ord!r}")
        sums = size.sum(axis=axes[abs(ord) != 1], keepdims=True)
        return sums.max(**options) if ord > 0 else sums.min(**options)
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    if abs(ord) == np.inf:
        return size.max(**options, initial=0) if ord > 0 else size.min(**options)
    if ord == 0:
        return (size != 0).astype(size.dtype).sum(**options)
    return (size**ord).sum(**options) ** (1 / ord)


@implements(np.polyval, staged=True)
def polyval(p: Any, x: Any) -> Any:
    x = np.asarray(x)
    total = np.zeros_like(x)[()]
    for coefficient in np.asarray(p):
        total = total * x + coefficient
    return total


@implements(np.polynomial.polynomial.polyval, staged=True)
def power_series(x: Any, c: Any, tensor: bool = True) -> Any:
    c = np.array(c, ndmin=1) * 1.0
    if isinstance(x, list | tuple):
        x = np.asarray(x)
    if tensor and isinstance(x, np.ndarray):
        c = c.reshape(c.shape + (1,) * x.ndim)
    total = c[-1] + x * 0
    for coefficient in c[-2::-1]:
        total = coefficient + total * x
    return total
