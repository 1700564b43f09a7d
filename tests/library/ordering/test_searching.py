import numpy as np
import pytest
from library.table import complex_normal, integers, normal, row, table, uniform
from numpy.testing import assert_array_equal

import plaingrad as pg

KNOTS = np.array([-1.5, -0.5, 0.25, 1.0, 1.75])
ODD = np.array([-np.inf, -1.5, -1.0, -0.5, 0.0, 0.25, 0.5, 1.0, 1.5, 1.75, np.inf, np.nan])


def searches(a, v):
    ordered = np.sort(a)
    return (
        np.searchsorted(ordered, v),
        ordered.searchsorted(v[0], side="right"),
        np.searchsorted(a, 1.5, sorter=np.argsort(a)),
        np.searchsorted(a[:0], v),
    )


def at_odd_places(x, xp, fp):
    return np.interp(x, xp, fp), np.interp(x, xp[:1], fp[:1], 7, 8), np.interp(x, xp // 1, xp)


test_rows = table(
    [
        row(searches, integers(0, 5, -9), integers(-1, 6, 2, 6)),
        row(lambda a: (np.searchsorted(a, a), np.searchsorted(a, a, "right")), ODD),
        row(lambda x, b: (np.digitize(x, b), np.digitize(x, b[::-1], True)), ODD, KNOTS),
        row(
            lambda x, xp, fp: (np.interp(x, xp, fp), np.interp(x[0, 0], xp, fp, x[0, 1], 2.0)),
            uniform(-2, 2, 2, -6),
            KNOTS,
            normal(5),
        ),
        row(lambda x, a: np.interp(x, np.sort(a[0]), a[1], right=x[0]), normal(9), normal(2, -3)),
        row(
            lambda x, xp, z, p: np.interp(x, xp, z, period=p),
            normal(7),
            KNOTS,
            complex_normal(5),
            1.3,
        ),
        row(at_odd_places, ODD, KNOTS, np.array([1, np.inf, np.inf, 2, np.nan]), gradient=False),
    ]
)


def test_interp_has_a_slope_on_every_knot():
    slope = pg.grad(lambda x: np.interp(x, [0, 1, 2], [0, 3, 8]).sum(), mode="native")
    assert_array_equal(slope(np.arange(3.0)), [3.0, 5.0, 5.0])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: np.digitize(0.5, a), "monotonically"),
        (lambda a: np.interp(0.5, a, a[1:]), "same length"),
        (lambda a: np.interp(0.5, a[a > 9], a[a > 9]), "empty"),
    ],
)
def test_bad_tables_raise(function, message):
    with pytest.raises(ValueError, match=message):
        pg.jit(function, mode="native")(np.array([0.0, 2.0, 1.0]))
