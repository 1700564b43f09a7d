"""Derivatives that are not known. They are an error only if a result turns out to need them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plaingrad import ir
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import ArrayType, Position, Type, Value
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.matrices import total
from plaingrad.ops.primitive import Tangent


class Reason(NamedTuple):
    cause: str
    advice: str
    position: Position | None


def reason(cause: str, advice: str = "") -> Reason:
    return Reason(cause, advice, ir.current().position)


class UnknownSlope(Foreign):
    """`unknown_slope[why, dtype](tangent, *shape)` is a linear map of which we know only that it
    takes zero to zero."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [ArrayType(attrs["dtype"], ir.as_shape(operands[1:]))]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        if np.any(operands[0]):
            raise NotDifferentiableError(*attrs["why"])
        return [np.zeros(operands[1:], attrs["dtype"])]

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        return [unknown_slope(cotangent, operands[0], attrs["why"])]


class Barrier(Foreign):
    """`barrier[why](x, cause)` is x, which depends on `cause` in a way that is not known."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[0].type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return operands[:1]

    def jvp(
        self, out: Value, operands: Sequence[Value], tangents: Sequence[Tangent], **attrs: Any
    ) -> Tangent:
        return total(*[unknown_slope(x, out, attrs["why"]) for x in tangents if x is not None])


UNKNOWN_SLOPE, barrier = UnknownSlope("unknown_slope"), Barrier("barrier")


def unknown_slope(tangent: Value, like: Value | ArrayType, why: Reason) -> Value:
    return UNKNOWN_SLOPE(tangent, *like.shape, why=why, dtype=like.dtype)


def slope_only_if(holds: Value, tangent: Value, why: Reason) -> Value:
    return ir.branch(holds, lambda: [tangent], lambda: [unknown_slope(tangent, tangent, why)])[0]
