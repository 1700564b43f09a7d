import numpy as np
import pytest
from library.table import integers, normal, row, table, uniform

import plaingrad as pg

EDGES = np.array([-1.0, -0.25, 0.5, 2.0])


def on_the_edges(a):
    constant = np.histogram(a[:1], 3), np.histogram_bin_edges(a[:0], 2)
    return np.histogram(a, 20), np.histogram(a.astype(np.float32), 4, (-0.5, 0.5)), constant


test_rows = table(
    [
        row(lambda k, w: (np.bincount(k), np.bincount(k, w, 9)), integers(0, 6, -8), normal(-8)),
        row(
            lambda a, w: np.histogram(a, 3, density=True, weights=w), normal(-9), uniform(1, 2, -9)
        ),
        row(lambda a, e: np.histogram(a, e, weights=a * a), normal(3, 4), EDGES),
        row(on_the_edges, np.linspace(-1, 1, 21), gradient=False),
        row(lambda a, e: np.histogram2d(a[0], a[1], [2, e], None, True, a[2]), normal(3, 9), EDGES),
        row(lambda a: np.histogramdd(a, 2, [(0, 3), None, None]), integers(0, 5, 9, 3)),
    ]
)


def test_bincount_of_a_negative_number_raises():
    with pytest.raises(ValueError, match="negative"):
        pg.jit(lambda k: np.bincount(k), mode="native")(np.array([1, -1]))


def test_estimated_bins_are_refused():
    with pytest.raises(pg.CannotCompileError, match="bins='auto'"):
        pg.jit(lambda a: np.histogram(a, "auto"), mode="native")(EDGES)
