import numpy as np
from library.table import error_table, normal, row, table

test_rows = table(
    [
        row(
            lambda a: (
                np.split(a, 2, 1),
                np.array_split(a, 3),
                np.split(a, [1, -1]),
                np.atleast_2d(a[0], 1),
            ),
            normal(-4, 4),
        )
    ]
)


test_errors = error_table([row(lambda a: np.split(a, 2), normal(3))])
