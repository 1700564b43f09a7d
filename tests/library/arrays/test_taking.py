import numpy as np
from library.table import error_table, integers, normal, row, table

test_rows = table(
    [
        row(
            lambda a, i: (a.take(i), np.take(a, i, 1), a.take(1), np.take_along_axis(a, i, 1)),
            normal(-2, 3),
            integers(-3, 3, -2, 2),
        )
    ]
)


test_errors = error_table([row(lambda a: np.take(a, a), normal(3))])
