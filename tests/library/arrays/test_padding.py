import numpy as np
from library.table import error_table, integers, normal, refusal_table, row, table

test_rows = table(
    [
        row(
            lambda a: (
                np.pad(a, 1),
                np.pad(a, ((0, len(a)), (2, 1)), constant_values=((1, a[0, 0]), (3, 4))),
                np.pad(a[:1, :1], [[1], [2]], "reflect"),
                np.pad(a, (1, 2), "edge"),
            ),
            normal(-2, 3),
        ),
        row(
            lambda a: [np.pad(a, [[1, 7]], mode) for mode in ("wrap", "reflect", "symmetric")],
            normal(-3),
        ),
        row(
            lambda v: [
                np.pad(v, (2, 9), mode, reflect_type="odd") for mode in ("reflect", "symmetric")
            ],
            normal(3),
        ),
        row(
            lambda a: (
                np.pad(a, 2, "linear_ramp", end_values=(1, a[0, 0])),
                np.pad(a, 1, "mean"),
                np.pad(a[0], 1, "maximum", stat_length=(1, 2)),
            ),
            normal(2, 3),
        ),
        row(
            lambda n, widths: [
                np.pad(n, widths, mode) for mode in ("mean", "minimum", "median", "linear_ramp")
            ],
            integers(-9, 9, 4, dtype=np.int16),
            np.array([3, 0]),
        ),
    ]
)

test_errors = error_table(
    [
        row(lambda v, n: np.pad(v, n), normal(2), np.array(-1)),
        row(lambda v: np.pad(v[v > 9], 1, "wrap"), normal(2)),
        row(lambda v: np.pad(v, 1, "edge", end_values=1), normal(2)),
    ]
)

test_refusals = refusal_table([(lambda a: np.pad(a, 1, lambda *_: None), "function")])
