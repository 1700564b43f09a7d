import numpy as np
from library.table import normal, row, table

test_rows = table(
    [
        row(
            lambda a: (a.shape, a.ndim, a.size, a.nbytes, a.itemsize, len(a), np.size(a, 1)),
            normal(-2, 3),
        ),
        row(
            lambda a: (a.T.strides, a.flags.c_contiguous, a[:, 1:].flags["C"], np.isfortran(a.T)),
            normal(2, 3),
        ),
    ]
)
