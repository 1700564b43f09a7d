"""Objects that stand in for a function, a target of assignment, or a module's globals."""

from __future__ import annotations

import builtins
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Tracer

if TYPE_CHECKING:
    from plaingrad.eager.hooks import Hooks


class Redirect:
    """A numerical function. Whoever calls it, `map` included, reaches the library."""

    def __init__(self, hooks: Hooks, function: Any) -> None:
        self.hooks, self.function = hooks, function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.hooks.call(self.function, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return self.hooks.load(getattr(self.function, name))

    def __instancecheck__(self, instance: Any) -> bool:
        return self.hooks.callee(isinstance)(instance, self.function)  # type: ignore[no-any-return]


class Place:
    """The owner of what is about to be assigned, updated or deleted."""

    __slots__ = ("__hooks", "__owner")

    def __init__(self, hooks: Hooks, owner: Any) -> None:
        object.__setattr__(self, "_Place__hooks", hooks)
        object.__setattr__(self, "_Place__owner", owner)

    def __getattr__(self, name: str) -> Any:
        return self.__updated(self.__hooks.attribute(self.__owner, name))

    def __getitem__(self, key: Any) -> Any:
        self.__hooks.journal.contents(self.__owner)
        return self.__updated(self.__hooks.load(self.__owner[key]))

    def __updated(self, old: Any) -> Any:
        self.__hooks.journal.contents(old)
        return old

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(self.__owner, Array) and name in ("real", "imag", "flat"):
            getattr(self.__owner, name)[...] = value
            return
        if isinstance(self.__owner, Tracer):
            raise unsupported(f"setting the attribute `{name}` of an array")
        self.__hooks.journal.attribute(self.__owner, name)
        setattr(self.__owner, name, value)

    def __delattr__(self, name: str) -> None:
        self.__hooks.journal.attribute(self.__owner, name)
        delattr(self.__owner, name)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__hooks.journal.contents(self.__owner)
        self.__owner[key] = value

    def __delitem__(self, key: Any) -> None:
        self.__hooks.journal.contents(self.__owner)
        del self.__owner[key]


def _redirected(hooks: Hooks, thing: Any) -> Any:
    if isinstance(thing, ModuleType):
        return _Module(hooks, thing)
    loaded = hooks.load(thing)
    return (
        hooks.callee(loaded) if isinstance(loaded, FunctionType) or thing is isinstance else loaded
    )


class _Module:
    def __init__(self, hooks: Hooks, module: ModuleType) -> None:
        self.__hooks, self.__module = hooks, module

    def __getattr__(self, name: str) -> Any:
        return _redirected(self.__hooks, getattr(self.__module, name))


class Names(dict[str, Any]):
    """The globals of a function that has no source. What it stores in them stays here."""

    def __init__(self, hooks: Hooks, names: dict[str, Any]) -> None:
        super().__init__(names)
        self.hooks = hooks

    def __getitem__(self, name: str) -> Any:
        if name == "float" and name not in self:
            return _Float(self.hooks, float)
        return _redirected(
            self.hooks, super().__getitem__(name) if name in self else vars(builtins)[name]
        )


class _Float(Redirect):
    """`float`, which may be called, or given as a dtype."""

    dtype = np.dtype(float)
