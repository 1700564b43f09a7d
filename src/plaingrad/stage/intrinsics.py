"""The built-in functions that the stager must carry out itself, since they look at objects."""

from __future__ import annotations

import copy
import dataclasses
import functools
import operator
import warnings
from collections import defaultdict
from collections.abc import Callable
from types import FunctionType
from typing import Any

from plaingrad import ops
from plaingrad.library import values
from plaingrad.library.operators import IN_PLACE, UFUNCS
from plaingrad.library.registry import (
    FUNCTIONS,
    Proxy,
    Replacement,
    name_of,
    unsupported,
)
from plaingrad.library.sorting import sorted_order
from plaingrad.library.tracers import Tracer
from plaingrad.stage import attributes, flow, iteration, messages, objects, sequences, subscripts
from plaingrad.stage.calls import INTRINSICS, call, call_library, instantiate
from plaingrad.stage.choices import Optional, force, present
from plaingrad.stage.constants import Opaque
from plaingrad.stage.context import heap, staging
from plaingrad.stage.frames import Closure, Generator, OneShot
from plaingrad.stage.heap import DICTS, UNBOUND, Attribute, attribute_names
from plaingrad.stage.instances import blank, is_plain_instance
from plaingrad.stage.iteration import to_list
from plaingrad.stage.lists import growing
from plaingrad.stage.natives import call_native, is_plain
from plaingrad.stage.sequences import Cursor, Range, items_of


def _replace(instance: Any, /, **changes: Any) -> Any:
    names = [field.name for field in dataclasses.fields(instance) if field.init]
    kept = {name: attributes.get_attribute(instance, name) for name in names if name not in changes}
    return instantiate(type(instance), (), kept | changes)


def _as_dict(thing: Any) -> Any:
    if isinstance(thing, list | tuple | dict) and not is_plain(thing):
        raise unsupported("asdict of a dataclass that holds containers")
    if not dataclasses.is_dataclass(thing):
        return thing
    names = [field.name for field in dataclasses.fields(thing)]
    return heap().adopt(
        {name: _as_dict(force(attributes.get_attribute(thing, name))) for name in names}
    )


def _copy(thing: Any) -> Any:
    if not is_plain_instance(thing):
        return thing if isinstance(thing, Closure) else call_native(copy.copy, [thing], {})
    if attributes.special(thing, "__copy__"):
        return attributes.special(thing, "__copy__")()
    staging().outside.complete(thing)
    twin = heap().adopt(blank(type(thing)))
    for name in attribute_names(thing):
        Attribute(twin, name).put(Attribute(thing, name).get())
    return twin


def _deep_copy(thing: Any, done: dict[int, Any]) -> Any:
    thing = force(thing)
    if isinstance(thing, tuple):
        return tuple.__new__(type(thing), [_deep_copy(item, done) for item in thing])
    if isinstance(thing, Opaque | Proxy) or attributes.special(thing, "__deepcopy__"):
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
    method = attributes.special(thing, "__len__")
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
            own.present, lambda: attributes.get_attribute(thing, name), lambda: default[0]
        )
    try:
        return attributes.get_attribute(thing, name)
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
    return sequences.counted(iterable, start)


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
    listed = list(map(present, to_list(items)))
    scores = [force(item if key is None else call(key, [item], {})) for item in listed]
    if any(isinstance(x, Tracer) for s in scores for x in (s if isinstance(s, tuple) else [s])):
        order = [values.as_index(k) for k in sorted_order(scores, reverse)]
        return heap().adopt([subscripts.pick(listed, k) for k in order])
    order = call_native(
        sorted, [range(len(listed))], {"key": scores.__getitem__, "reverse": reverse}
    )
    return heap().adopt([listed[k] for k in order])


def _conversion(function: Any, name: str) -> Callable[..., Any]:
    def convert(*args: Any, **kwargs: Any) -> Any:
        method = attributes.special(args[0], name) if args else None
        return method() if method else call_library(function, list(args), kwargs)

    return convert


INTRINSICS |= {
    **{function: functools.partial(objects.operate, function) for function in [*UFUNCS, *IN_PLACE]},
    **{kind: _collect(kind) for kind in (tuple, set, *DICTS)},
    **{function: functools.partial(messages.text, function) for function in (str, repr, format)},
    list: lambda items=(), /: iteration.gather(items),
    print: functools.partial(messages.say, print),
    warnings.warn: messages.warn,
    functools.wraps: lambda wrapped: Replacement("functools.wraps", lambda wrapper: wrapper),
    next: _next,
    vars: lambda thing: attributes.get_attribute(thing, "__dict__"),
    defaultdict: _default_dict,
    dict.fromkeys: lambda keys, value=None: call_native(dict.fromkeys, [to_list(keys), value], {}),
    **{kind: _conversion(kind, f"__{kind.__name__}__") for kind in (float, int, complex)},
    abs: functools.partial(objects.operate, operator.abs),
    pow: lambda base, exp: objects.operate(operator.pow, base, exp),
    bool: lambda x=False: objects.as_bool(objects.truth(x)),
    operator.getitem: subscripts.get_item,
    operator.setitem: subscripts.set_item,
    range: _range,
    len: _length,
    zip: sequences.zipped,
    enumerate: _enumerate,
    reversed: sequences.backwards,
    iter: lambda x: x if isinstance(x, OneShot) else Cursor(items_of(x)),
    sorted: _sorted,
    type: _type,
    isinstance: lambda thing, kinds: issubclass(_type(thing), kinds),
    callable: lambda thing: any("__call__" in vars(base) for base in _type(thing).__mro__),
    getattr: _get,
    hasattr: _has,
    setattr: attributes.set_attribute,
    object.__setattr__: attributes.store_attribute,
    super: _super,
    dataclasses.replace: _replace,
    dataclasses.asdict: lambda instance: _deep_copy(_as_dict(instance), {}),
    copy.copy: _copy,
    copy.deepcopy: lambda thing: _deep_copy(thing, {}),
}
