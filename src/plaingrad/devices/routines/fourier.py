"""Fourier transforms, and the cosine and sine transforms by way of them."""

from __future__ import annotations

import math
from typing import Any

from plaingrad.devices.routines.namespace import Namespace, Routine
from plaingrad.ops import Foreign, fourier

# Each sums `x[j] * cos(pi * (k + a) * (j + b) / (n + c))`, or sines. Here are a, b and c, and then
# the ends of the operand and of the result that an orthonormal transform weighs by sqrt(1/2).
_WAVES = {
    ("dct", 1): (0, 0, -1, (0, -1), (0, -1)),
    ("dct", 2): (0, 0.5, 0, (), (0,)),
    ("dct", 3): (0.5, 0, 0, (0,), ()),
    ("dct", 4): (0.5, 0.5, 0, (), ()),
    ("dst", 1): (1, 1, 1, (), ()),
    ("dst", 2): (1, 0.5, 0, (), (-1,)),
    ("dst", 3): (0.5, 1, 0, (-1,), ()),
    ("dst", 4): (0.5, 0.5, 0, (), ()),
}


def _fourier(xp: Namespace, z: Any, axes: Any, inverse: bool) -> Any:
    for axis in axes:
        z = xp.fft.ifft(z, axis=axis, norm="forward") if inverse else xp.fft.fft(z, axis=axis)
    return [z]


def _to_half_spectrum(xp: Namespace, x: Any, bins: int, axis: int) -> Any:
    return [xp.fft.rfft(x, axis=axis)]


def _from_half_spectrum(xp: Namespace, z: Any, n: int, axis: int) -> Any:
    # NumPy ignores the imaginary parts of the bins that must be real. cuFFT does not promise to.
    bins = xp.reshape(xp.count(z.shape[axis]), (z.shape[axis], *[1] * (z.ndim - axis % z.ndim - 1)))
    z = xp.where((bins == 0) | (2 * bins == int(n)), xp.cast(xp.real(z), z.dtype), z)
    return [xp.fft.irfft(z, n=int(n), axis=axis, norm="forward")]


def _trigonometric(xp: Namespace, x: Any, family: str, type: int, axis: int) -> Any:
    if xp.kind(x) == "c":
        parts = [_trigonometric(xp, part(x), family, type, axis)[0] for part in (xp.real, xp.imag)]
        return [xp.cast(parts[0], x.dtype) + 1j * xp.cast(parts[1], x.dtype)]
    a, b, c, given_ends, found_ends = _WAVES[family, type]
    x, n = xp.moveaxis(x, axis, -1), x.shape[axis]
    places = xp.cast(xp.count(n), xp.complex64 if x.dtype == xp.float32 else xp.complex128)

    def turns(phases: Any, ends: tuple[int, ...]) -> Any:
        factors = xp.exp(phases * (-1j * math.pi / (n + c)))
        for end in ends:
            factors = xp.where(places == end % n, factors * math.sqrt(0.5), factors)
        return factors

    turned = xp.cast(x, places.dtype) * turns(a * places, given_ends)
    sums = xp.fft.fft(turned, n=2 * (n + c), axis=-1)[..., :n] * turns(b * (places + a), found_ends)
    found = xp.real(sums) if family == "dct" else -xp.imag(sums)
    return [xp.moveaxis(found * math.sqrt(2 / (n + c)), -1, axis)]


ROUTINES: dict[Foreign, Routine] = {
    fourier.fourier: _fourier,
    fourier.to_half_spectrum: _to_half_spectrum,
    fourier.from_half_spectrum: _from_half_spectrum,
    fourier.trigonometric: _trigonometric,
}
