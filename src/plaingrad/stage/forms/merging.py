"""Finds the form that covers several values. The forms here are made of other forms."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.ir import Value
from plaingrad.library.registry import Proxy
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import PYTHON_NUMBERS, dtype_of, is_weak
from plaingrad.records import dataclass
from plaingrad.stage.forms.arrays import View, array_form
from plaingrad.stage.forms.basic import NOBODY, Clash, Fixed, Form, Merge, Number, Reference
from plaingrad.stage.forms.composites import is_composite, is_immutable, put_together, taken_apart
from plaingrad.stage.forms.visibility import (
    has_open_keys,
    is_absent,
    is_kept_whole,
    is_undecided,
    is_visible,
    keeps_identity,
    kind_of,
    without,
)
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.lessons import Sites
from plaingrad.stage.state.slots import DEAD, UNBOUND, Key, Snapshot
from plaingrad.stage.values.choices import Choice, Optional
from plaingrad.stage.values.instances import is_plain_class, is_plain_instance
from plaingrad.stage.values.references import LongList, growing, row_of
from plaingrad.stage.values.texts import Text

# A variable that holds more kinds of value than this is probably growing without end.
MOST_VARIANTS, MOST_LENGTHS = 8, 3


@dataclass(frozen=True)
class Group(Form):
    """A tuple, a container or an object, merged item by item."""

    kind: type
    names: tuple[Any, ...]
    items: tuple[Form, ...]
    made_at: Sites = frozenset()
    is_frozen: bool = False  # whether it may itself be a copy that stands in

    @property
    def description(self) -> str:
        kind = "container" if self.kind is Snapshot else self.kind.__name__
        return f"a {kind} of {len(self.items)} items"

    @property
    def sites(self) -> Sites:
        return self.made_at

    @property
    def family(self) -> Hashable:
        return self.kind if is_plain_class(self.kind) else (self.kind, self.names, len(self.items))

    def widened(self, other: Form, merge: Merge) -> Form:
        if not isinstance(other, Group) or other.family != self.family:
            return super().widened(other, merge)
        # Objects of one class need not have the same attributes.
        names = (*self.names, *[name for name in other.names if name not in self.names])
        mine, theirs = (_by_name(x.names, x.items, names, Fixed(UNBOUND)) for x in (self, other))
        inner = replace(merge, collapses=False)
        items = _each(lambda pair: join(pair[0], pair[1], inner), zip(mine, theirs, strict=True))
        return Group(
            self.kind, names, items, self.sites | other.sites, self.is_frozen or other.is_frozen
        )

    def types(self) -> list[ir.Type]:
        return [type for item in self.items for type in item.types()]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        if not is_immutable(value) and not isinstance(value, Proxy):
            merge.opened.append(value)
        pairs = zip(self.items, _by_name(*taken_apart(value), self.names, UNBOUND), strict=True)
        return [part for form, item in pairs for part in form.take_apart(item, merge)]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        items = [item.assemble(parts, merge) for item in self.items]
        if merge.shelf and any(item is DEAD for item in items):
            return DEAD
        thing = put_together(self.kind, self.names, items)
        if not is_immutable(thing):
            heap().made_at(thing, self.sites)
            if self.is_frozen or merge.is_entangled():
                heap().freeze(thing)
        return thing


def _each(find: Callable[[Any], Form], items: Iterable[Any]) -> tuple[Form, ...]:
    """Goes on after a clash, so that one more try can mend all of them."""
    forms, clashes = [], []
    for item in items:
        try:
            forms.append(find(item))
        except Clash as clash:
            clashes.append(clash)
    if clashes:
        clashes[0].groups += [sites for clash in clashes[1:] for sites in clash.groups]
        raise clashes[0]
    return tuple(forms)


def _by_name(names: Any, items: Any, wanted: Any, missing: Any) -> Any:
    if names == wanted:
        return items
    return [items[names.index(name)] if name in names else missing for name in wanted]


@dataclass(frozen=True)
class Maybe(Form):
    absent: Fixed
    form: Form

    @property
    def description(self) -> str:
        return self.form.description

    def widened(self, other: Form, merge: Merge) -> Form:
        other = _wide(other, merge) if is_undecided(other) else other
        if isinstance(other, Maybe) and other.absent == self.absent:
            other = other.form
        elif isinstance(other, Maybe):
            return self.widened(other.form, merge).widened(other.absent, merge)
        return self if other == self.absent else Maybe(self.absent, join(self.form, other, merge))

    def types(self) -> list[ir.Type]:
        return [ir.FLAG, *self.form.types()]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        present, rest = without(value, self.absent.value)
        return [present, *self.form.take_apart(rest, merge)]

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        present, value = next(parts), self.form.assemble(parts, merge)
        return self.absent.value if value is DEAD else Optional(present, self.absent.value, value)


@dataclass(frozen=True)
class OneOf(Form):
    """An index, and the parts of each variant. No two variants are of one family."""

    variants: tuple[Form, ...]

    @property
    def description(self) -> str:
        return self.variants[0].description

    def widened(self, other: Form, merge: Merge) -> Form:
        variants = list(self.variants)
        for new in other.variants if isinstance(other, OneOf) else [other]:
            families = [_family(each, merge) for each in variants]
            if (family := _family(new, merge)) in families:
                k = families.index(family)
                variants[k] = join(variants[k], new, merge)
            else:
                variants.append(new)
        _require_few(variants)
        return OneOf(tuple(variants))

    def types(self) -> list[ir.Type]:
        return [ir.INDEX, *[type for variant in self.variants for type in variant.types()]]

    def parts(self, value: Any, merge: Merge) -> list[Value]:
        families = [_family(variant, merge) for variant in self.variants]
        if Fixed(value) in self.variants:
            chosen = self.variants.index(Fixed(value))
        else:
            chosen = families.index(opened(value, merge).family)
        parts = [ir.as_value(chosen)]
        for k, variant in enumerate(self.variants):
            parts += variant.take_apart(value if k == chosen else DEAD, merge)
        return parts

    def assemble(self, parts: Iterator[Value], merge: Merge) -> Any:
        index, options = next(parts), [variant.assemble(parts, merge) for variant in self.variants]
        # A shelf may hold nothing yet of some variant.
        some = next((option for option in options if option is not DEAD), DEAD)
        return (
            Choice(index, tuple(some if x is DEAD else x for x in options))
            if some is not DEAD
            else DEAD
        )


def _one_of(forms: list[Form], merge: Merge) -> Form:
    every: Form = OneOf(())
    for form in forms:
        every = every.widened(form, merge)
    return every


def _family(form: Form, merge: Merge) -> Hashable:
    if not isinstance(form, Fixed):
        return form.family
    wide = form if keeps_identity(form.value) else opened(form.value, merge)
    return [form] if isinstance(wide, Fixed) else wide.family  # type: ignore[return-value]


def _require_few(variants: list[Form]) -> None:
    made = [x for x in variants if isinstance(x, Group) and not issubclass(x.kind, Text)]
    kinds = [x.kind for x in made]
    alike = [x for x in made if kinds.count(x.kind) > MOST_LENGTHS]
    if alike or len(made) > MOST_VARIANTS:
        sites = frozenset().union(*[x.sites for x in alike])
        raise Clash(made[0].description, made[-1].description, sites, is_final=True)


def form_of(value: Any, merge: Merge) -> Form:
    staging().budget.spend()
    if merge.shelf and value is not DEAD:
        return opened(value, merge)
    if is_visible(value, merge):
        return Fixed(value)
    form = opened(value, merge)
    if isinstance(form, Fixed):
        raise Clash(f"{form.description} made there", "something else", is_final=True)
    return form


def opened(value: Any, merge: Merge) -> Form:
    """The narrowest form of `value` that other values can be joined to."""
    if type(value) in PYTHON_NUMBERS or isinstance(value, Scalar | np.number | np.bool_):
        return Number(dtype_of(value), is_weak(value))
    if isinstance(value, Array):
        return array_form(value, merge)
    if type(value) is Choice:
        forms = [form_of(option, merge) for option in value.options]
        if merge.shelf:
            return functools.reduce(lambda a, b: join(a, b, merge), forms)
        return _one_of(forms, merge)
    if type(value) is Optional:
        return Maybe(Fixed(value.absent), NOBODY).widened(form_of(value.value, merge), merge)
    if row := row_of(value):
        return row.form  # type: ignore[no-any-return]
    if growing(value):
        sites = heap().sites(value)
        raise Clash("a list of run-time length", "a different list", sites, is_final=True)
    if merge.shelf and (listed := merge.shelf.listed(value)):
        return listed  # type: ignore[no-any-return]
    return _group(value, merge) if is_composite(value) else Fixed(value)


def _group(value: Any, merge: Merge) -> Form:
    sites, (names, items) = heap().sites(value), taken_apart(value)
    if id(value) in merge.within:
        raise Clash("an object that holds itself", "something else", sites, is_final=True)
    if (
        not is_visible(names, merge)
        or merge.is_new(type(value))
        or any(value is frame for frame in staging().frames)
    ):
        raise Clash(f"a {type(value).__name__} made there", "something else", sites, is_final=True)
    merge.within.add(id(value))
    try:
        forms = _each(lambda item: form_of(item, merge), items)
    finally:
        merge.within.discard(id(value))
    # A chain of such objects would have a longer form on each trip.
    is_chain = any(
        sites & x.sites for form in forms for x in nested_forms(form) if isinstance(x, Group)
    )
    if is_chain and not isinstance(value, list | dict):
        raise Clash("a chain of objects", "a longer one", sites, is_final=True)
    return Group(type(value), names, forms, sites, not merge.shelf and heap().is_frozen(value))


def nested_forms(form: Form) -> Iterator[Form]:
    yield form
    inner = getattr(form, "items", None) or getattr(form, "variants", ())
    for each in [form.form] if isinstance(form, Maybe) else inner:
        yield from nested_forms(each)


def _wide(form: Form, merge: Merge) -> Form:
    if not isinstance(form, Fixed):
        return form
    # An object that stayed out of its class's pool is the caller's, and is known to be changed.
    if is_plain_instance(form.value):
        stays_whole = bool(staging().lessons.pools.keys() & heap().sites(form.value))
    else:
        stays_whole = callable(form.value)
    return form if stays_whole and is_kept_whole(form) else opened(form.value, merge)


def join(a: Form, b: Form, merge: Merge) -> Form:
    if a == b or b == NOBODY:
        return a
    if a == NOBODY:
        return b
    if any(isinstance(x, Fixed) and isinstance(x.value, Key | LongList) for x in (a, b)):
        raise Clash("some items", "others", is_final=True)
    a, b = (_wide(x, merge) if is_undecided(x) else x for x in (a, b))
    for one, other in (a, b), (b, a):
        if isinstance(one, Maybe):
            return one.widened(other, merge)
    for one, other in (a, b), (b, a):
        if is_absent(one):
            return Maybe(one, other)  # type: ignore[arg-type]
    are_whole = is_kept_whole(a) and is_kept_whole(b) and not merge.collapses
    if are_whole or isinstance(a, OneOf) or isinstance(b, OneOf):
        return _one_of([a, b], merge)
    try:
        return _join_opened(a, b, merge)
    except Clash as clash:
        is_contents = any(kind_of(x) is Snapshot for x in (a, b))
        is_table = any(has_open_keys(x) for x in (a, b))
        if clash.is_final or is_contents or is_table or merge.collapses or not merge.is_lenient:
            raise
    staging().lessons.has_compromised = True
    return _one_of([a, b], merge)


def _join_opened(a: Form, b: Form, merge: Merge) -> Form:
    wide_a, wide_b = _wide(a, merge), _wide(b, merge)
    for one, wide_one, other, wide_other in (a, wide_a, b, wide_b), (b, wide_b, a, wide_a):
        is_seed = isinstance(wide_one, Number) and isinstance(wide_other, View)
        if isinstance(one, Fixed) and is_seed and merge.allows_absent_number:
            return Maybe(one, other)
    pooled = [x for x in (wide_a, wide_b) if isinstance(x, Reference) and x.kind is list]
    if pooled and kind_of(wide_a) is kind_of(wide_b) and wide_a != wide_b:
        raise Clash("a list", "a different list", wide_a.sites | wide_b.sites, is_final=True)
    for one, other in (wide_a, wide_b), (wide_b, wide_a):
        stands_for = getattr(kind_of(other), "python_type", None)
        if stands_for in (dict, set) and issubclass(kind_of(one) or object, stands_for):
            raise Clash(one.description, "one whose keys vary", one.sites, is_final=True)
    return wide_a if wide_a == wide_b else wide_a.widened(wide_b, merge)
