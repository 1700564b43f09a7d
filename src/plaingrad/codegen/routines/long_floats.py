"""Arithmetic on finite numbers of about 106 bits, each the sum of two float64."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

from plaingrad.codegen.routines.floats import exact_product, exact_sum, like, split
from plaingrad.codegen.routines.logarithmic import long_log
from plaingrad.codegen.routines.routine import Pair, routine
from plaingrad.ir import FLOAT64, Value, const
from plaingrad.ops import fma, where


@dataclass(frozen=True)
class Long:
    high: Value
    low: Value

    def __neg__(self) -> Long:
        return Long(-self.high, -self.low)

    def __add__(self, other: Number) -> Long:
        other = long(other)
        total = self.high + other.high
        share = total - self.high
        error = (self.high - (total - share)) + (other.high - share)
        return Long(*exact_sum(total, error + (self.low + other.low)))

    def __sub__(self, other: Number) -> Long:
        return self + -long(other)

    def __mul__(self, other: Number) -> Long:
        other = long(other)
        product, error = exact_product(self.high, other.high)
        return Long(product, fma(self.high, other.low, fma(self.low, other.high, error)))

    def __truediv__(self, divisor: Value) -> Long:
        quotient = self.high / divisor
        return Long(quotient, (fma(-quotient, divisor, self.high) + self.low) / divisor)

    def log(self) -> Long:
        """Good to about 64 bits."""
        return Long(*_long_log(self.high)) + self.low / self.high


Number = Long | Value | Fraction | float


def long(number: Number) -> Long:
    if isinstance(number, Long):
        return number
    if isinstance(number, Value):
        return Long(number, like(number, 0))
    return Long(*[const(part, FLOAT64) for part in split(Fraction(number), FLOAT64)])


def choose(condition: Value, x: Number, y: Number) -> Long:
    x, y = long(x), long(y)
    return Long(where(condition, x.high, y.high), where(condition, x.low, y.low))


@routine
def _long_log(x: Value) -> Pair:
    return long_log(x)
