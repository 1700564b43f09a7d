"""`range`, with bounds that may be run-time values."""

from __future__ import annotations

from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import Dim, Value
from plaingrad.library.arrays.positions import slice_span, steps
from plaingrad.library.python.operators import keep_within_64_bits
from plaingrad.library.values import as_index, integer
from plaingrad.stage.state.heap import Composite


class Range(Composite):
    is_promised = False  # whether it is a `prange`

    def __init__(self, start: Dim, stop: Dim, step: Dim) -> None:
        ops.check(~ops.equal(step, 0), ValueError, "range() arg 3 must not be zero")
        for bound in start, stop, step:
            keep_within_64_bits(ops.less(-(2**61), bound) & ops.less(bound, 2**61))
        self._bounds = start, stop, step
        self.start, self.stop, self.step = map(integer, self._bounds)

    @staticmethod
    def of(span: Range | range) -> Range:
        return span if isinstance(span, Range) else Range(span.start, span.stop, span.step)

    def taken_apart(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return (), (self.start, self.stop, self.step)

    @classmethod
    def put_together(cls, names: tuple[Any, ...], items: list[Any]) -> Any:
        return cls(*map(as_index, items))

    def trips(self) -> Dim:
        """Its length, or less than 0."""
        return ir.as_dim(steps(*self._bounds))

    def length(self) -> Dim:
        return ir.as_dim(ops.maximum(self.trips(), 0))

    def at(self, index: Dim) -> Any:
        return integer(ir.as_dim(self._bounds[0] + index * self._bounds[2]))

    def item(self, key: Any) -> Any:
        length = self.length()
        if isinstance(key, slice):
            first, step, count = slice_span(key, length)
            bounds = self.at(first), self.at(first + step * count), integer(step) * self.step
            return Range(*map(as_index, bounds))
        index = ir.as_value(as_index(key))
        ops.check((index >= -length) & (index < length), IndexError, "range index out of range")
        return self.at(ops.where(index < 0, index + length, index))

    def holds(self, number: Any) -> Value:
        distance, step = ir.as_value(as_index(number)) - self._bounds[0], self._bounds[2]
        index = distance // step
        return ops.equal(distance % step, 0) & (index >= 0) & (index < self.trips())
