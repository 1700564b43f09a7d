import numpy as np
import pytest
from library.table import error_table, normal, refusal_table, row, table
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import plaingrad as pg

test_rows = table(
    [
        row(
            lambda a: (
                np.rot90(a),
                np.rot90(a, -1, (2, 0)),
                np.fliplr(a),
                np.flipud(a),
                np.rollaxis(a, 0, 2),
            ),
            normal(2, -3, 2),
        ),
        row(
            lambda a: (
                (sliding_window_view(a, (2, 2)), sliding_window_view(a, len(a) - 1, 0).max(-1)),
                (as_strided(a, (len(a), 2), (a.strides[0], 16)), np.broadcast_arrays(a, a[0], 1)),
                (np.broadcast_shapes(a.shape, (2, 1, 1)), np.broadcast(a, 1).size, a.device),
            ),
            normal(-3, 3),
        ),
    ]
)

test_errors = error_table([row(lambda a: sliding_window_view(a[a > 9], 2), normal(3))])

test_refusals = refusal_table(
    [
        (lambda a: sliding_window_view(a, 2, 0, writeable=True), "writeable"),
        (lambda a: as_strided(a, (2, 2), (8, 8)).fill(0), "read-only"),
        (lambda a: a.flags.owndata, "owndata"),
    ]
)


def test_as_strided_never_reads_outside_its_array():
    with pytest.raises(pg.CannotCompileError, match="outside"):
        pg.grad(lambda x: as_strided(x, (3,), (16,)).sum(), mode="native")(np.ones(4))
