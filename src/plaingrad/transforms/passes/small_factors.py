"""The LU factors of a small matrix as scalars, with the pivots that LAPACK would choose."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library.algebra import elimination
from plaingrad.library.algebra.elimination import Rows
from plaingrad.library.values import cast


@dataclass
class Factors:
    """`packed` has U, and below it L. Its row k comes from the matrix's row `order[k]`."""

    packed: Rows
    order: list[Value]
    is_odd: Value

    @property
    def pivots(self) -> list[Value]:
        return [row[k] for k, row in enumerate(self.packed)]

    def solve(self, b: Value, lower: bool = True, upper: bool = True) -> Value:
        """The columns are the trips of a loop, and so the lanes of a vector."""
        given, found = ops.store(b), ops.fresh_region(ir.ArrayType(b.dtype, b.shape))
        rows, side = self.packed, len(self.packed)

        def column(j: ir.Dim) -> list[Value]:
            xs = [cast(ops.read(given.element((i, j))), rows[0][0].dtype) for i in self.order]
            for i in range(side * lower):
                xs[i] = _less_products(xs[i], rows[i][:i], xs[:i])
                xs[i] = xs[i] if upper else xs[i] / rows[i][i]
            for i in reversed(range(side * upper)):
                xs[i] = _less_products(xs[i], rows[i][:i:-1], xs[:i:-1]) / rows[i][i]
            for i, x in enumerate(xs):
                ops.write(found.element((i, j)), cast(x, b.dtype))
            return []

        if b.shape[1] == 1:
            column(0)
        else:
            ir.repeat(b.shape[1], [], column, is_axis=True, independent=True)
        return ops.read(found)


def _less_products(x: Value, factors: list[Value], others: list[Value]) -> Value:
    for factor, other in zip(factors, others, strict=True):
        x = ops.fma(-factor, other, x) if x.dtype.kind == "f" else x - factor * other
    return x


def as_they_are(triangle: Value) -> Factors:
    rows = elimination.rows_of(triangle)
    return Factors(rows, list(map(ir.as_value, range(len(rows)))), ir.FALSE)


def factorise(a: Value) -> Factors:
    """Most matrices need no exchange of rows, and trying that first costs a fifth as much."""
    start = as_they_are(a)
    plain, suffices = _eliminate(start, exchanges=False)

    def flat(factors: Factors) -> list[Value]:
        return [*itertools.chain(*factors.packed), *factors.order, factors.is_odd]

    found = ir.branch(
        suffices, lambda: flat(plain), lambda: flat(_eliminate(start, True)[0]), likely=True
    )
    side = len(start.order)
    *packed, order = (list(found[k * side : (k + 1) * side]) for k in range(side + 1))
    return Factors(packed, order, found[-1])


def _eliminate(start: Factors, exchanges: bool) -> tuple[Factors, Value]:
    """Also gives whether each pivot was the largest, and not zero."""
    rows = [[*row, place] for row, place in zip(start.packed, start.order, strict=True)]
    is_odd, flags = start.is_odd, [ir.as_value(ir.TRUE)]
    for k in range(len(rows) - 1):
        for i in range(k + 1, len(rows)):
            top, below = elimination.size_of(rows[k][k]), elimination.size_of(rows[i][k])
            flags.append(below < top)
            if exchanges:
                pairs = list(zip(rows[k], rows[i], strict=True))
                rows[k] = [ops.where(top < below, y, x) for x, y in pairs]
                rows[i] = [ops.where(top < below, x, y) for x, y in pairs]
                is_odd ^= top < below
        # Below a zero pivot there are only zeros, and nothing to subtract.
        pivot = ops.where(ops.equal(rows[k][k], 0), 1, rows[k][k]) if exchanges else rows[k][k]
        for row in rows[k + 1 :]:
            row[k] = row[k] / pivot
            for j in range(k + 1, len(rows)):
                row[j] = row[j] - row[k] * rows[k][j]
    factors = Factors([row[:-1] for row in rows], [row[-1] for row in rows], is_odd)
    return factors, functools.reduce(ops.bitwise_and, flags)
