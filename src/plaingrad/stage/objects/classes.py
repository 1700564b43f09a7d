"""Making the user's objects, and the classes that staged code defines."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
import types
from functools import partial
from typing import Any

from plaingrad.interface import constant
from plaingrad.library.registry import bind, unsupported
from plaingrad.stage.forms.pools import new_instance
from plaingrad.stage.objects.attributes import get_attribute, store_attribute
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import Closure, Frame, Nested
from plaingrad.stage.state.slots import UNBOUND
from plaingrad.stage.syntax.bodies import body_of
from plaingrad.stage.values.choices import force
from plaingrad.stage.values.instances import Model, is_derived_container, is_plain_class
from plaingrad.stage.values.modelling import MODELS, Native, invoke
from plaingrad.user_code import is_trusted


def instantiate(kind: type, args: Any, kwargs: dict[str, Any]) -> Any:
    outside = staging().outside
    if type(kind).__call__ is not type.__call__:
        raise unsupported(f"making a {kind.__name__}, which has its own metaclass")
    if make := own_maker(kind):
        instance = force(make(kind, *args, **kwargs))
        if not isinstance(instance, kind) or isinstance(instance, tuple):
            return instance
    else:
        instance = _blank(kind)
    initialise = outside.class_attribute(kind, "__init__")
    if isinstance(initialise, Closure):
        if issubclass(kind, Model):
            _require_accepted(initialise, (instance, *args), kwargs)
        initialise(instance, *args, **kwargs)
    elif dataclasses.is_dataclass(kind):
        initialise_dataclass(initialise, instance, *args, **kwargs)
    elif inspect.isfunction(initialise):
        raise unsupported(f"making a {kind.__name__}, whose __init__ has no source")
    elif not make or initialise is not object.__init__:
        invoke(initialise.__get__(instance), *args, **kwargs)
    return instance


def own_maker(kind: type) -> Closure | None:
    """The `__new__` that the user wrote."""
    found = getattr(staging().outside.class_attribute(kind, "__new__"), "__func__", None)
    return found if isinstance(found, Closure) else None


def _blank(kind: type) -> Any:
    if inspect.isabstract(kind):
        raise TypeError(f"Can't instantiate abstract class {kind.__name__}")
    if not is_plain_class(kind) and not is_derived_container(kind):
        raise unsupported(f"making a {kind.__name__}")
    return new_instance(kind)


def _require_accepted(function: Closure, args: Any, kwargs: dict[str, Any]) -> None:
    try:
        function.signature.bind(*args, **kwargs)
    except TypeError as error:
        raise unsupported(f"this call of {function.__qualname__}: {error}") from None


def initialise_dataclass(initialise: Any, instance: Any, /, *args: Any, **kwargs: Any) -> None:
    """What the `__init__` that `dataclass` wrote does."""
    given = bind(
        inspect.signature(initialise), initialise.__qualname__, (instance, *args), kwargs
    ).arguments
    kind = next(x for x in type(instance).__mro__ if vars(x).get("__init__") is initialise)
    stored, passed_on = dataclasses.fields(kind), []

    def part(field: Any, name: str) -> Any:
        source, found = constant(field).then("attribute", name), getattr(field, name)
        return found if heap().birth(kind) else staging().outside.mirror(source, found)

    for field in vars(kind)["__dataclass_fields__"].values():
        if field not in stored and field.name not in inspect.signature(initialise).parameters:
            continue
        if field.name in given:
            value = given[field.name]
        elif field.default is not dataclasses.MISSING:
            value = part(field, "default")
        elif field.default_factory is not dataclasses.MISSING:
            value = invoke(part(field, "default_factory"))
        else:
            continue
        if field in stored:
            store_attribute(instance, field.name, value)
        else:
            passed_on.append(value)
    if hasattr(kind, "__post_init__"):
        invoke(get_attribute(instance, "__post_init__"), *passed_on)


def define_class(node: ast.ClassDef, outer: Frame, bases: list[Any]) -> type:
    if node.keywords or any(
        isinstance(getattr(x, "__init_subclass__", None), types.MethodType)
        and not is_trusted(x.__module__)
        for x in bases
    ):
        raise unsupported("a class with a metaclass or __init_subclass__, inside a function")
    frame = Frame(Nested(body_of(node), outer), {})
    staging().run(frame)
    members = {name: x for name, x in frame.values.items() if name[0] != "." and x is not UNBOUND}
    annotated = [x for x in node.body if isinstance(x, ast.AnnAssign)]
    if any("Var" in ast.unparse(x.annotation) for x in annotated):
        raise unsupported("a ClassVar or InitVar of a class inside a function")
    members["__annotations__"] = {ast.unparse(x.target): object for x in annotated}
    members["__module__"] = "__main__"

    def fill(names: dict[str, Any]) -> None:
        for name, member in members.items():
            names[name] = member

    kind = types.new_class(node.name, tuple(bases), {}, fill)
    frame.values["__class__"] = heap().adopt(kind)
    return kind


def _on_own_class(decorate: Any) -> Native:
    def decorated(kind: Any = None, /, **options: Any) -> Any:
        if kind is None:
            return Native(partial(decorated, **options))
        if not heap().birth(kind):
            raise unsupported(f"{decorate.__name__} of a class from outside the function")
        if decorate is dataclasses.dataclass:
            kind.__doc__ = kind.__name__  # or else it would be made of the defaults
        return heap().adopt(decorate(kind, **options))

    return Native(decorated)


MODELS |= {x: _on_own_class(x) for x in (dataclasses.dataclass, functools.total_ordering)}
MODELS |= {x: Native(x) for x in (property, staticmethod, classmethod, dataclasses.field)}


MODELS[object.__new__] = Native(_blank)
