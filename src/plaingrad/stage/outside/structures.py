"""The mirrors of things that are made of others: containers, functions and objects."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter, defaultdict, deque
from functools import cached_property
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from plaingrad.interface import (
    MISSING,
    Source,
)
from plaingrad.library.classes.labelled import is_pandas
from plaingrad.library.random import GENERATORS, RandomGenerator
from plaingrad.library.registry import PROXIES, Proxy, unsupported
from plaingrad.stage.outside.arrays import require_no_floats
from plaingrad.stage.outside.caching import Cached
from plaingrad.stage.outside.float_lists import is_packable
from plaingrad.stage.outside.functions import OutsideFunction
from plaingrad.stage.outside.scopes import Origin
from plaingrad.stage.outside.tables import Table
from plaingrad.stage.state.frames import Closure
from plaingrad.stage.state.slots import (
    DICTS,
    Contents,
    Key,
    Snapshot,
    stored_attributes,
)
from plaingrad.stage.values.constants import (
    Opaque,
    is_context_helper,
)
from plaingrad.stage.values.instances import (
    blank,
    is_derived_container,
    is_named_tuple,
    is_plain_instance,
)
from plaingrad.stage.values.keys import is_constant_key
from plaingrad.stage.values.modelling import MODELS, invoke, single
from plaingrad.user_code import is_trusted

if TYPE_CHECKING:
    from plaingrad.stage.outside.mirrors import Outside


class Structure:
    """One such thing of the caller's, whose class has been guarded."""

    def __init__(self, outside: Outside, source: Source, thing: Any, is_variable: bool) -> None:
        self.outside, self.source, self.thing = outside, source, thing
        self.kind, self.is_variable = type(thing), is_variable

    def mirror(self) -> Any:
        for make in self._of_library, self._container, self._callable:
            if (found := make()) is not MISSING:
                return found
        return self._object()

    def _of_library(self) -> Any:
        outside, source, thing, kind = self.outside, self.source, self.thing, self.kind
        if kind in GENERATORS:
            return self._remember(RandomGenerator.at_address(kind, outside.address_of(source)))
        if kind in PROXIES:
            part = functools.partial(self._part, is_variable=self.is_variable)
            return self._remember(PROXIES[kind](thing, part))
        if is_trusted(kind.__module__) and is_pandas(thing):
            if self.is_variable:
                require_no_floats(thing, str(source))
            return self._remember(Table(outside, source, thing))
        return MISSING

    def _container(self) -> Any:
        thing, kind = self.thing, self.kind
        if kind is tuple or is_named_tuple(kind):
            mirror = tuple.__new__(kind, self._items())
            if mirror:
                self.outside.origins[id(mirror)] = Origin(self.source, thing, mirror)
            return mirror
        if kind is slice:
            return slice(*map(self._part, ("start", "stop", "step")))
        if not isinstance(thing, list | dict | set | deque):
            return MISSING
        if kind is list or (kind in DICTS and self._has_constant_keys()):
            return self._filled(self._remember(kind()))
        if kind is set and self._has_constant_keys():
            self.outside.guard("equal", self.source, set(thing))
            return self._remember(thing.copy())
        return MISSING if self.is_variable else self._special_container()

    def _special_container(self) -> Any:
        """These have no gradient."""
        kind = self.kind
        if kind is deque:
            return self._model_around(self._filled(self._remember([])), "maxlen")
        if kind is Counter and self._has_constant_keys():
            return self._model_around(self._filled(self._remember({})))
        if kind is defaultdict and self._has_constant_keys():
            return self._filled(self._remember(defaultdict(self._part("default_factory"))))
        if not is_derived_container(kind) or not self._has_constant_keys():
            return MISSING
        is_own_dict = stored_attributes(self.thing) is self.thing
        mirror = self._filled(self._remember(blank(kind), None if is_own_dict else set()))
        if is_own_dict:
            self.outside.guard("same", self.source.then("attribute", "__dict__"), self.source)
            object.__setattr__(mirror, "__dict__", mirror)
        return mirror

    def _callable(self) -> Any:
        outside, source, thing, kind = self.outside, self.source, self.thing, self.kind
        part = self._part
        if kind is FunctionType:
            outside.guard("is", source.then("attribute", "__code__"), thing.__code__)
            if not is_context_helper(thing):
                return self._remember(OutsideFunction(thing, source, outside))
            return single(source, lambda: invoke(contextlib.contextmanager, part("__wrapped__")))
        if kind is MethodType:
            function, owner = part("__func__"), part("__self__")
            is_ours = isinstance(owner, Proxy)
            return getattr(owner, thing.__name__) if is_ours else MethodType(function, owner)
        if kind is functools.partial:
            return functools.partial(part("func"), *part("args"), **part("keywords"))
        if kind in (staticmethod, classmethod):
            return kind(part("__func__"))
        if kind is cached_property:
            return cached_property(part("func"))
        if kind is property:
            return property(part("fget"), part("fset"))
        if hasattr(kind, "cache_info"):
            function = part("__wrapped__")
            return Cached(function) if isinstance(function, Closure) else function
        return thing._plaingrad_inside(part) if hasattr(kind, "_plaingrad_inside") else MISSING

    def _object(self) -> Any:
        thing, source = self.thing, self.source
        if is_plain_instance(thing):
            mirror = self._remember(blank(self.kind), set())
            if self.is_variable:
                self.outside.complete(mirror, is_variable=True)
            return mirror
        is_array = self.is_variable and (is_pandas(thing) or isinstance(thing, np.ndarray))
        if is_array:
            require_no_floats(thing, str(source))
        if is_array or (self.is_variable and isinstance(thing, dict | list | tuple)):
            raise unsupported(f"the gradient with respect to a {self.kind.__name__} ({source})")
        return self._remember(Opaque(thing))

    def _part(self, name: str, is_variable: bool = False) -> Any:
        source = self.source.then("attribute", name)
        return self.outside.mirror(source, getattr(self.thing, name), is_variable)

    def _remember(self, mirror: Any, loaded: set[str] | None = None) -> Any:
        """A container is remembered before it is filled, since it may hold itself."""
        outside = self.outside
        origin = outside.origins[id(mirror)] = Origin(self.source, self.thing, mirror, loaded)
        if not self.is_variable:
            outside.by_original[id(self.thing)] = origin
        outside.heap.adopt(mirror, from_outside=True)
        site = (self.kind, self.source) if isinstance(mirror, list | dict | set) else self.kind
        return outside.heap.made_at(mirror, frozenset([site]))

    def _has_constant_keys(self) -> bool:
        return isinstance(self.thing, list) or all(map(is_constant_key, self.thing))

    def _filled(self, mirror: Any) -> Any:
        Contents(mirror).put(Snapshot(self._pairs() if isinstance(mirror, dict) else self._items()))
        return mirror

    def _items(self) -> list[Any]:
        outside, source, thing = self.outside, self.source, self.thing
        outside.guard("length", source, len(thing))
        if self.kind in (list, tuple) and not self.is_variable and is_packable(thing):
            return outside.float_list(source, thing)
        return [
            outside.mirror(source.then("index", k), item, self.is_variable)
            for k, item in enumerate(thing)
        ]

    def _pairs(self) -> list[tuple[Key, Any]]:
        self.outside.guard("keys", self.source, list(self.thing))
        return [
            (Key(key), self.outside.mirror(self.source.then("key", key), value, self.is_variable))
            for key, value in self.thing.items()
        ]

    def _model_around(self, contents: Any, *attributes: str) -> Any:
        around = MODELS[self.kind, "around"]
        return single(self.source, lambda: invoke(around, contents, *map(self._part, attributes)))
