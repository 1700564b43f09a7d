"""Cubic interpolants, which differ in how they choose the slope at each knot."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy import interpolate

from plaingrad import ops
from plaingrad.ir import FLOAT64
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import array, zeros
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import FUNCTIONS, implements
from plaingrad.library.scipy import linalg  # noqa: F401 (it implements solve_banded)
from plaingrad.library.scipy.interpolate.curves import Pieces, beside, doubles
from plaingrad.library.values import axis_of, require, value_of


class Table(NamedTuple):
    """The heights run along their first axis. `widths` broadcasts against `chords`."""

    knots: Any
    heights: Any
    widths: Any
    chords: Any
    axis: int

    def with_slopes(self, kind: type, slopes: Any, extrapolate: Any) -> Pieces:
        _, heights, widths, chords, axis = self
        bend = (slopes[:-1] + slopes[1:] - 2 * chords) / widths
        rows = bend / widths, (chords - slopes[:-1]) / widths - bend, slopes[:-1], heights[:-1]
        return Pieces(kind, self.knots, np.stack(rows), axis, extrapolate)

    def has(self, count: int) -> bool:
        """Whether there are just so few knots."""
        if not isinstance(self.knots.size, int):
            ops.give_up_unless(value_of(self.knots.size != count), "a spline has very few knots")
            return False
        return self.knots.size == count


def _table(x: Any, y: Any, axis: Any) -> Table:
    knots, heights = array(x, FLOAT64), doubles(y)
    if knots.ndim != 1:
        raise ValueError("`x` must be 1-dimensional.")
    axis = axis_of(axis, heights.ndim)
    heights = views.moveaxis(heights, axis, 0)
    require(knots.size >= 2, ValueError, "`x` must contain at least 2 elements.")
    require(knots.size == heights.shape[0], ValueError, "The lengths of `x` and `y` differ.")
    widths = beside(np.diff(knots), heights)
    require(widths > 0, ValueError, "`x` must be strictly increasing sequence.")
    for part in knots, heights:
        require(np.isfinite(part), ValueError, "`x` and `y` must contain only finite values.")
    return Table(knots, heights, widths, np.diff(heights, axis=0) / widths, axis)


@implements(interpolate.CubicHermiteSpline)
def hermite(x: Any, y: Any, dydx: Any, axis: Any = 0, extrapolate: Any = None) -> Pieces:
    table = _table(x, y, axis)
    slopes = _table(x, dydx, axis).heights
    return table.with_slopes(interpolate.CubicHermiteSpline, slopes, extrapolate)


def _end(condition: Any, widths: Any, chords: Any, sign: int) -> tuple[Any, Any, Any]:
    """The equation `a * slope at the end + b * slope beside it = c`, seen from that end."""
    if condition == "not-a-knot":
        near, far = widths[0], widths[1]
        mixed = (3 * near + 2 * far) * far * chords[0] + near**2 * chords[1]
        return far, near + far, mixed / (near + far)
    if condition == "parabola":
        return 1, 1, 2 * chords[0]
    if isinstance(condition, str):
        condition = (2 if condition == "natural" else 1), 0.0
    order, value = condition
    if order not in (1, 2):
        raise ValueError("The specified derivative order must be 1 or 2.")
    if order == 1:
        return 1, 0, value
    return 2, 1, 3 * chords[0] - sign * value * widths[0] / 2


def _smooth_slopes(widths: Any, chords: Any, ends: Any) -> Any:
    """Such that the second derivative is continuous."""
    count, spread = widths.size + 1, beside(widths, chords)
    bands, right = zeros((3, count), FLOAT64), zeros((count, *chords.shape[1:]), chords.dtype)
    bands[0, 2:], bands[2, :-2] = widths[:-1], widths[1:]
    bands[1, 1:-1] = 2 * (widths[:-1] + widths[1:])
    right[1:-1] = 3 * (spread[1:] * chords[:-1] + spread[:-1] * chords[1:])
    bands[1, 0], bands[0, 1], right[0] = _end(ends[0], widths, chords, 1)
    bands[1, -1], bands[2, -2], right[-1] = _end(ends[1], widths[::-1], chords[::-1], -1)
    solve = FUNCTIONS[scipy.linalg.solve_banded]
    return solve((1, 1), bands, right.reshape(count, -1)).reshape(right.shape)


def _periodic_slopes(widths: Any, chords: Any) -> Any:
    """Those for flat ends, plus as much of those for sloping ends as makes the seam smooth."""
    flat = _smooth_slopes(widths, chords, ["clamped"] * 2)
    tilted = _smooth_slopes(widths, np.zeros_like(widths), [(1, 1.0)] * 2)
    first, last = widths[0], widths[-1]
    miss = last * (3 * chords[0] - flat[1]) + first * (3 * chords[-1] - flat[-2])
    rate = 2 * (first + last) + last * tilted[1] + first * tilted[-2]
    return flat + beside(tilted, flat) * (miss / rate)


@implements(interpolate.CubicSpline)
def cubic_spline(
    x: Any, y: Any, axis: Any = 0, bc_type: Any = "not-a-knot", extrapolate: Any = None
) -> Pieces:
    table = _table(x, y, axis)
    widths, chords = table.widths.reshape(-1), table.chords
    if isinstance(bc_type, str) and bc_type == "periodic":
        is_closed = np.isclose(table.heights[0], table.heights[-1], rtol=1e-15, atol=1e-15)
        require(is_closed, ValueError, "The first and last `y` of a periodic spline must agree.")
        extrapolate = "periodic" if extrapolate is None else extrapolate
        slopes = _periodic_slopes(widths, chords)
        return table.with_slopes(interpolate.CubicSpline, slopes, extrapolate)
    ends = (bc_type, bc_type) if isinstance(bc_type, str) else tuple(bc_type)
    for end in ends:
        if isinstance(end, str) and end not in ("not-a-knot", "natural", "clamped"):
            raise ValueError(f"bc_type={end} is not allowed.")
    if table.has(2):
        ends = tuple((1, chords[0]) if end == "not-a-knot" else end for end in ends)
    elif all(end == "not-a-knot" for end in ends) and table.has(3):
        ends = "parabola", "parabola"
    slopes = _smooth_slopes(widths, chords, ends)
    return table.with_slopes(interpolate.CubicSpline, slopes, extrapolate)


def _monotone_end(widths: Any, chords: Any) -> Any:
    (near, far), (own, other) = ((x[:1], x[1:2]) for x in (widths, chords))
    slope = ((2 * near + far) * own - near * other) / (near + far)
    overshoots = (np.sign(own) != np.sign(other)) & (abs(slope) > 3 * abs(own))
    return choose(np.sign(slope) != np.sign(own), 0, choose(overshoots, 3 * own, slope))


@implements(interpolate.PchipInterpolator)
def pchip(x: Any, y: Any, axis: Any = 0, extrapolate: Any = None) -> Pieces:
    table = _table(x, y, axis)
    widths, chords = table.widths, table.chords
    parts = [chords, chords]
    if not table.has(2):
        before, after = chords[:-1], chords[1:]
        early, late = 2 * widths[1:] + widths[:-1], widths[1:] + 2 * widths[:-1]
        turns = (np.sign(before) != np.sign(after)) | (before == 0) | (after == 0)
        inner = choose(turns, 0, (early + late) / (early / before + late / after))
        parts = [_monotone_end(widths, chords), inner, _monotone_end(widths[::-1], chords[::-1])]
    return table.with_slopes(interpolate.PchipInterpolator, concatenate(parts), extrapolate)


@implements(interpolate.pchip_interpolate)
def pchip_interpolate(xi: Any, yi: Any, x: Any, der: Any = 0, axis: Any = 0) -> Any:
    return pchip(xi, yi, axis)(x, der)


@implements(interpolate.Akima1DInterpolator)
def akima(
    x: Any, y: Any, axis: Any = 0, *, method: str = "akima", extrapolate: Any = None
) -> Pieces:
    if method not in ("akima", "makima"):
        raise NotImplementedError(f"`method`={method} is unsupported.")
    table = _table(x, y, axis)
    m = concatenate([table.chords] * 2) if table.has(2) else table.chords
    for _ in range(2):
        m = concatenate([2 * m[:1] - m[1:2], m, 2 * m[-1:] - m[-2:-1]])
    m = m[: table.knots.size + 3]
    weights = abs(np.diff(m, axis=0)) + (0.5 * abs(m[1:] + m[:-1]) if method == "makima" else 0)
    total = weights[2:] + weights[:-2]
    blend = m[1:-2] + weights[:-2] / total * (m[2:-1] - m[1:-2])
    slopes = choose(total > 1e-9 * total.max(), blend, 0.5 * (m[3:] + m[:-3]))
    return table.with_slopes(interpolate.Akima1DInterpolator, slopes, extrapolate or False)
