"""Eigenvalues, singular values and QR.

The phase of a complex vector is arbitrary. Its tangent keeps real the element that LAPACK makes
real, so that it is the derivative of what NumPy returns.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from plaingrad.ir import Type, Value, as_shape, complex_dtype, const, real_dtype
from plaingrad.ops.arithmetic import (
    absolute,
    conjugate,
    equal,
    imag,
    less,
    make_complex,
    maximum,
    minimum,
    real,
    scale,
    where,
)
from plaingrad.ops.arrays import positions, reduce
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.matrices import (
    adjoint,
    by_column,
    by_row,
    chain,
    column_sums,
    diagonal_part,
    height,
    lower_part,
    real_part,
    reciprocal_gaps,
    total,
    type_of,
    unit,
    weigh,
)
from plaingrad.ops.primitive import Tangent
from plaingrad.ops.solves import Tangents, Values, divide_left, divide_right


def _rows(x: Value) -> Value:
    return positions(x.shape, len(x.shape) - 2)


def _drift(vectors: Value, tangent: Value, pinned: Value) -> Value:
    """The rate at which `tangent` turns the pinned element of each column off the real axis."""
    anchor = column_sums(where(pinned, real(vectors), 0))
    # The phase of an element that is only rounding error means nothing.
    is_firm = absolute(anchor) > float(np.finfo(anchor.dtype).eps) ** 0.5
    return scale(column_sums(where(pinned, imag(tangent), 0)), where(is_firm, 1 / anchor, 0))


def _turned_back(vectors: Value, tangent: Value, drift: Value) -> Value:
    return tangent - scale(by_column(make_complex(0, drift), vectors.shape), vectors)


def _completion_tangent(basis: Value, basis_dot: Value, rest: Value) -> Value:
    """Of the columns that complete a basis. Unless they are one real column, LAPACK is free to
    rotate them among themselves, so a derivative that uses them is NaN rather than a guess."""
    is_fixed = equal(rest.shape[-1], 1) & const(rest.dtype.kind == "f")
    tangent = chain(basis, chain(adjoint(basis_dot), rest))
    return weigh(tangent, where(is_fixed, const(-1.0), np.nan))


class Eigh(Foreign):
    """`eigh[lower, vectors, driver](a)` gives the eigenvalues of a Hermitian matrix, and if asked
    its vectors. Their signs depend on the triangle and on SciPy's driver, or None for NumPy's."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        (a,) = operands
        return [type_of(a, a.shape[-1], dtype=real_dtype(a.dtype)), a.type][: 1 + attrs["vectors"]]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        a = operands[0]
        if attrs["driver"] and attrs["vectors"]:
            import scipy.linalg

            options = {"lower": attrs["lower"], "driver": attrs["driver"], "check_finite": False}
            return scipy.linalg.eigh(a, **options)
        triangle: Literal["L", "U"] = "L" if attrs["lower"] else "U"
        return (
            np.linalg.eigh(a, triangle) if attrs["vectors"] else [np.linalg.eigvalsh(a, triangle)]
        )

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        values, v = outs if attrs["vectors"] else self.emit(*operands, **attrs | {"vectors": True})
        moved = chain(total(*tangents), v)
        values_dot = column_sums(real(scale(moved, conjugate(v))))
        if not attrs["vectors"]:
            return [values_dot]
        v_dot = chain(v, weigh(chain(adjoint(v), moved), reciprocal_gaps(values)))
        if v.dtype.kind == "c":
            pinned = equal(_rows(v), 0 if attrs["lower"] else v.shape[-1] - 1)
            v_dot = _turned_back(v, v_dot, _drift(v, v_dot, pinned))
        return values_dot, v_dot


class Eig(Foreign):
    """`eig(a)` gives eigenvalues and vectors. Both are complex, whatever their values."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        (a,) = operands
        n, dtype = a.shape[-1], complex_dtype(a.dtype)
        return [type_of(a, n, dtype=dtype), type_of(a, n, n, dtype=dtype)]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return np.linalg.eig(operands[0])

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        (values, v), a_dot = outs, total(*tangents)
        inner = divide_left(
            v, chain(a_dot if a_dot.dtype == v.dtype else make_complex(a_dot, 0), v)
        )
        v_dot = chain(v, scale(inner, reciprocal_gaps(values)))
        # Each vector keeps length 1, and its largest element stays real.
        v_dot -= scale(by_column(column_sums(scale(v_dot, conjugate(v))), v.shape), v)
        size, axes = where(equal(imag(v), 0), absolute(real(v)), 0), (len(v.shape) - 2,)
        is_largest = equal(size, by_column(reduce(size, op=maximum, axes=axes), v.shape))
        first = reduce(where(is_largest, _rows(v), v.shape[-1]), op=minimum, axes=axes)
        drift = _drift(v, v_dot, equal(_rows(v), by_column(first, v.shape)))
        return column_sums(diagonal_part(inner)), _turned_back(v, v_dot, drift)


class SingularValues(Foreign):
    """`singular_values(a, k)`, where k is the shorter side."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        a = operands[0]
        return [type_of(a, *as_shape(operands[1:]), dtype=real_dtype(a.dtype))]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return [np.linalg.svdvals(operands[0])]

    def jvp(self, out: Value, operands: Values, tangents: Tangents, **attrs: Any) -> Tangent:
        u, s, v = svd.emit(*operands)
        return _singular_values_tangent(u, s, chain(total(*tangents), v))


def _singular_values_tangent(u: Value, s: Value, moved: Value) -> Value:
    """A singular value has a kink at 0, like `abs`."""
    return where(equal(s, 0), 0, column_sums(real(scale(moved, conjugate(u)))))


class SVD(Foreign):
    """`svd(a, k)` gives u, s and v, with k columns each, where k is the shorter side.
    `svd(a, k, m - k, n - k)` also gives the columns that complete u and v."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        a, (k, *spare) = operands[0], as_shape(operands[1:])
        m, n = a.shape[-2:]
        rests = [type_of(a, side, count) for side, count in zip((m, n), spare, strict=False)]
        return [
            type_of(a, m, k),
            type_of(a, k, dtype=real_dtype(a.dtype)),
            type_of(a, n, k),
            *rests,
        ]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        a, k, *spare = operands
        u, s, vh = np.linalg.svd(a, full_matrices=bool(spare))
        v = vh.conj().mT
        return [u[..., :k], s, v[..., :k], u[..., k:], v[..., k:]][: 3 + len(spare)]

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        (u, s, v, *rests), a_dot = outs, total(*tangents)
        moved = chain(a_dot, v)
        inner = chain(adjoint(u), moved)
        spread = 0.5 / (by_row(s, inner.shape) + by_column(s, inner.shape))
        if u.dtype.kind == "f":
            spread = where(equal(height(inner.shape), 0), 0, spread)
        together = weigh(inner + adjoint(inner), 0.5 * reciprocal_gaps(s))
        apart = weigh(inner - adjoint(inner), spread)
        u_dot = total(chain(u, together + apart), _outside_span(u, moved, 1 / s))
        v_dot = total(chain(v, together - apart), _outside_span(v, chain(adjoint(a_dot), u), 1 / s))
        if u.dtype.kind == "c":
            drifts = [_drift(x, dot, equal(_rows(x), 0)) for x, dot in ((u, u_dot), (v, v_dot))]
            drift = where(less(u.shape[-2], v.shape[-2]), *drifts)
            u_dot, v_dot = _turned_back(u, u_dot, drift), _turned_back(v, v_dot, drift)
        completions = map(_completion_tangent, (u, v), (u_dot, v_dot), rests)
        return u_dot, _singular_values_tangent(u, s, moved), v_dot, *completions


def _outside_span(basis: Value, tangent: Value, weights: Value) -> Tangent:
    """The part of each column of the tangent that the basis does not span, weighted."""
    rows, columns = basis.shape[-2:]
    if rows == columns:
        return None
    factor = by_column(where(less(columns, rows), weights, 0), basis.shape)
    return weigh(tangent - chain(basis, chain(adjoint(basis), tangent)), factor)


class PseudoInverse(Foreign):
    """`pseudo_inverse(a, u, s, v, g)` is `v diag(g) u'`, where g is `1 / s` or 0. Its derivative
    is taken in a alone, since unlike that of u and v it exists where singular values repeat."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        a = operands[0]
        return [type_of(a, a.shape[-1], a.shape[-2])]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        _, u, _, v, g = operands
        return [(v * g[..., None, :]) @ u.conj().mT]

    def jvp(self, out: Value, operands: Values, tangents: Tangents, **attrs: Any) -> Tangent:
        (_, u, s, v, g), a_dot = operands, total(tangents[0])
        moved = chain(a_dot, v)
        inner = chain(adjoint(u), moved)
        (s_i, g_i), (s_j, g_j) = (
            (by(s, inner.shape), by(g, inner.shape)) for by in (by_row, by_column)
        )
        # A kept direction mixes with a dropped one, whose singular value need not be 0.
        straddles = equal(g_i, 0) ^ equal(g_j, 0)
        mixing = where(straddles, 1 / (absolute(s_i - s_j) * (s_i + s_j)), 0)
        direct = where(straddles, (s_j * g_i + s_i * g_j) * mixing, -g_i * g_j)
        core = weigh(inner, direct) + weigh(adjoint(inner), mixing)
        left = total(chain(v, core), _outside_span(v, chain(adjoint(a_dot), u), g * g))
        right = _outside_span(u, moved, g * g)
        return total(chain(left, adjoint(u)), None if right is None else chain(v, adjoint(right)))


class QR(Foreign):
    """`qr(a, k)` gives q and r, where k is the shorter side. `qr(a, k, m - k)` also gives the
    columns that complete q."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        a, (k, *spare) = operands[0], as_shape(operands[1:])
        m, n = a.shape[-2:]
        return [type_of(a, m, k), type_of(a, k, n), *[type_of(a, m, count) for count in spare]]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        a, k, *spare = operands
        q, r = np.linalg.qr(a, "complete" if spare else "reduced")
        return [q[..., :k], r[..., :k, :], q[..., k:]][: 2 + len(spare)]

    def tangents(
        self, outs: Values, operands: Values, tangents: Tangents, **attrs: Any
    ) -> Tangents:
        (q, r, *rests), a_dot = outs, total(*tangents)
        k, n = r.shape[-2:]
        leading = [] if k == n else [unit(type_of(r, n, k))]  # the columns that decide q
        moved = divide_right(chain(a_dot, *leading), chain(r, *leading), "upper")
        inner = chain(adjoint(q), moved)
        spin = lower_part(inner, -1) - adjoint(lower_part(inner, -1))
        if q.dtype.kind == "c":
            spin += diagonal_part(inner - real_part(inner))
        q_dot = moved + chain(q, spin - inner)
        r_dot = where(height(r.shape) >= 0, chain(adjoint(q), a_dot) - chain(spin, r), 0)
        return q_dot, r_dot, *[_completion_tangent(q, q_dot, rest) for rest in rests]


eigh, eig, svd, qr = Eigh("eigh"), Eig("eig"), SVD("svd"), QR("qr")
singular_values, pseudo_inverse = SingularValues("singular_values"), PseudoInverse("pseudo_inverse")
