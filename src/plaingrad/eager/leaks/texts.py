"""Active values may be turned into text, but not read back from it.

Text can be cut, joined and sent through files where no hook sees it. So we remember how each active
number was spelled, and look for that spelling wherever text becomes numbers.
"""

from __future__ import annotations

import io
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from plaingrad.eager.nests import leaves
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import Position
from plaingrad.library.classes.labelled import is_pandas
from plaingrad.library.registry import Proxy
from plaingrad.library.tracers import Array, Tracer
from plaingrad.user_code import position_of, user_frame

NUMBER = re.compile(r"(?<![\d.])(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
THOUSANDS = re.compile(r"(?<=\d)[,_](?=\d{3})")
# Two numbers that begin with so many equal characters are taken for one.
COMPARED = 9
INEXACT = (float, complex, np.inexact, Decimal, Fraction)
HOLD_NO_TEXT = (int, *INEXACT, np.generic, np.dtype, type, slice, range, ModuleType, Tracer, Proxy)


class Spelling(NamedTuple):
    text: str
    frame: int  # the id of the one that made it
    position: Position | None


class Texts:
    def __init__(self) -> None:
        self.spellings: list[Spelling] = []
        self._streams = [x for x in (sys.stdout, sys.stderr) if not isinstance(x, io.StringIO)]
        self._digits: dict[str, Spelling] = {}
        self._values: dict[float, Spelling] = {}
        self._indexed = 0  # how many of the spellings those two hold

    def note(self, text: str) -> None:
        frame = user_frame()
        self.spellings.append(Spelling(text, id(frame), position_of(frame)))

    def showing(self, function: Any) -> Callable[..., Any]:
        """A call that only shows text to a person. What is formatted for it is then forgotten.

        The arguments are evaluated after this, and before the call of what it gives."""
        start = len(self.spellings)

        def call(*args: Any, **kwargs: Any) -> Any:
            if function is not print and function != sys.stdout.write:
                kwargs["stacklevel"] = kwargs.get("stacklevel", 1) + 1  # for this frame
            formatted = len(self.spellings)
            found, frame = function(*args, **kwargs), user_frame()
            stream = (kwargs.get("file") or sys.stdout) if function is print else sys.stdout
            is_gone = any(stream is x for x in self._streams) and not _is_named(args, frame)
            if is_gone and self._indexed <= start:
                self.spellings[start:] = [
                    x for x in self.spellings[start:formatted] if x.frame != id(frame)
                ]
            return found

        return call

    def parsed(self, given: Any, found: Any) -> NotDifferentiableError | None:
        """The error, if a call has made numbers of text that spells an active value."""
        things = [x for x in leaves(given) if x is not None and not isinstance(x, HOLD_NO_TEXT)]
        things = [x for x in things if not callable(x) and not _is_numeric_array(x)]
        if not things or not (numbers := list(_numbers(found))):
            return None
        self._index()
        texts = [text for thing in things for text in _texts(thing)]
        matches = [self._digits.get(digits) for text in texts for digits, _ in _spelled(text)]
        if any(map(_may_hide_text, things)):
            known = list(self._values)
            for each in numbers:
                with np.errstate(all="ignore"):
                    is_there = np.isin(np.array(known, each.dtype), np.abs(each))
                matches += [self._values[known[k]] for k in np.flatnonzero(is_there)]
        spelling = next(filter(None, matches), None)
        return None if spelling is None else _error(spelling.position)

    def _index(self) -> None:
        for spelling in self.spellings[self._indexed :]:
            for digits, value in _spelled(spelling.text):
                self._digits[digits] = self._values[value] = spelling
        self._indexed = len(self.spellings)


def _spelled(text: str) -> Iterator[tuple[str, float]]:
    """The first digits and the size of each number. A comma may part numbers, or thousands."""
    for reading in {text, THOUSANDS.sub("", text)}:
        for digits, exponent in NUMBER.findall(reading):
            yield digits.lstrip("0")[:COMPARED], float(digits + exponent)


class Spelled(str):
    """Such text, for code whose call of `float` no hook would see."""

    refuse: Callable[[], None]

    def __float__(self) -> float:
        self.refuse()
        return float(str.__str__(self))


def only_shows(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", None)
    if name in ("debug", "info", "warning", "error", "critical", "log"):
        return isinstance(owner, logging.Logger) or function is getattr(logging, name)
    return (
        function is print or function is warnings.warn or (name == "write" and owner is sys.stdout)
    )


def _is_named(args: Any, frame: FrameType | None) -> bool:
    """As after `print(line := f"{x}")`."""
    texts = {id(x) for x in args if isinstance(x, str)}
    return bool(texts and frame and not texts.isdisjoint(map(id, frame.f_locals.values())))


def _is_numeric_array(thing: Any) -> bool:
    return isinstance(thing, np.ndarray) and thing.dtype.kind not in "USOT"


def _texts(thing: Any) -> Iterator[str]:
    if isinstance(thing, bytes | bytearray):
        yield thing.decode("latin-1")
    elif isinstance(thing, str):
        yield thing
    elif isinstance(thing, np.ndarray) or (is_pandas(thing) and hasattr(thing, "to_numpy")):
        cells = np.asarray(thing)
        for cell in () if _is_numeric_array(cells) else cells.flat:
            yield from _texts(cell) if isinstance(cell, str | bytes) else ()


def _may_hide_text(thing: Any) -> bool:
    """As a file does, or its name."""
    if isinstance(thing, str):
        return os.path.isfile(thing)
    return not isinstance(thing, bytes | bytearray | np.ndarray) and not is_pandas(thing)


def _numbers(found: Any) -> Iterator[np.ndarray[Any, Any]]:
    """The real floats in a result."""
    for leaf in leaves(found):
        if isinstance(leaf, Decimal | Fraction):
            yield np.array([float(leaf)])
        elif is_pandas(leaf) and hasattr(leaf, "to_numpy"):
            yield from _numbers(
                [x.to_numpy() for _, x in leaf.items()] if leaf.ndim > 1 else leaf.to_numpy()
            )
        elif isinstance(leaf, (*INEXACT, np.ndarray, Array)):
            array = np.asarray(leaf)
            if array.dtype.names:
                yield from _numbers([array[name] for name in array.dtype.names])
            elif array.dtype.kind in "fc":
                yield from (array.real, array.imag)[: 1 + (array.dtype.kind == "c")]


def _error(origin: Position | None) -> NotDifferentiableError:
    place = f" at {origin.file}:{origin.line}" if origin else ""
    return NotDifferentiableError(
        "cannot differentiate through text: this reads back a number that was turned into text"
        + place,
        "Pass the number itself, or format plaingrad.stop_gradient of it to make it a constant.",
    )
