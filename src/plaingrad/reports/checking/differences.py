"""The slope of a function along a line, by finite differences, with a bound on its error.

Each side of the point is measured by itself, which serves for kinks and for edges of the domain. A
side climbs a ladder of steps. Three neighbouring steps give an estimate, and those around it give
its error, whether of truncation or of rounding. Estimates that agree form a regime, and the best of
them speaks for it. No step is chosen for agreeing with the gradient that is to be checked.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

RATIO = 3.1  # of neighbouring steps: no power of two, whose rounding errors would line up
WINDOW = 6  # the steps that one estimate and its error take, of which it starts at the third
SAFETY = 8
NOISIEST = 1000  # roundings, that a value may be off by and still be called noise
# Structure that is this much finer than the point, and this much smaller than the function, is
# taken for rounding: single precision may hide inside a function of doubles.
MICROSCOPIC, FAINT = 1e-6, 1e-5


class Estimate(NamedTuple):
    slope: float
    error: float
    step: float = 0.0
    reach: float = 0.0  # the longest step that agrees with it

    def meets(self, other: Estimate) -> bool:
        return abs(self.slope - other.slope) <= 2 * (self.error + other.error)


@dataclass
class Side:
    regimes: list[Estimate]  # those that may be the slope, from the finest
    doubtful: list[Estimate]  # finer still, and taken for rounding
    jump: float


@dataclass
class Line:
    """A step of 1 moves each entry by about its own size, and a positive one away from zero."""

    function: Callable[[float], float]  # NaN where it is not defined
    value: float
    epsilon: float
    rounding: float  # the least error that a value has
    unit: float  # the step that moves an entry by 1
    is_at_zero: bool
    _changes: dict[float, float] = field(default_factory=dict)

    def change(self, step: float) -> float:
        if step not in self._changes:
            found = self.function(step) - self.value
            self._changes[step] = found if math.isfinite(found) else math.nan
        return self._changes[step]

    @property
    def swing(self) -> float:
        """The largest change seen so far."""
        return max((abs(x) for x in self._changes.values() if x == x), default=0.0)

    def glance(self) -> Estimate:
        """From six values, which is enough for a smooth and well-scaled function."""
        step = 0.2 * self.epsilon**0.25
        away, towards = (self._extrapolated(x) for x in (step, -step))
        return Estimate((away + towards) / 2, abs(away - towards) + SAFETY * self.rounding / step)

    def side(self, sign: int, goal: float) -> Side:
        """`goal` is an error that is small enough."""
        regimes: list[Estimate] = []
        steps = list(self._ladder(sign, goal))
        for k in range(len(steps) - WINDOW + 1):
            if found := self._estimate(steps[k : k + WINDOW]):
                if regimes and found.meets(regimes[-1]):
                    found = min(found, regimes.pop(), key=lambda x: x.error)
                regimes.append(found._replace(reach=abs(steps[k + WINDOW - 1])))
        doubtful = []
        while len(regimes) > 1 and self._is_faint(*regimes[:2]) and self._is_tiny(regimes[0]):
            doubtful.append(regimes.pop(0))
        count = 1
        while count < len(regimes) and self._is_faint(*regimes[count - 1 : count + 1]):
            count += 1
        return Side(regimes[:count], doubtful, self._jump(steps))

    def _ladder(self, sign: int, goal: float) -> Iterator[float]:
        """No step changes the sign of an entry, which might keep a loop from ever ending."""
        is_free = sign > 0 or self.is_at_zero
        step, top = 1e-24 if self.is_at_zero else 2 * self.epsilon, max(1.0, self.unit)
        while step <= (top if is_free else 0.5):
            yield sign * step
            step *= RATIO
        # A function that is large beside its changes needs longer steps still.
        while is_free and step <= 1e3 * top and 0 < goal * step < 300 * self.rounding:
            yield sign * step
            step *= RATIO

    def _extrapolated(self, step: float) -> float:
        return _at_zero([self.change(x) / x for x in (step, step * RATIO, step * RATIO**2)])

    def _estimate(self, steps: list[float]) -> Estimate | None:
        """None where the secants do not settle, as when the steps stride over a wave."""
        changes = list(map(self.change, steps))
        secants = [change / step for change, step in zip(changes, steps, strict=True)]
        if not all(map(math.isfinite, secants)):
            return None
        slopes = [_at_zero(secants[k : k + 3]) for k in range(WINDOW - 2)]
        misfit = max(abs((a - b) * x) for (a, b), x in zip(pairwise(slopes), steps, strict=False))
        step, largest = abs(steps[2]), max(map(abs, changes))
        rounding = self.rounding + self.epsilon * abs(changes[2])
        if not largest and not 0 < abs(self.value) < self.epsilon:
            # As in log(1 + exp(-40)), numbers near 1 may have swallowed the change.
            rounding = max(rounding, self.epsilon)
        bends = [b - a for a, b in pairwise(secants)]
        converges = all(a and b / a > 1.3 for a, b in pairwise(bends))
        if not converges and misfit > NOISIEST * rounding + 0.01 * max(map(abs, changes[:3])):
            return None
        # Where only rounding shows, a long step may have missed a wave of an ordinary length.
        span = min(step, self.unit) if largest <= SAFETY * rounding else step
        return Estimate(slopes[2], SAFETY * (misfit + rounding) / span, step)

    def _is_faint(self, fine: Estimate, coarse: Estimate) -> bool:
        """Whether rounding could be all that parts them."""
        size = abs(fine.slope - coarse.slope) * fine.reach
        usual = max(abs(self.value), abs(coarse.slope))
        return size <= max(FAINT * usual, NOISIEST * self.epsilon * self.swing)

    def _is_tiny(self, regime: Estimate) -> bool:
        return regime.reach <= MICROSCOPIC * (min(1.0, self.unit) if regime.slope else 1.0)

    def _jump(self, steps: list[float]) -> float:
        """The change that does not shrink with the step, if rounding cannot explain it."""
        first, *others = map(self.change, steps[2:6])
        nearby = [abs(x) for x in map(self.change, steps) if x == x]
        least = max(100 * self.rounding, FAINT * max(abs(self.value), *nearby, 0.0))
        is_level = all(abs(x - first) <= 0.05 * abs(first) for x in others)
        return first if is_level and abs(first) > least else 0.0


def _at_zero(secants: list[float]) -> float:
    """Richardson's extrapolation from three steps."""
    near, far = ((RATIO * a - b) / (RATIO - 1) for a, b in pairwise(secants))
    return (RATIO**2 * near - far) / (RATIO**2 - 1)
