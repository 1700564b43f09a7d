import numpy as np
from library.table import complex_normal, error_table, flags, integers, normal, row, table, uniform

HOLED = np.array([[1.0, np.nan, 3.0], [-np.inf, 2.0, 2.0], [np.inf, -np.inf, 0.0]])


def totals(a):
    return a.sum(), a.prod(0), a.max(-1), a.min(), a.mean(0), a.any(1), a.all(), a.cumsum(1)


def through_out(a):
    rows, running = np.zeros(len(a)), np.zeros(a.shape)
    np.sum(a, 1, out=rows)
    np.cumsum(a, 0, out=running)
    return rows, running, np.mean(running, 0, out=a[0])


test_rows = table(
    [
        row(totals, normal(-2, 3)),
        row(totals, normal(2, 3, dtype=np.float32), gradient=False),
        row(totals, complex_normal(2, 3)),
        row(totals, integers(-128, 127, 2, 3, dtype=np.int8)),
        row(totals, integers(0, 255, 2, 3, dtype=np.uint8)),
        row(totals, flags(2, 3)),
        row(totals, HOLED, gradient=False),
        row(
            lambda a: (
                a.sum((0, 2), keepdims=True),
                a.prod((0, 1)),
                a.max((1, 2)),
                a.sum(()),
                a[0, 0, 0].sum(),
            ),
            normal(2, -2, 3),
        ),
        row(
            lambda a, m: (
                (a.sum(where=m), a.max(1, where=m, initial=-1), a.prod(0, initial=2, where=m[0])),
                (a.mean(where=m), a.var(where=m), a.prod((), initial=3), np.all(a > 0, where=m)),
            ),
            normal(3, 4),
            flags(3, 4),
        ),
        row(
            lambda a: (a.sum(0), a.prod(), a.max(initial=1), a.max(1), a.cumsum(0), a.all()),
            normal(0, 2),
        ),
        row(lambda a: (a.argmax(), a.argmin(0), a.T.argmax(), a.argmax(1, keepdims=True)), HOLED),
        row(
            lambda a: (a.argmax(), (a > 0).argmin(1), np.count_nonzero(a), np.count_nonzero(a, 0)),
            integers(0, 3, -3, 4),
        ),
        row(
            lambda a: (
                a.cumprod(),
                np.maximum.accumulate(a, 1),
                np.subtract.accumulate(a),
                a.trace(1),
            ),
            normal(-2, 3),
        ),
        row(
            lambda a: [
                f.reduce(a) for f in (np.subtract, np.divide, np.hypot, np.logaddexp, np.fmin)
            ],
            uniform(0.5, 2, -3, 2),
        ),
        row(
            lambda n: [f.reduce(n, None) for f in (np.bitwise_and, np.bitwise_xor, np.logical_xor)],
            integers(0, 99, 2, 3, dtype=np.uint8),
        ),
        row(through_out, normal(-2, 3)),
    ]
)

test_errors = error_table(
    [
        row(lambda a: a[a > 9].max(), normal(3)),
        row(lambda a: a[a > 9].argmin(), normal(3)),
        row(lambda a: a.sum(1), normal(3)),
        row(lambda a: np.subtract.reduce(a, None), normal(2, 2)),
        row(lambda a: np.add.accumulate(a, None), normal(2, 2)),
    ]
)
