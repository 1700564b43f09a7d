import math

import numpy as np
from library.table import error_table, normal, refusal_table, row, table


@np.vectorize
def kinked(x, scale=1.0):
    return math.exp(x) if x < 0 else scale * x


def by_index(a):
    total = 0.0
    for (i, j), x in np.ndenumerate(a):
        total += (i - j) * x
    for index in np.ndindex(a.shape):
        a[index] *= total + index[0]
    return a


test_rows = table(
    [
        row(by_index, normal(-2, 5)),
        row(
            lambda a: (
                (kinked(a), kinked(a[:, :1], scale=a[0]), kinked(a[0, 0])),
                np.vectorize(lambda x, p: (x * p[0], x > 0), [float, int], excluded={1})(a, a[0]),
            ),
            normal(-2, 3),
        ),
        row(
            lambda a: (
                (
                    np.apply_along_axis(lambda v, s: s * v @ v, 0, a, 2),
                    np.apply_along_axis(np.diag, -2, a),
                ),
                np.apply_over_axes(np.sum, a, [0, -1]),
            ),
            normal(2, -2, 3),
        ),
        row(
            lambda x: (
                (
                    np.piecewise(x, [x < 0, x > 1], [np.sin, 5, lambda t: t * t]),
                    np.piecewise(x[0], x[0] > 0, [np.exp]),
                ),
                (
                    np.fromfunction(lambda i, j: x[0] * i + j, (2, len(x))),
                    np.mask_indices(len(x), np.triu, 1),
                ),
                (
                    np.fromiter((t * t for t in x), float, len(x) - 1),
                    np.fromiter((x[k] for k in range(2)), float),
                    np.fromiter({"a": x[0], "b": x[1]}.values(), float),
                ),
            ),
            normal(4),
        ),
    ]
)

test_errors = error_table(
    [
        row(lambda x: kinked(x[x > 9]), normal(2)),
        row(lambda x: np.fromiter(x, float, 3), normal(2)),
    ]
)

test_refusals = refusal_table(
    [(lambda a: np.vectorize(np.sum, signature="(n)->()", otypes="d")(a), "signature")]
)


def by_cores(a, b):
    total = 0.0
    for x, y in np.nditer([a, b]):
        total += x * y
    for x in np.nditer(a, op_flags=["readwrite"]):
        x[...] = x * total
    return total, np.vectorize(lambda u, v: (u @ v, 2 * u), signature="(n),(n)->(),(n)")(a, b)


test_iteration = table([row(by_cores, normal(5, 3), normal(3))])
