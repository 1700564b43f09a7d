"""The functions of `math` that are exact: on integers, and on how a float is stored."""

from __future__ import annotations

import cmath
import math
import operator
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import COMPLEX128, FLOAT64, INT64, DType, Value
from plaingrad.library.elementwise import bit_kernels
from plaingrad.library.elementwise.kernels import is_finite, is_infinite
from plaingrad.library.python.conversions import number
from plaingrad.library.python.operators import keep_within_64_bits
from plaingrad.library.registry import Replacement, implements, method
from plaingrad.library.values import as_array, as_index, cast, integer, require, scalar, value_of
from plaingrad.ops.exact_sum import EXACT_SUM

FACTORIALS = [math.factorial(n) for n in range(21)]  # all that fit in 64 bits


def _python(value: Value) -> Any:
    return scalar(value, weak=True)


@implements(math.frexp)
def frexp(x: Any, /) -> tuple[Any, Any]:
    mantissa, exponent = bit_kernels.split_exponent(number(x, FLOAT64))
    return _python(mantissa), _python(cast(exponent, INT64))


@implements(math.ldexp)
def ldexp(x: Any, i: Any, /) -> Any:
    value = number(x, FLOAT64)
    found = bit_kernels.join_exponent(value, value_of(integer(as_index(i))))
    ops.check(~(is_finite(value) & is_infinite(found)), OverflowError, "math range error")
    return _python(found)


@implements(math.modf)
def modf(x: Any, /) -> tuple[Any, ...]:
    return tuple(map(_python, bit_kernels.split_fraction(number(x, FLOAT64))))


@implements(math.nextafter)
def nextafter(x: Any, y: Any, /) -> Any:
    return _python(bit_kernels.next_after(number(x, FLOAT64), number(y, FLOAT64)))


@implements(math.ulp)
def ulp(x: Any, /) -> Any:
    size = ops.stop_gradient(ops.absolute(number(x, FLOAT64)))
    # The largest float has no finite neighbour above, but the same spacing as the one below.
    gap = bit_kernels.spacing(ops.minimum(size, 2.0**1023))
    return _python(ops.where(is_infinite(size), size, gap))


@implements(math.remainder)
def remainder(x: Any, y: Any, /) -> Any:
    x, y = number(x, FLOAT64), number(y, FLOAT64)
    rest, period = ops.fmod(x, y), ops.absolute(y)
    is_undefined = ops.is_nan(rest) & ~ops.is_nan(x) & ~ops.is_nan(y)
    ops.check(~is_undefined, ValueError, "math domain error")
    behind = ops.absolute(rest)
    ahead, is_odd = period - behind, ops.absolute(ops.fmod(x, 2 * period)) >= period
    goes_on = (ahead < behind) | (ops.equal(ahead, behind) & is_odd)
    return _python(ops.where(goes_on, rest - ops.copysign(period, x), rest))


def _isclose(dtype: DType, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    x, y = number(a, dtype), number(b, dtype)
    relative, absolute = number(rel_tol, FLOAT64), number(abs_tol, FLOAT64)
    ops.check(~((relative < 0) | (absolute < 0)), ValueError, "tolerances must be non-negative")
    gap, size = ops.absolute(x - y), ops.maximum(ops.absolute(x), ops.absolute(y))
    is_near = (gap <= relative * size) | (gap <= absolute)
    return _python(ops.equal(x, y) | (is_near & is_finite(x) & is_finite(y)))


implements(math.isclose)(partial(_isclose, FLOAT64))
implements(cmath.isclose)(partial(_isclose, COMPLEX128))

_exact_sum = Replacement("math.fsum", lambda x: _python(EXACT_SUM.emit(value_of(x))[0]))


@implements(math.fsum, staged=True)
def fsum(seq: Any, /) -> Any:
    terms = np.fromiter(seq, float)
    if terms.ndim != 1:
        raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    return _exact_sum(terms)


@implements(math.gcd)
def gcd(*integers: Any) -> Any:
    found: Any = 0
    for n in integers:
        size = abs(integer(as_index(n)))
        found = _python(bit_kernels.common_divisor(value_of(found), value_of(size)))
    return found


@implements(math.lcm)
def lcm(*integers: Any) -> Any:
    found: Any = 1
    for n in integers:
        divisor = gcd(found, n)
        found = found // (divisor + (divisor == 0)) * abs(integer(as_index(n)))
    return found


@implements(math.isqrt)
def isqrt(n: Any, /) -> Any:
    value = value_of(integer(as_index(n)))
    ops.check(value >= 0, ValueError, "isqrt() argument must be nonnegative")
    # The rounded root is the answer, or one too many.
    root = cast(ops.sqrt(cast(value, FLOAT64)), INT64)
    return _python(ops.where(root * root > value, root - 1, root))


@method("bit_length")
def bit_length(n: Any) -> Any:
    smeared = value_of(abs(n))
    for shift in 1, 2, 4, 8, 16, 32:
        smeared = smeared | smeared >> shift
    return _python(cast(bit_kernels.count_ones(smeared), INT64))


@implements(math.factorial)
def factorial(n: Any, /) -> Any:
    n = integer(as_index(n))
    require(n >= 0, ValueError, "factorial() not defined for negative values")
    keep_within_64_bits(value_of(n < len(FACTORIALS)))
    return as_array(FACTORIALS)[n].item()


def _counts(n: Any, k: Any) -> tuple[int, int]:
    n, k = operator.index(n), operator.index(k)
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    return n, k


@implements(math.comb, staged=True)
def comb(n: Any, k: Any, /) -> Any:
    n, k = _counts(n, k)
    ways = int(k <= n)
    for i in range(min(k, n - k)):
        # Dividing first keeps every product within the result.
        shared = math.gcd(ways, i + 1)
        ways = ways // shared * ((n - i) // ((i + 1) // shared))
    return ways


@implements(math.perm, staged=True)
def perm(n: Any, k: Any = None, /) -> Any:
    n, k = _counts(n, n if k is None else k)
    ways = int(k <= n)
    for i in range(k * ways):
        ways *= n - i
    return ways
