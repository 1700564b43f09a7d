"""Lists whose length is known only at run time. Their items are on a shelf."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Dim
from plaingrad.library import values
from plaingrad.library.arrays.positions import slice_span
from plaingrad.library.tracers import Array
from plaingrad.stage.forms.arrays import View
from plaingrad.stage.forms.basic import NOBODY, Form, Number
from plaingrad.stage.forms.merging import Group, nested_forms
from plaingrad.stage.forms.shelves import Shelf
from plaingrad.stage.state.context import heap
from plaingrad.stage.state.frames import birth_site
from plaingrad.stage.state.slots import Attribute, Contents, Snapshot
from plaingrad.stage.values.modelling import Native
from plaingrad.stage.values.references import LongList, growing


def start_growing(items: list[Any], outcomes: Iterable[Sequence[Any]] = ()) -> GrowingList:
    """`outcomes` are what the list held at the ends of the paths that changed it."""
    samples = list(items)
    for outcome in outcomes:
        inner = growing(list(outcome))
        samples += inner.samples if inner else outcome
    long = GrowingList(Shelf((list, heap().sites(items) or birth_site()), samples), samples)
    long.append_all(list(items))
    heap().set(Contents(items), Snapshot([long]))
    return long


@Native
def make_long(items: Any, *samples: Any) -> None:
    """For a list that is about to be rearranged by run-time indices."""
    if type(items) is list and not growing(items):
        start_growing(items, [samples])


def for_a_loop(items: list[Any]) -> list[Any]:
    """A list of ours, in the form in which a loop over it is not unrolled."""
    if len(items) > 2 and not any(isinstance(x, str) for item in items for x in _nested(item)):
        start_growing(items)
    return items


def _nested(item: Any) -> Sequence[Any]:
    return item if isinstance(item, tuple) else [item]


class GrowingList(LongList):
    def __init__(self, shelf: Shelf, samples: list[Any]) -> None:
        self.shelf, self.samples = shelf, samples
        self.start: Any = 0  # the row of the first item
        self.length: Any = 0
        heap().adopt(self)

    @property
    def version(self) -> Any:
        """It is the same as long as the length is sure to be."""
        return self.length

    def span(self) -> tuple[Dim, Dim]:
        return values.as_index(self.start), values.as_index(self.length)

    def move(self, start: Dim, length: Dim) -> None:
        for name, value in ("start", start), ("length", length):
            heap().set(Attribute(self, name), values.integer(ir.as_dim(value)))

    def make_room(self, more: Dim) -> None:
        self.shelf.extend(more)

    def size(self) -> Any:
        return values.integer(self.span()[1])

    def index(self, key: Any) -> Dim:
        index, length = ir.as_value(values.as_index(key)), self.span()[1]
        ops.check((index >= -length) & (index < length), IndexError, "list index out of range")
        return ir.as_dim(ops.where(index < 0, index + length, index))

    def get(self, index: Dim) -> Any:
        return self.shelf.get(ir.as_dim(self.span()[0] + index))

    def put(self, index: Dim, item: Any) -> None:
        self.shelf.put(ir.as_dim(self.span()[0] + index), item)

    def _lengthen(self, more: Dim) -> Dim:
        """Gives the first of the new rows."""
        self.make_room(more)
        start, length = self.span()
        self.move(start, length + more)
        return ir.as_dim(start + length)

    def append_all(self, items: Sequence[Any]) -> None:
        if items:
            self.shelf.put_all(self._lengthen(len(items)), items)

    def pop(self, is_first: bool = False) -> Any:
        start, length = self.span()
        ops.check(ops.less(0, length), IndexError, "pop from empty list")
        self.move(start + int(is_first), length - 1)
        return self.shelf.get(start if is_first else ir.as_dim(start + length - 1))

    def clear(self) -> None:
        self.move(self.span()[0], 0)

    def columns(self) -> list[Array]:
        return [Array(self.shelf.rows(k, *self.span()), None) for k in range(len(self.shelf.types))]

    def part(self, key: slice) -> list[Any]:
        first, length = self.span()
        start, step, count = slice_span(key, length)
        other = GrowingList(self.shelf.twin(), self.samples)
        other.shelf.copy_from(self.shelf, (first + start, step, count), other._lengthen(count))
        return [other]

    def as_array(self) -> Array | None:
        """None unless the items are plainly alike."""
        form, count, columns = self.shelf.form, self.span()[1], iter(self.columns())
        if form == NOBODY:
            return values.allocate((0,), ir.FLOAT64, ())
        if not all(map(_is_stackable, nested_forms(form))):
            return None
        if not isinstance(form, Number):
            ops.give_up_unless(ops.less(0, count), "an empty list stands where rows are expected")

        def stacked(form: Form) -> Any:
            if isinstance(form, Group):
                return np.stack([stacked(item) for item in form.items], axis=1)
            return next(columns).copy()

        return stacked(form)  # type: ignore[no-any-return]


def _is_stackable(form: Form) -> bool:
    is_nest = isinstance(form, Group) and issubclass(form.kind, tuple | list) and bool(form.items)
    return is_nest or isinstance(form, Number | View)
