"""The values that are made of other values: how each is taken apart, and made again."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from types import MethodType
from typing import Any

from plaingrad.library.registry import Proxy
from plaingrad.stage.state.context import staging
from plaingrad.stage.state.heap import Composite
from plaingrad.stage.state.slots import DICTS, Attribute, Key, attribute_names
from plaingrad.stage.values.instances import blank, is_plain_instance

Names = tuple[Any, ...]


def is_composite(value: Any) -> bool:
    is_container = type(value) in (list, set, defaultdict, *DICTS)
    return (
        is_container
        or is_immutable(value)
        or isinstance(value, Composite | Proxy)
        or is_plain_instance(value)
    )


def is_immutable(value: Any) -> bool:
    """Whether one made of the same parts is as good as the value itself."""
    if isinstance(value, Composite):
        return not value.is_mutable
    return isinstance(value, tuple | slice | MethodType | partial)


def taken_apart(value: Any) -> tuple[Names, tuple[Any, ...]]:
    if isinstance(value, Composite):
        return value.taken_apart()
    if isinstance(value, tuple | list):
        return (), tuple(value)
    if isinstance(value, slice):
        return (), (value.start, value.stop, value.step)
    if isinstance(value, MethodType):
        return (), (value.__func__, value.__self__)
    if isinstance(value, partial):
        return tuple(value.keywords), (value.func, value.args, *value.keywords.values())
    if isinstance(value, set):
        return tuple(map(Key, value)), ()
    if isinstance(value, dict):
        factory = [value.default_factory] if isinstance(value, defaultdict) else []
        return tuple(map(Key, value)), (*value.values(), *factory)
    staging().outside.complete(value)
    names = tuple(attribute_names(value))
    return names, tuple(Attribute(value, name).get() for name in names)


def put_together(kind: Any, names: Names, items: list[Any]) -> Any:
    if issubclass(kind, Composite):
        return kind.put_together(names, items)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, items)
    if kind in (slice, MethodType):
        return kind(*items)
    if kind is partial:
        return partial(items[0], *items[1], **dict(zip(names, items[2:], strict=True)))
    if kind in (list, set):
        return items if kind is list else {key.value for key in names}
    if issubclass(kind, dict):
        pairs = zip([key.value for key in names], items, strict=False)
        return kind(items[-1], pairs) if kind is defaultdict else kind(pairs)
    thing = object.__new__(kind) if issubclass(kind, Proxy) else blank(kind)
    for name, item in zip(names, items, strict=True):
        Attribute(thing, name).put(item)
    return thing
