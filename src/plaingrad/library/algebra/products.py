"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import BOOL, INT64
from plaingrad.library import installed
from plaingrad.library.algebra.einsum import contract
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.creation import at_least
from plaingrad.library.arrays.joining import stack
from plaingrad.library.broadcasting import broadcast_shapes, c_or_unknown, either, same, value_as
from plaingrad.library.elementwise.pointwise import conjugate
from plaingrad.library.elementwise.ufuncs import apply, deliver
from plaingrad.library.registry import implements, method
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    axes_of,
    cast,
    integer,
    is_integer,
    known_index,
    product,
    result,
    result_type,
    shape_of,
    shape_text,
    value_of,
)


@implements(np.matmul, np.linalg.matmul)
def matmul(x1: Any, x2: Any, /, out: Any = None) -> Any:
    a, b = as_array(x1), as_array(x2)
    if not a.ndim or not b.ndim:
        raise ValueError("matmul: Input operand does not have enough dimensions")
    dtype = result_type(a, b)
    if out is not None and not np.can_cast(dtype, out.dtype, "same_kind"):
        raise TypeError(f"Cannot cast ufunc 'matmul' output from {dtype!r} to {out.dtype!r}")
    left, right = (a[None] if a.ndim == 1 else a), (b[:, None] if b.ndim == 1 else b)
    (rows, inner), (depth, columns) = left.region.shape[-2:], right.region.shape[-2:]
    message = (
        "matmul: Input operand 1 has a mismatch in its core dimension 0, with gufunc signature "
        "(n?,k),(k,m?)->(n?,m?) (size {} is different from {})"
    )
    ops.check(same(depth, inner), ValueError, message, depth, inner)
    inner = depth if isinstance(depth, int) else inner
    if a.ndim > 2 and b.ndim == 2 and out is None and reshaping.is_contiguous(a):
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


@implements(np.tensordot, np.linalg.tensordot)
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
    left, right = shape_of(a), shape_of(b)
    axis = max(len(right) - 2, 0)
    message = (
        f"shapes {shape_text(left)} and {shape_text(right)} not aligned: "
        f"{{}} (dim {len(left) - 1}) != {{}} (dim {axis})"
    )
    lengths = left[-1], right[axis]
    ops.check(same(*lengths[::-1]), ValueError, message, *left, *right, *lengths)
    if len(shape_of(b)) <= 2 or len(shape_of(a)) == 1:
        return matmul(a, b, out)
    return deliver(value_of(tensordot(a, b, (-1, -2))), out)


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    return tensordot(a, b, (-1, -1))[()] if shape_of(a) and shape_of(b) else dot(a, b)


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return matmul(conjugate(reshaping.flatten(a)), reshaping.flatten(b))


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    return apply(np.multiply, reshaping.flatten(a)[:, None], reshaping.flatten(b), out=out)


@implements(np.linalg.outer)
def outer_of_vectors(x1: Any, x2: Any, /) -> Any:
    if len(shape_of(x1)) != 1 or len(shape_of(x2)) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return outer(x1, x2)


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, out: Any = None, *, axis: Any = -1) -> Any:
    a, b = views.moveaxis(x1, axis, -1), views.moveaxis(x2, axis, -1)
    lengths = a.region.shape[-1], b.region.shape[-1]
    message = "vecdot: mismatch in the core dimension (size {} is different from {})"
    ops.check(same(*lengths), ValueError, message, *lengths)
    terms = conjugate(a) * b
    return terms.sum(axis=-1, dtype=terms.dtype, out=out)


def _matrix(x: Any) -> Array:
    if len(shape_of(x)) < 2:
        raise ValueError("Input operand does not have enough dimensions")
    return as_array(x)


@implements(np.matvec)
def matvec(x1: Any, x2: Any, /, out: Any = None) -> Any:
    column = as_array(x2)[..., :, None]
    return deliver(value_of(matmul(_matrix(x1), column)[..., 0]), out, c_or_unknown(x1, x2))


@implements(np.vecmat)
def vecmat(x1: Any, x2: Any, /, out: Any = None) -> Any:
    return matvec(_matrix(x2).mT, conjugate(as_array(x1)), out)


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    rank = max(len(shape_of(a)), len(shape_of(b)))
    a, b = (at_least(rank, x) for x in (a, b))
    coarse = views.rearranged(a, [each for axis in range(rank) for each in (axis, None)])
    fine = views.rearranged(b, [each for axis in range(rank) for each in (None, axis)])
    blocks = result(value_of(coarse * fine))
    return (
        blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)]) if rank else blocks
    )


def _components(x: Any, axis: Any) -> list[Any]:
    vectors = views.moveaxis(x, axis, 0)
    count = vectors.region.shape[0]
    if installed.cross_takes_planar_vectors():
        message = "incompatible dimensions for cross product (dimension must be 2 or 3)"
        ops.check(either(same(count, 2), same(count, 3)), ValueError, message)
    else:
        message = "Both input arrays must be (arrays of) 3-dimensional vectors"
        ops.check(same(count, 3), ValueError, message)
    if not isinstance(count, int):
        ops.give_up_unless(ops.equal(count, 3), "np.cross met vectors of 2 only at run time")
    return [vectors[k] for k in range(2 if count == 2 else 3)]


@implements(np.cross)
def cross(
    a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    u, v = _components(a, axisa), _components(b, axisb)
    if len(u) == len(v) == 2:
        return as_array(u[0] * v[1] - u[1] * v[0])
    u, v = [*u, 0], [*v, 0]
    parts = [u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return views.moveaxis(result(value_of(stack(parts, -1))), -1, axisc)


@implements(np.linalg.cross)
def cross_in_space(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    if len(_components(x1, axis)) != 3 or len(_components(x2, axis)) != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return cross(x1, x2, axis=axis)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    factors = [as_array(x) for x in arrays]
    if len(factors) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(factors) == 2:
        return dot(factors[0], factors[1], out)
    last = len(factors) - 1
    if any(x.ndim != 2 and (x.ndim != 1 or 0 < k < last) for k, x in enumerate(factors)):
        raise np.linalg.LinAlgError("Array must be two-dimensional")
    for left, right in itertools.pairwise(factors):
        agree = same(left.region.shape[-1], right.region.shape[0])
        ops.check(agree, ValueError, "shapes of the factors are not aligned")
    labels = [[k, k + 1] for k in range(len(factors))]
    ends = [0][: factors[0].ndim - 1] + [last + 1][: factors[-1].ndim - 1]
    labels[0], labels[-1] = labels[0][-factors[0].ndim :], labels[-1][: factors[-1].ndim]
    return deliver(contract(factors, labels, ends, result_type(*factors)), out)


implements(np.linalg.matrix_transpose)(views.matrix_transpose)


@implements(np.linalg.diagonal)
def diagonal(x: Any, /, *, offset: Any = 0) -> Any:
    return views.diagonal(x, offset, -2, -1)


@implements(np.linalg.trace)
def trace(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    return diagonal(x, offset=offset).sum(axis=-1, dtype=dtype)
