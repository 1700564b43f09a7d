"""The built-in functions that look at objects, classes and variables."""

from __future__ import annotations

import ast
import copy
import dataclasses
import inspect
import os
from collections import defaultdict
from functools import lru_cache, partial
from types import FunctionType, GeneratorType, MethodType
from typing import Any

from plaingrad.interface import MISSING, constant
from plaingrad.library import values
from plaingrad.library.classes.labelled import Constant, derived
from plaingrad.library.registry import Proxy, unsupported
from plaingrad.library.tracers import Tracer, instances_have
from plaingrad.stage import flow, objects
from plaingrad.stage.attributes import (
    delete_attribute,
    get_attribute,
    if_set,
    own_attribute,
    own_names,
    put_attribute,
    set_attribute,
    special,
    usable,
)
from plaingrad.stage.choices import Optional, Unusable, force
from plaingrad.stage.constants import Opaque
from plaingrad.stage.containers import taken_in
from plaingrad.stage.context import staging
from plaingrad.stage.frames import Closure, Generator, Nested, OneShot, Scope, Variable
from plaingrad.stage.functions import OutsideFunction
from plaingrad.stage.heap import END, UNBOUND, Contents, Marker, stored_attributes
from plaingrad.stage.instances import Model, is_derived_container, is_plain_instance
from plaingrad.stage.merging import nested_forms
from plaingrad.stage.modelling import Native, invoke, natively
from plaingrad.stage.models import functions as function_models
from plaingrad.stage.models import namespaces
from plaingrad.stage.natives import adopt, call_native
from plaingrad.stage.objects import as_bool, negated
from plaingrad.stage.parking import Parked
from plaingrad.stage.pools import new_instance
from plaingrad.stage.ranges import Range
from plaingrad.stage.references import Reference, growing, row_of
from plaingrad.stage.sequences import Cursor
from plaingrad.stage.shelves import Listed
from plaingrad.stage.subscripts import set_own_item
from plaingrad.stage.syntax import body_of
from plaingrad.stage.texts import Text


def type_of(thing: Any, /) -> Any:
    if isinstance(thing, Generator):
        return GeneratorType
    if isinstance(thing, OneShot):
        raise unsupported("the type of an iterator")
    if isinstance(thing, Opaque):
        return type(thing.thing)
    if isinstance(thing, Closure | Native):
        return FunctionType
    if isinstance(thing, Text | Model):
        return thing.python_type if not row_of(thing) else get_attribute(thing, "python_type")
    return range if isinstance(thing, Range) else values.python_type(thing)


def _is_instance(thing: Any, kinds: Any, /) -> Any:
    def test(one: Any) -> Any:
        kind = type(iter(())) if isinstance(one, Cursor) else type_of(one)
        return flow.among(kind, lambda x: issubclass(x, kinds))

    return flow.cases(thing, test)


def _is_callable(thing: Any, /) -> Any:
    return flow.cases(thing, lambda x: any("__call__" in vars(base) for base in type_of(x).__mro__))


def _get(thing: Any, name: Any, *default: Any) -> Any:
    def one(thing: Any, name: str) -> Any:
        if not default:
            return get_attribute(thing, name)
        if isinstance(thing, Closure):
            own = Variable(thing.attributes, name).get()
        else:
            own = own_attribute(thing, name) if is_plain_instance(thing) else None
        if type(own) is Optional and own.absent is UNBOUND and not hasattr(type(thing), name):
            return if_set(own, lambda value: usable(value, AttributeError), lambda: default[0])
        if special(thing, "__getattr__") or isinstance(getattr(type(thing), name, None), property):
            return invoke(function_models.attribute_or, thing, name, default[0])
        try:
            return get_attribute(thing, name)
        except AttributeError:
            return default[0]

    return flow.cases(thing, lambda x: flow.among(name, partial(one, x)))


def _has(thing: Any, name: Any) -> Any:
    def one(thing: Any, name: str) -> Any:
        if isinstance(thing, Model) and name.startswith("__"):
            return hasattr(thing.python_type, name)
        if isinstance(thing, Closure) and name.startswith("__") and name != "__wrapped__":
            return hasattr(one, name)
        if isinstance(thing, Constant):
            return derived(hasattr, thing, name)
        if isinstance(thing, Tracer):
            return instances_have(type_of(thing), name)
        if isinstance(thing, Proxy | Range | Text | Generator):
            return hasattr(type_of(thing), name)
        if isinstance(thing, OneShot):
            return hasattr(zip, name)
        own = own_attribute(thing, name) if is_plain_instance(thing) else UNBOUND
        if (
            own is not UNBOUND
            and not hasattr(type(thing), name)
            and not special(thing, "__getattr__")
        ):
            return if_set(own, lambda _: True, bool)
        return as_bool(negated(objects.identical(_get(thing, name, END), END)))

    return flow.cases(thing, lambda x: flow.among(name, partial(one, x)))


def _signature(function: Any, /) -> Any:
    """Only the parameters."""
    skipped = isinstance(function, MethodType)
    function = function.__func__ if skipped else force(function)
    while isinstance(function, Closure) and _has(function, "__wrapped__") is True:
        function = get_attribute(function, "__wrapped__")
    if not isinstance(function, Closure) or not isinstance(function, Nested | OutsideFunction):
        raise unsupported("the signature of anything but a function")
    parameters = list(function.signature.parameters.values())[skipped:]
    return invoke(function_models.Signature, tuple((x.name, x.default, x.kind) for x in parameters))


def _environment(name: str, default: Any = None) -> Any:
    source = constant(os.environ).then("attribute", "_data").then("key", os.environ.encodekey(name))
    staging().outside.mirror(source, vars(os.environ)["_data"].get(source.key, MISSING))
    return os.environ.get(name, default)


def _super(*args: Any) -> Any:
    frame = staging().frames[-1]
    first = [*frame.body.arguments.posonlyargs, *frame.body.arguments.args][0].arg
    return super(*map(force, args or [frame.variable(x).get() for x in ("__class__", first)]))


def _variables(is_global: bool) -> Any:
    frame = staging().frames[-1]
    if is_global:
        return invoke(namespaces.Globals, frame.function.global_variable("").owner)
    arguments = [x.arg for x in ast.walk(frame.body.arguments) if isinstance(x, ast.arg)]
    found = {x: frame.values[x] for x in [*arguments, *frame.values] if x[0] != "."}
    if any(
        type(x) is Unusable or getattr(x, "absent", None) is UNBOUND
        for x in found.values()
        if not isinstance(x, Tracer | Text)
    ):
        raise unsupported("locals(), where a variable is set only on some paths")
    return adopt({name: value for name, value in found.items() if value is not UNBOUND})


@lru_cache(maxsize=1024)
def _as_lambda(source: str, names: tuple[str, ...]) -> ast.Lambda:
    parameters = ast.arguments([], list(map(ast.arg, names)), None, [], [], None, [])
    return ast.Lambda(parameters, ast.parse(source.strip(), mode="eval").body)


class _Evaluated(Nested):
    """The text given to `eval`. With a dict for its globals, it sees none of its caller's."""

    is_alone = False

    def free_variable(self, name: str) -> Variable | None:
        return Variable(Scope(), name) if self.is_alone else super().free_variable(name)


def _evaluate(source: Any, *tables: Any) -> Any:
    is_alone = (
        bool(tables) and tables[0] is not None and not isinstance(tables[0], namespaces.Globals)
    )
    given = [x for x in tables if x is not None and not isinstance(x, namespaces.Globals)]
    variables = {k: x for table in given for k, x in known_mapping(table).items()}
    names = tuple(x for x in variables if x.isidentifier() and x != "__builtins__")
    if not isinstance(source, str):
        raise unsupported("eval of anything but a string that is known")
    function = _Evaluated(body_of(_as_lambda(source, names)), staging().frames[-1])
    function.is_alone, function.is_library = is_alone, True
    if tables and not is_alone:
        function.free_variable = lambda name: None  # type: ignore[method-assign]
    return function(*[variables[name] for name in names])


def known_mapping(thing: Any) -> dict[Any, Any]:
    found = thing if isinstance(thing, dict) else invoke(dict, thing)
    if not isinstance(found, dict):
        raise unsupported("a dict whose keys are known only at run time, for its names")
    return found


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
        type: lambda thing, /: flow.cases(thing, type_of),
        isinstance: _is_instance,
        callable: _is_callable,
        getattr: _get,
        hasattr: _has,
        setattr: lambda thing, name, value: flow.spread(
            [thing, name], partial(set_attribute, value=value)
        ),
        delattr: lambda *place: flow.spread(place, delete_attribute),
        super: _super,
        os.getenv: _environment,
        inspect.signature: _signature,
        locals: partial(_variables, False),
        globals: partial(_variables, True),
        eval: lambda *args: flow.spread(args, _evaluate),
        dataclasses.replace: lambda thing, /, **changes: flow.among(
            thing, partial(_replace, **changes)
        ),
        dataclasses.fields: lambda thing: dataclasses.fields(force(thing)),
        dataclasses.is_dataclass: lambda thing: flow.cases(thing, dataclasses.is_dataclass),
        copy.copy: lambda thing: flow.cases(thing, _copy),
        copy.deepcopy: lambda thing: flow.cases(thing, partial(_deep_copy, done={})),
    }
)
