"""Refuses a rate that jumps at a place that moves with what is differentiated.

The sensitivity equations lack the term for that. Such a jump needs a decision on an active value
(`library/decisions.py`), so we follow the solution and close in on each change of those. It is
harmless if the rate is continuous there, or if only a jump at a constant time brought it about.

A *point* is a vector of the time and the state. `look(point, asked)` gives what `watched` does.
All that changes is in arrays, so that each loop is staged only once.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad.library.implicit import require_no_jump
from plaingrad.library.probing import watched
from plaingrad.library.registry import interpreted

LOOKS = 4  # in each step
MOST_CHANGES = 1000  # between two looks
FEWEST_HALVINGS, MOST_HALVINGS = 10, 60
SMALLEST_JUMP = 1e-6  # as a share of the rate nearby
LAST = 2**31  # No decision has so high a number.

CAUSE = (
    "the rate of this ODE jumps at a time or a state that depends on what is differentiated, and "
    "the derivative would lack the effect of moving the jump"
)
ADVICE = (
    "End the integration there, with t_span or a terminal event, and start another. Give each "
    "part a rate without the test. If the jump does not move, test pg.stop_gradient(x) and not x."
)


@interpreted
def require_fixed_jumps(rate: Any, steps: Any, source: Any, start_moves: Any) -> None:
    """`steps` are constants. The state counts as active if `source` is."""
    starts, lengths, terms = steps
    span = np.sort(np.array([starts[0], starts[-1] + lengths[-1]]))

    def look(point: Any, asked: Any = LAST) -> Any:
        time = np.minimum(np.maximum(point[0].real, span[0]), span[1])
        return watched(lambda y, t: rate(t, y + 0 * source), point[1:], time, asked=asked)

    point, last = np.zeros((2, 1 + terms.shape[2]), terms.dtype)
    last_rate, last_mark = np.zeros_like(point[1:]), np.zeros((), np.uint64)
    tallest = np.zeros(last_rate.shape)
    for count in range(LOOKS * len(starts) + 1):
        if count % LOOKS and last_mark == 0:  # The rate takes no decisions here.
            continue
        k = min(count // LOOKS, len(starts) - 1)
        # To set out from a jump, as friction does from rest, is not to cross it.
        share = max(count / LOOKS - k, 0.0 if count or start_moves else 1e-9)
        point[0], point[1:] = starts[k] + share * lengths[k], terms[k, -1]
        for power in range(terms.shape[1] - 2, -1, -1):
            point[1:] = point[1:] * share + terms[k, power]
        slope, mark, _, may_decide = look(point)
        if not may_decide:
            break
        nearby = np.maximum(abs(slope), abs(last_rate))
        tallest[:] = np.fmax(tallest, nearby)
        # A state that slides along a jump may stay just short of it, against what its rate says.
        push = (point[0] - last[0]) * slope
        is_steady = abs(slope - last_rate) < 0.1 * nearby
        is_held = np.any(is_steady & (abs(point[1:] - last[1:] - push) > 0.5 * abs(push)))
        if count and (mark != last_mark or (is_held and mark != 0)):
            end = point.copy()
            if mark == last_mark:
                end[1:] = last[1:] + LOOKS * push
            least = SMALLEST_JUMP * nearby + 1e-13 * tallest
            _search(look, last, end, last_rate, last_mark, mark, least, span[1] - span[0])
        last[:], last_rate[:], last_mark[()] = point, slope, mark


@interpreted
def _search(
    look: Any, start: Any, end: Any, rate: Any, first: Any, final: Any, least: Any, duration: Any
) -> None:
    """Goes through the changes on a straight line, until the mark is `final`."""
    ends, rates, marks = np.stack((start, start)), np.stack((rate, rate)), np.full(2, first)
    for _ in range(MOST_CHANGES):
        ends[0], rates[0], marks[0] = ends[1], rates[1], marks[1]
        trial, is_steep = end.copy(), np.array(False)
        for halvings in range(MOST_HALVINGS):
            slope, mark, _, _ = look(trial)
            side = int(mark != marks[0])
            ends[side], rates[side], marks[side] = trial, slope, mark
            if not (halvings or side):
                return
            is_steep[()] = np.any(abs(rates[1] - rates[0]) > least)
            if halvings >= FEWEST_HALVINGS and not is_steep:
                break
            trial[:] = ends[0] + (ends[1] - ends[0]) / 2
        if is_steep:
            require_no_jump(not _is_moving_jump(look, ends, least, duration), CAUSE, ADVICE)
        if marks[1] == final:
            return


@interpreted
def _is_moving_jump(look: Any, ends: Any, least: Any, duration: Any) -> Any:
    """The ends are as close as can be. We cross first in the state, and then in time."""
    corner = ends[1].copy()
    corner[0] = ends[0, 0]
    corners, is_moving = np.stack((ends[0], corner, ends[1])), np.array(False)
    for in_time in range(2):
        before, after = corners[in_time], corners[in_time + 1]
        rates, _, marks = _across(look, before, after, 1000 * (after - before), LAST)
        jumps = abs(rates[2] - rates[1]) > least + _beside(rates) / 4
        if marks[1] != marks[2] and jumps.any():
            is_moving[()] |= not in_time or _crosses_smoothly(look, before, after, duration)
    return is_moving[()]


@interpreted
def _crosses_smoothly(look: Any, before: Any, after: Any, duration: Any) -> Any:
    """Whether the first decision that differs has a level that is continuous in time. If not, it
    only follows from an earlier decision on constants."""
    reach, asked = np.zeros_like(before), np.array(0)
    reach[0] = np.sign(after[0] - before[0]) * 1e-6 * duration + 4 * (after[0] - before[0])
    passes = np.array(False)
    # Each trip but the last finds one bit of that decision's number.
    for bit in range(30, -2, -1):
        more = 1 << max(bit, 0)
        _, levels, marks = _across(look, before, after, reach, asked + more - 1)
        asked[()] += more * (marks[1] == marks[2])
        passes[()] = 0 < _beside(levels) >= abs(levels[2] - levels[1])
    return passes[()]


@interpreted
def _across(look: Any, before: Any, after: Any, reach: Any, asked: Any) -> Any:
    """The rates, levels and marks at two points, and `reach` beyond each."""
    points = np.stack((before - reach, before, after, after + reach))
    rates, levels, marks = np.zeros_like(points[:, 1:]), np.zeros(4), np.zeros(4, np.uint64)
    for k in range(4):
        rates[k], marks[k], levels[k], _ = look(points[k], asked)
    return rates, levels, marks


@interpreted
def _beside(found: Any) -> Any:
    """How much what `_across` found changes on the two sides."""
    return abs(found[1] - found[0]) + abs(found[3] - found[2])
