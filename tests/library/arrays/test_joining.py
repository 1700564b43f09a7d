import numpy as np
from library.table import error_table, normal, row, table

test_rows = table(
    [
        row(
            lambda a, v: (
                (np.concatenate([a, a[:1]]), np.concatenate((a, a > 0), -1), np.append(v, 1)),
                (np.concatenate([v, [1, v[0]], a], None), np.stack([a, 2 * a], 1), np.stack(v)),
                (np.vstack([a, v]), np.hstack([v, 1.0]), np.column_stack([a[:, 0], a])),
                (np.column_stack(a), np.column_stack(v), np.column_stack(a[:, None])),
            ),
            normal(-2, 3),
            normal(3),
        ),
        row(
            lambda a: (
                np.concatenate(a),
                np.concatenate(a, 1),
                np.stack(a, -1),
                np.hstack(a),
                np.vstack(a),
            ),
            normal(-2, 2, 3),
        ),
        row(
            lambda a: (np.roll(a, 1), np.roll(a, (1, -5), (0, 1)), np.roll(a, len(a) + 1, 0)),
            normal(-3, 2),
        ),
    ]
)

test_errors = error_table(
    [
        row(lambda a: np.concatenate([a, a.T]), normal(2, 3)),
        row(lambda a: np.concatenate([a, a], dtype=int), normal(2)),
        row(lambda a: np.stack([a, a[1:]]), normal(3)),
    ]
)
