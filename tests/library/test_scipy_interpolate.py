import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from table import error_table, normal, refusal_table, row, table, uniform

import plaingrad as pg

TABULATED = CubicSpline(np.arange(6.0), np.arange(6.0) ** 0.5)


def spline_through(gaps, heights, points):
    spline = CubicSpline(gaps.cumsum(), heights)
    return spline(points), spline(points[0], 1), spline(points, extrapolate=False)


def spline_with_ends(heights, points, slope):
    spline = CubicSpline(np.arange(4), heights, axis=1, bc_type=((1, slope), (2, slope)))
    return spline(points), CubicSpline(np.arange(4), heights[0], bc_type="natural")(points, 2)


test_rows = table(
    [
        row(spline_through, uniform(0.5, 1, 5), normal(5), uniform(0, 5, 6)),
        row(spline_with_ends, normal(2, 4), uniform(0, 3, 3), normal(2)),
        row(lambda x: TABULATED(x), uniform(-1, 6, -2, 2)),
    ]
)

test_errors = error_table(
    [
        row(lambda y: CubicSpline([0, 1, 1, 2], y)(0.5), normal(4)),
    ]
)

test_refusals = refusal_table(
    [
        (lambda a: CubicSpline(a[0], a[1], bc_type="periodic")(0), "periodic"),
    ]
)


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_a_spline_made_outside_has_its_own_slope(mode):
    assert_allclose(pg.grad(lambda x: TABULATED(x) + 0.0, mode=mode)(2.3), TABULATED(2.3, 1))
