"""Rosenbrock's function, on which people try an optimiser first."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize

from plaingrad.library.registry import implements, interpreted


@interpreted
def _floats(x: Any) -> Any:
    x = np.asarray(x)
    return x if x.dtype.kind in "fc" else x.astype(float)


@implements(optimize.rosen, staged=True)
def rosen(x: Any) -> Any:
    x = _floats(x)
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2, axis=0)


@implements(optimize.rosen_der, staged=True)
def rosen_der(x: Any) -> Any:
    x = _floats(x)
    if len(x) < 2:
        raise IndexError("rosen_der needs at least two variables")
    valley, slopes = x[1:] - x[:-1] ** 2, np.zeros_like(x)
    slopes[:-1] = -400 * x[:-1] * valley - 2 * (1 - x[:-1])
    slopes[1:] += 200 * valley
    return slopes
