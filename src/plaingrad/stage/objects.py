"""Attributes, operators and subscripts: Python's protocols, with the user's methods interpreted."""

from __future__ import annotations

import enum
import inspect
import operator
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.interface import MISSING, constant
from plaingrad.ir import Value
from plaingrad.library import values
from plaingrad.library.indexing import wrap_index
from plaingrad.library.operators import IN_PLACE
from plaingrad.library.registry import FUNCTIONS, PROXIES, Proxy, load_extensions, unsupported
from plaingrad.library.tracers import Array, Scalar, Tracer, member
from plaingrad.stage import flow
from plaingrad.stage.context import heap, staging
from plaingrad.stage.forms import Choice, Optional, force, present
from plaingrad.stage.frames import Closure, OneShot, Variable
from plaingrad.stage.heap import DEAD, UNBOUND, Attribute, Contents, is_slot_descriptor
from plaingrad.stage.instances import is_plain_instance, is_python_class, is_trusted
from plaingrad.stage.lists import growing
from plaingrad.stage.messages import Text, pending_error, raise_at_run_time, text
from plaingrad.stage.natives import adopt, call_native, is_plain
from plaingrad.stage.outside import Opaque

MOST_ALTERNATIVES = 32
REFLECTIONS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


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


def truth(thing: Any) -> Value | bool:
    if type(thing) is Choice:
        return truth(flow.among(thing, lambda option: as_bool(truth(option))))
    if type(thing) is Optional:
        found = flow.choose(
            thing.present, lambda: as_bool(truth(thing.value)), lambda: bool(thing.absent)
        )
        return truth(found)
    if long := growing(thing):
        return truth(long.length > 0)
    if isinstance(thing, Tracer):
        flag = values.truth(thing)
        return bool(flag.data) if isinstance(flag, ir.Const) else flag
    if method := special(thing, "__bool__") or special(thing, "__len__"):
        return truth(method())
    return bool(thing)


def as_bool(flag: Value | bool) -> Any:
    return flag if isinstance(flag, bool) else values.scalar(flag, weak=True)


def negated(flag: Value | bool) -> Value | bool:
    return not flag if isinstance(flag, bool) else ~flag


def identical(a: Any, b: Any) -> Value | bool:
    if type(a) is Choice or type(b) is Choice:
        choice, other = (a, b) if type(a) is Choice else (b, a)
        return truth(flow.among(choice, lambda option: as_bool(identical(option, other))))
    if type(b) is Optional:
        a, b = b, a
    if type(a) is Optional:
        if b is a.absent:
            return ~a.present
        return identical(present(a), present(b)) if b is not None else identical(a.value, b)
    if a is b:
        return True
    for one, other in (a, b), (b, a):
        if isinstance(one, Scalar) and isinstance(other, bool) and one.python_type is bool:
            return one.value if other else ~one.value
        if isinstance(one, Tracer) and values.python_type(other) is one.python_type:
            raise unsupported("`is` between arrays or numbers")
    outside = staging().outside
    if id(a) in outside.origins and id(b) in outside.origins:
        first, second = outside.origins[id(a)], outside.origins[id(b)]
        is_same = first.original is second.original
        outside.guard("same" if is_same else "other", first.source, second.source)
        return is_same
    if type(a) is type(b) and (heap().is_frozen(a) or heap().is_frozen(b)):
        raise unsupported("`is` between objects that a branch or loop chose at run time")
    return False


def operate(function: Any, *operands: Any) -> Any:
    """Apply a function of the `operator` module."""
    name, first, last = function.__name__.rstrip("_"), operands[0], operands[-1]
    if method := special(first, f"__{name}__"):
        found = method(*operands[1:])
        if found is not NotImplemented:
            return found
    if function in IN_PLACE:
        if isinstance(first, list | dict | set):
            heap().before_change(Contents(first))
            return call_native(function, operands, {})
        if not isinstance(first, Array | Proxy):
            return operate(IN_PLACE[function], *operands)
    if len(operands) == 2 and (method := special(last, f"__{REFLECTIONS.get(name, f'r{name}')}__")):
        if isinstance(first, Array):
            raise unsupported(f"arithmetic between an array and a {type(last).__name__}")
        found = method(first)
        if found is not NotImplemented:
            return found
    if name in ("add", "mod") and isinstance(first, str | Text):
        return text(function, *operands)
    for opaque in [x for x in operands if isinstance(x, Opaque)]:
        opaque.refuse()
    if any(isinstance(x, Proxy) for x in operands):
        return call_native(function, operands, {})
    if name in ("eq", "ne") and type(first) is type(last) and isinstance(first, tuple | list):
        if growing(first) or growing(last):
            raise unsupported("a comparison of lists whose length is known only at run time")
        same = len(first) == len(last) and _all_equal(list(zip(first, last, strict=True)))
        return as_bool(same if name == "eq" else negated(same))
    if any(isinstance(x, Tracer) for x in operands) or _meets_sequence(operands):
        return _operate_on_tracers(function, name, operands)
    return call_native(function, operands, {})


def _meets_sequence(operands: tuple[Any, ...]) -> bool:
    return any(isinstance(x, np.generic) for x in operands) and not is_plain(operands)


def _operate_on_tracers(function: Any, name: str, operands: tuple[Any, ...]) -> Any:
    found = FUNCTIONS[function](*operands)
    if found is not NotImplemented:
        return found
    if any(
        isinstance(x, str | Text) or is_python_class(type(x)) for x in operands
    ) and name not in ("eq", "ne"):
        raise unsupported("this operation between a run-time value and text or a foreign object")
    if name in ("eq", "ne") and not any(isinstance(x, Array) for x in operands):
        return name == "ne"
    kinds = " and ".join(f"'{values.python_type(x).__name__}'" for x in operands)
    if name in ("eq", "ne"):
        raise unsupported(f"a comparison of {kinds}")
    raise TypeError(f"unsupported operand type(s) for {name}: {kinds}")


def _equal(a: Any, b: Any) -> Value | bool:
    return a is b or truth(operate(operator.eq, force(a), force(b)))


def _all_equal(pairs: list[tuple[Any, Any]]) -> Value | bool:
    found: Value | bool = True
    for a, b in pairs:
        found = truth(flow.choose(found, partial(lambda x, y: as_bool(_equal(x, y)), a, b), bool))
    return found


def contains(container: Any, item: Any) -> Value | bool:
    if method := special(container, "__contains__"):
        return truth(method(item))
    if long := growing(container):
        container = long.as_array()
    if isinstance(container, Array):
        return truth((container == item).any())
    if isinstance(container, tuple | list) or (
        isinstance(container, set) and isinstance(item, Tracer)
    ):
        found: Value | bool = False
        for other in container:
            test = partial(lambda x: as_bool(_equal(x, item)), other)
            found = truth(flow.choose(found, lambda: True, test))
        return found
    return bool(call_native(operator.contains, (container, item), {}))


def get_item(container: Any, key: Any) -> Any:
    if type(key) is Choice:
        return flow.among(key, partial(get_item, container))
    if isinstance(container, Tracer):
        return container[key]
    if long := growing(container):
        return long.part(key) if isinstance(key, slice) else long.get(long.index(key))
    if method := special(container, "__getitem__"):
        return method(key)
    if isinstance(container, list | tuple) and isinstance(key, Tracer):
        return pick(container, values.as_index(key))
    if isinstance(container, dict):
        return look_up(container, key, container.__getitem__, partial(_missing_item, container))
    if isinstance(container, list | tuple) and type(key) is int:
        return container[key]
    return call_native(operator.getitem, (container, key), {})


def look_up(
    table: dict[Any, Any], key: Any, found: Callable[[Any], Any], missing: Callable[[Any], Any]
) -> Any:
    """A key that is known only at run time is compared with each of the table's in turn."""

    def search(keys: list[Any]) -> Any:
        if not keys:
            return missing(key)
        return flow.choose(_equal(keys[0], key), partial(found, keys[0]), partial(search, keys[1:]))

    def known(key: Any) -> Any:
        return found(key) if call_native(operator.contains, (table, key), {}) else missing(key)

    if isinstance(key, Scalar) and len(table) <= MOST_ALTERNATIVES:
        return search(list(table))
    return flow.among(key, known)


def _missing_item(table: dict[Any, Any], key: Any) -> Any:
    if not isinstance(table, defaultdict) or table.default_factory is None:
        raise_at_run_time(pending_error(KeyError, key))
    factory = table.default_factory
    set_item(
        table, key, factory() if isinstance(factory, Closure) else call_native(factory, (), {})
    )
    return table[key]


def are_like_numbers(items: Any) -> bool:
    kinds = {values.python_type(item) for item in items}
    return len(kinds) == 1 and isinstance(items[0], values.NUMBERS)


def pick(items: Any, index: ir.Dim) -> Any:
    """An item of a list, by an index known only at run time."""
    at = ir.as_value(wrap_index(index, len(items), 0))
    if are_like_numbers(items) and (table := values.as_array(list(items))).dtype == values.dtype_of(
        items[0]
    ):
        return values.scalar(ops.read(table.region.element([at])), values.is_weak(items[0]))
    if len(items) > MOST_ALTERNATIVES or not items:
        raise unsupported("a run-time index into a long list", "Keep the items in an array.")
    return flow.among(Choice(at, tuple(items)), lambda item: item)


def set_item(container: Any, key: Any, value: Any) -> None:
    if type(key) is Choice:
        flow.among(key, lambda option: set_item(container, option, value))
    elif isinstance(container, Tracer):
        container[key] = force(value)
    elif long := growing(container):
        long.put(long.index(key), force(value))
    elif method := special(container, "__setitem__"):
        method(key, value)
    elif isinstance(container, list) and isinstance(key, Tracer):
        if len(container) > MOST_ALTERNATIVES:
            raise unsupported("a run-time index into a long list", "Keep the items in an array.")
        at = wrap_index(values.as_index(key), len(container), 0)
        for k in range(len(container)):
            flow.choose(ops.equal(at, k), partial(set_item, container, k, value))
    else:
        if isinstance(container, list | dict):
            heap().before_change(Contents(container))
        call_native(operator.setitem, (container, key, value), {})
