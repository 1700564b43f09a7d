"""Subscripts of integers and slices, which vary too much for recipes. Anything unusual, and every
mistake, is left to the library."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.eager.recording.duals import Dual
from plaingrad.library.tracers import Array, Scalar

INTEGERS = frozenset([int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])])
BOUNDS = INTEGERS | {type(None)}


def selected(array: Array, key: Any) -> Array | None:
    """The view that `key` picks, which has rank 0 for an element."""
    region: Any = array.region
    buffer, offset, shape, strides, dtype = region
    parts = key if type(key) is tuple else (key,)
    if not 0 < len(parts) <= len(shape) or dtype.names:
        return None
    ranks = array.ranks or (0,) * len(shape)
    kept = []
    for part, length, stride, rank in zip(parts, shape, strides, ranks, strict=False):
        if type(part) in INTEGERS and -length <= (index := int(part)) < length:
            offset += index % length * stride
        elif type(part) is slice and BOUNDS.issuperset(
            map(type, (part.start, part.stop, part.step))
        ):
            span = range(length)[part] or range(0)
            offset += span.start * stride
            kept.append((len(span), span.step * stride, rank))
        else:
            return None
    taken = len(parts)
    shape, strides, ranks = shape[taken:], strides[taken:], ranks[taken:]
    for length, stride, rank in reversed(kept):
        shape, strides, ranks = (length, *shape), (stride, *strides), (rank, *ranks)
    region = ops.Region(buffer, offset, shape, strides, dtype)
    return Array(region, None if array.ranks is None else ranks, array.writeable)


def element(view: Array) -> Any:
    region: Any = view.region
    datum = region.buffer.access(ops.READ, region[1:])
    return Scalar(datum, False) if type(datum) is Dual else datum


def positions(array: Array, key: Any) -> tuple[Any, ...] | None:
    """The index arrays that say the same as a mask. NumPy finds them far sooner than we would."""
    if type(key) is not Array or key.dtype.kind != "b" or not key.ndim:
        return None
    region: Any = key.region
    if region.shape != array.region.shape[: key.ndim]:
        return None
    return np.nonzero(region.buffer.access(ops.READ, region[1:]))
