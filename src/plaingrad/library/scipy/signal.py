"""Convolution in any number of dimensions, and recursive filters."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import scipy.signal

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, INT64, Dim, Value
from plaingrad.library import views
from plaingrad.library.broadcasting import same
from plaingrad.library.convolution import Span, convolved, span_of
from plaingrad.library.creation import array, asarray, empty, zeros
from plaingrad.library.delegation import delegates
from plaingrad.library.indexing import copy_of
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.searching import as_vector
from plaingrad.library.tracers import Array
from plaingrad.library.ufuncs import conjugate
from plaingrad.library.values import (
    as_array,
    axes_of,
    axis_of,
    cast,
    integer,
    new_array,
    result_type,
    value_of,
)

Lengths = list[tuple[Dim, Dim]]  # of both arrays, along each axis
# When both arrays have more elements than this, Fourier transforms are quicker than sums.
LARGEST_DIRECT = 256


def _operands(in1: Any, in2: Any) -> tuple[Array, Array]:
    a, b = as_array(in1), as_array(in2)
    if a.ndim != b.ndim:
        raise ValueError("in1 and in2 should have the same dimensionality")
    if not a.ndim or result_type(a, b).kind == "b":
        raise unsupported("a convolution of single numbers, or of booleans")
    for dim in a.region.shape + b.region.shape:
        ops.give_up_unless(ops.less(0, dim), "a convolution of an empty array")
    return a, b


def _spans(lengths: Lengths, mode: str, leans_right: bool = False) -> list[Span]:
    if mode == "same":
        return [((m - 1 + leans_right) >> 1, n) for n, m in lengths]
    return [span_of(mode, n, m) for n, m in lengths]


def _require_cover(lengths: Lengths, mode: str, stretches: bool = False) -> None:
    """If it `stretches`, an axis of length 1 fits any other."""
    first_covers = second_covers = ops.as_flag(True)
    for n, m in lengths:
        is_free = ops.as_flag(stretches) & ops.equal(ops.minimum(n, m), 1)
        first_covers &= ops.less_equal(m, n) | is_free
        second_covers &= ops.less_equal(n, m) | is_free
    message = "For 'valid' mode, one must be at least as large as the other in every dimension"
    ops.check(mode != "valid" or first_covers | second_covers, ValueError, message)


def _lengths(a: Array, b: Array) -> Lengths:
    return list(zip(a.region.shape, b.region.shape, strict=True))


def _quick_length(length: Dim) -> Any:
    """The next that is a power of two times a number up to 8."""
    octave = cast(ops.log2(cast(ir.as_value(length), FLOAT64)), INT64)
    step = ops.left_shift(1, ops.maximum(octave - 2, 0))
    return integer((length + step - 1) // step * step)


@implements(scipy.signal.fftconvolve, scipy.signal.oaconvolve)
def fftconvolve(in1: Any, in2: Any, mode: str = "full", axes: Any = None) -> Any:
    a, b = _operands(in1, in2)
    lengths, axes = _lengths(a, b), axes_of(axes, a.ndim)
    if not axes:
        raise ValueError("when provided, axes cannot be empty")
    if not ir.is_inexact(a.dtype) or not ir.is_inexact(b.dtype):
        # SciPy then only multiplies, and so gives another dtype.
        is_thin = [integer(ops.minimum(*lengths[k])) == 1 for k in axes]
        ops.give_up_unless(ops.any_of(~value_of(is_thin)), "fftconvolve of a single integer")
    _require_cover([lengths[k] for k in axes], mode, stretches=True)
    sizes = [_quick_length(sum(lengths[k]) - 1) for k in axes]
    is_real = result_type(a, b).kind != "c"
    there, back = (np.fft.rfftn, np.fft.irfftn) if is_real else (np.fft.fftn, np.fft.ifftn)
    full = back(there(a, sizes, axes) * there(b, sizes, axes), sizes, axes)
    spans = _spans(lengths, mode)
    for k, (n, m) in enumerate(lengths):
        if k not in axes:
            spans[k] = (
                ((ops.maximum(n, m) - n) >> 1, n) if mode == "same" else (0, ops.maximum(n, m))
            )
    region = as_array(full).region
    corner = region.element([start for start, _ in spans]).offset
    shape = ir.as_shape([length for _, length in spans])
    return copy_of(Array(region._replace(offset=corner, shape=shape), None))


@implements(scipy.signal.convolve)
def convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    if method not in ("auto", "direct", "fft"):
        raise ValueError("Acceptable method flags are 'auto', 'direct', or 'fft'.")
    a, b = _operands(in1, in2)
    lengths, dtype = _lengths(a, b), result_type(a, b)
    _require_cover(lengths, mode)
    spans = _spans(lengths, mode)
    if method == "direct" or not ir.is_inexact(dtype):
        return convolved(a, b, spans)
    a, b = asarray(a, dtype), asarray(b, dtype)
    is_long = value_of(a.size > LARGEST_DIRECT) & value_of(b.size > LARGEST_DIRECT)
    (found,) = ir.branch(
        is_long | ops.as_flag(method == "fft"),
        lambda: [value_of(fftconvolve(a, b, mode))],
        lambda: [value_of(convolved(a, b, spans))],
    )
    return new_array(found)


@implements(scipy.signal.correlate)
def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    return convolve(in1, conjugate(views.flip(in2)), mode, method)


def _in_the_plane(
    correlates: bool,
    /,
    in1: Any,
    in2: Any,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: Any = 0,
) -> Any:
    a, b = _operands(in1, in2)
    if a.ndim != 2:
        raise ValueError("the inputs must both be 2-D arrays")
    if boundary != "fill":
        raise unsupported(f"boundary={boundary!r}", "Use np.pad, and then mode='valid'.")
    ops.give_up_unless(value_of(fillvalue == 0), "a fillvalue other than 0")
    _require_cover(_lengths(a, b), mode)
    spans = _spans(_lengths(a, b), mode, leans_right=correlates)
    return convolved(a, conjugate(views.flip(b)) if correlates else b, spans)


implements(scipy.signal.convolve2d)(partial(_in_the_plane, False))
implements(scipy.signal.correlate2d)(partial(_in_the_plane, True))


@implements(scipy.signal.lfilter)
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    """In the transposed direct form II, whose delays are what `zi` holds."""
    (b, a), x = (as_vector(array(p, copy=None, ndmin=1)) for p in (b, a)), as_array(x)
    axis, dtype = axis_of(axis, x.ndim), result_type(b, a, x, *([] if zi is None else [zi]))
    if not ir.is_inexact(dtype):
        raise unsupported("lfilter of integers alone", "Convert the signal to floats.")
    ops.check(value_of(a[0] != 0), ValueError, "the first coefficient of a must not be 0")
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

    def step(index: Value) -> list[Value]:
        sample = samples[integer(index)]
        outputs[integer(index)] = output = delays[0] + forward[0] * sample
        delays[:-1] = delays[1:] + forward[spread] * sample - back[spread] * output
        return []

    ir.repeat(samples.region.shape[0], [], step)
    y, final = (Array(views.moveaxis(z, 0, axis).region, None) for z in (outputs, delays[:-1]))
    return y if zi is None else (y, final)


delegates(scipy.signal.find_peaks)
