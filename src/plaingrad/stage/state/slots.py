"""The places in Python's objects that hold a value: attributes, and the contents of containers."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Hashable
from types import MemberDescriptorType
from typing import Any

from plaingrad.records import dataclass

DICTS = (dict, OrderedDict)
CONTAINERS = (list, set, *DICTS)


class Marker:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


UNBOUND = Marker("unbound")  # a variable or attribute that has no value
DEAD = Marker("dead")  # one whose value nobody will ask for
END = Marker("end")  # what an iterator gives when it has no more
KEPT = Marker("kept")  # the only key of the mirror of a dict whose model has taken its place


class Slot:
    """One place that holds a value. Slots are equal if they are the same place."""

    # Whether a trip of a loop always finds it as the first trip did.
    is_outcome = False
    is_variable = False

    def __init__(self, owner: Any, key: Hashable) -> None:
        self.owner, self.key = owner, key

    def __hash__(self) -> int:
        return hash((id(self.owner), self.key))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Slot) and other.owner is self.owner and other.key == self.key

    @property
    def description(self) -> str:
        return f"`{self.key}`"

    def get(self) -> Any:
        raise NotImplementedError

    def put(self, value: Any) -> None:
        raise NotImplementedError


class Attribute(Slot):
    """An attribute that an object stores itself, in its `__dict__` or its `__slots__`."""

    def get(self) -> Any:
        name = str(self.key)
        if not is_slot_descriptor(getattr(type(self.owner), name, None)):
            return stored_attributes(self.owner).get(name, UNBOUND)
        try:
            return object.__getattribute__(self.owner, name)
        except AttributeError:
            return UNBOUND

    def put(self, value: Any) -> None:
        base: Any = type if isinstance(self.owner, type) else object
        if value is not UNBOUND:
            base.__setattr__(self.owner, str(self.key), value)
        elif self.get() is not UNBOUND:
            base.__delattr__(self.owner, str(self.key))


def stored_attributes(instance: Any) -> Any:
    return vars(instance) if type(instance).__dictoffset__ else {}


def is_slot_descriptor(candidate: Any) -> bool:
    return type(candidate) is MemberDescriptorType


def attribute_names(instance: Any) -> list[str]:
    members = [
        name
        for kind in type(instance).__mro__[:-1]
        for name, member in vars(kind).items()
        if type(member) is MemberDescriptorType
    ]
    names = [*members, *stored_attributes(instance)]
    return [name for name in names if Attribute(instance, name).get() is not UNBOUND]


class Snapshot(tuple[Any, ...]):
    """What a container holds: the items of a list or set, or the pairs of a dict."""


class Contents(Slot):
    def __init__(self, container: Any) -> None:
        super().__init__(container, None)

    @property
    def description(self) -> str:
        return f"a {type(self.owner).__name__}"

    def get(self) -> Snapshot:
        if isinstance(self.owner, dict):
            return Snapshot((Key(key), value) for key, value in self.owner.items())
        return Snapshot(map(Key, self.owner) if isinstance(self.owner, set) else self.owner)

    def put(self, value: Snapshot) -> None:
        # A subclass may have methods of its own.
        base: Any = next(kind for kind in type(self.owner).__mro__ if kind in (*CONTAINERS, deque))
        base.clear(self.owner)
        if isinstance(self.owner, dict):
            for key, item in value:
                base.__setitem__(self.owner, key.value, item)
        elif isinstance(self.owner, set):
            base.update(self.owner, (key.value for key in value))
        else:
            base.extend(self.owner, value)


@dataclass(frozen=True)
class Key:
    """A key cannot become a run-time value, as a number beside it can."""

    value: Any
