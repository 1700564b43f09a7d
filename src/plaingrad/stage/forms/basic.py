"""Merging what several paths leave in one slot.

A `Form` describes a family of Python values by what they share. The parts in which they differ
become IR values: `take_apart` gives them, and `assemble` makes a Python value of them again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import field
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Block, DType, Value
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import (
    cast,
    fits,
    is_weak,
    python_type,
    scalar,
    value_of,
)
from plaingrad.records import dataclass
from plaingrad.stage.state.context import heap
from plaingrad.stage.state.heap import Composite
from plaingrad.stage.state.lessons import Sites
from plaingrad.stage.state.slots import DEAD, Key, Slot
from plaingrad.stage.values.choices import Choice
from plaingrad.stage.values.references import row_of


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

    def turn_to(self, slot: Slot) -> None:
        self.site = ir.current().position, slot.key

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
class Numbered(Form):
    """An object of one class that is handed on as an integer."""

    kind: type

    @property
    def description(self) -> str:
        return f"a {self.kind.__name__}"

    @property
    def family(self) -> Hashable:
        return self

    def types(self) -> list[ir.Type]:
        return [ir.INDEX]


@dataclass(frozen=True)
class Reference(Numbered):
    """A member of a pool."""

    key: Hashable
    pool_of: Callable[[type, Hashable], Any]  # a form outlives the try that made the pool

    @property
    def sites(self) -> Sites:
        return frozenset([self.key])

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        row = row_of(value)
        assert row is not None
        return [row.number]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        return self.pool_of(self.kind, self.key).member(next(parts))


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
