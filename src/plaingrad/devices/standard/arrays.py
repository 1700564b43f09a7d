"""The way between the host and a device, and the small steps that the standard leaves out."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.devices.routines.namespace import Namespace
from plaingrad.errors import CannotCompileError
from plaingrad.ir import BOOL, DType, complex_dtype
from plaingrad.placement import Place

ON_HOST = np.generic, np.ndarray
_PYTHON_TYPES = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


def failure(error: BaseException) -> ops.Failed:
    return ops.Failed(ops.Failure(lambda: error, type(error).__name__), [], None)


class Arrays(Namespace):
    @cached_property
    def place(self) -> Place:
        return Place(self.library, self.here["device"])

    @cached_property
    def is_mutable(self) -> bool:
        try:
            self.filled((1,), False, self.dtypes[BOOL])[...] = True
        except (TypeError, ValueError, NotImplementedError):
            return False
        return True

    def sent(self, x: Any) -> Any:
        """On the device, if it is not there yet."""
        if not isinstance(x, ON_HOST):
            return x
        dtype = x.dtype
        if self.held[dtype] != dtype and dtype.kind in "iu":
            x = self._narrowed(x)
        plain = np.array(x, self.held[dtype], order="C") if x.ndim else x.item()
        return self.asarray(plain, dtype=self.dtypes[dtype], **self.here)

    def _narrowed(self, x: Any) -> Any:
        """The ends of a dtype's range are where a search starts, and stay the ends."""
        wide, narrow = np.iinfo(x.dtype), np.iinfo(self.held[x.dtype])
        clipped = np.clip(x, narrow.min, narrow.max)
        if np.any((clipped != x) & (x != wide.min) & (x != wide.max)):
            raise self.too_narrow()
        return clipped

    def too_narrow(self) -> ops.Failed:
        cause = f"the function needs integers of 64 bits, which {self.place} lacks"
        return failure(CannotCompileError(cause, "In JAX, set jax_enable_x64."))

    def number(self, scalar: Any) -> Any:
        dtype = self.dtype_of(scalar)
        return dtype.type(_PYTHON_TYPES[dtype.kind](scalar))

    def zeros_of(self, shape: tuple[int, ...], dtype: DType) -> Any:
        return self.zeros(shape, dtype=self.dtypes[dtype], **self.here)

    def copy(self, x: Any) -> Any:
        """No write to another array changes it."""
        return self.asarray(x, copy=True, **self.here) if self.is_mutable else x

    def shaped(self, x: Any, shape: Any) -> Any:
        return x if x.shape == tuple(shape) else self.reshape(x, tuple(shape))

    def permuted(self, x: Any, axes: list[int]) -> Any:
        return x if axes == sorted(axes) else self.permute_dims(x, tuple(axes))

    def spread(self, x: Any, shape: Any) -> Any:
        return x if x.shape == tuple(shape) else self.broadcast_to(x, tuple(shape))

    def padded(self, x: Any, length: int) -> Any:
        """With zeros at the end of its last axis."""
        more = self.zeros((*x.shape[:-1], length - x.shape[-1]), dtype=x.dtype, **self.here)
        return self.concat([x, more], axis=-1)

    def assigned(self, x: Any, start: int, step: int, value: Any) -> Any:
        """x with a slice of its last axis replaced: in place, if the library can."""
        last = start + (value.shape[-1] - 1) * step
        if self.is_mutable:
            x[..., start : last + 1 : step] = value
            return x
        distances = self.count(x.shape[-1]) - start
        is_hit = (distances >= 0) & (distances <= last - start) & (distances % step == 0)
        sources = self.where(is_hit, distances // step, 0)
        return self.where(is_hit, self.take(value, sources, axis=x.ndim - 1), x)

    def make_complex(self, x: Any, y: Any) -> Any:
        """`x + 1j * y` would lose the signs of zeros, and make NaN of infinity. Adding -0 is
        exact, so each part is given that for its other half."""
        dtype = complex_dtype(self.dtype_of(x))
        below = self.astype(-self.abs(y), self.dtypes[dtype]) * 1j
        for is_odd, part in (y == 0, -0.0), (self.isinf(y), -math.inf), (self.isnan(y), math.nan):
            below = self.where(is_odd, self.sent(dtype.type(complex(-0.0, part))), below)
        imaginary = self.where(self.signbit(y), below, self.conj(below))
        return self.conj(self.astype(x, self.dtypes[dtype])) + imaginary
