"""What an integrator learns of the derivatives around it, through `shake` and `watch`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.eager.recording.duals import (
    Dual,
    Level,
    Sweep,
    Tangent,
    next_moment,
    to_datum,
    to_value,
)
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import Op, Value
from plaingrad.library.decisions import empty_tally, is_decision, tallied
from plaingrad.library.derivatives import Values, unevenness


class Shaker:
    """One direction that is pushed along a tape while the tape grows, for a solver to steer by."""

    def __init__(self, level: Level, variables: Values) -> None:
        self._level, self._done = level, 0
        self._sweep: Sweep = {
            x.tangent: to_datum(unevenness(ir.Const(x.data), k))
            for k, x in enumerate(variables)
            if type(x) is Dual
        }

    @np.errstate(all="ignore")
    def catch_up(self, fills_gaps: bool) -> None:
        """A step that has no forward rule may be given a direction of its own. Not inside a
        solver's callback, where that would be noise."""
        steps = self._level.steps[self._done :]
        self._done += len(steps)
        for step in steps:
            try:
                step.push(self._sweep)
            except NotDifferentiableError:
                for k, x in enumerate(step.ends()[1] if fills_gaps else ()):
                    if type(x) is Tangent:
                        self._sweep[x] = to_datum(unevenness(ops.zeros(x.type), k))

    def tangent_of(self, x: Any) -> Any:
        while type(x) is Dual and x.level is not self._level:
            x = x.primal
        found = self._sweep.get(x.tangent, 0) if type(x) is Dual else 0
        return found.data if type(found) is Dual else found


class Watch:
    """Tallies the decisions that are taken on the values of the derivatives around it."""

    def __init__(self, asked: Value) -> None:
        self._asked, self._born, self.tally = asked, next_moment(), empty_tally()

    def note(self, op: Op, operands: Sequence[Any], outs: Sequence[Any]) -> None:
        if is_decision(op, outs) and any(map(self._is_active, operands)):
            out, *constants = [to_value(x.data) for x in (outs[0], *operands)]
            self.tally = tallied(self.tally, self._asked, op, out, constants)

    def _is_active(self, x: Any) -> bool:
        return type(x) is Dual and (x.level.born < self._born or self._is_active(x.primal))
