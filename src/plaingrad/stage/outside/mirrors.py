"""Everything that staged code reads from outside: arguments, globals, cells and their attributes.

Staged code never holds a mutable object of the caller's. It gets a mirror, so it cannot change
the original by accident, and each fact that the mirror shows is guarded. Objects are mirrored
attribute by attribute, as they are read.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from plaingrad import ir, limits
from plaingrad.errors import NotDifferentiableError
from plaingrad.interface import (
    MISSING,
    MODEST,
    AddressInput,
    Interface,
    NumberInput,
    Source,
    constant,
)
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Scalar
from plaingrad.library.values import dtype_of, is_weak
from plaingrad.placement import Place, place_of
from plaingrad.stage.outside.arrays import ArrayImporter, History, Sharing
from plaingrad.stage.outside.float_lists import FloatLists, packed
from plaingrad.stage.outside.scopes import Origin, Scopes
from plaingrad.stage.outside.structures import Structure
from plaingrad.stage.state.heap import Heap
from plaingrad.stage.state.slots import (
    UNBOUND,
    Attribute,
    attribute_names,
    is_slot_descriptor,
    stored_attributes,
)
from plaingrad.stage.values.constants import (
    Stream,
    is_constant,
    is_table_of_text,
)
from plaingrad.stage.values.instances import (
    VALUES,
    is_excluded,
    is_python_class,
)
from plaingrad.user_code import is_trusted

MOST_TOLD_APART = 5000
IMMUTABLE = (str, bytes, range, np.dtype, frozenset, np.str_)


class Outside(Scopes):
    def __init__(
        self,
        interface: Interface,
        heap: Heap,
        history: History,
        sharing: Sharing,
        generalise: Callable[[Any, Source], Any],
    ) -> None:
        """`generalise` gives the run-time form of a mirrored container, where that is wanted."""
        super().__init__(interface, heap)
        self.history, self._generalise = history, generalise
        self.top = ir.current().block
        self.arrays = ArrayImporter(self.top, history, sharing)
        self.float_lists = FloatLists()
        self.variables: dict[Source, Any] = {}  # the tracers to differentiate with respect to
        self._by_source: dict[Source, Any] = {}
        self._within: set[int] = set()
        self._variable_objects: dict[int, Source] = {}  # by the id of the original
        self._told_apart: set[frozenset[int]] = set()
        self.keys: dict[int, Any] = {}  # the mirrors that were hashed by their identity

    def mirror(self, source: Source, thing: Any, is_variable: bool = False) -> Any:
        """Each leaf of a variable is its own, so nothing in it is shared with another mirror."""
        if source not in self._by_source:
            limits.require_few_inputs(source, len(self._by_source), len(self.top.params))
            with ir.current().inside(self.top):
                made = self._mirror(source, thing, is_variable)
            self._by_source[source] = self._generalise(made, source)
        return self._by_source[source]

    def _mirror(self, source: Source, thing: Any, is_variable: bool) -> Any:
        kind = type(thing)
        if is_table_of_text(thing) and thing.ndim == 1:
            self.guard("type", source, kind)
            self.guard("equal", source.then("attribute", "dtype"), thing.dtype)
            self.guard("equal", source.then("attribute", "shape"), thing.shape)
            for k, item in enumerate(thing):
                self.guard("equal", source.then("index", k), item)
            return thing.copy()
        if kind is np.ndarray:
            return self._array(source, thing, is_variable and thing.dtype.kind in "fcV")
        if (place := place_of(thing)) and (phantom := place.phantom(thing)) is not None:
            return self._array(source, phantom, is_variable and phantom.dtype.kind in "fcV", place)
        if kind in (int, float, complex) or isinstance(thing, np.number):
            return self._number(source, thing, is_variable)
        if isinstance(thing, (*IMMUTABLE, *VALUES)) and (
            not is_python_class(kind) or is_trusted(kind.__module__)
        ):
            self.guard("equal", source, thing)
            # Ranges of the same items are equal, whatever their bounds.
            for name in ("start", "stop", "step") if kind is range else ():
                self.guard("equal", source.then("attribute", name), getattr(thing, name))
            return thing
        if is_constant(thing):
            self.guard("is", source, thing)
            return UNBOUND if thing is MISSING else thing
        if (known := self.by_original.get(id(thing))) and not is_variable:
            self.guard("same", source, known.source)
            return self._by_source.get(known.source, known.mirror)
        for name in [name for name in Stream.NAMES if thing is getattr(sys, name)]:
            self.guard("same", source, constant(vars(sys)).then("key", name))
            return Stream(name)
        self.guard("type", source, kind)
        if not is_variable:
            return Structure(self, source, thing, is_variable).mirror()
        if id(thing) in self._within:
            raise NotDifferentiableError(f"{source} contains itself, so it has no gradient")
        self._within.add(id(thing))
        self._variable_objects[id(thing)] = source
        try:
            return Structure(self, source, thing, is_variable).mirror()
        finally:
            self._within.discard(id(thing))

    def address_of(self, source: Source) -> ir.Value:
        """For an object that compiled code only hands to its callbacks."""
        param = self.top.add_param(ir.INDEX)
        self.interface.steps.append(AddressInput(source, param))
        return param

    def float_list(self, source: Source, floats: Any) -> list[Any]:
        kind = type(floats[0])
        array = self._array(
            source.then("call", (packed, constant(kind))), packed(floats, kind), False
        )
        return self.float_lists.items_of(array.region, len(floats), weak=kind is float)

    def _array(
        self, source: Source, array: Any, is_variable: bool, place: Place | None = None
    ) -> Any:
        imported = self.arrays.bring(source, array, is_variable, place)
        self.interface.steps.append(imported.input)
        if is_variable:
            self.variables[source] = imported.seen
        self.origins[id(imported.seen)] = Origin(source, array, imported.seen)
        return imported.seen

    def _number(self, source: Source, number: Any, is_variable: bool) -> Any:
        dtype = dtype_of(number)
        is_inexact = ir.is_inexact(dtype)
        is_argument = source.ancestry()[-1].step in ("argument", "keyword")
        is_run_time = (is_inexact and is_argument) or self.history.varies(source, number)
        if not is_run_time or (type(number) is int and abs(number) >= 2**63):
            self.guard("equal", source, number)
            return number
        param = self.top.add_param(ir.ArrayType(dtype))
        if type(number) is int and abs(number) <= MODEST:
            param.limits = -MODEST, MODEST
        self.interface.steps.append(NumberInput(source, number, param))
        tracer = Scalar(param, is_weak(number))
        if is_variable and is_inexact:
            self.variables[source] = tracer
        return tracer

    def load_attribute(self, mirror: Any, name: str, is_variable: bool = False) -> None:
        """Fetch what the original of `mirror` stores under `name`, if that has not been done."""
        origin = self.origins.get(id(mirror))
        if origin is None or origin.loaded is None or name in origin.loaded:
            return
        origin.loaded.add(name)
        if not is_slot_descriptor(getattr(type(mirror), name, None)):
            if not hasattr(mirror, "__dict__"):
                return
            self._dict_of(origin.source)
        source = part_source(origin.source, origin.original, name)
        if not is_variable:
            self._refuse_hidden_variable(origin, name)
        found = Attribute(origin.original, name).get()
        value = self.mirror(source, MISSING if found is UNBOUND else found, is_variable)
        Attribute(mirror, name).put(value)

    def _refuse_hidden_variable(self, origin: Origin, name: str) -> None:
        """A function has no gradient, so what a model reads through one of its own is lost."""
        twin = self._variable_objects.get(id(origin.original))
        if (
            twin is None
            or twin == origin.source
            or twin.ancestry()[-1] not in origin.source.ancestry()
        ):
            return
        part = part_source(twin, origin.original, name)
        if any(part in variable.ancestry() for variable in self.variables):
            raise NotDifferentiableError(
                f"{part} is read through a function that the argument itself stores, so its "
                "gradient would be lost",
                "Store the object and call its method, instead of a lambda or a bound method.",
            )

    def tell_apart(self, a: Any, b: Any) -> None:
        """Native code will take two mirrors for two objects, which they must then stay."""
        pair = frozenset((id(a), id(b)))
        if a is b or type(a) is not type(b) or pair in self._told_apart:
            return
        self._told_apart.add(pair)
        first, second = self.origins[id(a)], self.origins[id(b)]
        if first.original is second.original:
            raise unsupported(f"a comparison of {first.source} and {second.source}, which are one")
        if len(self._told_apart) > MOST_TOLD_APART:
            raise unsupported("comparisons among so many objects", "Refer to them by number.")
        self.guard("other", first.source, second.source)

    def complete(self, mirror: Any, is_variable: bool = False) -> None:
        """Load every attribute, for code that looks at them without asking us."""
        origin = self.origins.get(id(mirror))
        if origin is None or origin.loaded is None:
            return
        if hasattr(mirror, "__dict__"):
            self.guard("keys", self._dict_of(origin.source), list(vars(origin.original)))
        for name in attribute_names(origin.original):
            self.load_attribute(mirror, name, is_variable and not is_excluded(mirror, name))
        # They were loaded in the order in which they were wanted.
        own, first = stored_attributes(mirror), stored_attributes(origin.original)
        for name in [*filter(own.__contains__, first), *[x for x in own if x not in first]]:
            own[name] = own.pop(name)
        origin.loaded = None


def part_source(source: Source, thing: Any, key: Any) -> Source:
    """The way to an item of a container, or to an attribute that an object stores itself."""
    if isinstance(thing, tuple | list | dict):
        return source.then("key" if isinstance(thing, dict) else "index", key)
    if is_slot_descriptor(getattr(type(thing), key, None)):
        return source.then("attribute", key)
    return source.then("attribute", "__dict__").then("key", key)
