"""Sparse matrices that are made of others: blocks, Kronecker products and triangles."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from plaingrad.library.arrays.creation import asarray
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.samples import quietly
from plaingrad.library.scipy.sparse.building import from_dense, identity
from plaingrad.library.scipy.sparse.matrix import Sparse
from plaingrad.library.scipy.sparse.storage import Coordinates, joined
from plaingrad.library.tracers import Array
from plaingrad.library.values import require, supported


def _entries(x: Any) -> Coordinates:
    return (x if isinstance(x, Sparse) else from_dense(x)).entries()


def _sample(x: Any) -> Any:
    if isinstance(x, Sparse):
        return x.python_type(np.eye(4, dtype=x.dtype))
    return x if x is None else np.eye(4, dtype=from_dense(x).dtype)


def _like(entries: Coordinates, function: Any, *samples: Any, **options: Any) -> Sparse:
    """Of the class and dtype that SciPy gives for the samples."""
    with quietly():
        found = function(*samples, **options)
    kind = type(found.tocoo() if found.format == "bsr" else found)
    return Sparse(kind, entries.with_data(asarray(entries.data, supported(found.dtype))))


def _kronecker(a: Coordinates, b: Coordinates) -> Coordinates:
    (rows, columns), data = b.shape, a.data[:, None] * b.data
    parts = data, a.row[:, None] * rows + b.row, a.col[:, None] * columns + b.col
    return Coordinates((a.shape[0] * rows, a.shape[1] * columns), *[x.reshape(-1) for x in parts])


@implements(sparse.kron)
def kron(A: Any, B: Any, format: str | None = None) -> Sparse:
    """Where SciPy chooses the format bsr, we give coo."""
    entries = _kronecker(_entries(A), _entries(B))
    return _like(entries, sparse.kron, _sample(A), _sample(B), format=format)


@implements(sparse.kronsum)
def kronsum(A: Any, B: Any, format: str | None = None) -> Sparse:
    a, b = _entries(A), _entries(B)
    for x in a, b:
        require(x.shape[0] == x.shape[1], ValueError, "A and B must be square")
    unit_a, unit_b = (identity(x.shape[0], x.data.dtype).entries() for x in (a, b))
    terms = [_kronecker(unit_b, a), _kronecker(b, unit_a)]
    total = joined(terms[0].shape, terms)
    return _like(total, sparse.kronsum, _sample(A), _sample(B), format=format)


def _tiled(grid: list[list[Any]]) -> Coordinates:
    cells = [((i, j), x) for i, row in enumerate(grid) for j, x in enumerate(row)]
    blocks = {place: _entries(x) for place, x in cells if x is not None}
    sizes: list[list[Any]] = [[None] * len(grid), [None] * len(grid[0])]
    for place, block in blocks.items():
        for axis, k in enumerate(place):
            size = sizes[axis][k] = block.shape[axis] if sizes[axis][k] is None else sizes[axis][k]
            require(size == block.shape[axis], ValueError, "blocks have incompatible dimensions")
    tops, lefts = ([0, *itertools.accumulate(0 if n is None else n for n in x)] for x in sizes)
    shape = tops[-1], lefts[-1]
    moved = [(x.data, x.row + tops[i], x.col + lefts[j]) for (i, j), x in blocks.items()]
    return joined(shape, [Coordinates(shape, *parts) for parts in moved])


def _from_blocks(function: Any, /, blocks: Any, format: Any = None, dtype: Any = None) -> Sparse:
    if isinstance(blocks, Array):
        raise unsupported(f"{function.__name__} of an array of blocks", "Pass a list.")
    is_nested = function in (sparse.bmat, sparse.block_array)
    if is_nested:
        grid = [list(row) for row in blocks]
    elif function is sparse.block_diag:
        grid = [[x if i == j else None for j in range(len(blocks))] for i, x in enumerate(blocks)]
    else:
        grid = [list(blocks)] if function is sparse.hstack else [[x] for x in blocks]
    samples = [list(map(_sample, x)) if is_nested else _sample(x) for x in blocks]
    return _like(_tiled(grid), function, samples, format=format, dtype=dtype)


for _function in sparse.bmat, sparse.block_array, sparse.block_diag, sparse.hstack, sparse.vstack:
    implements(_function)(partial(_from_blocks, _function))


def _triangle(function: Any, /, A: Any, k: Any = 0, format: str | None = None) -> Sparse:
    own = _entries(A)
    kept = own.col - own.row <= k if function is sparse.tril else own.col - own.row >= k
    entries = Coordinates(own.shape, own.data[kept], own.row[kept], own.col[kept])
    return _like(entries, function, _sample(A), format=format)


for _function in sparse.tril, sparse.triu:
    implements(_function)(partial(_triangle, _function))
