"""B-splines through data, and the interfaces to them that come from FITPACK."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
from scipy import interpolate

from plaingrad import ops
from plaingrad.ir import FLOAT64, INT64
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import array, asarray, zeros
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.delegation import delegate
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import FUNCTIONS, Proxy, implements, stands_for, unsupported
from plaingrad.library.scipy import linalg  # noqa: F401 (it implements solve_banded)
from plaingrad.library.scipy.interpolate.curves import (
    BSplines,
    basis,
    collocation,
    doubles,
    order_of,
)
from plaingrad.library.values import (
    as_array,
    axis_of,
    known_index,
    python_type,
    require,
    scalar,
    value_of,
)

NAMED_ENDS = {"natural": [(2, 0.0)], "clamped": [(1, 0.0)]}
EXTENSIONS = "extrapolate", "zeros", "raise", "const"


def _conditions(end: Any) -> list[tuple[int, Any]]:
    if isinstance(end, str) and end not in NAMED_ENDS:
        raise unsupported(f"make_interp_spline with bc_type={end!r}", "CubicSpline has it.")
    return NAMED_ENDS[end] if isinstance(end, str) else list(end or ())


@implements(interpolate.make_interp_spline)
def through(
    x: Any, y: Any, k: Any = 3, *, bc_type: Any = None, axis: Any = 0, check_finite: bool = True
) -> BSplines:
    x, y, k = array(x, FLOAT64), doubles(y), known_index(k, "the degree of a spline")
    axis = axis_of(axis, y.ndim)
    y = views.moveaxis(y, axis, 0)
    require(x.ndim == 1 and x.size == y.shape[0], ValueError, "Shapes of x and y are incompatible")
    require(x[1:] > x[:-1], ValueError, "Expect x to be strictly increasing.")
    if check_finite:
        require(np.isfinite(y), ValueError, "Array must not contain infs or nans.")
    if bc_type is None or bc_type == "not-a-knot":
        bc_type = None, None
    left, right = map(_conditions, (bc_type,) * 2 if isinstance(bc_type, str) else bc_type)
    if (left or right) and len(left) + len(right) != k - 1:
        raise ValueError("The number of derivatives at boundaries does not match the degree.")
    if not k:
        return BSplines(concatenate([x, x[-1:]]), y, 0, axis=axis)
    if left or right:
        inner = x[1:-1]
    else:
        require(x.size > k, ValueError, "There are too few points for the degree.")
        inner = (x if k % 2 else (x[1:] + x[:-1]) / 2)[(k + 1) // 2 : -((k + 1) // 2)]
    t = concatenate([np.repeat(x[:1], k + 1), inner, np.repeat(x[-1:], k + 1)])
    if k == 1:
        return BSplines(t, y, 1, axis=axis)
    places = concatenate([*[x[:1]] * len(left), x, *[x[-1:]] * len(right)])
    orders = zeros(places.size, INT64)
    for row, (order, _) in [*enumerate(left), *enumerate(right, -len(right))]:
        orders[row] = order
    before, after = ([np.zeros_like(y[:1]) + value for _, value in end] for end in (left, right))
    wanted = concatenate([*before, y, *after])
    columns = wanted.reshape(wanted.shape[0], -1)
    bands = collocation(t, k, places, orders)
    c = FUNCTIONS[scipy.linalg.solve_banded]((k, k), bands, columns, check_finite=False)
    return BSplines(t, c.reshape(wanted.shape), k, axis=axis)


def _is_known_zero(s: Any) -> bool:
    return isinstance(s, int | float) and s == 0


@implements(interpolate.splrep)
def splrep(x: Any, y: Any, w: Any = None, *, k: Any = 3, s: Any = None, **options: Any) -> Any:
    if options or not (_is_known_zero(s) or (s is None and w is None)):
        if options.get("full_output"):
            raise unsupported("splrep with full_output")
        # Smoothing chooses its own knots.
        options |= {"k": k, "s": s}
        t, c, _ = delegate(interpolate.splrep, (x, y, w), options, is_loose=True)
        return t, c, k
    if as_array(y).ndim != 1 or not 1 <= k <= 5:
        raise TypeError("splrep takes a vector, and a degree from 1 to 5")
    t, c, k = through(x, y, k, check_finite=False).tck
    return t, concatenate([c, zeros(k + 1)]), k


def _from_tck(tck: Any) -> BSplines:
    if isinstance(tck, BSplines):
        return tck
    t, c, k = tck
    if python_type(c) is not np.ndarray or c.ndim != 1:
        raise unsupported("a parametric spline")
    return BSplines(asarray(t, FLOAT64), asarray(c, FLOAT64), k)


@implements(interpolate.splev)
def splev(x: Any, tck: Any, der: Any = 0, ext: Any = 0) -> Any:
    if isinstance(tck, BSplines) and ext:
        raise ValueError(f"Extrapolation mode {ext} is not supported by BSpline.")
    curve, points = _from_tck(tck), asarray(x, FLOAT64)
    if order_of(der) > curve.k or ext not in range(4):
        raise ValueError("der or ext is out of range")
    first, last = curve.ends()
    is_outside = (points < first) | (points > last)
    if ext == 2:
        require(~is_outside, ValueError, "Found x value not in the domain")
    # FITPACK keeps to the end values only for the spline itself.
    found = curve(_clamped(points, first, last) if ext == 3 and not der else points, der, True)
    return as_array(choose(is_outside, 0, found)) if ext == 1 else found


def _clamped(points: Any, first: Any, last: Any) -> Any:
    return choose(points < first, first, choose(points > last, last, points))


@implements(interpolate.splint)
def splint(a: Any, b: Any, tck: Any) -> Any:
    area = _from_tck(tck).area(a, b, extrapolate=False)
    return as_array(area) if isinstance(tck, BSplines) else scalar(value_of(area), weak=True)


def _of_another_order(method: str, /, tck: Any, n: Any = 1) -> Any:
    found = getattr(_from_tck(tck), method)(n)
    return found if isinstance(tck, BSplines) else found.tck


implements(interpolate.splder)(partial(_of_another_order, "derivative"))
implements(interpolate.splantider)(partial(_of_another_order, "antiderivative"))


def _extension(ext: Any) -> Any:
    return EXTENSIONS.index(ext) if isinstance(ext, str) else ext


class Univariate(Proxy):
    def __init__(self, kind: type, tck: Any, ext: Any) -> None:
        self.python_type, self._tck, self.ext = kind, tuple(tck), _extension(ext)

    def __call__(self, x: Any, nu: Any = 0, ext: Any = None) -> Any:
        return splev(x, self._tck, nu, self.ext if ext is None else _extension(ext))

    def derivative(self, n: Any = 1) -> Univariate:
        tck = _from_tck(self._tck).derivative(n).tck
        return Univariate(interpolate.UnivariateSpline, tck, 1 if self.ext == 3 else self.ext)

    def antiderivative(self, n: Any = 1) -> Univariate:
        tck = _from_tck(self._tck).antiderivative(n).tck
        return Univariate(interpolate.UnivariateSpline, tck, self.ext)

    def integral(self, a: Any, b: Any) -> Any:
        return splint(a, b, self._tck)


@stands_for(
    interpolate.UnivariateSpline,
    interpolate.InterpolatedUnivariateSpline,
    interpolate.LSQUnivariateSpline,
)
def _univariate_from_outside(thing: Any, part: Callable[[str], Any]) -> Univariate:
    return Univariate(type(thing), part("_eval_args"), part("ext"))


@implements(interpolate.InterpolatedUnivariateSpline)
def interpolated(x: Any, y: Any, *, k: Any = 3, ext: Any = 0) -> Univariate:
    return Univariate(interpolate.InterpolatedUnivariateSpline, splrep(x, y, k=k), ext)


@implements(interpolate.UnivariateSpline)
def univariate(
    x: Any, y: Any, w: Any = None, *, k: Any = 3, s: Any = None, ext: Any = 0
) -> Univariate:
    if _is_known_zero(s):
        return interpolated(x, y, k=k, ext=ext)

    def smoothed(*args: Any, **kwargs: Any) -> Any:
        return interpolate.UnivariateSpline(*args, **kwargs)._eval_args[:2]

    smoothed.__module__, smoothed.__qualname__ = "scipy.interpolate", "UnivariateSpline with s > 0"
    t, c = delegate(smoothed, (x, y, w), {"k": k, "s": s}, is_loose=True)
    return Univariate(interpolate.UnivariateSpline, (t, c, k), ext)


class Bivariate(Proxy):
    python_type = interpolate.RectBivariateSpline

    def __init__(self, tck: Any, degrees: Any) -> None:
        self.tck = tuple(tck)
        self.degrees = tuple(known_index(k, "the degree of a spline") for k in degrees)

    def __call__(self, x: Any, y: Any, dx: Any = 0, dy: Any = 0, grid: bool = True) -> Any:
        if not grid:
            return self.ev(x, y, dx, dy)
        x, y = (asarray(line, FLOAT64).reshape(-1) for line in (x, y))
        for line in x, y:
            require(line[1:] >= line[:-1], ValueError, "x and y must increase when `grid` is True")
        return self._at(x[:, None], y[None, :], dx, dy)

    def ev(self, xi: Any, yi: Any, dx: Any = 0, dy: Any = 0) -> Any:
        return self._at(asarray(xi, FLOAT64), asarray(yi, FLOAT64), dx, dy)

    def _at(self, x: Any, y: Any, *orders: Any) -> Any:
        (*knots, c), lines = self.tck, []
        for t, k, points, order in zip(knots, self.degrees, (x, y), orders, strict=True):
            if order_of(order) >= k:
                raise ValueError("the order of a derivative must be less than the degree")
            lines.append(basis(t, k, as_array(_clamped(points, t[k], t[-k - 1])), order))
        (rows, down), (columns, across) = lines
        width = knots[1].size - self.degrees[1] - 1
        near = c[rows[..., :, None] * width + columns[..., None, :]]
        return as_array((near * down[..., :, None] * across[..., None, :]).sum((-2, -1)))


@stands_for(interpolate.RectBivariateSpline)
def _bivariate_from_outside(_: Any, part: Callable[[str], Any]) -> Bivariate:
    return Bivariate(part("tck"), part("degrees"))


@implements(interpolate.RectBivariateSpline)
def bivariate(x: Any, y: Any, z: Any, *, kx: Any = 3, ky: Any = 3, s: Any = 0) -> Bivariate:
    ops.give_up_unless(value_of(s == 0), "cannot compile a RectBivariateSpline that smooths")
    require(as_array(z).ndim == 2, ValueError, "z must have two axes")
    down = through(np.ravel(x), z, kx, check_finite=False)
    across = through(np.ravel(y), down.c, ky, axis=1, check_finite=False)
    return Bivariate((down.t, across.t, across.c.T.flatten()), (kx, ky))
