"""Applying recursive and smoothing filters."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.signal

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library.algebra import polynomials
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import (
    array,
    as_inexact,
    as_vector,
    asarray,
    at_least,
    empty,
    zeros,
)
from plaingrad.library.arrays.indexing import along
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.arrays.padding import pad
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.broadcasting import same
from plaingrad.library.delegation import delegates, implements_or_delegates
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.values import (
    as_array,
    as_index,
    axis_of,
    integer,
    known_index,
    require,
    result_type,
    value_of,
)

PADDINGS = {"mirror": "reflect", "nearest": "edge", "wrap": "wrap", "constant": "constant"}

delegates(scipy.signal.find_peaks)


def _known(x: Any, what: str) -> Any:
    if isinstance(x, Tracer) or (
        isinstance(x, tuple | list) and any(isinstance(y, Tracer) for y in x)
    ):
        raise unsupported(f"{what} that is known only at run time")
    return x


def moved_back(x: Any, source: int, axis: int) -> Array:
    return views.in_unknown_layout(views.moveaxis(x, source, axis))


@implements_or_delegates(scipy.signal.lfilter)
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    """In the transposed direct form II, whose delays are what `zi` holds."""
    (b, a), x = (as_vector(at_least(1, p)) for p in (b, a)), as_array(x)
    axis, dtype = axis_of(axis, x.ndim), result_type(b, a, x, *([] if zi is None else [zi]))
    if not ir.is_inexact(dtype):
        raise unsupported("lfilter of integers alone", "Convert the signal to floats.")
    require(a[0] != 0, ValueError, "the first coefficient of a must not be 0")
    taps = integer(ops.maximum(a.region.shape[0], b.region.shape[0]))
    forward, back = zeros(taps, dtype), zeros(taps, dtype)
    forward[: b.size], back[: a.size] = asarray(b, dtype) / a[0], asarray(a, dtype) / a[0]
    samples = views.moveaxis(x, axis, 0)
    spread = (slice(1, None), *[None] * (x.ndim - 1))
    outputs, delays = empty(samples.shape, dtype), zeros((taps, *samples.shape[1:]), dtype)
    if zi is not None:
        zi = as_array(zi)
        fits = zi.ndim == x.ndim and same(zi.region.shape[axis], delays[1:].region.shape[0])
        ops.check(fits, ValueError, "Unexpected shape for zi")
        delays[:-1] = views.moveaxis(zi, axis, 0)

    def step(index: Value) -> None:
        sample = samples[integer(index)]
        outputs[integer(index)] = output = delays[0] + forward[0] * sample
        delays[:-1] = delays[1:] + forward[spread] * sample - back[spread] * output

    ir.each(samples.region.shape[0], step)
    y, final = (moved_back(z, 0, axis) for z in (outputs, delays[:-1]))
    return y if zi is None else (y, final)


@implements(scipy.signal.lfilter_zi)
def lfilter_zi(b: Any, a: Any) -> Any:
    """The delays at rest under a constant input of 1."""
    b, a = (as_vector(as_inexact(array(p, ndmin=1))) for p in (b, a))
    ops.give_up_unless(value_of(a[0] != 0), "the first coefficient of a filter is zero")
    flows = polynomials.polysub(b[::-1], b.sum() / a.sum() * a[::-1]) / a[0]
    return flows.cumsum()[-2::-1].copy()


def _sections(sos: Any) -> Array:
    sections = at_least(2, sos)
    require(sections.ndim == 2 and sections.shape[1] == 6, ValueError, "sos must be (n, 6)")
    require(sections[:, 3] == 1, ValueError, "sos[:, 3] should be all ones")
    return sections


@implements_or_delegates(scipy.signal.sosfilt)
def sosfilt(sos: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    sos, x = _sections(sos), as_array(x)
    axis, dtype = axis_of(axis, x.ndim), result_type(sos, x, *([] if zi is None else [zi]))
    y, delays = array(x, dtype), None if zi is None else array(zi, dtype)

    def section(index: Value) -> None:
        k = integer(index)
        if delays is None:
            y[...] = lfilter(sos[k, :3], sos[k, 3:], y, axis)
        else:
            y[...], delays[k] = lfilter(sos[k, :3], sos[k, 3:], y, axis, delays[k])

    ir.each(sos.region.shape[0], section)
    return y if delays is None else (y, delays)


@implements(scipy.signal.sosfilt_zi)
def sosfilt_zi(sos: Any) -> Any:
    b, a = np.split(as_inexact(_sections(sos)), 2, axis=1)
    gains = b.sum(1) / a.sum(1)
    flows = b - gains[:, None] * a
    before = concatenate([np.ones_like(gains[:1]), gains[:-1].cumprod()])
    return before[:, None] * np.stack([flows[:, 1] + flows[:, 2], flows[:, 2]], axis=1)


def _there_and_back(run: Any, rest: Any, x: Any, axis: Any, padtype: Any, edge: Any) -> Any:
    """`run(samples, delays)` filters along the first axis."""
    if padtype not in ("odd", "even", "constant", None):
        raise ValueError(f"Unknown value '{padtype}' given to padtype.")
    samples = views.moveaxis(x, axis, 0)
    count, edge = samples.shape[0], 0 if padtype is None else edge
    require(count > edge, ValueError, "The length of the input vector x must exceed padlen.")
    steps = arange(-edge, count + edge)
    nearest = np.clip(steps, 0, count - 1)
    padded = samples[nearest if padtype == "constant" else 2 * nearest - steps]
    if padtype == "odd":
        padded = 2 * samples[nearest] - padded
    y = array(padded, result_type(padded, rest))

    def one_way(_: Value) -> None:
        y[::-1] = run(y, rest[(..., *[None] * (y.ndim - 1))] * y[0])[0]

    ir.each(2, one_way)
    return moved_back(y[arange(count) + edge], 0, axis)


@implements_or_delegates(scipy.signal.filtfilt)
def filtfilt(
    b: Any, a: Any, x: Any, axis: Any = -1, padtype: Any = "odd", padlen: Any = None
) -> Any:
    rest = lfilter_zi(b, a)
    edge = 3 * (rest.size + 1) if padlen is None else padlen
    return _there_and_back(lambda y, zi: lfilter(b, a, y, 0, zi), rest, x, axis, padtype, edge)


@implements_or_delegates(scipy.signal.sosfiltfilt)
def sosfiltfilt(sos: Any, x: Any, axis: Any = -1, padtype: Any = "odd", padlen: Any = None) -> Any:
    sos = _sections(sos)
    if padlen is None:
        unused = np.minimum((sos[:, 2] == 0).sum(), (sos[:, 5] == 0).sum())
        padlen = integer(as_index(3 * (2 * sos.shape[0] + 1 - unused)))
    rest = sosfilt_zi(sos)
    return _there_and_back(lambda y, zi: sosfilt(sos, y, 0, zi), rest, x, axis, padtype, padlen)


@implements_or_delegates(scipy.signal.decimate)
def decimate(x: Any, q: Any, n: Any = None, *, axis: Any = -1, zero_phase: bool = True) -> Any:
    x, order = as_inexact(x), 8 if n is None else known_index(n, "an order")
    factor = known_index(q, "a factor of decimation")
    sos = asarray(scipy.signal.cheby1(order, 0.05, 0.8 / factor, output="sos"), x.dtype)
    y = (sosfiltfilt if zero_phase else sosfilt)(sos, x, axis)
    return y[along(axis_of(axis, x.ndim), slice(None, None, factor))]


@implements_or_delegates(scipy.signal.savgol_filter)
def savgol_filter(
    x: Any,
    window_length: Any,
    polyorder: Any,
    deriv: Any = 0,
    delta: Any = 1.0,
    axis: Any = -1,
    mode: str = "interp",
) -> Any:
    width, degree, order = _known((window_length, polyorder, deriv), "a size of savgol_filter")
    samples, half = views.moveaxis(as_inexact(x), axis, -1), width // 2
    if width % 2 == 0 or mode not in ("interp", *PADDINGS) or samples.dtype.kind == "c":
        raise unsupported("savgol_filter of an even width, in this mode or of complex numbers")
    # Row k is what each sample of one window adds to the result at its place k.
    weights = scipy.signal.savgol_filter(np.eye(width), width, degree, order, axis=0)
    weights = asarray(weights, samples.dtype) / delta**order
    margins = [*[(0, 0)] * (samples.ndim - 1), (half, half)]
    padded = pad(samples, margins, PADDINGS.get(mode, "constant"))
    y = (padded[..., arange(samples.shape[-1])[:, None] + arange(width)] * weights[half]).sum(-1)
    if mode == "interp" and half:
        message = "If mode is 'interp', window_length must be at most the size of x."
        require(samples.shape[-1] >= width, ValueError, message)
        y[..., :half] = samples[..., arange(width)] @ weights[:half].T
        y[..., -half:] = samples[..., arange(-width, 0)] @ weights[-half:].T
    return moved_back(y, -1, axis)


@implements_or_delegates(scipy.signal.medfilt)
def medfilt(volume: Any, kernel_size: Any = None) -> Any:
    x, width = as_array(volume), 3 if kernel_size is None else kernel_size
    if x.ndim != 1 or not isinstance(width, int) or width % 2 == 0:
        raise unsupported("medfilt of anything but a vector, with a constant odd size")
    windows = pad(x, width // 2)[arange(x.size)[:, None] + arange(width)]
    return np.sort(windows)[:, width // 2].copy()


@implements_or_delegates(scipy.signal.detrend)
def detrend(data: Any, axis: Any = -1, type: str = "linear") -> Any:
    if type not in ("linear", "l", "constant", "c"):
        raise ValueError("Trend type must be 'linear' or 'constant'.")
    x = views.moveaxis(as_inexact(data), axis, -1)
    level = x - x.mean(-1, keepdims=True)
    if type[0] == "l":
        ramp = asarray(arange(x.shape[-1]) - (x.shape[-1] - 1) / 2, ir.real_dtype(x.dtype))
        level -= (level * ramp).sum(-1, keepdims=True) / np.maximum((ramp * ramp).sum(), 0.5) * ramp
    return moved_back(level, -1, axis)
