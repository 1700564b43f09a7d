"""The functions that were defined before staging began."""

from __future__ import annotations

import builtins
from functools import cached_property
from typing import TYPE_CHECKING, Any

from plaingrad.interface import (
    Source,
)
from plaingrad.stage.state.frames import Closure, Scope, Variable
from plaingrad.stage.state.slots import UNBOUND
from plaingrad.stage.syntax.bodies import Body, body_of
from plaingrad.stage.syntax.source import definition_of

if TYPE_CHECKING:
    from plaingrad.stage.outside.scopes import Scopes


class OutsideFunction(Closure):
    """A function that was defined before staging began. Its code is guarded and not its identity,
    so a fresh lambda on each call needs no fresh compilation."""

    def __init__(self, function: Any, source: Source, outside: Scopes, is_library: bool = False):
        super().__init__(function.__name__, function.__code__.co_filename, is_library)
        self.function, self.source, self.outside = function, source, outside
        self.__qualname__ = function.__qualname__
        self._cells: dict[str, Variable] = {}

    def part(self, name: str) -> Any:
        part = getattr(self.function, name)
        return (
            part
            if self.is_library
            else self.outside.mirror(self.source.then("attribute", name), part)
        )

    @cached_property
    def body(self) -> Body:
        return body_of(definition_of(self.function.__code__, self.function.__globals__))

    @cached_property
    def defaults(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        by_name = self.part("__kwdefaults__") if self.body.arguments.kwonlyargs else None
        trailing = (
            self.part("__defaults__")
            if self.body.arguments.defaults
            else self.function.__defaults__
        )
        return trailing or (), by_name or {}

    @cached_property
    def attributes(self) -> Scope:
        return self.outside.attributes_of(self.source, self.function)

    def free_variable(self, name: str) -> Variable | None:
        names = self.function.__code__.co_freevars
        if name in names and name not in self._cells:
            source = self.source.then("attribute", "__closure__").then("index", names.index(name))
            cell = self.function.__closure__[names.index(name)]
            self._cells[name] = Variable(self.outside.cell(source, cell), name)
        return self._cells.get(name)

    def global_variable(self, name: str) -> Variable:
        if not self.is_library:
            self.outside.guard(
                "is", self.source.then("attribute", "__globals__"), self.function.__globals__
            )
        return Variable(self.outside.namespace(self.function.__globals__, self.is_library), name)


def builtin(name: str, outside: Scopes, is_library: bool) -> Any:
    if is_library:
        return vars(builtins).get(name, UNBOUND)
    return Variable(outside.namespace(vars(builtins)), name).get()
