"""Grids of coordinates, and arrays of indices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import BOOL, INT64
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.arrays.creation import asarray, empty
from plaingrad.library.arrays.layouts import broadcast_arrays
from plaingrad.library.arrays.ranges import arange, linspace
from plaingrad.library.arrays.taking import flatnonzero
from plaingrad.library.python.conversions import to_whole
from plaingrad.library.registry import Proxy, implements, stands_for
from plaingrad.library.tracers import Array
from plaingrad.library.values import as_array, dims_of, dtype_of, integer, is_integer, result_type


def _crossed(lines: Sequence[Array]) -> tuple[Array, ...]:
    """Views of one-dimensional arrays, each along an axis of its own."""
    return tuple(
        views.rearranged(line, [0 if axis == k else None for axis in range(len(lines))])
        for k, line in enumerate(lines)
    )


def _dense(lines: Sequence[Array], dtype: Any) -> Array:
    grid = empty((len(lines), *[line.shape[0] for line in lines]), dtype)
    for k, line in enumerate(_crossed(lines)):
        grid[k] = line
    return grid


@implements(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    dims = dims_of(dimensions)
    for dim in dims:
        ops.check(dim >= 0, ValueError, "negative dimensions are not allowed")
    lines = [arange(integer(dim), dtype=dtype) for dim in dims]
    return _crossed(lines) if sparse else _dense(lines, dtype)


@implements(np.ix_)
def ix_(*args: Any) -> tuple[Array, ...]:
    lines = [as_array(x, INT64 if isinstance(x, list | tuple) and not x else None) for x in args]
    if any(line.ndim != 1 for line in lines):
        raise ValueError("Cross index must be 1 dimensional")
    return _crossed([flatnonzero(line) if line.dtype == BOOL else line for line in lines])


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    grids = _crossed([reshaping.reshape(x, -1) for x in xi])
    if indexing == "xy" and len(grids) > 1:
        grids = tuple(views.swapaxes(grid, 0, 1) for grid in grids)
    if not sparse:
        grids = broadcast_arrays(*grids)
    if copy:
        return tuple(grid.copy() for grid in grids)
    return list(grids) if sparse else grids


def counts_points(span: slice) -> bool:
    """An imaginary step, as in `0:1:5j`, is the number of points."""
    return span.step is not None and dtype_of(span.step).kind == "c"


def spaced(span: slice) -> Any:
    """The points that a slice stands for in `np.r_`."""
    start = 0 if span.start is None else span.start
    if counts_points(span):
        return linspace(start, span.stop, to_whole(ops.trunc, abs(span.step)))
    return arange(start, span.stop, span.step)


def _bounds(span: slice) -> tuple[Any, Any, Any]:
    step = 1 if span.step is None else abs(span.step) if counts_points(span) else span.step
    return 0 if span.start is None else span.start, span.stop, step


def _grid_line(span: slice, dtype: Any) -> Any:
    start, stop, step = _bounds(span)
    if all(map(is_integer, (start, stop, step))):
        return arange(start, stop, step, INT64).astype(dtype)
    if counts_points(span):
        count = to_whole(ops.trunc, step)
        step = (stop - start) / (count - 1 + (count == 1))
    else:
        count = to_whole(ops.ceil, (stop - start) / step)
    return asarray(arange(count, dtype=dtype) * step + start, dtype)


class Grid(Proxy):
    def __init__(self, kind: type, is_sparse: bool) -> None:
        self.python_type, self._is_sparse = kind, is_sparse

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return (
                _grid_line(key, result_type(*_bounds(key))) if counts_points(key) else spaced(key)
            )
        dtype = result_type(*[bound for span in key for bound in _bounds(span)])
        lines = [_grid_line(span, dtype) for span in key]
        return _crossed(lines) if self._is_sparse else _dense(lines, dtype)


stands_for(type(np.mgrid))(lambda grid, _: Grid(type(grid), is_sparse=False))
stands_for(type(np.ogrid))(lambda grid, _: Grid(type(grid), is_sparse=True))


@stands_for(type(np.s_))
class KeyMaker(Proxy):
    python_type = type(np.s_)

    def __init__(self, _: Any, part: Callable[[str], Any]) -> None:
        self._makes_tuple = part("maketuple")

    def __getitem__(self, key: Any) -> Any:
        return (key,) if self._makes_tuple and not isinstance(key, tuple) else key
