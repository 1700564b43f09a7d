import numpy as np
import pytest
from table import integers, normal, row, table

import plaingrad as pg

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
    ]
)


def test_roots_in_conjugate_pairs_are_refused():
    with pytest.raises(pg.CannotCompileError, match="conjugate pairs"):
        pg.jit(lambda z: np.poly(z), mode="native")(np.array([1 + 1j, 1 - 1j]))
