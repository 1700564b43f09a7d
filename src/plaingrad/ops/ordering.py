"""The order that sorts. It is only indices, so the derivative of a sort is that of a gather."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from plaingrad.ir import INT64, ArrayType, Type, Value
from plaingrad.ops.foreign import Foreign


class Order(Foreign):
    """`order[rule](*keys)` gives `rule(*keys)`: an index along the last axis for each element.

    Where the order is the algorithm's own, as among ties, the rule asks NumPy for it.
    """

    is_smooth = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [ArrayType(INT64, operands[0].shape)]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return [attrs["rule"](*operands)]


order = Order("order")
