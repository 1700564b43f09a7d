import math

import pytest
from library.table import error_table, integers, normal, row, table

import plaingrad as pg

test_rows = table(
    [
        row(
            lambda x: (float(x[0]), int(9 * x[0]), round(9 * x[1]), complex(*x), round(x[0], 1)),
            normal(2),
        ),
        row(
            lambda x, n: (x.tolist(), n.item(1), x.item(1, 0), math.sqrt(n[0])),
            normal(2, 2),
            integers(0, 9, 2),
        ),
        row(lambda x: (x.is_integer(), (2 * x).is_integer(), round(x), round(x + 1)), 2.5),
    ]
)


test_errors = error_table(
    [
        row(lambda x: int(x), math.nan),
        row(lambda x: math.floor(x), math.inf),
        row(lambda x: x.item(), normal(2)),
    ]
)


@pytest.mark.parametrize("digits", [0, 2, 15])
def test_round_sees_the_exact_value(digits):
    compiled = pg.jit(lambda x: round(x, digits), mode="native")
    for x in [2.675, 0.125, 0.375, -1.005, 2.5, 0.015, 0.025, 4.35, 5.1234567890123455, 1e300]:
        assert compiled(x) == round(x, digits)
