"""Lists whose length is known only at run time.

Many names may hold a list when it turns out to be such a one, so it stays the same Python object,
and its only item becomes a `GrowingList`. The real items all have one form, and each part of that
form has a buffer that grows.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import ArrayType, Dim, Value
from plaingrad.library import values
from plaingrad.library.indexing import slice_span
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.stage.context import Restage, heap, staging
from plaingrad.stage.forms import Clash, Fixed, Form, Indivisible, Merge, Number, View
from plaingrad.stage.heap import Attribute, Contents, Snapshot
from plaingrad.stage.merging import Group, opened, parts_of

ADVICE = "Fill an array that is made beforehand, or append a copy of an array that will change."


def growing(thing: Any) -> GrowingList | None:
    is_marked = type(thing) is list and len(thing) == 1 and type(thing[0]) is GrowingList
    return thing[0] if is_marked else None


def start_growing(items: list[Any], outcomes: Iterable[Sequence[Any]]) -> bool:
    """`outcomes` are what the list held at the ends of the paths that changed it."""
    samples, state = list(items), staging()
    for outcome in outcomes:
        is_inner = len(outcome) == 1 and type(outcome[0]) is GrowingList
        samples += outcome[0].samples if is_inner else outcome
    site = (
        ir.current().position,
        sum(each.position == ir.current().position for each in state.lists),
    )
    try:
        long = GrowingList(site, samples)
    except Clash:
        return False
    for item in items:
        long.append(item)
    heap().set(Contents(items), Snapshot([long]))
    return True


def _loose(value: Any, merge: Merge) -> Form:
    """A form in which every number and every array varies."""
    form = opened(value, merge)
    if isinstance(form, Group):
        return replace(form, items=tuple(_loose(item, merge) for item in parts_of(value)))
    if isinstance(form, View):
        blank = (None,) * len(form.shape)
        form = replace(form, layout=(None, None, *form.shape, *blank), is_fresh=True)
        if not form.by_value:
            raise Clash("arrays of one shape that do not change", "others")
    elif not isinstance(form, Number) and (not isinstance(form, Fixed) or merge.is_new(value)):
        raise Clash(form.description, "a number or an array")
    return form


class GrowingList(Indivisible):
    def __init__(self, site: Hashable, samples: list[Any]) -> None:
        self.site, self.samples, self.position = site, samples, ir.current().position
        self.merge = Merge(ir.current().block, 0, site, may_move=False)
        self.form: Form = staging().lessons.item_forms.get(site) or _loose(samples[0], self.merge)
        for sample in samples:
            self.form = self._with(sample)
        self.types = [type for type in self.form.types() if isinstance(type, ArrayType)]
        self.buffers = [ops.alloc(0, grows=True) for _ in self.types]
        self.length: Any = 0
        heap().adopt(self)
        staging().lists.append(self)
        staging().lessons.item_forms.setdefault(site, None)

    def _with(self, item: Any) -> Form:
        own = _loose(item, self.merge)
        return own if own == self.form else self.form.widened(own, self.merge)

    def _rows(self, k: int, count: Dim) -> ops.Region:
        dtype, shape = self.types[k]
        strides = ops.packed((count, *shape), dtype.itemsize)[0]
        return ops.Region(self.buffers[k], 0, (count, *shape), strides, dtype)

    def index(self, key: Any) -> Dim:
        index, length = ir.as_value(values.as_index(key)), values.value_of(self.length)
        ops.check((index >= -length) & (index < length), IndexError, "list index out of range")
        return ops.where(index < 0, index + length, index)

    def get(self, index: Dim) -> Any:
        parts = [ops.read(self._rows(k, 0).row(index)) for k in range(len(self.types))]
        # An item that can be changed would be a copy, so it is frozen.
        return self.form.assemble(iter(parts), replace(self.merge, is_shared=True))

    def put(self, index: Dim, item: Any) -> None:
        try:
            wider = self._with(item)
        except Clash as clash:
            raise unsupported(
                f"a list of run-time length that holds {clash.kinds}", ADVICE
            ) from None
        if wider != self.form:
            lessons = staging().lessons.item_forms
            if any(isinstance(dim, Value) for type in self.types for dim in type.shape):
                raise unsupported("a list of run-time length whose items change their type", ADVICE)
            lessons[self.site] = wider
            raise Restage
        merge = replace(self.merge, opened=[])
        for k, part in enumerate(self.form.take_apart(item, merge)):
            ops.write(self._rows(k, 0).row(index), part)
        for thing in merge.opened:
            heap().freeze(thing)

    def append(self, item: Any) -> None:
        for k, buffer in enumerate(self.buffers):
            ops.extend(buffer, self._rows(k, 0).strides[0])
        self.put(values.as_index(self.length), item)
        self._resize(1)

    def pop(self) -> Any:
        ops.check(values.value_of(self.length) > 0, IndexError, "pop from empty list")
        self._resize(-1)
        return self.get(values.as_index(self.length))

    def _resize(self, change: int) -> None:
        length: Value = values.value_of(self.length) + change
        heap().set(Attribute(self, "length"), values.integer(length))

    def part(self, key: slice) -> list[Any]:
        start, step, count = slice_span(key, values.as_index(self.length))
        other = GrowingList(self.site, self.samples)
        other.length = values.integer(count)
        for k, buffer in enumerate(other.buffers):
            rows = self._rows(k, count)
            ops.extend(buffer, count * rows.strides[0])
            strides = (ir.as_dim(step * rows.strides[0]), *rows.strides[1:])
            chosen = rows._replace(offset=ir.as_dim(start * rows.strides[0]), strides=strides)
            ops.write(other._rows(k, count), ops.read(chosen))
        return heap().adopt([other])  # type: ignore[no-any-return]

    def as_array(self) -> Array:
        count = values.as_index(self.length)
        columns = iter([Array(self._rows(k, count), None) for k in range(len(self.types))])
        if not isinstance(self.form, Number):
            ops.give_up_unless(ops.less(0, count), "an empty list stands where rows are expected")

        def stacked(form: Form) -> Array:
            if isinstance(form, Group) and issubclass(form.kind, tuple | list):
                return np.stack([stacked(item) for item in form.items], axis=1)  # type: ignore[return-value]
            if not isinstance(form, Number | View):
                raise unsupported(f"an array made of a list that holds {form.description}")
            return next(columns).copy()  # type: ignore[no-any-return]

        return stacked(self.form)
