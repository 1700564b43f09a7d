"""The routines that stand in for libraries, against mpmath, and NumPy and SciPy at the edges."""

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
from codegen.machine_code import Mapped, assert_identical

from plaingrad import ir, ops
from plaingrad.codegen.expand import expand
from plaingrad.codegen.routines.portable import is_portable, without_libraries
from plaingrad.ops.special import bessel, gamma, incomplete, integrals, logistic
from plaingrad.ops.special.declaration import declared_in

inf, nan = math.inf, math.nan
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])
COUNT = 40


def arity(op):
    return op.meaning.nin if isinstance(op.meaning, np.ufunc) else len([*op.samples, [0]][0])


def expanded(op, dtype):
    types = [ir.ArrayType(np.dtype(dtype))] * arity(op)
    return expand(ir.build("main", types, lambda *operands: [op(*operands)]), True)


@cache
def compiled(op, dtype):
    return Mapped(ir.verify(without_libraries(expanded(op, dtype))), in_lanes=False)


def run(op, *operands):
    return compiled(op, operands[0].dtype)(*operands)[0]


def assert_accurate(op, reference, bound, *operands, least=None):
    """Errors are in ulps of the result, or of `least` where terms of that size cancel."""
    exact = exact_values(reference, operands, 120)
    sizes = map(max, map(abs, exact), least.tolist()) if least is not None else exact
    errors = [ulps(*row) for row in zip(run(op, *operands), exact, sizes, strict=True)]
    assert_within(bound, errors, operands)


def anywhere(dtype, *edges):
    rng, ends = np.random.default_rng(0), np.array(extremes(dtype), dtype)
    x = np.concatenate([spread(rng, dtype, COUNT), ends, -ends, around(1, *edges)(rng, dtype)])
    return x[x != 0]


def is_pole(x):
    return (x <= 0) & (x == np.rint(x))


def hard_angles(dtype):
    """From each binade a float at random, and one that is very near a multiple of pi / 2."""
    info, points = np.finfo(dtype), []
    exponents, digits = np.arange(16, info.maxexp + 1), info.nmant + 1
    with mpmath.workprec(1400):
        for exponent in exponents.tolist():
            rest = 1 / mpmath.frac(mpmath.ldexp(2 / mpmath.pi, exponent - digits))
            before, denominator = 0, 1
            while (following := int(rest) * denominator + before) < 2**digits:
                before, denominator, rest = denominator, following, 1 / mpmath.frac(rest)
            points.append(math.ldexp(denominator, exponent - digits))
    others = np.ldexp(np.random.default_rng(1).uniform(0.5, 0.99, len(exponents)), exponents)
    return np.array([*points, *-others, info.max], dtype)


@each_float
def test_angles_of_every_size_are_reduced_exactly(dtype):
    x = hard_angles(dtype)
    assert_accurate(ops.sin, mpmath.sin, 1, x)
    assert_accurate(ops.cos, mpmath.cos, 1, x)
    assert_accurate(ops.tan, mpmath.tan, 1.4, x)


@each_float
def test_remainders_are_exact(dtype):
    rng, ends = np.random.default_rng(2), [*extremes(dtype), 3 * extremes(dtype)[0], 0.1, 3]
    x, y = spread(rng, dtype, 300), spread(rng, dtype, 300)
    multiples = y * np.rint(2 ** rng.uniform(0, 70, len(y))).astype(dtype)
    for pair in (x, y), (neighbours(multiples, dtype), np.tile(y, 3)), grid(ends, 2, dtype):
        assert_identical(run(ops.fmod, *pair), np.fmod(*pair))


def log_gamma(x):
    return mpmath.loggamma(x).real


def psi(x):
    """mpmath's own takes a step for each unit that x is below zero."""
    return mpmath.digamma(x) if x > 0 else mpmath.digamma(1 - x) - mpmath.pi * cot_pi(x)


def cot_pi(x):
    return mpmath.cospi(x) / mpmath.sinpi(x)


@each_float
def test_logarithm_of_gamma_and_psi_left_of_the_normal_numbers(dtype):
    x = anywhere(dtype, 2.0**-60, 2, 2.4570247382208006, 0.5040830082644554, 3, 17)
    x = x[(x < np.finfo(dtype).smallest_normal) & ~is_pole(x)]
    assert_accurate(gamma.gammaln, log_gamma, 3, x, least=np.log(3 + abs(x)) * np.minimum(-x, 18))
    assert_accurate(gamma.psi, psi, 3.5, x, least=np.log(3 + abs(x)))


@each_float
def test_gamma_and_its_reciprocal_from_underflow_to_overflow(dtype):
    x = anywhere(dtype, 0.5, 10, 9, 35.04, 171.62, 178)
    x = np.concatenate([x, np.random.default_rng(3).uniform(-190, 190, 5 * COUNT).astype(dtype)])
    x = x[~is_pole(x) & (abs(x) < 1e6)]
    assert_accurate(gamma.gamma, mpmath.gamma, 2, x)
    assert_accurate(gamma.rgamma, mpmath.rgamma, 2, x)
    assert_identical(run(gamma.gammasgn, x), gamma.gammasgn.meaning(x))


@each_float
@pytest.mark.parametrize("op", [gamma.gamma, gamma.tgamma], ids=str)
def test_factorials_that_are_floats_are_exact(op, dtype):
    whole = range(23 if dtype is np.float64 else 14)
    factorials = np.array([float(math.factorial(n)) for n in whole], dtype)
    assert_identical(run(op, np.array(whole, dtype) + 1), factorials)


def log_beta(a, b):
    with mpmath.extraprec(max(mpmath.mag(a), mpmath.mag(b), 0) + 60):
        return log_gamma(a) + log_gamma(b) - log_gamma(mpmath.fadd(a, b, exact=True))


def beta(a, b):
    signs = [1 if x > 0 else (-1) ** int(mpmath.floor(x)) for x in (a, b, a + b)]
    return math.prod(signs) * clamped(mpmath.exp)(log_beta(a, b))


@each_float
def test_beta_keeps_its_digits_where_the_logarithms_cancel(dtype):
    rng = np.random.default_rng(4)
    a, b = spread(rng, dtype, COUNT), spread(rng, dtype, COUNT)
    is_moderate = (np.maximum(abs(a), abs(b)) < 1e3) & (np.minimum(abs(a), abs(b)) > 1e-9)
    is_signed = is_moderate & ~(is_pole(a) | is_pole(b) | is_pole(a + b))
    a, b = (np.concatenate([np.minimum(abs(x), 1e305), x[is_signed]]) for x in (a, b))
    assert_accurate(gamma.betaln, log_beta, 2, a, b, least=np.ones(len(a)))
    assert_accurate(gamma.beta, beta, 3, a, b)
    assert_accurate(gamma.beta, beta, 3, *grid([15.83303223950378, 2.45e17], 2, dtype))


def erfcinv(y):
    if y > 1:
        return -erfcinv(2 - y)
    guess = float(-integrals.ndtri_exp.meaning(float(mpmath.log(y / 2)))) / math.sqrt(2)
    for _ in range(3):
        guess += (mpmath.erfc(guess) - y) * mpmath.exp(mpmath.mpf(guess) ** 2) * math.pi**0.5 / 2
    return guess


def erfinv(y):
    return mpmath.erfinv(y) if abs(y) < 0.01 else erfcinv(1 - y)


# op: the reference, the greatest error in ulps, the ends of the domain, and where the way changes.
UNARY = {
    logistic.logit: (lambda p: mpmath.log(p / (1 - p)), 3, 0, 1, [0.25, 0.5]),
    logistic.entr: (lambda x: -x * mpmath.log(x), 2, 0, inf, []),
    logistic.exprel: (
        lambda x: clamped(mpmath.expm1)(x) / x,
        2.5,
        -inf,
        2000,
        [88.8, 93, 710, 716],
    ),
    integrals.erfinv: (erfinv, 3, -1, 1, [0.5]),
    integrals.erfcinv: (erfcinv, 3, 0, 2, [0.5, 1.5, 2]),
    integrals.ndtri: (lambda p: -mpmath.sqrt(2) * erfcinv(2 * p), 3.5, 0, 1, [0.25, 0.5, 0.75]),
}


@each_float
@pytest.mark.parametrize("op", UNARY, ids=str)
def test_special_function_is_accurate(op, dtype):
    reference, bound, low, high, edges = UNARY[op]
    x = anywhere(dtype, *edges)
    assert_accurate(op, reference, bound, x[(low < x) & (x < high)])


@each_float
def test_relative_entropies_are_accurate_for_near_and_distant_operands(dtype):
    rng = np.random.default_rng(5)
    x, y = (abs(spread(rng, dtype, COUNT)) / 2048 for _ in range(2))
    near = (x * (1 + rng.normal(size=len(x)) * 2 ** rng.uniform(-52, -3, len(x)))).astype(dtype)
    x, y = np.concatenate([x, x]), np.concatenate([y, near])
    x, y = x[(x > 0) & (y > 0)], y[(x > 0) & (y > 0)]
    assert_accurate(logistic.rel_entr, lambda x, y: x * mpmath.log(x / y), 2, x, y)
    least = abs(x - y)
    assert_accurate(
        logistic.kl_div, lambda x, y: x * mpmath.log(x / y) - x + y, 3, x, y, least=least
    )


SPECIALS = declared_in(bessel, gamma, incomplete, integrals, logistic)
UFUNCS = [op for op in ir.Op.named.values() if isinstance(getattr(op, "meaning", None), np.ufunc)]
REPLACED = [
    *[ops.fmod, ops.sin, ops.cos, ops.tan, gamma.gammaln, gamma.psi, gamma.gamma, gamma.rgamma],
    *[gamma.gammasgn, gamma.beta, gamma.betaln, logistic.rel_entr, logistic.kl_div, *UNARY],
]


@each_float
@pytest.mark.parametrize("op", REPLACED, ids=str)
def test_special_values_are_those_of_numpy_and_scipy(op, dtype):
    values = [0.0, -0.0, 1, 2, 3, 0.5, -0.5, -1, -2, -3, -5.5, inf, -inf, nan]
    operands = grid(values if arity(op) == 2 else [*values, 1e30, -1e30], arity(op), dtype)
    got, expected = run(op, *operands), op.meaning(*operands)
    is_edge = ~np.isfinite(expected) | (expected == 0)
    if op is gamma.betaln:
        is_edge &= (expected != 0) | (operands[0] == operands[1])
    if op is integrals.erfinv:
        expected = np.copysign(expected, operands[0])  # SciPy loses the sign of a zero.
    assert_identical(got[is_edge], expected[is_edge])
    eps = np.finfo(dtype).eps
    np.testing.assert_allclose(got, expected, rtol=16 * eps, atol=4 * eps)


def libraries(function):
    routines = reachable(function, set())
    return {getattr(node.op, "libm", None) for f in routines for node in f.body.walk()} - {None}


@each_float
def test_a_primitive_is_portable_just_if_no_library_is_left(dtype):
    for op in *SPECIALS, *UFUNCS, gamma.tgamma:
        if "f" in op.kinds:
            assert is_portable(op) != bool(libraries(without_libraries(expanded(op, dtype)))), op
    assert all(map(is_portable, REPLACED)) and not is_portable(bessel.j0)


def test_routines_have_names_of_their_own_and_the_originals_keep_their_libraries():
    entries = [expanded(op, dtype) for op in REPLACED for dtype in "fd"]
    entries += [expanded(op, dtype) for op in UFUNCS if "c" in op.kinds for dtype in "FD"]
    copies = [without_libraries(entry) for entry in entries]
    assert not set().union(*map(libraries, copies))
    assert libraries(expanded(ops.sin, "d")) == {"sin", "cos"}
    routines = set().union(*[reachable(f, set()) - {f} for f in (*entries, *copies)])
    names = [ir.verify(routine).name for routine in routines]
    assert len(set(names)) == len(names)
