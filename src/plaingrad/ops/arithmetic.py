"""Arithmetic, comparison, selection and conversion."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from plaingrad.ir import BOOL, ArrayType, DType, Operand, Value, complex_dtype, real_dtype
from plaingrad.ops.elementwise import Elementwise, elementwise, linear, predicate
from plaingrad.ops.primitive import Given, Tangent

ANY, NUMBER, ORDERED = "biufc", "iufc", "biuf"
PAIRS = [(1.5, -0.75), (0.5 - 1j, 2 + 0.25j)]
SINGLES = [(-0.75,), (0.5 - 1j,)]
Partials = tuple["Operand | None", ...]

equal = predicate("equal", np.equal, ANY)
less = predicate("less", np.less, ORDERED)
less_equal = predicate("less_equal", np.less_equal, ORDERED)

# On booleans these are the logical operations. Shifts are by less than the width.
bitwise_and = Elementwise("bitwise_and", np.bitwise_and, "biu")
bitwise_or = Elementwise("bitwise_or", np.bitwise_or, "biu")
bitwise_xor = Elementwise("bitwise_xor", np.bitwise_xor, "biu")
invert = Elementwise("invert", np.invert, "biu")
left_shift = Elementwise("left_shift", np.left_shift, "iu")
right_shift = Elementwise("right_shift", np.right_shift, "iu")

# As in NumPy, these round down, and give 0 for a zero divisor.
floor_divide = Elementwise("floor_divide", np.floor_divide, "iu", cost=10)
remainder = Elementwise("remainder", np.remainder, "iu", cost=10)

floor = Elementwise("floor", np.floor, "f")
ceil = Elementwise("ceil", np.ceil, "f")
trunc = Elementwise("trunc", np.trunc, "f")
rint = Elementwise("rint", np.rint, "f")
stop_gradient = Elementwise("stop_gradient", lambda x: x, "fc", cost=0)
bitcast = Elementwise("bitcast", lambda x, dtype: np.asarray(x).view(dtype), "iuf", cost=0)


def _product_overflows(x: Any, y: Any) -> bool:
    return not -(2**63) <= int(x) * int(y) < 2**63


product_overflows = predicate("product_overflows", _product_overflows, "i")


def is_nan(x: Value) -> Value:
    return ~equal(x, x)


@linear(np.add, NUMBER, samples=PAIRS)
def add(cotangent: Value, x: Given, y: Given) -> Partials:
    return cotangent, cotangent


@linear(np.subtract, NUMBER, samples=PAIRS)
def subtract(cotangent: Value, x: Given, y: Given) -> Partials:
    return cotangent, -cotangent


@linear(np.negative, NUMBER, samples=SINGLES)
def negative(cotangent: Value, x: Given) -> Partials:
    return (-cotangent,)


@elementwise(np.multiply, NUMBER, samples=PAIRS)
def multiply(x: Value, y: Value, *, out: Value) -> Partials:
    return y, x


@elementwise(np.divide, "fc", cost=5, samples=PAIRS)
def divide(x: Value, y: Value, *, out: Value) -> Partials:
    # Reusing the quotient avoids y * y, which overflows first.
    inverse = 1 / y
    return inverse, -scale(out, inverse)


def _scale_adjoint(cotangent: Value, x: Given, y: Given) -> Partials:
    if isinstance(y, Value):
        return (scale(cotangent, conjugate(y)),)
    assert isinstance(x, Value)
    return None, scale(cotangent, conjugate(x))


@elementwise(
    lambda x, y: np.where((x == 0) | (y == 0), 0, x * y),
    "fc",
    adjoint=_scale_adjoint,
    samples=PAIRS,
)
def scale(x: Value, y: Value, *, out: Value) -> Partials:
    """The product of the chain rule, in which zero wins: over infinity and NaN too."""
    return y, x


def _fused(x: Any, y: Any, z: Any) -> Any:
    rough = x * y + z
    if not np.isfinite([x, y, z]).all():
        return z if np.isfinite([x, y]).all() else rough
    exact = Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z))
    try:
        return float(exact) if exact else rough * (x * y == -z)
    except OverflowError:
        return np.inf if exact > 0 else -np.inf


fma = Elementwise("fma", np.vectorize(_fused, otypes="d"), "f")


@elementwise(np.absolute, "iufc", result=real_dtype, samples=SINGLES)
def absolute(x: Value, *, out: Value) -> Partials:
    if x.dtype.kind == "f":
        return (where(equal(x, 0), x, copysign(1, stop_gradient(x))),)
    radius = where(equal(out, 0), 1, out)
    return (make_complex(real(x) / radius, -imag(x) / radius),)


@elementwise(np.copysign, "f", samples=[(1.5, -0.75), (-2.0, -1.0)])
def copysign(x: Value, y: Value, *, out: Value) -> Partials:
    flipped = copysign(1, stop_gradient(x)) * copysign(1, stop_gradient(y))
    return where(equal(x, 0), 0, flipped), None


@elementwise(np.fmod, "f", cost=30, libm="fmod", samples=[(5.5, 2.0), (-5.5, 2.0)])
def fmod(x: Value, y: Value, *, out: Value) -> Partials:
    return 1, -rint((x - out) / y)


def _shares(x: Value, y: Value, out: Value) -> Partials:
    """A tie is shared equally."""
    x_wins, y_wins = (convert(equal(z, out) | is_nan(z), dtype=out.dtype) for z in (x, y))
    return x_wins - 0.5 * x_wins * y_wins, y_wins - 0.5 * x_wins * y_wins


@elementwise(np.maximum, ORDERED, samples=[(1.5, -0.75), (1.0, 2.0)])
def maximum(x: Value, y: Value, *, out: Value) -> Partials:
    return _shares(x, y, out)


@elementwise(np.minimum, ORDERED, samples=[(1.5, -0.75), (1.0, 2.0)])
def minimum(x: Value, y: Value, *, out: Value) -> Partials:
    return _shares(x, y, out)


class Where(Elementwise):
    def lift(self, operands: Sequence[Any]) -> Sequence[Value]:
        return [*super().lift(operands[:1]), *super().lift(operands[1:])]

    def data(self, operands: Sequence[Value]) -> Sequence[Value]:
        assert operands[0].dtype == BOOL
        return operands[1:]

    def linear_operands(
        self, operands: Sequence[Value], tangents: Sequence[Tangent]
    ) -> Sequence[Operand]:
        return [operands[0], *super().linear_operands(operands[1:], tangents[1:])]


def _where_adjoint(cotangent: Value, condition: Value, x: Given, y: Given) -> Partials:
    return None, where(condition, cotangent, 0), where(condition, 0, cotangent)


where = Where("where", np.where, ANY, adjoint=_where_adjoint)


def _convert(x: Any, dtype: DType) -> Any:
    return np.asarray(x).astype(dtype)


@linear(_convert, ANY)
def convert(cotangent: Value, x: ArrayType) -> Partials:
    """Between any dtypes, except from complex to real: `real` does that."""
    return (convert(cotangent if x.dtype.kind == "c" else real(cotangent), dtype=x.dtype),)


@linear(np.real, ANY, result=real_dtype, cost=0, samples=SINGLES)
def real(cotangent: Value, x: ArrayType) -> Partials:
    return (convert(cotangent, dtype=x.dtype),)


@linear(np.imag, "c", result=real_dtype, cost=0, samples=SINGLES)
def imag(cotangent: Value, x: Given) -> Partials:
    return (make_complex(0, cotangent),)


@linear(np.conjugate, NUMBER, samples=SINGLES)
def conjugate(cotangent: Value, x: Given) -> Partials:
    return (conjugate(cotangent),)


def _make_complex(x: Any, y: Any) -> Any:
    z = np.empty(np.broadcast(x, y).shape, complex_dtype(x.dtype))
    z.real, z.imag = x, y
    return z


@linear(_make_complex, "f", result=complex_dtype, cost=0, samples=PAIRS)
def make_complex(cotangent: Value, x: Given, y: Given) -> Partials:
    return real(cotangent), imag(cotangent)
