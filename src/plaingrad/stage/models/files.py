"""Text in memory that stands for a file, and the functions that read it."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad.library.registry import unsupported
from plaingrad.stage.objects.attributes import get_attribute
from plaingrad.stage.values.instances import Model
from plaingrad.stage.values.modelling import invoke, models, natively, refuse
from plaingrad.stage.values.natives import call_native, is_plain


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
