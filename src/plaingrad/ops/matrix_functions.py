"""Functions of a matrix, and matrix equations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad.ir import FLAG, Type, Value
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.matrices import adjoint, chain, total
from plaingrad.ops.primitive import Tangent
from plaingrad.ops.solves import Tangents, Values


def _in_corner(function: Any, a: Any, *directions: Any) -> Any:
    """`function([[a, e], [0, a]])` has the derivative along e in its corner."""
    if not directions:
        return function(a)
    (*others, direction), n, zero = directions, a.shape[-1], np.zeros_like(a)
    # A large direction would cost accuracy, by adding squarings that a does not need.
    size = abs(direction).max(axis=(-2, -1), keepdims=True, initial=0)
    doubled = np.block([[a, direction / np.where(size == 0, 1, size)], [zero, a]])
    corner = _in_corner(function, doubled, *[np.block([[e, zero], [zero, e]]) for e in others])
    return np.where(size == 0, 0, corner[..., :n, n:] * size)


class Exponential(Foreign):
    """`matrix_exponential(a, *directions)` is differentiated once along each direction."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[0].type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        from scipy.linalg import expm

        return [_in_corner(expm, *operands)]

    def jvp(self, out: Value, operands: Values, tangents: Tangents, **attrs: Any) -> Tangent:
        a, *directions = operands
        terms = [
            self(a, *[e for j, e in enumerate(directions, 1) if j != k], tangent)
            for k, tangent in enumerate(tangents)
            if tangent is not None
        ]
        return total(*terms)

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Tangents:
        given = operands[:-1]
        return [*[None] * len(given), self(*map(adjoint, given), cotangent)]


class Sylvester(Foreign):
    """`sylvester(a, b, q)` solves `a x + x b = q`."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[2].type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        from scipy.linalg import solve_sylvester

        if not operands[2].any():
            return [operands[2]]
        is_finite = all(np.isfinite(x).all() for x in operands)
        return [solve_sylvester(*operands) if is_finite else operands[2] * np.nan]

    def jvp(self, out: Value, operands: Values, tangents: Tangents, **attrs: Any) -> Tangent:
        a_dot, b_dot, q_dot = tangents
        left = None if a_dot is None else -chain(a_dot, out)
        right = None if b_dot is None else -chain(out, b_dot)
        return self(*operands[:2], total(q_dot, left, right))

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Tangents:
        return [None, None, self(*map(adjoint, operands[:2]), cotangent)]


class SquareRoot(Foreign):
    """`matrix_square_root(a)` gives the root, and whether it is as real as a is."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[0].type, FLAG]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        from scipy.linalg import sqrtm

        root = sqrtm(operands[0])
        return (root, True) if root.dtype.kind == operands[0].dtype.kind else (root.real, False)

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        return sylvester(outs[0], outs[0], *tangents), None


def _logarithm(a: Any, *directions: Any) -> Any:
    from scipy.linalg import logm

    return _in_corner(lambda x: logm(x) if np.isfinite(x).all() else x * np.nan, a, *directions)


class LogarithmSlope(Exponential):
    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        found = _logarithm(*operands)
        return [found if operands[0].dtype.kind == "c" else found.real]


class Logarithm(SquareRoot):
    """`matrix_logarithm(a)` gives the logarithm, and whether it is as real as a is."""

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        found = _logarithm(operands[0])
        is_alike = np.can_cast(found.dtype, operands[0].dtype, "same_kind")
        return found if is_alike else found.real, is_alike

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        return logarithm_slope(operands[0], *tangents), None


class Riccati(Foreign):
    """`riccati[solver](a, b, q, r)`. The library gives it its derivative."""

    is_smooth = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[0].type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return [attrs["solver"](*operands)]


logarithm, logarithm_slope = Logarithm("matrix_logarithm"), LogarithmSlope("matrix_logarithm_slope")
riccati = Riccati("riccati")
exponential, square_root = Exponential("matrix_exponential"), SquareRoot("matrix_square_root")
sylvester = Sylvester("sylvester")
