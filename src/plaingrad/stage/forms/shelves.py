"""Numbered values in memory. They all have one form, and each part of that has a buffer."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError
from plaingrad.ir import ArrayType, Block, Dim, Value
from plaingrad.records import dataclass
from plaingrad.stage.forms.arrays import View
from plaingrad.stage.forms.basic import NOBODY, Clash, Form, Merge, Numbered, is_same
from plaingrad.stage.forms.composites import is_composite
from plaingrad.stage.forms.merging import form_of, join, nested_forms
from plaingrad.stage.state.context import heap, staging, unreachable
from plaingrad.stage.state.frames import Scope
from plaingrad.stage.state.lessons import Remediable, Restage
from plaingrad.stage.state.slots import DEAD, Key, Marker
from plaingrad.stage.values.choices import Choice
from plaingrad.stage.values.texts import Text

ADVICE = "Fill an array that is made beforehand."


@dataclass(frozen=True)
class Listed(Numbered):
    """One of the objects that the shelf has been given whole, such as strings and functions."""

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        return [ir.as_value(merge.shelf.catalogue.number(value))]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        index, options = next(parts), merge.shelf.catalogue.read(self.kind)
        if not options:
            return DEAD
        return Choice(index, tuple(options)) if len(options) > 1 else options[0]


class Catalogue:
    """The objects that a shelf keeps whole, numbered class by class."""

    def __init__(self, home: Block) -> None:
        self.home = home
        self.options: dict[type, list[Any]] = {}
        self._was_read: set[type] = set()

    def read(self, kind: type) -> list[Any]:
        self._was_read.add(kind)
        return self.options.get(kind, [])

    def number(self, thing: Any) -> int:
        options = self.options.setdefault(type(thing), [])
        for k, option in enumerate(options):
            if is_same(option, thing):
                return k
        if type(thing) in self._was_read:
            staging().revised.append(self.home)
        options.append(thing)
        return len(options) - 1


@dataclass(frozen=True)
class Lost(Form):
    """What memory cannot hold. That is no error until somebody asks for it."""

    why: str
    description = "something unusable"

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        cause = f"cannot compile a list of run-time length that holds {self.why}"
        raise CannotCompileError(cause, ADVICE)


class Shelf:
    """The form is what earlier tries found. If a value does not fit it, this try is stale."""

    def __init__(
        self,
        site: Hashable,
        samples: Sequence[Any] = (),
        first: Form = NOBODY,
        is_scratch: bool = False,
    ) -> None:
        self.site, self.home = site, ir.current().block
        self.catalogue = Catalogue(self.home)
        self.is_scratch = is_scratch  # whether copies of the caller's objects will do
        self.merge = Merge(self.home, heap().now(), site, may_move=False, is_lenient=True)
        self.merge.shelf, self.merge.parks = self, True
        self._key = site, site in staging().lessons.by_reference
        self.form: Form = staging().lessons.item_forms.get(self._key) or first
        staging().lessons.has_compromised = True
        self.fit(samples)

    def fit(self, samples: Sequence[Any]) -> None:
        for sample in samples:
            self.form = self._with(sample)
        self.types = [type for type in self.form.types() if isinstance(type, ArrayType)]
        with ir.current().inside(self.home):
            self.buffers = [ops.alloc(0, grows=True) for _ in self.types]
        staging().lasting.update(buffer.node for buffer in self.buffers)

    def twin(self) -> Shelf:
        """An empty shelf that rows of this one can be copied to."""
        other = Shelf(self.site, first=self.form)
        other.catalogue = self.catalogue
        return other

    def listed(self, value: Any) -> Form | None:
        """The form of a value that is to be kept whole."""
        if isinstance(value, tuple | slice | Key | Marker | Text) or value is None or value is ...:
            return None
        birth = heap().birth(value)
        if is_composite(value):
            is_changed = heap().sites(value) & staging().lessons.general
            is_whole = isinstance(value, Scope) or (
                birth == 0 and (not self.is_scratch or is_changed)
            )
            if not is_whole or birth is None or birth > self.merge.start:
                return None
        if birth is not None and birth > self.merge.start:
            raise Clash(f"a {type(value).__name__} made there", "other things", is_final=True)
        return Listed(type(value))

    def _with(self, item: Any) -> Form:
        if isinstance(self.form, Lost):
            return self.form
        try:
            wider = join(self.form, form_of(item, self.merge), self.merge)
        except Clash as clash:
            if clash.groups:
                raise Remediable(
                    f"cannot compile a list of run-time length that holds {clash.kinds}", ADVICE
                ).about(*clash.groups, is_pooled=True) from None
            return Lost(clash.kinds)
        if any(isinstance(x, View) and not x.by_value for x in nested_forms(wider)):
            self._park_arrays()
        return wider

    def _admit(self, item: Any) -> None:
        if (wider := self._with(item)) != self.form:
            self._learn(wider)

    def _park_arrays(self) -> None:
        staging().lessons.by_reference.add(self.site)
        raise Restage

    def _learn(self, wider: Form) -> None:
        lessons, self.form = staging().lessons, wider
        views = [form for form in nested_forms(wider) if isinstance(form, View)]
        if any(isinstance(dim, Value) for view in views for dim in view.shape):
            self._park_arrays()
        lessons.item_forms[self._key], lessons.is_stale = wider, True
        self.fit(())

    def rows(self, k: int, start: Dim, count: Dim, step: Dim = 1) -> ops.Region:
        dtype, shape = self.types[k]
        size, *strides = ops.packed((1, *shape), dtype.itemsize)[0]
        offset, stride = ir.as_dim(start * size), ir.as_dim(step * size)
        return ops.Region(self.buffers[k], offset, (count, *shape), (stride, *strides), dtype)

    def extend(self, count: Dim, zeroed: bool = False) -> None:
        for k, buffer in enumerate(self.buffers):
            ops.extend(buffer, ir.as_dim(count * self.rows(k, 0, 0).strides[0]), zeroed)

    def get(self, index: Dim) -> Any:
        parts = [ops.read(self.rows(k, 0, 0).row(index)) for k in range(len(self.types))]
        # An item that can be changed would be a copy, so it is frozen.
        item = self.form.assemble(iter(parts), replace(self.merge, is_shared=True))
        return unreachable() if item is DEAD else item

    def _parts(self, item: Any) -> list[Value]:
        self._admit(item)
        merge = replace(self.merge, opened=[])
        parts = self.form.take_apart(item, merge)
        for thing in merge.opened:
            heap().freeze(thing)
        return parts

    def put(self, index: Dim, item: Any) -> None:
        for k, part in enumerate(self._parts(item)):
            ops.write(self.rows(k, 0, 0).row(index), part)

    def put_all(self, start: Dim, items: Sequence[Any]) -> None:
        for item in items:
            self._admit(item)
        for k, column in enumerate(zip(*map(self._parts, items), strict=True)):
            rows = self.rows(k, start, len(items))
            if all(isinstance(part, ir.Const) for part in column):
                ops.write(rows, ir.const(np.array([part.data for part in column]), rows.dtype))
            else:
                for row, part in enumerate(column):
                    ops.write(rows.row(row), part)

    def copy_from(self, source: Shelf, span: tuple[Dim, Dim, Dim], to: Dim) -> None:
        """`span` is the start, the step and the count."""
        if source.form != self.form:
            source._learn(self.form)
        start, step, count = span
        for k in range(len(self.types)):
            ops.write(self.rows(k, to, count), ops.read(source.rows(k, start, count, step)))
