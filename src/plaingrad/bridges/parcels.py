"""Sends functions to another process, in a form that it can compile, and compile only once.

cloudpickle sends a function of `__main__` as bare bytecode, and makes it anew each time. The
compiler needs its source too, and knows it again by the identity of its code and of its globals.
"""

from __future__ import annotations

import builtins
import io
import linecache
import marshal
import os
import pickle
import threading
import uuid
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from plaingrad.extras import require
from plaingrad.transforms.transformed import Decorated

cloudpickle = require("cloudpickle", "dask")

_OPENING, _SENDER = threading.Lock(), uuid.uuid4().hex
_NAMESPACES: dict[Any, dict[str, Any]] = {}
_GENERATED: dict[type, dict[str, Any]] = {}


class Parcel:
    """Its contents are packed only if it is pickled, and unpacked only where they are wanted."""

    def __init__(self, contents: Any, packed: bytes | None = None) -> None:
        self._contents, self._packed = contents, packed

    @property
    def has_travelled(self) -> bool:
        return self._packed is not None

    def open(self) -> Any:
        with _OPENING:
            if self._contents is None and self._packed is not None:
                unpickler = pickle.Unpickler(io.BytesIO(self._packed))
                self._contents = unpickler.load()
                for kind in unpickler.load():
                    _keep_generated_members(kind)
        return self._contents

    def __reduce__(self) -> tuple[Any, ...]:
        if self._packed is not None:
            return Parcel, (None, self._packed)
        pickler = _Pickler(file := io.BytesIO())
        pickler.dump(self._contents)
        pickler.dump(list(pickler.classes))
        return Parcel, (None, file.getvalue())


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc, name-defined]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.classes: list[type] = []  # those that go by value

    def reducer_override(self, thing: Any) -> Any:
        kind = type(thing)
        if kind is CodeType:
            # From version 3 on, marshal's bytes depend on reference counts.
            return _code, (marshal.dumps(thing, 2), linecache.getlines(thing.co_filename))
        if isinstance(thing, Decorated) and thing.__module__ == "__main__":
            return kind, thing._recipe  # As a decorator it would go by a name, which is not there.
        reduced = super().reducer_override(thing)
        if isinstance(thing, type) and reduced is not NotImplemented:
            self.classes.append(thing)
        if kind is FunctionType and reduced is not NotImplemented:
            make, args, *rest = reduced
            args = [_Globals(thing.__globals__, x) if type(x) is dict else x for x in args]
            return make, tuple(args), *rest
        return reduced


class _Globals:
    """Arrives as the same dict each time, in which cloudpickle then puts today's values."""

    def __init__(self, original: dict[str, Any], start: dict[str, Any]) -> None:
        # A global that hid a built-in must not outlive its `del`.
        hidden = tuple(sorted(original.keys() & vars(builtins).keys()))
        self._key, self._start = (_SENDER, os.getpid(), id(original), hidden), start

    def __reduce__(self) -> tuple[Any, ...]:
        return _globals, (self._key, self._start)


def _globals(key: Any, start: dict[str, Any]) -> dict[str, Any]:
    return _NAMESPACES.setdefault(key, start)


_loaded = lru_cache(maxsize=4096)(marshal.loads)


def _code(marshalled: bytes, lines: list[str]) -> Any:
    code = _loaded(marshalled)
    if lines and linecache.getlines(file := code.co_filename) != lines:
        linecache.cache[file] = sum(map(len, lines)), None, lines, file
    return code


def _keep_generated_members(kind: type) -> None:
    """A class that arrives again gets new members, so its methods see today's globals. Those that
    `dataclass` and `namedtuple` wrote cannot have changed, and compiled code knows the old ones."""
    own = vars(kind)
    of_tuple = (
        ("__new__", "_make", "_replace", "_asdict", *own["_fields"])
        if issubclass(kind, tuple) and "_fields" in own
        else ()
    )
    members = {name: x for name, x in own.items() if name in of_tuple or _is_of_dataclass(x)}
    for name, member in _GENERATED.setdefault(kind, members).items():
        if name in members:
            setattr(kind, name, member)


def _is_of_dataclass(member: Any) -> bool:
    if type(member) is not FunctionType or "__create_fn__" not in member.__code__.co_qualname:
        return False
    # A default factory of the user's may read a global.
    return not any(type(x.cell_contents) is FunctionType for x in member.__closure__ or ())
