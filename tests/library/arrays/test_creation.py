import numpy as np
from table import complex_normal, error_table, integers, normal, row, table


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
        row(
            lambda n: (
                (
                    np.arange(n[0]),
                    np.arange(n[0], -3, -2),
                    np.arange(3, n[1]),
                    np.arange(stop=n[0]),
                ),
                (np.arange(n[0], dtype=float), np.arange(0, n[0], 0.7), np.arange(5, step=2)),
            ),
            np.array([5, 2], np.int32),
        ),
        row(lambda x: np.arange(x[0], x[1], x[2]), np.array([0.1, 2.0, 0.3])),
        row(lambda x: np.arange(x[0], x[1], x[2]), np.float32([0.1, 2.0, 0.3]), gradient=False),
        row(
            lambda x: (
                (np.linspace(x[0], x[1], len(x)), np.linspace(0, x[0], 4, False, True)),
                (np.linspace(x, 1, 3, axis=1), np.linspace(x[0], 1, 1), np.linspace(x[0], 1, 0)),
                (np.linspace(0, 9, len(x), dtype=int), np.logspace(x[0], 1, 3, base=2)),
            ),
            normal(-3),
        ),
        row(
            lambda a: (
                (np.eye(len(a)), np.eye(2, len(a), 1, int), np.identity(2), np.tri(len(a), k=-1)),
                (
                    np.tril(a),
                    np.triu(a, 1),
                    np.triu(a[0]),
                    np.diag(a, 2 - len(a)),
                    np.diag(a[:, 0], -1),
                ),
            ),
            normal(-3, 4),
        ),
    ]
)

test_errors = error_table(
    [
        row(lambda n: np.zeros(n[0]), integers(-5, -1, 1)),
        row(lambda x: np.zeros(x[0]), normal(1)),
        row(lambda x: np.array([x, x[1:]]), normal(3)),
        row(lambda x: np.array(x, np.float32, copy=False), normal(3)),
        row(lambda x: x.astype(int, casting="safe"), normal(3)),
        row(lambda x: np.copyto(np.zeros(3, int), x), normal(3)),
        row(lambda n: np.linspace(0, 1, n[0]), integers(-5, -1, 1)),
    ]
)
