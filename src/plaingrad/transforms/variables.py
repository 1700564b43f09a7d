"""Calls a function on variables of its own, inside a tier. Every derivative starts here."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from plaingrad.ir import ArrayType
from plaingrad.library.derivatives import Linear, Values, differentiator
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import python_type
from plaingrad.records import dataclass
from plaingrad.stage.packing import (
    Packing,
    contents,
    ends_in_excluded,
    is_differentiable,
    pack,
    require_transparent,
    types_of,
)
from plaingrad.stage.state.context import STAGING, heap
from plaingrad.stage.trees import Path
from plaingrad.stage.values.constants import is_constant
from plaingrad.stage.values.natives import is_plain


@dataclass
class Side:
    """The inputs or the results of a derivative."""

    packing: Packing
    types: list[ArrayType]

    def match(self, nest: Any, name: str) -> Values:
        return self.packing.match(nest, self.types, name)


@dataclass
class Linearised:
    inputs: Side
    results: Side
    values: Values  # of the results
    linear: Linear

    @property
    def result(self) -> Any:
        return self.results.packing.unpack(self.values)


class Variables:
    """The leaves of a nest that are to be differentiated."""

    def __init__(self, nest: Any, is_held: Callable[[Path], bool] = lambda path: False) -> None:
        packing, self._leaves = pack(
            nest, is_differentiable, lambda path: ends_in_excluded(path) or is_held(path)
        )
        self._values = contents(self._leaves)
        self.side = Side(packing, types_of(self._values))

    def linearise(self, run: Callable[[Any], Any]) -> Linearised:
        """`run` gets a nest like this one, whose leaves are copies."""
        tier, packing, found = differentiator(), self.side.packing, []

        def body(inputs: Values) -> Values:
            own = packing.leaves(inputs)
            for copy, leaf in zip(own, self._leaves, strict=True):
                if isinstance(leaf, Array):
                    tier.note_variable(copy, leaf)
            state = STAGING.get(None)
            start = state.heap.now() if state else 0
            results, leaves = pack(run(packing.outline.build(iter(own))))
            check = partial(_require_lasting, start) if state else require_transparent
            results.outline.build(iter(leaves), check)
            found.append(results)
            return contents(leaves)

        values, linear = tier.linearise(body, self._values)
        return Linearised(self.side, Side(found[0], types_of(values)), values, linear)


def _require_lasting(start: int, thing: Any) -> None:
    """What staged code has made inside a derivative may hold values that end with it."""
    birth = heap().birth(thing)
    if not (is_plain(thing) or is_constant(thing)) and (birth is None or birth > start):
        raise unsupported(
            f"a derivative of a function that returns a {python_type(thing).__name__}"
        )
