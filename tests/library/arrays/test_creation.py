import numpy as np
from library.table import complex_normal, error_table, integers, normal, row, table


def fills(x):
    a, b = np.empty((len(x), 2)), np.ndarray(x.shape, np.float32)
    a.fill(x[0])
    np.copyto(b, 1)
    np.copyto(a[:, 1], x, where=x > 0)
    return a, b


test_rows = table(
    [
        row(
            lambda x: (
                (np.zeros(len(x)), np.ones((2, len(x)), int), np.zeros((), bool), np.zeros(0)),
                (np.full(x.shape, x[0]), np.full((2, len(x)), x), np.full(2, 7), np.full(2, 0.0)),
                (np.zeros_like(x), np.ones_like(x, np.int8), np.full_like(x, x[1], shape=(2, 2))),
            ),
            normal(-3),
        ),
        row(fills, normal(-3)),
        row(
            lambda x, s: (
                (
                    np.array(x),
                    np.asarray(x),
                    np.array(s),
                    np.array([x, 2 * x]),
                    np.array(x, ndmin=3),
                ),
                (np.array([[s, 1], [x[0], True]]), np.asarray(x, complex), np.array([s, 2], int)),
                (
                    np.ascontiguousarray(x[::2]),
                    np.asfortranarray(x),
                    x.copy(),
                    np.copy(s),
                    np.require(x[::-1], None, "C"),
                ),
            ),
            normal(4),
            1.5,
        ),
        row(
            lambda x, z: (
                (x.astype(int), x.astype(bool), x.astype(np.float32), x.astype(float, copy=False)),
                (z.astype(np.complex64), z.astype(bool), x[0].astype(np.int8), np.int32(x[0])),
                (np.float64(x[0]), np.float32(x), np.complex128(x[1]), np.bool_(x[0])),
            ),
            normal(3),
            complex_normal(2),
        ),
    ]
)


SPECIAL = np.array([np.nan, -np.inf, np.inf, 0.0, 1.0, 1 + 1e-6, 1e-9])


test_errors = error_table(
    [
        row(lambda n: np.zeros(n[0]), integers(-5, -1, 1)),
        row(lambda x: np.zeros(x[0]), normal(1)),
        row(lambda x: np.array([x, x[1:]]), normal(3)),
        row(lambda x: np.array(x, np.float32, copy=False), normal(3)),
        row(lambda x: x.astype(int, casting="safe"), normal(3)),
        row(lambda x: np.copyto(np.zeros(3, int), x), normal(3)),
        row(np.asarray_chkfinite, SPECIAL),
    ]
)
