"""Making dicts and sets, and calling the methods of Python's containers.

A container is Python's own for as long as its keys are known. When one turns out to need keys
that are not, the next try makes a model in its place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from types import BuiltinFunctionType, MethodWrapperType
from typing import Any

from plaingrad.interface import Source
from plaingrad.library.registry import name_of, unsupported
from plaingrad.library.tracers import Array
from plaingrad.stage.control import flow
from plaingrad.stage.forms.lists import for_a_loop, start_growing
from plaingrad.stage.forms.pools import new_list
from plaingrad.stage.models.mappings import filled, pairs_of
from plaingrad.stage.models.sets import Members
from plaingrad.stage.objects.attributes import get_attribute, ordinary_attribute, store_attribute
from plaingrad.stage.objects.messages import STRING_METHODS, text
from plaingrad.stage.objects.truth import as_bool
from plaingrad.stage.operations import gathering
from plaingrad.stage.operations.operators import holds_key
from plaingrad.stage.operations.subscripts import look_up, own_item, set_item, set_own_item
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import birth_site
from plaingrad.stage.state.slots import DICTS, KEPT, Contents, Key, Snapshot
from plaingrad.stage.values.choices import Choice
from plaingrad.stage.values.instances import Model, is_plain_instance
from plaingrad.stage.values.keys import is_known_key, require_known_key
from plaingrad.stage.values.modelling import MODELS, Native, invoke, single
from plaingrad.stage.values.natives import adopt, call_native, is_plain
from plaingrad.stage.values.references import growing

READ_ONLY_METHODS = {
    *("copy", "count", "get", "index", "items", "keys", "values", "union", "intersection"),
    *("difference", "symmetric_difference", "issubset", "issuperset", "isdisjoint"),
}
ITERATING_METHODS = {
    *("update", "union", "intersection", "difference", "symmetric_difference", "issubset"),
    *("issuperset", "isdisjoint", "difference_update", "intersection_update"),
}


def _model_of(made: Any) -> Any:
    made_site = birth_site("model")
    if isinstance(made, set):
        return invoke(Members, for_a_loop(new_list(list(made), made_site)), len(made) > 1)
    return invoke(
        filled,
        type(made),
        getattr(made, "default_factory", None),
        for_a_loop(new_list(list(made.items()), made_site)),
    )


def taken_in(made: Any, detail: Hashable = None) -> Any:
    """A list, dict or set that has just been made, or its run-time form if a lesson says so."""
    if isinstance(made, list):
        return new_list(made, detail and birth_site(detail))
    site = type(made), birth_site(detail)
    heap().made_at(made, frozenset([site]))
    return _model_of(made) if site in staging().lessons.general else made


def generalised(mirror: Any, source: Source) -> Any:
    """`taken_in` for the caller's containers. The mirror then only leads to what took its place."""
    site, lessons = (type(mirror), source), staging().lessons
    if site not in lessons.general:
        return mirror

    def replace() -> Any:
        if isinstance(mirror, list):
            long = growing(new_list(list(mirror), source))
            heap().set(Contents(mirror), Snapshot([long]))
            return mirror
        model = _model_of(mirror)
        if isinstance(mirror, set):
            raise unsupported("a change by run-time values to a set of the caller's")
        heap().set(Contents(mirror), Snapshot([(Key(KEPT), model)]))
        return model

    return single(site, replace)


def make_dict(kind: type, source: Any = (), /, **named: Any) -> Any:
    pairs = [*named.items()]
    if type(source) not in (*DICTS, defaultdict):
        source = gathering.gather(invoke(pairs_of, source), is_known=True)
        if growing(source) or not all(is_known_key(gathering.to_list(x, 2)[0]) for x in source):
            table = invoke(filled, kind, None, for_a_loop(source))
            invoke(get_attribute(table, "update"), tuple(pairs))
            return table
        source = [tuple(gathering.to_list(pair, 2)) for pair in source]
    return call_native(kind, [source], named)


def known_mapping(thing: Any) -> dict[Any, Any]:
    found = thing if isinstance(thing, dict) else invoke(dict, thing)
    if not isinstance(found, dict):
        raise unsupported("a dict whose keys are known only at run time, for its names")
    return found


def make_default_dict(factory: Any = None, /, *source: Any, **named: Any) -> Any:
    table = taken_in(defaultdict(factory))
    invoke(get_attribute(table, "update"), *source, **named)
    return table


def make_set(source: Any = (), /) -> Any:
    if isinstance(source, set | frozenset | dict):
        return call_native(set, [source], {})
    items = (
        source if isinstance(source, Members | Array) else gathering.gather(source, is_known=True)
    )
    is_general = (set, birth_site()) in staging().lessons.general
    if is_general or items is source or growing(items) or not all(map(is_known_key, items)):
        return invoke(Members, for_a_loop(items) if isinstance(items, list) else items)
    return call_native(set, [items], {})


def is_container_method(function: Any) -> bool:
    is_builtin = isinstance(function, BuiltinFunctionType | MethodWrapperType)
    return is_builtin and (
        isinstance(function.__self__, list | dict | set | tuple | str | BaseException)
        or is_plain_instance(function.__self__)
    )


def call_method(method: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    owner, name = method.__self__, method.__name__
    if name in ("__setattr__", "__getattribute__"):
        return (store_attribute if name == "__setattr__" else ordinary_attribute)(owner, *args)
    if isinstance(owner, str):
        return _string_method(method, args, kwargs)
    if isinstance(owner, list | tuple):
        return _sequence_method(method, args, kwargs)
    if isinstance(owner, dict | set):
        return _keyed_method(method, args, kwargs)
    if name != "__init__":
        raise unsupported(f"a call of {name_of(method)}")
    return None if isinstance(owner, BaseException) else call_native(method, args, kwargs)


def _string_method(method: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if method.__name__ == "join":
        return text(method, gathering.gather(args[0], is_known=True))
    if method.__name__ == "format" or not is_plain([x for x in args if type(x) is not Choice]):
        if method.__name__ not in STRING_METHODS | {"format_map"}:
            raise unsupported(f"{name_of(method)} of a run-time value")
        return text(method, *args, **kwargs)
    return flow.spread(args, lambda *known: call_native(method, known, kwargs))


def _sequence_method(method: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    items, name, long = method.__self__, method.__name__, growing(method.__self__)
    if name == "append":
        return gathering.append(items, *args)
    if name == "__init__" and isinstance(items, list) and list.__len__(items):
        _sequence_method(list.clear.__get__(items), (), {})
    if name in ("extend", "__init__"):
        return gathering.extend(items, *args) if args else None
    if name == "sort":
        return set_item(items, slice(None), invoke(sorted, items, **kwargs))
    if name in ("__getitem__", "__setitem__"):
        return (own_item if name == "__getitem__" else set_own_item)(items, *args)
    if long and name in ("pop", "copy", "clear"):
        if name != "pop":
            return long.clear() if name == "clear" else own_item(items, slice(None))
        if not args or (type(args[0]) is int and args[0] in (0, -1)):
            return long.pop(is_first=list(args) == [0])
    compares = name in ("index", "count", "remove") and not is_plain((tuple(items), args))
    is_placed_late = name in ("insert", "pop") and not is_plain(args[:1])
    if long or compares or is_placed_late:
        if not (model := MODELS.get((list, name))):
            raise unsupported(f"list.{name} of a list whose length is known only at run time")
        if is_placed_late and not long:
            start_growing(items)
        return invoke(model, items, *args, **kwargs)
    if isinstance(items, list) and name not in READ_ONLY_METHODS:
        heap().before_change(Contents(items))
    return call_native(method, args, kwargs)


def _keyed_method(method: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    owner, name = method.__self__, method.__name__
    if name in ("get", "__getitem__"):
        if name == "__getitem__":
            return own_item(owner, *args)
        return look_up(owner, args[0], partial(dict.get, owner), lambda key: [*args, None][1])
    if name == "__contains__":
        return as_bool(holds_key(owner, *args))
    if args and type(args[0]) is Choice:
        return flow.among(args[0], lambda x: _keyed_method(method, [x, *args[1:]], kwargs))
    keys = list(args[:1])
    if isinstance(owner, dict) and name in ("update", "__init__"):
        args = [make_dict(dict, x) for x in args]
        keys = [x for x in args if isinstance(x, Model)]
    elif name in ITERATING_METHODS:
        args = [
            x if isinstance(x, set | frozenset | dict | Model) else gathering.gather(x, True)
            for x in args
        ]
        keys = [key for x in args for key in ([x] if isinstance(x, Model) or growing(x) else x)]
    for key in keys if name != "popitem" else ():
        require_known_key(owner, key)
    if name not in READ_ONLY_METHODS:
        heap().before_change(Contents(owner))
    return call_native(method, args, kwargs)


# `adopt` lies below the models that this may need.
MODELS[adopt] = Native(taken_in)
