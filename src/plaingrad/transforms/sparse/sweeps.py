"""A kept derivative as one matrix, with the leaves of each side laid end to end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.eager.recording.tape import Tape
from plaingrad.ir import INT64, ArrayType, Dim, Value
from plaingrad.library.derivatives import Linear, Values
from plaingrad.library.jacobians import Sweep
from plaingrad.library.tracers import Array
from plaingrad.library.values import allocate, as_index, cast, new_array, product, value_of
from plaingrad.ops import Region
from plaingrad.records import dataclass
from plaingrad.transforms.kept import Kept
from plaingrad.transforms.sparse.dependence import FLAGS, reach
from plaingrad.transforms.variables import Side

NDArray = np.ndarray[Any, Any]
MANY_SWEEPS = 16


@dataclass(frozen=True)
class Matrix:
    """A sweep seeds its columns and gives its rows, so a pullback is the transposed matrix."""

    kept: Kept
    height: int
    width: int
    is_transposed: bool = False
    ignores_zeros: bool = False  # whether `reach` may show entries that happen to be zero

    @property
    def transposed(self) -> Matrix:
        return replace(
            self, height=self.width, width=self.height, is_transposed=not self.is_transposed
        )

    def reach(self, flags: NDArray) -> NDArray:
        """For each row, the union of the flags of the columns in which it has an entry."""
        found: NDArray = self.kept.sweeper(_reach)(self.is_transposed, self.ignores_zeros, flags)
        return found

    def entries(self, colours: NDArray, batch: range, places: NDArray) -> NDArray:
        """The elements at `places` of a table that has, for each colour of the batch in turn, the
        sum of its columns."""
        sweeper = self.kept.sweeper(_entries)
        found: NDArray = sweeper(self.is_transposed, colours, batch.start, len(batch), places)
        return found


def boundaries(types: Sequence[ArrayType]) -> list[Dim]:
    """Where each array starts, and then where the last one ends."""
    found: list[Dim] = [0]
    for type in types:
        found.append(ir.as_dim(found[-1] + product(type.shape)))
    return found


def _parts(vector: Region, types: Sequence[ArrayType]) -> Iterator[Region]:
    for type, start in zip(types, boundaries(types), strict=False):
        strides = ops.packed(type.shape, vector.dtype.itemsize)[0]
        yield vector.row(start)._replace(shape=type.shape, strides=strides)


def _lay_out(vector: Region, parts: Values, types: Sequence[ArrayType]) -> None:
    for region, part in zip(_parts(vector, types), parts, strict=True):
        ops.write(region, cast(part, vector.dtype))


def _oriented(
    linear: Linear, inputs: Side, results: Side, is_transposed: bool
) -> tuple[Sweep, list[ArrayType], list[ArrayType]]:
    if is_transposed:
        return linear.pull, results.types, inputs.types
    return linear.push, inputs.types, results.types


def _reach(
    linear: Linear,
    inputs: Side,
    results: Side,
    is_transposed: bool,
    ignores_zeros: bool,
    flags: Array,
) -> Array:
    sweep, seeds, found = _oriented(linear, inputs, results, is_transposed)
    given = list(map(ops.read, _parts(flags.region, seeds)))
    has_rules = isinstance(linear, Tape) and linear.has_rules
    reached = allocate((boundaries(found)[-1],), FLAGS, ())
    _lay_out(reached.region, reach(sweep, given, seeds, found, not has_rules, ignores_zeros), found)
    return reached


def _entries(
    linear: Linear,
    inputs: Side,
    results: Side,
    is_transposed: bool,
    colours: Array,
    first: Any,
    count: Any,
    places: Array,
) -> Array:
    sweep, seeds, found = _oriented(linear, inputs, results, is_transposed)
    dtype = np.result_type(*[type.dtype for type in (*seeds, *found)])
    table = ops.fresh_region(ArrayType(dtype, (as_index(count), boundaries(found)[-1])))

    def step(k: Value) -> Values:
        colour = cast(k + as_index(first), colours.dtype)
        given = [
            cast(ops.equal(ops.read(part), colour), type.dtype)
            for part, type in zip(_parts(colours.region, seeds), seeds, strict=True)
        ]
        _lay_out(table.row(k), sweep(given), found)
        return []

    # A few forward sweeps do better to fill their vectors with neighbouring elements.
    shares_vectors = is_transposed or ir.likely_length(as_index(count)) >= MANY_SWEEPS
    ir.repeat(as_index(count), [], step, sweeps=shares_vectors)
    offsets = cast(value_of(places), INT64) * dtype.itemsize
    return new_array(ops.read(Region(table.buffer, offsets, (), (), dtype)))
