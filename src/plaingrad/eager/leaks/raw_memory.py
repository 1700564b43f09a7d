"""Objects that show an array's memory where no tracer sees what is read."""

from __future__ import annotations

import array
import ctypes
import mmap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from plaingrad.library.classes.labelled import is_pandas, memory_of
from plaingrad.library.registry import PROXIES, by_class

C_DATA = ctypes.Array.__mro__[1]
POINTERS = (ctypes._Pointer, ctypes.c_void_p)
BUFFERS = (memoryview, bytearray, array.array, mmap.mmap, C_DATA)
NUMPY_POINTER = type(np.empty(0).ctypes)
NUMPY_HANDLES = (np.nditer, np.flatiter, NUMPY_POINTER)


@by_class
def may_alias(kind: type) -> bool:
    is_table = kind.__name__ in ("Series", "DataFrame") and kind.__module__.startswith("pandas")
    is_raw = issubclass(kind, (*BUFFERS, *NUMPY_HANDLES, np.ndarray)) and kind not in PROXIES
    return is_table or is_raw


def spans(thing: Any) -> Iterator[tuple[int, int]]:
    """The addresses that it shows, each from the first to one past the last."""
    if isinstance(thing, POINTERS) or type(thing) is NUMPY_POINTER:
        address = ctypes.cast(thing, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
        yield address, address + 1
    elif isinstance(thing, C_DATA):
        start = ctypes.addressof(thing)  # type: ignore[arg-type]
        yield start, start + ctypes.sizeof(thing)  # type: ignore[arg-type]
    elif is_pandas(thing):
        yield from map(byte_bounds, memory_of(thing))
    else:
        try:
            yield from (byte_bounds(np.asarray(x)) for x in _shown_by(thing))
        except ValueError:
            return  # It has been closed.


def _shown_by(thing: Any) -> Sequence[Any]:
    if isinstance(thing, np.nditer):
        return thing.operands
    return [thing.base if isinstance(thing, np.flatiter) else thing]
