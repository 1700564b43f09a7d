"""Adding the entries of a sparse matrix into dense arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import INT64, DType
from plaingrad.library.arrays import creation
from plaingrad.library.classes.matrix import plain
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, require, value_of


def add_at(array: Array, index: tuple[Any, ...], term: Any) -> None:
    region = array.region
    for k in index:
        region = region.row(value_of(k, INT64))
    total = value_of(term, array.dtype)
    ops.accumulate(region, total if index else ops.sum_over(total, range(len(total.shape))))


def dense_factor(other: Any) -> Array:
    dense = as_array(plain(other))
    if not dense.ndim:
        raise ValueError("Scalar operands are not allowed, use '*' instead")
    if dense.ndim > 2:
        raise unsupported("the product of a sparse matrix and an array of more than two axes")
    return dense


def times_dense(entries: Any, shape: tuple[Any, Any], dtype: DType, x: Array) -> Array:
    require(shape[1] == x.shape[0], ValueError, "matmul: dimension mismatch")
    out: Array = creation.zeros((shape[0], *x.shape[1:]), np.result_type(dtype, x.dtype))
    entries(
        lambda i, j, value: add_at(out, (i,), (value * x[j].T).T if x.ndim > 1 else value * x[j])
    )
    return out
