import numpy as np
import pytest
from library.table import complex_normal, error_table, normal, refusal_table, row, table, uniform
from numpy.testing import assert_allclose
from scipy import interpolate as ip

import plaingrad as pg

X = np.array([0, 0.7, 1.5, 2.1, 3, 3.3, 3.8, 4.2, 4.4, 4.7, 5])
Y, Z = np.sin(X), np.outer(np.sin(X), X[:5]) + X[:5] ** 2
POINTS, HEIGHTS = uniform(-1, 6, 12), normal(len(X))
TABULATED = ip.CubicSpline(X, Y)
MADE_OUTSIDE = [
    ip.interp1d(X, Y, "cubic", bounds_error=False, fill_value=(0, 1)),
    ip.interp1d(X, Y, "previous", fill_value="extrapolate"),
    ip.PchipInterpolator(X, Y),
    ip.UnivariateSpline(X, Y, s=0.01, ext=3).derivative(),
    ip.make_interp_spline(X, Y),
]
GRID = ip.RegularGridInterpolator((X, X[:5]), Z, bounds_error=False, fill_value=None)
SURFACE = ip.RectBivariateSpline(X, X[:5], Z)


def spline_through(gaps, heights, points):
    spline = ip.CubicSpline(gaps.cumsum(), heights)
    return spline(points), spline(points[0], 1), spline(points, extrapolate=False)


def spline_with_ends(heights, points, slope):
    spline = ip.CubicSpline(np.arange(4), heights, axis=1, bc_type=((1, slope), (2, slope)))
    return spline(points), ip.CubicSpline(np.arange(4), heights[0], bc_type="natural")(points, 2)


def periodic(y, x):
    spline = ip.CubicSpline(X, np.append(y[1:], y[1]), bc_type="periodic")
    return spline(x), spline.integrate(x[0], x[1] + 7), spline.antiderivative()(x)


def calculus(curve, x):
    areas = curve.integrate(x[0], x[1]), curve.integrate(x[0], x[2], False)
    return curve(x), curve.derivative()(x), curve.antiderivative(2)(x), areas


def few_knots(y, x):
    kinds = ip.CubicSpline, ip.PchipInterpolator, ip.Akima1DInterpolator
    return ip.CubicSpline(X[:3], y)(x), [kind(X[:2], y[:2])(x / 9) for kind in kinds]


def from_slopes(y, x):
    modified = ip.Akima1DInterpolator(X, y, method="makima", extrapolate=True)
    return ip.Akima1DInterpolator(X, y)(x), modified(x), ip.CubicHermiteSpline(X, y, y * y)(x)


def b_splines(y, x):
    ends = [(1, x[0])], "natural"
    degrees = [ip.make_interp_spline(X, y, k)(x) for k in (0, 1, 2, 5)]
    return degrees, ip.make_interp_spline(X, y, bc_type=ends)(x, 1)


def lookups(y, x):
    kinds = "linear", "nearest", "previous", "next", "zero", "quadratic"
    return [ip.interp1d(X[::-1], y, kind, fill_value="extrapolate")(x) for kind in kinds]


def fitpack(y, x):
    tck = ip.splrep(X, y)
    slope, area = ip.splev(x, ip.splder(tck), ext=1), ip.splint(x[0], x[1], tck)
    return tck, slope, area, ip.splantider(tck), ip.splev(x, tck, 2, ext=3)


def smoothed(y, x):
    through = ip.UnivariateSpline(X, y, s=0, ext=3)
    return through(x), ip.UnivariateSpline(X, Y, s=0.01)(x), ip.splev(x, ip.splrep(X, Y, s=0.1))


def surfaces_from_outside(x):
    flat = GRID((x, x[0])), GRID([x[0], x[1]]), GRID(x.reshape(6, 2), "nearest")
    return flat, SURFACE(np.sort(x), x[0]), SURFACE.ev(x, x[::-1], dx=1)


def surfaces(z, x):
    descending = ip.interpn((X[::-1], X[:5]), z, x.reshape(6, 2), bounds_error=False, fill_value=0)
    return descending, ip.RectBivariateSpline(X, X[:5], z, ky=2)(x, x, grid=False)


test_rows = table(
    [
        row(spline_through, uniform(0.5, 1, 11), HEIGHTS, POINTS),
        row(lambda y, x: ip.interp1d(X, y, "cubic", bounds_error=False)(x), HEIGHTS, POINTS),
        row(lambda x: TABULATED(x), uniform(-1, 6, -2, 2)),
    ]
)

test_more_rows = pytest.mark.slow(
    table(
        [
            row(spline_with_ends, normal(2, 4), uniform(0, 3, 3), normal(2)),
            row(periodic, HEIGHTS, POINTS),
            row(few_knots, normal(3), POINTS),
            row(from_slopes, HEIGHTS, POINTS),
            row(lambda y, x: calculus(ip.CubicSpline(X, y), x), complex_normal(11, 2), POINTS),
            row(lambda y, x: calculus(ip.PchipInterpolator(X, y, 1), x), normal(2, 11), POINTS),
            row(lambda y, x: calculus(ip.make_interp_spline(X, y), x), HEIGHTS, POINTS),
            row(b_splines, HEIGHTS, POINTS),
            row(lookups, normal(2, 11), POINTS),
            row(fitpack, HEIGHTS, POINTS),
            row(smoothed, HEIGHTS, POINTS),
            row(lambda x: [curve(x) for curve in MADE_OUTSIDE], uniform(-1, 6, -10)),
            row(surfaces_from_outside, POINTS),
            row(surfaces, normal(11, 5), POINTS),
        ]
    )
)

test_errors = error_table(
    [
        row(lambda y: ip.CubicSpline([0, 1, 1, 2], y)(0.5), normal(4)),
        row(lambda y: ip.interp1d(X, y)(9.0), HEIGHTS),
    ]
)

test_refusals = refusal_table([(lambda a: GRID(a[0, :2], "cubic"), "cubic")])


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_a_spline_made_outside_has_its_own_slope(mode):
    assert_allclose(pg.grad(lambda x: TABULATED(x) + 0.0, mode=mode)(2.3), TABULATED(2.3, 1))


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_the_roots_of_a_spline_move_with_its_table(mode):
    def places(p):
        """The spline is the parabola `x**2 - p[0] * x`, which is `p[1]` at `p[0] / 2 + half`."""
        spline = ip.CubicSpline(X, X * X - p[0] * X, extrapolate=False)
        return np.concatenate([spline.derivative().roots(), spline.solve(p[1])])

    p, half = np.array([4.0, -3.19]), 0.9
    assert_allclose(pg.jit(places, mode=mode)(p), [2, 2 - half, 2 + half])
    expected = [[0.5, 0], [0.5 - 1 / half, -0.5 / half], [0.5 + 1 / half, 0.5 / half]]
    assert_allclose(pg.jacobian(places, mode=mode)(p), expected, atol=1e-12)
    assert_allclose(pg.jacobian(places, mode=mode)(np.array([4.0, -9])), expected[:1], atol=1e-12)
