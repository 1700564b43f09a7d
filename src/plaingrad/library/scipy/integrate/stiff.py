"""LSODA, BDF and Radau. SciPy itself finds the value, with compiled callbacks."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.integrate

from plaingrad.library.implicit import consult, depth
from plaingrad.library.registry import implements, interpreted, native
from plaingrad.library.scipy.integrate.collocation import stiff_scheme
from plaingrad.library.scipy.integrate.runge_kutta import explicit_scheme
from plaingrad.library.scipy.integrate.sensitivities import (
    extend,
    path_from,
    slopes_of,
    with_slopes,
)

DEGREES = {"Radau": 3, "BDF": 5, "LSODA": 12}  # of their dense output, at most
STRIDE = 12
ODEINT_MESSAGES = (
    "Integration successful.",
    "Nothing was done; the integration time was 0.",
    "Excess work done on this call (perhaps wrong Dfun type).",
    "Integration failed.",
)
ODEINT_SIZES = "hu", "tcur", "tolsf", "tsw"
ODEINT_COUNTS = "nst", "nfe", "nje", "nqu", "mused"
ODEINT_TOTALS = "imxer", "lenrw", "leniw"


class _Noting:
    """A rate that notes the times that it is asked about."""

    def __init__(self, rate: Any) -> None:
        self._rate, self._times = rate, list[float]()

    def __call__(self, t: float, y: Any) -> Any:
        self._times.append(t)
        return self._rate(t, y)

    def stops(self, start: float, end: float) -> Any:
        """Where the path of the derivative must stop, so as not to leap over what SciPy saw."""
        way, times = np.sign(end - start), np.array(self._times)
        inside = np.unique(way * times[(times - start) * (end - times) > 0])
        return np.append(way * inside[STRIDE : -STRIDE // 2 : STRIDE], end)

    def furthest(self, start: float) -> float:
        return max(self._times, key=lambda t: abs(t - start), default=start)


@interpreted
def slopes_along(stops: Any, rate: Any, t: Any, y: Any, asked: Any, is_solved: Any) -> Any:
    if not depth():
        rate(float(stops[-1]), asked.last)  # for what the callback keeps of its last call
        return None
    scheme = explicit_scheme("DOP853", rate) if np.iscomplexobj(y) else stiff_scheme(rate)
    path = path_from(scheme, t, y, asked)
    for stop in stops:
        extend(path, stop, True)
        rate(path.t[()], path.y.copy())  # so that a callback with a memory keeps up
    return slopes_of(path, rate, t, y, is_solved)


def _terms(piece: Any, most: int) -> Any:
    """An interpolant of SciPy's, as a polynomial in the share of its step."""
    degree = min(getattr(piece, "order", len(getattr(piece, "p", ()))) + 1, most)
    shares = (1 - np.cos(np.linspace(0, np.pi, degree + 1))) / 2
    times = piece.t_old + shares * (piece.t - piece.t_old)
    found = np.linalg.solve(np.vander(shares, increasing=True), piece(times).T)
    return np.concatenate([found, np.zeros((most - degree, found.shape[1]))])


def _solve_ivp(rate: Any, *others: Any, rules: Any, span: Any, **options: Any) -> list[Any]:
    noting, events = _Noting(rate), [_as_event(f, *rule) for f, rule in zip(others, rules)]  # noqa: B905
    if len(others) > len(rules):
        options["jac"] = others[-1]
    found = scipy.integrate.solve_ivp(noting, span, events=events or None, **options)
    end = span[1] if found.status == 0 else noting.furthest(span[0])
    if found.status == 1:
        last = max(np.concatenate(found.t_events), key=lambda t: abs(t - span[0]))
        end = end if last == span[0] else last
    pieces = found.sol.interpolants if found.sol else []
    return [
        [found.status, found.nfev, found.njev, found.nlu],
        noting.stops(span[0], end),
        found.t,
        np.transpose(found.y),
        found.sol.ts if found.sol else [],
        [(piece.t - piece.t_old) or 1.0 for piece in pieces],
        [_terms(piece, DEGREES[options["method"]]) for piece in pieces],
        *(found.t_events or ()),
        *(found.y_events or ()),
    ]


def _as_event(height: Any, terminal: Any, direction: Any) -> Any:
    def event(t: float, y: Any) -> Any:
        return height(t, y)

    vars(event).update(terminal=terminal, direction=direction)
    return event


@native
def _ask_solve_ivp(rate: Any, heights: Any, slopes: Any, y0: Any, **options: Any) -> Any:
    like, count = (options["span"][0], y0), len(heights)
    callbacks = [(f, *like) for f in (rate, *heights, *slopes)]
    dtypes = [int, float, float, y0.dtype, float, float, y0.dtype, *[float] * count]
    return consult(_solve_ivp, callbacks, [*dtypes, *[y0.dtype] * count], y0=y0, **options)


@interpreted
def _dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else np.array(matrix)


@interpreted
def by_scipy(method: str, rate: Any, t: Any, end: Any, y: Any, asked: Any, options: Any) -> Any:
    """What `by_pair` gives."""
    jac, events, own = options.pop("jac", None), asked.events, {}
    slopes = (lambda t, y: _dense(jac(t, y, *asked.args)),) if callable(jac) else ()
    if jac is not None and not slopes:
        own["jac"] = _dense(jac)
    if options.get("jac_sparsity") is not None:
        options["jac_sparsity"] = _dense(options["jac_sparsity"])
    counts, stops, times, states, ts, lengths, terms, *crossings = _ask_solve_ivp(
        rate,
        tuple([event.height for event in events]),
        slopes,
        y,
        rules=tuple([(event.most, event.direction) for event in events]),
        span=(t, end),
        method=method,
        t_eval=asked.times,
        dense_output=asked.is_dense,
        rtol=asked.rtol,
        atol=asked.atol,
        first_step=asked.first_step,
        max_step=asked.max_step,
        **own,
        **options,
    )
    states, status = states.reshape(len(times), y.size), int(counts[0])
    asked.last = states[-1].copy() if len(times) else y.copy()
    return SimpleNamespace(
        times=times,
        states=states.T,
        ts=ts,
        steps=(ts[:-1], lengths, terms.reshape(len(lengths), DEGREES[method] + 1, y.size)),
        event_times=crossings[: len(events)],
        event_states=[each.reshape(-1, y.size) for each in crossings[len(events) :]],
        status=status,
        counts=(int(counts[1]), int(counts[2]), int(counts[3])),
        slopes=slopes_along(stops, rate, t, y, asked, status >= 0),
    )


def _odeint(rate: Any, slopes: Any = None, *, t: Any, **options: Any) -> list[Any]:
    noting = _Noting(rate)
    states, report = scipy.integrate.odeint(
        noting, t=t, Dfun=slopes, tfirst=True, full_output=True, **options
    )
    text = report["message"]
    code = ODEINT_MESSAGES.index(text) if text in ODEINT_MESSAGES else len(ODEINT_MESSAGES) - 1
    return [
        states,
        noting.stops(t[0], t[-1] if code < 2 else noting.furthest(t[0])),
        [report[name] for name in ODEINT_SIZES],
        [report[name] for name in ODEINT_COUNTS],
        [code, *[report[name] for name in ODEINT_TOTALS]],
    ]


@native
def _ask_odeint(functions: Any, y0: Any, **options: Any) -> Any:
    callbacks, dtypes = [(f, 0.0, y0) for f in functions], [float, float, float, np.intc, int]
    return consult(_odeint, callbacks, dtypes, y0=y0, **options)


@implements(scipy.integrate.odeint, staged=True)
def odeint(
    func: Any,
    y0: Any,
    t: Any,
    args: Any = (),
    Dfun: Any = None,
    col_deriv: Any = 0,
    full_output: Any = 0,
    *,
    rtol: Any = None,
    atol: Any = None,
    hmax: Any = 0.0,
    tfirst: bool = False,
    **options: Any,
) -> Any:
    start, times = np.array(y0, float, ndmin=1), np.array(t, float)
    if start.ndim != 1:
        raise ValueError("Initial condition y0 must be one-dimensional.")
    if not isinstance(args, tuple):
        raise TypeError("Extra arguments must be in a tuple.")

    def call(function: Any, t: Any, y: Any) -> Any:
        found = function(float(t), y, *args) if tfirst else function(y, float(t), *args)
        return np.array(found, float)

    def rate(t: Any, y: Any) -> Any:
        found = call(func, t, y)
        if found.size != y.size or found.ndim > 1:
            raise RuntimeError("The array returned by func must be a vector of the size of y0.")
        return found.reshape(y.shape)

    functions = (rate,) if Dfun is None else (rate, lambda t, y: call(Dfun, t, y))
    rtol, atol = [np.asarray(1.49012e-8 if x is None else x) for x in (rtol, atol)]
    states, stops, sizes, counts, totals = _ask_odeint(
        functions, start, t=times, col_deriv=col_deriv, rtol=rtol, atol=atol, hmax=hmax, **options
    )
    states, longest = states.reshape(len(times), start.size), float(hmax) if hmax else np.inf
    asked = SimpleNamespace(rtol=rtol, atol=atol, max_step=longest, last=states[-1].copy())
    slopes = slopes_along(stops, rate, times[0], start, asked, totals[0] < 2)
    states = np.ascontiguousarray(with_slopes(states.T, times, slopes).T)
    if not full_output:
        return states
    report: dict[str, Any] = {"message": ODEINT_MESSAGES[totals[0]]}
    for names, table in (ODEINT_SIZES, sizes), (ODEINT_COUNTS, counts):
        report.update(zip(names, table.reshape(len(names), len(times) - 1), strict=True))
    report.update({name: int(totals[1 + k]) for k, name in enumerate(ODEINT_TOTALS)})
    return states, report
