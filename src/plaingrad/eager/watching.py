"""Tallies the decisions that are taken on the values of the derivatives around it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from plaingrad.eager.duals import Dual, next_moment, to_value
from plaingrad.ir import Op, Value
from plaingrad.library.decisions import empty_tally, is_decision, tallied


class Watch:
    def __init__(self, asked: Value) -> None:
        self._asked, self._born, self.tally = asked, next_moment(), empty_tally()

    def note(self, op: Op, operands: Sequence[Any], outs: Sequence[Any]) -> None:
        if is_decision(op, outs) and any(map(self._is_active, operands)):
            out, *constants = [to_value(x.data) for x in (outs[0], *operands)]
            self.tally = tallied(self.tally, self._asked, op, out, constants)

    def _is_active(self, x: Any) -> bool:
        return type(x) is Dual and (x.level.born < self._born or self._is_active(x.primal))
