"""The two kinds of IR value: immutable arrays (a scalar has rank 0) and mutable buffers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from plaingrad.ir.nodes import Value

DType: TypeAlias = np.dtype[Any]
Dim: TypeAlias = "int | Value"
Shape: TypeAlias = "tuple[Dim, ...]"

BOOL: DType = np.dtype(np.bool_)
BYTE: DType = np.dtype(np.uint8)
INT64: DType = np.dtype(np.int64)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX128: DType = np.dtype(np.complex128)
DTYPES = frozenset(np.dtype(code) for code in "?bBhHiIqQfdFD")


class ArrayType(NamedTuple):
    """A run-time dimension is the integer value that holds it, so equal shapes compare equal."""

    dtype: DType
    shape: Shape = ()


class BufferType(NamedTuple):
    """Untyped bytes. One that `grows` can be extended, and is never chosen at run time."""

    grows: bool = False


Type: TypeAlias = ArrayType | BufferType

BUFFER = BufferType()
INDEX = ArrayType(INT64)
FLAG = ArrayType(BOOL)


def is_inexact(dtype: DType) -> bool:
    return dtype.kind in "fc"


def real_dtype(dtype: DType) -> DType:
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype


def complex_dtype(dtype: DType) -> DType:
    return np.dtype(dtype.char.upper())


def static_shape(shape: Shape) -> tuple[int, ...] | None:
    known = tuple(dim for dim in shape if isinstance(dim, int))
    return known if len(known) == len(shape) else None


def likely_length(dim: Dim) -> int:
    """For weighing costs, where a run-time length needs some number."""
    return dim if isinstance(dim, int) else 256


def static_size(shape: Shape) -> int | None:
    known = static_shape(shape)
    return None if known is None else math.prod(known)
