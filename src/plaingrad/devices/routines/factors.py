"""Eigenvalues, singular values and QR.

The derivative of a complex vector keeps real the element that LAPACK makes real. So each vector is
turned to make it so, whatever the library gave. Its sign is the library's."""

from __future__ import annotations

from typing import Any

from numpy.linalg import LinAlgError

from plaingrad.devices.routines.namespace import Namespace, Routine
from plaingrad.devices.routines.systems import hermitian
from plaingrad.ops import Foreign, decompositions


def _turn(xp: Namespace, z: Any) -> Any:
    """The factor of size 1 that takes z to the real axis by the shorter way."""
    z = xp.where(z == 0, 1.0, xp.where(xp.real(z) < 0, -z, z))
    return xp.conj(z) / xp.cast(xp.abs(z), z.dtype)


def _eigh(xp: Namespace, a: Any, lower: bool, vectors: bool, driver: Any) -> Any:
    a = hermitian(xp, a, lower)
    if not vectors:
        return [xp.linalg.eigvalsh(a)]
    values, v = xp.linalg.eigh(a)
    if xp.kind(v) == "c" and v.size:
        v = v * _turn(xp, v[..., 0 if lower else -1, :])[..., None, :]
    return values, v


def _eig(xp: Namespace, a: Any) -> Any:
    if not xp.all(xp.isfinite(a)):
        raise LinAlgError("Array must not contain infs or NaNs")
    dtype = xp.complex64 if a.dtype in (xp.float32, xp.complex64) else xp.complex128
    values, v = (xp.cast(x, dtype) for x in xp.linalg.eig(a))
    if not v.size:
        return values, v
    size = xp.abs(v)
    # Of elements that tie for the largest, one that is real already stays so.
    largest = xp.argmax(xp.where(xp.imag(v) == 0, size * 1.0001, size), axis=-2)
    pinned = xp.count(v.shape[-1])[:, None] == largest[..., None, :]
    length = xp.cast(xp.sqrt(xp.sum(size * size, axis=-2, keepdims=True)), dtype)
    v = v * _turn(xp, xp.sum(xp.where(pinned, v, 0.0), axis=-2, keepdims=True)) / length
    return values, xp.where(pinned, xp.cast(xp.real(v), dtype), v)


def _without_nan(xp: Namespace, a: Any) -> Any:
    if xp.any(xp.isnan(a)):
        raise LinAlgError("SVD did not converge")
    return a


def _split(x: Any, k: int) -> tuple[Any, Any]:
    """The standard has no slice that starts at the end."""
    return x[..., :k], x[..., k:] if k < x.shape[-1] else x[..., :0]


def _svd(xp: Namespace, a: Any, k: int, *spare: int) -> Any:
    u, s, vh = xp.linalg.svd(_without_nan(xp, a), full_matrices=bool(spare))
    (u, u_rest), (v, v_rest) = _split(u, int(k)), _split(xp.adjoint(vh), int(k))
    if xp.kind(a) == "c" and a.size:
        turn = _turn(xp, (u if a.shape[-2] < a.shape[-1] else v)[..., :1, :])
        u, v = u * turn, v * turn
    return [u, s, v, u_rest, v_rest][: 3 + len(spare)]


def _qr(xp: Namespace, a: Any, k: int, *spare: int) -> Any:
    q, r = xp.linalg.qr(a, mode="complete" if spare else "reduced")
    (q, rest), r = _split(q, int(k)), r[..., : int(k), :]
    if xp.kind(a) == "c" and a.size:
        turn = _turn(xp, xp.diagonals(r))
        q, r = q * xp.conj(turn)[..., None, :], r * turn[..., None]
    return [q, r, rest][: 2 + len(spare)]


def _pseudo_inverse(xp: Namespace, a: Any, u: Any, s: Any, v: Any, g: Any) -> Any:
    return [(v * xp.cast(g, v.dtype)[..., None, :]) @ xp.adjoint(u)]


def routines(linalg: Any) -> dict[Foreign, Routine]:
    found: dict[Foreign, Routine] = {
        decompositions.eigh: _eigh,
        decompositions.singular_values: lambda xp, a, k: [xp.singular_values(_without_nan(xp, a))],
        decompositions.svd: _svd,
        decompositions.qr: _qr,
        decompositions.pseudo_inverse: _pseudo_inverse,
    }
    # It is new in CuPy 14, and in the standard of 2025.
    return found | {decompositions.eig: _eig} if hasattr(linalg, "eig") else found
