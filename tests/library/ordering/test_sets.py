import numpy as np
from library.table import integers, normal, row, table

HOLED = np.array([2.0, np.nan, 0.0, 2.0, np.nan, -1.0])
BORDERED = np.pad(np.eye(2), ((1, 2), (2, 1)))


def membership(a, b):
    return np.isin(a, b), np.isin(a, [1, 2.0], invert=True), np.isin(a, b[b > 99]), np.isin(3, b)


def trimmed(a):
    return np.trim_zeros(a[1]), np.trim_zeros(a[2], "b"), np.trim_zeros(a[0], "f")


test_rows = table(
    [
        row(lambda a: (np.unique(a, True, True, True), np.unique(a[:0])), integers(0, 5, -3, 4)),
        row(lambda a, b: (np.unique(a), np.union1d(a, b)), normal(2, 3), normal(2)),
        row(lambda a: (np.unique(a, True, True, True), np.unique_all(a)), HOLED, gradient=False),
        row(lambda a: np.unique(a, True, True, True, axis=1), integers(0, 2, 2, 9)),
        row(lambda a: (np.unique_values(a), np.unique_counts(a).counts), integers(0, 30, 20)),
        row(membership, integers(0, 30, 3, 4), integers(0, 25, 20)),
        row(
            lambda a, b: (np.intersect1d(a, b, False, True), np.setdiff1d(a, b), np.setxor1d(a, b)),
            integers(0, 12, 9),
            integers(0, 12, 2, 4),
        ),
        row(trimmed, BORDERED, gradient=False),
    ]
)
