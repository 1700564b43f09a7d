import numpy as np
from library.table import row, table

SPECIAL = np.array([np.nan, -np.inf, np.inf, 0.0, 1.0, 1 + 1e-6, 1e-9])


test_rows = table(
    [
        row(
            lambda x: (
                (
                    np.isclose(x, x[:, None]),
                    np.isclose(x, x, equal_nan=True),
                    np.isclose(x[4], 1),
                    np.allclose(x[1:], x[1:]),
                ),
                (
                    np.isposinf(x),
                    np.isneginf(x),
                    np.isreal(x),
                    np.iscomplex(x[3:] * 1j),
                    np.iterable(x[0]),
                ),
                (
                    np.array_equal(x, x),
                    np.array_equal(x, x, True),
                    np.array_equal(x[x > 0], x[x > 1]),
                    np.array_equal(x, x[None]),
                ),
                (
                    np.array_equiv(x[x == 1], [[1, 1]]),
                    np.array_equiv(x[x > 0], x[:2]),
                    np.array_equal(x[x == 1], [1]),
                ),
            ),
            SPECIAL,
        )
    ]
)
