import numpy as np
import pytest
from library.table import integers, normal, row, table, uniform

import plaingrad as pg

HOLES = np.array([[0, np.nan, 0, 0, np.nan], [np.nan] * 5, [0] * 5, [np.nan, 0, 0, 0, 0]])
JUMPING = ("lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf")
SMOOTH = ("interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased", "normal_unbiased")


def medians(a):
    return np.median(a), np.median(a, 1, keepdims=True), np.median(a, (2, 0))


def with_holes(a, holes):
    a = a + holes
    return (
        np.nanmedian(a, 1),
        np.median(a, 1),
        np.nanpercentile(a, [10, 75], 1),
        np.quantile(a, 0.3),
    )


def by_methods(a, q, methods):
    return [np.quantile(a, q, method=method) for method in methods]


test_rows = table(
    [
        row(medians, normal(2, -3, 3)),
        row(lambda a: (np.median(a), np.median(a[:0]), np.quantile(a, 1)), integers(0, 9, 6)),
        row(lambda a, q: np.quantile(a, q, 0, keepdims=True), normal(-5, 2), uniform(0, 1, 2, 3)),
        row(lambda a: (np.percentile(a, 30), np.quantile(a, [0.3])), normal(7, dtype=np.float32)),
        row(with_holes, normal(4, 5), HOLES),
        row(
            by_methods,
            normal(20),
            np.arange(41) / 40,
            (*JUMPING, *SMOOTH, "closest_observation"),
            gradient=False,
        ),
    ]
)


def test_a_quantile_beyond_one_raises():
    with pytest.raises(ValueError, match=r"in the range \[0, 1\]"):
        pg.jit(lambda a, q: np.quantile(a, q), mode="native")(np.ones(3), 1.5)
