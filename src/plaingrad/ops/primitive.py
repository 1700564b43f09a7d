"""What a primitive declares so that it can be differentiated."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from plaingrad.ir import ArrayType, Op, Value, as_value, current

# None is a symbolic zero.
Tangent: TypeAlias = Value | None
# In a transpose rule, a linear operand has no value: only its type is given.
Given: TypeAlias = Value | ArrayType


class Primitive(Op):
    # Whether a floating-point result has a slope in the floating-point operands.
    is_smooth = True

    def __call__(self, *operands: Any, **attrs: Any) -> Value:
        (result,) = current().emit(self, [as_value(operand) for operand in operands], attrs)
        return result

    def jvp(
        self, out: Value, operands: Sequence[Value], tangents: Sequence[Tangent], **attrs: Any
    ) -> Tangent:
        """The tangent of `out`. By default the op is taken to be linear in its first operand."""
        return self(tangents[0], *operands[1:], **attrs)

    def tangents(
        self,
        outs: Sequence[Value],
        operands: Sequence[Value],
        tangents: Sequence[Tangent],
        **attrs: Any,
    ) -> Sequence[Tangent]:
        """What a primitive with several results overrides in place of `jvp`."""
        return [self.jvp(outs[0], operands, tangents, **attrs)]

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        """The cotangents of the leading operands. Only ops that `jvp` emits need this.

        It is the adjoint under `Re vdot`, so a complex factor is conjugated.
        """
        raise NotImplementedError(f"{self} is not linear")

    def cotangents(self, seeds: Sequence[Value], *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        """What a linear primitive with several results overrides in place of `transpose`."""
        return self.transpose(seeds[0], *operands, **attrs)
