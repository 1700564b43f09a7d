"""`np.emath`, whose results turn complex if any argument is outside the real domain."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.library.arrays.creation import asarray
from plaingrad.library.derivatives import differentiator
from plaingrad.library.elementwise.ufuncs import apply
from plaingrad.library.registry import implements
from plaingrad.library.values import as_array, result_type, value_of


def _continued(ufunc: np.ufunc, /, x: Any) -> Any:
    x = as_array(x)
    if x.dtype.kind != "c":
        is_outside = abs(x) > 1 if ufunc in (np.arcsin, np.arccos, np.arctanh) else x < 0
        if not differentiator().foresee(ufunc.__name__, ~ops.any_of(value_of(is_outside))):
            x = asarray(x, ir.complex_dtype(result_type(x, 1.0)))
    return apply(ufunc, x)


for _name in "sqrt", "log", "log2", "log10", "arcsin", "arccos", "arctanh":
    implements(getattr(np.emath, _name))(partial(_continued, getattr(np, _name)))
