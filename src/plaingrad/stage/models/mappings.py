"""Dicts and sets whose keys are left to run time, and what else behaves as a dict."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

from plaingrad.stage.caching import Cached
from plaingrad.stage.choices import Choice
from plaingrad.stage.hashing import hash_of, list_of, skip_a_row
from plaingrad.stage.heap import END
from plaingrad.stage.instances import Model
from plaingrad.stage.modelling import models


class Viewed(Model):
    python_type = collections.abc.MappingView

    def __init__(self, mapping: Any, show: Any) -> None:
        self._mapping, self._show = mapping, show

    def __iter__(self) -> Iterator[Any]:
        return (self._show(entry) for entry in entries_of(self._mapping))

    def __len__(self) -> int:
        return len(self._mapping)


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
        return Viewed(self, lambda entry: entry[0])

    @models((Choice, "values"))
    def values(self: Any) -> Any:
        return Viewed(self, lambda entry: entry[1])

    @models((Choice, "items"))
    def items(self: Any) -> Any:
        return Viewed(self, lambda entry: entry)

    def copy(self) -> Any:
        return dict(self.items())

    def __copy__(self) -> Any:
        return self.copy()

    def __eq__(self: Any, other: Any) -> Any:
        is_alike = isinstance(other, dict) and len(self) == len(other)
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
    if hasattr(mapping, "_entries"):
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


@models(collections.Counter)
class Tallies(Mapping):
    python_type = collections.Counter

    def __init__(self, iterable: Any = None, /, **counts: Any) -> None:
        self._counts: dict[Any, Any] = {}
        self.update(iterable, **counts)

    def update(self, other: Any = None, /, **more: Any) -> None:
        self._count(other, 1)
        self._count(more, 1)

    def subtract(self, other: Any = None, /, **more: Any) -> None:
        self._count(other, -1)
        self._count(more, -1)

    def _count(self, source: Any, sign: int) -> None:
        if hasattr(source, "keys"):
            for key, count in source.items():
                self[key] += sign * count
        elif source is not None:
            for key in source:
                self[key] += sign

    def __getitem__(self, key: Any) -> Any:
        return self._counts.get(key, 0)

    def __setitem__(self, key: Any, count: Any) -> None:
        self._counts[key] = count

    def __delitem__(self, key: Any) -> None:
        self._counts.pop(key, None)

    def __contains__(self, key: Any) -> bool:
        return key in self._counts

    def __iter__(self) -> Any:
        return iter(self._counts)

    def __len__(self) -> int:
        return len(self._counts)

    def items(self) -> Any:
        return self._counts.items()

    def values(self) -> Any:
        return self._counts.values()

    def total(self) -> Any:
        return sum(self.values())

    def most_common(self, n: Any = None) -> Any:
        ranked = sorted(self.items(), key=lambda pair: pair[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]

    def elements(self) -> Iterator[Any]:
        return (key for key, count in self.items() for _ in range(count))

    def copy(self) -> Any:
        return Tallies(self)

    def _combined(self, other: Any, combine: Any) -> Any:
        both = Tallies()
        for key in [*self, *[key for key in other if key not in self]]:
            if (count := combine(self[key], other[key])) > 0:
                both[key] = count
        return both

    def __add__(self, other: Any) -> Any:
        return self._combined(other, lambda a, b: a + b)

    def __sub__(self, other: Any) -> Any:
        return self._combined(other, lambda a, b: a - b)

    def __or__(self, other: Any) -> Any:
        return self._combined(other, max)

    def __and__(self, other: Any) -> Any:
        return self._combined(other, min)

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, collections.Counter):
            return self._counts == other
        return all(self[key] == other[key] for counter in (self, other) for key in counter)

    def _become(self, other: Any) -> Any:
        self.clear()
        self.update(other)
        return self

    def __iadd__(self, other: Any) -> Any:
        return self._become(self + other)

    def __isub__(self, other: Any) -> Any:
        return self._become(self - other)

    def __ior__(self, other: Any) -> Any:
        return self._become(self | other)

    def __iand__(self, other: Any) -> Any:
        return self._become(self & other)

    def _recipe(self) -> tuple[Any, ...]:
        return collections.Counter, self._counts


@models((collections.Counter, "around"))
def around(counts: Any) -> Any:
    """For the mirror of a counter of the caller's."""
    tallies = Tallies()
    tallies._counts = counts
    return tallies


models((Cached, "table"))(Mapped)
models((Cached, "clear"))(Mapping.clear)


@models((Cached, "call"))
def memoized(table: Any, function: Any, args: Any, kwargs: Any) -> Any:
    key = (*args, *kwargs.items())
    if key not in table:
        table[key] = function(*args, **kwargs)
    return table[key]
