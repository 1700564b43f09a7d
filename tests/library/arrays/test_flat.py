import numpy as np
from library.table import error_table, flags, integers, normal, row, table


def through_flat(a, v):
    for view in a, a.T:
        view.flat[1::3] = v
        view.flat[-1] *= view.flat[2]
        view.flat[[0, 4]] += 1
    return a, a.flat[1:4], a.T.flat[[[1], [-2]]], a.T.flat.copy(), np.sum(a.flat)


def places(a, v, mask):
    b, c, d = a.copy(), a.T.copy(), a.copy()
    d.flat = v
    np.place(a, mask, v)
    np.putmask(b, mask, v)
    c.T.put([0, -1, 2], v)
    np.put(c, [100], 7, mode="clip")
    np.put_along_axis(d, d.argmax(1, keepdims=True), v[0], 1)
    return a, b, c, d


def diagonals(tall, cube, v):
    wrapped = tall.copy()
    np.fill_diagonal(tall, v)
    np.fill_diagonal(wrapped, 0, wrap=True)
    np.fill_diagonal(cube, v)
    return tall, wrapped, cube


test_rows = table(
    [
        row(through_flat, normal(-2, 3), normal(2)),
        row(places, normal(2, 3), normal(2), flags(2, 3)),
        row(diagonals, normal(7, 3), normal(2, 2, 2), normal(2)),
        row(
            lambda a, i: (
                (np.unravel_index(a.argmax(), a.shape), np.unravel_index(i, (2, 3, 2), "F")),
                (
                    np.ravel_multi_index((i, 1), (12, 2)),
                    np.ravel_multi_index(i[:2], (2, 3), ("clip", "wrap"), "F"),
                ),
            ),
            normal(-2, 3),
            integers(0, 12, 4, dtype=np.int16),
        ),
    ]
)

test_errors = error_table(
    [
        row(lambda a: a.T.flat[6], normal(2, 3)),
        row(lambda a: np.putmask(a, a[0] > 0, 1), normal(2, 3)),
        row(lambda i: np.unravel_index(i, (2, 2)), np.array([4])),
        row(lambda i: np.ravel_multi_index(i, (2, 2)), np.array([0, 2])),
    ]
)
