"""Arrays of objects."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plaingrad.stage.values.instances import Model
from plaingrad.stage.values.modelling import models, refuse


class Cells(Model):
    """An array of objects, as far as it is a table that is read and written cell by cell."""

    python_type = np.ndarray

    def __init__(self, shape: Any, fill: Any) -> None:
        self.shape = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self._items = [fill] * self.size

    def _place(self, key: Any) -> Any:
        key, place = key if isinstance(key, tuple) else (key,), 0
        if len(key) != self.ndim or not all(isinstance(k, int | np.integer) for k in key):
            refuse("anything but one cell of an array of objects")
        for k, length in zip(key, self.shape, strict=True):
            place = place * length + range(length)[k]
        return place

    def __getitem__(self, key: Any) -> Any:
        return self._items[self._place(key)]

    def __setitem__(self, key: Any, item: Any) -> None:
        self._items[self._place(key)] = item

    def __len__(self) -> Any:
        return self.shape[0]

    def __iter__(self) -> Any:
        return iter(self._items) if self.ndim == 1 else self.__array__()

    def __array__(self, *others: Any) -> Any:
        return refuse("this use of an array of objects")

    __eq__ = __bool__ = __array__


models((object, np.empty))(lambda shape: Cells(shape, None))
models((object, np.zeros))(lambda shape: Cells(shape, 0))
