import numpy as np
import pytest
from library.table import (
    complex_normal,
    normal,
    row,
    table,
    uniform,
)

import plaingrad as pg

test_rows = table(
    [
        row(
            lambda x: (
                np.sinc(x),
                np.sinc(x[0]),
                np.sinc(x.astype(np.float32)).dtype.itemsize,
                np.fix(x),
            ),
            np.array([0, 1e-9, 0.079, 0.08, -2.3]),
        ),
        row(
            lambda x: (
                np.unwrap(4 * x),
                np.unwrap(4 * x, 2, 0, period=3),
                np.real_if_close(x + 1e-20j),
            ),
            normal(3, 4),
        ),
        row(
            lambda x, low: (np.clip(x, low, 0.5), x.clip(max=0), x.clip(min=low), np.clip(x)),
            normal(6),
            uniform(-1, 0, 6),
        ),
        row(
            lambda x, n: (np.round(x), x.round(2), np.around(99 * x, -1), n.round(), n.round(-1)),
            normal(4),
            np.array([15, 25, -26, 4]),
        ),
        row(lambda z, x: (z.conj(), x.conj(), np.angle(x, True)), complex_normal(2), normal(2)),
    ]
)


def test_real_if_close_never_drops_an_imaginary_part():
    with pytest.raises(pg.CannotCompileError, match="imaginary"):
        pg.grad(lambda x: abs(np.real_if_close(x * 1j)), mode="native")(1.0)
