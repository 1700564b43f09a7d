"""Whether two arrays are equal, or close."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library.arrays import inquiries
from plaingrad.library.arrays.creation import at_least
from plaingrad.library.broadcasting import either, same, stretched
from plaingrad.library.elementwise.ufuncs import apply
from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, dtype_of, operand, scalar, value_of


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b, rtol, atol = map(operand, (a, b, rtol, atol))
    b = b if dtype_of(b).kind in "fc" else b * 1.0
    is_near = apply(np.less_equal, abs(a - b), atol + rtol * abs(b)) & apply(np.isfinite, b)
    found = is_near | (a == b)
    return found | (apply(np.isnan, a) & apply(np.isnan, b)) if equal_nan else found


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return scalar(value_of(isclose(a, b, rtol, atol, equal_nan).all()), weak=True)


def _all_equal(a: Array, b: Array, fits: Sequence[Value | bool], shape: Any, nan: bool) -> Any:
    """False unless the shapes fit, and otherwise whether the arrays agree over `shape`."""

    def compare() -> list[Value]:
        x, y = stretched(a, ir.as_shape(shape)), stretched(b, ir.as_shape(shape))
        return [value_of(((x == y) | ((x != x) & (y != y)) if nan else x == y).all())]

    all_fit: Value = ir.TRUE
    for each in fits:
        all_fit = all_fit & ops.as_flag(each)
    return scalar(ir.branch(all_fit, compare, lambda: [ir.FALSE])[0], weak=True)


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    a, b = as_array(a1), as_array(a2)
    fits = [a.ndim == b.ndim, *map(same, a.region.shape, b.region.shape)]
    return _all_equal(a, b, fits, a.region.shape, equal_nan)


@implements(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> Any:
    ndim = max(inquiries.ndim(a1), inquiries.ndim(a2))
    a, b = (at_least(ndim, x) for x in (a1, a2))
    pairs = list(zip(a.region.shape, b.region.shape, strict=True))
    fits = [either(same(m, n), either(same(m, 1), same(n, 1))) for m, n in pairs]
    return _all_equal(a, b, fits, [ops.where(ops.equal(m, 1), n, m) for m, n in pairs], False)
