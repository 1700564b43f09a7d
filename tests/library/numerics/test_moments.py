import numpy as np
import pytest
from library.table import complex_normal, integers, normal, row, table, uniform

import plaingrad as pg


def averages(a, w):
    whole = np.average(a, 0, a * a, keepdims=True)
    return np.average(a, 1, w, returned=True), np.average(a, returned=True), whole, np.ptp(a, 1)


test_rows = table(
    [
        row(averages, normal(2, -3), uniform(1, 2, -3)),
        row(lambda a: (np.average(a, (1, 0), a.T), np.cov(a[0])), integers(1, 9, 2, 3)),
        row(lambda a: (np.cov(a, bias=True), np.corrcoef(a[0], a[1])), normal(2, -4)),
        row(
            lambda a, f, w: np.cov(a, a[:, 0] ** 2, False, ddof=2, fweights=f, aweights=w),
            normal(5, 2),
            integers(1, 4, 5),
            uniform(1, 2, 5),
        ),
        row(lambda z: np.corrcoef(z), complex_normal(2, 4)),
        row(
            lambda a, z: (
                a.var(),
                a.std(0, ddof=1),
                np.var(z),
                np.std(a, mean=0, correction=1),
                (a > 0).std(),
                a.mean(dtype=complex),
            ),
            normal(-3, 2),
            complex_normal(3),
        ),
    ]
)


def test_weights_that_sum_to_zero_raise():
    with pytest.raises(ZeroDivisionError):
        pg.jit(lambda a: np.average(a, weights=a), mode="native")(np.array([1.0, -1.0]))
