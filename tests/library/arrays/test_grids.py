import numpy as np
from library.table import normal, row, table, uniform

test_rows = table(
    [
        row(
            lambda x, y: (
                np.meshgrid(x, y),
                np.meshgrid(x, y, 2, indexing="ij", sparse=True),
                np.meshgrid(x, y, copy=False),
            ),
            normal(-2),
            normal(3),
        ),
        row(
            lambda x: (
                (
                    np.mgrid[: len(x), 1:6:2],
                    np.ogrid[x[0] : 2 : len(x) * 1j, 0:1:0.3],
                    np.mgrid[0 : x[1] : 3j],
                ),
                (np.mgrid[1 : len(x)], np.indices((2, len(x))), np.indices(x.shape, float, True)),
            ),
            normal(-2),
        ),
        row(
            lambda a: (
                (
                    a[np.ix_([0, 2], a[0] > 0)],
                    a[np.s_[1:, ::2]],
                    a[np.index_exp[0]],
                    a[np.diag_indices_from(a)],
                ),
                (
                    a[np.tril_indices(len(a), -1)],
                    a[np.triu_indices_from(a, 1)],
                    np.diag_indices(len(a), 3),
                ),
            ),
            normal(-3, -3),
        ),
        row(
            lambda x: (
                np.vander(x),
                np.vander(x, 4, True),
                np.diagflat(x, 1),
                np.geomspace(-x[0], -x, 4, axis=1),
                np.geomspace(x[0], 9, 1),
            ),
            uniform(0.5, 2, 2),
        ),
    ]
)
