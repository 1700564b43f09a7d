import numpy as np
import pytest
from library.table import integers, normal, row, table, uniform
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import plaingrad as pg

# The shapes of each family, and its methods other than the density.
ALL, TAILS = "cdf sf logcdf logsf ppf isf", "cdf sf logcdf logsf"
FAMILIES = {
    **dict.fromkeys(["norm", "cauchy", "logistic", "laplace", "expon", "rayleigh"], ((), ALL)),
    **dict.fromkeys(["uniform", "halfnorm", "halfcauchy", "gumbel_r"], ((), ALL)),
    **dict.fromkeys(["t", "weibull_min", "pareto", "gamma", "chi2", "invgamma"], ((2.5,), ALL)),
    "lognorm": ((0.7,), ALL),
    "beta": ((2.5, 1.5), f"{TAILS} ppf"),
    "f": ((3.0, 7.0), TAILS),
    "truncnorm": ((-0.5, 1.5), TAILS),
    "skewnorm": ((-1.5,), ""),
    "vonmises": ((2.5,), ""),
    "poisson": ((2.5,), TAILS),
    "bernoulli": ((0.3,), TAILS),
    "binom": ((3, 0.3), TAILS),
    "nbinom": ((2.5, 0.3), TAILS),
    "geom": ((0.3,), TAILS),
    "betabinom": ((3, 2.5, 1.5), ""),
}
# Inside and outside each support, and at its ends.
POINTS = np.array([-np.inf, -7, -1, -0.5, 0, 0.001, 0.3, 0.9, 1, 1.5, 2, 3, 9, np.inf, np.nan])


def is_discrete(name):
    return isinstance(getattr(stats, name), stats.rv_discrete)


@pytest.mark.parametrize("name", FAMILIES)
def test_values_everywhere_and_with_invalid_shapes(name):
    family, (shapes, others) = getattr(stats, name), FAMILIES[name]
    methods = ["logpmf" if is_discrete(name) else "logpdf", *others.split()]

    def f(x, shapes):
        return [getattr(family, method)(x, *shapes) for method in methods]

    compiled = pg.jit(f, mode="native")
    for factor in 1, -1, np.nan:
        scaled = [float(factor * shape) for shape in shapes]
        with np.errstate(all="ignore"):
            expected = f(POINTS, scaled)
        for method, ours, theirs in zip(methods, compiled(POINTS, scaled), expected, strict=True):
            assert_allclose(ours, theirs, rtol=1e-11, atol=1e-15, err_msg=method, strict=True)


def densities(*names):
    def f(x, loc, scale, factor):
        found = []
        for name in names:
            shapes = [factor * shape for shape in FAMILIES[name][0]]
            found.append(getattr(stats, name).logpdf(x, *shapes, loc=loc, scale=scale))
        return found

    return row(f, np.array([-1, 0.4, 0.9, 2.5]), 0.1, 1.2, 1.1, name="-".join(names))


def masses(k, p, a):
    counts = stats.poisson.logpmf(k, a), stats.nbinom.logpmf(k, a, p), stats.geom.pmf(k, p)
    trials = stats.bernoulli.logpmf(k, p), stats.binom.pmf(k, n=3, p=p, loc=1)
    return counts, trials, stats.betabinom.logpmf(k, 3, a, p)


def discrete_tails(k, p):
    return stats.poisson.cdf(k, 3 * p), stats.binom.sf(k, 3, p), stats.nbinom.logcdf(k, 2.5, p)


def tails(x, scale):
    found = stats.norm.logcdf(x, 0, scale), stats.t.cdf(x, 4, 0, scale), stats.laplace.cdf(x)
    return found, stats.gamma.sf(x, 2.5, scale=scale), stats.weibull_min.logsf(x, scale)


def quantiles(q, scale):
    return stats.norm.ppf(q, scale=scale), stats.gamma.isf(q, 2.0), stats.cauchy.ppf(q, 1, scale)


PRIOR, COUNTS = stats.gamma(2.0, scale=np.array([1.0, 2.0, 3.0])), stats.poisson(mu=2.0)


def frozen(x, mu, sigma):
    inside = stats.norm(mu, scale=sigma)
    return inside.logpdf(x), inside.cdf(x=x), inside.pdf(0.5), PRIOR.logpdf(x), COUNTS.pmf(2)


def of_other_types(x, n):
    return stats.norm.pdf(x), stats.expon.logpdf([1, 2], scale=n), stats.norm.ppf(0.975) * n


mvn = stats.multivariate_normal
FIXED = mvn([0.5, 1.0], [[2.0, 0.3], [0.3, 1.0]])


def correlated(x, mean, noise):
    cov = 3 * np.eye(len(mean)) + noise  # of which only the lower triangle counts
    return mvn.logpdf(x, mean, cov), mvn(cov=cov).pdf(x[0])


def uncorrelated(x, v):
    return mvn.logpdf(x, v, v), mvn.logpdf(x[0, 0], 0.5, v[0]), FIXED.logpdf(x)


def on_a_simplex(x, alpha):
    return stats.dirichlet.logpdf(x, alpha), stats.dirichlet(alpha[1:]).pdf(x[:, 0] / x[:, 0].sum())


CONTINUOUS = [name for name in FAMILIES if not is_discrete(name)]
test_rows = table(
    [
        *[densities(*CONTINUOUS[k : k + 6]) for k in range(0, len(CONTINUOUS), 6)],
        row(masses, np.arange(-1, 5), 0.3, 2.5),
        row(discrete_tails, np.arange(-1, 5), 0.3),
        row(tails, normal(-4), 1.5),
        row(quantiles, uniform(0, 1, 5), 1.5),
        row(frozen, normal(2, 3), normal(3), 1.5),
        row(correlated, normal(-4, -3), normal(-3), uniform(-0.5, 0.5, -3, -3)),
        row(uncorrelated, normal(3, 4, 2), uniform(1, 2, 2)),
        row(on_a_simplex, uniform(0.1, 0.4, 2, 4), uniform(0.5, 3, 3)),
        row(of_other_types, normal(3, dtype=np.float32), integers(1, 4, 2)),
        row(lambda s: stats.norm.logpdf(1.0, scale=s), np.array([-1.0, 0.0]), gradient=False),
        row(lambda x: stats.t.logpdf(x, np.inf), normal(3)),
        row(lambda x, a: stats.truncnorm.logpdf(x, a, np.inf), uniform(40, 41, 3), 39.5),
    ]
)


def test_points_outside_the_support_leave_the_gradient_alone():
    def f(a, x):
        return np.sum(stats.gamma.pdf(x, a) + stats.lognorm.cdf(x, a))

    slope = pg.grad(f, (0, 1), mode="native")
    with_outside, without = slope(2.5, np.array([-1.0, 2.0])), slope(2.5, np.array([2.0]))
    assert_allclose(with_outside[0], without[0])
    assert_array_equal(with_outside[1], [0, without[1][0]])


def test_a_mass_has_its_slope_at_the_end_of_a_parameters_range():
    def means(p):
        k = np.arange(6)
        masses = stats.poisson.pmf(k, p[0]) + stats.binom.pmf(k, 4, p[1])
        return k @ (masses + stats.bernoulli.pmf(k, p[2]) + stats.geom.pmf(k, p[3]))

    assert_allclose(pg.grad(means, mode="native")(np.array([0.0, 1, 0, 1])), [1, 4, 1, -1])


def test_a_frozen_distribution_does_not_go_stale():
    compiled = pg.jit(lambda prior, x: prior.logpdf(x), mode="native")
    for prior in stats.norm(1.0, 2.0), stats.norm(0.5, 3.0), stats.cauchy(0.5, 3.0), stats.norm():
        assert_allclose(compiled(prior, 0.25), prior.logpdf(0.25))


def test_a_distribution_that_we_lack_has_no_slope():
    with pytest.raises(pg.NotDifferentiableError, match="levy"):
        pg.grad(lambda x: stats.levy.logpdf(x), mode="native")(2.0)


@pytest.mark.parametrize(
    ("function", "error", "named"),
    [
        (lambda x: stats.norm.rvs(x), pg.CannotCompileError, "rvs"),
        (lambda x: mvn.logpdf([0, x], [0, 0], [1e-12, x]), np.linalg.LinAlgError, "definite"),
        (lambda x: mvn.logpdf([0, x], [0, 0], [0, x], True), pg.CannotCompileError, "singular"),
        (lambda x: mvn.logpdf(0, 0, -x), ValueError, "semidefinite"),
        (lambda x: stats.dirichlet.logpdf([0.1, 0.2], [x, x]), ValueError, "simplex"),
        (lambda x: stats.gamma.logpdf(x), TypeError, "'a'"),
        (lambda x: stats.poisson.logpdf(x, 1), AttributeError, "logpdf"),
    ],
)
def test_errors(function, error, named):
    with pytest.raises(error, match=named):
        pg.jit(function, mode="native")(3.0)
