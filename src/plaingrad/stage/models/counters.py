"""`collections.Counter` and `ChainMap`."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

from plaingrad.stage.models.mappings import Mapping
from plaingrad.stage.values.modelling import models, refuse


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


@models(collections.ChainMap)
class Chain(Mapping):
    python_type = collections.ChainMap

    def __init__(self, *maps: Any) -> None:
        self.maps = list(maps) or [{}]

    def __getitem__(self, key: Any) -> Any:
        for mapping in self.maps:
            if key in mapping:
                return mapping[key]
        raise KeyError(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.maps[0][key] = value

    def __delitem__(self, key: Any) -> None:
        del self.maps[0][key]

    def __contains__(self, key: Any) -> bool:
        return any(key in mapping for mapping in self.maps)

    def __iter__(self) -> Any:
        return iter({key: None for mapping in reversed(self.maps) for key in mapping})

    def __len__(self) -> int:
        return len(list(self))

    def copy(self) -> Any:
        return Chain(self.maps[0].copy(), *self.maps[1:])

    def new_child(self, m: Any = None) -> Any:
        return Chain({} if m is None else m, *self.maps)

    def _unusual(self, *args: Any) -> Any:
        return refuse("taking items out of a ChainMap")

    pop = clear = _unusual
