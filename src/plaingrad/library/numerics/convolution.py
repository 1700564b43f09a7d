"""Convolution and correlation by direct sums."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import BOOL, INT64, Dim, Value
from plaingrad.library.arrays.creation import as_vector, at_least
from plaingrad.library.elementwise.pointwise import conjugate
from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array
from plaingrad.library.values import allocate, result_type, value_of

Span = tuple[Dim, Dim]  # a start and a length


def convolved(a: Array, b: Array, spans: Sequence[Span]) -> Any:
    """A block of the full convolution. Each element of one array adds in a shifted copy of the
    other, cut to the block. Nothing is padded, so an infinity never meets a zero."""
    sizes = ir.static_size(a.region.shape), ir.static_size(b.region.shape)
    if sizes[0] is not None and (sizes[1] is None or sizes[0] < sizes[1]):
        a, b = b, a
    dtype = result_type(a, b)
    working = INT64 if dtype == BOOL else dtype
    total = allocate(ir.as_shape([length for _, length in spans]), working, (), zeroed=True)

    def add_copies(*index: Value) -> Sequence[Value]:
        if len(index) < b.ndim:
            return ir.repeat(b.region.shape[len(index)], [], partial(add_copies, *index))
        sources, targets, lengths = [], [], []
        for i, (start, length), own in zip(index, spans, a.region.shape, strict=True):
            sources.append(ops.maximum(start - i, 0))
            targets.append(ops.maximum(i - start, 0))
            lengths.append(ops.maximum(ops.minimum(own - sources[-1], length - targets[-1]), 0))
        source, target = (
            x.region._replace(offset=x.region.element(corner).offset, shape=ir.as_shape(lengths))
            for x, corner in ((a, sources), (total, targets))
        )
        factor = value_of(Array(b.region.element(index), ()), working)
        ops.accumulate(target, value_of(Array(source, None), working) * factor)
        return []

    add_copies()
    return total.astype(dtype, copy=False)


def span_of(mode: Any, n: Dim, m: Dim) -> Span:
    """The part of the full convolution of lengths n and m that one of NumPy's modes keeps."""
    shorter, longer = ops.minimum(n, m), ops.maximum(n, m)
    if mode in ("full", 2):
        return 0, n + m - 1
    if mode in ("same", 1):
        return (shorter - 1) >> 1, longer
    if mode in ("valid", 0):
        return shorter - 1, longer - shorter + 1
    raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")


def _require_elements(a: Array, v: Array) -> None:
    for name, x in ("a", a), ("v", v):
        ops.check(x.region.shape[0] > 0, ValueError, f"{name} cannot be empty")


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = (as_vector(at_least(1, x)) for x in (a, v))
    _require_elements(a, v)
    return convolved(a, v, [span_of(mode, a.region.shape[0], v.region.shape[0])])


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = as_vector(a), as_vector(v)
    _require_elements(a, v)
    (n,), (m,) = a.region.shape, v.region.shape
    start, length = span_of(mode, n, m)
    # NumPy slides the shorter along the longer, and reverses the result if that was a swap.
    start = ops.where(ops.less(n, m), n + m - 1 - length - start, start)
    return convolved(a, conjugate(v[::-1]), [(start, length)])
