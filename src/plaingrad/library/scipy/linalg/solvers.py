"""The solvers of `scipy.linalg`. Permission to overwrite an operand is never used.

SciPy lays matrices out by rows or by columns, as its version has it, so the layout is unknown.
"""

from __future__ import annotations

from typing import Any

import scipy.linalg
from numpy.linalg import LinAlgError

from plaingrad import ops
from plaingrad.ir import Value
from plaingrad.library.algebra import elimination, linear_systems
from plaingrad.library.algebra.linear_systems import (
    contents,
    inexact_type,
    lower_factor,
    shaped_like,
    solved,
    system,
    unit_like,
)
from plaingrad.library.arrays.creation import asarray
from plaingrad.library.broadcasting import same, value_as
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.scipy.linalg.operands import checked, matrix, only_if_square, single
from plaingrad.library.values import as_array, known_index, new_array, result, value_of
from plaingrad.ops import banded, matrices, solves


def _substitute(triangle: Value, b: Value, lower: bool, trans: Any = 0) -> Value:
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"invalid trans {trans!r}")
    if trans not in (0, "N"):
        flip = matrices.transposed if trans in (1, "T") else matrices.adjoint
        triangle, lower = flip(triangle), not lower
    if elimination.is_small(triangle, b.shape[-1]):
        return elimination.solve_triangular(triangle, b, lower)
    return solves.solve(triangle, b, form="lower" if lower else "upper", zero_wins=False)


def _triangle(x: Value, lower: bool, k: int = 0) -> Value:
    return matrices.lower_part(x, -k) if lower else matrices.upper_part(x, k)


def _require_diagonal(x: Value) -> None:
    has_zero = ops.any_of(ops.equal(x, 0) & ops.equal(matrices.height(x.shape), 0))
    ops.check(~has_zero, LinAlgError, "singular matrix")


def _structured(x: Value, structure: Any, lower: bool) -> Value:
    """The matrix that SciPy takes x for."""
    above = matrices.height(x.shape)
    match structure:
        case None | "gen" | "general" | "banded":
            return x
        case "sym" | "symmetric":
            return ops.where(above <= 0 if lower else above >= 0, x, matrices.transposed(x))
        case "her" | "hermitian":
            return matrices.hermitian(x, lower)
        case "pos" | "positive definite":
            lower_factor(x, lower)  # for its error
            return matrices.hermitian(x, lower)
        case "lower triangular" | "upper triangular":
            return _triangle(x, structure.startswith("lower"))
        case "diagonal" | "tridiagonal":
            return ops.where(ops.absolute(above) <= int(structure == "tridiagonal"), x, 0)
    raise ValueError(f"{structure} is not a recognized matrix structure")


@implements(scipy.linalg.solve)
def solve(
    a: Any,
    b: Any,
    lower: bool = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: bool = True,
    assume_a: Any = None,
    transposed: bool = False,
) -> Any:
    b = checked(b, check_finite)
    x, y = system(matrix(a, check_finite), b)
    if transposed and (x.dtype.kind == "c" or assume_a not in (None, "gen", "general")):
        raise unsupported("transposed=True for a complex or a structured matrix")
    if assume_a in ("pos", "positive definite"):
        factor = lower_factor(x, lower)
        found = _substitute(factor, _substitute(factor, y, True), True, "C")
    else:
        found = solved(matrices.transposed(x) if transposed else _structured(x, assume_a, lower), y)
    return result(shaped_like(found, b), None)


@implements(scipy.linalg.inv)
def inv(
    a: Any,
    overwrite_a: Any = False,
    check_finite: bool = True,
    *,
    assume_a: Any = None,
    lower: bool = False,
) -> Any:
    x = _structured(contents(matrix(a, check_finite)), assume_a, lower)
    return result(solved(x, unit_like(x)), None)


@implements(scipy.linalg.det)
def det(a: Any, overwrite_a: Any = False, check_finite: bool = True) -> Any:
    a = matrix(a, check_finite)
    return linear_systems.det(asarray(a, complex if a.dtype.kind == "c" else float))


@implements(scipy.linalg.solve_triangular)
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: Any = False,
    check_finite: bool = True,
) -> Any:
    b = checked(b, check_finite)
    x, y = system(matrix(a, check_finite), b)
    if unit_diagonal:
        x = ops.where(ops.equal(matrices.height(x.shape), 0), 1, x)
    else:
        _require_diagonal(x)
    return result(shaped_like(_substitute(_triangle(x, lower), y, lower, trans), b), None)


@implements(scipy.linalg.cholesky)
def cholesky(
    a: Any, lower: bool = False, overwrite_a: Any = False, check_finite: bool = True
) -> Any:
    factor = lower_factor(contents(matrix(a, check_finite)), lower)
    return result(factor if lower else matrices.adjoint(factor), None)


@implements(scipy.linalg.cho_factor)
def cho_factor(
    a: Any, lower: bool = False, overwrite_a: Any = False, check_finite: bool = True
) -> tuple[Any, bool]:
    """The other triangle keeps what it held."""
    a = single(matrix(a, check_finite))
    factor = value_of(cholesky(a, lower, check_finite=False))
    return result(factor + _triangle(contents(a), not lower, 1), None), lower


@implements(scipy.linalg.cho_solve)
def cho_solve(c_and_lower: Any, b: Any, overwrite_b: Any = False, check_finite: bool = True) -> Any:
    (c, lower), b = c_and_lower, checked(b, check_finite)
    x, y = system(matrix(c, check_finite), b)
    factor = matrices.lower_part(x if lower else matrices.adjoint(x))
    return result(
        shaped_like(_substitute(factor, _substitute(factor, y, True), True, "C"), b), None
    )


@implements(scipy.linalg.lu_factor)
def lu_factor(a: Any, overwrite_a: Any = False, check_finite: bool = True) -> tuple[Any, Any]:
    packed, swaps = solves.lu.emit(contents(only_if_square(a, check_finite, "the LU factors")))
    return result(packed, None), result(swaps)


@implements(scipy.linalg.lu)
def lu(
    a: Any, permute_l: bool = False, overwrite_a: Any = False, check_finite: bool = True
) -> tuple[Any, ...]:
    packed, swaps = solves.lu.emit(contents(only_if_square(a, check_finite, "the LU factors")))
    lower, upper = solves.unpack_factors(packed)
    back = matrices.transposed(solves.permutation(swaps, packed))
    parts = [matrices.chain(back, lower)] if permute_l else [ops.real(back), lower]
    return tuple(result(part, None) for part in (*parts, upper))


@implements(scipy.linalg.lu_solve)
def lu_solve(
    lu_and_piv: Any, b: Any, trans: int = 0, overwrite_b: Any = False, check_finite: bool = True
) -> Any:
    (packed, swaps), b = lu_and_piv, checked(b, check_finite)
    x, y = system(single(matrix(packed)), b if b.ndim == 1 else single(b))
    lower, upper = solves.unpack_factors(x)
    swaps = as_array(swaps)
    is_whole = swaps.ndim == 1 and same(swaps.region.shape[0], x.shape[0])
    ops.check(is_whole, ValueError, "there must be one pivot for each row")
    order = new_array(solves.row_order(value_as(swaps, x.shape[:1])))
    if trans:
        found = new_array(y)
        unordered = _substitute(lower, _substitute(upper, y, False, trans), True, trans)
        found[order] = new_array(unordered)
        y = value_of(found)
    else:
        y = _substitute(upper, _substitute(lower, value_of(new_array(y)[order]), True), False)
    return result(shaped_like(y, b), None)


@implements(scipy.linalg.solve_banded)
def solve_banded(
    l_and_u: Any,
    ab: Any,
    b: Any,
    overwrite_ab: Any = False,
    overwrite_b: Any = False,
    check_finite: bool = True,
) -> Any:
    lower, upper = (known_index(count, "a number of diagonals") for count in l_and_u)
    ab, b = single(checked(ab, check_finite)), checked(b, check_finite)
    columns, dtype = single(b[:, None] if b.ndim == 1 else b), inexact_type(ab, b)
    (count, length), width = ab.region.shape, lower + upper + 1
    ops.check(same(length, b.region.shape[0]), ValueError, "shapes of ab and b are not compatible.")
    ops.check(same(count, width), ValueError, "invalid number of lower and upper diagonals")
    x, is_regular = banded.try_solve_banded.emit(
        value_as(ab, (width, length), dtype),
        value_as(columns, (length, columns.region.shape[1]), dtype),
        lower=lower,
        upper=upper,
    )
    ops.check(is_regular, LinAlgError, "singular matrix")
    return result(shaped_like(x, b), None)
