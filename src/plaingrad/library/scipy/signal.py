"""Convolution in any number of dimensions, and recursive filters."""

from __future__ import annotations

from typing import Any

import scipy.signal

from plaingrad import ir, ops
from plaingrad.ir import FLOAT64, Value
from plaingrad.library import views
from plaingrad.library.broadcasting import same
from plaingrad.library.convolution import Span, convolved, span_of
from plaingrad.library.creation import array, asarray, empty, zeros
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.searching import as_vector
from plaingrad.library.tracers import Array
from plaingrad.library.ufuncs import conjugate
from plaingrad.library.values import as_array, axis_of, integer, result_type, value_of


def _operands(in1: Any, in2: Any) -> tuple[Array, Array]:
    a, b = as_array(in1), as_array(in2)
    if a.ndim != b.ndim:
        raise ValueError("in1 and in2 should have the same dimensionality")
    if not a.ndim:
        raise unsupported("a convolution of single numbers")
    for dim in a.region.shape + b.region.shape:
        ops.give_up_unless(ops.less(0, dim), "a convolution of an empty array")
    return a, b


def _spans(a: Array, b: Array, mode: str) -> list[Span]:
    lengths = list(zip(a.region.shape, b.region.shape, strict=True))
    if mode == "same":
        return [((m - 1) >> 1, n) for n, m in lengths]
    if mode == "valid":
        first_covers = second_covers = ops.as_flag(True)
        for n, m in lengths:
            first_covers &= ops.less_equal(m, n)
            second_covers &= ops.less_equal(n, m)
        message = "For 'valid' mode, one must be at least as large as the other in every dimension"
        ops.check(first_covers | second_covers, ValueError, message)
    return [span_of(mode, n, m) for n, m in lengths]


@implements(scipy.signal.convolve)
def convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    """Every method gives the direct sum, which the others equal to rounding."""
    if method not in ("auto", "direct", "fft"):
        raise ValueError("Acceptable method flags are 'auto', 'direct', or 'fft'.")
    a, b = _operands(in1, in2)
    return convolved(a, b, _spans(a, b, mode))


@implements(scipy.signal.correlate)
def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    return convolve(in1, conjugate(views.flip(in2)), mode, method)


def _require_plain_edges(a: Array, boundary: str, fillvalue: Any) -> None:
    if a.ndim != 2:
        raise ValueError("the inputs must both be 2-D arrays")
    if boundary != "fill":
        raise unsupported(f"boundary={boundary!r}", "Use np.pad, and then mode='valid'.")
    ops.give_up_unless(value_of(fillvalue == 0), "a fillvalue other than 0")


@implements(scipy.signal.convolve2d)
def convolve2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    a, b = _operands(in1, in2)
    _require_plain_edges(a, boundary, fillvalue)
    return convolved(a, b, _spans(a, b, mode))


@implements(scipy.signal.lfilter)
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    """In the transposed direct form II, whose delays are what `zi` holds."""
    (b, a), x = (as_vector(array(p, copy=None, ndmin=1)) for p in (b, a)), as_array(x)
    axis, dtype = axis_of(axis, x.ndim), result_type(b, a, x, *([] if zi is None else [zi]))
    dtype = dtype if ir.is_inexact(dtype) else FLOAT64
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
