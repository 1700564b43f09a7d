"""Plans how what a staged function returns, and what it did to the caller's objects, comes out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from types import CellType
from typing import Any

from plaingrad import ir
from plaingrad.analysis import is_handle
from plaingrad.interface import (
    ArrayResult,
    Built,
    Exported,
    Filled,
    NumberResult,
    Result,
    Source,
    constant,
)
from plaingrad.ir import Value
from plaingrad.library.arrays import creation
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Record, Scalar
from plaingrad.library.values import python_type, scalar
from plaingrad.ops import Region
from plaingrad.stage.objects.exports import exported
from plaingrad.stage.outside.mirrors import Outside
from plaingrad.stage.state.slots import UNBOUND, Attribute, Contents, Slot, Snapshot
from plaingrad.stage.trees import item_of, rebuilder
from plaingrad.stage.values.choices import Choice, Optional
from plaingrad.stage.values.constants import is_constant
from plaingrad.stage.values.instances import is_python_class
from plaingrad.stage.values.natives import is_plain


class Results:
    """Collects the values to yield. With `is_isolated`, nothing that comes out is the caller's."""

    def __init__(self, outside: Outside, is_isolated: bool) -> None:
        self.outside, self.is_isolated = outside, is_isolated
        self.values: list[Value] = []

    def number(self, value: Value, weak: bool = False) -> NumberResult:
        self.values.append(value)
        return NumberResult(len(self.values) - 1, value.dtype, weak)

    def array(self, region: Region, writeable: bool = True) -> ArrayResult:
        inputs = {input.buffer: input.source for input in self.outside.interface.arrays}
        base = inputs.get(region.buffer)
        found = ArrayResult(len(self.values), region.dtype, len(region.shape), writeable, base)
        self.values += parts_of_array(region)[1 if base else 0 :]
        return found

    def plan(self, thing: Any) -> Result:
        origin = self.outside.origins.get(id(thing))
        if origin and not (self.is_isolated and (isinstance(thing, Array) or rebuilder(thing))):
            return origin.source
        if isinstance(thing, Scalar):
            return self.number(thing.value, thing.weak)
        if isinstance(thing, Array):
            is_copied = self.is_isolated or is_handle(thing.region.buffer)
            array = creation.copy(thing) if is_copied else thing
            found = self.array(array.region, array.writeable is not False)
            return Built([found], _only_item) if isinstance(thing, Record) else found
        if type(thing) is Choice:
            return Built([self.plan(scalar(thing.index)), *map(self.plan, thing.options)], _chosen)
        if type(thing) is Optional:
            parts = [
                self.plan(scalar(thing.present)),
                self.plan(thing.value),
                constant(thing.absent),
            ]
            return Built(parts, _either)
        if simpler := exported(thing):
            return Exported([self.plan(x) for x in simpler[0]], simpler[1])
        self.outside.complete(thing)
        if structure := rebuilder(thing):
            return shaped_like(thing, [self.plan(item_of(thing, key)) for key in structure[0]])
        if type(thing) is set and is_plain(thing):
            return Built([constant(thing)], set)
        if is_plain(thing) or is_constant(thing) or thing is UNBOUND:
            return constant(thing)
        raise unsupported(f"a function that hands out a {python_type(thing).__name__}")

    def with_changes(self, result: Result) -> Result:
        """Also make the changes to the caller's objects that were made to their mirrors."""
        changes = []
        for slot in self.outside.heap.outside_changes:
            origin = self.outside.origins[id(slot.owner)]
            new = slot.owner.copy() if isinstance(slot, Contents) else slot.get()
            changes.append(
                Built([origin.source, self.plan(new)], partial(_change, type(slot), slot.key))
            )
        return Built([result, *changes], _first) if changes else result


def shaped_like(thing: Any, parts: list[Result]) -> Built:
    """A container or an object of the same class, with other items."""
    kind, (keys, make) = type(thing), rebuilder(thing) or ([], None)
    if isinstance(thing, tuple) and make:
        return Built([constant(kind), Built(parts)], tuple.__new__)
    is_object = all(map(is_python_class, kind.__mro__[:-1])) and not any(
        map(_may_be_unbound, parts)
    )
    return (
        Filled(parts, make, kind, keys) if is_object or kind in (list, dict) else Built(parts, make)
    )


def _may_be_unbound(part: Result) -> bool:
    if isinstance(part, Source):
        return part.key is UNBOUND
    return type(part) is Built and part.make is not None


def parts_of_array(region: Region) -> list[Value]:
    return [region.buffer, *map(ir.as_value, (region.offset, *region.shape, *region.strides))]


def places_after(yields: Sequence[Value], like: Mapping[Source, Any]) -> dict[Source, Result]:
    """For new arrays and numbers, which are like these and will be yielded after the others."""
    at, places = len(yields), dict[Source, Result]()
    for source, x in like.items():
        if isinstance(x, Array):
            places[source] = ArrayResult(at, x.region.dtype, x.ndim)
            at += len(parts_of_array(x.region))
        else:
            places[source] = NumberResult(at, x.value.dtype, weak=False)
            at += 1
    return places


def _only_item(array: Any) -> Any:
    return array[()]


def _either(present: bool, value: Any, absent: Any) -> Any:
    return value if present else absent


def _chosen(index: int, *options: Any) -> Any:
    return options[index]


def _first(result: Any, *others: Any) -> Any:
    return result


def _change(kind: type[Slot], key: Any, original: Any, new: Any) -> None:
    if kind is Contents:
        Contents(original).put(Snapshot(Contents(new).get()))
    elif kind is Attribute:
        Attribute(original, key).put(new)
    elif isinstance(original, CellType):
        original.cell_contents = new
        if new is UNBOUND:
            del original.cell_contents
    else:
        original[key] = new
        if new is UNBOUND:
            del original[key]
