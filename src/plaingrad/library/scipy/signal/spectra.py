"""Spectra of signals, and what is made through them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import as_inexact, asarray, zeros
from plaingrad.library.arrays.indexing import along
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.delegation import delegate, implements_or_delegates
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.numpy.fft import fftfreq, rfftfreq
from plaingrad.library.registry import unsupported
from plaingrad.library.scipy.signal import filters
from plaingrad.library.scipy.signal.filters import moved_back
from plaingrad.library.tracers import Scalar
from plaingrad.library.values import as_array, axis_of, require, value_of


def _folding(bins: Any, length: Any) -> Any:
    """How many frequencies of a real signal each of these stands for."""
    return 2 - (bins == 0) * 1 - (2 * bins == length)


@implements_or_delegates(signal.hilbert)
def hilbert(x: Any, N: Any = None, axis: Any = -1) -> Any:
    samples = views.moveaxis(x, axis, -1)
    require(samples.dtype.kind != "c", ValueError, "x must be real.")
    spectrum = np.fft.fft(samples, N)
    length = spectrum.shape[-1]
    bins = arange(length)
    weights = asarray(choose(2 * bins > length, 0, _folding(bins, length)), spectrum.dtype)
    return moved_back(np.fft.ifft(spectrum * weights), -1, axis)


@implements_or_delegates(signal.resample)
def resample(x: Any, num: Any, *, axis: Any = 0) -> Any:
    samples = views.moveaxis(as_inexact(x), axis, -1)
    if samples.dtype.kind == "c":
        raise unsupported("resample of complex numbers")
    count, spectrum = samples.shape[-1], np.fft.rfft(samples)
    # The highest frequency of the shorter signal is one bin in it, and two in the longer.
    factor = choose(num < count, 2.0, choose(num > count, 0.5, 1.0))
    weights = choose(2 * arange(spectrum.shape[-1]) == np.minimum(num, count), factor, 1.0)
    weighted = spectrum * asarray(weights * num / count, ir.real_dtype(spectrum.dtype))
    return moved_back(np.fft.irfft(weighted, num), -1, axis)


def _window(window: Any, length: Any, default: int, count: Any) -> Any:
    if not isinstance(window, str | tuple):
        given = asarray(window, FLOAT64)
        require(length is None or length == given.size, ValueError, "nperseg is not len(window)")
        ops.give_up_unless(value_of(given.size <= count), "a segment is longer than its signal")
        return given
    length = default if length is None else length
    if isinstance(length, int) and isinstance(count, int):
        length = min(length, count)
    ops.give_up_unless(value_of(length <= count), "a segment is longer than its signal")
    if isinstance(length, Scalar):
        found = delegate(signal.get_window, (window, length), {}, is_loose=True)
        return found[arange(length)]
    return delegate(signal.get_window, (window, length), {})


def _segments(x: Any, window: Any, overlap: Any, nfft: Any, detrend: Any, is_half: bool) -> Any:
    """The transform of each, along the last axis."""
    require(overlap < window.size, ValueError, "noverlap must be less than nperseg.")
    require(nfft >= window.size, ValueError, "nfft must be greater than or equal to nperseg.")
    if x.dtype.char in "fF" or detrend not in (False, None, "constant", "linear"):
        raise unsupported("a spectrum in single precision, or with this detrend")
    step = window.size - overlap
    starts = step * arange((x.shape[-1] - overlap) // step)
    pieces = x[..., starts[:, None] + arange(window.size)]
    pieces = filters.detrend(pieces, type=detrend) if detrend else pieces
    return (np.fft.rfft if is_half else np.fft.fft)(pieces * window, nfft)


def _frequencies(nfft: Any, fs: Any, is_half: bool) -> Any:
    return (rfftfreq if is_half else fftfreq)(nfft, 1 / fs)


def _scale(scaling: str, window: Any, fs: Any) -> Any:
    if scaling not in ("density", "spectrum"):
        raise ValueError(f"Unknown scaling: {scaling!r}")
    return 1 / (fs * (window * window).sum() if scaling == "density" else window.sum() ** 2)


def _folded(power: Any, nfft: Any, is_half: bool) -> Any:
    return power * _folding(arange(power.shape[-1]), nfft) if is_half else power


@implements_or_delegates(signal.csd)
def csd(
    x: Any,
    y: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: Any = -1,
) -> tuple[Any, Any]:
    lines = [views.moveaxis(as_inexact(z), axis, -1) for z in ([x] if y is x else [x, y])]
    count, is_half = lines[0].shape[-1], return_onesided and all(z.dtype.kind == "f" for z in lines)
    ops.give_up_unless(value_of(lines[-1].shape[-1] == count), "two signals differ in length")
    window = _window(window, nperseg, 256, count)
    overlap, nfft = window.size // 2 if noverlap is None else noverlap, nfft or window.size
    spectra = [_segments(z, window, overlap, nfft, detrend, is_half) for z in lines]
    power = (spectra[0].conj() * spectra[-1]).mean(-2) * _scale(scaling, window, fs)
    return _frequencies(nfft, fs, is_half), moved_back(_folded(power, nfft, is_half), -1, axis)


@implements_or_delegates(signal.welch)
def welch(x: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    if kwargs.pop("average", "mean") != "mean":
        raise unsupported("welch with a median")
    frequencies, power = csd(x, x, *args, **kwargs)
    return frequencies, power.real


@implements_or_delegates(signal.coherence)
def coherence(
    x: Any,
    y: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    axis: Any = -1,
) -> tuple[Any, Any]:
    options = fs, window, nperseg, noverlap, nfft, detrend
    frequencies, cross = csd(x, y, *options, axis=axis)
    of_x, of_y = (welch(z, *options, axis=axis)[1] for z in (x, y))
    return frequencies, abs(cross) ** 2 / of_x / of_y


@implements_or_delegates(signal.periodogram)
def periodogram(
    x: Any,
    fs: Any = 1.0,
    window: Any = "boxcar",
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: Any = -1,
) -> tuple[Any, Any]:
    x = as_array(x)
    x = x[along(axis_of(axis, x.ndim), slice(nfft))]
    options = nfft, detrend, return_onesided, scaling, axis
    return welch(x, fs, "boxcar" if window is None else window, x.shape[axis], 0, *options)


@implements_or_delegates(signal.spectrogram)
def spectrogram(
    x: Any,
    fs: Any = 1.0,
    window: Any = ("tukey", 0.25),
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    *,
    mode: str = "psd",
) -> tuple[Any, Any, Any]:
    if mode not in ("psd", "complex", "magnitude"):
        raise unsupported(f"a spectrogram with mode={mode!r}")
    x = as_inexact(x)
    window = _window(window, nperseg, 256, x.shape[-1])
    overlap, nfft = window.size // 8 if noverlap is None else noverlap, nfft or window.size
    is_half = return_onesided and x.dtype.kind == "f"
    found = (
        _segments(x, window, overlap, nfft, detrend, is_half) * _scale(scaling, window, fs) ** 0.5
    )
    if mode == "psd":
        found = _folded((found.conj() * found).real, nfft, is_half)
    times = (window.size / 2 + (window.size - overlap) * arange(found.shape[-2])) / fs
    found = abs(found) if mode == "magnitude" else found
    return _frequencies(nfft, fs, is_half), times, moved_back(found, -1, -2)


@implements_or_delegates(signal.stft)
def stft(
    x: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = 256,
    noverlap: Any = None,
    nfft: Any = None,
    *,
    boundary: Any = "zeros",
    padded: bool = True,
) -> tuple[Any, Any, Any]:
    if boundary not in ("zeros", None):
        raise unsupported(f"stft with boundary={boundary!r}")
    x = as_inexact(x)
    count, window = x.shape[-1], _window(window, nperseg, 256, x.shape[-1])
    overlap, margin = (
        window.size // 2 if noverlap is None else noverlap,
        bool(boundary) * (window.size // 2),
    )
    length = count + 2 * margin
    length += padded * ((window.size - length) % (window.size - overlap) % window.size)
    whole = zeros((*x.shape[:-1], length), x.dtype)
    whole[..., margin : margin + count] = x
    options = window, None, overlap, nfft, False, True, "spectrum"
    frequencies, times, found = spectrogram(whole, fs, *options, mode="complex")
    return frequencies, times - (window.size / 2 / fs if boundary else 0), found


@implements_or_delegates(signal.windows.gaussian)
def gaussian(M: Any, std: Any, sym: bool = True) -> Any:
    offsets = arange(M) - (M - sym) / 2
    return choose(M == 1, 1.0, np.exp(-offsets * offsets / (2 * std * std)))


@implements_or_delegates(signal.chirp)
def chirp(t: Any, f0: Any, t1: Any, f1: Any, method: str = "linear", phi: Any = 0) -> Any:
    if method not in ("linear", "lin", "li"):
        raise unsupported(f"a chirp with method={method!r}")
    t = asarray(t)
    return np.cos(2 * np.pi * (f0 * t + 0.5 * ((f1 - f0) / t1) * t * t) + phi * (np.pi / 180))
