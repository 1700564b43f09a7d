import numpy as np
from library.table import error_table, integers, normal, row, table

test_rows = table(
    [
        row(
            lambda a, i: (
                (np.select([a > 0.5, a[0] > 0], [a * a, 2], -a), np.select([i > 0], [i])),
                (np.choose(i, [a, 1, a[0]]), i.choose(a, mode="wrap"), np.choose(i[0], a[0])),
            ),
            normal(-2, 3),
            integers(0, 3, 3),
        ),
        row(
            lambda a: (
                np.compress([0, 1], a, 1),
                a.compress(a[0] > 0),
                np.extract(a > 0, a),
                np.argwhere(a > 0),
            ),
            normal(-2, 3),
        ),
        row(
            lambda a: (
                np.where(a > 0, a, 0),
                np.where(a[0, 0], 1, 2.5),
                np.where(a > 0),
                np.flatnonzero(a < 0),
            ),
            normal(-2, 3),
        ),
    ]
)

test_errors = error_table(
    [
        row(lambda i: np.choose(i, [1, 2]), np.array([-1])),
        row(lambda a: np.select([a], [a]), normal(2)),
    ]
)
