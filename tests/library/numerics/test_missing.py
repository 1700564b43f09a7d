import numpy as np
import pytest
from library.table import integers, row, table
from numpy.testing import assert_array_equal

import plaingrad as pg

HOLED = np.array([[0.5, np.nan, -1.25, 2.0], [np.nan] * 4, [np.nan, 0.75, np.nan, np.nan]])
ODD = np.array([1.5, np.nan, np.inf, -np.inf])


def totals(a):
    return np.nansum(a), np.nanprod(a, 1), np.nancumsum(a, 0), np.nancumprod(a)


def extremes(a):
    highest = np.nanmax(a, 1), np.nanmax(a, 1, initial=1.0), np.nanargmax(a, 0)
    return highest, np.nanmin(a), np.nanargmin(a)


def moments(a):
    return np.nanmean(a, 1), np.nanvar(a, 1, ddof=1, keepdims=True), np.nanstd(a)


test_rows = table(
    [
        row(totals, HOLED),
        row(extremes, HOLED),
        row(moments, HOLED),
        row(
            lambda a: (np.nanmax(a), np.nanmean(a), np.nanstd(a), np.nansum(a)), integers(0, 9, -4)
        ),
        row(lambda a: np.nan_to_num(a, nan=a[0], posinf=2 * a[0], neginf=-3), ODD),
        row(lambda a: (np.nan_to_num(a[2]), np.nan_to_num(a, copy=False)), ODD, gradient=False),
    ]
)


def test_missing_values_get_no_slope():
    slope = pg.grad(lambda a: np.nanvar(a) + np.nanmax(a), mode="native")
    assert_array_equal(slope(np.array([1.0, np.nan, 3.0])), [-1.0, 0.0, 2.0])


def test_position_in_a_slice_of_nan_raises():
    with pytest.raises(ValueError, match="All-NaN"):
        pg.jit(lambda a: np.nanargmax(a, 1), mode="native")(HOLED)
