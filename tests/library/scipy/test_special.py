import mpmath
import numpy as np
import pytest
from library.table import integers, normal, row, table, uniform
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special as sp

import plaingrad as pg

EDGES = np.array([-np.inf, -800, -3, -1, -0.5, 0, 1e-300, 0.5, 1, 2, 800, np.inf, np.nan])
FINITE = np.array([-3, -1, 0, 0.5, 1, 800])
ANYWHERE = [
    *(sp.erf, sp.erfc, sp.erfcx, sp.erfi, sp.dawsn, sp.ndtr, sp.log_ndtr, sp.expi, sp.exprel),
    *(sp.expit, sp.log_expit, sp.softplus, sp.expm1, sp.exp2, sp.exp10, sp.cbrt),
    *(sp.j0, sp.j1, sp.i0, sp.i1, sp.i0e, sp.i1e),
]
GAMMAS = [sp.gamma, sp.gammaln, sp.gammasgn, sp.rgamma, sp.digamma]
WITHIN_ONE = [
    *(sp.erfinv, sp.erfcinv, sp.ndtri, sp.logit, sp.entr, sp.loggamma, sp.log1p, sp.exp1),
    *(sp.y0, sp.y1, sp.k0, sp.k1, sp.k0e, sp.k1e, sp.ellipk, sp.ellipe),
]
OF_TWO = [
    *(sp.beta, sp.betaln, sp.binom, sp.poch, sp.xlogy, sp.xlog1py, sp.rel_entr, sp.kl_div),
    *(sp.boxcox, sp.boxcox1p, sp.huber, sp.pseudo_huber),
]
WITH_PARAMETER = [
    *(sp.jv, sp.yv, sp.iv, sp.ive, sp.kv, sp.kve, sp.stdtr, sp.stdtrit),
    *(sp.gammainc, sp.gammaincc, sp.gammaincinv, sp.gammainccinv),
]


def each(functions, *leading):
    return lambda *args: [function(*leading, *args) for function in functions]


def with_more_parameters(x):
    incomplete = sp.betainc(2.5, 0.7, x), sp.betaincc(2.5, 0.7, x), sp.betaincinv(2.5, 0.7, x)
    whole = sp.yn(2, x), sp.kn(np.arange(4), x), sp.ndtri_exp(-x)
    return incomplete, whole, sp.hyp1f1(0.5, 2, x), sp.hyp2f1(0.5, 1.2, 2, x)


def of_gammas(x, s):
    return sp.polygamma(0, x), sp.polygamma(2, x[0]), sp.zeta(s, x[2]), sp.zeta(s)


def counting(n, k):
    choices = sp.comb(n, k), sp.comb(n, k, repetition=True), sp.perm(n, k), sp.comb(n[0], 2)
    return choices, sp.factorial(n), sp.factorial(n[0]), sp.multigammaln(n + 4, 3)


def normalising(x):
    sums = sp.logsumexp(x), sp.logsumexp(x, 1), sp.logsumexp(x, (0, 1), keepdims=True)
    return sums, sp.softmax(x), sp.softmax(x, axis=-1), sp.log_softmax(x, 0)


def weighted(x, b):
    return sp.logsumexp(x, 1, b=abs(b)), sp.logsumexp(x, 0, b, return_sign=True)


def of_scalars(x):
    return sp.logsumexp(x), sp.logsumexp([x, 1.0]), sp.softmax(x), sp.polygamma(1, x), sp.ndtr(x)


SINGLE = np.array([0.25, 0.5, 0.75], np.float32)
test_rows = table(
    [
        row(each(ANYWHERE), normal(-5), name="anywhere"),
        row(each(GAMMAS), np.array([-2.5, -0.25, 0.3, 4.0]), name="gammas"),
        row(each(WITHIN_ONE), uniform(0.1, 0.9, 9), name="within_one"),
        row(each(OF_TWO), uniform(1, 3, 2, 1), uniform(0.2, 1.8, 3), name="of_two"),
        row(each(WITH_PARAMETER, 2.5), uniform(0.1, 0.9, 4), name="with_parameter"),
        row(with_more_parameters, uniform(0.1, 0.9, 4)),
        row(of_gammas, np.array([-2.3, -0.25, 0.3, 40.0]), 2.5),
        row(counting, integers(-1, 6, 12), integers(-1, 4, 12)),
        row(counting, uniform(3, 6, 3), uniform(0.5, 2, 3), name="counting_reals"),
        row(normalising, normal(-3, 4)),
        row(normalising, normal(3, 4, dtype=np.float32), name="normalising_single"),
        row(normalising, integers(0, 5, 3, 4), name="normalising_integers"),
        row(weighted, normal(3, 4), normal(4)),
        row(of_scalars, 0.75),
        row(lambda x: (sp.ndtr(x), sp.gammaln(x), sp.beta(x, 2.0), sp.polygamma(1, x)), SINGLE),
        row(lambda n, x: (sp.gammaln(n), sp.jv(n, x), sp.xlogy(n, x)), integers(1, 5, 3), 0.5),
        row(lambda x, y: sp.erf(x, out=y), normal(3), normal(3)),
        row(each([*ANYWHERE, *GAMMAS, *WITHIN_ONE]), EDGES, gradient=False, name="edges"),
        row(each(OF_TWO), EDGES[:, None], FINITE, gradient=False, name="edges_of_two"),
        row(each([sp.xlogy, sp.xlog1py]), FINITE[:, None], EDGES, gradient=False, name="xlogy"),
        row(lambda x: (sp.polygamma(1, x), sp.polygamma(2, x)), EDGES[1:], gradient=False),
        row(
            lambda x, b: (sp.logsumexp(x, 1), sp.logsumexp(x, 1, b), sp.log_softmax(x, 1)),
            np.array([[-np.inf, -np.inf], [np.inf, 0], [1e4, 0], [np.nan, 0], [0, -np.inf]]),
            np.array([0.0, 2.0]),
            gradient=False,
        ),
    ]
)


def slopes(function, x):
    return pg.grad(lambda x: np.sum(function(x)), mode="native")(np.array(x, float))


@pytest.mark.parametrize(
    ("function", "exact", "points"),
    [
        (sp.digamma, mpmath.digamma, [-1000.25, -0.5, 1e-9, 1, 9.5, 1e12]),
        (lambda x: sp.polygamma(3, x), lambda x: mpmath.psi(3, x), [-3.25, 0.01, 1, 12, 1e6]),
        (sp.rgamma, mpmath.rgamma, [-3, 0, 0.5, 20]),
        (sp.expit, lambda x: 1 / (1 + mpmath.exp(-x)), [-700, 0, 50]),
        (sp.log_ndtr, lambda x: mpmath.log(mpmath.ncdf(x)), [-1e6, -40, 0, 9]),
        (sp.erfcx, lambda x: mpmath.erfc(x) * mpmath.exp(x * x), [-5, 39, 41, 1e8]),
        (sp.exprel, lambda x: mpmath.hyp1f1(1, 2, x), [0, 1e-9, 0.019, 0.021, -50]),
        (sp.j1, lambda x: mpmath.besselj(1, x), [0, 9e-5, 2e-4]),
        (sp.ellipk, mpmath.ellipk, [-50, 0, 0.95, 0.999999]),
    ],
)
def test_slopes_where_the_textbook_form_fails(function, exact, points):
    with mpmath.workdps(60):
        expected = [float(mpmath.diff(exact, x)) for x in points]
    assert_allclose(slopes(function, points), expected, rtol=1e-11)


def test_a_zero_weight_keeps_its_slope():
    a, b = np.array([0.5, 1.0]), np.array([0.0, 1.0])
    assert_allclose(slopes(lambda b: sp.logsumexp(a, b=b), b), np.exp(a - 1))
    assert_allclose(slopes(lambda b: sp.xlogy(b, a), b), np.log(a))
    assert_array_equal(slopes(lambda y: sp.xlogy(b, y), b), [0, 1])


@pytest.mark.parametrize("function", [sp.jv, sp.kv])
def test_an_unknown_derivative_is_an_error(function):
    with pytest.raises(pg.NotDifferentiableError, match=rf"(?s){function.__name__}.*test_special"):
        pg.grad(lambda v: function(v, 0.5), mode="native")(1.5)


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: sp.expm1(x * 1j), "expm1 of complex"),
        (lambda x: sp.zeta(-x), "zeta"),
    ],
)
def test_refusals(function, named):
    with pytest.raises(pg.CannotCompileError, match=named):
        pg.jit(function, mode="native")(3.0)
