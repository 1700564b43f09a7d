"""`scipy.sparse.linalg`. Eigenvalues and exponentials are those of the dense matrix."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import linalg

from plaingrad import ops
from plaingrad.ir import DType, Value
from plaingrad.library.algebra import norms
from plaingrad.library.arrays import creation, triangles
from plaingrad.library.broadcasting import value_as
from plaingrad.library.classes.matrix import plain
from plaingrad.library.registry import Proxy, Replacement, implements, stands_for, unsupported
from plaingrad.library.scipy.linalg import functions, spectra
from plaingrad.library.scipy.sparse.building import construct, from_dense
from plaingrad.library.scipy.sparse.matrix import Sparse
from plaingrad.library.tracers import Tracer
from plaingrad.library.values import (
    as_array,
    integer,
    new_array,
    require,
    require_castable,
    shape_of,
    value_of,
)
from plaingrad.ops import barriers
from plaingrad.ops.sparse import is_regular, iterate, sparse_solve


def _square(A: Any) -> Sparse:
    matrix = A if isinstance(A, Sparse) else from_dense(A)
    require(matrix.shape[0] == matrix.shape[1], ValueError, "matrix must be square")
    return matrix


def _dense(A: Any) -> Any:
    return A.toarray() if isinstance(A, Sparse) else plain(A)


def _operands(A: Sparse, dtype: DType) -> list[Value]:
    entries = A.entries()
    indices = [value_as(x, shape_of(entries.data)) for x in (entries.row, entries.col)]
    return [value_of(entries.data, dtype), *indices]


def _columns(b: Any, rows: Any, dtype: DType) -> Value:
    if b.ndim not in (1, 2):
        raise ValueError("the right-hand side must have one or two axes")
    require(rows == b.shape[0], ValueError, "matrix - rhs dimension mismatch")
    return value_of(b[:, None] if b.ndim == 1 else b, dtype)


@implements(linalg.spsolve)
def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    A, given = _square(A), as_array(_dense(b))
    dtype = np.promote_types(np.promote_types(A.dtype, np.float32), given.dtype)
    columns = _columns(given, A.shape[0], dtype)
    found = new_array(sparse_solve(columns, *_operands(A, dtype), ordering=permc_spec), None)
    width = columns.shape[1]
    if not isinstance(width, int):
        cause = "spsolve gives a vector for one column, and compiled code expected several"
        ops.give_up_unless(~ops.equal(width, 1), cause)
    if width == 1:
        return found[:, 0]
    if not isinstance(b, Sparse):
        return found
    return construct((A if A.format in ("csr", "csc") else A.tocsc()).python_type, found)


class Factors(Proxy):
    python_type = linalg.SuperLU

    def __init__(self, A: Any, permc_spec: str | None = None) -> None:
        A = _square(A)
        self.shape, self._ordering = A.shape, permc_spec
        self._parts = tuple(map(new_array, _operands(A, np.promote_types(A.dtype, np.float32))))
        size, parts = value_of(A.shape[0]), map(value_of, self._parts)
        (holds,) = is_regular.emit(size, *parts, ordering=permc_spec, least=0)
        ops.check(holds, RuntimeError, "Factor is exactly singular")

    def solve(self, rhs: Any, trans: str = "N") -> Any:
        (data, rows, columns), b = map(value_of, self._parts), as_array(rhs)
        require_castable(b.dtype, data.dtype, "safe")
        if trans != "N":
            data, rows, columns = ops.conjugate(data) if trans == "H" else data, columns, rows
        right = _columns(b, self.shape[0], data.dtype)
        found = new_array(sparse_solve(right, data, rows, columns, ordering=self._ordering), None)
        return found[:, 0] if b.ndim == 1 else found


class Triangles(Proxy):
    """Factors that were made outside."""

    python_type = linalg.SuperLU

    def __init__(self, L: Any, U: Any, perm_r: Any, perm_c: Any) -> None:
        self.L, self.U, self.perm_r, self.perm_c, self.shape = L, U, perm_r, perm_c, L.shape

    def solve(self, rhs: Any) -> Any:
        given = as_array(rhs)
        ordered = np.empty_like(given)
        ordered[self.perm_r] = given
        return Factors(self.U, "NATURAL").solve(Factors(self.L, "NATURAL").solve(ordered))[
            self.perm_c
        ]


@stands_for(linalg.SuperLU)
def _factors_from_outside(_: Any, part: Callable[[str], Any]) -> Triangles:
    return Triangles(*map(part, ["L", "U", "perm_r", "perm_c"]))


implements(linalg.splu)(Factors)
implements(linalg.factorized)(lambda A: Factors(A).solve)


class Operator(Proxy):
    python_type = linalg.LinearOperator

    def __init__(self, shape: Any, matvec: Any, rmatvec: Any = None, *, dtype: Any = None) -> None:
        self.shape, self._matvec = tuple(shape), matvec


implements(linalg.LinearOperator)(Operator)
_is_operator = Replacement("isinstance", lambda thing: isinstance(thing, Operator))


def _as_matrix(A: Any) -> Any:
    """Staged. An operator is applied to each unit vector."""
    if not _is_operator(A):
        return A
    units = np.eye(A.shape[1])
    return np.array([np.ravel(A._matvec(units[k].copy())) for k in range(len(units))]).T


@partial(Replacement, "an iterative solver")
def _iterate(name: str, A: Any, b: Any, x0: Any, M: Any, options: dict[str, Any]) -> Any:
    unknown = options.keys() - {"rtol", "atol", "maxiter", "restart"}
    if unknown or any(isinstance(x, Tracer) for x in options.values()):
        raise unsupported(f"{name} with {', '.join(unknown) or 'options that vary'}")
    A, b = _square(A), as_array(b).reshape(-1)
    dtype = np.result_type(A.dtype, b.dtype, np.float32)
    start = creation.zeros(b.shape) if x0 is None else as_array(x0).reshape(-1)
    why = barriers.reason(
        f"{name} did not converge, or its matrix is singular, so its result has no derivative",
        "Allow more iterations, or pin down the solution.",
    )
    x, info = iterate.emit(
        _columns(b, A.shape[0], dtype),
        *_operands(A, dtype),
        _columns(start, A.shape[0], dtype),
        *([] if M is None else _operands(_square(M), dtype)),
        solver=getattr(linalg, name),
        options=tuple(options.items()),
        why=why,
    )
    return new_array(x)[:, 0], integer(info)


def _iterative(name: str) -> None:
    @implements(getattr(linalg, name), staged=True)
    def solver(A: Any, b: Any, x0: Any = None, *, M: Any = None, **options: Any) -> Any:
        return _iterate(name, _as_matrix(A), b, x0, _as_matrix(M), options)


for _name in "cg", "cgs", "bicg", "bicgstab", "gmres", "lgmres", "minres":
    _iterative(_name)


@implements(linalg.eigsh)
def eigsh(
    A: Any,
    k: Any = 6,
    M: Any = None,
    sigma: Any = None,
    which: str = "LM",
    v0: Any = None,
    ncv: Any = None,
    maxiter: Any = None,
    tol: Any = 0,
    return_eigenvectors: bool = True,
) -> Any:
    """`v0`, `ncv`, `maxiter` and `tol` only steer the way to this answer."""
    if which not in ("LM", "SM", "LA", "SA"):
        raise unsupported(f"eigsh with which={which!r}")
    a = as_array(_dense(A))
    if a.dtype.kind == "c":
        raise unsupported("eigsh of a complex matrix, which SciPy gives in no set order")
    ops.give_up_unless(value_of((k > 0) & (k < a.shape[0])), "eigsh is asked for too many values")
    # Both triangles count.
    b = None if M is None else (_dense(M) + _dense(M).T) / 2
    found = spectra.eigh((a + a.T) / 2, b, eigvals_only=not return_eigenvectors)
    values = found[0] if return_eigenvectors else found
    merit = values if sigma is None else 1 / (values - sigma)
    merit = abs(merit) if which[1] == "M" else merit
    chosen = np.argsort(merit if which[0] == "L" else -merit)[values.size - k :]
    if return_eigenvectors:
        return values[np.sort(chosen)], found[1][:, np.sort(chosen)]
    return values[chosen if sigma is None else np.sort(chosen)]


@implements(linalg.expm_multiply)
def expm_multiply(A: Any, B: Any) -> Any:
    return functions.expm(_dense(A)) @ B


@implements(linalg.expm)
def expm(A: Any) -> Any:
    found = functions.expm(_dense(A))
    return construct(A.tocsc().python_type, found) if isinstance(A, Sparse) else found


@implements(linalg.inv)
def inv(A: Any) -> Any:
    return spsolve(A, from_dense(triangles.eye(A.shape[0], dtype=A.dtype)))


@implements(linalg.norm)
def norm(x: Any) -> Any:
    return norms.norm(x.entries().merged().data)
