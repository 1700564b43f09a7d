"""The special functions of `math`, with Python's errors."""

from __future__ import annotations

import math
from typing import Any

from plaingrad import ops
from plaingrad.ir import FLOAT64, Value
from plaingrad.library.elementwise.kernels import is_finite, is_infinite
from plaingrad.library.python.conversions import number
from plaingrad.library.registry import implements
from plaingrad.library.values import scalar
from plaingrad.ops.special import gamma, integrals


@implements(math.erf)
def erf(x: Any, /) -> Any:
    return scalar(integrals.erf(number(x, FLOAT64)), weak=True)


@implements(math.erfc)
def erfc(x: Any, /) -> Any:
    return scalar(integrals.erfc(number(x, FLOAT64)), weak=True)


def _away_from_poles(op: ops.Elementwise, x: Value) -> Any:
    is_pole = is_finite(x) & (x <= 0) & ops.equal(x, ops.floor(x))
    ops.check(~is_pole, ValueError, "math domain error")
    found = op(x)
    ops.check(~(is_finite(x) & is_infinite(found)), OverflowError, "math range error")
    return scalar(found, weak=True)


@implements(math.lgamma)
def log_gamma(x: Any, /) -> Any:
    value = number(x, FLOAT64)
    # At minus infinity, Python's value is positive and SciPy's is negative.
    return _away_from_poles(gamma.gammaln, ops.where(is_infinite(value), math.inf, value))


@implements(math.gamma)
def whole_gamma(x: Any, /) -> Any:
    value = number(x, FLOAT64)
    ops.check(~ops.equal(value, -math.inf), ValueError, "math domain error")
    return _away_from_poles(gamma.tgamma, value)
