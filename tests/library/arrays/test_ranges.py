import numpy as np
from library.table import error_table, integers, normal, row, table

test_rows = table(
    [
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
    ]
)


test_errors = error_table(
    [
        row(lambda n: np.linspace(0, 1, n[0]), integers(-5, -1, 1)),
        row(lambda x: np.geomspace(x, 1), 0.0),
    ]
)
