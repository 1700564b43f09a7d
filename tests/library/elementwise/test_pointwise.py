import numpy as np
import pytest
from table import error_table, normal, row, table

import plaingrad as pg

SPECIAL = np.array([np.nan, -np.inf, np.inf, 0.0, 1.0, 1 + 1e-6, 1e-9])

test_rows = table(
    [
        row(
            lambda x: (
                np.sinc(x),
                np.sinc(x[0]),
                np.sinc(x.astype(np.float32)).dtype.itemsize,
                np.fix(x),
            ),
            np.array([0, 1e-9, 0.079, 0.08, -2.3]),
        ),
        row(
            lambda x: (
                np.unwrap(4 * x),
                np.unwrap(4 * x, 2, 0, period=3),
                np.real_if_close(x + 1e-20j),
            ),
            normal(3, 4),
        ),
        row(
            lambda n: (np.unwrap(n, period=4), np.unwrap(n, period=5)),
            np.array([0, 2, 0, 3, 9, -4]),
        ),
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
        ),
    ]
)

test_errors = error_table([row(np.asarray_chkfinite, SPECIAL)])


def test_real_if_close_never_drops_an_imaginary_part():
    with pytest.raises(pg.CannotCompileError, match="imaginary"):
        pg.grad(lambda x: abs(np.real_if_close(x * 1j)), mode="native")(1.0)
