"""`solve_ivp` with RK23, RK45 or DOP853: its steps, its samples and its events."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from plaingrad.library.implicit import depth, slope_of
from plaingrad.library.probing import stop_gradient
from plaingrad.library.registry import interpreted
from plaingrad.library.scipy.integrate.rows import rows_like
from plaingrad.library.scipy.integrate.runge_kutta import (
    attempt,
    errors_of,
    excess_of,
    explicit_scheme,
    opening_step,
    pair_of,
    terms_of,
)
from plaingrad.library.scipy.integrate.sensitivities import extend, path_from, slopes_of
from plaingrad.library.scipy.optimize.scalar_roots import RTOL, close_in


@interpreted
def _within_step(terms: Any, share: Any) -> Any:
    total = terms[-1].copy()
    for power in range(len(terms) - 2, -1, -1):
        total[:] = total * share + terms[power]
    return total


@interpreted
def _watcher(event: Any, t: Any, y: Any) -> Any:
    last = np.array(stop_gradient(event.height(t, y)))
    return SimpleNamespace(event=event, last=last, times=rows_like(0.0), states=rows_like(y))


@interpreted
def _crossing(watcher: Any, t: Any, later: Any, ahead: Any, terms: Any) -> Any:
    """When the event happens within the step, or NaN."""
    event = watcher.event
    before, after = watcher.last[()], stop_gradient(event.height(later, ahead))
    watcher.last[()] = after
    rises, falls = before <= 0 <= after, before >= 0 >= after
    if not ((rises and event.direction >= 0) or (falls and event.direction <= 0)):
        return np.nan

    def height(time: Any) -> Any:
        return event.height(time, _within_step(terms, _share(time, t, later - t)))

    return float(close_in("brentq", height, t, later, RTOL, RTOL, 100)[0])


@interpreted
def _share(time: Any, t: Any, h: Any) -> Any:
    return (time - t) / (h or 1.0)


@interpreted
def _watch(watchers: Any, t: Any, later: Any, ahead: Any, terms: Any) -> Any:
    """Notes the events of a step. Gives where it ends, and whether an event ended it."""
    times = [_crossing(watcher, t, later, ahead, terms) for watcher in watchers]
    stop, is_stopped = later, False
    for watcher, time in zip(watchers, times, strict=True):
        if watcher.times.count() + 1 == watcher.event.most and (time - stop) * (later - t) <= 0:
            stop, is_stopped = time, True
    for watcher, time in zip(watchers, times, strict=True):
        if (time - stop) * (later - t) <= 0:
            watcher.times.append(time)
            watcher.states.append(_within_step(terms, _share(time, t, later - t)))
    return stop, is_stopped


@interpreted
def by_pair(method: str, rate: Any, start: Any, finish: Any, y0: Any, asked: Any) -> Any:
    """The results have their derivatives in `slopes`."""
    t, end, y = stop_gradient(start), stop_gradient(finish), y0.copy()
    pair, watchers = pair_of(method), tuple([_watcher(event, t, y) for event in asked.events])
    wanted = None if asked.times is None else stop_gradient(asked.times)
    is_dense = wanted is not None or asked.is_dense or len(watchers) > 0
    stages, way = np.zeros((len(pair.nodes), y.size), y.dtype), np.sign(end - t) or np.float64(1)
    stages[0] = rate(t, y)
    step, calls = asked.first_step, 1
    if step is None:
        scale = asked.atol + abs(y) * asked.rtol
        step = opening_step(rate, t, y, stages[0], end - t, scale, pair.power) if t != end else 1.0
        step, calls = stop_gradient(step), 1 + bool(t != end)
    step = np.float64(step)
    if depth():
        scheme = explicit_scheme("RK45" if method == "RK23" else method, rate)
        path = path_from(scheme, start, y, asked)
    times, states = rows_like(0.0), rows_like(y)
    lengths, pieces = rows_like(0.0), rows_like(y, len(pair.dense) + 1)
    times.append(t)
    states.append(stop_gradient(y))
    samples, filled = np.zeros((0 if wanted is None else len(wanted), y.size), y.dtype), 0
    was_rejected, is_stopped, is_there = False, False, np.False_
    while not is_there and not is_stopped:
        least = 10 * abs(np.nextafter(t, way * np.inf) - t)
        if not was_rejected:
            step = asked.max_step if step > asked.max_step else max(step, least)
        if not step >= least:
            break
        later = end if way * (t + way * step - end) > 0 else t + way * step
        h, needed = later - t, range(1, len(pair.nodes) if is_dense else pair.last + 1)
        ahead = stop_gradient(attempt(pair, rate, stages, t, y, h, needed))
        known, here, calls = stop_gradient(stages), stop_gradient(y), calls + pair.last * bool(h)
        scale = asked.atol + np.maximum(abs(here), abs(ahead)) * asked.rtol
        error = excess_of(errors_of(pair, known, h) / scale)
        factor = 10.0 if error == 0 else 0.9 * error**-pair.power
        if not error < 1:
            step, was_rejected = abs(h) * max(0.2, factor), True
            continue
        if depth():
            extend(path, later, False)
        if is_dense:
            terms = terms_of(pair, known, here, h)
        if watchers:
            later, is_stopped = _watch(watchers, t, later, ahead, terms)
            if is_stopped:
                ahead[:] = _within_step(terms, _share(later, t, h))
        if asked.is_dense:
            lengths.append(h or 1.0)
            pieces.append(terms)
        if wanted is None or asked.is_dense:
            times.append(later)
            states.append(ahead)
        before = filled
        while wanted is not None and filled < len(wanted) and way * (wanted[filled] - later) <= 0:
            samples[filled] = _within_step(terms, _share(wanted[filled], t, h))
            filled += 1
        calls += (len(pair.nodes) - pair.last - 1) * (asked.is_dense or filled > before)
        step = abs(h) * min(1.0 if was_rejected else 10.0, factor)
        if depth():
            # The derivative is taken along the solver's own solution.
            ahead += slope_of(path.y)
            path.y[:] = ahead
        t, y[:], was_rejected, is_there = later, ahead, False, later == end
        stages[0] = stages[pair.last]
    ts, status = times.copy(), 1 if is_stopped else 0 if is_there else -1
    return SimpleNamespace(
        times=ts.copy() if wanted is None else wanted[:filled],
        states=states.copy().T if wanted is None else samples[:filled].T,
        ts=ts,
        steps=(ts[:-1], lengths.copy(), pieces.copy()),
        event_times=[watcher.times.copy() for watcher in watchers],
        event_states=[watcher.states.copy() for watcher in watchers],
        status=status,
        counts=(calls, 0, 0),
        slopes=slopes_of(path, rate, start, y0, status >= 0) if depth() else None,
    )
