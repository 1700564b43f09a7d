"""The built-in functions that look at objects and classes."""

from __future__ import annotations

import dataclasses
import inspect
import os
from functools import partial
from types import FunctionType, GeneratorType, MethodType
from typing import Any

from plaingrad.interface import MISSING, constant
from plaingrad.library import values
from plaingrad.library.classes.labelled import Constant, derived
from plaingrad.library.registry import Proxy, unsupported
from plaingrad.library.tracers import Tracer, instances_have
from plaingrad.stage.control import flow
from plaingrad.stage.models import functions as function_models
from plaingrad.stage.objects.attributes import (
    delete_attribute,
    get_attribute,
    if_set,
    own_attribute,
    set_attribute,
    special,
    usable,
)
from plaingrad.stage.objects.truth import as_bool, identical, negated
from plaingrad.stage.operations.sequences import Cursor
from plaingrad.stage.outside.functions import OutsideFunction
from plaingrad.stage.state.context import staging
from plaingrad.stage.state.frames import Closure, Generator, Nested, OneShot, Variable
from plaingrad.stage.state.slots import END, UNBOUND
from plaingrad.stage.values.choices import Optional, force
from plaingrad.stage.values.constants import Opaque
from plaingrad.stage.values.instances import Model, is_plain_instance
from plaingrad.stage.values.modelling import Native, invoke, natively
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import row_of
from plaingrad.stage.values.texts import Text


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
            return hasattr(lambda: None, name)
        if isinstance(thing, Constant):
            return derived(hasattr, thing, name)
        if isinstance(thing, Tracer):
            return instances_have(type_of(thing), name)
        if isinstance(thing, Proxy | Range | Text | Generator):
            return hasattr(type_of(thing), name)
        if isinstance(thing, OneShot):
            return hasattr(zip, name)  # as any built-in iterator
        own = own_attribute(thing, name) if is_plain_instance(thing) else UNBOUND
        if (
            own is not UNBOUND
            and not hasattr(type(thing), name)
            and not special(thing, "__getattr__")
        ):
            return if_set(own, lambda _: True, bool)
        return as_bool(negated(identical(_get(thing, name, END), END)))

    return flow.cases(thing, lambda x: flow.among(name, partial(one, x)))


def _signature(function: Any, /) -> Any:
    """Only the parameters."""
    skipped = isinstance(function, MethodType)
    function = function.__func__ if skipped else force(function)
    while isinstance(function, Closure) and _has(function, "__wrapped__") is True:
        function = get_attribute(function, "__wrapped__")
    if not isinstance(function, Nested | OutsideFunction):
        raise unsupported("the signature of anything but a function")
    parameters = list(function.signature.parameters.values())[skipped:]
    return invoke(function_models.Signature, tuple((x.name, x.default, x.kind) for x in parameters))


def _environment(name: str, default: Any = None) -> Any:
    source = constant(os.environ).then("attribute", "_data").then("key", os.environ.encodekey(name))
    staging().outside.mirror(source, vars(os.environ)["_data"].get(source.key, MISSING))
    return os.environ.get(name, default)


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
        os.getenv: _environment,
        inspect.signature: _signature,
        dataclasses.fields: lambda thing: dataclasses.fields(force(thing)),
        dataclasses.is_dataclass: lambda thing: flow.cases(thing, dataclasses.is_dataclass),
    }
)
