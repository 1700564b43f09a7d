"""The decompositions of `scipy.linalg`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library import installed
from plaingrad.library.algebra import decompositions, least_squares, norms
from plaingrad.library.algebra.linear_systems import (
    contents,
    inexact_type,
    lower_factor,
    stacked,
    system,
)
from plaingrad.library.arrays.triangles import diag
from plaingrad.library.broadcasting import same, value_as
from plaingrad.library.delegation import delegate
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.implicit import trusted_if
from plaingrad.library.probing import stop_gradient
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.scipy.linalg.operands import checked, matrix, single
from plaingrad.library.scipy.linalg.solvers import solve
from plaingrad.library.values import (
    as_array,
    known_index,
    new_array,
    require,
    result,
    scalar,
    value_of,
)
from plaingrad.ops import matrices, solves
from plaingrad.ops.decompositions import eigh as eigh_primitive


def _in_any_layout(*arrays: Any) -> tuple[Any, ...]:
    return tuple(result(value_of(x), None) for x in arrays)


def _reduced(a: Value, factor: Value, lower: bool) -> Value:
    """The ordinary problem that has the eigenvalues of the generalised one."""
    a = matrices.hermitian(a, lower)
    for _ in range(2):
        a = matrices.adjoint(solves.solve(factor, a, form="lower", zero_wins=False))
    return matrices.hermitian(a, lower)


def _as_scipy_has_it(function: Any, operands: list[Any], options: dict[str, Any]) -> Any:
    return delegate(function, [x if x is None else stop_gradient(x) for x in operands], options)


def _turned_like(vectors: Any, theirs: Any) -> Any:
    """Our eigenvectors with the signs of `theirs`, as each of LAPACK's routines has its own."""
    if vectors.dtype.kind == "c":
        raise unsupported(
            "the phases of these complex eigenvectors", "Slice the whole set instead."
        )
    return result(
        value_of(vectors * choose((vectors * theirs).sum(0) < 0, -1.0, 1.0).astype(vectors.dtype)),
        None,
    )


def _selected(lower: Any, theirs: Any, eigvals_only: bool, select: str, select_range: Any) -> Any:
    """From the lower triangle of a banded matrix."""
    if select not in ("a", "i"):
        raise unsupported(f"eigenvalues with select={select!r}", "Select them by index.")
    found = eigh(lower, eigvals_only=eigvals_only)
    chosen = slice(None) if select == "a" else slice(select_range[0], select_range[1] + 1)
    if eigvals_only:
        return found[chosen]
    vectors = theirs({"select": select, "select_range": select_range})[1]
    return found[0][chosen], _turned_like(found[1][:, chosen], vectors)


@implements(scipy.linalg.eigh_tridiagonal)
def eigh_tridiagonal(
    d: Any, e: Any, eigvals_only: bool = False, select: str = "a", select_range: Any = None
) -> Any:
    d, e = checked(d), checked(e)
    require(d.size == e.size + 1, ValueError, "d must have one more element than e")
    theirs = partial(_as_scipy_has_it, scipy.linalg.eigh_tridiagonal, [d, e])
    return _selected(diag(d) + diag(e, -1), theirs, eigvals_only, select, select_range)


@implements(scipy.linalg.eig_banded)
def eig_banded(
    a_band: Any,
    lower: bool = False,
    eigvals_only: bool = False,
    *,
    select: str = "a",
    select_range: Any = None,
) -> Any:
    bands = single(checked(a_band))
    width, size = known_index(bands.shape[0], "a number of diagonals") - 1, bands.shape[1]
    rows = [
        bands[k, : size - k] if lower else bands[width - k, k:].conj() for k in range(width + 1)
    ]
    whole = sum(diag(row, -k) for k, row in enumerate(rows))
    theirs = partial(_as_scipy_has_it, partial(scipy.linalg.eig_banded, lower=lower), [bands])
    return _selected(whole, theirs, eigvals_only, select, select_range)


implements(scipy.linalg.eigvals_banded)(partial(eig_banded, eigvals_only=True))


@implements(scipy.linalg.eigvalsh_tridiagonal)
def eigvalsh_tridiagonal(d: Any, e: Any, select: str = "a", select_range: Any = None) -> Any:
    return eigh_tridiagonal(d, e, True, select, select_range)


@implements(scipy.linalg.eigh)
def eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: bool = True,
    subset_by_index: Any = None,
    driver: Any = None,
) -> Any:
    if driver not in ((None, "ev", "evd", "evr", "evx") if b is None else (None, "gvd")):
        raise unsupported(f"scipy.linalg.eigh with driver={driver!r}")
    a = single(matrix(a, check_finite))
    if b is None:
        x, driver = matrices.hermitian(contents(a), lower), driver or "evr"
    else:
        metric, x = system(single(matrix(b, check_finite)), a)
        factor, x = lower_factor(metric, lower), value_as(a, metric.shape, metric.dtype)
        x, driver = _reduced(x, factor, lower), "evd"
    found, *vectors = eigh_primitive.emit(x, lower=lower, vectors=not eigvals_only, driver=driver)
    values = new_array(found)
    if vectors and b is not None:
        vectors = [solves.solve(matrices.adjoint(factor), *vectors, form="upper", zero_wins=False)]
    if subset_by_index is None:
        return (values, result(vectors[0], None)) if vectors else values
    first, last = subset_by_index
    is_valid = (first >= 0) & (first <= last) & (last < values.shape[0])
    require(is_valid, ValueError, "Requested eigenvalue indices are not valid.")
    if not vectors:
        return values[first : last + 1]
    options = {"lower": lower, "subset_by_index": (first, last)}
    theirs = _as_scipy_has_it(scipy.linalg.eigh, [a, b], options)[1]
    return values[first : last + 1], _turned_like(
        new_array(vectors[0])[:, first : last + 1], theirs
    )


@implements(scipy.linalg.eigvalsh)
def eigvalsh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    overwrite_a: Any = False,
    check_finite: bool = True,
    subset_by_index: Any = None,
) -> Any:
    return eigh(
        a,
        b,
        lower=lower,
        eigvals_only=True,
        check_finite=check_finite,
        subset_by_index=subset_by_index,
    )


@implements(scipy.linalg.eig)
def eig(a: Any, b: Any = None, *, overwrite_a: Any = False, check_finite: bool = True) -> Any:
    a = matrix(a, check_finite)
    if b is None:
        values, vectors = decompositions.complex_eig(a)
    else:
        # The QZ algorithm has its own order and phases.
        values, vectors = decompositions.complex_eig(solve(matrix(b, check_finite), a))
        their_values, theirs = _as_scipy_has_it(_complex_eig, [a, b], {})
        order = abs(values - their_values[:, None]).argmin(1)
        cause = "a generalised eigenproblem has repeated values"
        ops.give_up_unless(~ops.any_of(value_of(np.diff(np.sort(order)) == 0)), cause)
        values, vectors = values[order], vectors[:, order]
        overlaps = stop_gradient((vectors.conj() * theirs).sum(0))
        is_real = abs(overlaps.imag) < 1e-9
        why = "the phases of complex generalised eigenvectors have no derivative"
        vectors = trusted_if(is_real.all(), vectors * np.sign(overlaps), vectors, why)
    return values, decompositions.real_if_foreseen(a, values, [vectors])[0]


def _complex_eig(a: Any, b: Any) -> tuple[Any, Any]:
    values, vectors = scipy.linalg.eig(a, b)
    return values, vectors.astype(values.dtype)


@implements(scipy.linalg.eigvals)
def eigvals(a: Any, b: Any = None, *, overwrite_a: Any = False, check_finite: bool = True) -> Any:
    return decompositions.complex_eig(matrix(a, check_finite))[0] if b is None else eig(a, b)[0]


@implements(scipy.linalg.svd)
def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: Any = False,
    check_finite: bool = True,
) -> Any:
    found = decompositions.svd(checked(a, check_finite), full_matrices, compute_uv)
    return _in_any_layout(*found) if compute_uv else found


@implements(scipy.linalg.svdvals)
def svdvals(a: Any, overwrite_a: Any = False, check_finite: bool = True) -> Any:
    return decompositions.svdvals(checked(a, check_finite))


@implements(scipy.linalg.qr)
def qr(
    a: Any, overwrite_a: Any = False, *, mode: str = "full", check_finite: bool = True
) -> tuple[Any, ...]:
    if mode not in ("full", "economic", "r"):
        raise unsupported(f"scipy.linalg.qr with mode={mode!r}")
    q, r = decompositions.qr(
        checked(a, check_finite), "reduced" if mode == "economic" else "complete"
    )
    return _in_any_layout(r) if mode == "r" else _in_any_layout(q, r)


@implements(scipy.linalg.pinv)
def pinv(a: Any, *, atol: Any = None, rtol: Any = None, check_finite: bool = True) -> Any:
    a = stacked(checked(a, check_finite))
    atol, rtol = (
        0.0 if atol is None else atol,
        least_squares.rounding_level(a) if rtol is None else rtol,
    )
    are_valid = value_of((atol >= 0) & (rtol >= 0))
    ops.check(are_valid, ValueError, "atol and rtol values must be positive.")
    return result(least_squares.truncated_inverse(contents(a), rtol, atol)[0], None)


@implements(scipy.linalg.lstsq)
def lstsq(
    a: Any,
    b: Any,
    cond: Any = None,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: bool = True,
) -> tuple[Any, ...]:
    a, b = single(checked(a, check_finite)), checked(b, check_finite)
    ops.check(same(a.region.shape[0], b.region.shape[0]), ValueError, "Shape mismatch")
    cond = float(np.finfo(inexact_type(a, b)).eps) if cond is None else cond
    x, misses, rank, s = least_squares.solution(a, b, cond)
    residuals = least_squares.if_overdetermined(misses, a, rank)
    is_tall = ops.less(*a.region.shape[::-1])
    _, their_residuals, their_rank, _ = installed.deficient_lstsq()
    if np.size(their_residuals) and is_tall is not ir.FALSE:
        cause = "scipy.linalg.lstsq met a system that is tall only in some calls"
        ops.give_up_unless(is_tall, cause, "Use np.linalg.lstsq.")
        residuals = as_array(choose(rank == a.shape[1], misses, np.nan))
    elif b.ndim == 1 and is_tall is not ir.FALSE:
        # The residual of one vector is a number if there is one, and otherwise an empty array.
        cause = "scipy.linalg.lstsq met a system that is not tall and of full rank"
        ops.give_up_unless(ops.equal(residuals.region.shape[0], 1), cause, "Use np.linalg.lstsq.")
        residuals = residuals.sum()
    rank = scalar(value_of(rank, np.result_type(their_rank)), weak=type(their_rank) is int)
    return *_in_any_layout(x), residuals, rank, s


@implements(scipy.linalg.null_space)
def null_space(A: Any, rcond: Any = None) -> Any:
    a = single(checked(A, True))
    _, s, vh = decompositions.svd(a)
    level = least_squares.rounding_level(a) if rcond is None else rcond
    return result(value_of(vh[(s > s.max() * level).sum() :].conj().T), None)


@implements(scipy.linalg.norm)
def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Any:
    """Where SciPy asks BLAS or LAPACK, the result is Python's float, and does not overflow."""
    a = checked(a, check_finite)
    if not ir.is_inexact(a.dtype) or axis is not None or keepdims:
        return norms.norm(a, ord, axis, keepdims)
    if a.ndim == 1 and ord in (None, 2):
        largest = ops.stop_gradient(value_of(abs(a).max(initial=0)))
        unit = scalar(ops.where((largest > 0) & (largest < np.inf), largest, 1))
        return scalar(value_of(norms.norm(a / unit) * unit, ir.FLOAT64), weak=True)
    if a.ndim == 2 and ord in (1, np.inf):
        return scalar(value_of(norms.norm(a, ord), ir.FLOAT64), weak=True)
    return norms.norm(a, ord)
