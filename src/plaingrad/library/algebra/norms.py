"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.library.algebra.decompositions import svdvals
from plaingrad.library.algebra.linear_systems import (
    contents,
    inexact_type,
    square,
    stacked,
    unit_like,
)
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import asarray
from plaingrad.library.elementwise.pointwise import squared_magnitude
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.values import as_array, axes_of, new_array, product, scalar, value_of
from plaingrad.ops import solves


def _of_vectors(x: Array, order: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    options = {"axis": axes, "keepdims": keepdims}
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order '{order}' for vectors")
    if isinstance(order, Tracer):
        return _of_run_time_order(x, order, axes, keepdims)
    if order is None or order == 2:
        return np.sqrt(squared_magnitude(x).sum(**options))
    size = abs(as_array(x))
    if abs(order) == np.inf:
        return size.max(**options, initial=0) if order > 0 else size.min(**options)
    if order == 0:
        return (size != 0).astype(size.dtype).sum(**options)
    return (size ** float(order)).sum(**options) ** (1 / float(order))


def _of_run_time_order(x: Array, order: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    size, options = abs(as_array(x)), {"axis": axes, "keepdims": keepdims}
    power = scalar(value_of(order, size.dtype))
    found = (size**power).sum(**options) ** (1 / power)
    found = choose(power == np.inf, size.max(**options, initial=0), found)
    found = choose(power == -np.inf, size.min(**options, initial=np.inf), found)
    return choose(power == 0, _of_vectors(x, 0, axes, keepdims), found)


def _of_matrices(x: Array, order: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    if order in (None, "fro", "f"):
        return _of_vectors(x, 2, axes, keepdims)
    x = views.moveaxis(x, axes, (-2, -1))
    if order in (2, -2, "nuc"):
        sizes = svdvals(x)
    elif order in (1, -1, np.inf, -np.inf):
        sizes = abs(x).sum(axis=-2 if abs(order) == 1 else -1)
    else:
        raise ValueError("Invalid norm order for matrices.")
    if order == "nuc":
        found = sizes.sum(axis=-1)
    else:
        found = sizes.max(axis=-1, initial=0) if order > 0 else sizes.min(axis=-1)
    return views.expand_dims(found, axes) if keepdims else found


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = asarray(x, inexact_type(x))
    axes = axes_of(axis, x.ndim)
    if len(axes) == 2:
        return _of_matrices(x, ord, axes, keepdims)
    if len(axes) != 1 and not (ord is None and axis is None):
        raise ValueError("Improper number of dimensions to norm.")
    return _of_vectors(x, ord, axes, keepdims)


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    x = asarray(x, inexact_type(x))
    return _of_vectors(x, ord, axes_of(axis, x.ndim), keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    x = stacked(x)
    is_filled = ops.less(0, product(x.region.shape[-2:]))
    ops.check(is_filled, np.linalg.LinAlgError, "cond is not defined on empty arrays")
    if p in (None, 2, -2):
        s = svdvals(x)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    else:
        a = contents(square(x))
        inverse = new_array(solves.solve(a, unit_like(a), form="general", zero_wins=False))
        ratio = matrix_norm(x, ord=p) * matrix_norm(inverse, ord=p)
    return choose(np.isnan(ratio) & ~np.isnan(x).any(axis=(-2, -1)), np.inf, ratio)
