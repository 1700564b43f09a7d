"""The helpers of `operator`, `functools`, `dataclasses` and `inspect`."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import operator
from typing import Any

from plaingrad.stage.models.mappings import Mapped, Mapping
from plaingrad.stage.outside.caching import Cached
from plaingrad.stage.values.instances import Model
from plaingrad.stage.values.modelling import Native, models


def _getter(get: Any, keys: Any) -> Any:
    if len(keys) == 1:
        return lambda thing: get(thing, keys[0])
    return lambda thing: tuple([get(thing, key) for key in keys])


def _dotted(thing: Any, path: str) -> Any:
    return functools.reduce(getattr, path.split("."), thing)


@models(operator.itemgetter)
def itemgetter(*keys: Any) -> Any:
    return _getter(operator.getitem, keys)


@models(operator.attrgetter)
def attrgetter(*paths: str) -> Any:
    return _getter(_dotted, paths)


@models(operator.methodcaller)
def methodcaller(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return lambda thing: getattr(thing, name)(*args, **kwargs)


@models(operator.not_)
def not_(thing: Any, /) -> bool:
    return not thing


@models(operator.contains)
def contains(container: Any, item: Any, /) -> bool:
    return item in container


@models(functools.wraps)
def wraps(wrapped: Any) -> Any:
    return lambda wrapper: update_wrapper(wrapper, wrapped)


@models(functools.update_wrapper)
def update_wrapper(wrapper: Any, wrapped: Any) -> Any:
    wrapper.__wrapped__ = wrapped
    if hasattr(wrapped, "__name__"):
        wrapper.__name__ = wrapped.__name__
    return wrapper


def attribute_or(thing: Any, name: str, default: Any) -> Any:
    try:
        return getattr(thing, name)
    except AttributeError:
        return default


def _converted(thing: Any, make: Any) -> Any:
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        names = [field.name for field in dataclasses.fields(thing)]
        return make([(name, _converted(getattr(thing, name), make)) for name in names])
    if isinstance(thing, dict):
        return {key: _converted(item, make) for key, item in thing.items()}
    if isinstance(thing, list | tuple):
        items = [_converted(item, make) for item in thing]
        return type(thing)(*items) if hasattr(thing, "_fields") else type(thing)(items)
    return copy.deepcopy(thing)


models(dataclasses.asdict)(lambda obj: _converted(obj, dict))
models(dataclasses.astuple)(lambda obj: _converted(obj, lambda x: tuple([v for _, v in x])))


class Parameter(Model):
    python_type, empty = inspect.Parameter, inspect.Parameter.empty

    def __init__(self, name: str, default: Any, kind: Any) -> None:
        self.name, self.default, self.kind = name, default, kind


class Signature(Model):
    python_type = inspect.Signature

    def __init__(self, parameters: Any) -> None:
        self.parameters = {each[0]: Parameter(*each) for each in parameters}


def by_less_than(name: str, one: Any, other: Any) -> Any:
    """The comparisons that `functools.total_ordering` adds."""
    is_less = one.__lt__(other)
    if name == "le":
        return is_less or one == other
    return not is_less and (name == "ge" or one != other)


class Ranked(Model):
    def __init__(self, compare: Any, obj: Any) -> None:
        self.compare, self.obj = compare, obj

    def __lt__(self, other: Any) -> Any:
        return self.compare(self.obj, other.obj) < 0

    def __gt__(self, other: Any) -> Any:
        return self.compare(self.obj, other.obj) > 0


@models(functools.cmp_to_key)
def cmp_to_key(mycmp: Any) -> Any:
    return lambda obj: Ranked(mycmp, obj)


cache = models(functools.cache)(Native(Cached))


@models(functools.lru_cache)
def lru_cache(maxsize: Any = 128, typed: bool = False) -> Any:
    return cache(maxsize) if callable(maxsize) else cache


models((Cached, "table"))(Mapped)
models((Cached, "clear"))(Mapping.clear)


@models((Cached, "call"))
def memoized(table: Any, function: Any, args: Any, kwargs: Any) -> Any:
    key = (*args, *kwargs.items())
    if key not in table:
        table[key] = function(*args, **kwargs)
    return table[key]
