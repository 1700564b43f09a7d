"""Columns that share no row can share a sweep. A pattern is two arrays, of rows and of columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad.library.derivatives import differentiator
from plaingrad.library.registry import Replacement
from plaingrad.records import dataclass
from plaingrad.transforms.dispatch.transform import Transform
from plaingrad.transforms.sparse.sweeps import NDArray
from plaingrad.transforms.transformed import call_transformed

PALETTE = 62  # colours whose flags fit in one integer
WORTH_COMPILING = 20_000  # entries
SECOND_DIRECTION = 8  # what it costs to compile and check, in sweeps


def colour(rows: NDArray, columns: NDArray, height: int, width: int) -> NDArray:
    """For each column, the first colour that no earlier column in one of its rows has."""
    order, starts = grouped(columns, width)
    if len(rows) < WORTH_COMPILING:
        return _first_fit(starts, rows[order], height)
    colours: NDArray = call_transformed(_FirstFit(), colour, "native", starts, rows[order], height)
    return colours


def grouped(keys: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """The order that sorts the keys, and where in it each of `range(count + 1)` starts."""
    narrow = keys.astype(np.min_scalar_type(count))  # NumPy sorts small integers in linear time.
    sizes = np.bincount(keys, minlength=count)
    return np.argsort(narrow, kind="stable"), np.concatenate([[0], np.cumsum(sizes)])


def _first_fit(starts: NDArray, rows: NDArray, height: int) -> NDArray:
    """Each row has a flag for each colour that it has met, so columns are never compared."""
    colours = np.full(len(starts) - 1, -1)
    base, remaining, full = 0, len(colours), 2**PALETTE - 1
    while remaining:
        met = np.zeros(height, np.int64)
        for column in range(len(colours)):
            if colours[column] >= 0:
                continue
            taken, k = np.int64(0), starts[column]
            while k < starts[column + 1] and taken != full:
                taken, k = taken | met[rows[k]], k + 1
            if taken != full:
                free = np.int64(0)
                while taken >> free & 1:
                    free += 1
                for entry in range(starts[column], starts[column + 1]):
                    met[rows[entry]] |= 1 << free
                colours[column], remaining = base + free, remaining - 1
        base += PALETTE
    return colours


@dataclass(frozen=True, eq=False)
class _FirstFit(Transform):
    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return differentiator().invoke(Replacement("first_fit", _first_fit, staged=True), args, {})


def crowded_rows(rows: NDArray, columns: NDArray, height: int) -> tuple[int, NDArray]:
    """Flags for the rows that are better swept the other way, after a bound on all the sweeps."""
    counts = np.bincount(rows, minlength=height)
    most = int(counts.max(initial=0))
    best, limit = (most, most), most // 2
    while most > 2 * SECOND_DIRECTION:
        across = np.bincount(columns[counts[rows] > limit]).max()
        sweeps = counts[counts <= limit].max(initial=0) + across + SECOND_DIRECTION
        best = min(best, (int(sweeps), limit))
        if not limit or across > best[0]:
            break
        limit //= 2
    return best[0], counts > best[1]
