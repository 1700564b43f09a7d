"""Gaussian elimination on scalars, for the smallest matrices.

A call of LAPACK would cost a hundred times the arithmetic. Several uses of one matrix share their
common steps.
"""

from __future__ import annotations

import functools
from typing import TypeAlias

from plaingrad import ir, ops
from plaingrad.ir import DType, Value
from plaingrad.library.elementwise.kernels import sign
from plaingrad.library.values import cast

# Up to this side, the elimination itself is differentiated, and all stays in registers.
LARGEST_SIDE, MOST_COLUMNS = 3, 8
# As a share of the rest of its row. Second derivatives through a weaker pivot lose digits.
WEAKEST_PIVOT = 1e-4
Rows: TypeAlias = list[list[Value]]


def is_small(a: Value, columns: ir.Dim = 1) -> bool:
    shape = ir.static_shape((*a.shape, columns))
    if shape is None or len(shape) != 3:
        return False
    return 0 < shape[0] <= LARGEST_SIDE and 0 < shape[2] <= MOST_COLUMNS


def rows_of(x: Value) -> Rows:
    """In double precision, which NumPy works in whatever it is given."""
    region, (m, n) = ops.store(x), ir.static_shape(x.shape) or (0, 0)
    wide = ir.COMPLEX128 if x.dtype.kind == "c" else ir.FLOAT64
    return [[cast(ops.read(region.element((i, j))), wide) for j in range(n)] for i in range(m)]


def _matrix(rows: Rows, dtype: DType) -> Value:
    region = ops.fresh_region(ir.ArrayType(dtype, (len(rows), len(rows[0]))))
    for i, row in enumerate(rows):
        for j, element in enumerate(row):
            ops.write(region.element((i, j)), cast(element, dtype))
    return ops.read(region)


def size_of(x: Value) -> Value:
    if x.dtype.kind == "c":
        return ops.absolute(ops.real(x)) + ops.absolute(ops.imag(x))
    return ops.absolute(x)


def _eliminate(rows: Rows) -> tuple[Rows, Value]:
    """Each row of the upper factor from its pivot on, and whether the row swaps were odd."""
    upper: Rows = []
    is_odd: Value = ir.FALSE
    while rows:
        top, *rest = rows
        for k, row in enumerate(rest):
            swaps = size_of(top[0]) < size_of(row[0])
            rest[k] = [ops.where(swaps, x, y) for x, y in zip(top, row, strict=True)]
            top = [ops.where(swaps, y, x) for x, y in zip(top, row, strict=True)]
            is_odd ^= swaps
        upper.append(top)
        # Below a zero pivot there are only zeros, and nothing to subtract.
        pivot = ops.where(ops.equal(top[0], 0), 1, top[0])
        rows = [
            [x - row[0] / pivot * y for x, y in zip(row[1:], top[1:], strict=True)] for row in rest
        ]
    return upper, is_odd


def are_regular(pivots: list[Value]) -> Value:
    return functools.reduce(ops.bitwise_and, [~ops.equal(pivot, 0) for pivot in pivots])


def signed_product(factors: list[Value], is_odd: Value) -> Value:
    product = functools.reduce(ops.multiply, factors)
    return ops.where(is_odd, 0 - product, product)


def signed_logarithm(pivots: list[Value], is_odd: Value, dtype: DType) -> tuple[Value, Value]:
    """The sign of their product, and the logarithm of its magnitude."""
    logarithm = functools.reduce(ops.add, [ops.log(ops.absolute(pivot)) for pivot in pivots])
    unit = signed_product(list(map(sign, pivots)), is_odd)
    return cast(unit, dtype), cast(logarithm, ir.real_dtype(dtype))


def _substitute_back(upper: Rows) -> Rows:
    solved: Rows = []
    for pivot, *row in reversed(upper):
        rest = row[len(solved) :]
        for factor, known in zip(row, solved, strict=False):
            rest = [x - factor * y for x, y in zip(rest, known, strict=True)]
        solved.insert(0, [x / pivot for x in rest])
    return solved


def solve(a: Value, b: Value) -> tuple[Value, Value]:
    """The solution, and whether the matrix is regular."""
    upper, _ = _eliminate(
        [left + right for left, right in zip(rows_of(a), rows_of(b), strict=True)]
    )
    return _matrix(_substitute_back(upper), b.dtype), are_regular([row[0] for row in upper])


def solve_triangular(a: Value, b: Value, lower: bool) -> Value:
    """A lower triangle is an upper one with its rows and columns reversed."""
    way = -1 if lower else 1
    pairs = list(zip(rows_of(a), rows_of(b), strict=True))[::way]
    upper = [left[::way][k:] + right for k, (left, right) in enumerate(pairs)]
    return _matrix(_substitute_back(upper)[::way], b.dtype)


def _expand(rows: Rows) -> Value:
    """Along the first column, by minors."""
    if len(rows) == 1:
        return rows[0][0]
    tails = [row[1:] for row in rows]
    terms = [row[0] * _expand(tails[:i] + tails[i + 1 :]) for i, row in enumerate(rows)]
    return functools.reduce(lambda rest, term: term - rest, reversed(terms))


def determinant(a: Value) -> Value:
    rows = rows_of(a)
    upper, is_odd = _eliminate(rows)
    value = signed_product([row[0] for row in upper], is_odd)

    def with_slopes_by_minors() -> list[Value]:
        """Expansion is less accurate, but its derivatives do not divide by a pivot."""
        expanded = _expand(rows)
        change = expanded - ops.stop_gradient(expanded)
        return [ops.stop_gradient(value) + ops.where(ops.is_nan(change), 0, change)]

    is_firm: Value = ir.TRUE
    for pivot, *rest in upper[:-1]:
        is_firm &= size_of(pivot) > WEAKEST_PIVOT * functools.reduce(ops.add, map(size_of, rest))
    (found,) = ir.branch(is_firm, lambda: [value], with_slopes_by_minors)
    return cast(found, a.dtype)


def log_determinant(a: Value) -> tuple[Value, Value]:
    upper, is_odd = _eliminate(rows_of(a))
    return signed_logarithm([row[0] for row in upper], is_odd, a.dtype)


def cholesky(a: Value) -> tuple[Value, Value]:
    """The lower factor, and whether there is one. Like NumPy, it lets NaN through."""
    factor: Rows = []
    fails: Value = ir.FALSE
    for i, given in enumerate(rows_of(a)):
        row = [ir.as_value(ir.const(0, x.dtype)) for x in given]
        factor.append(row)
        for j in range(i + 1):
            rest = given[j]
            for x, y in zip(row[:j], factor[j], strict=False):
                rest -= x * ops.conjugate(y)
            if j < i:
                row[j] = rest / factor[j][j]
            else:
                fails |= ops.real(rest) <= 0
                row[j] = cast(ops.sqrt(ops.real(rest)), rest.dtype)
    return _matrix(factor, a.dtype), ~fails
