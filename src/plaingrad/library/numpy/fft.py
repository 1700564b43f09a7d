"""`numpy.fft`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Dim, Value
from plaingrad.library.algebra.linear_systems import inexact_type
from plaingrad.library.arrays.joining import roll
from plaingrad.library.arrays.ranges import arange
from plaingrad.library.broadcasting import c_or_unknown
from plaingrad.library.elementwise.ufuncs import choose, deliver
from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array
from plaingrad.library.values import (
    allocate,
    as_array,
    as_index,
    axis_of,
    cast,
    is_integer,
    product,
    require,
    value_of,
)
from plaingrad.ops.fourier import fourier, from_half_spectrum, to_half_spectrum

# Each axis to transform with its length, which is None where that is left to the operand.
Plan = list[tuple[int, "Dim | None"]]
Transform = Callable[[Value, Plan, Any], Value]


def resized(x: Value, axis: int, length: Dim | None) -> Value:
    """Cut short, or padded with zeros."""
    length = x.shape[axis] if length is None else length
    message = "Invalid number of FFT data points ({}) specified."
    ops.check(ops.less(0, length), ValueError, message, length)
    if length == x.shape[axis]:
        return x

    def shape(dim: Dim) -> ir.Shape:
        return (*x.shape[:axis], ir.as_dim(dim), *x.shape[axis + 1 :])

    room = allocate(shape(ops.maximum(length, x.shape[axis])), x.dtype, (), zeroed=True).region
    ops.write(room._replace(shape=x.shape), x)
    return ops.read(room._replace(shape=shape(length)))


def times(x: Value, factor: Value) -> Value:
    """x times a real factor. Part by part, so that an infinite one makes no NaN of the other."""
    factor = cast(factor, ir.real_dtype(x.dtype))
    if x.dtype.kind == "c":
        return ops.make_complex(ops.real(x) * factor, ops.imag(x) * factor)
    return x * factor


def power_of_length(norm: Any, inverse: bool) -> float:
    """The power of its length that a transform is divided by."""
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    return 0.5 if norm == "ortho" else float(inverse != (norm == "forward"))


def _normalised(x: Value, lengths: list[Dim], norm: Any, inverse: bool) -> Value:
    power, count = power_of_length(norm, inverse), cast(ir.as_value(product(lengths)), ir.FLOAT64)
    return times(x, 1 / (count if power == 1 else ops.sqrt(count))) if power else x


def _complex(x: Value, plan: Plan, norm: Any, inverse: bool = False) -> Value:
    if not plan:
        return x
    axes = tuple(axis for axis, _ in plan)
    if len(set(axes)) < len(axes):
        return _complex(_complex(x, plan[1:], norm, inverse), plan[:1], norm, inverse)
    for axis, length in plan:
        x = resized(x, axis, length)
    z = fourier(cast(x, ir.complex_dtype(x.dtype)), axes=axes, inverse=inverse)
    return _normalised(z, [z.shape[axis] for axis in axes], norm, inverse)


def _from_real(x: Value, plan: Plan, norm: Any, inverse: bool = False) -> Value:
    if x.dtype.kind == "c":
        raise TypeError("a transform of real input was given complex numbers")
    axis, length = plan[-1]
    x = resized(x, axis, length)
    z = to_half_spectrum(x, x.shape[axis] // 2 + 1, axis=axis)
    z = _normalised(ops.conjugate(z) if inverse else z, [x.shape[axis]], norm, inverse)
    return _complex(z, plan[:-1], norm, inverse)


def _to_real(z: Value, plan: Plan, norm: Any, inverse: bool = False) -> Value:
    axis, length = plan[-1]
    length = ir.as_dim(2 * (z.shape[axis] - 1)) if length is None else length
    message = "Invalid number of FFT data points ({}) specified."
    ops.check(ops.less(0, length), ValueError, message, length)
    z = _complex(cast(z, ir.complex_dtype(z.dtype)), plan[:-1], norm, inverse)
    z = resized(z if inverse else ops.conjugate(z), axis, ir.as_dim(length // 2 + 1))
    return _normalised(from_half_spectrum(z, length, axis=axis), [length], norm, inverse)


TRANSFORMS: dict[str, Transform] = {
    "fft": _complex,
    "ifft": partial(_complex, inverse=True),
    "rfft": _from_real,
    "irfft": partial(_to_real, inverse=True),
    "hfft": _to_real,
    "ihfft": partial(_from_real, inverse=True),
}


def plan_for(a: Array, lengths: Any, axes: Any) -> Plan:
    """A length of -1 stands for the whole axis."""
    lengths, axes = ([x] if is_integer(x) else x for x in (lengths, axes))
    if axes is None:
        axes = range(a.ndim) if lengths is None else range(-len(lengths), 0)
    if lengths is not None and len(lengths) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    plan: Plan = []
    for axis, length in zip(axes, [None] * len(axes) if lengths is None else lengths, strict=True):
        axis, length = axis_of(axis, a.ndim), None if length is None else as_index(length)
        plan.append((axis, a.region.shape[axis] if length == -1 else length))
    return plan


def run(transform: Transform, a: Array, plan: Plan, norm: Any, out: Any = None) -> Any:
    if not plan and out is None and transform in (TRANSFORMS["fft"], TRANSFORMS["ifft"]):
        return a
    found = transform(value_of(a, inexact_type(a)), plan, norm)
    if out is not None and not np.can_cast(found.dtype, out.dtype, "same_kind"):
        raise TypeError(f"Cannot cast a transform's output from {found.dtype!r} to {out.dtype!r}")
    return deliver(found, out, c_or_unknown(a))


def along_one(
    transform: Transform,
    /,
    a: Any,
    n: Any = None,
    axis: Any = -1,
    norm: Any = None,
    out: Any = None,
) -> Any:
    a = as_array(a)
    plan: Plan = [(axis_of(axis, a.ndim), None if n is None else as_index(n))]
    return run(transform, a, plan, norm, out)


def along_many(
    transform: Transform,
    /,
    a: Any,
    s: Any = None,
    axes: Any = None,
    norm: Any = None,
    out: Any = None,
) -> Any:
    a = as_array(a)
    return run(transform, a, plan_for(a, s, axes), norm, out)


def _along_two(
    transform: Transform, /, a: Any, s: Any = None, axes: Any = (-2, -1), *args: Any, **kwargs: Any
) -> Any:
    return along_many(transform, a, s, axes, *args, **kwargs)


for _name, _transform in TRANSFORMS.items():
    for _suffix, _form in ("", along_one), ("2", _along_two), ("n", along_many):
        if hasattr(np.fft, _name + _suffix):
            implements(getattr(np.fft, _name + _suffix))(partial(_form, _transform))


def _shifted(sign: int, /, x: Any, axes: Any = None) -> Any:
    x = as_array(x)
    axes = list(range(x.ndim) if axes is None else [axes] if is_integer(axes) else axes)
    return roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes) if axes else x.copy()


fftshift, ifftshift = partial(_shifted, 1), partial(_shifted, -1)
implements(np.fft.fftshift)(fftshift)
implements(np.fft.ifftshift)(ifftshift)


def _bin_width(n: Any, d: Any) -> Any:
    if not is_integer(n):
        raise ValueError("n should be an integer")
    require(n >= 0, ValueError, "negative dimensions are not allowed")
    return 1.0 / (n * d)


@implements(np.fft.fftfreq)
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    width, bins = _bin_width(n, d), arange(n)
    return choose(2 * bins < n, bins, bins - n) * width


@implements(np.fft.rfftfreq)
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return _bin_width(n, d) * arange(n // 2 + 1)
