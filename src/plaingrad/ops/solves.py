"""Linear systems, and the triangular factorisations behind them. Operands share their batch axes.

A primitive that can fail gives a flag to check, so that the error outlives an unused result.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from plaingrad.ir import FLAG, INT64, ArrayType, Type, Value
from plaingrad.ops.arithmetic import convert, equal, scale
from plaingrad.ops.arrays import positions
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.matrices import (
    adjoint,
    by_row,
    chain,
    diagonal_part,
    lower_part,
    total,
    type_of,
    unit,
    upper_part,
)
from plaingrad.ops.primitive import Tangent

Values: TypeAlias = Sequence[Value]
Tangents: TypeAlias = Sequence[Tangent]
ADJOINT_FORMS = {"general": "general", "lower": "upper", "upper": "lower"}


def solve_or_nan(a: Any, b: Any) -> Any:
    """A singular matrix spoils only its own part of the batch."""
    try:
        return np.linalg.solve(a, b)
    except np.linalg.LinAlgError:
        singular = (np.linalg.slogdet(a).sign == 0)[..., None, None]
        regular = np.where(singular, np.eye(a.shape[-1], dtype=a.dtype), a)
        return np.where(singular, np.nan, np.linalg.solve(regular, b))


def _substitute(a: Any, b: Any, lower: bool) -> Any:
    from scipy.linalg import blas

    # BLAS wants columns, so it is given the transposed system.
    routine = blas.get_blas_funcs("trsm", dtype=a.dtype)
    return routine(1, a.T, b.T, side=1, lower=not lower).T


class Solve(Foreign):
    """`solve[form, zero_wins](a, b)`. The form is "general", or the triangle outside which a is
    zero. With `zero_wins`, a column of zeros in b gives zeros, whatever a holds."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        a, b = operands
        assert a.type == type_of(b, b.shape[-2], b.shape[-2])
        return [b.type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        (a, b), form = operands, attrs["form"]
        substitutes = form != "general" and a.ndim == 2 and b.size
        x = _substitute(a, b, form == "lower") if substitutes else solve_or_nan(a, b)
        if attrs["zero_wins"] and np.isnan(x).any():
            x = np.where(b.any(axis=-2, keepdims=True), x, 0)
        return [x]

    def jvp(self, out: Value, operands: Values, tangents: Tangents, **attrs: Any) -> Tangent:
        a_dot, b_dot = tangents
        change = total(b_dot, None if a_dot is None else -chain(a_dot, out))
        return divide_left(operands[0], change, attrs["form"])

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Tangents:
        return [None, divide_left(adjoint(operands[0]), cotangent, ADJOINT_FORMS[attrs["form"]])]


class TrySolve(Foreign):
    """`try_solve(a, b)` gives the solution, and whether every matrix was regular."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [*solve.infer(*operands), FLAG]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        try:
            return np.linalg.solve(*operands), True
        except np.linalg.LinAlgError:
            return operands[1], False

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        return solve.jvp(outs[0], operands, tangents, form="general"), None


class Cholesky(Foreign):
    """`cholesky(a)` gives the lower factor of a Hermitian matrix, and whether there is one."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[0].type, FLAG]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        try:
            return np.linalg.cholesky(operands[0]), True
        except np.linalg.LinAlgError:
            return operands[0], False

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        factor, a_dot = outs[0], total(*tangents)
        whitened = divide_left(factor, adjoint(divide_left(factor, a_dot, "lower")), "lower")
        return chain(factor, lower_part(whitened) - scale(diagonal_part(whitened), 0.5)), None


class LU(Foreign):
    """`lu(a)` gives both factors of one square matrix, packed, and LAPACK's row swaps."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        (a,) = operands
        return [a.type, ArrayType(np.dtype(np.int32), a.shape[:1])]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        from scipy.linalg import lu_factor

        return lu_factor(operands[0], check_finite=False)

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        lower, upper = unpack_factors(outs[0])
        swapped = chain(permutation(outs[1], lower), total(*tangents))
        inner = divide_right(divide_left(lower, swapped, "lower"), upper, "upper")
        return chain(lower, lower_part(inner, -1)) + chain(upper_part(inner), upper), None


class RowOrder(Foreign):
    """`row_order(swaps)`: which row ends up in each place."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [ArrayType(INT64, operands[0].shape)]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        order = list(range(len(operands[0])))
        for row, other in enumerate(operands[0].tolist()):
            order[row], order[other] = order[other], order[row]
        return [order]


solve, try_solve, cholesky = Solve("solve"), TrySolve("try_solve"), Cholesky("cholesky")
lu, row_order = LU("lu"), RowOrder("row_order")


def divide_left(a: Value, tangent: Value, form: str = "general") -> Value:
    return solve(a, tangent, form=form, zero_wins=True)


def divide_right(tangent: Value, a: Value, form: str = "general") -> Value:
    return adjoint(divide_left(adjoint(a), adjoint(tangent), ADJOINT_FORMS[form]))


def unpack_factors(packed: Value) -> tuple[Value, Value]:
    return lower_part(packed, -1) + unit(ArrayType(packed.dtype, packed.shape)), upper_part(packed)


def permutation(swaps: Value, like: Value) -> Value:
    """The matrix that makes these swaps when it multiplies from the left."""
    chosen = equal(by_row(row_order(swaps), like.shape), positions(like.shape, 1))
    return convert(chosen, dtype=like.dtype)
