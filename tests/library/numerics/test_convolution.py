import numpy as np
import pytest
from library.table import complex_normal, flags, integers, normal, row, table

import plaingrad as pg

MODES = "full", "same", "valid"


test_rows = table(
    [
        row(lambda a, v: [np.convolve(a, v, mode) for mode in MODES], normal(-3), normal(4)),
        row(
            lambda a, v: [np.correlate(a, v, mode) for mode in MODES], normal(-2), complex_normal(3)
        ),
        row(lambda a, k: (np.convolve(a, a), np.convolve(k, [1, 2])), flags(4), integers(0, 9, 5)),
        row(lambda a: np.convolve([1, 2, 3], a), np.array([np.inf, 1.0]), gradient=False),
    ]
)


def test_convolving_nothing_raises():
    with pytest.raises(ValueError, match="cannot be empty"):
        pg.jit(lambda a: np.convolve(a, a[a > 1]), mode="native")(np.ones(3))
