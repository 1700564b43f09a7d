import numpy as np
import pytest
from library.table import error_table, row, table

import plaingrad as pg


def arithmetic(x, y):
    return x + y, x - y, x * y, x / y, x // y, x % y, divmod(x, y), -x, +x, abs(x), x**2


def comparisons(x, y):
    return x < y, x <= y, x == y, x != y, x > y, x >= y


def bits(x, y):
    return x & y, x | y, x ^ y, ~x, x << abs(y), x >> abs(y), x ** abs(y), x**-2


def on_items(function, *arrays):
    """`item` gives Python numbers that are known only at run time, whatever their type."""
    return row(
        lambda *args: function(*[x.item() for x in args]),
        *map(np.array, arrays),
        name=f"{function.__name__}{arrays}",
    )


test_rows = table(
    [
        row(arithmetic, -7.5, 2.25),
        *[on_items(arithmetic, *pair) for pair in [(-7, 2), (7, -2.5), (True, True)]],
        *[on_items(comparisons, *pair) for pair in [(1, 1.5), (np.nan, 1.0), (True, 1)]],
        on_items(bits, -13, 3),
        on_items(lambda p, q: (p & q, p | q, p ^ q, p + q, p << q, p & 3), True, False),
        row(
            lambda z, x: (z * x, x / z, z**2, z**x, abs(z), z == x, z.conjugate(), z.real),
            1 - 2j,
            0.7,
        ),
        row(lambda x, y: (x**y, (-x) ** 3, 2**y, x**-1, x**0.5), 1.5, -0.3),
        row(lambda x, y: (np.float64(2) / [x, y], (x, y) - np.float64(2)), 1.5, -0.3),
    ]
)

test_errors = error_table(
    [
        row(lambda x: 1 / x, 0.0),
        on_items(lambda n: 1 % n, 0),
        row(lambda x: x**-1, 0.0),
        row(lambda x: x**2, 1e200),
        on_items(lambda n: 1 << n, -1),
        row(lambda z: z < 1, 1j),
        row(lambda x: x & 1, 1.0),
    ]
)


@pytest.mark.parametrize(
    "function",
    [
        lambda n: n * n,
        lambda n: n << 30,
        lambda n: n**2,
        lambda n: 2**-n,
        lambda n: (n << 20) + 1 > 2.0**60,
    ],
)
def test_an_integer_never_wraps_or_rounds(function):
    with pytest.raises(pg.CannotCompileError, match="integer"):
        pg.jit(lambda n: function(n.item()), mode="native")(np.array(2**40))
