"""Matrix products by CuPy, which stops the GPU at an element that is not at a multiple of its size.
A field of a record may not be, nor a complex view of real numbers."""

from __future__ import annotations

import math
from typing import Any

from plaingrad.ir import BYTE


def multiply_into(cupy: Any, out: Any, a: Any, b: Any) -> None:
    a, b = (x if _is_aligned(x) else _copy(cupy, cupy.empty(x.shape, x.dtype), x) for x in (a, b))
    if _is_aligned(out):
        cupy.matmul(a, b, out=out)
    else:
        _copy(cupy, out, cupy.matmul(a, b))


def _is_aligned(array: Any) -> bool:
    return not math.gcd(array.data.ptr, *array.strides) % array.itemsize


def _copy(cupy: Any, target: Any, source: Any) -> Any:
    """Byte by byte."""
    ours, theirs = (
        cupy.ndarray((*x.shape, x.itemsize), BYTE, memptr=x.data, strides=(*x.strides, 1))
        for x in (target, source)
    )
    ours[...] = theirs
    return target
