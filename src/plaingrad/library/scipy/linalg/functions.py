"""Functions of matrices, and matrix equations."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from plaingrad import ir, ops
from plaingrad.library.algebra.linear_systems import contents, inexact_type, unit_like
from plaingrad.library.arrays.creation import at_least
from plaingrad.library.arrays.triangles import eye
from plaingrad.library.broadcasting import same, value_as
from plaingrad.library.delegation import implements_or_delegates
from plaingrad.library.implicit import depth, slope_of
from plaingrad.library.probing import stop_gradient
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.scipy.linalg.operands import checked, matrix, only_if_square, single
from plaingrad.library.scipy.linalg.solvers import inv, solve
from plaingrad.library.scipy.linalg.spectra import pinv
from plaingrad.library.values import new_array, result, value_of
from plaingrad.ops import matrices, matrix_functions


@implements(scipy.linalg.expm)
def expm(A: Any) -> Any:
    return result(matrix_functions.exponential(contents(matrix(A))), None)


def _unless_it_turns_complex(op: ops.Foreign, what: str, A: Any) -> Any:
    found, keeps_dtype = op.emit(contents(single(matrix(A))))
    cause = f"the {what} of a real matrix came out complex"
    ops.give_up_unless(keeps_dtype, cause, "Convert the matrix with astype(complex).")
    return result(found, None)


@implements(scipy.linalg.sqrtm)
def sqrtm(A: Any) -> Any:
    return _unless_it_turns_complex(matrix_functions.square_root, "square root", A)


@implements(scipy.linalg.logm)
def logm(A: Any) -> Any:
    return _unless_it_turns_complex(matrix_functions.logarithm, "logarithm", A)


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
    unit = new_array(unit_like(x))
    inverse = inv(new_array(x) + unit)
    return solve_continuous_lyapunov(unit - 2 * inverse, -2 * inverse @ q @ inverse.conj().T)


@implements_or_delegates(scipy.linalg.fractional_matrix_power)
def fractional_matrix_power(A: Any, t: Any) -> Any:
    if isinstance(t, int):
        return np.linalg.matrix_power(matrix(A), t)
    return expm(t * logm(A))


def _of_exponentials(turn: complex, sign: int, /, A: Any) -> Any:
    a = matrix(A)
    found = (expm(turn * a) + sign * expm(-turn * a)) / (2 if sign > 0 else 2 * turn)
    return found if a.dtype.kind == "c" else found.real


implements(scipy.linalg.cosm)(partial(_of_exponentials, 1j, 1))
implements(scipy.linalg.sinm)(partial(_of_exponentials, 1j, -1))
implements(scipy.linalg.coshm)(partial(_of_exponentials, 1, 1))
implements(scipy.linalg.sinhm)(partial(_of_exponentials, 1, -1))


def _riccati(original: Any, a: Any, b: Any, q: Any, r: Any) -> Any:
    """SciPy's solution, with the derivative of Newton's steps from it."""
    a, b, q, r = (at_least(2, x) for x in (a, b, q, r))
    if inexact_type(a, b, q, r) != ir.FLOAT64:
        raise unsupported("a Riccati equation in anything but real numbers of double precision")
    constants = [stop_gradient(x) for x in (a, b, q, r)]
    x = result(
        matrix_functions.riccati(*[value_of(x, ir.FLOAT64) for x in constants], solver=original)
    )
    for _ in range(depth()):
        if original is scipy.linalg.solve_continuous_are:
            gain = solve(r, b.T @ x)
            miss, lyapunov, sign = a.T @ x + x @ (a - b @ gain) + q, solve_continuous_lyapunov, -1
        else:
            gain = solve(r + b.T @ x @ b, b.T @ x @ a)
            miss, lyapunov, sign = a.T @ x @ (a - b @ gain) + q - x, solve_discrete_lyapunov, 1
        change = lyapunov(stop_gradient(a - b @ gain).T, sign * slope_of(miss))
        x = x + (change + change.T) / 2
    return x


for _function in scipy.linalg.solve_continuous_are, scipy.linalg.solve_discrete_are:
    implements_or_delegates(_function)(partial(_riccati, _function))


@implements_or_delegates(scipy.linalg.polar)
def polar(a: Any, side: str = "right") -> tuple[Any, Any]:
    """By a square root, which unlike singular vectors has a derivative at a rotation too."""
    if side not in ("right", "left"):
        raise ValueError("`side` must be either 'right' or 'left'")
    a = only_if_square(a, True, "the polar decomposition")
    if side == "left":
        turn, stretch = polar(a.conj().T)
        return turn.conj().T, stretch
    stretch = sqrtm(a.conj().T @ a)
    turn = solve(stretch, a.conj().T).conj().T
    is_firm = abs(turn.conj().T @ turn - eye(a.shape[0])).max() < 1e-9
    ops.give_up_unless(value_of(is_firm), "the matrix of a polar decomposition is nearly singular")
    return turn, stretch


@implements_or_delegates(scipy.linalg.orthogonal_procrustes)
def orthogonal_procrustes(A: Any, B: Any) -> tuple[Any, Any]:
    u, s, vh = np.linalg.svd(single(checked(A, True)).conj().T @ single(checked(B, True)))
    return u @ vh, s.sum()


@implements_or_delegates(scipy.linalg.pinvh)
def pinvh(a: Any) -> Any:
    whole = new_array(matrices.hermitian(contents(matrix(a, True)), lower=True))
    return pinv(whole)
