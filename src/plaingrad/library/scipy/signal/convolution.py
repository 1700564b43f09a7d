"""Convolution in any number of dimensions."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import scipy.signal

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, INT64, Dim
from plaingrad.library.arrays import views
from plaingrad.library.arrays.creation import asarray
from plaingrad.library.arrays.indexing import copy_of
from plaingrad.library.arrays.padding import pad
from plaingrad.library.elementwise.pointwise import conjugate
from plaingrad.library.numerics.convolution import Span, convolved, span_of
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    as_array,
    axes_of,
    cast,
    integer,
    new_array,
    result_type,
    value_of,
)

Lengths = list[tuple[Dim, Dim]]  # of both arrays, along each axis
# When both arrays have more elements than this, Fourier transforms are quicker than sums.
LARGEST_DIRECT = 256
BOUNDARIES = {"fill": "constant", "pad": "constant", "wrap": "wrap", "circular": "wrap"}
BOUNDARIES |= {"symm": "symmetric", "symmetric": "symmetric"}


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
    if boundary not in BOUNDARIES:
        raise ValueError(f"Acceptable boundary flags are {', '.join(BOUNDARIES)}.")
    _require_cover(_lengths(a, b), mode)
    spans = _spans(_lengths(a, b), mode, leans_right=correlates)
    if mode != "valid" and (boundary != "fill" or not isinstance(fillvalue, int) or fillvalue):
        options = {"constant_values": fillvalue} if boundary == "fill" else {}
        margins = [(length - 1,) * 2 for length in b.shape]
        a = pad(asarray(a, result_type(a, b)), margins, BOUNDARIES[boundary], **options)
        spans = [(at + m - 1, n) for (at, n), m in zip(spans, b.region.shape, strict=True)]
    return convolved(a, conjugate(views.flip(b)) if correlates else b, spans)


implements(scipy.signal.convolve2d)(partial(_in_the_plane, False))
implements(scipy.signal.correlate2d)(partial(_in_the_plane, True))
