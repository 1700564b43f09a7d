import numpy as np
from library.table import normal, row, table, uniform
from scipy.integrate import cumulative_trapezoid, simpson, trapezoid


def running(y, x):
    return trapezoid(y, x), cumulative_trapezoid(y, x), cumulative_trapezoid(y, None, x[0], 0, 0)


test_rows = table(
    [
        row(running, normal(2, 4), normal(4)),
        row(lambda y, h: simpson(y, x=np.cumsum(h)), normal(2, -2), uniform(1, 2, -2)),
        row(lambda y, h: (simpson(y, dx=h), simpson(y, dx=h, axis=0)), normal(4, 5), 0.3),
    ]
)
