"""What an array says about itself: its shape, its type and its layout."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.library.arrays import reshaping, views
from plaingrad.library.registry import Proxy, attribute, implements, method, one, unsupported
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.values import (
    as_array,
    axes_of,
    dtype_of,
    integer,
    is_weak,
    product,
    python_type,
    shape_of,
)


@implements(np.shape)
@attribute("shape")
def shape(a: Any) -> tuple[Any, ...]:
    return tuple(map(integer, shape_of(a)))


@implements(np.ndim)
@attribute("ndim")
def ndim(a: Any) -> int:
    return len(shape_of(a))


@implements(np.size)
@attribute("size")
def size(a: Any, axis: Any = None) -> Any:
    dims = shape_of(a)
    return integer(product([dims[each] for each in axes_of(axis, len(dims))]))


attribute("dtype")(dtype_of)
attribute("itemsize")(lambda a: a.dtype.itemsize)
attribute("nbytes")(lambda a: size(a) * a.dtype.itemsize)


@attribute("strides")
def strides_of(a: Any) -> tuple[Any, ...]:
    a = as_array(a)
    if a.ranks is None:
        raise unsupported("ndarray.strides where the layout is known only at run time")
    return tuple(map(integer, a.region.strides))


def _is_c_contiguous(a: Array) -> bool:
    found = reshaping.is_contiguous(a)
    if found is None:
        raise unsupported("ndarray.flags where the layout is known only at run time")
    return found


class Flags(Proxy):
    python_type = type(np.empty(0).flags)

    def __init__(self, array: Any) -> None:
        self._array = as_array(array)

    def __getitem__(self, key: str) -> bool:
        if key in ("C", "C_CONTIGUOUS", "CONTIGUOUS"):
            return _is_c_contiguous(self._array)
        if key in ("F", "F_CONTIGUOUS", "FORTRAN"):
            return _is_c_contiguous(self._array.T)
        if key in ("W", "WRITEABLE") and ir.current().is_eager:
            return bool(self._array.writeable)
        raise unsupported(f"the flag {key}")

    def change(self, write: Any = None) -> None:
        """`ndarray.setflags`, for the eager tier."""
        if write and not self["W"]:
            raise unsupported("making a read-only array writeable")
        if write is not None:
            self._array.writeable = bool(write)

    writeable = property(lambda self: self["W"], change)
    c_contiguous = contiguous = property(lambda self: self["C"])
    f_contiguous = property(lambda self: self["F"])


attribute("flags")(Flags)
implements(np.isfortran)(lambda a: Flags(a)["F"] and not Flags(a)["C"])
attribute("device")(lambda a: "cpu")


@method("to_device")
def to_device(a: Any, device: str, /) -> Any:
    if device != "cpu":
        raise ValueError(f"Unsupported device: {device}")
    return a


@implements(np.isscalar)
def isscalar(element: Any) -> bool:
    is_tracer = isinstance(element, Tracer)
    return element.python_type is not np.ndarray if is_tracer else np.isscalar(element)


implements(np.iscomplexobj)(lambda x: dtype_of(x).kind == "c")
implements(np.isrealobj)(lambda x: dtype_of(x).kind != "c")


@implements(np.result_type)
def result_type(*arrays_and_dtypes: Any) -> Any:
    samples = [
        (x.python_type(0) if is_weak(x) else x.dtype) if isinstance(x, Tracer) else x
        for x in arrays_and_dtypes
    ]
    return np.result_type(*samples)


implements(np.isreal)(lambda x: views.imag(x) == 0)
implements(np.iscomplex)(lambda x: as_array(x).imag != 0)


def is_sequence(x: Any) -> bool:
    """Whether an option gives several values, such as one for each axis."""
    return isinstance(x, list | tuple | range) or (isinstance(x, Array | np.ndarray) and x.ndim > 0)


@implements(np.iterable)
def iterable(y: Any) -> bool:
    if isinstance(y, Tracer):
        return isinstance(y, Array) and y.ndim > 0
    if not isinstance(y, list | tuple | dict | set):
        raise unsupported(f"np.iterable of {one(python_type(y))}")
    return True
