"""The sum that rounds only once. Compiled sums may be reordered, so Python works it out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from plaingrad.ir import FLOAT64, ArrayType, Type, Value
from plaingrad.ops.arrays import sum_over
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.primitive import Tangent


class ExactSum(Foreign):
    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        assert operands[0].dtype == FLOAT64 and len(operands[0].shape) == 1
        return [ArrayType(FLOAT64)]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return [math.fsum(operands[0].tolist())]

    def jvp(
        self, out: Value, operands: Sequence[Value], tangents: Sequence[Tangent], **attrs: Any
    ) -> Tangent:
        assert tangents[0] is not None
        return sum_over(tangents[0], [0])


EXACT_SUM = ExactSum("exact_sum")
