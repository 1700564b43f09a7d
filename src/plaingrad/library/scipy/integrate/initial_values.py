"""`solve_ivp`. A method gives values, and here they get their derivatives."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.integrate

from plaingrad.library.implicit import depth, require_compiled, root_of, slope_of, trusted_if
from plaingrad.library.outcomes import outcome
from plaingrad.library.probing import stop_gradient, value_and_jacobian
from plaingrad.library.registry import implements, interpreted
from plaingrad.library.scipy.integrate.explicit import by_pair
from plaingrad.library.scipy.integrate.sensitivities import solution, with_slopes
from plaingrad.library.scipy.integrate.stiff import by_scipy

REACHED = "The solver successfully reached the end of the integration interval."
STOPPED = "A termination event occurred."
STALLED = "Required step size is less than spacing between numbers."
EXPLICIT, IMPLICIT = ("RK23", "RK45", "DOP853"), ("LSODA", "BDF", "Radau")


@interpreted
def _checked_times(t_eval: Any, start: Any, end: Any) -> Any:
    times = np.array(t_eval)
    if times.ndim != 1:
        raise ValueError("`t_eval` must be 1-dimensional.")
    if np.any(times < min(start, end)) or np.any(times > max(start, end)):
        raise ValueError("Values in `t_eval` are not within `t_span`.")
    if np.any(np.diff(times) * (end - start) <= 0):
        raise ValueError("Values in `t_eval` are not properly sorted.")
    return times


@interpreted
def _event(event: Any, more: Any) -> Any:
    return SimpleNamespace(
        height=lambda t, y: float(np.reshape(event(t, y, *more), ())),
        direction=getattr(event, "direction", 0),
        most=getattr(event, "terminal", None) or 0,
    )


@interpreted
def _moving_time(event: Any, time: Any, state: Any, slopes: Any) -> Any:
    def height(t: Any) -> Any:
        return np.float64(event.height(t, with_slopes(state, t, slopes)))

    return trusted_if(
        value_and_jacobian(height, time)[1] != 0,
        root_of(height, time, True, 1e300),
        with_slopes(state, time, slopes),
        "an event function has no slope where it is zero, so its time has no derivative",
        "Let it return a distance that changes its sign there.",
    )


@interpreted
def _add_slopes(found: Any, start: Any, end: Any, asked: Any) -> None:
    """The times of the steps are constants, but for the first and the last."""
    last = slope_of(end) if found.status == 0 else np.float64(0)
    for event, times, states in zip(asked.events, found.event_times, found.event_states):  # noqa: B905
        for k in range(len(times)):
            times[k] = _moving_time(event, stop_gradient(times[k]), states[k], found.slopes)
        states[:] = with_slopes(states.T, times, found.slopes).T
        if found.status == 1 and len(times) and len(times) == event.most:
            last = slope_of(times[-1])
    for times in [found.times] * (asked.times is None) + [found.ts] * bool(asked.is_dense):
        times[0] += slope_of(start)
        times[-1] += last
    if asked.times is not None:
        found.times = asked.times[: len(found.times)]
    found.states = with_slopes(found.states, found.times, found.slopes)


@implements(scipy.integrate.solve_ivp, staged=True)
def solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    *,
    rtol: Any = 1e-3,
    atol: Any = 1e-6,
    first_step: Any = None,
    max_step: Any = np.inf,
    **options: Any,
) -> Any:
    """As in SciPy, the further options have no effect on an explicit method."""
    method = method if isinstance(method, str) else method.__name__
    if method not in EXPLICIT + IMPLICIT:
        raise ValueError(f"`method` must be one of {EXPLICIT + IMPLICIT}.")
    (t, end), more = [float(time) for time in t_span], () if args is None else tuple(args)
    y = np.array(y0, complex if np.iscomplexobj(y0) else float)
    if y.ndim != 1 or not np.isfinite(y).all():
        raise ValueError("`y0` must be 1-dimensional and finite.")
    if max_step <= 0 or np.any(np.asarray(atol) < 0):
        raise ValueError("`max_step` and `atol` must be positive.")
    if first_step is not None and not 0 < first_step <= abs(end - t):
        raise ValueError("`first_step` must be positive and within the interval.")
    require_compiled(y.size > 0, "solve_ivp has no unknowns")
    listed = () if events is None else (events,) if callable(events) else events
    asked = SimpleNamespace(
        times=None if t_eval is None else _checked_times(t_eval, t, end),
        is_dense=dense_output,
        events=tuple([_event(event, more) for event in listed]),
        args=more,
        rtol=stop_gradient(np.maximum(rtol, 100 * 2.0**-52)),
        atol=stop_gradient(atol),
        first_step=None if first_step is None else stop_gradient(first_step),
        max_step=stop_gradient(max_step),
    )

    def rate(t: Any, state: Any) -> Any:
        found = np.ravel(fun(t, state[:, None], *more)) if vectorized else fun(t, state, *more)
        return np.broadcast_to(np.asarray(found, y.dtype), y.shape)

    if method in EXPLICIT:
        found = by_pair(method, rate, t, end, y, asked)
    else:
        found = by_scipy(method, rate, t, end, y, asked, options)
    if depth():
        _add_slopes(found, t, end, asked)
    side, status = "right" if method in ("BDF", "LSODA") else "left", found.status
    return outcome(
        t=found.times,
        y=found.states,
        sol=solution(found.ts, found.steps, side, found.slopes) if dense_output else None,
        t_events=None if events is None else found.event_times,
        y_events=None if events is None else found.event_states,
        success=status >= 0,
        status=status,
        message=REACHED if status == 0 else STOPPED if status == 1 else STALLED,
        nfev=found.counts[0],
        njev=found.counts[1],
        nlu=found.counts[2],
    )
