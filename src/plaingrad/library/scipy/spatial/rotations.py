"""Rotations in three dimensions, as unit quaternions whose scalar part comes last."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import transform

from plaingrad import ops
from plaingrad.ir import FLOAT64
from plaingrad.library.arrays.creation import array, asarray, zeros
from plaingrad.library.arrays.joining import concatenate
from plaingrad.library.elementwise.ufuncs import choose
from plaingrad.library.registry import Proxy, implements, stands_for, unsupported
from plaingrad.library.values import require, value_of


def _parts(x: Any, count: int) -> list[Any]:
    return [x[..., k] for k in range(count)]


def _rows(x: Any, *shape: int) -> Any:
    found = asarray(x, FLOAT64)
    require(found.ndim >= len(shape), ValueError, f"Expected the last axes to be {shape}")
    for length, wanted in zip(found.shape[::-1], shape[::-1], strict=False):
        require(length == wanted, ValueError, f"Expected the last axes to be {shape}")
    return found


def _unit(quaternion: Any) -> Any:
    return quaternion / np.sqrt((quaternion * quaternion).sum(-1, keepdims=True))


def _axes(seq: str) -> list[int]:
    is_valid = set(seq) <= set("xyz") or set(seq) <= set("XYZ")
    if not is_valid or not 0 < len(seq) < 4 or any(a == b for a, b in pairwise(seq)):
        raise ValueError(f"{seq} is not a sequence of up to three axes, each unlike the last")
    return ["xyz".index(letter) for letter in seq.lower()]


class Rotation(Proxy):
    python_type = transform.Rotation

    def __init__(self, quaternion: Any) -> None:
        self._quaternion, self.single = quaternion, quaternion.ndim == 1

    def _upright(self) -> Any:
        return choose(self._quaternion[..., 3:] < 0, -self._quaternion, self._quaternion)

    def as_quat(self, canonical: bool = False, *, scalar_first: bool = False) -> Any:
        if canonical:
            is_clear = (self._quaternion[..., 3] != 0).all()
            ops.give_up_unless(value_of(is_clear), "the canonical quaternion of a half turn")
        found = self._upright() if canonical else self._quaternion.copy()
        return np.roll(found, 1, -1) if scalar_first else found

    def as_matrix(self) -> Any:
        x, y, z, w = _parts(self._quaternion, 4)
        rows = [
            [w * w + x * x - y * y - z * z, 2 * (x * y - z * w), 2 * (x * z + y * w)],
            [2 * (x * y + z * w), w * w - x * x + y * y - z * z, 2 * (y * z - x * w)],
            [2 * (x * z - y * w), 2 * (y * z + x * w), w * w - x * x - y * y + z * z],
        ]
        return np.stack([np.stack(row, -1) for row in rows], -2)

    def as_rotvec(self, degrees: bool = False) -> Any:
        upright = self._upright()
        vector, w = upright[..., :3], upright[..., 3:]
        square = (vector * vector).sum(-1, keepdims=True)
        sine, near = np.sqrt(square), square / (w * w)
        series = (1 - near * (1 / 3 - near / 5)) / w
        found = 2 * vector * choose(square < 1e-6, series, np.arctan2(sine, w) / sine)
        return np.degrees(found) if degrees else found

    def as_euler(self, seq: str, degrees: bool = False) -> Any:
        """By the method of Bernardes and Viollet."""
        if len(seq) != 3:
            raise ValueError(f"Expected 3 axes, got {seq}.")
        i, j, k = _axes(seq if seq.islower() else seq[::-1])
        is_proper, k = i == k, 3 - i - j
        sign, q = (i - j) * (j - k) * (k - i) // 2, _parts(self._quaternion, 4)
        a, b, c, d = q[3], q[i], q[j], sign * q[k]
        if not is_proper:
            a, b, c, d = a - c, b + d, c + a, d - b
        middle = 2 * np.arctan2(np.hypot(c, d), np.hypot(a, b))
        is_free = (middle > 1e-7) & (middle < np.pi - 1e-7)
        ops.give_up_unless(value_of(is_free.all()), "Euler angles are in gimbal lock")
        half_sum, half_difference = np.arctan2(b, a), np.arctan2(d, c)
        last = (half_sum + half_difference) * (1 if is_proper else sign)
        angles = [half_sum - half_difference, middle - (0 if is_proper else np.pi / 2), last]
        found = np.stack(angles if seq.islower() else angles[::-1], -1)
        found = found - 2 * np.pi * np.sign(found) * (abs(found) > np.pi)
        return np.degrees(found) if degrees else found

    def magnitude(self) -> Any:
        sine = np.linalg.norm(self._quaternion[..., :3], axis=-1)
        return 2 * np.arctan2(sine, abs(self._quaternion[..., 3]))

    def inv(self) -> Rotation:
        return Rotation(self._quaternion * array([-1.0, -1, -1, 1]))

    def apply(self, vectors: Any, inverse: bool = False) -> Any:
        matrix = (self.inv() if inverse else self).as_matrix()
        return (matrix * _rows(vectors, 3)[..., None, :]).sum(-1)

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Rotation):
            return NotImplemented
        (u, s), (v, t) = ((r._quaternion[..., :3], r._quaternion[..., 3:]) for r in (self, other))
        parts = s * v + t * u + np.cross(u, v), s * t - (u * v).sum(-1, keepdims=True)
        return Rotation(_unit(concatenate(parts, -1)))

    def __pow__(self, n: Any) -> Rotation:
        if isinstance(n, int) and abs(n) == 1:
            return self if n == 1 else self.inv()
        return from_rotvec(n * self.as_rotvec())

    def __len__(self) -> int:
        if self.single:
            raise TypeError("Single rotation has no len().")
        return len(self._quaternion)

    def __getitem__(self, key: Any) -> Rotation:
        if self.single:
            raise TypeError("Single rotation is not subscriptable.")
        return Rotation(self._quaternion[key].copy())

    def _refuse(self, *args: Any) -> Any:
        raise unsupported("this use of a Rotation")

    __iter__ = __setitem__ = __repr__ = _refuse


@implements(transform.Rotation.from_quat, transform.Rotation)
def from_quat(quat: Any, *, scalar_first: bool = False) -> Rotation:
    rows = _rows(quat, 4)
    require((rows != 0).any(-1), ValueError, "Found zero norm quaternions in `quat`.")
    return Rotation(_unit(np.roll(rows, -1, -1) if scalar_first else rows))


@implements(transform.Rotation.from_rotvec)
def from_rotvec(rotvec: Any, degrees: bool = False) -> Rotation:
    half = _rows(rotvec, 3) * (np.pi / 360 if degrees else 0.5)
    square = (half * half).sum(-1, keepdims=True)
    angle, is_small = np.sqrt(square), square < 1e-6
    ratio = choose(is_small, 1 - square / 6 * (1 - square / 20), np.sin(angle) / angle)
    cosine = choose(is_small, 1 - square / 2 * (1 - square / 12), np.cos(angle))
    return Rotation(concatenate([half * ratio, cosine], -1))


@implements(transform.Rotation.from_euler)
def from_euler(seq: str, angles: Any, degrees: bool = False) -> Rotation:
    halves = _rows(array(angles, ndmin=1), len(seq)) * (np.pi / 360 if degrees else 0.5)
    turns = []
    for axis, half in zip(_axes(seq), _parts(halves, len(seq)), strict=True):
        quaternion = zeros((*half.shape, 4))
        quaternion[..., axis], quaternion[..., 3] = np.sin(half), np.cos(half)
        turns.append(Rotation(quaternion))
    return reduce(Rotation.__mul__, turns[::-1] if seq.islower() else turns)


@implements(transform.Rotation.from_matrix)
def from_matrix(matrix: Any) -> Rotation:
    m = _rows(matrix, 3, 3)
    require(np.linalg.det(m) > 0, ValueError, "Non-positive determinant in a rotation matrix.")
    # SciPy takes the nearest rotation, to which Newton's iteration comes quickly.
    for _ in range(4):
        m = (m + np.linalg.inv(m).mT) / 2
    is_near = abs(m @ m.mT - np.eye(3)).max() < 1e-12
    ops.give_up_unless(value_of(is_near), "a matrix is far from any rotation")
    # Row k of this is the quaternion times four times its part k.
    trace = m[..., 0, 0] + m[..., 1, 1] + m[..., 2, 2]
    table: Any = zeros((*m.shape[:-2], 4, 4))
    table[..., :3, :3] = m + m.mT + (1 - trace)[..., None, None] * np.eye(3)
    table[..., 3, :3] = table[..., :3, 3] = (m - m.mT)[..., [2, 0, 1], [1, 2, 0]]
    table[..., 3, 3] = 1 + trace
    best: Any = asarray(np.diagonal(table, axis1=-2, axis2=-1).argmax(-1))
    return Rotation(_unit(np.take_along_axis(table, best[..., None, None], -2)[..., 0, :]))


@implements(transform.Rotation.identity)
def identity(num: Any = None) -> Rotation:
    return from_rotvec(zeros(3 if num is None else (num, 3)))


@stands_for(transform.Rotation)
def _from_outside(thing: Any, part: Callable[[str], Any]) -> Rotation:
    if not hasattr(thing, "_quat"):
        raise unsupported("a Rotation from outside, before SciPy 1.17", "Pass its .as_quat().")
    return Rotation(part("_quat").reshape(4) if part("single") else part("_quat"))
