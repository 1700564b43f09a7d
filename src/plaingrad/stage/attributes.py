"""Getting and setting attributes, with the user's properties and methods interpreted."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable
from functools import cached_property
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.interface import MISSING, constant
from plaingrad.library import values
from plaingrad.library.registry import PROXIES, load_extensions, unsupported
from plaingrad.library.tracers import Array, Tracer, member
from plaingrad.stage import flow
from plaingrad.stage.choices import Optional, force
from plaingrad.stage.constants import Opaque
from plaingrad.stage.context import heap, staging
from plaingrad.stage.frames import Closure, OneShot, Variable
from plaingrad.stage.heap import DEAD, UNBOUND, Attribute, is_slot_descriptor
from plaingrad.stage.instances import is_plain_instance, is_python_class, is_trusted
from plaingrad.stage.natives import adopt


def usable(value: Any, missing: Callable[[], Exception]) -> Any:
    """What reading a variable or attribute gives, or raises."""
    if type(value) is Optional and value.absent is UNBOUND:
        ops.check_that(value.present, ops.Failure(missing, "unbound"))
        return value.value
    if value is UNBOUND:
        raise missing()
    if type(value) is flow.Unusable:
        raise value.error
    if value is DEAD:
        raise unsupported("this use of a variable that an earlier branch or loop changed")
    return value


def special(thing: Any, name: str) -> Any:
    """The special method that the user's class defines, bound, or None."""
    if not is_python_class(type(thing)) or isinstance(thing, enum.Enum):
        return None
    found = staging().outside.class_attribute(type(thing), name)
    return found.__get__(thing) if isinstance(found, Closure) else None


def _bind(found: Any, instance: Any, kind: type) -> Any:
    if isinstance(found, Opaque):
        found.refuse()
    if instance is not None and (getter := special(found, "__get__")):
        return getter(instance, kind)
    return found.__get__(instance, kind) if hasattr(type(found), "__get__") else found


def get_attribute(thing: Any, name: str) -> Any:
    outside, kind = staging().outside, type(thing)

    def missing() -> Exception:
        return AttributeError(f"'{kind.__name__}' object has no attribute '{name}'")

    if isinstance(thing, Tracer):
        return thing.python_type if name == "__class__" else member(thing, name)
    if isinstance(thing, Opaque):
        thing.refuse()
    if isinstance(thing, ModuleType):
        return _from_module(thing, name)
    if isinstance(thing, super):
        return _from_base(thing, name)
    if isinstance(thing, type) and is_python_class(thing) and not issubclass(thing, enum.Enum):
        found = outside.class_attribute(thing, name)
        return getattr(thing, name) if found is UNBOUND else _bind(found, None, thing)
    if isinstance(thing, Closure | OneShot) and name not in ("__name__", "__qualname__"):
        raise unsupported(f"the attribute `{name}` of a function or an iterator")
    if isinstance(thing, enum.Enum):
        if isinstance(inspect.getattr_static(kind, name, None), property | FunctionType):
            return _bind(outside.class_attribute(kind, name), thing, kind)
        return outside.mirror(constant(thing).then("attribute", name), getattr(thing, name))
    is_users = is_python_class(kind) and not isinstance(thing, np.finfo | np.iinfo)
    if not is_users and kind is not SimpleNamespace:
        return adopt(getattr(thing, name))
    if name == "__dict__" and is_plain_instance(thing):
        outside.complete(thing)
        attributes = dict(vars(thing))
        heap().freeze(attributes)  # It is a copy, so a change to it would be lost.
        return attributes
    if name == "__dict__" or special(thing, "__getattribute__"):
        raise unsupported(f"{kind.__name__}.{name}, which is not an ordinary attribute")
    shared = outside.class_attribute(kind, name)
    if is_slot_descriptor(shared) or not hasattr(type(shared), "__set__"):
        outside.load_attribute(thing, name)
        own = Attribute(thing, name).get()
        if type(own) is Optional and own.absent is UNBOUND and shared is not UNBOUND:
            raise unsupported(
                f"`{name}`, which is the object's on one path and its class's on another"
            )
        if own is not UNBOUND or is_slot_descriptor(shared):
            return usable(own, missing)
    if isinstance(shared, cached_property):
        store_attribute(thing, name, shared.func(thing))
        return Attribute(thing, name).get()
    if shared is not UNBOUND:
        return _bind(shared, thing, kind)
    if fallback := special(thing, "__getattr__"):
        return fallback(name)
    raise missing()


def _from_module(module: ModuleType, name: str) -> Any:
    outside = staging().outside
    if not is_trusted(module.__name__):
        found = Variable(outside.namespace(vars(module)), name).get()
        return usable(
            found, lambda: AttributeError(f"module '{module.__name__}' has no attribute '{name}'")
        )
    found = getattr(module, name)
    load_extensions()
    is_constant = callable(found) or isinstance(found, ModuleType | float) or found is None
    if is_constant and type(found) not in PROXIES:
        return found
    return outside.mirror(constant(vars(module)).then("key", name), vars(module).get(name, MISSING))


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
    elif setter := special(thing, "__setattr__"):
        setter(name, value)
    elif getattr(getattr(type(thing), "__dataclass_params__", None), "frozen", False):
        setattr(thing, name, value)
    else:
        store_attribute(thing, name, value)


def store_attribute(thing: Any, name: str, value: Any) -> None:
    """`object.__setattr__`."""
    if not is_plain_instance(thing):
        raise unsupported(
            f"setting the attribute `{name}` of a {values.python_type(thing).__name__}"
        )
    shared = staging().outside.class_attribute(type(thing), name)
    if isinstance(shared, property):
        shared.__set__(thing, value)
    elif setter := special(shared, "__set__"):
        setter(thing, value)
    else:
        staging().outside.load_attribute(thing, name)
        heap().set(Attribute(thing, name), value)
