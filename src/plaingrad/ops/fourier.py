"""Fourier transforms, without their normalisation, and the cosine and sine transforms."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad.ir import ArrayType, Dim, Type, Value, as_dim, complex_dtype, const, real_dtype
from plaingrad.ops.arithmetic import convert, equal, scale, where
from plaingrad.ops.arrays import positions
from plaingrad.ops.foreign import Foreign
from plaingrad.ops.primitive import Tangent

# The inverse of each type of cosine or sine transform.
INVERSE_TYPES = {1: 1, 2: 3, 3: 2, 4: 4}


class Fourier(Foreign):
    """`fourier[axes, inverse](z)`."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        assert operands[0].dtype.kind == "c"
        return [operands[0].type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        (z,) = operands
        for axis in attrs["axes"]:
            if attrs["inverse"]:
                z = np.fft.ifft(z, axis=axis, norm="forward")
            else:
                z = np.fft.fft(z, axis=axis)
        return [z]

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        return [self(cotangent, axes=attrs["axes"], inverse=not attrs["inverse"])]


def _resized(x: Value, axis: int, length: Value) -> tuple[Dim, ...]:
    return (*x.shape[:axis], as_dim(length), *x.shape[axis + 1 :])


def _weigh_pairs(spectrum: Value, axis: int, length: Dim, weight: float) -> Value:
    """Scale the bins that stand for two frequencies: not the first, nor an even length's last."""
    bins = positions(spectrum.shape, axis)
    factor = where(equal(bins, 0) | equal(2 * bins, length), const(1.0), weight)
    return scale(spectrum, convert(factor, dtype=spectrum.dtype))


class ToHalfSpectrum(Foreign):
    """`to_half_spectrum[axis](x, bins)`, where `bins` is `n // 2 + 1`."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        x, bins = operands
        return [ArrayType(complex_dtype(x.dtype), _resized(x, attrs["axis"], bins))]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return [np.fft.rfft(operands[0], axis=attrs["axis"])]

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        axis = attrs["axis"]
        length = operands[0].shape[axis]
        return [from_half_spectrum(_weigh_pairs(cotangent, axis, length, 0.5), length, axis=axis)]


class FromHalfSpectrum(Foreign):
    """`from_half_spectrum[axis](z, n)`, where z has `n // 2 + 1` bins."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        z, length = operands
        return [ArrayType(real_dtype(z.dtype), _resized(z, attrs["axis"], length))]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return [np.fft.irfft(operands[0], int(operands[1]), attrs["axis"], norm="forward")]

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        axis = attrs["axis"]
        spectrum = to_half_spectrum(cotangent, operands[0].shape[axis], axis=axis)
        return [_weigh_pairs(spectrum, axis, operands[1], 2.0)]


class Trigonometric(Foreign):
    """`trigonometric[family, type, axis](x)`: SciPy's "dct" or "dst", made orthonormal."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[0].type]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        transform = getattr(importlib.import_module("scipy.fft"), attrs["family"])
        return [transform(operands[0], attrs["type"], axis=attrs["axis"], norm="ortho")]

    def transpose(self, cotangent: Value, *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        return [self(cotangent, **attrs | {"type": INVERSE_TYPES[attrs["type"]]})]


fourier, trigonometric = Fourier("fourier"), Trigonometric("trigonometric")
to_half_spectrum = ToHalfSpectrum("to_half_spectrum")
from_half_spectrum = FromHalfSpectrum("from_half_spectrum")
