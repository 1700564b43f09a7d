import cmath
import math

import numpy as np
import pytest
from library.table import error_table, normal, row, table

import plaingrad as pg

SHARED = "sqrt exp log log10 sin cos tan sinh cosh tanh asin acos atan asinh atanh isnan isinf"
REAL = f"{SHARED} isfinite expm1 exp2 log1p log2 cbrt fabs degrees radians floor ceil trunc"
PAIRED = "pow atan2 copysign fmod hypot log"
SPECIAL = [math.nan, -math.inf, -1e308, -2.0, -1.0, -0.0, 0.0, 0.5, 1.0, 1000.0, 1e308, math.inf]


def each(module, names, *arguments):
    functions = tuple(getattr(module, name) for name in names.split())
    return row(
        lambda *x: [f(*x) for f in functions], *arguments, name=f"{module.__name__} {names[:8]}"
    )


test_rows = table(
    [
        each(math, REAL, 0.6),
        each(math, PAIRED, 1.7, 0.6),
        each(cmath, f"{SHARED} acosh phase polar", -0.6 + 0.8j),
        row(lambda x: (math.acosh(x[0] ** 2 + 1), math.dist(x, (1, 2)), cmath.rect(*x)), normal(2)),
    ]
)

test_errors = error_table(
    [
        row(lambda x: math.sin(x), normal(2)),
        row(lambda z: math.sin(z), 1j),
        row(lambda z: cmath.log(z), 0j),
        row(lambda z: cmath.exp(z), 1000 + 1j),
        row(lambda z: cmath.atanh(z), 1 + 0j),
        row(lambda x: math.log(2, x), 1.0),
    ]
)


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (ValueError, OverflowError, ZeroDivisionError) as error:
        return type(error)


@pytest.mark.parametrize(
    "function",
    [
        *[math.sqrt, math.exp, math.log, math.log1p, math.sin, math.cosh, math.acos, math.atanh],
        *[math.degrees, math.pow, math.fmod],
    ],
)
def test_special_values_and_errors_are_pythons(function):
    compiled = pg.jit(lambda *x: function(*x), mode="native")
    is_paired = function in (math.pow, math.fmod)
    for point in [(x, y) for x in SPECIAL for y in SPECIAL] if is_paired else zip(SPECIAL):
        got, expected = outcome(compiled, *point), outcome(function, *point)
        if isinstance(expected, float):
            expected = pytest.approx(expected, rel=1e-14, abs=0, nan_ok=True)
        assert got == expected, point


def test_a_power_of_one_half_is_not_quite_a_root():
    root = pg.jit(lambda x: (math.pow(x, 0.5), x**0.5), mode="native")
    assert root(-math.inf) == (math.inf, math.inf)
    assert not np.signbit(root(-0.0)).any()
