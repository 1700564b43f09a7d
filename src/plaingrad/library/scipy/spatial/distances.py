"""Distances between points."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import spatial
from scipy.spatial import distance

from plaingrad import ops
from plaingrad.ir import FLOAT64, INT64
from plaingrad.library.arrays.creation import asarray, zeros
from plaingrad.library.arrays.taking import nonzero
from plaingrad.library.arrays.triangles import tri
from plaingrad.library.broadcasting import same
from plaingrad.library.delegation import implements_or_delegates
from plaingrad.library.elementwise.ufuncs import choose, deliver
from plaingrad.library.registry import Proxy, implements, stands_for, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    cast,
    dims_of,
    integer,
    known_index,
    require,
    scalar,
    value_of,
)


def _weighted_sum(terms: Any, w: Any) -> Any:
    return (terms if w is None else terms * w).sum(-1)


def _squared(u: Any, v: Any, w: Any) -> Any:
    return _weighted_sum((u - v) ** 2, w)


def _chebyshev(u: Any, v: Any, w: Any) -> Any:
    gaps = abs(u - v) if w is None else choose(w > 0, abs(u - v), 0)
    return choose(np.isnan(gaps), 0, gaps).max(-1, initial=0)


def _minkowski(u: Any, v: Any, w: Any, p: Any = 2.0) -> Any:
    require(p > 0, ValueError, "p must be greater than 0")
    finite = _weighted_sum(abs(u - v) ** p, w) ** (1 / p)
    return choose(p == np.inf, _chebyshev(u, v, w), finite)


def _cosine(u: Any, v: Any, w: Any) -> Any:
    lengths = np.sqrt(_weighted_sum(u * u, w)) * np.sqrt(_weighted_sum(v * v, w))
    cosine = _weighted_sum(u * v, w) / lengths
    return 1 - choose(abs(cosine) > 1, np.sign(cosine), cosine)


def _correlation(u: Any, v: Any, w: Any) -> Any:
    u, v = (x - np.average(x, -1, w, keepdims=True) for x in (u, v))
    return _cosine(u, v, w)


METRICS: dict[str, Callable[..., Any]] = {
    "euclidean": lambda u, v, w: np.sqrt(_squared(u, v, w)),
    "sqeuclidean": _squared,
    "cityblock": lambda u, v, w: _weighted_sum(abs(u - v), w),
    "chebyshev": _chebyshev,
    "minkowski": _minkowski,
    "cosine": _cosine,
    "correlation": _correlation,
}


def _points(x: Any, name: str) -> Array:
    points = as_array(x)
    if points.ndim != 2:
        raise ValueError(f"{name} must be a 2-dimensional array.")
    if points.dtype.kind == "c":
        raise unsupported("distances between complex points")
    return asarray(points, FLOAT64)


def _measure(metric: Any, u: Any, v: Any, out: Any, w: Any, p: Any) -> Any:
    if not isinstance(metric, str) or metric not in METRICS:
        name = f"the metric {metric!r}" if isinstance(metric, str) else "a function as a metric"
        raise unsupported(name, f"These compile: {', '.join(METRICS)}.")
    if p is not None and metric != "minkowski":
        raise TypeError(f"the metric {metric!r} takes no p")
    if w is not None:
        w = asarray(w, FLOAT64)
        fits = w.ndim == 1 and same(w.region.shape[0], u.region.shape[-1])
        ops.check(fits, ValueError, "Weights must have same size as input vector.")
        ops.check(~value_of((w < 0).any()), ValueError, "Input weights should be all non-negative")
    found = METRICS[metric](u, v, w, *([] if p is None else [p]))
    if out is not None and out.dtype != FLOAT64:
        raise ValueError("Output array must be double type.")
    return deliver(value_of(found), out)


@implements_or_delegates(distance.cdist)
def cdist(
    XA: Any, XB: Any, metric: Any = "euclidean", *, out: Any = None, w: Any = None, p: Any = None
) -> Any:
    a, b = _points(XA, "XA"), _points(XB, "XB")
    message = "XA and XB must have the same number of columns (i.e. feature dimension.)"
    ops.check(same(a.region.shape[1], b.region.shape[1]), ValueError, message)
    return _measure(metric, a[:, None], b[None], out, w, p)


def _pairs(count: Any) -> tuple[Array, ...]:
    """The rows and the columns above the diagonal."""
    length = (count * (count - 1) // 2,)
    return tuple(
        Array(index.region._replace(shape=dims_of(length)), index.ranks)
        for index in nonzero(~tri(count, dtype=bool))
    )


@implements_or_delegates(distance.pdist)
def pdist(
    X: Any, metric: Any = "euclidean", *, out: Any = None, w: Any = None, p: Any = None
) -> Any:
    points = _points(X, "X")
    rows, columns = _pairs(points.shape[0])
    return _measure(metric, points[rows], points[columns], out, w, p)


@implements(distance.squareform)
def squareform(X: Any, force: str = "no", checks: bool = True) -> Any:
    x = as_array(X)
    if x.ndim != {"tomatrix": 1, "tovector": 2}.get(force.lower(), x.ndim) or x.ndim not in (1, 2):
        raise ValueError("The first argument must be a distance vector or matrix, as `force` says.")
    if x.ndim == 2:
        ops.check(same(*x.region.shape), ValueError, "The matrix argument must be square.")
        if checks:
            is_symmetric, is_hollow = (x == x.T).all(), (x.diagonal() == 0).all()
            require(is_symmetric, ValueError, "Distance matrix 'X' must be symmetric.")
            require(is_hollow, ValueError, "Distance matrix 'X' diagonal must be zero.")
        return x[_pairs(x.shape[0])]
    length = value_of(x.size)
    side = cast(ops.sqrt(cast(2 * length, FLOAT64)), INT64) + 1
    message = "Incompatible vector size. It must be a binomial coefficient n choose 2."
    ops.check(ops.equal(side * (side - 1), 2 * length), ValueError, message)
    square, (rows, columns) = zeros([integer(side)] * 2, x.dtype), _pairs(integer(side))
    square[rows, columns] = square[columns, rows] = x
    return square


def _between(metric: str, /, u: Any, v: Any, *, w: Any = None, p: Any = None) -> Any:
    u, v = as_array(u), as_array(v)
    if u.ndim != 1 or v.ndim != 1:
        raise ValueError("Input vector should be 1-D.")
    found = cdist(u[None], v[None], metric, w=w, p=p)[0, 0]
    return scalar(value_of(found), weak=metric in ("euclidean", "minkowski"))


for _metric in METRICS:
    implements_or_delegates(getattr(distance, _metric))(partial(_between, _metric))


@implements(spatial.distance_matrix)
def distance_matrix(x: Any, y: Any, p: Any = 2) -> Any:
    return cdist(x, y, "minkowski", p=p)


class Tree(Proxy):
    """A k-d tree that measures every distance."""

    def __init__(self, kind: type, /, data: Any, *, boxsize: Any = None) -> None:
        self.python_type, self.data, self.boxsize = kind, _points(data, "data"), boxsize

    def query(self, x: Any, k: Any = 1) -> tuple[Any, Any]:
        count = known_index(k, "a number of neighbours")
        ops.give_up_unless(value_of(count <= self.data.shape[0]), "a tree has too few points")
        gaps = asarray(x, FLOAT64)[..., None, :] - self.data
        if self.boxsize is not None:
            gaps = gaps - self.boxsize * np.rint(gaps / self.boxsize)
        squares = (gaps * gaps).sum(-1)
        nearest = np.argsort(squares)[..., :count]
        lengths = np.linalg.norm(np.take_along_axis(gaps, nearest[..., None], -2), axis=-1)
        if count > 1:
            return lengths, nearest.copy()
        if lengths.ndim > 1:
            return lengths[..., 0], nearest[..., 0].copy()
        return scalar(value_of(lengths[0]), weak=True), integer(value_of(nearest[0]))


def _tree_from_outside(thing: Any, part: Callable[[str], Any]) -> Tree:
    return Tree(type(thing), part("data"), boxsize=part("boxsize"))


for _kind in spatial.KDTree, spatial.cKDTree:
    implements(_kind)(partial(Tree, _kind))
    stands_for(_kind)(_tree_from_outside)
