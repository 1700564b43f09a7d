"""Lets a function run any number of times from one state, and leaves that state as it was."""

from __future__ import annotations

import functools
import io
import random
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from plaingrad.eager.recording import restoring
from plaingrad.errors import Error
from plaingrad.library.derivatives import DIFFERENTIATOR
from plaingrad.stage.values.instances import is_plain_instance, is_python_class
from plaingrad.transforms.transformed import Decorated
from plaingrad.user_code import is_trusted, user_position

ATOMS = frozenset([int, float, complex, bool, str, bytes, type(None), np.float64])
LARGE = 10_000  # items


class _Keeper(NamedTuple):
    restore: Callable[[], Any]  # true if there was something to put back
    size: int = 0


class Snapshot:
    """Of all that a function can reach by name: arrays, containers, attributes, globals, closure
    variables and random generators."""

    def __init__(self, function: Any, *things: Any) -> None:
        self._home = _package(getattr(function, "__module__", None))
        self._keepers = [
            _state(np.random.get_state, np.random.set_state),
            _state(random.getstate, random.setstate),
        ]
        pending, self._seen = [function, *things], dict[int, Any]()
        while pending:
            thing = pending.pop()
            if type(thing) not in ATOMS and id(thing) not in self._seen:
                self._seen[id(thing)] = thing
                pending += [*self._keep(thing), *self._keep_attributes(thing)]
        self._watched = self._keepers

    def rewind(self) -> None:
        """Between runs. What is large, and has once been left alone, waits for `restore`."""
        self._watched = [x for x in self._watched if x.restore() or x.size < LARGE]

    def restore(self) -> None:
        for keeper in self._keepers:
            keeper.restore()

    def _is_library(self, module: Any) -> bool:
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        return is_trusted(module) or ("-packages" in file and _package(module) != self._home)

    def _keep(self, thing: Any) -> Iterable[Any]:
        """Gives what the thing leads to."""
        kind = type(thing)
        if issubclass(kind, np.ndarray):
            array = np.ndarray.view(thing, np.ndarray)
            if array.flags.writeable:
                self._keepers.append(_Keeper(partial(_refill, array, array.copy()), array.size))
            return array.flat if array.dtype == object else ()
        if issubclass(kind, restoring.CONTAINERS):
            if not (issubclass(kind, dict) and "__builtins__" in thing):
                items: list[Any] = restoring.items_of(thing)
                self._keepers.append(_Keeper(restoring.keep_items(thing), len(items)))
                return items
        elif issubclass(kind, tuple | frozenset):
            return thing  # type: ignore[no-any-return]
        elif issubclass(kind, np.random.Generator):
            return [thing.bit_generator]
        elif issubclass(kind, np.random.BitGenerator):
            self._keepers.append(_state(lambda: thing.state, partial(setattr, thing, "state")))
        elif issubclass(kind, np.random.RandomState):
            self._keepers.append(_state(partial(thing.get_state, legacy=False), thing.set_state))
        elif issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom):
            self._keepers.append(_state(thing.getstate, thing.setstate))
        elif kind in (io.StringIO, io.BytesIO) and not thing.closed:
            self._keepers.append(_state(thing.__getstate__, thing.__setstate__))
        elif kind is CellType:
            self._keepers.append(_Keeper(restoring.keep_cell(thing)))
            return [restoring.contents_of(thing)]
        elif kind is FunctionType and not self._is_library(thing.__globals__.get("__name__")):
            named = self._keep_names(thing.__globals__, _names(thing.__code__))
            own = thing.__defaults__, thing.__kwdefaults__, thing.__closure__, vars(thing)
            return [*named, *own]
        elif kind is ModuleType and not self._is_library(thing.__name__):
            return self._keep_names(vars(thing), {x for x in vars(thing) if x[:2] != "__"})
        return _wrapped(thing)

    def _keep_names(self, space: dict[str, Any], names: set[str]) -> Iterable[Any]:
        self._keepers.append(_Keeper(restoring.keep_globals(space, *names)))
        return [space.get(name) for name in names]

    def _keep_attributes(self, thing: Any) -> Iterable[Any]:
        if issubclass(type(thing), type):
            if not is_python_class(thing) or self._is_library(thing.__module__):
                return ()
            parents = thing.__bases__
        elif is_plain_instance(thing) or (
            is_python_class(type(thing))
            and _package(type(thing).__module__) not in sys.stdlib_module_names
        ):
            parents = (type(thing),)
        else:
            return ()
        self._keepers.append(_Keeper(restoring.keep_attributes(thing)))
        return [*parents, *restoring.attributes_of(thing).values()]


@contextmanager
def rehearsal(name: str, function: Any, *things: Any) -> Iterator[Snapshot]:
    """What runs inside prints nothing, warns of nothing, and changes nothing for good."""
    if DIFFERENTIATOR.get():
        cause = f"{name} cannot run inside a function that is being transformed"
        raise Error(cause, "Call it from outside, on that function.", user_position())
    if not callable(function):
        raise TypeError(f"{name} expected a function, not {type(function).__name__}")
    snapshot = Snapshot(function, *things)
    try:
        with (
            redirect_stdout(_Sink()),
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
        ):
            yield snapshot
    finally:
        snapshot.restore()


class _Sink(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


def _package(module: Any) -> str:
    return str(module).partition(".")[0]


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*[_names(x) for x in code.co_consts if type(x) is CodeType])


def _wrapped(thing: Any) -> list[Any]:
    kind = type(thing)
    if issubclass(kind, Decorated):
        return [thing._recipe]
    if issubclass(kind, partial):
        return [thing.func, thing.args, thing.keywords]
    if issubclass(kind, property):
        return [thing.fget, thing.fset]
    if kind is functools.cached_property:
        return [thing.func]
    if kind in (staticmethod, classmethod) or hasattr(kind, "cache_info"):
        return [getattr(thing, "__wrapped__", None)]
    if kind is MethodType or kind is type(len):
        return [thing.__self__, getattr(thing, "__func__", None)]
    return []


def _state(get: Callable[[], Any], put: Callable[[Any], Any]) -> _Keeper:
    return _Keeper(partial(put, get()))


def _refill(array: np.ndarray[Any, Any], old: np.ndarray[Any, Any]) -> bool:
    has_changed = array.tobytes() != old.tobytes()
    if has_changed:
        array[...] = old
    return has_changed
