"""The sampler moves in a space without bounds. This is the map from there to the parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
FARTHEST_BOUND = 1e12  # times the parameter, which is then left with four digits


class OnBoundError(ArithmeticError):
    """A position is so far out that its parameters round to a bound, or overflow."""


class Space:
    """A parameter with one bound is `exp` of its position away from it. One with two bounds is
    `expit` of its position of the way between them."""

    def __init__(self, low: Array, high: Array) -> None:
        has_low, has_high = np.isfinite(low), np.isfinite(high)
        self.low, self.high = low, high
        self.halves = np.flatnonzero(has_low != has_high)
        self.edges = np.where(has_low, low, high)[self.halves]
        self.signs = np.where(has_low, 1.0, -1.0)[self.halves]
        self.boxes = np.flatnonzero(has_low & has_high)
        self.floors, self.ceilings = low[self.boxes], high[self.boxes]

    def constrain(self, z: Array) -> tuple[Array, Any]:
        """The parameters at positions along the last axis, and the log of the Jacobian."""
        x, log_jacobian = z.copy(), 0.0
        if len(self.halves):
            logs = z[..., self.halves]
            x[..., self.halves] = self.edges + self.signs * np.exp(logs)
            log_jacobian += np.sum(logs, axis=-1)
        if len(self.boxes):
            # Measuring from the nearer bound keeps every digit beside either one.
            logits, widths = z[..., self.boxes], self.ceilings - self.floors
            log_odds = np.where(logits < 0, logits, -logits)  # abs would have no slope at 0
            odds = np.exp(log_odds)
            gaps = widths * (odds / (1 + odds))
            x[..., self.boxes] = np.where(logits < 0, self.floors + gaps, self.ceilings - gaps)
            log_jacobian += np.sum(np.log(widths) + log_odds - 2 * np.log1p(odds), axis=-1)
        return x, log_jacobian

    def require_inside(self, x: Array) -> None:
        if not np.all((self.low < x) & (x < self.high)):
            raise OnBoundError

    def position_of(self, start: Array, label: Callable[[int], str]) -> Array:
        """The inverse of `constrain`. `label` names an element, for an error."""
        for k in np.flatnonzero(~np.isfinite(start))[:1]:
            raise ValueError(f"{label(k)} starts at {start[k]}, and must be finite")
        room = np.minimum(start - self.low, self.high - start)
        for k in np.flatnonzero(room <= 0)[:1]:
            raise ValueError(
                f"{label(k)} starts at {start[k]}, which is {'outside' if room[k] else 'on'} its "
                f"bounds ({self.low[k]}, {self.high[k]}). Start strictly between them."
            )
        is_lost = np.isfinite(room) & (room / FARTHEST_BOUND > np.maximum(abs(start), 1))
        for k in np.flatnonzero(is_lost)[:1]:
            raise ValueError(
                f"the bounds ({self.low[k]}, {self.high[k]}) are so far from {label(k)}, "
                f"{start[k]}, that its digits would be lost. Write None for no limit."
            )
        z, boxed = start.copy(), start[self.boxes]
        z[self.halves] = np.log(room[self.halves])
        z[self.boxes] = np.log(boxed - self.floors) - np.log(self.ceilings - boxed)
        return z
