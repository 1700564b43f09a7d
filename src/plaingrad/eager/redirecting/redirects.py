"""Objects that stand in for a function, a target of assignment, or a module's globals."""

from __future__ import annotations

import builtins
from functools import partialmethod
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from plaingrad.eager.nests import nested
from plaingrad.eager.recording.arrays import is_active, value_alone
from plaingrad.eager.redirecting.authorship import users_method
from plaingrad.eager.redirecting.foreign_arrays import is_foreign, store_refusal
from plaingrad.library.classes.labelled import is_pandas
from plaingrad.library.python.operators import IN_PLACE
from plaingrad.library.registry import FUNCTIONS, PROXIES, unsupported
from plaingrad.library.tracers import Array, Tracer
from plaingrad.stage.values.instances import is_python_class

if TYPE_CHECKING:
    from plaingrad.eager.redirecting.hooks import Hooks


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


class Operand:
    """An object of the user's, whose operators are about to be applied where we cannot see."""

    def __init__(self, hooks: Hooks, thing: Any) -> None:
        self.hooks, self.thing = hooks, thing

    def operate(self, name: str, other: Any) -> Any:
        other = other.thing if type(other) is Operand else other
        return self.hooks.operate(name, self.thing, other)


for _name in "lt", "gt", "eq", *(each.__name__ for each in IN_PLACE):
    setattr(Operand, f"__{_name}__", partialmethod(Operand.operate, _name))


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
        return self.__updated(self.__hooks.item(self.__owner, key))

    def __updated(self, old: Any) -> Any:
        self.__hooks.journal.contents(old)
        return Operand(self.__hooks, old) if is_python_class(type(old)) else old

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(self.__owner, Array) and name in ("real", "imag", "flat"):
            getattr(self.__owner, name)[...] = value
            return
        if isinstance(self.__owner, Tracer):
            if name not in ("shape", "dtype", "strides"):
                setattr(value_alone(self.__owner), name, None)  # raises Python's own error
            raise unsupported(f"setting the attribute `{name}` of an array")
        self.__hooks.journal.attributes(self.__owner)
        shared = getattr(type(self.__owner), name, None)
        if (
            type(shared) is property
            and shared.fset
            and not users_method(self.__owner, "__setattr__")
        ):
            self.__hooks.callee(shared.fset)(self.__owner, value)
        elif is_pandas(self.__owner):
            setattr(self.__owner, name, self.__constant(value))
        else:
            is_for_a_library = type(self.__owner) in PROXIES and not is_active(value)
            setattr(self.__owner, name, self.__hooks.real(value) if is_for_a_library else value)

    def __delattr__(self, name: str) -> None:
        self.__hooks.journal.attributes(self.__owner)
        delattr(self.__owner, name)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__hooks.journal.contents(self.__owner)
        kind = type(self.__owner)
        has_stand_in = kind in PROXIES or (kind in FUNCTIONS and hasattr(kind, "tocoo"))
        if has_stand_in and self.__hooks.holds_active(value):
            self.__hooks.proxies.replace(self.__owner)[key] = value
        elif method := users_method(self.__owner, "__setitem__"):
            self.__hooks.callee(method)(self.__owner, key, value)
        elif is_pandas(self.__owner) or is_foreign(self.__owner):
            self.__owner[nested(self.__hooks.real, key)] = self.__constant(value)
        else:
            self.__owner[key] = value

    def __constant(self, value: Any) -> Any:
        if self.__hooks.holds_active(value):
            raise store_refusal(self.__hooks, self.__owner, value)
        return nested(self.__hooks.real, value)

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


class Globals(dict[str, Any]):
    """The globals of a function that has no source. What it stores in them stays here."""

    def __init__(self, hooks: Hooks, names: dict[str, Any]) -> None:
        super().__init__(names)
        self.hooks = hooks

    def __getitem__(self, name: str) -> Any:
        if name == "float" and name not in self:
            return _Float(self.hooks, float)
        if name == "complex" and name not in self:
            return _Complex(self.hooks, complex)
        if name in ("eval", "exec", "print") and name not in self:
            return self.hooks.callee(vars(builtins)[name])
        return _redirected(
            self.hooks, super().__getitem__(name) if name in self else vars(builtins)[name]
        )


class _Float(Redirect):
    """`float`, which may be called, or given as a dtype."""

    dtype = np.dtype(float)


class _Complex(Redirect):
    dtype = np.dtype(complex)
