import numpy as np
from library.table import error_table, integers, normal, refusal_table, row, table

test_rows = table(
    [
        row(
            lambda a, v: (
                (np.block([[a, a], [v, 1, v[0]]]), np.dstack([a, a]), np.atleast_3d(v)),
                (np.hsplit(a, 2), np.vsplit(a, [1]), np.dsplit(a[None], 2), np.unstack(a, axis=1)),
            ),
            normal(-2, 2),
            normal(2),
        ),
        row(
            lambda v, n: (
                (np.r_[0, v, 1:3, v[0] : 1 : 3j], np.c_[v, 2 * v], np.c_[v[:2], 0:2], np.r_[n, 1]),
                (np.r_["0,2", v, v], np.r_["1,2,0", v, v], np.r_["0,3,1", v, v]),
            ),
            normal(-2),
            integers(0, 9, 2, dtype=np.int8),
        ),
        row(
            lambda a, n: (
                (
                    np.tile(a, 2),
                    np.tile(a[0], (len(a), 1, 2)),
                    a.repeat(2),
                    np.repeat(a, len(a), 1),
                ),
                (np.repeat(a, n, 0), np.repeat(a, [2, 0], 1), np.resize(a, (3, 3))),
            ),
            normal(-2, 2),
            integers(0, 3, -2),
        ),
        row(
            lambda a, i: (
                np.delete(a, -1),
                np.delete(a, i[0], 1),
                np.delete(a, i, 0),
                np.delete(a, [0, 2], 1),
                np.delete(a, slice(1, None, 2)),
            ),
            normal(-3, 3),
            np.array([1, -1, 1]),
        ),
        row(
            lambda a, v: (
                np.insert(v, -1, v),
                np.insert(a, 1, v, 1),
                np.insert(a, [2], v, 1),
                np.insert(v, len(v), 0),
            ),
            normal(-2, 3),
            normal(-2),
        ),
        row(
            lambda a, i: (np.insert(a, i, a[0]), np.insert(a, slice(2), 0, 1)),
            normal(2, 3),
            np.array([4, -6, 4]),
        ),
    ]
)

test_errors = error_table(
    [
        row(lambda a: np.block([a, [a]]), normal(2)),
        row(lambda a, n: np.repeat(a, n), normal(2), np.array([3, -1])),
        row(lambda a, n: np.repeat(a, n), normal(2), np.array([1, 1, 1])),
        row(lambda a, i: np.insert(a, i, 0), normal(2), np.array(3)),
    ]
)

test_refusals = refusal_table([(lambda a: np.r_["r", a], "matrix")])
