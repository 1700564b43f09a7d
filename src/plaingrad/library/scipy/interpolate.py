"""Cubic splines, which are differentiable in their knots, their values and where they are read."""

from __future__ import annotations

from collections.abc import Callable
from math import perm
from typing import Any

import numpy as np
import scipy.linalg
from scipy import interpolate

from plaingrad import ops
from plaingrad.ir import FLOAT64
from plaingrad.library import views
from plaingrad.library.creation import array, asarray, zeros
from plaingrad.library.registry import FUNCTIONS, Proxy, implements, stands_for, unsupported
from plaingrad.library.scipy import linalg  # noqa: F401 (it implements solve_banded)
from plaingrad.library.tracers import Array
from plaingrad.library.ufuncs import choose
from plaingrad.library.values import as_array, axis_of, known_index, require, result_type, value_of


def _beside(line: Any, rows: Array) -> Any:
    """With an axis of length one for each axis of a row."""
    return as_array(line)[(..., *[None] * (rows.ndim - 1))]


class Spline(Proxy):
    """`c[k, i]` is a coefficient of the piece that starts at `x[i]`, highest power first."""

    python_type = interpolate.CubicSpline

    def __init__(self, x: Any, c: Any, axis: Any, extrapolate: Any) -> None:
        self.x, self.c, self.axis, self.extrapolate = x, c, axis, extrapolate

    def __call__(self, x: Any, nu: Any = 0, extrapolate: Any = None) -> Any:
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        if not isinstance(extrapolate, bool):
            raise unsupported(f"a spline with extrapolate={extrapolate!r}")
        order, points = known_index(nu, "the order of a derivative"), asarray(x, FLOAT64)
        if order < 0:
            raise ValueError("Order of derivative cannot be negative")
        flat = points.reshape(-1)
        piece = np.searchsorted(self.x[1:-1], flat, side="right")
        offset = _beside(flat - self.x[piece], self.c[0])
        total = zeros((flat.size, *self.c.shape[2:]), self.c.dtype)
        for row, power in enumerate(range(self.c.shape[0] - 1, order - 1, -1)):
            total = total * offset + perm(power, order) * self.c[row][piece]
        is_known = flat == flat if extrapolate else (flat >= self.x[0]) & (flat <= self.x[-1])
        total = as_array(choose(_beside(is_known, total), total, np.nan))
        total = total.reshape((*points.shape, *self.c.shape[2:]))
        own = range(points.ndim)
        return views.moveaxis(total, tuple(own), tuple(k + self.axis for k in own))


@stands_for(interpolate.CubicSpline)
def _spline(_: Any, part: Callable[[str], Any]) -> Spline:
    return Spline(part("x"), part("c"), part("axis"), part("extrapolate"))


def _end(condition: Any, widths: Any, chords: Any, sign: int) -> tuple[Any, Any, Any]:
    """The equation `a * slope at the end + b * slope beside it = c`, seen from that end."""
    if condition == "not-a-knot":
        near, far = widths[0], widths[1]
        mixed = (3 * near + 2 * far) * far * chords[0] + near**2 * chords[1]
        return far, near + far, mixed / (near + far)
    if isinstance(condition, str):
        condition = (2 if condition == "natural" else 1), 0.0
    order, value = condition
    if order not in (1, 2):
        raise ValueError("The specified derivative order must be 1 or 2.")
    if order == 1:
        return 1, 0, value
    return 2, 1, 3 * chords[0] - sign * value * widths[0] / 2


def _slopes(widths: Any, chords: Any, ends: Any) -> Any:
    """At the knots, such that the second derivative is continuous."""
    count, spread = widths.size + 1, _beside(widths, chords)
    bands, right = zeros((3, count), FLOAT64), zeros((count, *chords.shape[1:]), chords.dtype)
    bands[0, 2:], bands[2, :-2] = widths[:-1], widths[1:]
    bands[1, 1:-1] = 2 * (widths[:-1] + widths[1:])
    right[1:-1] = 3 * (spread[1:] * chords[:-1] + spread[:-1] * chords[1:])
    bands[1, 0], bands[0, 1], right[0] = _end(ends[0], widths, chords, 1)
    bands[1, -1], bands[2, -2], right[-1] = _end(ends[1], widths[::-1], chords[::-1], -1)
    solve = FUNCTIONS[scipy.linalg.solve_banded]
    return solve((1, 1), bands, right.reshape(count, -1)).reshape(right.shape)


@implements(interpolate.CubicSpline)
def cubic_spline(
    x: Any, y: Any, axis: Any = 0, bc_type: Any = "not-a-knot", extrapolate: Any = None
) -> Spline:
    ends = (bc_type, bc_type) if isinstance(bc_type, str) else tuple(bc_type)
    for end in ends:
        if isinstance(end, str) and end not in ("not-a-knot", "natural", "clamped"):
            raise unsupported(f"a spline with bc_type={end!r}")
    if result_type(x, y).kind == "c":
        raise unsupported("a spline of complex numbers")
    knots, heights = array(x, FLOAT64), asarray(y, FLOAT64)
    if knots.ndim != 1:
        raise ValueError("`x` must be 1-dimensional.")
    axis = axis_of(axis, heights.ndim)
    heights, widths = views.moveaxis(heights, axis, 0), np.diff(knots)
    require(knots.size == heights.shape[0], ValueError, "The lengths of `x` and `y` differ.")
    require(widths > 0, ValueError, "`x` must be strictly increasing sequence.")
    for part in knots, heights:
        require(np.isfinite(part), ValueError, "`x` and `y` must contain only finite values.")
    ops.give_up_unless(value_of(knots.size > 3), "a spline has fewer than four knots")
    spread = _beside(widths, heights)
    chords = np.diff(heights, axis=0) / spread
    slopes = _slopes(widths, chords, ends)
    bend = (slopes[:-1] + slopes[1:] - 2 * chords) / spread
    rows = bend / spread, (chords - slopes[:-1]) / spread - bend, slopes[:-1], heights[:-1]
    return Spline(knots, np.stack(rows), axis, True if extrapolate is None else extrapolate)
