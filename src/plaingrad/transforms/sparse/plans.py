"""How the entries of a pattern are computed, and the proof that a matrix has no others."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from plaingrad.errors import NotDifferentiableError
from plaingrad.transforms.sparse.colouring import colour, crowded_rows, grouped
from plaingrad.transforms.sparse.dependence import FLAGS, WORD
from plaingrad.transforms.sparse.probing import TooDense, find_pattern
from plaingrad.transforms.sparse.sweeps import Matrix, NDArray

# Entries of earlier calls are kept until the pattern is this many times what one call needs.
MOST_SLACK = 4
TABLE_SIZE = 2**22  # the most elements that one batch of sweeps gives, if it has several


class Plan:
    """`direction` is "forward", "reverse" or "auto", which may sweep both ways."""

    def __init__(self, matrix: Matrix, direction: str, earlier: Plan | None) -> None:
        height, width = self.shape = matrix.height, matrix.width
        self.keys: NDArray = (
            _keys(matrix, direction)
            if earlier is None
            else _widened(matrix, direction, earlier.keys)
        )
        rows, columns = np.divmod(self.keys, width)
        index = np.int32 if max(height, width, len(rows)) < 2**31 else np.int64
        self.indices = columns.astype(index)
        self.indptr = np.searchsorted(rows, np.arange(height + 1)).astype(index)
        self.shares = [
            _Share(is_transposed, rows, columns, own_rows, own_columns, index)
            for is_transposed, own_rows, own_columns in _divided(rows, columns, matrix, direction)
            if own_rows.any() and own_columns.any()
        ]

    def covers(self, matrix: Matrix) -> bool:
        return all(share.covers(matrix) for share in self.shares)

    def is_wasteful_for(self, count: int) -> bool:
        """Whether a matrix with so few entries would repay finding its own pattern."""
        sweeps = sum(len(batch[0]) for share in self.shares for batch in share.batches)
        return sweeps > WORD and MOST_SLACK * count < len(self.keys)

    def csr_array(self, matrix: Matrix) -> Any:
        from scipy import sparse

        found = (pair for share in self.shares for pair in share.entries(matrix))
        if sum(len(share.batches) for share in self.shares) == 1:
            ((_, data),) = found
        else:
            data = np.empty(len(self.keys))
            for places, entries in found:
                data[places] = entries
        array = sparse.csr_array((data, self.indices.copy(), self.indptr.copy()), shape=self.shape)
        # So the result does not depend on what earlier calls have added to the pattern.
        if (data == 0).any():
            array.eliminate_zeros()
        return array


def _keys(matrix: Matrix, direction: str, most: float = math.inf) -> NDArray:
    """The places of the entries, in C order."""
    if direction == "reverse":
        columns, rows = find_pattern(matrix.transposed, False, most)
    else:
        rows, columns = find_pattern(matrix, direction == "auto", most)
    return np.sort(rows * matrix.width + columns)


def _widened(matrix: Matrix, direction: str, earlier: NDArray) -> NDArray:
    """A pattern that has changed once may well change again, so it is given room to do so."""
    most = MOST_SLACK * max(len(earlier), matrix.height, matrix.width)
    try:
        keys = _keys(replace(matrix, ignores_zeros=True), direction, most)
    except (TooDense, NotDifferentiableError):  # A zero may have kept an unknown slope out.
        keys = _keys(matrix, direction)
    both = np.sort(np.concatenate([keys, earlier]), kind="stable")
    union: NDArray = both[np.diff(both, prepend=-1) > 0]
    return union if len(union) <= MOST_SLACK * len(keys) else keys


def _divided(
    rows: NDArray, columns: NDArray, matrix: Matrix, direction: str
) -> list[tuple[bool, NDArray, NDArray]]:
    """For each direction: whether it is the reverse, and flags for its rows and its columns."""
    all_rows, all_columns = np.ones(matrix.height, bool), np.ones(matrix.width, bool)
    if direction != "auto":
        return [(direction == "reverse", all_rows, all_columns)]
    by_rows, long_rows = crowded_rows(rows, columns, matrix.height)
    by_columns, long_columns = crowded_rows(columns, rows, matrix.width)
    if by_rows <= 2 * by_columns:  # Forward sweeps are cheaper, and have been compiled by now.
        return [(False, ~long_rows, all_columns), (True, long_rows, all_columns)]
    return [(True, all_rows, ~long_columns), (False, all_rows, long_columns)]


class _Share:
    """The rows and columns that the sweeps in one direction answer for."""

    def __init__(
        self,
        is_transposed: bool,
        rows: NDArray,
        columns: NDArray,
        own_rows: NDArray,
        own_columns: NDArray,
        index: Any,
    ) -> None:
        self.is_transposed = is_transposed
        owned = np.flatnonzero(own_rows[rows] & own_columns[columns])
        rows, columns = rows[owned], columns[owned]
        if is_transposed:
            rows, columns, own_rows, own_columns = columns, rows, own_columns, own_rows
        height = len(own_rows)
        colours = np.where(own_columns, colour(rows, columns, height, len(own_columns)), -1)
        self._colours = colours.astype(index)
        self._tests = list(_tests(colours, rows, columns, own_rows))
        count, most = int(colours.max()) + 1, max(TABLE_SIZE // height, 1)
        batch_of, place_in_batch = np.divmod(colours[columns], most)
        order, starts = grouped(batch_of, (count - 1) // most + 1)
        in_table = (place_in_batch * height + rows).astype(index)
        self.batches = [
            (range(count)[k * most : (k + 1) * most], in_table[members], owned[members])
            for k, members in enumerate(np.split(order, starts[1:-1]))
        ]

    def _facing(self, matrix: Matrix) -> Matrix:
        return matrix.transposed if self.is_transposed else matrix

    def covers(self, matrix: Matrix) -> bool:
        reach = self._facing(matrix).reach
        for flags, forbidden in self._tests:
            reached = reach(flags)
            reached &= forbidden
            if np.bitwise_or.reduce(reached):
                return False
        return True

    def entries(self, matrix: Matrix) -> Iterator[tuple[NDArray, NDArray]]:
        """For each batch, places in the pattern and the entries there."""
        for batch, in_table, places in self.batches:
            yield places, self._facing(matrix).entries(self._colours, batch, in_table)


def _tests(
    colours: NDArray, rows: NDArray, columns: NDArray, own_rows: NDArray
) -> Iterator[tuple[NDArray, NDArray]]:
    """Flags for the columns, and those that must not reach each row.

    Each colour has bits of its own, and each of its columns sets a different half of them. A row
    of the pattern meets one such column at most, so any other brings a bit that is not expected.
    """
    count = int(colours.max()) + 1
    order, bounds = grouped(colours + 1, count + 1)
    entries, starts = grouped(colours[columns], count)
    used = WORD
    flags = forbidden = np.empty(0, FLAGS)
    for k in range(count):
        members = order[bounds[k + 1] : bounds[k + 2]]
        bits, codes = _halves(len(members))
        if used + bits > WORD:
            if k:
                yield flags, forbidden
            used, flags = 0, np.zeros(len(colours), FLAGS)
            forbidden = np.where(own_rows, ~FLAGS.type(0), FLAGS.type(0))
        flags[members] = codes << used
        own = entries[starts[k] : starts[k + 1]]
        forbidden[rows[own]] &= ~flags[columns[own]]
        used += bits
    yield flags, forbidden


def _halves(count: int) -> tuple[int, NDArray]:
    """The fewest bits that give `count` codes with half of them set, and those codes."""
    bits = 1
    while math.comb(bits, (bits + 1) // 2) < count:
        bits += 1
    numbers = np.arange(2**bits, dtype=FLAGS)
    return bits, numbers[np.bitwise_count(numbers) == (bits + 1) // 2][:count]
