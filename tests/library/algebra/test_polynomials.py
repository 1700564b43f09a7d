import numpy as np
import pytest
from library.table import integers, normal, row, table, uniform

import plaingrad as pg


def fits(x, y, w):
    return np.polyfit(x, y, 2, cov=True), np.polyfit(x, y[:, 0], 1, w=w, full=True)


def polynomials(p, x):
    return np.polyval(p, x), np.polynomial.polynomial.polyval(x, p)


test_rows = table(
    [
        row(
            lambda p, q: (np.polyadd(p, q), np.polysub(p, q), np.polymul(p, q)),
            normal(-2),
            normal(3),
        ),
        row(lambda p, q: (np.polydiv(p, q), np.polydiv(q, p)), normal(5), normal(3)),
        row(
            lambda p: (np.polymul([0, 0, 2], p), np.polydiv(p, [2]), np.poly(p)), integers(1, 9, 3)
        ),
        row(
            lambda p: (np.polyder(p, 2), np.polyint(p, 2, p[0]), np.polyint(p), np.poly(p)),
            normal(-3),
        ),
        row(fits, normal(12), normal(12, 2), uniform(1, 2, 12), gradient=False),
        row(lambda x, y: np.polyfit(x, y, 3), normal(12), normal(12)),
        row(lambda p: np.roots(p), normal(-6)),
        row(polynomials, normal(-3), normal(4)),
    ]
)


def test_roots_in_conjugate_pairs_are_refused():
    with pytest.raises(pg.CannotCompileError, match="conjugate pairs"):
        pg.jit(lambda z: np.poly(z), mode="native")(np.array([1 + 1j, 1 - 1j]))
