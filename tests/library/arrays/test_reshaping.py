import numpy as np
from library.table import error_table, normal, row, table


def in_every_spelling(a, i):
    made = np.array(a, order="f"), a.T.copy("k"), a.T.copy(None), np.full_like(a.T, a.T, order=None)
    places = (
        np.unravel_index(i, (2, 3), "f"),
        np.ravel_multi_index((i % 2, i % 3), (2, 3), order="f"),
    )
    return [x.ravel("k") for x in made], a.reshape(3, 2, order="f"), places


test_an_order_is_read_as_numpy_reads_it = table(
    [row(in_every_spelling, normal(2, 3), np.arange(6))]
)

test_wrong_orders = error_table(
    [
        row(lambda a: a + np.zeros(2, order="X"), normal(2)),
        row(lambda i: np.unravel_index(i, (2, 3), "K"), np.arange(6)),
    ]
)


def results_keep_the_layout(a):
    fortran = a.T * 2
    fortran.reshape(-1)[0] = 9
    fortran.T.reshape(-1)[1] = 9
    return fortran, fortran.ravel("K"), fortran.copy().ravel("A"), np.copy(fortran).ravel("A")


test_rows = table(
    [
        row(
            lambda a: (
                (a.reshape(-1), a.reshape(2, -1, 2), a.reshape((4, -1), order="F"), a.ravel()),
                (
                    a.flatten("F"),
                    a.T.ravel("K"),
                    a.ravel("F"),
                    a[:, ::2].reshape(-1),
                    a[0, 0].reshape(1),
                ),
            ),
            normal(-3, 4),
        ),
        row(
            lambda a: (
                a.T.reshape(-1),
                a[:, :2].reshape(2, 2, 2),
                a[::2].ravel(),
                a[:0].reshape(0, 9),
            ),
            normal(4, 3),
        ),
        row(results_keep_the_layout, normal(2, 3)),
    ]
)


test_errors = error_table(
    [row(lambda a: a.reshape(4, -1), normal(6)), row(lambda a: a[a > 0].reshape(7), normal(6))]
)
