import cmath
import math

import numpy as np
from library.table import error_table, normal, row, table

test_rows = table(
    [
        row(
            lambda x, y: (
                math.frexp(x),
                math.ldexp(x, 3),
                math.modf(x),
                math.nextafter(x, y),
                math.remainder(x, y),
            ),
            -7.3,
            2.0,
        ),
        row(
            lambda x: [
                (
                    math.remainder(t, 2),
                    math.ulp(t),
                    math.isclose(t, 1),
                    cmath.isclose(t, 1j, abs_tol=2),
                )
                for t in x
            ],
            np.array([0.0, 1.0, 3.0, -5.0, np.finfo(float).max]),
            gradient=False,
        ),
        row(lambda x: (math.fsum(x), math.fsum(t * t for t in x[:2])), normal(-3)),
        row(lambda x: math.fsum(x), np.array([1e100, 1.0, -1e100]), gradient=False),
        row(
            lambda n: (
                (
                    math.gcd(n[0], -n[1], 8),
                    math.lcm(n[0], n[1]),
                    math.lcm(n[2], 0),
                    n.item(2).bit_length(),
                    math.factorial(n[1]),
                ),
                (
                    math.comb(n[0], 30),
                    math.comb(3, n[1]),
                    math.perm(n[1]),
                    math.perm(n[0], 2),
                    math.isqrt(n[2]),
                ),
            ),
            np.array([66, 20, 3037000499**2 - 1]),
        ),
    ]
)

test_errors = error_table(
    [
        row(lambda x: math.ldexp(x, 2000), 1.0),
        row(lambda x: math.remainder(1, x), 0.0),
        row(lambda x: math.fsum(x), np.array([np.inf, -np.inf])),
        row(lambda n: math.comb(n[0], 2), np.array([-1])),
        row(lambda n: math.isqrt(n[0]), np.array([-1])),
    ]
)
