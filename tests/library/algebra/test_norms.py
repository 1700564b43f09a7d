import numpy as np
import pytest
from library.table import complex_normal, integers, normal, row, table
from numpy import linalg as la

import plaingrad as pg

VECTOR_ORDERS = (None, 0, 1, 3, -1.5, np.inf, -np.inf)
MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)

test_rows = table(
    [
        row(lambda x: [la.norm(x, p, 0) for p in VECTOR_ORDERS], normal(4, 10)),
        row(lambda x: [la.norm(x, p) for p in MATRIX_ORDERS], complex_normal(4, 3)),
        row(lambda x: [la.norm(x, p, (2, 0), True) for p in (None, 1, 2)], normal(2, 3, 4)),
        row(lambda x: (la.norm(x), la.norm(x[0, 0], 1)), integers(-5, 5, 2, 2, 3)),
        row(
            lambda x: (la.vector_norm(x, axis=(0, 2), ord=3), la.matrix_norm(x, keepdims=True)),
            normal(2, 3, 4, dtype="f"),
        ),
        row(
            lambda x, orders: [la.norm(x, p) for p in orders],
            normal(10),
            np.array([0, 1.5, np.inf, -np.inf]),
            gradient=False,
        ),
        row(lambda x: [la.cond(x, p) for p in (None, -2, 1)], normal(2, 3, 3)),
        row(lambda x, p: la.norm(x, p), normal(10), 2.5),
        row(lambda x: (la.cond(x), la.cond(x, 1)), np.zeros((2, 2)), gradient=False),
    ]
)


@pytest.mark.parametrize(("shape", "order"), [(3, "fro"), ((2, 2), 3), ((2, 2, 2), 2)])
def test_an_invalid_order_is_an_error(shape, order):
    with pytest.raises(ValueError, match="norm"):
        pg.jit(lambda x: la.norm(x, order), mode="native")(np.ones(shape))
