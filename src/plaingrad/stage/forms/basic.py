"""Merging what several paths leave in one slot.

A `Form` describes a family of Python values by what they share. The parts in which they differ
become IR values: `take_apart` gives them, and `assemble` makes a Python value of them again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import field, replace
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Block, Dim, DType, Value
from plaingrad.library import stand_ins
from plaingrad.library.arrays.reshaping import is_contiguous
from plaingrad.library.tracers import Array, Ranks, Scalar
from plaingrad.library.values import (
    cast,
    fits,
    is_weak,
    new_array,
    python_type,
    scalar,
    value_of,
)
from plaingrad.records import dataclass
from plaingrad.stage.state.context import heap
from plaingrad.stage.state.heap import Composite
from plaingrad.stage.state.lessons import Sites
from plaingrad.stage.state.slots import DEAD, Key
from plaingrad.stage.values.choices import Choice
from plaingrad.stage.values.references import row_of

# Arrays up to this size are cheap to hand on by value, whatever is done with them.
SMALL = 64


class Clash(Exception):
    """No one form covers both values."""

    def __init__(
        self, first: str, second: str, sites: Sites = frozenset(), is_final: bool = False
    ) -> None:
        self.kinds = f"{first} on one path and {second} on another"
        self.groups = [sites] if sites else []  # with a pool for each, there would be no clash
        self.is_final = is_final  # whether a choice between the two is no way out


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
    is_lenient: bool = False  # whether unlike values become a choice
    shelf: Any = None  # where the values go, if they go into memory
    parks: bool = False  # whether an array is handed on as integers
    within: set[int] = field(default_factory=set)  # the objects being looked into

    def is_new(self, thing: Any) -> bool:
        return (heap().birth(thing) or 0) > self.start

    def is_entangled(self) -> bool:
        """Whether an object that was taken apart may still be reached by another name."""
        distinct = {id(thing) for thing in self.opened if self.is_new(thing)}
        return self.is_shared or len(distinct) < len(self.opened)


class Form:
    def widened(self, other: Form, merge: Merge) -> Form:
        raise Clash(self.description, other.description, self.sites | other.sites)

    @property
    def sites(self) -> Sites:
        return frozenset()

    @property
    def family(self) -> Hashable:
        """Forms of one family can be joined without a choice between them."""
        raise NotImplementedError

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
        if type(value) is Choice and not isinstance(self, Fixed):
            return self._parts_of_choice(value, 0, merge)
        return self.parts(value, merge)

    def _parts_of_choice(self, choice: Choice, first: int, merge: Merge) -> list[Value]:
        this = partial(self.take_apart, choice.options[first], merge)
        if first + 1 == len(choice.options):
            return this()
        rest = partial(self._parts_of_choice, choice, first + 1, merge)
        is_this = ops.equal(choice.index, first)
        if self.types() == [ir.INDEX]:
            return [ops.where(is_this, *this(), *rest())]
        return list(ir.branch(is_this, this, rest))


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
    family = "number"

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
            raise Clash(
                f"an integer of type {self.dtype}", f"one of type {other.dtype}", is_final=True
            )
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
    def family(self) -> Hashable:
        return self.dtype, len(self.shape)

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
        pairs = zip(self.layout, layout_of(value), strict=True)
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


@dataclass(frozen=True)
class Reference(Form):
    kind: type
    key: Hashable
    pool_of: Callable[[type, Hashable], Any]  # a form outlives the try that made the pool

    @property
    def description(self) -> str:
        return f"a {self.kind.__name__}"

    @property
    def sites(self) -> Sites:
        return frozenset([self.key])

    @property
    def family(self) -> Hashable:
        return self

    def types(self) -> list[ir.Type]:
        return [ir.INDEX]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        row = row_of(value)
        assert row is not None
        return [row.number]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        return self.pool_of(self.kind, self.key).member(next(parts))


def layout_of(array: Array) -> tuple[Dim, ...]:
    region = array.region
    return (region.buffer, region.offset, *region.shape, *region.strides)


NOBODY = Fixed(DEAD)


def is_same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Scalar):
        return a.value is b.value and a.weak == b.weak
    if isinstance(a, Array):
        return (a.region, a.ranks, a.writeable) == (b.region, b.ranks, b.writeable)
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    if isinstance(a, Composite) and not a.is_mutable:
        (names, items), (other_names, other_items) = a.taken_apart(), b.taken_apart()
        return names == other_names and is_same(items, other_items)
    if isinstance(a, MethodType):
        return is_same(a.__func__, b.__func__) and a.__self__ is b.__self__
    if isinstance(a, Key | str | range | np.dtype):
        return bool(a == b)
    return isinstance(a, int | float | complex | np.generic) and repr(a) == repr(b)
