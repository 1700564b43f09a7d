"""The caller's long lists of floats. Each comes in as one array, and not as so many parameters."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.interface import MISSING
from plaingrad.library.tracers import Array, Scalar, Tier
from plaingrad.library.values import new_array
from plaingrad.stage.state.context import staging

FEWEST_PACKED = 500
MOST_PACKED = 100_000


def is_packable(items: Sequence[Any]) -> bool:
    return FEWEST_PACKED <= len(items) <= MOST_PACKED and set(map(type, items)) in (
        {float},
        {np.float64},
    )


def packed(items: Sequence[Any], kind: type) -> Any:
    """What each call makes of the list. It fails the guards unless all the items are of `kind`."""
    return np.array(items, np.float64) if set(map(type, items)) == {kind} else MISSING


class FloatLists(Tier):
    """Staged code still gets a list, whose items are read from the array. If it only ever uses
    them all together, those reads are dead code."""

    def __init__(self) -> None:
        self._places: dict[int, tuple[list[Scalar], ops.Region, int]] = {}  # by the id of an item

    def items_of(self, region: ops.Region, count: int, weak: bool) -> list[Scalar]:
        items = [
            Scalar(ops.read(region._replace(offset=8 * k, shape=(), strides=())), weak)
            for k in range(count)
        ]
        # They stay if the loop that first used the list is staged again.
        staging().lasting.update(item.value.node for item in items)
        self._places |= {id(item): (items, region, k) for k, item in enumerate(items)}
        return list(items)

    def whole(self, items: Any) -> Array | None:
        """For a run of them that still follow each other."""
        if len(items) < 2 or id(items[0]) not in self._places:
            return None
        every, region, start = self._places[id(items[0])]
        run = every[start : start + len(items)]
        if len(run) < len(items) or not all(map(operator.is_, run, items)):
            return None
        return new_array(ops.read(region._replace(offset=8 * start, shape=(len(run),))))
