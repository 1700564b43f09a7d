"""Text in memory, and arrays of objects."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad.library.registry import unsupported
from plaingrad.stage.attributes import get_attribute
from plaingrad.stage.instances import Model
from plaingrad.stage.modelling import invoke, models, natively, refuse
from plaingrad.stage.natives import call_native, is_plain


@models(io.StringIO)
class Buffer(Model):
    """It is either written, or given its text and read once."""

    python_type = io.StringIO

    def __init__(self, initial_value: str = "") -> None:
        self._given, self._unread = initial_value, initial_value
        self._parts: list[str] = []

    def write(self, part: str, /) -> int:
        if self._given:
            refuse("a write to a StringIO that was given its text")
        self._parts.append(part)
        return len(part)

    def getvalue(self) -> str:
        return self._given or "".join(self._parts)

    def readline(self) -> str:
        line, end, self._unread = self._unread.partition("\n")
        return line + end

    def readlines(self) -> list[str]:
        *lines, last = self._unread.split("\n")
        self._unread = ""
        return [line + "\n" for line in lines] + [last] * bool(last)


def _read(reader: Callable[..., Any], source: Any, **options: Any) -> Any:
    lines = invoke(get_attribute(source, "readlines")) if isinstance(source, Buffer) else source
    if not isinstance(lines, list) or not is_plain((lines, options)) or "max_rows" in options:
        raise unsupported("reading a file", "Read it outside the function, and pass it in.")
    return call_native(reader, [lines], options)


def _rows(reader: Any, lines: list[str], **options: Any) -> list[Any]:
    return list(reader(lines, **options))


natively({reader: partial(_read, reader) for reader in (np.loadtxt, np.genfromtxt)})
natively(
    {
        reader: lambda *args, reader=reader, **options: invoke(
            iter, _read(partial(_rows, reader), *args, **options)
        )
        for reader in (csv.reader, csv.DictReader)
    }
)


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
