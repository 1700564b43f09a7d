"""The places outside in which staged code looks up names: classes, modules, cells and functions."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any

from plaingrad.interface import MISSING, Guard, Interface, Source, constant
from plaingrad.records import dataclass
from plaingrad.stage.outside.functions import OutsideFunction
from plaingrad.stage.state.frames import Closure, Scope
from plaingrad.stage.state.heap import Heap
from plaingrad.stage.state.slots import UNBOUND, Attribute, is_slot_descriptor
from plaingrad.stage.values.constants import is_generated
from plaingrad.stage.values.instances import Model, is_python_class
from plaingrad.stage.values.modelling import is_model_function


@dataclass
class Origin:
    source: Source
    original: Any
    mirror: Any
    loaded: set[str] | None = None  # for an object, the attributes looked at; None once all are


class Scopes:
    """The part of `Outside` that looks names up, and keeps the origins and the guards."""

    def __init__(self, interface: Interface, heap: Heap) -> None:
        self.interface, self.heap = interface, heap
        self.origins: dict[int, Origin] = {}  # by the id of the mirror
        self.by_original: dict[int, Origin] = {}
        self._guarded: set[tuple[str, Source]] = set()
        self._classes: dict[type, SimpleNamespace] = {}  # with what has been assigned to each

    def mirror(self, source: Source, thing: Any, is_variable: bool = False) -> Any:
        raise NotImplementedError

    def guard(self, test: Any, source: Source, expected: Any) -> None:
        is_pairwise = test in ("same", "other", "apart", "distance")
        if source.step != "constant" and (is_pairwise or (test, source) not in self._guarded):
            self._guarded.add((test, source))
            self.interface.steps.append(Guard(test, source, expected))

    def _dict_of(self, source: Source) -> Source:
        self.guard("type", source.then("attribute", "__dict__"), dict)
        return source.then("attribute", "__dict__")

    def class_attribute(self, kind: type, name: str) -> Any:
        """What `kind` or one of its bases defines, unbound."""
        for base in kind.__mro__ if self._classes else ():
            changed = Attribute(self._classes.get(base), name).get()
            if changed is not UNBOUND:
                return changed
            if name in vars(base):
                break
        owner = next((base for base in kind.__mro__ if name in vars(base)), None)
        found = MISSING if owner is None else vars(owner)[name]
        if is_model_function(found):
            return self.library_function(found)
        if not is_python_class(kind) or issubclass(kind, Model):
            return UNBOUND if found is MISSING else found
        if self.heap.birth(kind):  # Staged code made it.
            inherited = owner and not self.heap.birth(owner) and self.class_attribute(owner, name)
            is_own = owner is None or self.heap.birth(owner)
            return (UNBOUND if found is MISSING else found) if is_own else inherited
        source = constant(kind).then("class_attribute", name)
        is_builtin = owner is not None and (not is_python_class(owner) or is_generated(found))
        if is_builtin or is_slot_descriptor(found):
            self.guard("is", source, found)
            return found
        return self.mirror(source, found)

    def class_slot(self, kind: type, name: str) -> Attribute:
        """Where a new value goes. The class itself is left as it is."""
        if self.heap.birth(kind):
            return Attribute(kind, name)
        if kind not in self._classes:
            changes = self._classes[kind] = self.heap.adopt(SimpleNamespace(), from_outside=True)
            self.origins[id(changes)] = Origin(constant(kind), kind, changes)
        slot = Attribute(self._classes[kind], name)
        if slot.get() is UNBOUND and name in vars(kind):
            slot.put(self.class_attribute(kind, name))
        return slot

    def attributes_of(self, source: Source, function: Any) -> Scope:
        names, source = vars(function), self._dict_of(source)
        return self._remember_scope(
            source,
            names,
            lambda name: self.mirror(source.then("key", name), names.get(name, MISSING)),
        )

    def namespace(self, names: dict[str, Any], is_trusted: bool = False) -> Scope:
        """A module's globals."""
        if id(names) not in self.by_original:

            def load(name: str) -> Any:
                if is_trusted:
                    found = names.get(name, UNBOUND)
                    is_ours = isinstance(found, FunctionType) and found.__globals__ is names
                    return self.library_function(found) if is_ours else found
                return self.mirror(constant(names).then("key", name), names.get(name, MISSING))

            self._remember_scope(constant(names), names, load)
        scope: Scope = self.by_original[id(names)].mirror
        return scope

    def cell(self, source: Source, cell: Any) -> Scope:
        if known := self.by_original.get(id(cell)):
            self.guard("same", source, known.source)
            return known.mirror  # type: ignore[no-any-return]

        def load(name: str) -> Any:
            try:
                contents = cell.cell_contents
            except ValueError:
                contents = MISSING
            return self.mirror(source.then("attribute", "cell_contents"), contents)

        return self._remember_scope(source, cell, load)

    def _remember_scope(self, source: Source, original: Any, load: Callable[[str], Any]) -> Scope:
        scope = Scope(load)
        self.origins[id(scope)] = self.by_original[id(original)] = Origin(source, original, scope)
        self.heap.adopt(scope, from_outside=True)
        return scope

    def library_function(self, function: Any) -> Closure:
        if id(function) not in self.by_original:
            closure = OutsideFunction(function, constant(function), self, is_library=True)
            self.by_original[id(function)] = Origin(constant(function), function, closure)
        return self.by_original[id(function)].mirror  # type: ignore[no-any-return]
