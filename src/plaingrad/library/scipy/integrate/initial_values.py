"""`solve_ivp`: its samples, its dense output and its events."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.integrate

from plaingrad.library.implicit import require_compiled
from plaingrad.library.registry import Proxy, implements, interpreted, native, unsupported
from plaingrad.library.scipy.integrate.runge_kutta import attempt, error_of, opening_step, pair_of
from plaingrad.library.scipy.integrate.stiff import states_at
from plaingrad.library.scipy.optimize.scalar_roots import RTOL, bracketed
from plaingrad.library.values import as_array

REACHED = "The solver successfully reached the end of the integration interval."
STOPPED = "A termination event occurred."
STALLED = "Required step size is less than spacing between numbers."
EXPLICIT, IMPLICIT = ("RK23", "RK45", "DOP853"), ("LSODA", "BDF", "Radau")


class Ends(Proxy):
    """An array with a column for each of SciPy's steps, of which we have the first and the last."""

    python_type = np.ndarray

    def __init__(self, columns: Any) -> None:
        self._columns = columns

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) < self._columns.ndim and Ellipsis not in keys:
            return Ends(self._columns[key])
        if type(keys[-1]) is not int or keys[-1] not in (0, -1):
            self._refuse()
        return self._columns[key]

    def _refuse(self, *args: Any) -> Any:
        raise unsupported("the steps of this method of solve_ivp", "Pass t_eval, or use RK45.")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __pow__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = __matmul__ = __rmatmul__ = _refuse
    __iter__ = __len__ = __array__ = __repr__ = __bool__ = __eq__ = __setitem__ = _refuse


class Solution(Proxy):
    """Step k starts at `starts[k]`. `terms[k]` has a row for each power of the share of it."""

    python_type = scipy.integrate.OdeSolution

    def __init__(self, starts: Any, lengths: Any, terms: Any) -> None:
        self._starts, self._lengths, self._terms = starts, lengths, terms

    def __call__(self, t: Any) -> Any:
        times, way = as_array(t), np.sign(self._lengths[0])
        if times.ndim > 1:
            raise ValueError("`t` must be a float or a 1-D array.")
        k = np.searchsorted(way * self._starts[1:], way * times)
        share, total = as_array((times - self._starts[k]) / self._lengths[k]), 0
        for power in reversed(range(self._terms.shape[1])):
            total = total * share[..., None] + self._terms[k, power]
        return as_array(total).T


_ends, _solution = native(Ends), native(Solution)


@interpreted
def _within_step(terms: Any, share: Any) -> Any:
    total = terms[-1].copy()
    for power in range(len(terms) - 2, -1, -1):
        total[:] = total * share + terms[power]
    return total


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
def _watcher(event: Any, more: Any, t: Any, y: Any) -> Any:
    return SimpleNamespace(
        height=lambda t, y: float(event(t, y, *more)),
        direction=getattr(event, "direction", 0),
        most=getattr(event, "terminal", None) or 0,
        last=float(event(t, y, *more)),
        times=[],
        states=[],
    )


@interpreted
def _crossing(watcher: Any, t: Any, later: Any, ahead: Any, terms: Any) -> Any:
    """When the event happens within the step, or NaN."""
    before, after = watcher.last, watcher.height(later, ahead)
    watcher.last = after
    rises, falls = before <= 0 <= after, before >= 0 >= after
    if not ((rises and watcher.direction >= 0) or (falls and watcher.direction <= 0)):
        return np.nan

    def height(time: Any) -> Any:
        return watcher.height(time, _within_step(terms, (time - t) / (later - t)))

    return bracketed("brentq", height, t, later, RTOL, RTOL, 100)[0]


@interpreted
def _watch(watchers: Any, t: Any, later: Any, ahead: Any, terms: Any) -> Any:
    """Notes the events of a step. Gives where it ends, and whether an event ended it."""
    times = [_crossing(watcher, t, later, ahead, terms) for watcher in watchers]
    stop, is_stopped = later, False
    for watcher, time in zip(watchers, times, strict=True):
        if len(watcher.times) + 1 == watcher.most and (time - stop) * (later - t) <= 0:
            stop, is_stopped = time, True
    for watcher, time in zip(watchers, times, strict=True):
        if (time - stop) * (later - t) <= 0:
            watcher.times.append(time)
            for component in _within_step(terms, (time - t) / (later - t)):
                watcher.states.append(component)
    return stop, is_stopped


@interpreted
def _by_pair(method: str, rate: Any, t: Any, end: Any, y: Any, asked: Any) -> Any:
    pair, wanted, watchers = pair_of(method), asked.times, asked.watchers
    is_dense = wanted is not None or asked.is_dense or len(watchers) > 0
    stages, way = np.zeros((len(pair.nodes), y.size), y.dtype), np.sign(end - t)
    stages[0] = rate(t, y)
    step, calls = asked.first_step, 1
    if step is None:
        scale = asked.atol + abs(y) * asked.rtol
        step, calls = opening_step(rate, t, y, stages[0], end - t, scale, pair.power), 2
    times, states, lengths, pieces = [t], [y.copy()], [], []
    samples, filled = np.zeros((0 if wanted is None else len(wanted), y.size), y.dtype), 0
    was_rejected = is_stopped = False
    while t != end and not is_stopped:
        least = 10 * abs(np.nextafter(t, way * np.inf) - t)
        if not was_rejected:
            step = asked.max_step if step > asked.max_step else max(step, least)
        if step < least:
            break
        later = end if way * (t + way * step - end) > 0 else t + way * step
        h, calls = later - t, calls + pair.last
        ahead = attempt(pair, rate, stages, t, y, h, is_dense)
        error = error_of(pair, stages, h, asked.atol + np.maximum(abs(y), abs(ahead)) * asked.rtol)
        factor = 10.0 if error == 0 else 0.9 * error**-pair.power
        if not error < 1:
            step, was_rejected = abs(h) * max(0.2, factor), True
            continue
        if is_dense:
            terms = np.concatenate([y[None], h * (pair.dense @ stages)])
        if watchers:
            later, is_stopped = _watch(watchers, t, later, ahead, terms)
            if is_stopped:
                ahead[:] = _within_step(terms, (later - t) / h)
        if asked.is_dense:
            lengths.append(h)
            pieces.append(terms.copy())
        if wanted is None or asked.is_dense:
            times.append(later)
            states.append(ahead.copy())
        before = filled
        while wanted is not None and filled < len(wanted) and way * (wanted[filled] - later) <= 0:
            samples[filled] = _within_step(terms, (wanted[filled] - t) / h)
            filled += 1
        calls += (len(pair.nodes) - pair.last - 1) * (asked.is_dense or filled > before)
        step = abs(h) * min(1.0 if was_rejected else 10.0, factor)
        t, y, was_rejected = later, ahead, False
        stages[0] = stages[pair.last]
    dense = None
    if asked.is_dense:
        dense = _solution(np.array(times)[:-1], np.array(lengths), np.array(pieces))
    status = 1 if is_stopped else 0 if t == end else -1
    if wanted is None:
        return np.array(times), np.array(states).T, dense, status, calls
    return wanted[:filled], samples[:filled].T, dense, status, calls


@interpreted
def _in_place_of_implicit(rate: Any, t: Any, end: Any, y: Any, asked: Any) -> Any:
    """We do not take SciPy's steps, so of those only the ends are shown."""
    if asked.is_dense or asked.watchers or np.iscomplexobj(y):
        asked.rtol, asked.atol = np.clip(0.1 * asked.rtol, 1e-13, 1e-8), 0.1 * asked.atol
        times, states, dense, status, _ = _by_pair("DOP853", rate, t, end, y, asked)
        require_compiled(status >= 0, "the steps of an ODE solver vanished")
    else:
        times = np.array([t, end]) if asked.times is None else asked.times
        stops, dense, status = np.concatenate([np.array([t]), times]), None, 0
        states = states_at(rate, y, stops, asked.rtol, asked.atol, asked.max_step)[1:].T
    if asked.times is None:
        return _ends(times), _ends(states), dense, status, _ends(times)
    return times, states, dense, status, _ends(times)


@implements(scipy.integrate.solve_ivp, staged=True)
def solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: bool = False,
    events: Any = None,
    *,
    args: Any = None,
    rtol: Any = 1e-3,
    atol: Any = 1e-6,
    first_step: Any = None,
    max_step: Any = np.inf,
    jac: Any = None,
) -> Any:
    """`jac` only steers an implicit method's way to the answer."""
    method = method if isinstance(method, str) else method.__name__
    if method not in EXPLICIT + IMPLICIT:
        raise ValueError(f"`method` must be one of {EXPLICIT + IMPLICIT}.")
    t, end, more = float(t_span[0]), float(t_span[1]), () if args is None else tuple(args)
    y = np.array(y0, complex if np.iscomplexobj(y0) else float)
    if y.ndim != 1 or not np.isfinite(y).all():
        raise ValueError("`y0` must be 1-dimensional and finite.")
    if max_step <= 0 or np.any(np.asarray(atol) < 0):
        raise ValueError("`max_step` and `atol` must be positive.")
    if first_step is not None and not 0 < first_step <= abs(end - t):
        raise ValueError("`first_step` must be positive and within the interval.")
    require_compiled((t != end) & (y.size > 0), "solve_ivp has no interval or no unknowns")
    listed = () if events is None else (events,) if callable(events) else events
    watchers = tuple([_watcher(event, more, t, y) for event in listed])
    asked = SimpleNamespace(
        times=None if t_eval is None else _checked_times(t_eval, t, end),
        is_dense=dense_output,
        watchers=watchers,
        rtol=np.maximum(rtol, 100 * 2.0**-52),
        atol=np.asarray(atol),
        first_step=first_step,
        max_step=max_step,
    )

    def rate(t: Any, state: Any) -> Any:
        return np.broadcast_to(np.asarray(fun(t, state, *more), y.dtype), y.shape)

    if method in EXPLICIT:
        times, states, dense, status, calls = _by_pair(method, rate, t, end, y, asked)
    else:
        times, states, dense, status, calls = _in_place_of_implicit(rate, t, end, y, asked)
    event_times = [np.array(watcher.times) for watcher in watchers]
    event_states = [np.array(watcher.states).reshape(-1, y.size) for watcher in watchers]
    return SimpleNamespace(
        t=times,
        y=states,
        sol=dense,
        t_events=None if events is None else event_times,
        y_events=None if events is None else event_states,
        success=status >= 0,
        status=status,
        message=REACHED if status == 0 else STOPPED if status == 1 else STALLED,
        nfev=calls,
        njev=0 if method in EXPLICIT else calls,
        nlu=0 if method in EXPLICIT else calls,
    )
