"""`solve_ivp` by embedded Runge-Kutta pairs, with the step control of Hairer, Norsett and Wanner.

It takes the steps that SciPy takes, so the value is SciPy's and the derivative is that value's.
"""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.integrate

from plaingrad import ops
from plaingrad.library.registry import Replacement, implements, unsupported
from plaingrad.library.values import value_of

REACHED = "The solver successfully reached the end of the integration interval."
STALLED = "Required step size is less than spacing between numbers."


@partial(Replacement, "scipy.integrate.solve_ivp")
def _tableau(method: Any) -> tuple[Any, ...]:
    """The last stage is the next step's first, so its row of weights gives the solution."""
    if method not in ("RK23", "RK45"):
        raise unsupported(f"solve_ivp with method={method!r}", 'Use "RK45" or "RK23".')
    pair = getattr(scipy.integrate, method)
    weights = np.zeros((pair.n_stages + 1, pair.n_stages + 1))
    weights[:-1, : pair.A.shape[1]], weights[-1, :-1] = pair.A, pair.B
    power = 1 / (pair.error_estimator_order + 1)
    return weights, np.append(pair.C, 1), pair.E.copy(), pair.P.copy(), power


def _rms(x: Any) -> Any:
    return np.linalg.norm(x) / x.size**0.5


def _first_step(rate: Any, t: Any, y: Any, slope: Any, span: Any, scale: Any, power: Any) -> Any:
    size, speed = _rms(y / scale), _rms(slope / scale)
    trial = min(1e-6 if size < 1e-5 or speed < 1e-5 else 0.01 * size / speed, abs(span))
    h = trial * np.sign(span)
    change = max(speed, _rms((rate(t + h, y + h * slope) - slope) / scale) / trial)
    allowed = max(1e-6, trial * 1e-3) if change <= 1e-15 else (0.01 / change) ** power
    return min(100 * trial, allowed, abs(span))


def _checked_times(t_eval: Any, start: Any, end: Any) -> Any:
    times = np.array(t_eval)
    if times.ndim != 1:
        raise ValueError("`t_eval` must be 1-dimensional.")
    if np.any(times < min(start, end)) or np.any(times > max(start, end)):
        raise ValueError("Values in `t_eval` are not within `t_span`.")
    if np.any(np.diff(times) * (end - start) <= 0):
        raise ValueError("Values in `t_eval` are not properly sorted.")
    return times


@partial(Replacement, "scipy.integrate.solve_ivp")
def _require_span(is_long: Any) -> None:
    ops.give_up_unless(value_of(is_long), "solve_ivp has no interval or no unknowns")


@implements(scipy.integrate.solve_ivp, staged=True)
def solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    *,
    args: Any = None,
    rtol: Any = 1e-3,
    atol: Any = 1e-6,
    first_step: Any = None,
    max_step: Any = np.inf,
) -> Any:
    weights, nodes, error_weights, dense, power = _tableau(method)
    t, end = float(t_span[0]), float(t_span[1])
    y = np.array(y0, complex if np.iscomplexobj(y0) else float)
    dtype, rtol = y.dtype, np.maximum(rtol, 100 * 2.0**-52)
    if y.ndim != 1 or not np.isfinite(y).all():
        raise ValueError("`y0` must be 1-dimensional and finite.")
    if max_step <= 0 or np.any(np.asarray(atol) < 0):
        raise ValueError("`max_step` and `atol` must be positive.")
    if first_step is not None and not 0 < first_step <= abs(end - t):
        raise ValueError("`first_step` must be positive and within the interval.")
    _require_span((t != end) & (y.size > 0))
    wanted = None if t_eval is None else _checked_times(t_eval, t, end)

    def rate(t: Any, y: Any) -> Any:
        return np.asarray(fun(t, y, *(() if args is None else args)), dtype)

    stages, way = np.zeros((len(nodes), y.size), dtype), np.sign(end - t)
    stages[0] = rate(t, y)
    step, calls = first_step, 1
    if first_step is None:
        step, calls = _first_step(rate, t, y, stages[0], end - t, atol + abs(y) * rtol, power), 2
    times, states = [t], [y.copy()]
    samples, filled = np.zeros((0 if wanted is None else len(wanted), y.size), dtype), 0
    was_rejected = False
    while t != end:
        least = 10 * abs(np.nextafter(t, way * np.inf) - t)
        if not was_rejected:
            step = max_step if step > max_step else max(step, least)
        if step < least:
            break
        later = end if way * (t + way * step - end) > 0 else t + way * step
        h, ahead = later - t, y.copy()
        for k in range(1, len(nodes)):
            ahead = y + (weights[k, :k] @ stages[:k]) * h
            stages[k] = rate(t + nodes[k] * h, ahead)
            calls += 1
        error = _rms(error_weights @ stages * h / (atol + np.maximum(abs(y), abs(ahead)) * rtol))
        factor = 10.0 if error == 0 else 0.9 * error**-power
        if error < 1:
            if wanted is None:
                times.append(later)
                states.append(ahead.copy())
            else:
                while filled < len(wanted) and way * (wanted[filled] - later) <= 0:
                    powers = np.full(dense.shape[1], (wanted[filled] - t) / h).cumprod()
                    samples[filled] = y + h * (dense @ powers @ stages)
                    filled += 1
            step = abs(h) * min(1.0 if was_rejected else 10.0, factor)
            t, y, was_rejected = later, ahead, False
            stages[0] = stages[-1]
        else:
            step, was_rejected = abs(h) * max(0.2, factor), True
    return SimpleNamespace(
        t=np.array(times) if wanted is None else wanted[:filled],
        y=(np.array(states) if wanted is None else samples[:filled]).T,
        success=bool(t == end),
        status=0 if t == end else -1,
        message=REACHED if t == end else STALLED,
        nfev=calls,
        **{"njev": 0, "nlu": 0, "sol": None, "t_events": None, "y_events": None},  # noqa: PIE804
    )
