"""The gamma and beta functions, from a logarithm of gamma with more bits than a float64 has.

They need those bits: exp multiplies the error of its operand by up to 700, and the three logarithms
in that of beta cancel.
"""

from __future__ import annotations

import math
from fractions import Fraction

from plaingrad import ir
from plaingrad.codegen.routines.exponential import exp_of_sum
from plaingrad.codegen.routines.floats import LN2, PI, at_most, is_finite, like, polynomial
from plaingrad.codegen.routines.long_floats import Long, choose, long
from plaingrad.codegen.routines.reflection import is_pole, sin_cos_of_pi_times
from plaingrad.codegen.routines.routine import in_double, routine
from plaingrad.ir import Value
from plaingrad.ops import (
    absolute,
    copysign,
    equal,
    floor,
    fma,
    is_nan,
    maximum,
    minimum,
    rint,
    where,
)
from plaingrad.ops.special.gamma import BERNOULLI

# The logarithm of a magnitude in two parts, and a sign.
Logarithm = tuple[Value, Value, Value]

FAR = 10  # from here on, Stirling's series gives 58 bits after the point
OVERFLOWED = 200  # gamma is infinite here, and its reciprocal is zero
LOG_ROOT_TWO_PI = Fraction("0.91893853320467274178032973640561763986139747363778")
GUARD_BITS = 64  # a product is raised by these, so that a subnormal factor keeps its digits


def _is_odd(whole: Value) -> Value:
    return ~equal(rint(0.5 * whole), 0.5 * whole)


def _stirling_series(x: Value) -> Value:
    terms = [number / (2 * k * (2 * k - 1)) for k, number in enumerate(BERNOULLI, 1)]
    return polynomial((1 / x) * (1 / x), terms) * (1 / x)


def _rising_product(x: Long) -> Long:
    """`2**GUARD_BITS x (x + 1) ... (x + FAR - 1)`, with the factors paired from both ends."""
    last = x + (FAR - 1)
    product = x * (1 << GUARD_BITS) * last
    for k in range(1, FAR // 2):
        product = product * (x * last + k * (FAR - 1 - k))
    return product


@routine
def _log_gamma(high: Value, low: Value) -> Logarithm:
    """Of a sum that is not a pole."""
    is_left = high < -0.5
    x = choose(is_left, long(1) - Long(high, low), Long(high, low))
    is_near = x.high < FAR
    divisor = choose(is_near, _rising_product(x), 2**GUARD_BITS)
    x = choose(is_near, x + FAR, x)

    sine, cosine = sin_cos_of_pi_times(high)
    divisor = choose(is_left, divisor * PI / fma(math.pi * low, cosine, sine), divisor)
    is_negative = divisor.high < 0
    rest = long(LOG_ROOT_TWO_PI + GUARD_BITS * LN2) + _stirling_series(x.high)
    found = (x - 0.5) * x.log() - x + (rest - choose(is_negative, -divisor, divisor).log())
    found = choose(is_left, -found, found)
    return found.high, found.low, where(is_negative, -1, like(high, 1))


@in_double
@routine
def gamma(x: Value) -> Value:
    high, low, sign = _log_gamma(at_most(x, OVERFLOWED), like(x, 0))
    return where(is_pole(x), where(x < 0, math.nan, 1 / x), sign * exp_of_sum(high, low))


@in_double
@routine
def rgamma(x: Value) -> Value:
    high, low, sign = _log_gamma(at_most(x, OVERFLOWED), like(x, 0))
    return where(is_pole(x), where(x < 0, 0, x), sign * exp_of_sum(-high, -low))


@routine
def gammasgn(x: Value) -> Value:
    left = where(is_pole(x), math.nan, where(_is_odd(floor(x)), -1, like(x, 1)))
    return where(x < 0, left, where(is_nan(x), x, copysign(1, x)))


@routine
def _near_log_ratio(x: Value, step: Value) -> Logarithm:
    """Of `gamma(x) / gamma(x + step)`."""
    total = long(x) + step
    above, below = _log_gamma(x, like(x, 0)), _log_gamma(total.high, total.low)
    found = Long(*above[:2]) - Long(*below[:2])
    vanishes = is_pole(total.high) & equal(total.low, 0)
    return (
        where(vanishes, -math.inf, found.high),
        found.low,
        above[2] * where(vanishes, 1, below[2]),
    )


@routine
def _far_log_ratio(x: Value, step: Value) -> Logarithm:
    """The same, with the great terms of Stirling's formula cancelled beforehand."""
    total, share = long(x) + step, long(step) / x
    # Beside 1, a tiny share would keep only the digits of one float.
    series = share - 0.5 * share.high * share.high
    growth = choose(absolute(share.high) < 2.0**-32, series, (total / x).log())
    found = (long(0.5) - x) * growth - (total.log() - 1) * step
    found = found + (_stirling_series(x) - _stirling_series(total.high))
    return where(equal(x, math.inf), -step * x, found.high), found.low, like(x, 1)


@routine
def _log_beta(a: Value, b: Value) -> Logarithm:
    # Where a pole below cancels one above, SciPy takes the limit in which one operand stays whole.
    pole, other = where(is_pole(a), a, b), where(is_pole(a), b, a)
    cancels = is_pole(pole) & equal(other, rint(other)) & is_pole(a + b) & is_finite(a + b)
    a, b = where(cancels, 1 - (a + b), a), where(cancels, other, b)

    small, large = minimum(a, b), maximum(a, b)
    own = _log_gamma(small, like(a, 0))
    ratio = ir.branch(
        minimum(large, a + b) < FAR,
        lambda: _near_log_ratio(large, small),
        lambda: _far_log_ratio(large, small),
    )
    found = Long(*own[:2]) + Long(*ratio[:2])
    high = where(is_finite(ratio[0]) | ~is_finite(own[0]), found.high, ratio[0])
    is_infinite = is_pole(a) | is_pole(b)
    sign = where(is_infinite, 1, own[2] * ratio[2])
    return (
        where(is_infinite, math.inf, where(equal(a, 1) & equal(b, 1), 0, high)),
        found.low,
        where(cancels & _is_odd(other), -sign, sign),
    )


@in_double
def betaln(a: Value, b: Value) -> Value:
    return _log_beta(a, b)[0]


@in_double
@routine
def beta(a: Value, b: Value) -> Value:
    high, low, sign = _log_beta(a, b)
    return sign * exp_of_sum(high, low)
