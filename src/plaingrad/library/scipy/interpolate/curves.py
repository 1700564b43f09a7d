"""The two forms of a spline: polynomial pieces, and sums of B-splines."""

from __future__ import annotations

from collections.abc import Callable
from math import perm
from typing import Any, Self

import numpy as np
from scipy import interpolate

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.creation import array, asarray, zeros
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.derivatives import differentiator
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.implicit import consult, roots_of
from plaingrad.library.registry import Proxy, implements, native, stands_for, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    axis_of,
    integer,
    known_index,
    require,
    result_type,
    value_of,
)


def beside(line: Any, rows: Array) -> Any:
    """With an axis of length one for each axis of a row."""
    return as_array(line)[(..., *[None] * (rows.ndim - 1))]


def in_place_of_axis(rows: Any, points: Array, axis: int) -> Array:
    """There is a row for each of the points, whose axes go where the table had its own."""
    shaped, own = as_array(rows).reshape((*points.shape, *rows.shape[1:])), range(points.ndim)
    return Array(views.moveaxis(shaped, tuple(own), tuple(k + axis for k in own)).region, None)


def doubles(x: Any) -> Array:
    """A copy, in double precision."""
    return array(x, np.promote_types(result_type(x), FLOAT64))


def order_of(nu: Any) -> int:
    order = known_index(nu, "the order of a derivative")
    if order < 0:
        raise ValueError("Order of derivative cannot be negative")
    return order


class Curve(Proxy):
    axis: int
    extrapolate: Any

    def ends(self) -> tuple[Any, Any]:
        raise NotImplementedError

    def rows_at(self, points: Array, order: int) -> Any:
        """A derivative at a vector of points, with the end pieces continued."""
        raise NotImplementedError

    def _derived(self) -> Self:
        raise NotImplementedError

    def _integrated(self) -> Self:
        raise NotImplementedError

    def __call__(self, x: Any, nu: Any = 0, extrapolate: Any = None) -> Any:
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        points, (first, last) = asarray(x, FLOAT64), self.ends()
        flat = points.reshape(-1)
        if extrapolate == "periodic":
            flat = first + (flat - first) % (last - first)
        rows = self.rows_at(flat, order_of(nu))
        is_known = flat == flat if extrapolate else (flat >= first) & (flat <= last)
        return in_place_of_axis(choose(beside(is_known, rows), rows, np.nan), points, self.axis)

    def derivative(self, nu: Any = 1) -> Self:
        order = known_index(nu, "the order of a derivative")
        if order < 0:
            return self.antiderivative(-order)
        return self._derived().derivative(order - 1) if order else self

    def antiderivative(self, nu: Any = 1) -> Self:
        order = known_index(nu, "the order of an integral")
        return (
            self._integrated().antiderivative(order - 1) if order > 0 else self.derivative(-order)
        )

    def area(self, a: Any, b: Any, extrapolate: Any) -> Any:
        """Without `extrapolate`, the curve is zero beyond its ends."""
        (first, last), whole, limits = self.ends(), self._integrated(), array([a, b], FLOAT64)
        if extrapolate == "periodic":
            turns, rest = np.divmod(limits - first, last - first)
            totals = whole.rows_at(concatenate([first + rest, [first, last]]), 0)
            return totals[1] - totals[0] + (turns[1] - turns[0]) * (totals[3] - totals[2])
        within = choose(limits < first, first, choose(limits > last, last, limits))
        totals = whole.rows_at(limits if extrapolate else within, 0)
        return totals[1] - totals[0]

    def _after_integration(self) -> Any:
        return False if self.extrapolate == "periodic" else self.extrapolate


class Pieces(Curve):
    """`c[k, i]` is a coefficient of the piece that starts at `x[i]`, highest power first."""

    def __init__(self, kind: type, x: Any, c: Any, axis: Any, extrapolate: Any) -> None:
        self.python_type, self.x, self.c, self.axis = kind, x, c, axis
        self.extrapolate = True if extrapolate is None else extrapolate

    def ends(self) -> tuple[Any, Any]:
        ops.give_up_unless(value_of(self.x[0] <= self.x[-1]), "the breakpoints of a PPoly descend")
        return self.x[0], self.x[-1]

    def _powers(self) -> range:
        return range(known_index(self.c.shape[0], "the degree of a spline") - 1, -1, -1)

    def _within(self, piece: Any, offset: Any, order: int) -> Any:
        total = zeros((offset.size, *self.c.shape[2:]), self.c.dtype)
        for row, power in enumerate(self._powers()):
            if power >= order:
                total = total * beside(offset, total) + perm(power, order) * self.c[row][piece]
        return total

    def rows_at(self, points: Array, order: int) -> Any:
        piece = np.searchsorted(self.x[1:-1], points, side="right")
        return self._within(piece, points - self.x[piece], order)

    def _derived(self) -> Self:
        rows = [power * self.c[row] for row, power in enumerate(self._powers())]
        c = np.stack(rows[:-1] or rows)
        return type(self)(self.python_type, self.x, c, self.axis, self.extrapolate)

    def _integrated(self) -> Self:
        rows = [self.c[row] / (power + 1) for row, power in enumerate(self._powers())]
        c = np.stack([*rows, np.zeros_like(rows[0])])
        found = type(self)(self.python_type, self.x, c, self.axis, self._after_integration())
        c[-1, 1:] = found._within(slice(None), np.diff(self.x), 0).cumsum(0)[:-1]
        return found

    def integrate(self, a: Any, b: Any, extrapolate: Any = None) -> Any:
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        first, last = self.ends()
        is_known = bool(extrapolate) | ((np.minimum(a, b) >= first) & (np.maximum(a, b) <= last))
        return as_array(choose(is_known, self.area(a, b, extrapolate), np.nan))

    def solve(self, y: Any = 0.0, discontinuity: Any = True, extrapolate: Any = None) -> Any:
        if self.c.ndim > 2:
            raise unsupported("the roots of several curves at once", "Make a spline of each.")
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        options = {"y": y, "discontinuity": discontinuity, "extrapolate": extrapolate}
        (found,) = consult(_solutions, [], [float], c=self.c, x=self.x, **options)
        residual = native(lambda points: self.rows_at(points, 0) - y)
        slack = 1e-9 * (self.x[-1] - self.x[0])
        return differentiator().invoke(roots_of, [residual, found, True, slack], {})

    def roots(self, discontinuity: Any = True, extrapolate: Any = None) -> Any:
        return self.solve(0.0, discontinuity, extrapolate)


def _solutions(c: Any, x: Any, **options: Any) -> list[Any]:
    return [interpolate.PPoly(c, x).solve(**options)]


@stands_for(
    *(interpolate.PPoly, interpolate.CubicSpline, interpolate.CubicHermiteSpline),
    *(interpolate.PchipInterpolator, interpolate.Akima1DInterpolator),
)
def _pieces_from_outside(thing: Any, part: Callable[[str], Any]) -> Pieces:
    return Pieces(type(thing), part("x"), part("c"), part("axis"), part("extrapolate"))


@implements(interpolate.PPoly)
def pieces(c: Any, x: Any, extrapolate: Any = None) -> Pieces:
    c, x = (reshaping.undecided_copy(doubles(part)) for part in (c, x))
    require(c.ndim > 1 and x.ndim == 1, ValueError, "c needs two axes, and x one")
    require(c.shape[1] == x.size - 1, ValueError, "number of coefficients != len(x)-1")
    return Pieces(interpolate.PPoly, x, c, 0, extrapolate)


def basis(t: Array, k: int, points: Any, order: Any = 0) -> tuple[Any, Any]:
    """Along a new last axis, the k + 1 B-splines that are not zero at each point: their numbers,
    and their derivatives of an order. By the recurrence of Cox and de Boor."""
    first = np.searchsorted(t[k + 1 : t.size - k - 1], points, side="right")
    which, x = as_array(first)[..., None] + arange(k + 1), points[..., None]
    heights, order = zeros(which.shape), as_array(order)[..., None]
    heights[..., k] = order[..., 0] <= k

    def widen(index: ir.Value) -> list[ir.Value]:
        degree = integer(index + 1)
        left, right, is_slope = t[which], t[which + degree], degree > k - order
        share = choose(left == right, 0, heights / (right - left))
        heights[...] = share * choose(is_slope, degree, x - left)
        heights[..., :-1] += (share * choose(is_slope, -degree, right - x))[..., 1:]
        return []

    ir.repeat(k, [], widen)
    return which, heights


class BSplines(Curve):
    python_type = interpolate.BSpline

    def __init__(self, t: Any, c: Any, k: Any, extrapolate: Any = True, axis: Any = 0) -> None:
        self.t, self.c, self.k = t, c, known_index(k, "the degree of a spline")
        self.extrapolate, self.axis = extrapolate, axis

    @property
    def tck(self) -> tuple[Any, Any, int]:
        return self.t, self.c, self.k

    def _used(self) -> tuple[Any, Any]:
        """The coefficients that count, and the span of each one's B-spline."""
        c = self.c[: self.t.size - self.k - 1]
        return c, beside(self.t[self.k + 1 :] - self.t[: -self.k - 1], c)

    def ends(self) -> tuple[Any, Any]:
        return self.t[self.k], self.t[-self.k - 1]

    def rows_at(self, points: Array, order: int) -> Any:
        which, heights = basis(self.t, self.k, points, order)
        return (beside(heights, self.c) * self.c[which]).sum(1)

    def _padded(self, t: Any, c: Any, k: int, extrapolate: Any) -> Self:
        """With as many coefficients as knots, as FITPACK has them."""
        whole = zeros((t.size, *c.shape[1:]), c.dtype)
        whole[: c.shape[0]] = c
        return type(self)(t, whole, k, extrapolate, self.axis)

    def _derived(self) -> Self:
        if not self.k:
            raise ValueError("Order of derivative must be <= order of spline")
        c, _ = self._used()
        spans = self.t[self.k + 1 : -1] - self.t[1 : -self.k - 1]
        ops.give_up_unless(~ops.any_of(value_of(spans == 0)), "a spline has a jump")
        slopes = np.diff(c, axis=0) * self.k / beside(spans, c)
        return self._padded(self.t[1:-1], slopes, self.k - 1, self.extrapolate)

    def _integrated(self) -> Self:
        c, spans = self._used()
        totals = (c * spans).cumsum(0) / (self.k + 1)
        c = concatenate([np.zeros_like(totals[:1]), totals, *[totals[-1:]] * (self.k + 2)])
        t = concatenate([self.t[:1], self.t, self.t[-1:]])
        return self._padded(t, c, self.k + 1, self._after_integration())

    def integrate(self, a: Any, b: Any, extrapolate: Any = None) -> Any:
        return as_array(self.area(a, b, self.extrapolate if extrapolate is None else extrapolate))


@stands_for(interpolate.BSpline)
def _b_splines_from_outside(_: Any, part: Callable[[str], Any]) -> BSplines:
    return BSplines(*map(part, ["t", "c", "k", "extrapolate", "axis"]))


@implements(interpolate.BSpline)
def b_splines(t: Any, c: Any, k: Any, extrapolate: Any = True, axis: Any = 0) -> BSplines:
    t, c = (reshaping.undecided_copy(doubles(part)) for part in (t, c))
    if t.dtype.kind == "c" or t.ndim != 1:
        raise unsupported("knots that are not a real vector")
    axis = axis_of(axis, c.ndim)
    c = views.moveaxis(c, axis, 0)
    require(np.diff(t) >= 0, ValueError, "Knots must be in a non-decreasing order.")
    require(t.size >= 2 * k + 2, ValueError, "There are too few knots for the degree.")
    message = "Knots, coefficients and degree are inconsistent."
    require(c.shape[0] >= t.size - k - 1, ValueError, message)
    return BSplines(t, c, k, extrapolate, axis)


def collocation(t: Array, k: int, points: Any, orders: Any) -> Array:
    """The bands of the equations for a derivative at each of the points."""
    bands, (which, heights) = zeros((2 * k + 1, points.size)), basis(t, k, points, orders)
    bands[k + arange(points.size)[:, None] - which, which] = heights
    return as_array(bands)
