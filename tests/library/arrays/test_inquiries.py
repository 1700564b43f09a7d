import numpy as np
import pytest
from library.table import normal, row, table

import plaingrad as pg

test_rows = table(
    [
        row(
            lambda a: (a.shape, a.ndim, a.size, a.nbytes, a.itemsize, len(a), np.size(a, 1)),
            normal(-2, 3),
        ),
        row(
            lambda a: (a.T.strides, a.flags.c_contiguous, a[:, 1:].flags["C"], np.isfortran(a.T)),
            normal(2, 3),
        ),
    ]
)


def by_flag(a):
    a.flags.writeable = False


@pytest.mark.parametrize("freeze", [by_flag, lambda a: a.setflags(write=False)])
def test_a_frozen_array_is_read_only_on_the_eager_tier(freeze):
    def f(x, writes):
        doubled = 2 * x
        freeze(doubled)
        if writes:
            doubled[0] = 1.0
        return doubled.sum() * (not doubled.flags.writeable)

    assert pg.grad(f, mode="eager")(np.ones(2), False).tolist() == [2, 2]
    with pytest.raises(ValueError, match="read-only"):
        pg.grad(f, mode="eager")(np.ones(2), True)
