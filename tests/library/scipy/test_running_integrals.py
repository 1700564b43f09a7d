import pytest
from library.table import normal, row, table, uniform
from scipy import integrate


def running_totals(y, gaps):
    uneven = integrate.cumulative_simpson(y, x=gaps.cumsum(), initial=y[0])
    return uneven, integrate.cumulative_simpson(y[1:], dx=0.1)


test_rows = pytest.mark.slow(
    table(
        [
            row(running_totals, normal(12), uniform(1, 2, 12)),
        ]
    )
)
