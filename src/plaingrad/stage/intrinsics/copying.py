"""`copy.copy`, `copy.deepcopy` and `dataclasses.replace`."""

from __future__ import annotations

import copy
import dataclasses
from collections import defaultdict
from functools import partial
from typing import Any

from plaingrad.library.registry import Proxy, unsupported
from plaingrad.stage.control import flow
from plaingrad.stage.forms.arrays import Parked
from plaingrad.stage.forms.basic import Reference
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
from plaingrad.stage.values.constants import Opaque
from plaingrad.stage.values.instances import Model, is_derived_container, is_plain_instance
from plaingrad.stage.values.modelling import invoke, natively
from plaingrad.stage.values.natives import call_native
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import growing, row_of
from plaingrad.stage.values.texts import Text


def _replace(instance: Any, /, **changes: Any) -> Any:
    names = [field.name for field in dataclasses.fields(instance) if field.init]
    kept = {name: get_attribute(instance, name) for name in names if name not in changes}
    return invoke(type(instance), **(kept | changes))


def _copy(thing: Any) -> Any:
    if method := special(thing, "__copy__"):
        return method()
    if growing(thing):
        return invoke(thing.copy)
    if isinstance(thing, Closure | Text | Range):
        return thing
    if isinstance(thing, defaultdict):
        return taken_in(thing.copy())
    if not is_plain_instance(thing) and not is_derived_container(type(thing)):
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


def _refuse_long(thing: Any) -> None:
    if growing(thing):
        raise unsupported(f"a copy of a {type(thing).__name__} of run-time length")


def _deep_copy(thing: Any, done: dict[int, Any]) -> Any:
    def deep(value: Any) -> Any:
        return flow.cases(value, partial(_deep_copy, done=done))

    if isinstance(thing, tuple):
        return tuple.__new__(type(thing), list(map(deep, thing)))
    if isinstance(thing, Opaque | Proxy | Model) or special(thing, "__deepcopy__") or row_of(thing):
        raise unsupported(f"a deep copy of a {type_of(thing).__name__}")
    if (long := growing(thing)) and any(
        isinstance(x, Reference | Parked | Listed) and x.kind is not str
        for x in nested_forms(long.shelf.form)
    ):
        raise unsupported("a deep copy of a list of run-time length that holds objects")
    if isinstance(thing, Marker):
        return thing
    if id(thing) not in done:
        twin = done[id(thing)] = _copy(thing)
        if isinstance(thing, list | dict) and not long:
            for key, item in enumerate(thing) if isinstance(thing, list) else thing.items():
                set_own_item(twin, key, deep(item))
        for name in own_names(thing) if is_plain_instance(thing) else ():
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
