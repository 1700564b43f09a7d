"""Finds the form that covers several values. The forms here are made of other forms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library.broadcasting import joint_ranks
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import (
    NUMBERS,
    PYTHON_NUMBERS,
    dtype_of,
    is_weak,
)
from plaingrad.stage.choices import Choice, Optional
from plaingrad.stage.context import heap, staging
from plaingrad.stage.forms import (
    NOBODY,
    Clash,
    Fixed,
    Form,
    Indivisible,
    Merge,
    Number,
    View,
    is_same,
    layout_of,
)
from plaingrad.stage.heap import (
    CONTAINERS,
    DEAD,
    UNBOUND,
    Attribute,
    Contents,
    Key,
    Marker,
    Snapshot,
    attribute_names,
)
from plaingrad.stage.instances import blank, is_plain_instance

ABSENT = (None, UNBOUND, Ellipsis)


@dataclass(frozen=True)
class Group(Form):
    """A tuple, a container or an object, merged item by item."""

    kind: type
    names: tuple[str, ...]
    items: tuple[Form, ...]

    @property
    def description(self) -> str:
        kind = "container" if self.kind is Snapshot else self.kind.__name__
        return f"a {kind} of {len(self.items)} items"

    def widened(self, other: Form, merge: Merge) -> Form:
        is_alike = isinstance(other, Group) and (self.kind, self.names) == (other.kind, other.names)
        if not isinstance(other, Group) or not is_alike or len(self.items) != len(other.items):
            return super().widened(other, merge)
        pairs = zip(self.items, other.items, strict=True)
        return replace(self, items=tuple(join(mine, theirs, merge) for mine, theirs in pairs))

    def types(self) -> list[ir.Type]:
        return [type for item in self.items for type in item.types()]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        if not isinstance(value, tuple | slice):
            merge.opened.append(value)
        pairs = zip(self.items, parts_of(value), strict=True)
        return [part for form, item in pairs for part in form.take_apart(item, merge)]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        items = [item.assemble(parts, merge) for item in self.items]
        if issubclass(self.kind, tuple):
            return tuple.__new__(self.kind, items)
        if self.kind is slice:
            return slice(*items)
        if self.kind in CONTAINERS:
            thing: Any = self.kind()
            Contents(thing).put(Snapshot(items))
        else:
            thing = blank(self.kind)
            for name, item in zip(self.names, items, strict=True):
                Attribute(thing, name).put(item)
        heap().adopt(thing)
        if merge.is_entangled():
            heap().freeze(thing)
        return thing


def _names(value: Any) -> tuple[str, ...]:
    if not is_plain_instance(value):
        return ()
    staging().outside.complete(value)
    return tuple(sorted(attribute_names(value)))


def parts_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return value
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    if type(value) in CONTAINERS:
        return Contents(value).get()
    return [Attribute(value, name).get() for name in _names(value)]


@dataclass(frozen=True)
class Maybe(Form):
    absent: Fixed
    form: Form

    @property
    def description(self) -> str:
        return self.form.description

    def widened(self, other: Form, merge: Merge) -> Form:
        if isinstance(other, Maybe) and other.absent == self.absent:
            other = other.form
        return self if other == self.absent else Maybe(self.absent, join(self.form, other, merge))

    def types(self) -> list[ir.Type]:
        return [ir.FLAG, *self.form.types()]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        present: Value = ir.TRUE
        if is_same(value, self.absent.value):
            present, value = ir.FALSE, DEAD
        elif type(value) is Optional and is_same(value.absent, self.absent.value):
            present, value = value.present, value.value
        return [present, *self.form.take_apart(value, merge)]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        return Optional(next(parts), self.absent.value, self.form.assemble(parts, merge))


@dataclass(frozen=True)
class OneOf(Form):
    options: tuple[Fixed, ...]

    @property
    def description(self) -> str:
        return self.options[0].description

    def types(self) -> list[ir.Type]:
        return [ir.INDEX]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        if type(value) is not Choice:
            return [ir.as_value(self.options.index(Fixed(value)))]
        index = ir.as_value(0)
        for k, option in enumerate(value.options):
            index = ops.where(ops.equal(value.index, k), *self.parts(option, merge), index)
        return [index]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        return Choice(next(parts), tuple(option.value for option in self.options))


def keeps_identity(value: Any) -> bool:
    is_merged_by_value = isinstance(value, (*NUMBERS, Array, tuple, slice, Optional, Key, Marker))
    return not is_merged_by_value and not any(value is absent for absent in ABSENT)


def _options(form: Form) -> tuple[Fixed, ...]:
    if isinstance(form, Fixed) and type(form.value) is Choice:
        return tuple(map(Fixed, form.value.options))
    if isinstance(form, Fixed) and keeps_identity(form.value):
        return (form,)
    return form.options if isinstance(form, OneOf) else ()


def _is_visible(value: Any, merge: Merge) -> bool:
    """Whether the value can be used as it is outside the branch or loop."""
    if isinstance(value, Scalar):
        return merge.outer.sees(value.value)
    if isinstance(value, Array):
        return all(map(merge.outer.sees, layout_of(value)))
    if type(value) is Optional:
        return merge.outer.sees(value.present) and _is_visible(value.value, merge)
    if type(value) is Choice:
        return merge.outer.sees(value.index) and _is_visible(value.options, merge)
    if isinstance(value, MethodType):
        return _is_visible(value.__self__, merge)
    if isinstance(value, partial):
        return _is_visible((value.func, *value.args, *value.keywords.values()), merge)
    if isinstance(value, tuple | slice):
        return all(_is_visible(item, merge) for item in parts_of(value))
    return not merge.is_new(value)


def form_of(value: Any, merge: Merge) -> Form:
    if _is_visible(value, merge):
        return Fixed(value)
    form = opened(value, merge)
    if isinstance(form, Fixed):
        raise Clash(f"{form.description} made there", "something else")
    return form


def opened(value: Any, merge: Merge) -> Form:
    """The narrowest form of `value` that other values can be joined to."""
    if type(value) in PYTHON_NUMBERS or isinstance(value, Scalar | np.number | np.bool_):
        return Number(dtype_of(value), is_weak(value))
    if isinstance(value, Array):
        buffer = value.region.buffer
        return View(
            type(value),
            value.dtype,
            tuple(part if merge.outer.sees(part) else None for part in layout_of(value)),
            joint_ranks([value], value.ndim),
            value.writeable,
            is_fresh=bool(buffer.made_by(ops.ALLOC)) and not merge.outer.sees(buffer),
            may_copy=not value.dtype.names and merge.site not in staging().lessons.by_reference,
        )
    if type(value) is Choice:
        if not _is_visible(value.options, merge):
            raise Clash("one of several objects made there", "something else")
        return OneOf(tuple(map(Fixed, value.options)))
    if type(value) is Optional:
        return Maybe(Fixed(value.absent), form_of(value.value, merge))
    if isinstance(value, tuple | slice) or type(value) in CONTAINERS or is_plain_instance(value):
        return Group(type(value), _names(value), tuple(form_of(x, merge) for x in parts_of(value)))
    return Fixed(value)


def _is_absent(form: Form) -> bool:
    return isinstance(form, Fixed) and any(form.value is absent for absent in ABSENT)


def join(a: Form, b: Form, merge: Merge) -> Form:
    if a == b or b == NOBODY:
        return a
    if a == NOBODY:
        return b
    if any(isinstance(x, Fixed) and isinstance(x.value, Indivisible) for x in (a, b)):
        raise Clash("a list of run-time length", "a different list")
    if _options(a) and _options(b) and not merge.collapses:
        return OneOf((*_options(a), *[x for x in _options(b) if x not in _options(a)]))
    wide_a, wide_b = (opened(x.value, merge) if isinstance(x, Fixed) else x for x in (a, b))
    for one, wide_one, other, wide_other in (a, wide_a, b, wide_b), (b, wide_b, a, wide_a):
        if isinstance(wide_one, Maybe):
            return wide_one.widened(wide_other if isinstance(wide_other, Maybe) else other, merge)
        is_seed = isinstance(wide_one, Number) and isinstance(wide_other, View)
        can_be_absent = _is_absent(one) or (is_seed and merge.allows_absent_number)
        if isinstance(one, Fixed) and can_be_absent and not isinstance(wide_other, Maybe):
            return Maybe(one, other)
    return wide_a.widened(wide_b, merge)
