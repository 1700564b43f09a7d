"""Arrays that are not NumPy's: where they live, and how they are laid out there."""

from __future__ import annotations

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from plaingrad.ir import BYTE, DTYPES, DType, real_dtype
from plaingrad.records import dataclass
from plaingrad.user_code import is_compiler

# The standard shows no addresses. Its arrays get made-up ones, so far apart that none overlap.
SPACING, MOST_ADDRESSES = 2**42, 2**16
_addresses: OrderedDict[int, int] = OrderedDict()
_addressing = threading.Lock()


class Phantom(np.ndarray[Any, Any]):
    """It has the dtype, layout and address of an array elsewhere, and must never be read."""

    def __repr__(self) -> str:
        return f"Phantom({self.shape}, {self.dtype})"

    __str__ = __repr__


def is_cupy(library: Any) -> bool:
    return hasattr(library, "RawModule")


@dataclass
class Place:
    """`library` is CuPy, with the number of a GPU, or else a namespace of the array API standard,
    with one of its devices."""

    library: Any
    device: Any

    def __str__(self) -> str:
        return f"{self.library.__name__}'s device {self.device}"

    @property
    def is_cuda(self) -> bool:
        return is_cupy(self.library)

    def phantom(self, array: Any) -> Phantom | None:
        """None if it is not an array of this place."""
        if place_of(array) != self:
            return None
        if type(array) is Residual:
            return _phantom(array.address or _made_up(array), (), None, BYTE)
        if not self.is_cuda:
            return _phantom(_made_up(array), array.shape, None, self._dtype(array.dtype))
        dtype, address, strides = array.dtype, array.data.ptr, array.strides
        if dtype.names is None and any(x % real_dtype(dtype).itemsize for x in (address, *strides)):
            raise ValueError(f"a GPU cannot read an array of {dtype} that is not aligned")
        return _phantom(address or _made_up(array), array.shape, strides, dtype)

    def to_host(self, array: Any) -> np.ndarray[Any, Any]:
        """A copy."""
        if self.is_cuda:
            return array.get(order="A")  # type: ignore[no-any-return]
        try:
            return np.array(np.from_dlpack(array, device="cpu"))
        except BufferError:
            usual = self.library.__array_namespace_info__().default_device()
            return np.array(array.to_device(usual))

    def from_host(self, array: Any) -> Any:
        """A copy."""
        if not self.is_cuda:
            return self.library.asarray(np.array(array), device=self.device)
        with self.current():
            return self.library.asarray(array)

    def current(self) -> Any:
        """CuPy computes on the GPU whose context it is in, wherever the arrays are."""
        return self.library.cuda.Device(self.device) if self.is_cuda else nullcontext()

    def _dtype(self, own: Any) -> DType:
        for dtype in DTYPES:
            if hasattr(self.library, dtype.name) and own == getattr(self.library, dtype.name):
                return dtype
        raise TypeError(f"plaingrad cannot compute with arrays of {own}: convert them to float32")


@dataclass(eq=False)
class Residual:
    """A buffer that a call leaves on a device for its pullback. It passes for an array."""

    place: Place
    memory: Any
    address: int = 0


def _is_array_class(kind: type) -> bool:
    if issubclass(kind, np.ndarray | np.generic) or is_compiler(kind.__module__):
        return kind is Residual
    return hasattr(kind, "__array_namespace__") or hasattr(kind, "__cuda_array_interface__")


is_array_class: Callable[[type], bool] = lru_cache(maxsize=1024)(_is_array_class)


def place_of(thing: Any) -> Place | None:
    kind = type(thing)
    if not is_array_class(kind):
        return None
    if kind is Residual:
        return thing.place  # type: ignore[no-any-return]
    if hasattr(kind, "__cuda_array_interface__"):
        library = sys.modules.get(kind.__module__.partition(".")[0])
        if is_cupy(library) and kind is getattr(library, "ndarray", None):
            return Place(library, thing.device.id)
    # What JAX traces has a namespace, but is nowhere.
    if not hasattr(kind, "__array_namespace__") or getattr(thing, "device", None) is None:
        return None
    return Place(thing.__array_namespace__(), thing.device)


def _made_up(array: Any) -> int:
    """An array that a call is given twice has one address, so that its writes are shared."""
    with _addressing:
        if id(array) not in _addresses:
            is_full = len(_addresses) == MOST_ADDRESSES
            free = _addresses.popitem(last=False)[1] if is_full else SPACING * (len(_addresses) + 1)
            _addresses[id(array)] = free
        _addresses.move_to_end(id(array))
        return _addresses[id(array)]


def _phantom(address: int, shape: Any, strides: Any, dtype: DType) -> Phantom:
    kind = f"|V{dtype.itemsize}"  # Older NumPy crashes on this without a `descr`.
    layout = {"shape": shape, "strides": strides, "typestr": kind, "descr": [("", kind)]}
    holder = SimpleNamespace(__array_interface__={"version": 3, "data": (address, False), **layout})
    return np.asarray(holder).view(dtype, Phantom)
