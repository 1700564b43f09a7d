import numpy as np
import pytest
from library.table import row, table, uniform
from scipy import stats

POSITIVE, DENSITY = uniform(0.2, 3, 10), stats.gaussian_kde(np.sin(np.arange(12.0)))


def of_a_sample(x):
    shape = (
        stats.skew(x, bias=False),
        stats.kurtosis(x.reshape(5, 2), bias=False),
        stats.moment(x, 3),
    )
    spread = stats.zscore(x), stats.sem(x), stats.variation(x), stats.entropy(x, x[::-1], 2)
    return shape, spread, stats.gmean(x), stats.hmean(x), tuple(stats.linregress(x, x * x))


def of_its_order(x):
    spread = stats.iqr(x), stats.median_abs_deviation(x, scale="normal")
    return spread, stats.trim_mean(x, 0.2), stats.rankdata(x) * x, tuple(stats.pearsonr(x, 1 / x))


def summaries(c):
    moments = stats.gamma(c, scale=c).mean(), stats.lognorm.std(c, 1, 2), stats.t(5).var()
    of_constants = stats.ncx2.cdf(1.0, 2, 3) * c, stats.poisson.ppf(0.3, 4)
    return moments, of_constants, stats.norm(c, 2).interval(0.9)


def of_several_variables(x):
    student = stats.multivariate_t.logpdf(x.reshape(5, 2), x[:2], np.diag(x[2:4]), df=x[4])
    plane = stats.gaussian_kde(x.reshape(2, 5), "silverman", x[:5])
    counts = stats.multinomial.logpmf([1, 2, 3], 6, x[:3] / x[:3].sum())
    return student, counts, stats.gaussian_kde(x)(x), DENSITY(x), plane.logpdf(x[:2])


def family(name, *shapes, methods=("logpdf", "cdf", "sf", "ppf")):
    distribution = getattr(stats, name)

    def f(x, *shapes):
        return [getattr(distribution, method)(x, *shapes) for method in methods]

    return row(f, uniform(0.05, 0.95, 10), *shapes, name=name)


WITH_A_SHAPE = "genpareto genextreme lomax gompertz fisk invweibull powerlaw triang chi nakagami"

test_rows = table([row(of_a_sample, POSITIVE), row(summaries, 0.4), family("genextreme", -0.2)])

test_more_rows = pytest.mark.slow(
    table(
        [
            row(of_its_order, POSITIVE),
            row(of_several_variables, POSITIVE),
            *[family(name, 0.4) for name in WITH_A_SHAPE.split()],
            *[family(name, 0.4, methods=["pdf"]) for name in ("rice", "gennorm", "exponnorm")],
            *[family(name) for name in ("maxwell", "gumbel_l")],
            family("genpareto", 0.0),
            family("loguniform", 0.1, 2.0),
            family("invgauss", 0.4, methods=["pdf", "cdf", "sf"]),
            family("hypsecant", methods=["pdf", "cdf", "sf"]),
        ]
    )
)


test_a_density_takes_one_point_as_a_row = table(
    [row(lambda x: stats.gaussian_kde(x)(x[:, :1].T), uniform(0, 1, 2, 6), gradient=False)]
)
