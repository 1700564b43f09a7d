import numpy as np
from library.table import error_table, integers, normal, row, table


def scatters(a, v, i):
    counts = np.zeros(3, np.int32)
    np.add.at(counts, i, 1)
    np.add.at(counts, i, 2 * v)
    np.add.at(a, (i, i[::-1]), v)
    np.subtract.at(a, (slice(None), i), v)
    np.multiply.at(a, i, v[:, None])
    np.maximum.at(a[0], i, v)
    np.sin.at(a, (1, [0, 0]))
    return a, counts


test_rows = table(
    [
        row(
            lambda a, v: (np.subtract.outer(a, v), np.less.outer(v, 0), np.add.outer(v[0], 1)),
            normal(2, 2),
            normal(-2),
        ),
        row(scatters, normal(3, 3), normal(-4), integers(-3, 3, -4)),
        row(
            lambda a, i: (
                np.add.reduceat(a, i),
                np.maximum.reduceat(a, [0, 2], 1),
                np.add.reduceat(a > 0, i),
            ),
            normal(-5, 3),
            np.array([0, 3, 3, 1]),
        ),
    ]
)

test_errors = error_table(
    [
        row(lambda a, i: np.add.at(a, i, 1), normal(2), np.array([2])),
        row(lambda a, i: np.add.reduceat(a, i), normal(2), np.array([-1])),
    ]
)
