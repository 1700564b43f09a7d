"""What a call becomes: replaced from the library, interpreted, made now, or refused."""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
import inspect
import itertools
import operator
import warnings
from collections import defaultdict
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, MethodType, MethodWrapperType
from typing import Any

from plaingrad import ops
from plaingrad.interface import constant
from plaingrad.library import creation, values
from plaingrad.library.operators import IN_PLACE, UFUNCS
from plaingrad.library.registry import (
    FUNCTIONS,
    Proxy,
    Replacement,
    name_of,
    replacement_for,
    unsupported,
)
from plaingrad.library.sorting import sorted_order
from plaingrad.library.tracers import Tracer
from plaingrad.stage import flow, iteration, messages, objects
from plaingrad.stage.context import heap, staging
from plaingrad.stage.forms import Choice, Optional, force
from plaingrad.stage.frames import Closure, Generator, OneShot
from plaingrad.stage.heap import DICTS, UNBOUND, Attribute, Contents, attribute_names
from plaingrad.stage.instances import blank, is_named_tuple, is_plain_class, is_plain_instance
from plaingrad.stage.iteration import Cursor, Range, items_of, to_list
from plaingrad.stage.lists import growing
from plaingrad.stage.natives import adopt, call_native, is_plain, is_pure
from plaingrad.stage.outside import Opaque

READ_ONLY_METHODS = {"copy", "count", "get", "index", "items", "keys", "values"}
ITERATING_METHODS = {"extend", "update", "join", "union", "intersection", "difference"}
FINITE_ITERTOOLS = (
    *(itertools.product, itertools.zip_longest),
    *(itertools.combinations, itertools.combinations_with_replacement, itertools.permutations),
)


def call(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if type(function) is Choice:
        return flow.among(function, lambda option: call(option, args, kwargs))
    if isinstance(function, Closure):
        return function(*args, **kwargs)
    if isinstance(function.__self__ if isinstance(function, MethodType) else function, Proxy):
        function = Replacement(name_of(function), function)
    if isinstance(function, MethodType) and (
        isinstance(function.__func__, Closure) or not replacement_for(function)
    ):
        return call(function.__func__, (function.__self__, *args), kwargs)
    if type(function) is functools.partial:
        return call(function.func, (*function.args, *args), function.keywords | kwargs)
    if isinstance(function, Opaque):
        raise unsupported(f"a call of {name_of(function.thing)}")
    if method := objects.special(function, "__call__"):
        return method(*args, **kwargs)
    if isinstance(function, type) and is_plain_class(function) and not replacement_for(function):
        return _instantiate(function, args, kwargs)
    if not callable(function) or isinstance(function, Tracer):
        raise TypeError(f"'{values.python_type(function).__name__}' object is not callable")
    if _is_container_method(function):
        return _call_container_method(function, args, kwargs)
    args, kwargs = [force(x) for x in args], {name: force(x) for name, x in kwargs.items()}
    if isinstance(function, Replacement):
        return _call_replacement(function, args, kwargs)
    if function in SPECIAL:
        return SPECIAL[function](*args, **kwargs)
    return _call_library(function, args, kwargs)


def _call_library(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, type) and issubclass(function, BaseException):
        return messages.pending_error(function, *args, **kwargs)
    replacement = replacement_for(function)
    if (
        is_plain((args, kwargs))
        and is_pure(function)
        and not (replacement and _makes_many(replacement))
    ):
        return call_native(function, args, kwargs)
    if replacement:
        return _call_replacement(replacement, args, kwargs)
    if _only_holds_its_arguments(function):
        return adopt(function(*args, **kwargs))
    if function in FINITE_ITERTOOLS:
        listed = [x if isinstance(x, int) else to_list(x) for x in args]
        found = list(itertools.islice(function(*listed, **kwargs), iteration.MOST_UNROLLED + 1))
        if len(found) <= iteration.MOST_UNROLLED:
            return Cursor(items_of(found))
    raise unsupported(
        f"a call of {name_of(function)}",
        "If its result does not depend on what is differentiated, compute it outside the "
        "function and pass it in.",
    )


def _with_arrays_for_long_lists(thing: Any) -> Any:
    if long := growing(thing):
        return long.as_array()
    is_nest = type(thing) in (list, tuple) and any(growing(x) for x in thing)
    return type(thing)(_with_arrays_for_long_lists(x) for x in thing) if is_nest else thing


def _call_replacement(replacement: Replacement, args: Any, kwargs: dict[str, Any]) -> Any:
    if not replacement.staged:
        args = list(map(_with_arrays_for_long_lists, args))
        return adopt(replacement(*args, **kwargs))
    replacement.require_supported(args, kwargs)
    return staging().outside.library_function(replacement.function)(*args, **kwargs)


def _makes_many(replacement: Replacement) -> bool:
    """Whether a few known arguments may ask for any number of elements."""
    function = getattr(replacement.function, "func", replacement.function)
    return inspect.getmodule(function) is creation or inspect.isgeneratorfunction(function)


def _only_holds_its_arguments(function: Any) -> bool:
    if isinstance(function, type):
        is_holder = function in (slice, functools.partial, operator.itemgetter)
        return is_holder or is_named_tuple(function) or issubclass(function, enum.Enum)
    return getattr(function, "__globals__", {}).get("__name__") == "collections"


def _is_container_method(function: Any) -> bool:
    is_builtin = isinstance(function, BuiltinFunctionType | MethodWrapperType)
    return is_builtin and (
        isinstance(function.__self__, list | dict | set | tuple | str)
        or is_plain_instance(function.__self__)
    )


def _call_container_method(method: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    owner, name = method.__self__, method.__name__
    if isinstance(owner, dict) and name == "get":
        return objects.look_up(owner, args[0], owner.__getitem__, lambda key: [*args, None][1])
    if is_plain_instance(owner):
        if name == "__setattr__":
            return objects.store_attribute(owner, *args)
        if name != "__init__":
            raise unsupported(f"a call of {name_of(method)}")
    if type(owner) is list and name in ("append", "extend"):
        return getattr(iteration, name)(owner, *args, **kwargs)
    if long := growing(owner):
        if name not in ("pop", "copy") or args:
            raise unsupported(f"list.{name} of a list whose length is known only at run time")
        return long.pop() if name == "pop" else long.part(slice(None))
    if name == "format":
        return messages.text(method, *args, **kwargs)
    if name == "sort":
        args, kwargs, method = [slice(None), _sorted(owner, **kwargs)], {}, owner.__setitem__
    if name in ITERATING_METHODS:
        args = [x if isinstance(x, dict) else to_list(x) for x in args]
    if isinstance(owner, list | dict | set) and name not in READ_ONLY_METHODS:
        heap().before_change(Contents(owner))
    return call_native(method, args, kwargs)


def _instantiate(kind: type, args: Any, kwargs: dict[str, Any]) -> Any:
    outside = staging().outside
    is_ordinary = isinstance(outside.class_attribute(kind, "__new__"), BuiltinFunctionType)
    if not is_ordinary or type(kind).__call__ is not type.__call__:
        raise unsupported(f"making a {kind.__name__}, which has its own __new__ or metaclass")
    instance = heap().adopt(blank(kind))
    initialise = outside.class_attribute(kind, "__init__")
    if isinstance(initialise, Closure):
        initialise(instance, *args, **kwargs)
    elif dataclasses.is_dataclass(kind):
        _initialise_dataclass(
            instance, inspect.signature(initialise).bind(instance, *args, **kwargs)
        )
    elif inspect.isfunction(initialise):
        raise unsupported(f"making a {kind.__name__}, whose __init__ has no source")
    else:
        initialise(instance, *args, **kwargs)
    return instance


def _initialise_dataclass(instance: Any, bound: inspect.BoundArguments) -> None:
    outside, given = staging().outside, bound.arguments
    fields = dataclasses.fields(instance)
    if set(list(bound.signature.parameters)[1:]) - {field.name for field in fields}:
        raise unsupported("a dataclass with an InitVar")
    for field in fields:
        if field.name in given:
            value = given[field.name]
        elif field.default is not dataclasses.MISSING:
            value = outside.mirror(constant(field).then("attribute", "default"), field.default)
        elif field.default_factory is not dataclasses.MISSING:
            source = constant(field).then("attribute", "default_factory")
            value = call(outside.mirror(source, field.default_factory), (), {})
        else:
            continue
        objects.store_attribute(instance, field.name, value)
    if finish := objects.special(instance, "__post_init__"):
        finish()


def _replace(instance: Any, /, **changes: Any) -> Any:
    names = [field.name for field in dataclasses.fields(instance) if field.init]
    kept = {name: objects.get_attribute(instance, name) for name in names if name not in changes}
    return _instantiate(type(instance), (), kept | changes)


def _as_dict(thing: Any) -> Any:
    if isinstance(thing, list | tuple | dict) and not is_plain(thing):
        raise unsupported("asdict of a dataclass that holds containers")
    if not dataclasses.is_dataclass(thing):
        return thing
    names = [field.name for field in dataclasses.fields(thing)]
    return heap().adopt(
        {name: _as_dict(force(objects.get_attribute(thing, name))) for name in names}
    )


def _copy(thing: Any) -> Any:
    if not is_plain_instance(thing):
        return thing if isinstance(thing, Closure) else call_native(copy.copy, [thing], {})
    if objects.special(thing, "__copy__"):
        return objects.special(thing, "__copy__")()
    staging().outside.complete(thing)
    twin = heap().adopt(blank(type(thing)))
    for name in attribute_names(thing):
        Attribute(twin, name).put(Attribute(thing, name).get())
    return twin


def _deep_copy(thing: Any, done: dict[int, Any]) -> Any:
    thing = force(thing)
    if isinstance(thing, tuple):
        return tuple.__new__(type(thing), [_deep_copy(item, done) for item in thing])
    if isinstance(thing, Opaque | Proxy) or objects.special(thing, "__deepcopy__"):
        raise unsupported(f"a deep copy of a {_type(thing).__name__}")
    if id(thing) not in done:
        twin = done[id(thing)] = _copy(thing)
        if isinstance(twin, list | dict):
            for key in range(len(twin)) if isinstance(twin, list) else twin:
                twin[key] = _deep_copy(twin[key], done)
        for name in attribute_names(twin) if is_plain_instance(twin) else ():
            Attribute(twin, name).put(_deep_copy(Attribute(twin, name).get(), done))
    return done[id(thing)]


def _range(*bounds: Any) -> Any:
    indices = [values.as_index(bound) for bound in bounds]
    if all(isinstance(index, int) for index in indices):
        return range(*indices)  # type: ignore[arg-type]
    start, stop, step = [0, indices[0], 1] if len(indices) == 1 else [*indices, 1][:3]
    return Range(start, stop, step)


def _length(thing: Any, /) -> Any:
    if isinstance(thing, Range):
        return values.integer(ops.maximum(thing.items.count, 0))
    if isinstance(thing, Opaque):
        thing.refuse()
    if long := growing(thing):
        return long.length
    method = objects.special(thing, "__len__")
    return (
        method() if method else FUNCTIONS[len](thing) if isinstance(thing, Tracer) else len(thing)
    )


def _type(thing: Any, /) -> type:
    if isinstance(thing, OneShot):
        raise unsupported("the type of an iterator")
    if isinstance(thing, Opaque):
        return type(thing.thing)
    if isinstance(thing, Closure):
        return FunctionType
    return range if isinstance(thing, Range) else values.python_type(thing)


def _get(thing: Any, name: str, *default: Any) -> Any:
    own = Attribute(thing, name).get() if is_plain_instance(thing) else None
    if default and type(own) is Optional and own.absent is UNBOUND:
        return flow.choose(
            own.present, lambda: objects.get_attribute(thing, name), lambda: default[0]
        )
    try:
        return objects.get_attribute(thing, name)
    except AttributeError:
        if not default:
            raise
        return default[0]


def _has(thing: Any, name: str) -> Any:
    if isinstance(thing, Tracer):
        return hasattr(thing.python_type, name)
    return objects.as_bool(objects.negated(objects.identical(_get(thing, name, ...), ...)))


def _super(*args: Any) -> Any:
    frame = staging().frames[-1]
    first = [*frame.body.arguments.posonlyargs, *frame.body.arguments.args][0].arg
    return super(*(args or [frame.variable(name).get() for name in ("__class__", first)]))


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if isinstance(iterable, Generator):
        return staging().outside.library_function(_count_items)(iterable, start)
    return iteration.counted(iterable, start)


def _default_dict(factory: Any = None, /) -> Any:
    if not isinstance(factory, Closure) and factory not in (None, int, float, complex, list, dict):
        raise unsupported(f"a defaultdict of {name_of(factory)}")
    return heap().adopt(defaultdict(factory))


def _next(iterator: Any, *default: Any) -> Any:
    if isinstance(iterator, Cursor):
        return iterator.advance(*default)
    return staging().outside.library_function(_first_item)(iterator, *default)


def _first_item(items: Any, *default: Any) -> Any:
    for item in items:
        return item
    if default:
        return default[0]
    raise StopIteration


def _count_items(items: Any, count: Any) -> Any:
    for item in items:
        yield count, item
        count += 1


def _collect(kind: Callable[..., Any]) -> Callable[..., Any]:
    def collect(source: Any = (), /, **options: Any) -> Any:
        keeps_form = kind in DICTS and isinstance(source, dict)
        return call_native(kind, [source if keeps_form else to_list(source)], options)

    return collect


def _sorted(items: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    listed = to_list(items)
    scores = listed if key is None else [call(key, [item], {}) for item in listed]
    if any(isinstance(x, Tracer) for s in scores for x in (s if isinstance(s, tuple) else [s])):
        order = [values.as_index(k) for k in sorted_order(scores, reverse)]
        return heap().adopt([objects.pick(listed, k) for k in order])
    order = call_native(
        sorted, [range(len(listed))], {"key": scores.__getitem__, "reverse": reverse}
    )
    return heap().adopt([listed[k] for k in order])


def _conversion(function: Any, name: str) -> Callable[..., Any]:
    def convert(*args: Any, **kwargs: Any) -> Any:
        method = objects.special(args[0], name) if args else None
        return method() if method else _call_library(function, list(args), kwargs)

    return convert


SPECIAL: dict[Any, Callable[..., Any]] = {
    **{function: functools.partial(objects.operate, function) for function in [*UFUNCS, *IN_PLACE]},
    **{kind: _collect(kind) for kind in (tuple, set, *DICTS)},
    **{function: functools.partial(messages.text, function) for function in (str, repr, format)},
    list: lambda items=(), /: iteration.gather(items),
    print: functools.partial(messages.say, print),
    warnings.warn: messages.warn,
    functools.wraps: lambda wrapped: Replacement("functools.wraps", lambda wrapper: wrapper),
    next: _next,
    vars: lambda thing: objects.get_attribute(thing, "__dict__"),
    defaultdict: _default_dict,
    dict.fromkeys: lambda keys, value=None: call_native(dict.fromkeys, [to_list(keys), value], {}),
    **{kind: _conversion(kind, f"__{kind.__name__}__") for kind in (float, int, complex)},
    abs: functools.partial(objects.operate, operator.abs),
    pow: lambda base, exp: objects.operate(operator.pow, base, exp),
    bool: lambda x=False: objects.as_bool(objects.truth(x)),
    operator.getitem: objects.get_item,
    operator.setitem: objects.set_item,
    range: _range,
    len: _length,
    zip: iteration.zipped,
    enumerate: _enumerate,
    reversed: iteration.backwards,
    iter: lambda x: x if isinstance(x, OneShot) else Cursor(items_of(x)),
    sorted: _sorted,
    type: _type,
    isinstance: lambda thing, kinds: issubclass(_type(thing), kinds),
    callable: lambda thing: any("__call__" in vars(base) for base in _type(thing).__mro__),
    getattr: _get,
    hasattr: _has,
    setattr: objects.set_attribute,
    object.__setattr__: objects.store_attribute,
    super: _super,
    dataclasses.replace: _replace,
    dataclasses.asdict: lambda instance: _deep_copy(_as_dict(instance), {}),
    copy.copy: _copy,
    copy.deepcopy: lambda thing: _deep_copy(thing, {}),
}
