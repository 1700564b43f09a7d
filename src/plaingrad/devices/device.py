"""What a call needs of the place where its arrays live."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from plaingrad.errors import Slow
from plaingrad.ir import DType, Function
from plaingrad.placement import Place

NDArray = np.ndarray[Any, Any]


class Given(NamedTuple):
    """An array of the caller's, which is a `Residual`, one of the place, or a constant of NumPy's.
    `layout` is its phantom, or the constant itself. Its buffer starts at its lowest byte."""

    array: Any
    layout: NDArray


class Executable(NamedTuple):
    """`run` takes a NumPy scalar or a `Given` for each parameter, and None for an unused buffer.
    It gives a NumPy scalar or the device's own kind of buffer for each result. It raises
    `ops.Failed`. What it writes to the buffer of an array is written to that array."""

    run: Callable[[Sequence[Any]], list[Any]]
    slow: list[Slow]


class Device(ABC):
    def __init__(self, place: Place) -> None:
        self.place = place

    @abstractmethod
    def compile(self, function: Function, inputs: Sequence[NDArray | None]) -> Executable:
        """`function` has operations on whole arrays, in which zero wins, and its scalar results are
        integers. `inputs` has an example of the layout for each parameter that is an array's."""

    @abstractmethod
    def show(self, buffer: Any, offset: int, shape: Any, strides: Any, dtype: DType) -> Any:
        """An array of this place, of a buffer that a run gave."""

    def room(self) -> int | None:
        """The bytes of its memory, if that is known."""
        return None


def device_at(place: Place) -> Device:
    if place.is_cuda:
        from plaingrad.devices.cuda import Cuda

        return Cuda(place)
    from plaingrad.devices.standard import Standard

    return Standard(place)
