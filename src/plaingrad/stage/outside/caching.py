"""`functools.cache`. A cached function is taken to be pure, so its cache only has to save time."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from plaingrad import ir
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import Closure, Nested, Scope
from plaingrad.stage.syntax.bodies import Body
from plaingrad.stage.values.keys import is_constant_key
from plaingrad.stage.values.modelling import MODELS, Native, invoke, single


class Cached(Closure):
    def __init__(self, function: Closure) -> None:
        super().__init__(function.__name__, function.file)
        self.function, function.is_cached = function, True
        self.attributes = Scope()
        self.attributes.values = {"__wrapped__": function, "cache_clear": Native(self._clear)}
        heap().make_as_old(self, function)
        is_inner = isinstance(function, Nested) and function.body in staging().lessons.recursive
        self.table = _new_table() if is_inner else None

    @cached_property
    def body(self) -> Body:
        return self.function.body

    def _clear(self) -> None:
        staging().remembered.clear()
        if self.body in staging().lessons.recursive:
            invoke(MODELS[Cached, "clear"], self._table())

    def _table(self) -> Any:
        """Without one, a recursion at run time might take exponential time."""
        return single(self, _new_table) if self.table is None else self.table

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        state, block = staging(), ir.current().block
        if self.body in state.lessons.recursive:
            return invoke(MODELS[Cached, "call"], self._table(), self.function, args, kwargs)
        if not is_constant_key((*args, *kwargs.values())):
            return self.function(*args, **kwargs)
        key = self, args, tuple(map(type, args)), tuple(kwargs.items())
        if key not in state.remembered or not state.remembered[key][0].encloses(block):
            found = self.function(*args, **kwargs)
            state.remembered[key] = ir.current().block, found
        return state.remembered[key][1]


def _new_table() -> Any:
    return invoke(MODELS[Cached, "table"])
