"""Embedded Runge-Kutta pairs, with the step control of Hairer, Norsett and Wanner.

They take the steps that SciPy takes, so the value is SciPy's.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import scipy.integrate
from numpy.polynomial import Polynomial

from plaingrad.library.registry import interpreted, native
from plaingrad.library.values import as_array


class Pair(NamedTuple):
    """The stage `last` is at the solution, and is the next step's first. Any after it serve only
    `dense`, whose row k takes the stages to the coefficient of the share of a step to the k + 1."""

    weights: Any
    nodes: Any
    errors: Any
    dense: Any
    last: int
    power: float


def _dense_of_eighth_order(pair: Any, weights: Any) -> Any:
    change, (first, last) = weights[pair.n_stages], np.eye(len(weights))[[0, pair.n_stages]]
    rows = [change, first - change, 2 * change - first - last, *pair.D]
    factor: Any = Polynomial([1])
    dense = np.zeros((len(rows), len(weights)))
    for k, row in enumerate(rows):
        factor = factor * Polynomial([1, -1] if k % 2 else [0, 1])
        dense[: k + 1] += np.outer(factor.coef[1:], row)
    return dense


@native
def pair_of(method: str) -> Pair:
    pair = getattr(scipy.integrate, method)
    last, nodes = pair.n_stages, np.r_[pair.C, 1, getattr(pair, "C_EXTRA", [])]
    weights = np.zeros((len(nodes), len(nodes)))
    weights[:last, : pair.A.shape[1]], weights[last, :last] = pair.A, pair.B
    if method == "DOP853":
        weights[last + 1 :] = pair.A_EXTRA
        errors, dense = [pair.E5, pair.E3], _dense_of_eighth_order(pair, weights)
    else:
        errors, dense = [pair.E], pair.P.T
    parts = [as_array(np.array(part, order="C")) for part in (weights, nodes, errors, dense)]
    return Pair(*parts, last, 1 / (pair.error_estimator_order + 1))  # type: ignore[call-arg, arg-type]


@interpreted
def rms(x: Any) -> Any:
    return np.linalg.norm(x) / x.size**0.5


@interpreted
def opening_step(rate: Any, t: Any, y: Any, slope: Any, span: Any, scale: Any, power: Any) -> Any:
    size, speed = rms(y / scale), rms(slope / scale)
    trial = min(1e-6 if size < 1e-5 or speed < 1e-5 else 0.01 * size / speed, abs(span))
    h = trial * np.sign(span)
    change = max(speed, rms((rate(t + h, y + h * slope) - slope) / scale) / trial)
    allowed = max(1e-6, trial * 1e-3) if change <= 1e-15 else (0.01 / change) ** power
    return min(100 * trial, allowed, abs(span))


@interpreted
def attempt(pair: Pair, rate: Any, stages: Any, t: Any, y: Any, h: Any, wanted: Any) -> Any:
    """Fills in a range of stages, and gives the solution."""
    ahead = y.copy()
    for k in wanted:
        trial = y + (pair.weights[k, :k] @ stages[:k]) * h
        if k == pair.last:
            ahead[:] = trial
        stages[k] = rate(t + pair.nodes[k] * h, trial)
    return ahead


@interpreted
def errors_of(pair: Pair, stages: Any, h: Any) -> Any:
    return pair.errors @ stages[: pair.last + 1] * h


@interpreted
def terms_of(pair: Pair, stages: Any, y: Any, h: Any) -> Any:
    return np.concatenate([y[None], h * (pair.dense @ stages)])


@interpreted
def excess_of(errors: Any) -> Any:
    """One number from the estimates of a pair, in units of what is allowed."""
    fine = rms(errors[0])
    if len(errors) == 1 or fine == 0:
        return fine
    coarse = rms(errors[1])
    return fine * fine / np.sqrt(fine * fine + 0.01 * coarse * coarse)


@interpreted
def explicit_scheme(method: str, rate: Any) -> Any:
    """For `sensitivities`."""
    pair = pair_of(method)

    def step(y: Any, t: Any, h: Any) -> Any:
        stages = np.zeros((len(pair.nodes), y.size), y.dtype)
        attempt(pair, rate, stages, t, y, h, range(len(pair.nodes)))
        return np.concatenate([terms_of(pair, stages, y, h), errors_of(pair, stages, h)])

    return SimpleNamespace(
        step_from=lambda y, t, h: step,
        terms=len(pair.dense) + 1,
        excess_of=lambda errors: excess_of(errors),
        power=pair.power,
    )
