"""`copy.copy`, `copy.deepcopy` and `dataclasses.replace`."""

from __future__ import annotations

import copy
import dataclasses
from collections import defaultdict
from functools import partial
from types import MethodType
from typing import Any

from plaingrad.library.registry import Proxy, unsupported
from plaingrad.stage.control import flow
from plaingrad.stage.forms.arrays import Parked
from plaingrad.stage.forms.basic import Reference
from plaingrad.stage.forms.composites import put_together, taken_apart
from plaingrad.stage.forms.merging import nested_forms
from plaingrad.stage.forms.pools import new_instance
from plaingrad.stage.forms.shelves import Listed
from plaingrad.stage.intrinsics.reflection import type_of
from plaingrad.stage.objects.attributes import (
    get_attribute,
    own_attribute,
    own_names,
    put_attribute,
    special,
)
from plaingrad.stage.operations.containers import taken_in
from plaingrad.stage.operations.subscripts import set_own_item
from plaingrad.stage.state.frames import Closure
from plaingrad.stage.state.slots import Contents, Marker, stored_attributes
from plaingrad.stage.values.constants import Opaque, is_constant
from plaingrad.stage.values.instances import Model, is_derived_container, is_plain_instance
from plaingrad.stage.values.keys import is_constant_key
from plaingrad.stage.values.modelling import invoke, natively
from plaingrad.stage.values.natives import call_native
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import growing, row_of
from plaingrad.stage.values.texts import Text

# With any of these, `copy` goes through the methods of pickling.
PICKLING = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__")


def _replace(instance: Any, /, **changes: Any) -> Any:
    names = [field.name for field in dataclasses.fields(instance) if field.init]
    kept = {name: get_attribute(instance, name) for name in names if name not in changes}
    return invoke(type(instance), **(kept | changes))


def _copy(thing: Any) -> Any:
    method = special(thing, "__copy__")
    return method() if method else _twin_of(thing)


def _twin_of(thing: Any) -> Any:
    for name in [name for name in PICKLING if special(thing, name)]:
        raise unsupported(f"a copy of a {type(thing).__name__}, which has its own {name}")
    if growing(thing):
        return invoke(thing.copy)
    if isinstance(thing, Closure | Text | Range):
        return thing
    if isinstance(thing, defaultdict):
        return taken_in(thing.copy())
    if not _has_attributes(thing):
        return call_native(copy.copy, [thing], {})
    twin = new_instance(type(thing))
    if isinstance(thing, list | dict):
        _refuse_long(thing)
        Contents(twin).put(Contents(thing).get())
    if stored_attributes(thing) is thing:
        raise unsupported("a copy of an object that is its own __dict__")
    for name in own_names(thing):
        put_attribute(twin, name, own_attribute(thing, name))
    return twin


def _has_attributes(thing: Any) -> bool:
    return is_plain_instance(thing) or is_derived_container(type(thing))


def _refuse_long(thing: Any) -> None:
    if growing(thing):
        raise unsupported(f"a copy of a {type(thing).__name__} of run-time length")


def _deep_copy(thing: Any, done: dict[int, Any]) -> Any:
    def deep(value: Any) -> Any:
        return flow.cases(value, partial(_deep_copy, done=done))

    is_function = callable(thing) and not _has_attributes(thing) and is_constant(thing)
    if is_function or isinstance(thing, Marker):
        return thing
    if isinstance(thing, tuple | MethodType | partial):
        names, items = taken_apart(thing)
        return put_together(type(thing), names, list(map(deep, items)))
    if isinstance(thing, Opaque | Proxy | Model) or special(thing, "__deepcopy__") or row_of(thing):
        raise unsupported(f"a deep copy of a {type_of(thing).__name__}")
    if (long := growing(thing)) and any(
        isinstance(x, Reference | Parked | Listed) and x.kind is not str
        for x in nested_forms(long.shelf.form)
    ):
        raise unsupported("a deep copy of a list of run-time length that holds objects")
    if isinstance(thing, dict | set | frozenset) and not all(map(is_constant_key, thing)):
        raise unsupported(f"a deep copy of a {type(thing).__name__} that has objects for keys")
    if id(thing) not in done:
        twin = done[id(thing)] = _twin_of(thing)
        if isinstance(thing, list | dict) and not long:
            for key, item in enumerate(thing) if isinstance(thing, list) else thing.items():
                set_own_item(twin, key, deep(item))
        for name in own_names(thing) if _has_attributes(thing) else ():
            put_attribute(twin, name, deep(own_attribute(thing, name)))
    return done[id(thing)]


natively(
    {
        dataclasses.replace: lambda thing, /, **changes: flow.among(
            thing, partial(_replace, **changes)
        ),
        copy.copy: lambda thing: flow.cases(thing, _copy),
        copy.deepcopy: lambda thing: flow.cases(thing, partial(_deep_copy, done={})),
    }
)
