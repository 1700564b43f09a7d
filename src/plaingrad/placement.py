"""Arrays that are not NumPy's: where they live, and how they are laid out there."""

from __future__ import annotations

import itertools
import sys
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from plaingrad.errors import is_compiler
from plaingrad.ir import BYTE, DTYPES, DType, real_dtype
from plaingrad.records import dataclass

# The standard shows no addresses. Its arrays get made-up ones, so far apart that none overlap.
_made_up = itertools.cycle(range(2**42, 2**62, 2**42))


class Phantom(np.ndarray[Any, Any]):
    """It has the dtype, layout and address of an array elsewhere, and must never be read."""

    def __repr__(self) -> str:
        return f"Phantom({self.shape}, {self.dtype})"

    __str__ = __repr__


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
        return hasattr(self.library, "RawModule")

    def phantom(self, array: Any) -> Phantom | None:
        """None if it is not an array of this place."""
        if place_of(array) != self:
            return None
        if type(array) is Residual:
            return _phantom(array.address or next(_made_up), (), None, BYTE)
        if not self.is_cuda:
            return _phantom(next(_made_up), array.shape, None, self._dtype(array.dtype))
        dtype, address, strides = array.dtype, array.data.ptr, array.strides
        if dtype.names is None and any(x % real_dtype(dtype).itemsize for x in (address, *strides)):
            raise ValueError(f"a GPU cannot read an array of {dtype} that is not aligned")
        return _phantom(address or next(_made_up), array.shape, strides, dtype)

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
        with self.library.cuda.Device(self.device):
            return self.library.asarray(array)

    def _dtype(self, own: Any) -> DType:
        for dtype, theirs in dtypes_of(self.library, self.device).items():
            if own == theirs:
                return dtype
        raise TypeError(f"plaingrad cannot compute with arrays of {own}: convert them to float32")


@cache
def dtypes_of(library: Any, device: Any) -> dict[DType, Any]:
    """A device's own dtype for each of NumPy's. Those that it has come first, and then those for
    which a narrower one stands in."""
    offered = library.__array_namespace_info__().dtypes(device=device)
    found = {x: offered[x.name] for x in DTYPES if x.name in offered}
    for wide in DTYPES:
        narrower = [x for x in found if x.kind == wide.kind and x.itemsize < wide.itemsize]
        if wide not in found and narrower:
            found[wide] = found[max(narrower, key=lambda x: x.itemsize)]
    return found


@dataclass(eq=False)
class Residual:
    """A buffer that a call leaves on a device for its pullback. It passes for an array."""

    place: Place
    memory: Any
    address: int = 0


@lru_cache(maxsize=1024)
def is_array_class(kind: type) -> bool:
    if issubclass(kind, np.ndarray | np.generic) or is_compiler(kind.__module__):
        return kind is Residual
    return hasattr(kind, "__array_namespace__") or hasattr(kind, "__cuda_array_interface__")


def place_of(thing: Any) -> Place | None:
    kind: Any = type(thing)
    if not is_array_class(kind):
        return None
    if kind is Residual:
        return thing.place  # type: ignore[no-any-return]
    if hasattr(kind, "__cuda_array_interface__"):
        library = sys.modules.get(kind.__module__.partition(".")[0])
        if hasattr(library, "RawModule") and kind is getattr(library, "ndarray", None):
            return Place(library, thing.device.id)
    # What JAX traces has a namespace, but is nowhere.
    if not hasattr(kind, "__array_namespace__") or getattr(thing, "device", None) is None:
        return None
    return Place(thing.__array_namespace__(), thing.device)


def _phantom(address: int, shape: Any, strides: Any, dtype: DType) -> Phantom:
    layout = {"shape": shape, "strides": strides, "typestr": f"|V{dtype.itemsize}"}
    holder = SimpleNamespace(__array_interface__={"version": 3, "data": (address, False), **layout})
    return np.asarray(holder).view(dtype, Phantom)
