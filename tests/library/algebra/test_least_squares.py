import numpy as np
from library.table import complex_normal, normal, row, table
from numpy import linalg as la
from numpy.testing import assert_allclose

import plaingrad as pg


def deficient(left, right, b):
    a = left @ right
    return la.pinv(a, 1e-10), la.lstsq(a, b, 1e-10)[:3], la.matrix_rank(a)


test_rows = table(
    [
        row(lambda a: (la.pinv(a, 0.5), la.matrix_rank(a, rtol=0.5)), complex_normal(3, 5, 4)),
        row(lambda a: (la.pinv(a, hermitian=True), la.matrix_rank(a[0])), normal(4, 4)),
        row(lambda a, b: la.lstsq(a, b), normal(-3, 4), normal(-3, 2)),
        row(lambda a, b: la.lstsq(a, b, rcond=-1), complex_normal(12, 10), normal(12)),
        row(deficient, normal(12, 3), normal(3, 10), normal(12)),
    ]
)


def test_repeated_singular_values_do_not_spoil_the_pseudo_inverse():
    slope = pg.grad(lambda a: la.pinv(a).sum(), mode="native")(2 * np.eye(4))
    assert_allclose(slope, np.full((4, 4), -0.25))
