"""Objects that stand in for a function, a target of assignment, or a module's globals."""

from __future__ import annotations

import builtins
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Tracer

if TYPE_CHECKING:
    from plaingrad.eager.session import Session


class Redirect:
    """A numerical function. Whoever calls it, `map` included, reaches the library."""

    def __init__(self, session: Session, function: Any) -> None:
        self.session, self.function = session, function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.session.call(self.function, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return self.session.load(getattr(self.function, name))

    def __instancecheck__(self, instance: Any) -> bool:
        return self.session.callee(isinstance)(instance, self.function)  # type: ignore[no-any-return]


class Place:
    """The owner of what is about to be assigned, updated or deleted."""

    __slots__ = ("__owner", "__session")

    def __init__(self, session: Session, owner: Any) -> None:
        object.__setattr__(self, "_Place__session", session)
        object.__setattr__(self, "_Place__owner", owner)

    def __getattr__(self, name: str) -> Any:
        return self.__updated(self.__session.attribute(self.__owner, name))

    def __getitem__(self, key: Any) -> Any:
        self.__session.journal.contents(self.__owner)
        return self.__updated(self.__session.load(self.__owner[key]))

    def __updated(self, old: Any) -> Any:
        self.__session.journal.contents(old)
        return old

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(self.__owner, Array) and name in ("real", "imag", "flat"):
            getattr(self.__owner, name)[...] = value
            return
        if isinstance(self.__owner, Tracer):
            raise unsupported(f"setting the attribute `{name}` of an array")
        self.__session.journal.attribute(self.__owner, name)
        setattr(self.__owner, name, value)

    def __delattr__(self, name: str) -> None:
        self.__session.journal.attribute(self.__owner, name)
        delattr(self.__owner, name)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__session.journal.contents(self.__owner)
        self.__owner[key] = value

    def __delitem__(self, key: Any) -> None:
        self.__session.journal.contents(self.__owner)
        del self.__owner[key]


def _redirected(session: Session, thing: Any) -> Any:
    if isinstance(thing, ModuleType):
        return _Module(session, thing)
    loaded = session.load(thing)
    return (
        session.callee(loaded)
        if isinstance(loaded, FunctionType) or thing is isinstance
        else loaded
    )


class _Module:
    def __init__(self, session: Session, module: ModuleType) -> None:
        self.__session, self.__module = session, module

    def __getattr__(self, name: str) -> Any:
        return _redirected(self.__session, getattr(self.__module, name))


class Names(dict[str, Any]):
    """The globals of a function that has no source. What it stores in them stays here."""

    def __init__(self, session: Session, names: dict[str, Any]) -> None:
        super().__init__(names)
        self.session = session

    def __getitem__(self, name: str) -> Any:
        if name == "float" and name not in self:
            return _Float(self.session, float)
        return _redirected(
            self.session, super().__getitem__(name) if name in self else vars(builtins)[name]
        )


class _Float(Redirect):
    """`float`, which may be called, or given as a dtype."""

    dtype = np.dtype(float)
