"""The expanded routines, against mpmath for accuracy and against NumPy for special values."""

import cmath
import math
from functools import cache

import mpmath
import numpy as np
import pytest
from codegen.accuracy import (
    around,
    assert_within,
    clamped,
    exact_values,
    extremes,
    grid,
    neighbours,
    reachable,
    spread,
    ulps,
)
from codegen.machine_code import Mapped
from numpy.testing import assert_array_equal

from plaingrad import ir, ops
from plaingrad.codegen.routines import expand_complex, expand_real
from plaingrad.ops.special import gamma, integrals
from plaingrad.ops.special.declaration import Special

inf, nan = math.inf, math.nan
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_complex = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])


compiled = cache(Mapped)


def execute(function, *columns):
    return compiled(function)(*columns)


def arity(op):
    return 1 if isinstance(op, Special) else op.meaning.nin


@cache
def expansion(op, dtype):
    def body(*parts):
        if dtype.kind == "f":
            return [expand_real(op, *parts)]
        result = expand_complex(op, *zip(parts[::2], parts[1::2], strict=True))
        return result if isinstance(result, tuple) else [result]

    count = arity(op) * (2 if dtype.kind == "c" else 1)
    return ir.verify(ir.build("main", [ir.ArrayType(ir.real_dtype(dtype))] * count, body))


def run(op, *operands):
    columns = [part for operand in operands for part in parts_of(operand)]
    results = execute(expansion(op, operands[0].dtype), *columns)
    return join(*results) if len(results) == 2 else results[0]


def parts_of(array):
    return [array.real, array.imag] if array.dtype.kind == "c" else [array]


def join(real, imag):
    return ops.make_complex.evaluate(real, imag)


def assert_like_numpy(op, operands, steps):
    """NaN, infinities and signs must be the same, and other values `steps` floats apart at most."""
    got, expected = run(op, *operands), op.meaning(*operands)
    if expected.dtype == bool:
        assert_array_equal(got, expected)
        return
    for mine, theirs in zip(parts_of(got), parts_of(expected), strict=True):
        is_near = (theirs != 0) & (abs(mine - theirs) <= steps * np.spacing(abs(theirs)))
        # C99 leaves a sign open where the other part is NaN.
        is_same = np.where(
            np.isnan(expected),
            abs(mine) == abs(theirs),
            (mine == theirs) & (np.signbit(mine) == np.signbit(theirs)),
        )
        wrong = ~(is_near | is_same | np.isnan(mine) & np.isnan(theirs))
        assert not wrong.any(), [array[wrong] for array in (*operands, got, expected)]


def exponential_edges(rng, dtype):
    """Where the results overflow, turn subnormal and vanish."""
    info = np.finfo(dtype)
    lowest = info.minexp - info.nmant
    twos = np.array([info.maxexp + 1, info.maxexp, info.minexp, lowest, lowest - 1, 0.5, -0.5])
    twos = np.concatenate([twos, rng.uniform(lowest, info.maxexp, 8)])
    return neighbours(np.concatenate([twos, twos * math.log(2)]), dtype)


def logarithmic_edges(rng, dtype):
    return neighbours(
        [0.5, 0.75, 1, 1.5, -0.25, -0.5, -1, 2.0 ** (np.finfo(dtype).maxexp - 2)], dtype
    )


def trigonometric_edges(rng, dtype):
    """In each binade, continued fractions find a float that is very near a multiple of pi / 2."""
    digits, points = np.finfo(dtype).nmant + 1, []
    with mpmath.workprec(300):
        for exponent in range(1, 46):
            rest = mpmath.ldexp(mpmath.pi / 2, digits - exponent)
            before, numerator = 0, 1
            while (following := int(rest) * numerator + before) < 2**digits:
                before, numerator, rest = numerator, following, 1 / mpmath.frac(rest)
            points.append(math.ldexp(numerator, exponent - digits))
    return np.concatenate([np.array(points, dtype), neighbours(np.arange(1, 9) * np.pi / 4, dtype)])


def extreme_edges(rng, dtype):
    """Where 1 hides a square, where a square hides 1 or overflows, and where digits underflow."""
    info = np.finfo(dtype)
    half = info.nmant // 2
    twos = [0, -half - 2, half, info.maxexp // 2 - 1, info.maxexp // 2, info.minexp + info.nmant]
    return around(*2.0 ** np.array(twos))(rng, dtype)


def gaussian_edges(rng, dtype):
    """Where exp(-x**2) and exp(-x**2 / 2) turn subnormal and vanish."""
    roots = np.sqrt(-np.log(extremes(dtype)[:2]))
    return around(1, *roots, *roots * math.sqrt(2))(rng, dtype)


def erfcx(x):
    if x > 1e20:
        return 1 / (x * mpmath.sqrt(mpmath.pi))
    with mpmath.extraprec(140):
        return mpmath.erfc(x) * mpmath.exp(x * x) if x > -30 else mpmath.inf


def log_ndtr(x):
    if x < 0:
        return mpmath.log(erfcx(-x / mpmath.sqrt(2)) / 2) - x * x / 2
    return mpmath.log1p(-clamped(mpmath.ncdf)(-x))


def logaddexp(x, y):
    return max(x, y) + mpmath.log1p(clamped(mpmath.exp)(-abs(x - y)))


# op: the reference, the greatest error in ulps, and operands that need care.
REAL_UNARY = {
    ops.exp: (clamped(mpmath.exp), 1.1, exponential_edges),
    ops.exp2: (clamped(lambda x: mpmath.power(2, x)), 1.1, exponential_edges),
    ops.expm1: (clamped(mpmath.expm1), 1.5, exponential_edges),
    ops.sinh: (clamped(mpmath.sinh), 1.5, exponential_edges),
    ops.cosh: (clamped(mpmath.cosh), 1.1, exponential_edges),
    ops.tanh: (clamped(mpmath.tanh), 2.1, exponential_edges),
    ops.log: (mpmath.log, 1, logarithmic_edges),
    ops.log2: (lambda x: mpmath.log(x, 2), 1.4, logarithmic_edges),
    ops.log10: (mpmath.log10, 1.3, logarithmic_edges),
    ops.log1p: (mpmath.log1p, 1, logarithmic_edges),
    ops.sin: (mpmath.sin, 1, trigonometric_edges),
    ops.cos: (mpmath.cos, 1, trigonometric_edges),
    ops.tan: (mpmath.tan, 1.4, trigonometric_edges),
    ops.cbrt: (lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), 0.6, extreme_edges),
    ops.arcsin: (mpmath.asin, 1.3, around(0.5, 1, math.sin(1))),
    ops.arccos: (mpmath.acos, 1.3, around(0.5, 1, math.cos(1))),
    ops.arctan: (mpmath.atan, 1.2, lambda rng, dtype: neighbours([0.55, 1, 1 / 0.55], dtype)),
    ops.arcsinh: (mpmath.asinh, 1.1, extreme_edges),
    ops.arccosh: (mpmath.acosh, 1.1, extreme_edges),
    ops.arctanh: (mpmath.atanh, 1, extreme_edges),
    integrals.erf: (clamped(mpmath.erf), 1.2, around(1)),
    integrals.erfc: (clamped(mpmath.erfc), 3, gaussian_edges),
    integrals.erfcx: (erfcx, 2.6, gaussian_edges),
    integrals.ndtr: (clamped(mpmath.ncdf), 3.6, gaussian_edges),
    integrals.log_ndtr: (log_ndtr, 3.6, gaussian_edges),
    gamma.gammaln: (mpmath.loggamma, 3.3, around(1, 2, 6)),
    gamma.psi: (mpmath.digamma, 3, around(1, 1.4616321449683623, 6)),
}
REAL_BINARY = {ops.hypot: (mpmath.hypot, 1.2), ops.arctan2: (mpmath.atan2, 1.6)}
REAL = [*REAL_UNARY, *REAL_BINARY, ops.power, ops.logaddexp]
# Open intervals. Their ends are among the special values.
DOMAINS = {
    **dict.fromkeys([ops.log, ops.log2, ops.log10, gamma.gammaln, gamma.psi], (0, inf)),
    **dict.fromkeys([ops.arcsin, ops.arccos, ops.arctanh], (-1, 1)),
    ops.log1p: (-1, inf),
    ops.arccosh: (1, inf),
}


def assert_accurate(op, reference, bound, *operands):
    pairs = zip(run(op, *operands), exact_values(reference, operands, 120), strict=True)
    assert_within(bound, [ulps(got, exact, exact) for got, exact in pairs], operands)


@each_float
@pytest.mark.parametrize("op", REAL_UNARY, ids=str)
def test_real_function_is_accurate(op, dtype):
    reference, bound, edges = REAL_UNARY[op]
    rng = np.random.default_rng(0)
    ends = np.array(extremes(dtype), dtype)
    x = np.concatenate([spread(rng, dtype, 300), edges(rng, dtype), ends, -ends])
    low, high = DOMAINS.get(op, (-inf, inf))
    x = np.where(x > low, x, -x)
    assert_accurate(op, reference, bound, x[(x != 0) & (low < x) & (x < high)])


@each_float
@pytest.mark.parametrize("op", REAL_BINARY, ids=str)
def test_length_and_angle_are_accurate(op, dtype):
    rng = np.random.default_rng(1)
    x, y = spread(rng, dtype, 150), spread(rng, dtype, 150)
    assert_accurate(op, *REAL_BINARY[op], x, y)
    assert_accurate(op, *REAL_BINARY[op], x, x * rng.uniform(-1, 1, len(x)).astype(dtype))
    assert_accurate(op, *REAL_BINARY[op], *grid(extremes(dtype), 2, dtype))


@each_float
def test_power_is_accurate_from_underflow_to_overflow(dtype):
    rng, info = np.random.default_rng(2), np.finfo(dtype)
    x = abs(spread(rng, dtype, 300))
    x = x[x != 1]
    y = rng.uniform(info.minexp - info.nmant - 9, info.maxexp + 9, len(x)) / np.log2(x)
    assert_accurate(ops.power, mpmath.power, 1, x, y.astype(dtype))


@each_float
def test_logaddexp_is_accurate_beside_its_larger_operand(dtype):
    rng = np.random.default_rng(3)
    x, y = spread(rng, dtype, 150), spread(rng, dtype, 150)
    # Near zero, the rounding of x - y and the cancellation in the last sum show, as in NumPy.
    pairs = zip(run(ops.logaddexp, x, y), exact_values(logaddexp, [x, y], 120), strict=True)
    assert_within(1.5, [ulps(got, exact, max(abs(exact), 0.5)) for got, exact in pairs], [x, y])
    assert_accurate(ops.logaddexp, logaddexp, 2, np.zeros_like(x), -abs(x))


@each_float
def test_results_that_are_floats_are_exact(dtype):
    info = np.finfo(dtype)
    twos = np.arange(info.minexp - info.nmant, info.maxexp, info.maxexp // 16 + 1).astype(dtype)
    assert_array_equal(run(ops.exp2, twos), np.ldexp(dtype(1), twos.astype(int)))
    assert_array_equal(run(ops.log2, np.ldexp(dtype(1), twos.astype(int))), twos)
    tens = np.arange(-22, 23).astype(dtype)
    assert_array_equal(run(ops.log10, np.array([f"1e{n:.0f}" for n in tens], dtype)), tens)
    cases = [(x, n, x**n) for x in (2, -3, 7, 10) for n in range(16) if abs(x) ** n < 2**info.nmant]
    x, y, exact = np.array([*cases, (9, 0.5, 3), (16, -0.25, 0.5), (1e4, 1.5, 1e6)], dtype).T
    assert_array_equal(run(ops.power, x, y), exact)
    assert run(ops.hypot, *np.array([[3], [4]], dtype)) == 5
    roots = np.arange(-255, 256).astype(dtype)
    assert_array_equal(run(ops.cbrt, roots * roots * roots), roots)
    assert run(integrals.erfc, np.zeros(1, dtype)) == 1
    assert run(integrals.ndtr, np.zeros(1, dtype)) == 0.5


@each_float
@pytest.mark.parametrize("op", REAL, ids=str)
def test_real_special_values_are_numpys(op, dtype):
    values = [0.0, -0.0, 1, -1, -0.5, 2, -3, inf, -inf, nan]
    if op is integrals.ndtr:
        values.remove(-3)  # SciPy rounds x / sqrt(2), which puts it several ulps out there.
    assert_like_numpy(op, grid(values, arity(op), dtype), steps=4)


@each_float
@pytest.mark.parametrize("op", [ops.arcsin, ops.arccos, ops.arccosh, ops.arctanh], ids=str)
def test_there_is_no_number_outside_the_domain(op, dtype):
    rng, (low, high) = np.random.default_rng(8), DOMAINS[op]
    x = np.concatenate([spread(rng, dtype, 20), extreme_edges(rng, dtype)])
    assert np.isnan(run(op, x[(x < low) | (x > high)])).all()


@each_float
@pytest.mark.parametrize("op", [gamma.gammaln, gamma.psi], ids=str)
def test_negative_operands_of_the_gamma_functions_mix_with_positive_ones(op, dtype):
    x = np.array([-0.25, 3.5, -1.75, 0.5, -20.5, 30, -7.125], dtype)
    assert_like_numpy(op, [x], steps=8)


# op: the reference, and the greatest error of each part in its own ulps.
COMPLEX_UNARY = {
    ops.sqrt: (mpmath.sqrt, 2.5),
    ops.exp: (mpmath.exp, 3),
    ops.log: (mpmath.log, 2),
    ops.log2: (lambda z: mpmath.log(z, 2), 3),
    ops.log10: (mpmath.log10, 3),
    ops.log1p: (lambda z: mpmath.log(1 + z), 2.5),
    ops.sin: (mpmath.sin, 3),
    ops.cos: (mpmath.cos, 3),
    ops.sinh: (mpmath.sinh, 3),
    ops.cosh: (mpmath.cosh, 3),
    ops.tan: (mpmath.tan, 6),
    ops.tanh: (mpmath.tanh, 6),
    ops.arcsin: (mpmath.asin, 4),
    ops.arccos: (mpmath.acos, 4),
    ops.arctan: (mpmath.atan, 4),
    ops.arcsinh: (mpmath.asinh, 4),
    ops.arccosh: (mpmath.acosh, 4),
    ops.arctanh: (mpmath.atanh, 4),
}
GROW_WITH_REAL, GROW_WITH_IMAG = (
    [ops.exp, ops.sinh, ops.cosh, ops.tanh],
    [ops.sin, ops.cos, ops.tan],
)
COMPLEX = [
    op
    for op in ir.Op.named.values()
    if isinstance(op, ops.Elementwise) and "c" in op.kinds and isinstance(op.meaning, np.ufunc)
]


def complex_errors(op, reference, operands, *, by_part):
    # mpmath bounds only the error of the whole, so a part may need the full range of exponents.
    pairs = zip(run(op, *operands), exact_values(reference, operands, 4500), strict=True)
    return [
        max(
            ulps(got.real, exact.real, exact.real if by_part else abs(exact)),
            ulps(got.imag, exact.imag, exact.imag if by_part else abs(exact)),
        )
        for got, exact in pairs
    ]


def complex_normal(rng, dtype, count):
    return join(*rng.normal(size=(2, count))).astype(dtype)


@each_complex
@pytest.mark.parametrize("op", COMPLEX_UNARY, ids=str)
def test_each_part_of_a_complex_function_is_accurate(op, dtype):
    rng, real = np.random.default_rng(4), np.finfo(dtype).dtype
    tiny, small, huge = extremes(real)
    ends = grid([3 * tiny, math.sqrt(small) / 8, 1, huge], 2, real)
    x, y = (np.concatenate([spread(rng, real, 10), end]) for end in ends)
    # Just beyond where exp overflows, so that a small sine can bring the result back.
    far = 1.2 * math.log(huge)
    x = np.clip(x, -far, far) if op in GROW_WITH_REAL else x
    y = np.clip(y, -far, far) if op in GROW_WITH_IMAG else y
    reference, bound = COMPLEX_UNARY[op]
    z = join(x, y)
    assert_within(bound, complex_errors(op, reference, [z], by_part=True), [z])


@each_complex
def test_complex_expm1_keeps_the_digits_of_small_operands(dtype):
    rng = np.random.default_rng(5)
    z = (complex_normal(rng, dtype, 30) * 10 ** rng.uniform(-20, 1, 30)).astype(dtype)
    assert_within(4, complex_errors(ops.expm1, mpmath.expm1, [z], by_part=False), [z])


@each_complex
def test_complex_powers_agree_with_numpy(dtype):
    rng, tolerance = np.random.default_rng(6), 20 * np.finfo(dtype).eps
    z, w = complex_normal(rng, dtype, 20), complex_normal(rng, dtype, 20)
    np.testing.assert_allclose(run(ops.exp2, w), np.exp2(w), rtol=tolerance)
    np.testing.assert_allclose(run(ops.power, z, w), np.power(z, w), rtol=tolerance)
    whole = np.arange(-10, 10).astype(dtype)
    np.testing.assert_allclose(run(ops.power, z, whole), np.power(z, whole), rtol=tolerance)


@each_complex
def test_whole_powers_of_gaussian_integers_are_exact(dtype):
    cases = [(1j, 2, -1), (1j, 99, -1j), (1 + 2j, 5, 41 - 38j), (1 + 1j, -4, -0.25), (0, 0, 1)]
    z, w, exact = np.array(cases, dtype).T
    assert_array_equal(run(ops.power, z, w), exact)


@each_complex
def test_division_agrees_with_numpy(dtype):
    rng = np.random.default_rng(7)
    z, w = complex_normal(rng, dtype, 30), complex_normal(rng, dtype, 30)
    assert_within(3, complex_errors(ops.divide, mpmath.fdiv, [z, w], by_part=False), [z, w])
    assert_like_numpy(ops.divide, [z.real.astype(dtype), w.real.astype(dtype)], steps=1)
    assert (abs(run(ops.divide, z, z) - 1) <= np.finfo(dtype).eps).all()


@each_complex
def test_division_of_huge_and_tiny_numbers_does_not_overflow(dtype):
    tiny, small, huge = extremes(dtype)
    scales = np.array([64 * tiny, small, small**0.75, huge**0.75, huge])
    z, w = (scales * (0.75 - 1j)).astype(dtype), (scales * (0.875 + 1j)).astype(dtype)
    assert_within(3, complex_errors(ops.divide, mpmath.fdiv, [z, w], by_part=False), [z, w])


@each_float
@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_division_by_a_known_real_number_is_no_different(zero, dtype):
    def body(x, y, u):
        return expand_complex(ops.divide, (x, y), (u, ir.const(zero, dtype)))

    function = ir.build("main", [ir.ArrayType(np.dtype(dtype))] * 3, body)
    x, y, u = grid([0.0, -0.0, 3, -7, inf], 3, dtype)
    general = run(ops.divide, join(x, y), join(u, np.full_like(u, zero)))
    assert list(map(str, join(*execute(function, x, y, u)))) == list(map(str, general))


@each_complex
@pytest.mark.parametrize("op", [op for op in COMPLEX if op.meaning.nin == 1], ids=str)
def test_cuts_zeros_and_infinities_are_numpys(op, dtype):
    values = [0.0, -0.0, 1, -2, inf, -inf, nan]
    z = join(*grid(values, 2, np.finfo(dtype).dtype))
    if op is ops.expm1:
        # Elsewhere NumPy gives NaN where exp has a limit.
        z = z[np.isfinite(z) | np.isinf(z.real) & (abs(z.imag) == 1)]
    if op is ops.arccosh and np.isnan(np.arccosh(complex(0, nan)).imag):
        # Older builds of NumPy follow C11 here, and we follow its correction.
        z = z[(z.real != 0) | ~np.isnan(z.imag)]
    assert_like_numpy(op, [z], steps=8)


@each_complex
@pytest.mark.parametrize("op", [op for op in COMPLEX if op.meaning.nin == 2], ids=str)
def test_special_pairs_of_operands_are_numpys(op, dtype):
    parts = [
        (0, 0),
        (-0.0, 0),
        (2, 0),
        (-1, -0.0),
        (0, 1),
        (0.5, -2),
        (inf, 0),
        (1, -inf),
        (nan, 0),
    ]
    z, w = grid([complex(*pair) for pair in parts], 2, dtype)
    assert_like_numpy(op, [z, w], steps=8)


def test_complex_expm1_has_the_limits_of_exp():
    z = np.array([complex(inf, 0), complex(-inf, inf)])
    assert_array_equal(run(ops.expm1, z), [cmath.exp(x) - 1 for x in z])


def test_routines_are_fully_expanded_and_have_names_of_their_own():
    entries = [expansion(op, np.dtype(code)) for op in REAL for code in "fd"]
    entries += [expansion(op, np.dtype(code)) for op in COMPLEX for code in "FD"]
    functions = set().union(*[reachable(entry, set()) for entry in entries])
    names = [ir.verify(function).name for function in functions - set(entries)]
    assert len(set(names)) == len(names) and all(name.isidentifier() for name in names)
    nodes = [node for function in functions for node in function.body.walk()]
    assert not {node.op for node in nodes} & {*REAL, ops.maximum, ops.minimum, ir.LOOP}
    assert {value.dtype.kind for node in nodes for value in node.results} == set("buf")


def test_sine_and_cosine_share_one_call():
    def body(x):
        return expand_real(ops.sin, x), expand_real(ops.cos, x)

    assert len(ir.build("main", [ir.ArrayType(ir.FLOAT64)], body).body.nodes) == 1


def test_an_op_without_a_routine_is_left_alone():
    assert expand_real(ops.sqrt, ir.const(8.0)) is None
