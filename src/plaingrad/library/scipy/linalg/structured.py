"""The special matrices of `scipy.linalg`."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg

from plaingrad.library.creation import arange, array, zeros
from plaingrad.library.joining import concatenate
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import result_type


def _vector(x: Any) -> Array:
    vector = array(x, copy=None, ndmin=1)
    if vector.ndim > 1:
        raise unsupported("a batch of structured matrices")
    return vector


@implements(scipy.linalg.toeplitz)
def toeplitz(c: Any, r: Any = None) -> Any:
    c = _vector(c)
    r = c.conj() if r is None else _vector(r)
    return concatenate([c[::-1], r[1:]])[arange(c.size)[::-1, None] + arange(r.size)]


@implements(scipy.linalg.hankel)
def hankel(c: Any, r: Any = None) -> Any:
    c = _vector(c)
    r = np.zeros_like(c) if r is None else _vector(r)
    return concatenate([c, r[1:]])[arange(c.size)[:, None] + arange(r.size)]


@implements(scipy.linalg.circulant)
def circulant(c: Any) -> Any:
    c = _vector(c)
    return c[arange(c.size)[:, None] - arange(c.size)]


@implements(scipy.linalg.block_diag)
def block_diag(*arrs: Any) -> Any:
    blocks = [array(x, copy=None, ndmin=2) for x in arrs] or [zeros((1, 0))]
    if any(block.ndim > 2 for block in blocks):
        raise unsupported("scipy.linalg.block_diag on batches")
    shape = [sum(block.shape[axis] for block in blocks) for axis in (0, 1)]
    whole = rest = zeros(shape, result_type(*blocks))
    for block in blocks:
        rows, columns = block.shape
        rest[:rows, :columns] = block
        rest = rest[rows:, columns:]
    return whole
