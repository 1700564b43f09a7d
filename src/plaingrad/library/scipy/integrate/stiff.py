"""What stands for LSODA, BDF and Radau: the linearly implicit Euler method, extrapolated.

It is run to a tighter tolerance than was asked for, so the two differ by SciPy's own error. It has
its order whatever the Jacobian, so neither that nor the size of a step needs a derivative.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.integrate

from plaingrad.library.implicit import depth, differences, inverse_or_nan, require_compiled
from plaingrad.library.jacobians import stop_gradient, value_and_jacobian
from plaingrad.library.registry import implements, interpreted, native
from plaingrad.library.scipy.integrate.runge_kutta import rms
from plaingrad.library.values import as_array

COUNTS = 2, 3, 4, 6, 8, 12, 16  # how many parts each estimate cuts a step into
MOST_STEPS = 10**6


@native
def _extrapolation() -> Any:
    """The counts, the weight of each estimate in the solution, and its weight in the error."""

    def weights(counts: Any) -> list[float]:
        return [math.prod(n / (n - m) for m in counts if m != n) for n in counts]

    best = np.array(weights(COUNTS))
    return as_array(np.array(COUNTS)), as_array(best), as_array(best - [0, *weights(COUNTS[1:])])


@interpreted
def _jacobian(rate: Any, t: Any, y: Any, atol: Any) -> Any:
    if depth():
        exact = stop_gradient(value_and_jacobian(lambda z: rate(t, z), stop_gradient(y))[1])
        return np.where(np.isfinite(exact), exact, 0)
    scale = np.maximum(abs(y), 1e-4 * np.max(abs(y)) + np.max(atol) + 1e-100)
    return differences(lambda z: rate(t, z), y, 2.0**-26 * scale)


@interpreted
def _attempt(rate: Any, t: Any, y: Any, h: Any, jacobian: Any, probe: Any) -> Any:
    """The change of y and its error, and the same for a small disturbance of y."""
    counts, weights, error_weights = _extrapolation()
    change, error = np.zeros(y.size), np.zeros(y.size)
    carried, drift = np.zeros(y.size), np.zeros(y.size)
    for k in range(len(counts)):
        part, moved, disturbed = h / counts[k], np.zeros(y.size), probe.copy()
        inverse = inverse_or_nan(np.eye(y.size) - stop_gradient(part) * jacobian)
        for j in range(counts[k]):
            moved += inverse @ (part * rate(t + (j + 1) * part, y + moved))
            disturbed[:] = inverse @ disturbed
        change += weights[k] * moved
        error += error_weights[k] * stop_gradient(moved)
        carried += weights[k] * disturbed
        drift += error_weights[k] * disturbed
    return change, error, carried, drift


@interpreted
def states_at(rate: Any, y0: Any, times: Any, rtol: Any, atol: Any, max_step: Any) -> Any:
    """A row for each of the times, which start where `y0` is.

    At rest the solution has no error to limit a step, but its derivative has. So we also follow a
    disturbance, if a derivative is being taken.
    """
    rtol, atol = np.clip(0.1 * np.asarray(rtol), 1e-13, 1e-8), 0.1 * np.asarray(atol)
    states, y, t = np.empty((len(times), y0.size)), y0.copy(), times[0]
    step, steps = stop_gradient(1e-4 * abs(times[-1] - t)), 0
    probe, jacobian = np.cos(np.arange(y.size)), np.zeros((y.size, y.size))
    for k in range(len(times)):
        # A time that repeats gets a step too, for its derivative.
        is_there = k == 0
        while not is_there:
            left, step = times[k] - t, min(step, stop_gradient(max_step))
            is_last = bool(abs(left) <= 1.05 * step)
            h = left if is_last else np.copysign(step, stop_gradient(left))
            jacobian[:] = _jacobian(rate, t, y, atol)
            change, error, carried, drift = _attempt(rate, t, y, h, jacobian, probe)
            scale = atol + rtol * np.maximum(abs(y), abs(y + change)) + 1e-300
            excess = stop_gradient(rms(error / scale))
            if depth():
                excess = np.maximum(excess, rms(drift) / (1e-7 * max(1.0, rms(carried))))
            growth = 0.8 * (excess + 1e-9) ** (-1 / len(COUNTS)) if np.isfinite(excess) else 0.0
            tried, steps = abs(stop_gradient(h)), steps + 1
            if excess <= 1:
                t, is_there = t + h, is_last
                y += change
                probe[:] = carried / max(1.0, rms(carried))
                step = max(tried * min(growth, 5.0), step if is_last else 0.0)
            else:
                step = tried * max(growth, 0.2)
                require_compiled(
                    step > 1e-15 * abs(t) + 1e-300, "the steps of an ODE solver vanished"
                )
            require_compiled(steps < MOST_STEPS, "an ODE solver took a million steps")
        states[k] = y
    return states


@implements(scipy.integrate.odeint, staged=True)
def odeint(
    func: Any,
    y0: Any,
    t: Any,
    args: Any = (),
    Dfun: Any = None,
    *,
    rtol: Any = None,
    atol: Any = None,
    h0: Any = 0.0,
    hmax: Any = 0.0,
    mxstep: Any = 0,
    tfirst: bool = False,
) -> Any:
    """`Dfun`, `h0` and `mxstep` only steer LSODA's way to the answer."""
    start, times = np.array(y0, float, ndmin=1), np.array(t, float)
    if start.ndim != 1:
        raise ValueError("Initial condition y0 must be one-dimensional.")
    if np.any(np.diff(times) > 0) and np.any(np.diff(times) < 0):
        raise ValueError("The values in t must be monotonically increasing or decreasing.")

    def rate(t: Any, y: Any) -> Any:
        found = func(float(t), y, *args) if tfirst else func(y, float(t), *args)
        return np.array(found, float).reshape(y.shape)

    rtol, atol = [1.49012e-8 if tolerance is None else tolerance for tolerance in (rtol, atol)]
    return states_at(rate, start, times, rtol, atol, float(hmax) if hmax else np.inf)
