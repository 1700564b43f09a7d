"""The continuous distributions, in their standard forms."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import exp, expm1, log, log1p, pi
from scipy import special as sp
from scipy import stats

from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.scipy.stats.families import family, half_line, whole_line


def unit_interval(*shapes: Any) -> tuple[Any, Any]:
    return 0, 1


def normal(x: Any) -> Any:
    return -0.5 * x * x - 0.5 * log(2 * pi)


def _symmetric(original: Any, log_density: Any, cdf: Any, ppf: Any, logcdf: Any = None) -> None:
    family(
        original,
        whole_line,
        log_density,
        cdf=cdf,
        sf=lambda x, *shapes: cdf(-x, *shapes),
        ppf=ppf,
        isf=lambda q, *shapes: -ppf(q, *shapes),
        logcdf=logcdf,
        logsf=logcdf and (lambda x: logcdf(-x)),
    )


def _student(x: Any, df: Any) -> Any:
    constant = log(sp.poch(df / 2, 0.5)) - 0.5 * log(df * pi)
    return choose(df == np.inf, normal(x), constant - (df + 1) / 2 * log1p(x * x / df))


def _cauchy(x: Any) -> Any:
    """Far out, x * x would overflow."""
    return -log(pi) - choose(abs(x) < 1e100, log1p(x * x), 2 * log(abs(x)))


def _cauchy_quantile(q: Any) -> Any:
    """In the tails, q - 0.5 would lose the digits that matter."""
    tails = choose(q < 0.5, -1 / np.tan(pi * q), 1 / np.tan(pi * (1 - q)))
    return choose(abs(q - 0.5) < 0.25, np.tan(pi * (q - 0.5)), tails)


def _laplace_cdf(x: Any) -> Any:
    tail = 0.5 * exp(choose(x > 0, -x, x))
    return choose(x > 0, 1 - tail, tail)


_symmetric(stats.norm, normal, sp.ndtr, sp.ndtri, sp.log_ndtr)
_symmetric(stats.t, _student, lambda x, df: sp.stdtr(df, x), lambda q, df: sp.stdtrit(df, q))
_symmetric(stats.cauchy, _cauchy, lambda x: np.arctan2(1, -x) / pi, _cauchy_quantile)
_symmetric(
    stats.logistic, lambda x: sp.log_expit(x) + sp.log_expit(-x), sp.expit, sp.logit, sp.log_expit
)
_symmetric(
    stats.laplace,
    lambda x: -abs(x) - log(2),
    _laplace_cdf,
    lambda q: choose(q > 0.5, -log(2 * (1 - q)), log(2 * q)),
)


def by_hazard(
    original: Any, support: Any, density: Any, hazard: Any, inverse: Any, **rest: Any
) -> None:
    """A family whose survival function is exp(-hazard)."""
    family(
        original,
        support,
        density,
        cdf=lambda *args: -expm1(-hazard(*args)),
        sf=lambda *args: exp(-hazard(*args)),
        logsf=lambda *args: -hazard(*args),
        ppf=lambda q, *shapes: inverse(-log1p(-q), *shapes),
        isf=lambda q, *shapes: inverse(-log(q), *shapes),
        **rest,
    )


by_hazard(stats.expon, half_line, lambda x: -x, lambda x: x, lambda h: h)
by_hazard(
    stats.weibull_min,
    half_line,
    lambda x, c: log(c) + sp.xlogy(c - 1, x) - x**c,
    lambda x, c: x**c,
    lambda h, c: h ** (1 / c),
)
by_hazard(
    stats.rayleigh,
    half_line,
    lambda x: log(x) - 0.5 * x * x,
    lambda x: 0.5 * x * x,
    lambda h: np.sqrt(2 * h),
    is_open=True,
)
by_hazard(
    stats.pareto,
    lambda b: (1, np.inf),
    lambda x, b: log(b) - (b + 1) * log(x),
    lambda x, b: b * log(x),
    lambda h, b: exp(h / b),
)


def _gamma(x: Any, a: Any) -> Any:
    return sp.xlogy(a - 1, x) - x - sp.gammaln(a)


family(
    stats.gamma,
    half_line,
    _gamma,
    cdf=lambda x, a: sp.gammainc(a, x),
    sf=lambda x, a: sp.gammaincc(a, x),
    ppf=lambda q, a: sp.gammaincinv(a, q),
    isf=lambda q, a: sp.gammainccinv(a, q),
)
family(
    stats.chi2,
    half_line,
    lambda x, df: _gamma(x / 2, df / 2) - log(2),
    cdf=lambda x, df: sp.gammainc(df / 2, x / 2),
    sf=lambda x, df: sp.gammaincc(df / 2, x / 2),
    ppf=lambda q, df: 2 * sp.gammaincinv(df / 2, q),
    isf=lambda q, df: 2 * sp.gammainccinv(df / 2, q),
)
family(
    stats.invgamma,
    half_line,
    lambda x, a: -(a + 1) * log(x) - 1 / x - sp.gammaln(a),
    cdf=lambda x, a: sp.gammaincc(a, 1 / x),
    sf=lambda x, a: sp.gammainc(a, 1 / x),
    ppf=lambda q, a: 1 / sp.gammainccinv(a, q),
    isf=lambda q, a: 1 / sp.gammaincinv(a, q),
    is_open=True,
)
family(
    stats.beta,
    unit_interval,
    lambda x, a, b: sp.xlogy(a - 1, x) + sp.xlog1py(b - 1, -x) - sp.betaln(a, b),
    cdf=lambda x, a, b: sp.betainc(a, b, x),
    sf=lambda x, a, b: sp.betaincc(a, b, x),
    ppf=lambda q, a, b: sp.betaincinv(a, b, q),
)
family(
    stats.f,
    half_line,
    lambda x, n, d: (
        n / 2 * log(n / d)
        + sp.xlogy(n / 2 - 1, x)
        - (n + d) / 2 * log1p(n * x / d)
        - sp.betaln(n / 2, d / 2)
    ),
    cdf=lambda x, n, d: sp.betainc(n / 2, d / 2, n * x / (n * x + d)),
    sf=lambda x, n, d: sp.betainc(d / 2, n / 2, d / (n * x + d)),
)
family(
    stats.uniform,
    unit_interval,
    lambda x: 0.0,
    cdf=lambda x: x,
    sf=lambda x: 1 - x,
    ppf=lambda q: q,
    isf=lambda q: 1 - q,
)
family(
    stats.lognorm,
    half_line,
    lambda x, s: normal(log(x) / s) - log(s) - log(x),
    cdf=lambda x, s: sp.ndtr(log(x) / s),
    sf=lambda x, s: sp.ndtr(-log(x) / s),
    logcdf=lambda x, s: sp.log_ndtr(log(x) / s),
    logsf=lambda x, s: sp.log_ndtr(-log(x) / s),
    ppf=lambda q, s: exp(s * sp.ndtri(q)),
    isf=lambda q, s: exp(-s * sp.ndtri(q)),
    is_open=True,
)
family(
    stats.halfnorm,
    half_line,
    lambda x: normal(x) + log(2),
    cdf=lambda x: sp.erf(x / np.sqrt(2)),
    sf=lambda x: 2 * sp.ndtr(-x),
    ppf=lambda q: np.sqrt(2) * sp.erfinv(q),
    isf=lambda q: -sp.ndtri(q / 2),
)
family(
    stats.halfcauchy,
    half_line,
    lambda x: _cauchy(x) + log(2),
    cdf=lambda x: 2 / pi * np.arctan(x),
    sf=lambda x: 2 / pi * np.arctan2(1, x),
    ppf=lambda q: np.tan(pi / 2 * q),
    isf=lambda q: 1 / np.tan(pi / 2 * q),
)
family(
    stats.gumbel_r,
    whole_line,
    lambda x: -x - exp(-x),
    cdf=lambda x: exp(-exp(-x)),
    sf=lambda x: -expm1(-exp(-x)),
    logcdf=lambda x: -exp(-x),
    ppf=lambda q: -log(-log(q)),
    isf=lambda q: -log(-log1p(-q)),
)
family(
    stats.skewnorm,
    whole_line,
    lambda x, a: normal(x) + log(2) + sp.log_ndtr(choose((a == 0) & np.isinf(x), 0, a * x)),
    is_valid=np.isfinite,
)


def _von_mises(x: Any, kappa: Any) -> Any:
    return -2 * kappa * np.sin(x / 2) ** 2 - log(2 * pi * sp.i0e(kappa))


family(stats.vonmises, whole_line, _von_mises, is_valid=lambda kappa: kappa >= 0)


def _log_normal_mass(a: Any, b: Any) -> Any:
    """Between a and b. It is mirrored to the left, where the distribution function is precise."""
    low, high = sp.log_ndtr(choose(a > 0, -b, a)), sp.log_ndtr(choose(a > 0, -a, b))
    return high + log(-expm1(low - high))


def _truncated_logcdf(x: Any, a: Any, b: Any) -> Any:
    return _log_normal_mass(a, x) - _log_normal_mass(a, b)


family(
    stats.truncnorm,
    lambda a, b: (a, b),
    lambda x, a, b: normal(x) - _log_normal_mass(a, b),
    cdf=lambda x, a, b: exp(_truncated_logcdf(x, a, b)),
    sf=lambda x, a, b: exp(_truncated_logcdf(-x, -b, -a)),
    logcdf=_truncated_logcdf,
    logsf=lambda x, a, b: _truncated_logcdf(-x, -b, -a),
    is_valid=lambda a, b: a < b,
)
