"""The discrete distributions. Their distribution functions get whole numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import log, log1p
from scipy import special as sp
from scipy import stats

from plaingrad.library.scipy.stats.families import family, half_line


def _is_probability(p: Any) -> Any:
    return (p >= 0) & (p <= 1)


def _is_count(n: Any) -> Any:
    return (n >= 0) & (np.floor(n) == n)


def _log_choose(n: Any, k: Any) -> Any:
    return -log1p(n) - sp.betaln(n - k + 1, k + 1)


def _one_exception(k: Any, n: Any, p: Any) -> Any:
    return ((k == 1) & (p == 0), n * p), ((k == n - 1) & (p == 1), n * (1 - p))


family(
    stats.poisson,
    half_line,
    lambda k, mu: sp.xlogy(k, mu) - sp.gammaln(k + 1) - mu,
    cdf=lambda k, mu: sp.gammaincc(k + 1, mu),
    sf=lambda k, mu: sp.gammainc(k + 1, mu),
    vanishing=lambda k, mu: [((k == 1) & (mu == 0), mu)],
    is_valid=lambda mu: mu >= 0,
)
family(
    stats.bernoulli,
    lambda p: (0, 1),
    lambda k, p: sp.xlogy(k, p) + sp.xlog1py(1 - k, -p),
    cdf=lambda k, p: 1 - p,
    sf=lambda k, p: p,
    vanishing=lambda k, p: _one_exception(k, 1, p),
    is_valid=_is_probability,
)
family(
    stats.binom,
    lambda n, p: (0, n),
    lambda k, n, p: _log_choose(n, k) + sp.xlogy(k, p) + sp.xlog1py(n - k, -p),
    cdf=lambda k, n, p: sp.betaincc(k + 1, np.floor(n) - k, p),
    sf=lambda k, n, p: sp.betainc(k + 1, np.floor(n) - k, p),
    vanishing=_one_exception,
    is_valid=lambda n, p: _is_count(n) & _is_probability(p),
)
family(
    stats.nbinom,
    half_line,
    lambda k, n, p: -log(n + k) - sp.betaln(n, k + 1) + n * log(p) + sp.xlog1py(k, -p),
    cdf=lambda k, n, p: sp.betainc(n, k + 1, p),
    sf=lambda k, n, p: sp.betaincc(n, k + 1, p),
    vanishing=lambda k, n, p: [((k == 1) & (p == 1), n * (1 - p))],
    is_valid=lambda n, p: (n > 0) & (p > 0) & (p <= 1),
)
family(
    stats.geom,
    lambda p: (1, np.inf),
    lambda k, p: sp.xlog1py(k - 1, -p) + log(p),
    cdf=lambda k, p: -np.expm1(k * log1p(-p)),
    sf=lambda k, p: np.exp(k * log1p(-p)),
    logsf=lambda k, p: k * log1p(-p),
    vanishing=lambda k, p: [((k == 2) & (p == 1), 1 - p)],
    is_valid=lambda p: (p > 0) & (p <= 1),
)
family(
    stats.betabinom,
    lambda n, a, b: (0, n),
    lambda k, n, a, b: _log_choose(n, k) + sp.betaln(k + a, n - k + b) - sp.betaln(a, b),
    is_valid=lambda n, a, b: _is_count(n) & (a > 0) & (b > 0),
)
