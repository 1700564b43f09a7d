"""The exponentials and the hyperbolic functions, all from `exp(x) = 2**k exp(r)`."""

from __future__ import annotations

import math
from typing import NamedTuple

from plaingrad.codegen.routines.coefficients import EXP
from plaingrad.codegen.routines.floats import (
    LN2,
    at_least,
    at_most,
    exact_product,
    exact_sum,
    layout,
    polynomial,
    power_of_two,
    split,
    to_bits,
)
from plaingrad.codegen.routines.routine import Pair, routine
from plaingrad.ir import Value
from plaingrad.ops import absolute, copysign, fma, where


class _Reduced(NamedTuple):
    """`x = k log(2) + head + k * leftover`, where `head` is exact."""

    k: Value
    k_bits: Value  # the low bits hold k
    head: Value
    leftover: float

    @property
    def r(self) -> Value:
        return fma(self.k, self.leftover, self.head)

    @property
    def tail(self) -> Value:
        return self.k * self.leftover


def _reduce(x: Value) -> _Reduced:
    high, low = split(LN2, x.dtype)
    rounded = fma(x, float(1 / LN2), layout(x).rounder)
    k = rounded - layout(x).rounder
    return _Reduced(k, to_bits(rounded), fma(k, -high, x), -low)


def _curve_plus(r: Value, addend: Value) -> Value:
    """`exp(r) - 1 - r + addend`."""
    return fma(r * r, polynomial(r, EXP[r.dtype]), addend)


def _scales(x: Value, k_bits: Value) -> Pair:
    """Two factors of `2**k`, which are normal even where it overflows or underflows."""
    both = k_bits + 2 * layout(x).bias
    half = both >> 1
    return power_of_two(half), power_of_two(both - half)


def _scaled_exp(r: Value, k_bits: Value) -> Value:
    first, second = _scales(r, k_bits)
    return fma(_curve_plus(r, r), first, first) * second


def _saturating_exponent(x: Value) -> int:
    """Two to this power is infinite, and to its negative is zero."""
    return layout(x).bias + layout(x).fraction_bits + 4


def saturation(x: Value) -> float:
    """The exponential of this is infinite, and of its negative is zero."""
    return _saturating_exponent(x) * math.log(2)


def _negligible(x: Value) -> float:
    """The exponential of this vanishes beside 1."""
    return -(layout(x).fraction_bits + 4) * math.log(2)


def _clamp(x: Value, bound: float) -> Value:
    return at_most(at_least(x, -bound), bound)


@routine
def exp(x: Value) -> Value:
    reduced = _reduce(_clamp(x, saturation(x)))
    return _scaled_exp(reduced.r, reduced.k_bits)


@routine
def exp2(x: Value) -> Value:
    x = _clamp(x, _saturating_exponent(x))
    rounded = x + layout(x).rounder
    fraction = x - (rounded - layout(x).rounder)
    high, low = split(LN2, x.dtype)
    return _scaled_exp(fma(fraction, high, fraction * low), to_bits(rounded))


def exp_of_sum(high: Value, low: Value) -> Value:
    """Rounded as good as once, so that a result that is a float comes out exactly."""
    reduced = _reduce(_clamp(high, saturation(high)))
    low = where(absolute(high) < saturation(high), low, 0)
    tail = fma(reduced.k, reduced.leftover, low)
    linear, error = exact_sum(1, reduced.head)
    first, second = _scales(high, reduced.k_bits)
    return (linear + _curve_plus(reduced.head + tail, error + tail)) * first * second


def gaussian(x: Value, factor: float) -> Value:
    """`exp(factor x**2)`. Rounding the square would cost as many ulps as the square is large."""
    size = at_most(absolute(x), math.sqrt(saturation(x) / abs(factor)))
    high, low = exact_product(factor * size, size)
    reduced = _reduce(high)
    return _scaled_exp(reduced.head + fma(reduced.k, reduced.leftover, low), reduced.k_bits)


@routine
def expm1(x: Value) -> Value:
    bias = layout(x).bias
    reduced = _reduce(at_most(at_least(x, _negligible(x)), (bias + 1.25) * math.log(2)))
    # Half of the result is made, because 2**k overflows a little before the result does.
    scale = power_of_two(reduced.k_bits + (bias - 1))
    linear = fma(scale, reduced.head, scale - 0.5)
    half = fma(scale, _curve_plus(reduced.r, reduced.tail), linear)
    return where(absolute(x) < math.exp(_negligible(x)), x, half + half)


@routine
def tanh(x: Value) -> Value:
    reduced = _reduce(at_least(-2 * absolute(x), _negligible(x)))
    scale = power_of_two(reduced.k_bits + layout(x).bias)
    growth = _curve_plus(reduced.r, reduced.r)
    return copysign(fma(-scale, growth, 1 - scale) / fma(scale, growth, 1 + scale), x)


def decay_and_complement(x: Value) -> Pair:
    """`exp(x)` and `1 - exp(x)` from one polynomial, for x that is not positive."""
    reduced = _reduce(at_least(x, -saturation(x)))
    first, second = _scales(x, reduced.k_bits)
    scale, growth = first * second, _curve_plus(reduced.r, reduced.r)
    return fma(growth, first, first) * second, fma(-scale, growth, 1 - scale)


@routine
def sinh_cosh(x: Value) -> Pair:
    """By the addition formulas for `k log(2) + r`, which need no division."""
    size = absolute(x)
    reduced = _reduce(at_most(size, saturation(x)))
    r, square = reduced.r, reduced.r * reduced.r
    cosh_excess = square * polynomial(square, EXP[x.dtype][::2])
    sinh_excess = fma(square * r, polynomial(square, EXP[x.dtype][1::2]), reduced.tail)
    # In units of 2**(k - 1), the sinh and cosh of k log(2) are 1 - 4**-k and 1 + 4**-k.
    mirror = power_of_two(layout(x).bias - (reduced.k_bits << 1))
    mirror = where(size < -_negligible(x), mirror, 0)
    odd, even = 1 - mirror, 1 + mirror
    sinh = fma(even, reduced.head, odd) + fma(odd, cosh_excess, even * sinh_excess)
    cosh = 1 + fma(odd, reduced.head, fma(even, cosh_excess, fma(odd, sinh_excess, mirror)))
    first, second = _scales(x, reduced.k_bits - 1)
    return copysign(sinh * first * second, x), cosh * first * second
