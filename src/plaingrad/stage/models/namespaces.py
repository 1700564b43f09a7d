"""The dicts that show an object's attributes and a module's variables."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from plaingrad.library.registry import unsupported
from plaingrad.stage.control import flow
from plaingrad.stage.models.mappings import Mapping
from plaingrad.stage.objects import attributes
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import Scope, Variable
from plaingrad.stage.state.slots import UNBOUND
from plaingrad.stage.values.modelling import Native, models


def _stored(owner: Any, name: str) -> Any:
    if isinstance(owner, Scope):
        return Variable(owner, name).get()
    return attributes.own_attribute(owner, name)


@Native
def _holds(owner: Any, name: Any) -> Any:
    return flow.among(name, lambda x: attributes.if_set(_stored(owner, x), lambda _: True, bool))


@Native
def _read(owner: Any, name: Any) -> Any:
    return flow.among(name, lambda x: attributes.usable(_stored(owner, x), lambda: KeyError(x)))


@Native
def _write(owner: Any, name: Any, *value: Any) -> None:
    def put(name: str) -> None:
        if isinstance(owner, Scope):
            heap().set(Variable(owner, name), value[0] if value else UNBOUND)
        else:
            attributes.put_attribute(owner, name, value[0] if value else UNBOUND)

    flow.among(name, put)


@Native
def _names(owner: Any) -> tuple[str, ...]:
    if isinstance(owner, Scope):
        raise unsupported("a loop over the variables of a module")
    return tuple(attributes.own_names(owner))


class Namespace(Mapping):
    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __contains__(self, name: Any) -> Any:
        return isinstance(name, str) and _holds(self._owner, name)

    def __getitem__(self, name: Any) -> Any:
        return _read(self._owner, name)

    def __setitem__(self, name: Any, value: Any) -> None:
        _write(self._owner, name, value)

    def __delitem__(self, name: Any) -> None:
        _read(self._owner, name)
        _write(self._owner, name)

    def __iter__(self) -> Any:
        return (name for name in _names(self._owner) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Globals(Namespace):
    pass


@Native
def _owner_of_attributes(thing: Any) -> Any:
    if isinstance(thing, type) and not heap().birth(thing):
        raise unsupported("vars() of a class", "Use getattr.")
    return staging().outside.namespace(vars(thing)) if isinstance(thing, ModuleType) else thing


@models(vars)
def attributes_of(thing: Any) -> Any:
    return Namespace(_owner_of_attributes(thing))
