import numpy as np
from library.table import normal, row, table

test_rows = table(
    [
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
        )
    ]
)
