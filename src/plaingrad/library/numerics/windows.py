"""The windows that taper a signal."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad.ir import FLOAT64, INT64
from plaingrad.library.arrays.creation import array
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.elementwise.pointwise import i0
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.values import is_integer


def _window_positions(count: Any) -> Any:
    """From -1 to 1, or only 0 for a window of one point."""
    if not is_integer(count):
        raise unsupported("a window whose length is not an integer")
    count = array(count, INT64)[()]
    return arange(1 - count, count, 2, FLOAT64) / choose(count > 1, count - 1, 1)


def _cosine_window(terms: Sequence[float], /, M: Any) -> Any:
    phase = np.pi * _window_positions(M)
    return terms[0] + sum(term * np.cos(k * phase) for k, term in enumerate(terms[1:], 1))


implements(np.hanning)(partial(_cosine_window, (0.5, 0.5)))
implements(np.hamming)(partial(_cosine_window, (0.54, 0.46)))
implements(np.blackman)(partial(_cosine_window, (0.42, 0.5, 0.08)))


@implements(np.bartlett)
def bartlett(M: Any) -> Any:
    return 1 - abs(_window_positions(M))


@implements(np.kaiser)
def kaiser(M: Any, beta: Any) -> Any:
    beta = array(beta, FLOAT64)
    return i0(beta * np.sqrt(1 - _window_positions(M) ** 2)) / i0(beta)
