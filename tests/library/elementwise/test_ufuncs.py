import numpy as np
from library.table import (
    complex_normal,
    error_table,
    flags,
    integers,
    normal,
    refusal_table,
    row,
    table,
    uniform,
)


def named(names):
    return tuple(getattr(np, name) for name in names.split())


ANALYTIC = named("sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin")
ANALYTIC += named("arccos arctan arcsinh arctanh")
UNARY = named("negative positive absolute square sign conjugate isnan isinf isfinite logical_not")
ROUNDING = named("floor ceil trunc")
REAL_UNARY = named("cbrt fabs rint signbit deg2rad rad2deg radians degrees reciprocal")
ORDER = named("equal not_equal less less_equal greater greater_equal maximum minimum fmax fmin")
LOGIC = named("logical_and logical_or logical_xor")
RING = named("add multiply")
DIVISION = named("subtract divide floor_divide remainder fmod divmod")
BITS = named("bitwise_and bitwise_or bitwise_xor left_shift right_shift")
REAL_BINARY = named("hypot arctan2 copysign logaddexp logaddexp2 heaviside power float_power")
SPECIAL = np.array([np.nan, -np.inf, -2.5, -1.0, -0.0, 0.0, 0.5, 1.0, 3.0, np.inf])


def each(name, ufuncs, *arguments, gradient=True):
    return row(lambda *x: [f(*x) for f in ufuncs], *arguments, gradient=gradient, name=name)


def extremes(dtype):
    limits = np.iinfo(dtype)
    return np.array([limits.min, limits.min + 3, 0, 1, 2, 7, limits.max, -1 % limits.max], dtype)


def pairs(x, y):
    return np.repeat(x, len(y)), np.tile(y, len(x))


def signs_of_zeros(x, y):
    """Dividing by a zero shows its sign."""
    unary = [-x, abs(x), np.sqrt(x), np.ceil(-x / 9), np.rint(x / 9), np.sign(x), x + 0.0, x * 0]
    return [1 / z for z in (*unary, x * y, x - y, x % y, x // y, np.fmod(x, y))]


def through_out(x, y, mask):
    wide, narrow = np.zeros((2, *x.shape)), np.ones(x.shape, np.float32)
    np.add(x, y, wide)
    np.multiply(x, y, out=narrow, where=mask)
    np.divmod(x, 0.7, out=(wide[0], y))
    np.subtract(x[1:], x[:-1], out=x[:-1])
    return wide, narrow, np.exp(x, out=x), np.add(mask, mask, dtype=np.int8)


def in_place(x, n):
    x += 1
    x *= x[::-1]
    x -= n
    x /= 3
    x **= 2
    n //= 2
    n <<= 3
    n |= 5
    n %= 11
    return x, n


test_rows = table(
    [
        each("analytic", ANALYTIC, uniform(0.1, 0.9, 3)),
        each("analytic complex", (*ANALYTIC, np.arccosh), complex_normal(3)),
        each("analytic single", ANALYTIC, np.float32([0.2, 0.7]), gradient=False),
        each("analytic special", (*ANALYTIC, np.arccosh), SPECIAL, gradient=False),
        each("analytic integer", (np.sqrt, np.exp), integers(0, 5, 3, dtype=np.int16)),
        each("unary", UNARY + ROUNDING + REAL_UNARY, normal(5)),
        each("unary special", UNARY + ROUNDING + REAL_UNARY, SPECIAL, gradient=False),
        each("unary complex", (*UNARY, np.rint, np.reciprocal, np.angle), complex_normal(4)),
        each("unary int8", (*UNARY, *ROUNDING, np.invert), extremes(np.int8)),
        each("unary uint32", (*UNARY, *ROUNDING, np.invert), extremes(np.uint32)),
        each("unary bool", (np.absolute, np.invert, np.isnan, np.square, np.floor), flags(5)),
        row(
            lambda z: (np.sign(z), (z == 0) ** 2),
            np.array([0, np.inf + 1j, complex(2, -np.inf)]),
            gradient=False,
        ),
        row(np.reciprocal, np.int8([-128, -2, -1, 1, 5])),
        each("binary", RING + ORDER + DIVISION + REAL_BINARY, uniform(0.5, 2, 2, 1), normal(3)),
        each(
            "binary special",
            RING + ORDER + LOGIC + DIVISION + REAL_BINARY,
            *pairs(SPECIAL, SPECIAL),
            gradient=False,
        ),
        each(
            "binary complex",
            (*RING, *ORDER, *LOGIC, np.divide, np.power),
            complex_normal(4),
            complex_normal(4),
        ),
        each("binary bool", RING + ORDER + LOGIC + BITS, flags(9), flags(9)),
        *[
            each(
                f"binary {a.__name__} {b.__name__}",
                RING + ORDER + DIVISION + BITS,
                *pairs(extremes(a), extremes(b)),
            )
            for a, b in [(np.int8, np.int8), (np.uint16, np.uint16), (np.int64, np.uint32)]
        ],
        each("mixed signedness", ORDER, *pairs(extremes(np.int64), extremes(np.uint64))),
        row(signs_of_zeros, *pairs(SPECIAL, SPECIAL), gradient=False),
        row(lambda n, k: (n**k, n**3, 2**k, n**0), integers(-9, 9, 6), integers(0, 30, 6)),
        row(lambda x: (x**2, x**-3, x**0.5, x**0, x**1.5, 2**x, x**20), uniform(0.5, 1.2, 3)),
        row(
            lambda x, s: (x + s, x * 2, s / x, x + 1j, x * np.float64(2), x + np.array(s), x > s),
            normal(3, dtype=np.float32),
            0.3,
        ),
        row(
            lambda n, k: (n + k, n * 2.5, n / k, n < 1000, n == -1, n + True, n + np.int64(1)),
            integers(0, 255, 4, dtype=np.uint8),
            200,
        ),
        row(lambda s, t: (np.add(s, 1), np.sin(s), t * s, t + 1, -t), 0.5, np.float32(2)),
        row(lambda x: (x + [1, 2, 3], (1.0, x[0], 2) * x, np.exp([x[0], 1])), normal(3)),  # noqa: RUF005
        row(lambda x, y: (x[:, None] * y, x[:1] + y, x[1:] * x[:-1]), normal(-2), normal(-3)),
        row(through_out, normal(-3), normal(-3), flags(-3)),
        row(in_place, normal(4), integers(0, 50, 4, dtype=np.int32)),
        row(
            lambda n, x, s: (n.clip(-1000, 1000), n.clip(0, 2.5), np.clip(s, x, x + 1)),
            extremes(np.int8),
            normal(2, dtype=np.float32),
            0.5,
        ),
    ]
)

test_errors = error_table(
    [
        row(lambda x, y: x + y, normal(3), normal(4)),
        row(lambda n: np.add(n, 0.5, out=n), integers(0, 3, 3)),
        row(lambda n: n + 300, integers(0, 3, 3, dtype=np.int8)),
        row(lambda n: n**n, np.array([2, -1])),
        row(lambda b: b - b, flags(2)),
        row(lambda x: x & x, normal(2)),
        row(lambda x: np.exp(x, out=np.broadcast_to(x, 2)), normal(2)),
        row(lambda x: np.exp(x, out=x[:1]), normal(2)),
    ]
)

test_refusals = refusal_table(
    [
        (lambda x: np.exp(x, where=x > 0), "where="),
        (lambda x: np.exp(x > 0), "float16"),
        (lambda x: np.exp(x, subok=False), "subok"),
    ]
)
