"""Banded systems. Row r of `bands` holds the diagonal that is `upper - r` above the main one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from plaingrad.ir import FLAG, ArrayType, Type, Value
from plaingrad.ops.arithmetic import conjugate, scale
from plaingrad.ops.arrays import sum_over, unreduce
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.matrices import total
from plaingrad.ops.primitive import Tangent
from plaingrad.ops.solves import Tangents, Values


def _diagonals(length: int, lower: int, upper: int) -> Iterator[tuple[int, slice, slice]]:
    """Each row of the bands, with the rows and the columns of the matrix that it runs through."""
    for band in range(lower + upper + 1):
        row, column = max(band - upper, 0), max(upper - band, 0)
        count = max(length - row - column, 0)
        yield band, slice(row, row + count), slice(column, column + count)


class SpreadRows(Foreign):
    """`spread_rows[lower, upper](x)` has at (r, j) the row of x that `bands[r, j]` lies in."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        (x,) = operands
        return [ArrayType(x.dtype, (attrs["lower"] + attrs["upper"] + 1, *x.shape))]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        (x,) = operands
        spread = np.zeros((attrs["lower"] + attrs["upper"] + 1, *x.shape), x.dtype)
        for band, rows, columns in _diagonals(len(x), **attrs):
            spread[band, columns] = x[rows]
        return [spread]

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Tangents:
        return [sum_rows(cotangent, **attrs)]


class SumRows(Foreign):
    """The transpose of `spread_rows`."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [ArrayType(operands[0].dtype, operands[0].shape[1:])]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        sums = np.zeros_like(operands[0][0])
        for band, rows, columns in _diagonals(len(sums), **attrs):
            sums[rows] += operands[0][band, columns]
        return [sums]

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Tangents:
        return [spread_rows(cotangent, **attrs)]


def _product(bands: Value, x: Value, adjoint: bool, **widths: int) -> Value:
    shape = (*bands.shape, x.shape[1])
    factors = unreduce(bands, shape, [2])
    if adjoint:
        return sum_over(scale(conjugate(factors), spread_rows(x, **widths)), [0])
    return sum_rows(scale(factors, unreduce(x, shape, [0])), **widths)


def _solution(bands: Any, b: Any, lower: int, upper: int, adjoint: bool) -> Any:
    """None if the matrix is singular."""
    from scipy.linalg import solve_banded

    if adjoint:
        given, bands = bands, np.zeros_like(bands)
        for band, rows, columns in _diagonals(len(b), lower, upper):
            bands[-1 - band, rows] = given[band, columns].conj()
        lower, upper = upper, lower
    try:
        return solve_banded((lower, upper), bands, b, check_finite=False)
    except np.linalg.LinAlgError:
        return None


class SolveBanded(Foreign):
    """`solve_banded[adjoint, lower, upper](bands, b)`, for a matrix known to be regular."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[1].type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        bands, b = operands
        x = _solution(bands, b, **attrs)
        return [np.where(b.any(axis=0), np.nan if x is None else x, 0)]

    def jvp(self, out: Value, operands: Values, tangents: Tangents, **attrs: Any) -> Tangent:
        bands_dot, b_dot = tangents
        change = total(b_dot, None if bands_dot is None else -_product(bands_dot, out, **attrs))
        return self(operands[0], change, **attrs)

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Tangents:
        return [None, self(operands[0], cotangent, **attrs | {"adjoint": not attrs["adjoint"]})]


class TrySolveBanded(Foreign):
    """`try_solve_banded[lower, upper](bands, b)` also gives whether the matrix is regular."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[1].type, FLAG]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        bands, b = operands
        x = _solution(bands, b, adjoint=False, **attrs)
        return (b, False) if x is None else (x, True)

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        return solve_banded.jvp(outs[0], operands, tangents, adjoint=False, **attrs), None


spread_rows, sum_rows = SpreadRows("spread_rows"), SumRows("sum_rows")
solve_banded, try_solve_banded = SolveBanded("solve_banded"), TrySolveBanded("try_solve_banded")
