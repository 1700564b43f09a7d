"""The built-in functions that make, convert and go through containers and iterators."""

from __future__ import annotations

import functools
import operator
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any, cast

from plaingrad.library import values
from plaingrad.library.classes.labelled import Pandas
from plaingrad.library.ordering.sorting import sorted_order
from plaingrad.library.python.operators import IN_PLACE, UFUNCS
from plaingrad.library.registry import FUNCTIONS, unsupported
from plaingrad.library.tracers import Tracer
from plaingrad.stage.control import flow
from plaingrad.stage.forms.basic import Number
from plaingrad.stage.forms.pools import new_list
from plaingrad.stage.interpreter.calls import INTRINSICS, call_library
from plaingrad.stage.models import lists as list_models
from plaingrad.stage.models import mappings, sets
from plaingrad.stage.objects import attributes, messages
from plaingrad.stage.objects.truth import as_bool, truth
from plaingrad.stage.operations import (
    containers,
    gathering,
    operators,
    sequences,
    stepping,
    subscripts,
)
from plaingrad.stage.state.context import staging
from plaingrad.stage.state.frames import Generator, OneShot
from plaingrad.stage.state.slots import DICTS
from plaingrad.stage.values.constants import Opaque
from plaingrad.stage.values.modelling import Native, invoke, natively
from plaingrad.stage.values.natives import call_native, is_plain
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import growing
from plaingrad.stage.values.texts import Text


def _range(*bounds: Any) -> Any:
    indices = [values.as_index(bound) for bound in bounds]
    if all(isinstance(index, int) for index in indices):
        return range(*indices)  # type: ignore[arg-type]
    start, stop, step = [0, indices[0], 1] if len(indices) == 1 else [*indices, 1][:3]
    return Range(start, stop, step)


def _length(thing: Any, /) -> Any:
    if isinstance(thing, Range):
        return values.integer(thing.length())
    if isinstance(thing, Opaque):
        thing.refuse()
    if isinstance(thing, Pandas):
        return thing.length()
    if isinstance(thing, Text):
        return messages.text(len, thing)
    if long := growing(thing):
        return long.size()
    if method := attributes.special(thing, "__len__"):
        return method()
    return FUNCTIONS[len](thing) if isinstance(thing, Tracer) else call_native(len, [thing], {})


def _tuple(source: Any = (), /) -> Any:
    items = gathering.gather(source, is_known=True) if not isinstance(source, tuple) else source
    if (long := growing(items)) and not isinstance(long.span()[1], int):
        staging().lessons.has_compromised = True
        if not staging().lessons.prefers_unrolling:
            return invoke(list_models.LongTuple, items)
    return tuple(gathering.to_list(items))


def _sorted(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    if key is None:
        items = invoke(sets.unordered, items)
    listed = gathering.gather(items, is_known=not isinstance(items, Tracer))
    scores = listed if key is None else gathering.gather(invoke(map, key, listed), is_known=True)
    if growing(scores) or not isinstance(reverse, int):
        is_numeric = growing(scores) and isinstance(growing(scores).shelf.form, Number)
        model = list_models.in_numeric_order if is_numeric else list_models.in_order
        return invoke(model, listed, scores, reverse)
    if is_plain(scores):
        places = range(len(scores))
        order = call_native(sorted, [places], {"key": scores.__getitem__, "reverse": reverse})
        return new_list([subscripts.get_item(listed, k) for k in gathering.to_list(order)])
    rows = [score if isinstance(score, tuple) else (score,) for score in scores]
    are_numbers = all(isinstance(x, values.NUMBERS) for row in rows for x in row)
    if not are_numbers or len({len(row) for row in rows}) > 1:
        return invoke(list_models.in_order, listed, scores, reverse)
    order = sorted_order(scores, bool(reverse))
    return new_list([subscripts.get_item(listed, k) for k in order])


def _conversion(function: Any, name: str) -> Callable[..., Any]:
    def convert(*args: Any, **kwargs: Any) -> Any:
        method = attributes.special(args[0], name) if args else None
        return method(*args[1:], **kwargs) if method else call_library(function, list(args), kwargs)

    return convert


def _iterator_member(iterator: Any, name: str) -> Any:
    if name == "__next__" or (name == "send" and isinstance(iterator, Generator)):
        return Native(
            functools.partial(stepping.send if name == "send" else stepping.next_of, iterator)
        )
    raise unsupported(f"the attribute `{name}` of an iterator")


def _exit(status: Any = None, /) -> None:
    messages.raise_at_run_time(messages.pending_error(SystemExit, status))


attributes.MEMBERS[OneShot] = _iterator_member
natively(
    {
        **{
            function: functools.partial(messages.text, function) for function in (str, repr, format)
        },
        **{kind: functools.partial(containers.make_dict, kind) for kind in DICTS},
        zip: sequences.zipped,
        enumerate: sequences.counted,
        reversed: sequences.backwards,
        iter: stepping.iterator_of,
        next: stepping.next_of,
        bool: lambda x=False: as_bool(truth(x)),
        operator.setitem: lambda x, key, value: flow.among(
            x, lambda one: subscripts.set_item(one, key, value)
        ),
        dict.fromkeys: lambda keys, value=None: containers.make_dict(
            dict, invoke(mappings.each_with, keys, value)
        ),
    }
)
INTRINSICS |= {
    **{
        function: functools.partial(operators.operate, function)
        for function in [*UFUNCS, *IN_PLACE]
    },
    tuple: _tuple,
    set: containers.make_set,
    list: lambda items=(), /: gathering.gather(items),
    defaultdict: containers.make_default_dict,
    **{kind: _conversion(kind, f"__{kind.__name__}__") for kind in (float, int, complex, round)},
    abs: functools.partial(operators.operate, operator.abs),
    pow: lambda base, exp, *mod: (
        call_library(pow, [base, exp, *mod], {})
        if mod
        else operators.operate(operator.pow, base, exp)
    ),
    operator.getitem: subscripts.get_item,
    range: _range,
    len: _length,
    sorted: _sorted,
    sys.exit: _exit,
    cast: lambda typ, val: val,
}
