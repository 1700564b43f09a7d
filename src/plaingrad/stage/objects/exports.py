"""How the things that only staged code has become Python's own again, at run time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from plaingrad.library.registry import Proxy, unsupported
from plaingrad.stage.forms.arrays import View
from plaingrad.stage.forms.basic import Fixed, Form, Number
from plaingrad.stage.forms.composites import put_together
from plaingrad.stage.forms.merging import Group, Maybe, OneOf
from plaingrad.stage.forms.shelves import Listed
from plaingrad.stage.objects.attributes import special
from plaingrad.stage.state.frames import Closure, Scope
from plaingrad.stage.state.slots import KEPT
from plaingrad.stage.values.instances import Model
from plaingrad.stage.values.references import growing, row_of
from plaingrad.stage.values.texts import Text

Restore = Callable[[Iterator[Any], dict[type, Any]], Any]


def exported(thing: Any) -> tuple[list[Any], Callable[..., Any]] | None:
    """Simpler values, and what makes the real thing of them. None for an ordinary object."""
    if long := growing(thing):
        kinds, restore = list(long.shelf.catalogue.options), _restorer(long.shelf.form)
        options = tuple(tuple(long.shelf.catalogue.read(kind)) for kind in kinds)
        columns = tuple(column.copy() for column in long.columns())
        return [long.size(), columns, options], partial(_list, restore, kinds)
    if row_of(thing):
        raise unsupported(f"handing out a {type(thing).__name__} that run-time containers hold")
    if type(thing) is dict and KEPT in thing:
        return exported(thing[KEPT])
    if isinstance(thing, Model):
        if not (recipe := special(thing, "_recipe")):
            raise unsupported(f"handing out a {thing.python_type.__name__}")
        make, *parts = recipe()
        return parts, make
    if isinstance(thing, Text):
        return list(thing.parts), partial(_called, thing.function)
    if type(thing) is defaultdict:
        return [thing.default_factory, dict(thing)], defaultdict
    return None


def _called(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return function(*args, **dict(kwargs))


def _list(restore: Restore, kinds: list[type], count: int, columns: Any, options: Any) -> Any:
    listed = dict(zip(kinds, options, strict=True))
    return [restore((column[k] for column in columns), listed) for k in range(count)]


def _restorer(form: Form) -> Restore:
    """What makes a Python value of one row of a shelf."""
    if isinstance(form, Number):
        return lambda parts, _: next(parts).item() if form.weak else next(parts)
    if isinstance(form, View):
        return lambda parts, _: np.array(next(parts))
    if isinstance(form, Fixed):
        return lambda parts, _: form.value
    if isinstance(form, Listed):
        return lambda parts, listed: listed[form.kind][next(parts)]
    if isinstance(form, Maybe | OneOf):
        forms = (form.absent, form.form) if isinstance(form, Maybe) else form.variants
        inner = [_restorer(each) for each in forms]
        counts = [len(each.types()) for each in forms]

        def chosen(parts: Iterator[Any], listed: Any) -> Any:
            index = int(next(parts))
            own = [[next(parts) for _ in range(count)] for count in counts][index]
            return inner[index](iter(own), listed)

        return chosen
    if not isinstance(form, Group) or issubclass(form.kind, Model | Proxy | Scope | Closure):
        raise unsupported(f"handing out a list of run-time length that holds {form.description}")
    inner, kind, names = [_restorer(item) for item in form.items], form.kind, form.names
    if issubclass(kind, Text):
        return lambda parts, listed: _called(names[0], *[each(parts, listed) for each in inner])
    return lambda parts, listed: put_together(kind, names, [each(parts, listed) for each in inner])
