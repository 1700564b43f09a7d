import numpy as np
import pytest
from library.table import integers, normal, row, table

import plaingrad as pg

GRID = np.array([0.0, 0.5, 1.75, 2.0, 3.5])


def running(a):
    totals = np.cumulative_sum(a, axis=1, include_initial=True), np.cumulative_prod(a[0])
    return totals, np.ediff1d(a, a[0, 0], [1, 2])


def integrals(y, x):
    return np.trapezoid(y, x), np.trapezoid(y, dx=x[1], axis=0), np.trapezoid(y.T, y.T**2, axis=0)


test_rows = table(
    [
        row(running, normal(2, -3)),
        row(integrals, normal(-2, 5), GRID),
        row(lambda f, x: np.gradient(f, x[1], x), normal(-2, 5), GRID),
        row(lambda f, x: np.gradient(f, x, x[1], edge_order=2), normal(5, 3), GRID),
        row(lambda f: np.gradient(f, axis=-1), integers(0, 9, 2, 4, dtype=np.uint8)),
        row(lambda f: np.gradient(f, [0, 2, 4, 6]), np.array([1, np.nan, 2, 4]), gradient=False),
        row(
            lambda n: (np.unwrap(n, period=4), np.unwrap(n, period=5)),
            np.array([0, 2, 0, 3, 9, -4]),
        ),
        row(
            lambda a: (
                np.diff(a),
                np.diff(a, 2, 0),
                np.diff(a > 0),
                np.diff(a, 0),
                np.diff(a, 2, 1, 0, a),
            ),
            normal(-3, 3),
        ),
    ]
)


def test_gradient_of_one_sample_raises():
    with pytest.raises(ValueError, match="too small"):
        pg.jit(lambda f: np.gradient(f[f > 3]), mode="native")(GRID)
