"""Merging what several paths leave in one slot.

A `Form` describes a family of Python values by what they share. The parts in which they differ
become IR values: `take_apart` gives them, and `assemble` makes a Python value of them again.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from types import MethodType
from typing import Any, NoReturn

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Block, Dim, DType, Value
from plaingrad.library import stand_ins
from plaingrad.library.broadcasting import joint_ranks
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Ranks, Scalar
from plaingrad.library.values import (
    NUMBERS,
    PYTHON_NUMBERS,
    cast,
    dtype_of,
    fits,
    is_weak,
    new_array,
    python_type,
    scalar,
    value_of,
)
from plaingrad.library.views import is_contiguous
from plaingrad.stage.context import heap, staging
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

# Arrays up to this size are cheap to hand on by value, whatever is done with them.
SMALL = 64
ABSENT = (None, UNBOUND, Ellipsis)


class Clash(Exception):
    """No one form covers both values."""

    def __init__(self, first: str, second: str) -> None:
        self.kinds = f"{first} on one path and {second} on another"


class Indivisible:
    """It stands for all the items of its list, so it is never merged with one item of another."""


class Optional:
    """`value` if `present` holds at run time, and otherwise the constant `absent`."""

    def __init__(self, present: Value, absent: Any, value: Any) -> None:
        self.present, self.absent, self.value = present, absent, value

    def _undecided(self, *args: Any) -> NoReturn:
        raise unsupported(f"this use of a value that may be {self.absent!r}")

    __bool__ = __eq__ = __hash__ = __repr__ = _undecided


class Choice:
    """`options[index]`, where the options are objects that must keep their identities, such as
    functions or what may be changed. Whatever is done to it is done to each under a branch."""

    def __init__(self, index: Value, options: tuple[Any, ...]) -> None:
        self.index, self.options = index, options

    def _undecided(self, *args: Any) -> NoReturn:
        raise unsupported("this use of an object that is chosen at run time")

    __bool__ = __eq__ = __hash__ = __repr__ = __len__ = __iter__ = _undecided


def force(value: Any) -> Any:
    value = present(value)
    return staging().collapse(value) if type(value) is Choice else value


def present(value: Any) -> Any:
    while type(value) is Optional:
        cause = f"a value is used that is {value.absent!r} on the path that was taken"
        ops.give_up_unless(value.present, cause)
        value = value.value
    return value


@dataclass
class Merge:
    """One branch or loop. What `outer` cannot see, or was born after `start`, was made inside."""

    outer: Block
    start: int
    site: Hashable = None
    opened: list[Any] = field(default_factory=list)  # the mutable objects that were taken apart
    allows_absent_number: bool = False
    is_shared: bool = False  # whether what is assembled is sure to have other names
    collapses: bool = False  # whether objects are merged into one, and not chosen among
    may_move: bool = True  # whether each source gives just one copy

    def is_new(self, thing: Any) -> bool:
        return (heap().birth(thing) or 0) > self.start

    def is_entangled(self) -> bool:
        """Whether an object that was taken apart may still be reached by another name."""
        distinct = {id(thing) for thing in self.opened if self.is_new(thing)}
        return self.is_shared or len(distinct) < len(self.opened)


class Form:
    def widened(self, other: Form, merge: Merge) -> Form:
        raise Clash(self.description, other.description)

    @property
    def description(self) -> str:
        raise NotImplementedError

    def types(self) -> list[ir.Type]:
        return []

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        return []

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        raise NotImplementedError

    def take_apart(self, value: Any, merge: Merge) -> list[Value]:
        if value is DEAD:
            return [ops.alloc(0) if t == ir.BUFFER else ops.zeros(t) for t in self.types()]
        return self.parts(value, merge)


@dataclass(frozen=True, eq=False)
class Fixed(Form):
    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and is_same(self.value, other.value)

    @property
    def description(self) -> str:
        return "None" if self.value is None else f"a {python_type(self.value).__name__}"

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        return self.value


@dataclass(frozen=True)
class Number(Form):
    dtype: DType
    weak: bool

    description = "a number"

    def widened(self, other: Form, merge: Merge) -> Form:
        if not isinstance(other, Number):
            return super().widened(other, merge)
        if self.weak == other.weak:
            dtype = np.promote_types(self.dtype, other.dtype)
        else:
            weak, strong = (self, other) if self.weak else (other, self)
            dtype = np.result_type(weak.dtype.type(0).item(), strong.dtype)
        # Integers that wrap at everyday sizes would wrap on a path where Python's do not.
        are_integers = self.dtype.kind in "iu" and other.dtype.kind in "iu"
        wraps = any(x.dtype.kind == "u" or x.dtype.itemsize < 4 for x in (self, other))
        if are_integers and wraps and self.dtype != other.dtype:
            raise Clash(f"an integer of type {self.dtype}", f"one of type {other.dtype}")
        return Number(dtype, self.weak and other.weak)

    def types(self) -> list[ir.Type]:
        return [ir.ArrayType(self.dtype)]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        if type(value) is int and self.dtype.kind in "fc":
            return [value_of(value, self.dtype)]
        part = value_of(value)
        if is_weak(value) and part.dtype == ir.INT64 and self.dtype.kind in "iu":
            ops.give_up_unless(
                fits(part, self.dtype), f"a Python integer took the place of a {self.dtype}"
            )
        return [cast(part, self.dtype)]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        return scalar(next(parts), self.weak)


@dataclass(frozen=True)
class View(Form):
    """An array. `layout` is its buffer, offset, shape and strides, with None for what varies.

    Where only the buffer matters, it is better to hand on the contents, in a copy that stands in.
    """

    kind: type[Array]
    dtype: DType
    layout: tuple[Dim | None, ...]
    ranks: Ranks
    writeable: bool | None
    is_fresh: bool  # made on the way, so that copying it costs no more than making it did
    may_copy: bool

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.layout[2 : 2 + (len(self.layout) - 2) // 2]

    @property
    def description(self) -> str:
        return f"an array of {self.dtype} with {len(self.shape)} axes"

    @property
    def is_small(self) -> bool:
        size = ir.static_size(self.shape)
        return size is not None and size <= SMALL

    @property
    def by_value(self) -> bool:
        varies = self.layout[0] is None and None not in self.shape
        return varies and self.may_copy and (self.is_fresh or self.is_small)

    def widened(self, other: Form, merge: Merge) -> Form:
        if not isinstance(other, View) or other.description != self.description:
            return super().widened(other, merge)
        pairs = zip(self.layout, other.layout, strict=True)
        return replace(
            self,
            layout=tuple(mine if mine == theirs else None for mine, theirs in pairs),
            ranks=self.ranks if self.ranks == other.ranks else None,
            writeable=self.writeable if self.writeable == other.writeable else None,
            is_fresh=self.is_fresh and other.is_fresh,
        )

    def types(self) -> list[ir.Type]:
        if self.by_value:
            return [ir.ArrayType(self.dtype, self.shape)]
        return [ir.INDEX if k else ir.BUFFER for k, part in enumerate(self.layout) if part is None]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        if self.by_value:
            contents = ops.read(value.region)
            movable = merge.may_move and self.is_small and bool(is_contiguous(value))
            stand_ins.note_source(merge.site, value.region.buffer, movable)
            return [contents]
        pairs = zip(self.layout, _layout(value), strict=True)
        return [ir.as_value(actual) for part, actual in pairs if part is None]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        if self.by_value:
            copy = new_array(next(parts), self.ranks)
            stand_ins.note_copy(merge.site, copy.region.buffer)
            return Array(copy.region, copy.ranks, self.writeable)
        buffer, offset, *rest = (next(parts) if part is None else part for part in self.layout)
        assert isinstance(buffer, Value)
        rank = len(self.shape)
        region = ops.Region(buffer, offset, tuple(rest[:rank]), tuple(rest[rank:]), self.dtype)
        return self.kind(region, self.ranks, self.writeable)


def _layout(array: Array) -> tuple[Dim, ...]:
    region = array.region
    return (region.buffer, region.offset, *region.shape, *region.strides)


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


NOBODY = Fixed(DEAD)


def keeps_identity(value: Any) -> bool:
    is_merged_by_value = isinstance(value, (*NUMBERS, Array, tuple, slice, Optional, Key, Marker))
    return not is_merged_by_value and not any(value is absent for absent in ABSENT)


def _options(form: Form) -> tuple[Fixed, ...]:
    if isinstance(form, Fixed) and type(form.value) is Choice:
        return tuple(map(Fixed, form.value.options))
    if isinstance(form, Fixed) and keeps_identity(form.value):
        return (form,)
    return form.options if isinstance(form, OneOf) else ()


def is_same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Scalar):
        return a.value is b.value and a.weak == b.weak
    if isinstance(a, Array):
        return (a.region, a.ranks, a.writeable) == (b.region, b.ranks, b.writeable)
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    if isinstance(a, Key | str | range | np.dtype):
        return bool(a == b)
    return isinstance(a, int | float | complex | np.generic) and repr(a) == repr(b)


def _is_visible(value: Any, merge: Merge) -> bool:
    """Whether the value can be used as it is outside the branch or loop."""
    if isinstance(value, Scalar):
        return merge.outer.sees(value.value)
    if isinstance(value, Array):
        return all(map(merge.outer.sees, _layout(value)))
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
            tuple(part if merge.outer.sees(part) else None for part in _layout(value)),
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
