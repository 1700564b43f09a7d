"""The layout of floats, and the small steps that every routine is made of."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from plaingrad.codegen.routines.routine import Pair
from plaingrad.ir import FLOAT32, FLOAT64, DType, Operand, Value, const
from plaingrad.ops import absolute, bitcast, equal, fma, where

LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525412")
LN10 = Fraction("2.3025850929940456840179914546843642076011014886287729760")
PI = Fraction("3.1415926535897932384626433832795028841971693993751058210")


class Layout(NamedTuple):
    unsigned: DType
    fraction_bits: int
    bias: int

    @property
    def sign_bit(self) -> int:
        return 8 * self.unsigned.itemsize - 1

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def rounder(self) -> float:
        """Adding this rounds to an integer, and leaves that integer in the low bits of the sum."""
        return 1.5 * 2.0**self.fraction_bits


_LAYOUTS = {
    FLOAT32: Layout(np.dtype(np.uint32), 23, 127),
    FLOAT64: Layout(np.dtype(np.uint64), 52, 1023),
}


def layout(x: Value) -> Layout:
    return _LAYOUTS[x.dtype]


def to_bits(x: Value) -> Value:
    return bitcast(x, dtype=layout(x).unsigned)


def from_bits(bits: Value) -> Value:
    return bitcast(bits, dtype=np.dtype(f"f{bits.dtype.itemsize}"))


def power_of_two(biased_exponent: Value) -> Value:
    """Bits above the exponent's field and the sign's are ignored."""
    dtype = np.dtype(f"f{biased_exponent.dtype.itemsize}")
    return from_bits(biased_exponent << _LAYOUTS[dtype].fraction_bits)


def like(x: Value, number: float) -> Value:
    return const(number, x.dtype)


def split(number: Fraction, dtype: DType, parts: int = 2, spare_bits: int = 0) -> list[float]:
    """Floats that add up to `number`. Each but the last is cut short, so all have its sign.

    The first has an exact product with any integer of `spare_bits` bits.
    """
    if parts == 1:
        return [float(number)]
    unit = Fraction(2) ** (math.frexp(number)[1] - _LAYOUTS[dtype].fraction_bits - 1 + spare_bits)
    head = math.trunc(number / unit) * unit
    return [float(head), *split(number - head, dtype, parts - 1)]


def is_finite(x: Value) -> Value:
    return absolute(x) < math.inf


def is_infinite(x: Value) -> Value:
    return equal(absolute(x), math.inf)


def at_least(x: Value, bound: float) -> Value:
    """NaN passes through, as it does in `at_most`."""
    return where(x < bound, bound, x)


def at_most(x: Value, bound: float) -> Value:
    return where(x > bound, bound, x)


def exact_sum(larger: Operand, smaller: Value) -> Pair:
    """The rounded sum and its rounding error."""
    total = larger + smaller
    return total, (larger - total) + smaller


def exact_product(x: Value, y: Operand) -> Pair:
    """The rounded product and its rounding error."""
    product = x * y
    return product, fma(x, y, -product)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """By Estrin's scheme, whose latency is the logarithm of the degree."""
    terms = [like(x, coefficient) for coefficient in coefficients]
    while True:
        pairs = [terms[k : k + 2] for k in range(0, len(terms), 2)]
        terms = [fma(pair[1], x, pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
        if len(terms) == 1:
            return terms[0]
        x = x * x
