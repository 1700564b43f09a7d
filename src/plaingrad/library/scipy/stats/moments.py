"""The mean and the variance of standard forms, from their shapes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special as sp


def _from_raw(mean: Any, square: Any) -> tuple[Any, Any]:
    return mean, square - mean * mean


MOMENTS: dict[str, Callable[..., tuple[Any, Any]]] = {
    "norm": lambda: (0, 1),
    "uniform": lambda: (0.5, 1 / 12),
    "expon": lambda: (1, 1),
    "laplace": lambda: (0, 2),
    "logistic": lambda: (0, np.pi**2 / 3),
    "gumbel_r": lambda: (np.euler_gamma, np.pi**2 / 6),
    "rayleigh": lambda: _from_raw(np.sqrt(np.pi / 2), 2),
    "halfnorm": lambda: _from_raw(np.sqrt(2 / np.pi), 1),
    "gamma": lambda a: (a, a),
    "chi2": lambda df: (df, 2 * df),
    "beta": lambda a, b: (a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))),
    "lognorm": lambda s: (np.exp(s * s / 2), np.exp(s * s) * np.expm1(s * s)),
    "weibull_min": lambda c: _from_raw(sp.gamma(1 + 1 / c), sp.gamma(1 + 2 / c)),
    "invgauss": lambda mu: (mu, mu**3),
    "poisson": lambda mu: (mu, mu),
    "bernoulli": lambda p: (p, p * (1 - p)),
    "binom": lambda n, p: (n * p, n * p * (1 - p)),
    "nbinom": lambda n, p: (n * (1 - p) / p, n * (1 - p) / p**2),
    "geom": lambda p: (1 / p, (1 - p) / p**2),
}
