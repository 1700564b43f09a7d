"""The decompositions and matrix functions of `scipy.linalg`."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library import decompositions, norms
from plaingrad.library.broadcasting import same, value_as
from plaingrad.library.linear_systems import contents, inexact_type, lower_factor, stacked, system
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.scipy.linalg.solvers import checked, inv, matrix, single
from plaingrad.library.values import integer, new_array, result, scalar, value_of
from plaingrad.ops import matrices, matrix_functions, solves
from plaingrad.ops.decompositions import eigh as eigh_primitive


def _in_any_layout(*arrays: Any) -> tuple[Any, ...]:
    return tuple(result(value_of(x), None) for x in arrays)


def _reduced(a: Value, factor: Value, lower: bool) -> Value:
    """The ordinary problem that has the eigenvalues of the generalised one."""
    a = matrices.hermitian(a, lower)
    for _ in range(2):
        a = matrices.adjoint(solves.solve(factor, a, form="lower", zero_wins=False))
    return matrices.hermitian(a, lower)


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
    if subset_by_index is not None and not eigvals_only:
        raise unsupported("eigenvectors with subset_by_index", "Slice the whole set instead.")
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
    if subset_by_index is not None:
        first, last = subset_by_index
        is_valid = (first >= 0) & (first <= last) & (last < values.shape[0])
        ops.check(value_of(is_valid), ValueError, "Requested eigenvalue indices are not valid.")
        return values[first : last + 1]
    if vectors and b is not None:
        vectors = [solves.solve(matrices.adjoint(factor), *vectors, form="upper", zero_wins=False)]
    return (values, result(vectors[0], None)) if vectors else values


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
def eig(a: Any, *, overwrite_a: Any = False, check_finite: bool = True) -> tuple[Any, ...]:
    return tuple(decompositions.eig(matrix(a, check_finite)))


@implements(scipy.linalg.eigvals)
def eigvals(a: Any, *, overwrite_a: Any = False, check_finite: bool = True) -> Any:
    return decompositions.eigvals(matrix(a, check_finite))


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
        decompositions.rounding_level(a) if rtol is None else rtol,
    )
    are_valid = value_of((atol >= 0) & (rtol >= 0))
    ops.check(are_valid, ValueError, "atol and rtol values must be positive.")
    return result(decompositions.truncated_inverse(contents(a), rtol, atol)[0], None)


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
    x, residuals, rank, s = decompositions.lstsq(a, b, cond)
    if b.ndim == 1:
        # The residual of one vector is a number if there is one, and otherwise an empty array.
        cause = "scipy.linalg.lstsq met a system that is not tall and of full rank"
        ops.give_up_unless(ops.equal(residuals.region.shape[0], 1), cause, "Use np.linalg.lstsq.")
        residuals = residuals.sum()
    return *_in_any_layout(x), residuals, integer(value_of(rank, ir.INT64)), s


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


@implements(scipy.linalg.expm)
def expm(A: Any) -> Any:
    return result(matrix_functions.exponential(contents(matrix(A))), None)


@implements(scipy.linalg.sqrtm)
def sqrtm(A: Any) -> Any:
    root, keeps_dtype = matrix_functions.square_root.emit(contents(single(matrix(A))))
    cause = "the square root of a real matrix came out complex"
    ops.give_up_unless(keeps_dtype, cause, "Convert the matrix with astype(complex).")
    return result(root, None)


@implements(scipy.linalg.solve_sylvester)
def solve_sylvester(a: Any, b: Any, q: Any) -> Any:
    a, b, q = single(matrix(a, True)), single(matrix(b, True)), single(checked(q))
    (m, n), dtype = q.region.shape, inexact_type(a, b, q)
    for side, other in (m, a), (n, b):
        if dtype.kind == "c" and other.dtype.kind != "c":
            what = "a complex matrix equation with a real coefficient, which SciPy solves wrongly"
            raise unsupported(what, "Convert the coefficients with astype(complex).")
        ops.check(same(side, other.region.shape[0]), ValueError, "the shapes do not agree")
    operands = value_as(a, (m, m), dtype), value_as(b, (n, n), dtype), value_of(q, dtype)
    return result(matrix_functions.sylvester(*operands), None)


@implements(scipy.linalg.solve_continuous_lyapunov)
def solve_continuous_lyapunov(a: Any, q: Any) -> Any:
    return solve_sylvester(a, matrix(a).conj().T, checked(q, True))


@implements(scipy.linalg.solve_discrete_lyapunov)
def solve_discrete_lyapunov(a: Any, q: Any) -> Any:
    """Cayley's transform makes it a continuous one."""
    x = contents(single(matrix(a)))
    unit = new_array(matrices.unit(ir.ArrayType(x.dtype, x.shape)))
    inverse = inv(new_array(x) + unit)
    return solve_continuous_lyapunov(unit - 2 * inverse, -2 * inverse @ q @ inverse.conj().T)
