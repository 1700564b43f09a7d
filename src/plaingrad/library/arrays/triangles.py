"""Diagonals and triangles of matrices, and their indices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import Shape
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.creation import empty, zeros
from plaingrad.library.arrays.indexing import setitem
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.arrays.taking import nonzero
from plaingrad.library.broadcasting import require_shape
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    as_index,
    cast,
    known_index,
    new_array,
    shape_of,
    supported,
)


def _band(rows: Any, columns: Any, k: Any, test: Any, dtype: Any) -> Array:
    shape = empty((rows, rows if columns is None else columns), bool).region.shape
    chosen = test(ops.positions(shape, 1) - ops.positions(shape, 0), as_index(k))
    return new_array(cast(chosen, supported(dtype)))


@implements(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    return _band(N, M, k, ops.equal, dtype)


@implements(np.identity)
def identity(n: Any, dtype: Any = None) -> Array:
    return eye(n, dtype=dtype)


@implements(np.tri)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    return _band(N, M, k, ops.less_equal, dtype)


def _lower(m: Array, k: Any) -> Array:
    return tri(m.shape[max(m.ndim - 2, 0)], m.shape[-1], k, bool)


@implements(np.tril)
def tril(m: Any, k: Any = 0) -> Any:
    m = as_array(m)
    return choose(_lower(m, k), m, m.dtype.type(0))


@implements(np.triu)
def triu(m: Any, k: Any = 0) -> Any:
    m = as_array(m)
    return choose(_lower(m, k - 1), m.dtype.type(0), m)


@implements(np.diag)
def diag(v: Any, k: Any = 0) -> Array:
    v = as_array(v)
    if v.ndim == 2:
        return views.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    side = v.shape[0] + abs(k)
    square = zeros((side, side), v.dtype)
    setitem(views.diagonal_view(square, k), ..., v)
    return square


@implements(np.diagflat)
def diagflat(v: Any, k: int = 0) -> Array:
    return diag(reshaping.flatten(v), k)


@implements(np.diag_indices)
def diag_indices(n: Any, ndim: Any = 2) -> tuple[Array, ...]:
    return (arange(n),) * known_index(ndim, "a number of dimensions")


def require_equal_sides(shape: Shape) -> None:
    require_shape(shape, shape[:1] * len(shape), "All dimensions of input must be of equal length")


@implements(np.diag_indices_from)
def diag_indices_from(arr: Any) -> tuple[Array, ...]:
    if arr.ndim < 2:
        raise ValueError("input array must be at least 2-d")
    require_equal_sides(shape_of(arr))
    return diag_indices(arr.shape[0], arr.ndim)


def _triangle(native: Callable[..., Any], n: Any, k: Any, m: Any) -> tuple[Array, ...]:
    if all(isinstance(x, int | None) for x in (n, k, m)):
        # Their number is then known too.
        return tuple(map(as_array, native(n, k, m)))
    return nonzero(tri(n, m, k, bool) if native is np.tril_indices else ~tri(n, m, k - 1, bool))


def _register_triangle(by_size: Callable[..., Any], by_example: Callable[..., Any]) -> None:
    implements(by_size)(lambda n, k=0, m=None: _triangle(by_size, n, k, m))

    @implements(by_example)
    def like(arr: Any, k: Any = 0) -> tuple[Array, ...]:
        if arr.ndim != 2:
            raise ValueError("input array must be 2-d")
        return _triangle(by_size, arr.shape[0], k, arr.shape[1])


_register_triangle(np.tril_indices, np.tril_indices_from)
_register_triangle(np.triu_indices, np.triu_indices_from)
