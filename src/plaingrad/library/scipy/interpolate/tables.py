"""Looking values up in tables: `interp1d`, and regular grids in any number of dimensions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import interpolate

from plaingrad.ir import FLOAT64
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import array, as_inexact, asarray
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import Proxy, implements, stands_for, unsupported
from plaingrad.library.scipy.interpolate.curves import BSplines, beside, in_place_of_axis
from plaingrad.library.scipy.interpolate.fitpack import through
from plaingrad.library.values import as_array, axis_of, require

DEGREES = {"zero": 0, "slinear": 1, "quadratic": 2, "cubic": 3}
STEPS = "nearest", "nearest-up", "previous", "next"


class Lookup(Proxy):
    """`how` is the name of a kind, or a spline."""

    python_type = interpolate.interp1d

    def __init__(self, x: Any, y: Any, axis: int, how: Any, bounds_error: Any, fill: Any) -> None:
        self.x, self.y, self.axis, self._how = x, y, axis, how
        self.bounds_error, self.fill_value = bounds_error, fill

    def _rows_at(self, points: Any) -> Any:
        x, rows = self.x, views.moveaxis(self.y, self.axis, 0)
        if isinstance(self._how, BSplines):
            found = self._how.rows_at(asarray(points, FLOAT64), 0)
            return found.reshape((points.size, *rows.shape[1:]))
        if self._how == "linear":
            # At a knot, np.interp takes the piece to the right, and so do we.
            k = np.searchsorted(x[1:-1], points, side="right")
            slope = (rows[k + 1] - rows[k]) / beside(x[k + 1] - x[k], rows)
            return slope * beside(points - x[k], rows) + rows[k]
        if self._how == "previous":
            found = rows[np.searchsorted(x[1:], points, side="right")]
            return choose(beside(points < x[0], rows), np.nan, found)
        if self._how == "next":
            found = rows[np.searchsorted(x[:-1], points)]
            return choose(beside(points > x[-1], rows), np.nan, found)
        middles = x[1:] / 2 + x[:-1] / 2
        return rows[np.searchsorted(middles, points, "left" if self._how == "nearest" else "right")]

    def __call__(self, x: Any) -> Any:
        points, fill = as_inexact(x), self.fill_value
        flat = points.reshape(-1)
        rows = self._rows_at(flat)
        below, above = flat < self.x[0], flat > self.x[-1]
        if self.bounds_error:
            require(~(below | above), ValueError, "A value in x_new is outside the table's range.")
        elif not isinstance(fill, str):
            fills = fill if isinstance(fill, tuple) and len(fill) == 2 else (fill, fill)
            for is_outside, value in zip((below, above), fills, strict=True):
                value = views.broadcast_to(asarray(value, rows.dtype), rows.shape[1:] or 1)
                rows = choose(beside(is_outside, rows), value, rows)
        return in_place_of_axis(rows, points, self.axis)


@stands_for(interpolate.interp1d)
def _lookup_from_outside(_: Any, part: Callable[[str], Any]) -> Lookup:
    how = part("_spline") if part("_kind") == "spline" else part("_kind")
    return Lookup(part("x"), part("y"), part("axis"), how, part("bounds_error"), part("fill_value"))


@implements(interpolate.interp1d)
def interp1d(
    x: Any,
    y: Any,
    kind: Any = "linear",
    axis: Any = -1,
    copy: bool = True,
    bounds_error: Any = None,
    fill_value: Any = np.nan,
    assume_sorted: bool = False,
) -> Lookup:
    x, y = as_array(x), as_inexact(y)
    if x.ndim != 1 or not y.ndim:
        raise ValueError("x must have exactly one dimension, and y at least one.")
    axis = axis_of(axis, y.ndim)
    require(x.size == y.shape[axis], ValueError, "x and y arrays must be equal in length.")
    if not assume_sorted:
        order = np.argsort(x, kind="stable")
        x, y = x[order], np.take(y, order, axis)
    elif copy:
        x, y = x.copy(), y.copy()
    if isinstance(fill_value, str) and (bounds_error or fill_value != "extrapolate"):
        raise ValueError("Cannot extrapolate and raise at the same time.")
    if bounds_error is None:
        bounds_error = not isinstance(fill_value, str)
    if kind in DEGREES or isinstance(kind, int):
        kind = through(x, y, DEGREES.get(kind, kind), axis=axis, check_finite=False)
    elif kind not in ("linear", *STEPS):
        raise NotImplementedError(f"{kind} is unsupported")
    return Lookup(x, y, axis, kind, bounds_error, fill_value)


class Grid(Proxy):
    python_type = interpolate.RegularGridInterpolator

    def __init__(
        self,
        points: Any,
        values: Any,
        method: str = "linear",
        bounds_error: bool = True,
        fill_value: Any = np.nan,
    ) -> None:
        self._lines = tuple(asarray(line, FLOAT64) for line in points)
        self._values, self.method = as_inexact(values), method
        self.bounds_error, self.fill_value = bounds_error, fill_value
        require(len(self._lines) <= self._values.ndim, ValueError, "values has too few dimensions")
        for line, length in zip(self._lines, self._values.shape, strict=False):
            require(line.ndim == 1 and line.size == length, ValueError, "points do not fit values")
            is_monotone = np.diff(line) * (line[-1] - line[0]) > 0
            require(is_monotone, ValueError, "The points must be strictly ascending or descending")

    def _coordinates(self, xi: Any) -> list[Any]:
        if isinstance(xi, tuple) and len(xi) > 1:
            found = list(np.broadcast_arrays(*[asarray(x, FLOAT64) for x in xi]))
        else:
            points = array(xi[0] if isinstance(xi, tuple) else xi, FLOAT64)
            points = points.reshape(-1, len(self._lines)) if points.ndim == 1 else points
            require(points.shape[-1] == len(self._lines), ValueError, "xi has another dimension")
            found = [points[..., k] for k in range(len(self._lines))]
        require(len(found) == len(self._lines), ValueError, "xi has another dimension")
        return found

    def __call__(self, xi: Any, method: str | None = None) -> Any:
        method = method or self.method
        if method not in ("linear", "nearest"):
            raise unsupported(f"a regular grid with method={method!r}", "RectBivariateSpline is.")
        coordinates, corners = self._coordinates(xi), []
        is_outside: Any = False
        for line, x in zip(self._lines, [x.reshape(-1) for x in coordinates], strict=True):
            descends = line[-1] < line[0]
            line = choose(descends, line[::-1], line)
            k = np.searchsorted(line[1:-1], x, side="right")
            share = (x - line[k]) / (line[k + 1] - line[k])
            near = [(k, 1 - share), (k + 1, share)]
            if method == "nearest":
                near = [(k + (share > 0.5), choose(x == x, 1.0, np.nan))]
            corners.append([(choose(descends, line.size - 1 - i, i), w) for i, w in near])
            is_outside = is_outside | (x < line[0]) | (x > line[-1])
        rows: Any = 0
        for corner in itertools.product(*corners):
            index, weights = zip(*corner, strict=True)
            picked = self._values[index]
            rows = rows + picked * beside(math.prod(weights), picked)
        if self.bounds_error:
            require(~is_outside, ValueError, "One of the requested xi is out of bounds")
        elif self.fill_value is not None:
            rows = choose(beside(is_outside, rows), self.fill_value, rows)
        return in_place_of_axis(rows, coordinates[0], 0)


implements(interpolate.RegularGridInterpolator)(Grid)


@stands_for(interpolate.RegularGridInterpolator)
def _grid_from_outside(_: Any, part: Callable[[str], Any]) -> Grid:
    return Grid(*map(part, ["grid", "values", "method", "bounds_error", "fill_value"]))


@implements(interpolate.interpn)
def interpn(
    points: Any,
    values: Any,
    xi: Any,
    method: str = "linear",
    bounds_error: bool = True,
    fill_value: Any = np.nan,
) -> Any:
    return Grid(points, values, method, bounds_error, fill_value)(xi)
