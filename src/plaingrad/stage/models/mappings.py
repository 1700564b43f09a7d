"""Dicts and sets whose keys are left to run time, and what else behaves as a dict."""

from __future__ import annotations

import collections
from collections.abc import Iterator, MappingView, Set
from typing import Any

from plaingrad.stage.models.hashing import hash_of, list_of, skip_a_row
from plaingrad.stage.state.slots import END
from plaingrad.stage.values.choices import Choice
from plaingrad.stage.values.instances import Model
from plaingrad.stage.values.modelling import is_made_by, models

KEYS, VALUES, ITEMS = (type(view) for view in ({0: 0}.keys(), {0: 0}.values(), {0: 0}.items()))


class Viewed(Model):
    python_type: Any = MappingView

    def __init__(self, kind: type, mapping: Any, show: Any) -> None:
        self.python_type, self._mapping, self._show = kind, mapping, show

    def __iter__(self) -> Iterator[Any]:
        return (self._show(entry) for entry in entries_of(self._mapping))

    def __len__(self) -> int:
        return len(self._mapping)

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(self, Set) or not isinstance(other, Set):
            return self is other
        return len(self) == len(other) and all(item in other for item in self)


class Mapping(Model):
    """The methods of a dict, in terms of its special methods."""

    python_type: Any = dict

    def get(self: Any, key: Any, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self: Any, key: Any, default: Any = None, /) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self: Any, key: Any, default: Any = END, /) -> Any:
        if key in self:
            value = self[key]
            del self[key]
            return value
        if default is END:
            raise KeyError(key)
        return default

    def update(self: Any, other: Any = (), /, **more: Any) -> None:
        for key, value in pairs_of(other):
            self[key] = value
        for key, value in more.items():
            self[key] = value

    def clear(self: Any) -> None:
        for key in list(self):
            del self[key]

    @models((Choice, "keys"))
    def keys(self) -> Any:
        return Viewed(KEYS, self, lambda entry: entry[0])

    @models((Choice, "values"))
    def values(self: Any) -> Any:
        return Viewed(VALUES, self, lambda entry: entry[1])

    @models((Choice, "items"))
    def items(self: Any) -> Any:
        return Viewed(ITEMS, self, lambda entry: entry)

    def copy(self) -> Any:
        return dict(self.items())

    def __copy__(self) -> Any:
        return self.copy()

    def __eq__(self: Any, other: Any) -> Any:
        is_alike = isinstance(other, dict) and len(self) == len(other)
        if isinstance(self, collections.OrderedDict) and isinstance(other, collections.OrderedDict):
            is_alike = list(self) == list(other)
        return is_alike and all(key in other and self[key] in (other[key],) for key in self)

    def __or__(self, other: Any) -> Any:
        both = self.copy()
        both.update(other)
        return both

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def _recipe(self) -> tuple[Any, ...]:
        return dict, list(self.items())


def pairs_of(source: Any) -> Any:
    return entries_of(source) if hasattr(source, "keys") else source


def entries_of(mapping: Any) -> Iterator[Any]:
    if is_made_by(Mapped, mapping):
        yield from mapping._entries()
    else:
        for key in mapping if isinstance(mapping, dict) else mapping.keys():
            yield key, mapping[key]


def each_with(keys: Any, value: Any) -> Any:
    return ((key, value) for key in keys)


class Named(Model):
    """Values under strings. Each has a slot of its own, so they need not be alike."""


class Mapped(Mapping):
    """A hash table with chains. A deleted entry keeps its place, and is passed over."""

    def __init__(self, kind: Any = dict, default_factory: Any = None) -> None:
        self.python_type, self.default_factory, self._named = kind, default_factory, Named()
        self._keys, self._values = list_of("keys"), list_of("values")
        self._links, self._is_live = list_of("links", 0), list_of("live", True)
        self._heads, self._count = list_of("heads", 0), list_of("count", 0)
        self._heads.extend([-1] * 8)
        self._count.append(0)

    def _find(self, key: Any) -> Any:
        place = self._heads[hash_of(key) % len(self._heads)]
        while place >= 0 and not (self._is_live[place] and key in (self._keys[place],)):
            place = self._links[place]
        return place

    def _link(self, place: Any) -> None:
        bucket = hash_of(self._keys[place]) % len(self._heads)
        self._links[place], self._heads[bucket] = self._heads[bucket], place

    def _add(self, key: Any) -> None:
        self._keys.append(key)
        self._links.append(-1)
        self._is_live.append(True)
        self._count[0] += 1
        first = len(self._keys) - 1
        if first >= len(self._heads):
            self._heads.extend(-1 for _ in range(first + 1))
            for bucket in range(len(self._heads)):
                self._heads[bucket] = -1
            first = 0
        for place in range(first, len(self._keys)):
            self._link(place)

    def _drop(self, place: Any) -> None:
        self._is_live[place] = False
        self._count[0] -= 1

    def get(self, key: Any, default: Any = None, /) -> Any:
        if isinstance(key, str):
            return getattr(self._named, "." + key, default)
        place = self._find(key)
        return self._values[place] if place >= 0 else default

    def _entries(self) -> Iterator[Any]:
        for place in range(len(self._keys)):
            if self._is_live[place]:
                key = self._keys[place]
                yield key, self[key] if isinstance(key, str) else self._values[place]

    def __contains__(self, key: Any) -> Any:
        return hasattr(self._named, "." + key) if isinstance(key, str) else self._find(key) >= 0

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key in self:
                return getattr(self._named, "." + key)
        elif (place := self._find(key)) >= 0:
            return self._values[place]
        if self.default_factory is None:
            raise KeyError(key)
        self[key] = value = self.default_factory()
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, str):
            if key not in self:
                self._add(key)
                skip_a_row(self._values)
            setattr(self._named, "." + key, value)
        elif (place := self._find(key)) >= 0:
            self._values[place] = value
        else:
            self._add(key)
            self._values.append(value)

    def __delitem__(self, key: Any) -> None:
        if (place := self._find(key)) < 0:
            raise KeyError(key)
        self._drop(place)
        if isinstance(key, str):
            delattr(self._named, "." + key)

    def __len__(self) -> Any:
        return self._count[0]

    def __iter__(self) -> Iterator[Any]:
        for place in range(len(self._keys)):
            if self._is_live[place]:
                yield self._keys[place]

    def popitem(self, last: bool = True) -> Any:
        if not self:
            raise KeyError("dictionary is empty")
        place, step = (len(self._keys) - 1, -1) if last else (0, 1)
        while not self._is_live[place]:
            place += step
        return self._keys[place], self.pop(self._keys[place])

    def move_to_end(self, key: Any) -> None:
        self[key] = self.pop(key)

    def copy(self) -> Any:
        return filled(self.python_type, self.default_factory, self)

    def _recipe(self) -> tuple[Any, ...]:
        if self.python_type is collections.defaultdict:
            return self.python_type, self.default_factory, list(self.items())
        return self.python_type, list(self.items())


def filled(kind: Any, default_factory: Any, source: Any) -> Any:
    table = Mapped(kind, default_factory)
    table.update(source)
    return table
