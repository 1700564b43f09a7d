"""Further continuous distributions: of extremes, of lifetimes and of amplitudes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import exp, expm1, log, log1p, pi
from scipy import special as sp
from scipy import stats

from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.scipy.stats.continuous import by_hazard, normal, unit_interval
from plaingrad.library.scipy.stats.families import family, half_line, whole_line


def _bent(x: Any, c: Any) -> Any:
    """log(1 + c x) / c, which is smooth through c = 0."""
    u = c * x
    series = x * (1 - u * (1 / 2 - u * (1 / 3 - u * (1 / 4 - u / 5))))
    return choose(abs(u) < 1e-3, series, log1p(u) / c)


def _unbent(h: Any, c: Any) -> Any:
    return h * sp.exprel(c * h)


by_hazard(
    stats.genpareto,
    lambda c: (0, choose(c < 0, -1 / c, np.inf)),
    lambda x, c: -(1 + c) * _bent(x, c),
    _bent,
    _unbent,
    is_valid=np.isfinite,
)
family(
    stats.genextreme,
    lambda c: (choose(c < 0, 1 / c, -np.inf), choose(c > 0, 1 / c, np.inf)),
    lambda x, c: (c - 1) * _bent(x, -c) - exp(-_bent(x, -c)),
    cdf=lambda x, c: exp(-exp(-_bent(x, -c))),
    sf=lambda x, c: -expm1(-exp(-_bent(x, -c))),
    logcdf=lambda x, c: -exp(-_bent(x, -c)),
    ppf=lambda q, c: _unbent(-log(-log(q)), -c),
    isf=lambda q, c: _unbent(-log(-log1p(-q)), -c),
    is_valid=np.isfinite,
    is_open=True,
)
by_hazard(stats.gumbel_l, whole_line, lambda x: x - exp(x), exp, log)
by_hazard(
    stats.lomax,
    half_line,
    lambda x, c: log(c) - (c + 1) * log1p(x),
    lambda x, c: c * log1p(x),
    lambda h, c: expm1(h / c),
)
by_hazard(
    stats.gompertz,
    half_line,
    lambda x, c: log(c) + x - c * expm1(x),
    lambda x, c: c * expm1(x),
    lambda h, c: log1p(h / c),
)
by_hazard(
    stats.fisk,
    half_line,
    lambda x, c: log(c) + sp.xlogy(c - 1, x) - 2 * log1p(x**c),
    lambda x, c: log1p(x**c),
    lambda h, c: expm1(h) ** (1 / c),
)
family(
    stats.invweibull,
    half_line,
    lambda x, c: log(c) - (c + 1) * log(x) - x**-c,
    cdf=lambda x, c: exp(-(x**-c)),
    sf=lambda x, c: -expm1(-(x**-c)),
    ppf=lambda q, c: (-log(q)) ** (-1 / c),
    is_open=True,
)
family(
    stats.powerlaw,
    unit_interval,
    lambda x, a: log(a) + sp.xlogy(a - 1, x),
    cdf=lambda x, a: x**a,
    sf=lambda x, a: -expm1(a * log(x)),
    ppf=lambda q, a: q ** (1 / a),
)
family(
    stats.loguniform,
    lambda a, b: (a, b),
    lambda x, a, b: -log(x) - log(log(b / a)),
    cdf=lambda x, a, b: log(x / a) / log(b / a),
    sf=lambda x, a, b: log(b / x) / log(b / a),
    ppf=lambda q, a, b: a * (b / a) ** q,
    is_valid=lambda a, b: (a > 0) & (b > a),
)
family(
    stats.triang,
    unit_interval,
    lambda x, c: log(2 * choose((x < c) | (c == 1), x / c, (1 - x) / (1 - c))),
    cdf=lambda x, c: choose(x < c, x * x / c, 1 - (1 - x) ** 2 / (1 - c)),
    sf=lambda x, c: choose(x < c, 1 - x * x / c, (1 - x) ** 2 / (1 - c)),
    ppf=lambda q, c: choose(q < c, np.sqrt(c * q), 1 - np.sqrt((1 - c) * (1 - q))),
    is_valid=lambda c: (c >= 0) & (c <= 1),
)


def _root_of_gamma(original: Any, parameters: Any) -> None:
    """`parameters` gives the shape and the rate of the gamma distribution of the square."""

    def density(x: Any, a: Any, rate: Any) -> Any:
        return log(2) + a * log(rate) + sp.xlogy(2 * a - 1, x) - rate * x * x - sp.gammaln(a)

    def using(formula: Any) -> Any:
        return lambda x, *shapes: formula(x, *parameters(*shapes))

    family(
        original,
        half_line,
        using(density),
        cdf=using(lambda x, a, rate: sp.gammainc(a, rate * x * x)),
        sf=using(lambda x, a, rate: sp.gammaincc(a, rate * x * x)),
        ppf=using(lambda q, a, rate: np.sqrt(sp.gammaincinv(a, q) / rate)),
    )


_root_of_gamma(stats.maxwell, lambda: (1.5, 0.5))
_root_of_gamma(stats.chi, lambda df: (df / 2, 0.5))
_root_of_gamma(stats.nakagami, lambda nu: (nu, nu))


def _mirror_image(x: Any, mu: Any) -> Any:
    return exp(2 / mu + sp.log_ndtr(-(x / mu + 1) / np.sqrt(x)))


family(
    stats.invgauss,
    half_line,
    lambda x, mu: normal((x / mu - 1) / np.sqrt(x)) - 1.5 * log(x),
    cdf=lambda x, mu: sp.ndtr((x / mu - 1) / np.sqrt(x)) + _mirror_image(x, mu),
    sf=lambda x, mu: sp.ndtr((1 - x / mu) / np.sqrt(x)) - _mirror_image(x, mu),
    is_open=True,
)
family(
    stats.rice,
    half_line,
    lambda x, b: log(x * sp.i0e(x * b)) - (x - b) ** 2 / 2,
    is_valid=lambda b: b >= 0,
)
family(
    stats.gennorm,
    whole_line,
    lambda x, beta: log(beta / 2) - sp.gammaln(1 / beta) - abs(x) ** beta,
)
family(
    stats.exponnorm,
    whole_line,
    lambda x, K: (0.5 / K - x) / K + sp.log_ndtr(x - 1 / K) - log(K),
)
family(
    stats.hypsecant,
    whole_line,
    lambda x: log(2 / pi) - np.logaddexp(x, -x),
    cdf=lambda x: 2 / pi * np.arctan(exp(x)),
    sf=lambda x: 2 / pi * np.arctan(exp(-x)),
)
