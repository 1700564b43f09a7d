"""Determinants. Their first and second derivatives hold at singular matrices too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import ArrayType, Type, Value, real_dtype
from plaingrad.ops.arithmetic import conjugate, real, scale
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.matrices import matrix_sums, real_part, total, transposed, type_of, unit
from plaingrad.ops.primitive import Tangent
from plaingrad.ops.solves import Tangents, Values, solve, solve_or_nan


class Determinant(Foreign):
    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [type_of(operands[0])]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return [np.linalg.det(operands[0])]

    def jvp(self, out: Value, operands: Values, tangents: Tangents, **attrs: Any) -> Tangent:
        return matrix_sums(scale(total(*tangents), cofactors(*operands)))


def _diagonalise(a: Any) -> tuple[Any, Any, Any, Any]:
    """`a = u diag(s) vh`, and the determinant of `u vh`: NaN where a is not finite."""
    finite = np.isfinite(a).all(axis=(-2, -1), keepdims=True)
    u, s, vh = np.linalg.svd(np.where(finite, a, 0))
    return u, s, vh, np.where(finite, np.linalg.det(u @ vh)[..., None, None], np.nan)


def _products_of_others(s: Any) -> Any:
    return np.where(np.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]).prod(axis=-1)


class Cofactors(Foreign):
    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[0].type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        (a,) = operands
        determinant = np.linalg.det(a)[..., None, None]
        # The rounding errors of the two cancel, however near to singular the matrix is.
        found = determinant * solve_or_nan(a, np.eye(a.shape[-1], dtype=a.dtype)).mT
        if np.isfinite(found).all() and (abs(determinant) >= np.finfo(a.dtype).tiny).all():
            return [found]
        u, s, vh, phase = _diagonalise(a)
        return [phase * ((u * _products_of_others(s)[..., None, :]) @ vh).conj()]

    def jvp(self, out: Value, operands: Values, tangents: Tangents, **attrs: Any) -> Tangent:
        return cofactor_slope(*operands, *tangents)


class CofactorSlope(Foreign):
    """`cofactor_slope(a, direction)`: the Hessian of the determinant, applied to a direction."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[0].type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        a, direction = operands
        u, s, vh, phase = _diagonalise(a)
        diagonal = np.eye(a.shape[-1], dtype=bool)
        but_two = np.where(diagonal, 0, _products_of_others(np.where(diagonal, 1, s[..., None, :])))
        turned = u.conj().mT @ direction @ vh.conj().mT
        core = diagonal * (but_two @ np.linalg.diagonal(turned)[..., None]) - but_two * turned.mT
        return [phase * (u.conj() @ core @ vh.conj())]

    def jvp(self, out: Value, operands: Values, tangents: Tangents, **attrs: Any) -> Tangent:
        if tangents[0] is not None:
            raise NotDifferentiableError(
                "cannot take a third derivative of det", "Use slogdet, which has them all."
            )
        return self(operands[0], tangents[1])

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Tangents:
        return [None, conjugate(self(operands[0], conjugate(cotangent)))]


class LogDeterminant(Foreign):
    """`log_determinant(a)` gives the sign, and the logarithm of the magnitude."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        (a,) = operands
        return [type_of(a), type_of(a, dtype=real_dtype(a.dtype))]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return np.linalg.slogdet(operands[0])

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        (a,) = operands
        inverse = solve(a, unit(ArrayType(a.dtype, a.shape)), form="general", zero_wins=False)
        growth = matrix_sums(scale(total(*tangents), transposed(inverse)))
        turn = scale(growth - real_part(growth), outs[0]) if a.dtype.kind == "c" else None
        return turn, real(growth)


determinant, log_determinant = Determinant("determinant"), LogDeterminant("log_determinant")
cofactors, cofactor_slope = Cofactors("cofactors"), CofactorSlope("cofactor_slope")
