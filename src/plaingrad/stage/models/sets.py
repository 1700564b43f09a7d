"""Sets whose members are left to run time.

The order in which Python goes through a set depends on all that was done to it. So that is
logged, and Python itself does it again when the order is wanted.
"""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import Any

from plaingrad.stage.models.hashing import ADDED, POPPED, REMOVED, SHUFFLED, list_of, order_in_set
from plaingrad.stage.models.mappings import Mapped
from plaingrad.stage.values.instances import Model
from plaingrad.stage.values.modelling import is_made_by


class Members(Model):
    python_type = set

    def __init__(self, items: Any = (), is_shuffled: bool = False) -> None:
        self._table, self._log = Mapped(), list_of("log", (ADDED, 0))
        if is_shuffled:
            self._log.append((SHUFFLED, 0))
        self.update(items)

    def add(self, item: Any, /) -> None:
        if item not in self:
            self._log.append((ADDED, len(self._table._keys)))
            self._table._add(item)

    def discard(self, item: Any, /) -> None:
        if (place := self._table._find(item)) >= 0:
            self._log.append((REMOVED, place))
            self._table._drop(place)

    def remove(self, item: Any, /) -> None:
        if item not in self:
            raise KeyError(item)
        self.discard(item)

    def pop(self) -> Any:
        if not self:
            raise KeyError("pop from an empty set")
        self._log.append((POPPED, 0))
        place = order_in_set(self._table._keys, self._log, 1, True)[0]
        self._table._drop(place)
        return self._table._keys[place]

    def update(self, *others: Any) -> None:
        for other in others:
            if isinstance(other, set | frozenset | dict):
                self._log.append((SHUFFLED, 0))
            for item in unordered(other):
                self.add(item)

    def _keep(self, is_kept: Any) -> Any:
        self._log.append((SHUFFLED, 0))
        for item in self._table:
            if not is_kept(item):
                self.discard(item)
        return self

    def clear(self) -> None:
        self._keep(lambda item: False)

    def copy(self) -> Any:
        return Members(self)

    def union(self, *others: Any) -> Any:
        both = self.copy()
        both.update(*others)
        return both

    def difference(self, other: Any) -> Any:
        other = other if isinstance(other, set | frozenset) else set(other)
        return Members((item for item in self._table if item not in other), is_shuffled=True)

    def intersection(self, other: Any) -> Any:
        return Members((item for item in unordered(other) if item in self), is_shuffled=True)

    def issubset(self, other: Any) -> bool:
        return not self.difference(other)

    def isdisjoint(self, other: Any) -> bool:
        return not any(item in self for item in unordered(other))

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def __isub__(self, other: Any) -> Any:
        return self._keep(lambda item: item not in other)

    def __iand__(self, other: Any) -> Any:
        return self._keep(lambda item: item in other)

    def __rsub__(self, other: Any) -> Any:
        return Members(other).difference(self)

    def __eq__(self, other: Any) -> Any:
        return isinstance(other, Set) and len(self) == len(other) and self <= other

    def __sub__(self, other: Any) -> Any:
        return self.difference(other)

    def __or__(self, other: Any) -> Any:
        return self.union(other)

    def __and__(self, other: Any) -> Any:
        return self.intersection(other)

    __copy__, __le__, __ror__, __rand__ = copy, issubset, __or__, __and__

    def __contains__(self, item: Any) -> Any:
        return self._table._find(item) >= 0

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[Any]:
        for place in order_in_set(self._table._keys, self._log, len(self), False):
            yield self._table._keys[place]

    def _recipe(self) -> tuple[Any, ...]:
        return set, list(self._table)


def unordered(items: Any) -> Any:
    """For a use to which the order makes no difference."""
    return items._table if is_made_by(Members, items) else items
