import numpy as np
from table import error_table, normal, row, table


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
