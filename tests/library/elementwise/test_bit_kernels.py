import numpy as np
import pytest
from library.table import integers, normal, row, table
from numpy.testing import assert_array_equal

import plaingrad as pg

test_rows = table(
    [
        row(
            lambda x, n: (np.frexp(x), np.ldexp(x, n), np.modf(3 * x), np.nextafter(x, 0)),
            normal(4),
            integers(-5, 5, 4),
        ),
        row(
            lambda m, n: (np.gcd(m, n), np.lcm(m, n), np.bitwise_count(m), np.gcd.reduce(6 * n)),
            np.array([0, 0, -12, 2**62, -(2**63), 832040]),
            np.int32([0, -5, 18, 48, 6, 514229]),
        ),
        row(
            lambda n: (np.bitwise_count(n), np.lcm(n, 6), np.gcd(n[0], n[1])),
            np.int8([-128, -1, 100]),
        ),
    ]
)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_bit_is_numpys(dtype):
    def f(x, n):
        return *np.frexp(x), np.ldexp(x, n), *np.modf(x), np.nextafter(x, x.T), np.spacing(x)

    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal / 3, 0.3, 1, 2.5, info.max, np.inf]
    x = np.array([[*sizes, *np.negative(sizes), np.nan]], dtype)
    n = np.array([[-(2**31), -2100, -1073, -1030, -148, -130, 0, 1, 128, 270, 1024, 2090, 2**30]]).T
    with np.errstate(all="ignore"):
        for got, expected in zip(pg.jit(f, mode="native")(x, n), f(x, n), strict=True):
            assert_array_equal(got, expected, strict=True)
            assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))
