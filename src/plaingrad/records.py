"""`dataclasses.dataclass` at a third of the cost, since we make some eighty classes on import.

The standard one compiles up to six methods for each class. Here only `__init__` is compiled, and
it is the type checker that holds code to `frozen`.
"""

from __future__ import annotations

import dataclasses
import reprlib
from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

C = TypeVar("C", bound=type)


@overload
def dataclass(kind: C, /) -> C: ...
@overload
def dataclass(*, eq: bool = True, frozen: bool = False) -> Callable[[C], C]: ...
@dataclass_transform(field_specifiers=(dataclasses.field,))
def dataclass(kind: Any = None, /, *, eq: bool = True, frozen: bool = False) -> Any:
    def complete(kind: Any) -> Any:
        own = set(vars(kind))
        kind.__doc__ = kind.__doc__ or kind.__name__  # or one is made, of its signature
        dataclasses.dataclass(kind, repr=False, eq=False)
        methods = {"__repr__": _shown, **(_comparisons(kind, frozen) if eq else {})}
        for name in methods.keys() - own:
            setattr(kind, name, methods[name])
        return kind

    return complete(kind) if kind else complete


def _comparisons(kind: type, frozen: bool) -> dict[str, Any]:
    parts = attrgetter("__class__", *[x.name for x in dataclasses.fields(kind) if x.compare])

    def is_equal(self: Any, other: Any) -> Any:
        return parts(self) == parts(other) if type(other) is type(self) else NotImplemented

    return {"__eq__": is_equal, "__hash__": (lambda self: hash(parts(self))) if frozen else None}


@reprlib.recursive_repr()
def _shown(self: Any) -> str:
    parts = [f"{x.name}={getattr(self, x.name)!r}" for x in dataclasses.fields(self) if x.repr]
    return f"{type(self).__qualname__}({', '.join(parts)})"
