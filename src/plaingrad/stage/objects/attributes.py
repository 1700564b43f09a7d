"""Getting and setting attributes, with the user's properties and methods interpreted."""

from __future__ import annotations

import enum
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import Field
from functools import cached_property, partial
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.interface import MISSING, constant
from plaingrad.library import values
from plaingrad.library.extensions import load_extensions
from plaingrad.library.registry import PROXIES, one, unsupported
from plaingrad.library.tracers import Array, Tracer, member
from plaingrad.stage.control import flow
from plaingrad.stage.outside.caching import Cached
from plaingrad.stage.outside.functions import OutsideFunction
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import Closure, Variable
from plaingrad.stage.state.slots import (
    DEAD,
    UNBOUND,
    Attribute,
    attribute_names,
    is_slot_descriptor,
    stored_attributes,
)
from plaingrad.stage.values.choices import Optional, Unusable, force, narrowed
from plaingrad.stage.values.constants import Opaque, Stream
from plaingrad.stage.values.instances import (
    VALUES,
    Model,
    is_derived_container,
    is_plain_class,
    is_plain_instance,
    is_python_class,
)
from plaingrad.stage.values.modelling import MODELS, invoke
from plaingrad.stage.values.natives import adopt
from plaingrad.user_code import is_trusted

# What gives the attributes of the things that only the stager has, by their class.
MEMBERS: dict[type, Callable[[Any, str], Any]] = {}


def usable(value: Any, missing: Callable[[], Exception]) -> Any:
    """What reading a variable or attribute gives, or raises."""
    if type(value) is Optional and value.absent is UNBOUND:
        ops.check_that(value.present, ops.Failure(missing, "unbound"))
        value = value.value
    if value is UNBOUND:
        raise missing()
    if type(value) is Unusable:
        raise value.error
    if value is DEAD:
        raise unsupported("this use of a variable that an earlier branch or loop changed")
    return narrowed(value)


def special(thing: Any, name: str) -> Any:
    """The special method that the user's class defines, bound, or None."""
    if not is_python_class(type(thing)) or isinstance(thing, enum.Enum):
        return None
    found = staging().outside.class_attribute(type(thing), name)
    if (
        name in ("__getattr__", "__setattr__", "__delattr__")
        and getattr(found, "__objclass__", None) is dict
    ):
        return None if found.__name__ == name else partial(invoke, found.__get__(thing))
    return found.__get__(thing) if isinstance(found, Closure) else None


def own_attribute(thing: Any, name: str) -> Any:
    """What the object stores itself. It may be `UNBOUND`, or be so on some paths."""
    if row := heap().rows.get(id(thing)):
        return row.pool.get(row.number, name)
    staging().outside.load_attribute(thing, name)
    return Attribute(thing, name).get()


def put_attribute(thing: Any, name: str, value: Any) -> None:
    if row := heap().rows.get(id(thing)):
        row.pool.put(row.number, name, value)
    elif stored_attributes(thing) is thing:
        invoke(dict.__setitem__.__get__(thing), name, value)
    else:
        staging().outside.load_attribute(thing, name)
        heap().set(Attribute(thing, name), value)


def own_names(thing: Any) -> list[str]:
    if row := heap().rows.get(id(thing)):
        return list(row.pool.names)
    staging().outside.complete(thing)
    return attribute_names(thing)


def if_set(value: Any, then: Callable[[Any], Any], otherwise: Callable[[], Any]) -> Any:
    if type(value) is Optional and value.absent is UNBOUND:
        return flow.choose(value.present, partial(then, value.value), otherwise)
    return otherwise() if value is UNBOUND else then(value)


def _bind(found: Any, instance: Any, kind: type) -> Any:
    if isinstance(found, Opaque):
        found.refuse()
    if instance is not None and (getter := special(found, "__get__")):
        return getter(instance, kind)
    return found.__get__(instance, kind) if hasattr(type(found), "__get__") else found


def get_attribute(thing: Any, name: str) -> Any:
    outside, kind = staging().outside, type(thing)
    if isinstance(thing, Tracer):
        return thing.python_type if name == "__class__" else member(thing, name)
    if isinstance(thing, Opaque):
        if thing.thing is os.environ and name == "get":
            return os.getenv
        thing.refuse()
    if isinstance(thing, ModuleType):
        return _from_module(thing, name)
    if isinstance(thing, super):
        return _from_base(thing, name)
    for base in [base for base in kind.__mro__ if base in MEMBERS]:
        return MEMBERS[base](thing, name)
    if isinstance(thing, type) and is_python_class(thing) and not issubclass(thing, enum.Enum):
        found = outside.class_attribute(thing, name)
        if found is UNBOUND and not name.startswith("_"):
            found = outside.class_attribute(kind, name)
            return getattr(thing, name) if found is UNBOUND else _bind(found, thing, kind)
        return getattr(thing, name) if found is UNBOUND else _bind(found, None, thing)
    if isinstance(thing, MethodType) and isinstance(thing.__func__, Closure):
        return (
            getattr(thing, name)
            if name in ("__self__", "__func__")
            else get_attribute(thing.__func__, name)
        )
    if isinstance(thing, enum.Enum):
        if isinstance(inspect.getattr_static(kind, name, None), property | FunctionType):
            return _bind(outside.class_attribute(kind, name), thing, kind)
        return outside.mirror(constant(thing).then("attribute", name), getattr(thing, name))
    is_users = is_python_class(kind) and not isinstance(thing, (np.finfo, np.iinfo, Field, *VALUES))
    if not is_users and kind is not SimpleNamespace:
        return adopt(getattr(thing, name))
    if special(thing, "__getattribute__"):
        raise unsupported(f"{kind.__name__}.{name}, which is not an ordinary attribute")
    return ordinary_attribute(thing, name, special(thing, "__getattr__"))


def ordinary_attribute(thing: Any, name: str, fallback: Any = None) -> Any:
    """`object.__getattribute__`."""
    kind = type(thing)

    def missing() -> Exception:
        return AttributeError(f"'{kind.__name__}' object has no attribute '{name}'")

    def from_class() -> Any:
        if isinstance(shared, cached_property):
            put_attribute(thing, name, found := shared.func(thing))
            return found
        if shared is not UNBOUND and not is_slot_descriptor(shared):
            return _bind(usable(shared, missing), thing, kind)
        if fallback:
            return fallback(name)
        if isinstance(thing, Model) and hasattr(getattr(thing, "python_type", None), name):
            raise unsupported(f"{thing.python_type.__name__}.{name}")
        raise missing()

    if name == "__dict__":
        return thing if stored_attributes(thing) is thing else invoke(MODELS[vars], thing)
    if name == "__class__" and isinstance(thing, Model):
        return thing.python_type
    shared = staging().outside.class_attribute(kind, name)
    if hasattr(type(shared), "__set__") and not is_slot_descriptor(shared):
        return from_class()
    own = own_attribute(thing, name)
    if own is not UNBOUND and not fallback and (shared is UNBOUND or is_slot_descriptor(shared)):
        return usable(own, missing)
    return if_set(own, lambda value: usable(value, missing), from_class)


def _from_function(function: Closure, name: str) -> Any:
    def missing() -> Exception:
        return AttributeError(f"'function' object has no attribute '{name}'")

    found = Variable(function.attributes, name).get()
    if found is UNBOUND and name in ("__name__", "__qualname__"):
        if isinstance(function, OutsideFunction):
            function.part(name)  # Closures of one piece of code may have different names.
        return getattr(function, name)
    if found is UNBOUND and name == "__code__" and isinstance(function, OutsideFunction):
        return function.function.__code__
    if found is UNBOUND and (hasattr(FunctionType, name) or isinstance(function, Cached)):
        raise unsupported(f"the attribute `{name}` of a function")
    return usable(found, missing)


MEMBERS[Closure] = _from_function


def _from_module(module: ModuleType, name: str) -> Any:
    outside = staging().outside
    if not is_trusted(module.__name__):
        found = Variable(outside.namespace(vars(module)), name).get()
        return usable(
            found, lambda: AttributeError(f"module '{module.__name__}' has no attribute '{name}'")
        )
    if module is sys and name in Stream.NAMES:
        return Stream(name)
    found = getattr(module, name)
    load_extensions()
    is_constant = callable(found) or isinstance(found, ModuleType | float) or found is None
    source, stored = constant(vars(module)).then("key", name), vars(module).get(name, MISSING)
    if not is_constant or type(found) in PROXIES:
        return outside.mirror(source, stored)
    if not staging().frames or not staging().frames[-1].function.is_library:
        outside.guard("is", source, stored)  # It may be patched, as tests do to `time.time`.
    return found


def _from_base(proxy: Any, name: str) -> Any:
    bases = proxy.__self_class__.__mro__
    for base in bases[bases.index(proxy.__thisclass__) + 1 :]:
        if name in vars(base):
            instance = None if proxy.__self__ is proxy.__self_class__ else proxy.__self__
            found = staging().outside.class_attribute(base, name)
            return _bind(found, instance, proxy.__self_class__)
    raise AttributeError(f"'super' object has no attribute '{name}'")


def set_attribute(thing: Any, name: str, value: Any) -> None:
    if isinstance(thing, Array) and name in ("real", "imag", "flat"):
        member(thing, name)[...] = force(value)
    elif isinstance(thing, ModuleType) and not is_trusted(thing.__name__):
        heap().set(Variable(staging().outside.namespace(vars(thing)), name), value)
    elif isinstance(thing, Closure):
        heap().set(Variable(thing.attributes, name), value)
    elif isinstance(thing, type) and is_plain_class(thing):
        heap().set(staging().outside.class_slot(thing, name), value)
    elif setter := special(thing, "__setattr__"):
        setter(name, value)
    elif getattr(getattr(type(thing), "__dataclass_params__", None), "frozen", False):
        setattr(thing, name, value)
    else:
        store_attribute(thing, name, value)


def store_attribute(thing: Any, name: str, value: Any) -> None:
    """`object.__setattr__`."""
    if name == "__dict__":
        if value is not thing or own_names(thing):
            raise unsupported("giving an object another __dict__")
        object.__setattr__(thing, name, value)
        return
    is_ordinary = is_derived_container(type(thing)) or isinstance(thing, BaseException)
    if not is_plain_instance(thing) and not is_ordinary:
        raise unsupported(
            f"setting the attribute `{name}` of a {values.python_type(thing).__name__}"
        )
    shared = staging().outside.class_attribute(type(thing), name)
    if isinstance(shared, property):
        shared.__set__(thing, value)
    elif setter := special(shared, "__set__"):
        setter(thing, value)
    else:
        put_attribute(thing, name, value)


def delete_attribute(thing: Any, name: str) -> None:
    if method := special(thing, "__delattr__"):
        method(name)
    elif not is_plain_instance(thing) or isinstance(getattr(type(thing), name, None), property):
        raise unsupported(f"`del` of this attribute of {one(values.python_type(thing))}")
    else:
        usable(own_attribute(thing, name), lambda: AttributeError(name))
        put_attribute(thing, name, UNBOUND)
