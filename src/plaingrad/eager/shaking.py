"""One direction that is pushed along a tape while the tape grows, for a solver to steer by."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.eager.duals import Dual, Level, Sweep, Tangent, to_datum
from plaingrad.errors import NotDifferentiableError
from plaingrad.library.derivatives import Values, unevenness


class Shaker:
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
