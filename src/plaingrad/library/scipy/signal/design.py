"""Designing filters, and their responses in frequency."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.signal
from scipy import signal

from plaingrad import ops
from plaingrad.ir import FLOAT64
from plaingrad.library.algebra.polynomials import polyval
from plaingrad.library.arrays.creation import (
    array,
    as_inexact,
    as_vector,
    asarray,
    at_least,
    zeros,
)
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.delegation import implements_or_delegates
from plaingrad.library.numerics.convolution import convolve
from plaingrad.library.registry import unsupported
from plaingrad.library.scipy.linalg.functions import expm
from plaingrad.library.values import (
    as_array,
    is_integer,
    known_index,
    require,
    result_type,
    shape_of,
    value_of,
)


@implements_or_delegates(scipy.signal.bilinear)
def bilinear(b: Any, a: Any, fs: Any = 1.0) -> tuple[Any, Any]:
    b, a = (as_vector(as_inexact(at_least(1, p))) for p in (b, a))
    order = known_index(a.size, "the order of a filter") - 1
    if known_index(b.size, "the order of a filter") > a.size:
        raise unsupported("bilinear of a filter with more zeros than poles")
    ops.give_up_unless(value_of(a[0] != 0), "the first coefficient of a filter is zero")
    # Row k is (z - 1)**k * (z + 1)**(order - k).
    rows = [np.atleast_1d(np.poly([1] * k + [-1] * (order - k))) for k in range(order + 1)]
    terms = as_array(np.array(rows)) * ((2 * fs) ** arange(order + 1.0))[:, None]
    top, bottom = b[::-1] @ terms[: b.size], a[::-1] @ terms
    is_kept = abs(top[0] / bottom[0]) > 1e-14
    ops.give_up_unless(value_of(is_kept), "SciPy drops the first coefficient of this filter")
    return top / bottom[0], bottom / bottom[0]


@implements_or_delegates(scipy.signal.cont2discrete)
def cont2discrete(system: Any, dt: Any, method: str = "zoh") -> tuple[Any, ...]:
    if method != "zoh" or not isinstance(system, tuple | list) or len(system) != 4:
        raise unsupported("cont2discrete of anything but a state space, by a zero-order hold")
    a, b, c, d = map(as_array, system)
    count = a.shape[0]
    whole = zeros((count + b.shape[1],) * 2, result_type(a, b, 1.0))
    whole[:count] = concatenate([a, b], 1)
    step = expm(dt * whole)[:count]
    return step[:, :count], step[:, count:], c, d, dt


@implements_or_delegates(scipy.signal.butter)
def butter(
    N: Any, Wn: Any, btype: str = "low", analog: bool = False, output: str = "ba", fs: Any = None
) -> tuple[Any, Any]:
    kind, order = btype.removesuffix("pass"), known_index(N, "the order of a filter")
    if analog or output != "ba" or kind not in ("low", "high", "band", "bandstop"):
        raise unsupported("this design of a filter from run-time frequencies")
    edges = asarray(Wn, FLOAT64).reshape(-1) * (1 if fs is None else 2 / fs)
    require((edges > 0) & (edges < 1), ValueError, "Critical frequencies must be 0 < Wn < fs / 2")
    require(edges.size == 1 + kind.startswith("band"), ValueError, "Wn does not fit btype")
    require(np.diff(edges) > 0, ValueError, "Wn[0] must be less than Wn[1]")
    # The variable of the prototype is the ratio of two polynomials in z.
    warped = np.tan(np.pi / 2 * edges)
    if kind.startswith("band"):
        over = array([1.0, -2, 1]) + warped.prod() * array([1.0, 2, 1])
        under = (warped[1] - warped[0]) * array([1.0, 0, -1])
    else:
        over, under = array([1.0, -1]), warped[0] * array([1.0, 1])
    if kind in ("high", "bandstop"):
        over, under = under, over
    top, bottom = array([1.0]), array([1.0])
    for coefficient in scipy.signal.butter(order, 1, analog=True)[1][1:]:
        top = convolve(top, under)
        bottom = convolve(bottom, over) + float(coefficient) * top
    return top / bottom[0], bottom / bottom[0]


def _response(b: Any, a: Any, at: Any) -> Any:
    b, a = (at_least(1, p) for p in (b, a))
    if b.ndim > 1 or a.ndim > 1:
        raise unsupported("the response of a batch of filters")
    return polyval(b, at) / polyval(a, at)


def _grid(count: Any, whole: bool, fs: Any) -> Any:
    count = 512 if count is None else count
    if is_integer(count):
        return arange(count) * (fs / (1 if whole else 2) / count)
    return array(count, FLOAT64, ndmin=1)


@implements_or_delegates(signal.freqz)
def freqz(
    b: Any, a: Any = 1, worN: Any = 512, whole: bool = False, *, fs: Any = 2 * np.pi
) -> tuple[Any, Any]:
    w, backwards = _grid(worN, whole, fs), [at_least(1, p)[::-1] for p in (b, a)]
    return w, _response(backwards[0], backwards[1], np.exp(-2j * np.pi / fs * w))


@implements_or_delegates(signal.sosfreqz, signal.freqz_sos)
def freqz_sos(sos: Any, worN: Any = 512, whole: bool = False, fs: Any = 2 * np.pi) -> Any:
    w, columns = _grid(worN, whole, fs), as_array(sos).T[::-1, :, None]
    delay = np.exp(-2j * np.pi / fs * w)
    return w, (polyval(columns[3:], delay) / polyval(columns[:3], delay)).prod(0)


@implements_or_delegates(signal.freqs)
def freqs(b: Any, a: Any, worN: Any = 200) -> tuple[Any, Any]:
    if worN is None or not shape_of(worN):
        raise unsupported("freqs that chooses its own frequencies")
    return as_array(worN), _response(b, a, 1j * as_array(worN))
