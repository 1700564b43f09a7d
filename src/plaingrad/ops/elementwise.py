"""How elementwise primitives are declared. Operands share one dtype, and one shape or none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, ClassVar

from plaingrad.ir import (
    BOOL,
    INT64,
    ArrayType,
    DType,
    Op,
    Operand,
    Shape,
    Type,
    Value,
    const,
    current,
)
from plaingrad.ops.primitive import Primitive, Tangent

Rule = Callable[..., Any]


class Elementwise(Primitive):
    """
    kinds:    the dtype kinds that it takes.
    result:   the dtype of the result, from that of the operands.
    partials: gives one derivative for each operand: a value, a number, or None for zero. Where
              complex operands give a real result, the tangent is `Re(partial * tangent)`.
    adjoint:  for a linear op, gives the cotangents of its operands.
    cost:     rough cycles for each element, to choose between keeping and recomputing.
    libm:     the C function that computes it for real operands, where we have none of our own.
              A dotted name is that of a function of doubles that a Cython module exports.
    samples:  operands at which the tests hold the partials against finite differences.
    """

    # For every such op on arrays. Each also gets the op.
    array_rewrites: ClassVar[list[Callable[..., Value | None]]] = []

    def __init__(
        self,
        name: str,
        meaning: Rule,
        kinds: str,
        *,
        result: Callable[..., DType] = lambda dtype: dtype,
        partials: Rule | None = None,
        adjoint: Rule | None = None,
        cost: int = 1,
        libm: str | None = None,
        samples: Sequence[tuple[complex, ...]] = (),
    ) -> None:
        super().__init__(name)
        self.meaning, self.kinds, self.result = meaning, kinds, result
        self.partials, self.adjoint = partials, adjoint
        self.is_smooth = bool(partials or adjoint)
        self.cost, self.libm, self.samples = cost, libm, samples
        self.rewrites.append(self._try_array_rewrites)

    def _try_array_rewrites(self, *operands: Value, **attrs: Any) -> Value | None:
        for rule in self.array_rewrites if shared_shape(operands) else ():
            if (simpler := rule(self, *operands, **attrs)) is not None:
                return simpler
        return None

    def __call__(self, *operands: Operand, **attrs: Any) -> Value:
        return current().emit(self, self.lift(operands), attrs)[0]

    def lift(self, operands: Sequence[Operand]) -> Sequence[Value]:
        """Plain numbers take the dtype of the values beside them."""
        for operand in operands:
            if isinstance(operand, Value):
                dtype = operand.dtype
                break
        else:
            dtype = INT64 if all(type(x) is int for x in operands) else const(operands[0]).dtype
        return [x if isinstance(x, Value) else const(x, dtype) for x in operands]

    def data(self, operands: Sequence[Value]) -> Sequence[Value]:
        """The operands that must share a dtype."""
        return operands

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        data, shape = self.data(operands), shared_shape(operands)
        dtype = data[0].dtype
        for operand in data:
            assert operand.dtype == dtype, f"{self} of {dtype} and {operand.dtype}"
        assert dtype.kind in self.kinds, f"{self} of {dtype}"
        dtype = attrs["dtype"] if attrs else self.result(dtype)
        is_alike = dtype is data[0].dtype and shape == data[0].shape
        return [data[0].type if is_alike else ArrayType(dtype, shape)]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return self.meaning(*operands, **attrs)

    def jvp(
        self, out: Value, operands: Sequence[Value], tangents: Sequence[Tangent], **attrs: Any
    ) -> Tangent:
        if not self.partials:
            return self(*self.linear_operands(operands, tangents), **attrs)
        terms = [
            Op.named["scale"](tangent, partial)
            for tangent, partial in zip(tangents, self.partials(*operands, out=out), strict=True)
            if tangent is not None and partial is not None
        ]
        if not terms:
            return None
        total = reduce(Value.__add__, terms)
        return total if total.dtype == out.dtype else Op.named["real"](total)

    def linear_operands(
        self, operands: Sequence[Value], tangents: Sequence[Tangent]
    ) -> Sequence[Operand]:
        return [0 if tangent is None else tangent for tangent in tangents]

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        if not self.adjoint:
            return super().transpose(cotangent, *operands, **attrs)
        cotangents: Sequence[Tangent] = self.adjoint(cotangent, *operands)
        return cotangents


def shared_shape(operands: Sequence[Value]) -> Shape:
    shape: Shape = ()
    for operand in operands:
        if operand.shape:
            assert not shape or operand.shape == shape, f"shapes {shape} and {operand.shape} meet"
            shape = operand.shape
    return shape


def elementwise(meaning: Rule, kinds: str, **options: Any) -> Callable[[Rule], Elementwise]:
    """Declare a smooth primitive by its partial derivatives."""
    return lambda rule: Elementwise(rule.__name__, meaning, kinds, partials=rule, **options)


def linear(meaning: Rule, kinds: str, **options: Any) -> Callable[[Rule], Elementwise]:
    """Declare a linear primitive by its transpose."""
    return lambda rule: Elementwise(rule.__name__, meaning, kinds, adjoint=rule, **options)


def predicate(name: str, meaning: Rule, kinds: str) -> Elementwise:
    return Elementwise(name, meaning, kinds, result=lambda _: BOOL)
