"""The derivative of an ODE's solution: its sensitivity equations, solved to a tolerance.

The derivative of a Runge-Kutta step of constant length is that step for the sensitivity equations.
The solver's own steps may be far too long for those: at rest, the solution has no error at all. So
a second *path* cuts them up until the sensitivity along one uneven direction (`shaken`) is accurate
too. The solver's values then take their derivatives from that path.

A *scheme* has `step_from(y, t, h)`, which gives a function of the same three. That gives rows: the
`terms` of a polynomial in the share of the step, and estimates of the error for `excess_of`.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import scipy.integrate

from plaingrad.library.implicit import is_eager, slope_of, trusted_if
from plaingrad.library.probing import shaken, stop_gradient
from plaingrad.library.registry import Proxy, interpreted, native
from plaingrad.library.scipy.integrate.jumps import require_fixed_jumps
from plaingrad.library.scipy.integrate.rows import rows_like
from plaingrad.library.values import as_array

MOST_STEPS = 10**6
# One direction mixes strong parameters with weak ones, so it needs more digits than any one does.
LOOSEST, TIGHTEST = 1e-6, 1e-12


class Steps(NamedTuple):
    """Step k starts at `starts[k]`. `terms[k]` has a row for each power of the share of it."""

    starts: Any
    lengths: Any
    terms: Any


def _at(steps: Steps, times: Any, side: Any = "left") -> Any:
    way = np.sign(steps.lengths[0])
    k = np.searchsorted(way * steps.starts[1:], way * times, side)
    share, total = as_array((times - steps.starts[k]) / steps.lengths[k]), 0
    for power in reversed(range(steps.terms.shape[1])):
        total = total * share[..., None] + steps.terms[k, power]
    return as_array(total).T


def _with_slopes(values: Any, times: Any, slopes: Any) -> Any:
    """A solver's states at the times, a column each, with the derivatives of `slopes_of` a path."""
    if slopes is None:
        return values
    steps, is_sound = slopes
    ours = _at(Steps(*steps), as_array(times))
    return trusted_if(
        is_sound,
        stop_gradient(values) + slope_of(ours),
        ours,
        "an ODE solver did not reach the end of its interval, so its result has no derivative",
        "Look at its message: the solution may blow up, or need more steps or a stiff method.",
    )


class Solution(Proxy):
    python_type = scipy.integrate.OdeSolution

    def __init__(self, ts: Any, steps: Any, side: str, slopes: Any) -> None:
        self.ts, self.side, self._steps, self._slopes = ts, side, Steps(*steps), slopes

    @property
    def t_min(self) -> Any:
        return self.ts.min()

    @property
    def t_max(self) -> Any:
        return self.ts.max()

    def __call__(self, t: Any) -> Any:
        times = as_array(t)
        if times.ndim > 1:
            raise ValueError("`t` must be a float or a 1-D array.")
        return _with_slopes(_at(self._steps, times, self.side), times, self._slopes)


with_slopes, solution = native(_with_slopes), native(Solution)


@interpreted
def path_from(scheme: Any, t: Any, y: Any, asked: Any) -> Any:
    """All that changes is in arrays, so that the loops around it are staged only once."""
    rtol, atol, max_step = asked.rtol, asked.atol, stop_gradient(1.0 * asked.max_step)
    own = np.clip(rtol, TIGHTEST, LOOSEST)
    return SimpleNamespace(
        scheme=scheme,
        t=np.array(t, float),
        y=y.copy(),
        disturbance=shaken(lambda _: y, np.zeros(1), np.zeros(1))[1],
        rtol=stop_gradient(own),
        atol=stop_gradient(atol * np.minimum(own / np.maximum(rtol, TIGHTEST), 1) + 1e-150),
        max_step=max_step,
        step=np.array(max_step),
        tries=np.array(0),
        is_sound=np.array(True),
        starts=rows_like(0.0),
        lengths=rows_like(0.0),
        pieces=rows_like(y, scheme.terms),
    )


@interpreted
def _excess(path: Any, rows: Any, floor: Any) -> Any:
    scheme = path.scheme
    size = np.maximum(abs(rows[0]), abs(rows[: scheme.terms].sum(0)))
    return scheme.excess_of(rows[scheme.terms :] / (path.atol + path.rtol * (size + floor)))


@interpreted
def extend(path: Any, end: Any, checks_state: bool) -> None:
    """Takes the path to `end`, which is a constant. A time that is no further gets a step too."""
    scheme, goes_on = path.scheme, np.array(path.is_sound)
    while goes_on:
        t, longest = path.t[()], path.step[()]
        left = stop_gradient(end - t) or np.float64(1e-8 * max(1.0, abs(end)))
        parts = np.maximum(np.ceil(0.999 * abs(left) / longest), 1)
        h, tried = left / parts - slope_of(t), abs(left / parts)
        rows, moved = shaken(scheme.step_from(path.y, t, h), path.y, path.disturbance, t, h)
        plain = stop_gradient(rows)
        # A sensitivity that is zero but for rounding has no digits to get right.
        excess = _excess(path, moved, 1e-3 * abs(plain[0]))
        if checks_state:
            excess = np.maximum(excess, _excess(path, plain, 0.0))
        is_finite = np.isfinite(plain).all() & np.isfinite(excess)
        growth = 0.9 * (excess + 1e-12) ** -scheme.power if is_finite else np.float64(0)
        path.tries[()] += 1
        is_spent = path.tries > MOST_STEPS
        if (is_finite & (excess <= 1)) | (tried < 1e-14 * abs(t) + 1e-100) | is_spent:
            path.starts.append(t)
            path.lengths.append(h)
            path.pieces.append(rows[: scheme.terms])
            path.is_sound[()] = is_finite & ~is_spent
            goes_on[()] = path.is_sound & (parts > 1)
            path.t[()] = stop_gradient(t + h) if parts > 1 else end
            path.y[:] = rows[: scheme.terms].sum(0)
            path.disturbance[:] = moved[: scheme.terms].sum(0)
            # A step that was cut short at the end says nothing against longer ones.
            longer = max(tried * min(max(growth, 1.0), 10.0), 0.0 if parts > 1 else longest)
            path.step[()] = min(longer, path.max_step)
        else:
            path.step[()] = tried * max(growth, 0.1)


@interpreted
def slopes_of(path: Any, rate: Any, t: Any, y: Any, is_solved: Any) -> Any:
    """The path set out from `y` at `t`."""
    if not path.starts.count():  # The solver failed at its first step.
        path.starts.append(path.t)
        path.lengths.append(1.0)
        path.pieces.append(np.broadcast_to(path.y, (path.scheme.terms, path.y.size)))
    steps = path.starts.copy(), path.lengths.copy(), path.pieces.copy()
    is_sound = is_solved & path.is_sound[()]
    if is_sound:
        # Compiled code takes the whole path for active, even where its equation is constant.
        source = path.y if is_eager() else y + t
        start_moves = shaken(lambda _: np.float64(t), np.float64(0), np.float64(0))[1] != 0
        require_fixed_jumps(rate, [stop_gradient(x) for x in steps], source, start_moves)
    return steps, is_sound
