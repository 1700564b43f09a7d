"""Finds the pattern of a matrix: first by wide blocks of columns, then by ever narrower ones."""

from __future__ import annotations

import numpy as np

from plaingrad.transforms.sparse.colouring import colour, crowded_rows, grouped
from plaingrad.transforms.sparse.dependence import FLAGS, WORD
from plaingrad.transforms.sparse.sweeps import Matrix, NDArray

FEWEST_PARTS = 8


class TooDense(Exception):
    """A pattern has more entries than were allowed."""


def find_pattern(matrix: Matrix, may_turn: bool, most: float) -> tuple[NDArray, NDArray]:
    """The row and the column of each entry. With `may_turn`, it sweeps both ways."""
    return _among(matrix, np.arange(matrix.width), may_turn, most)


def _among(
    matrix: Matrix, columns: NDArray, may_turn: bool, most: float
) -> tuple[NDArray, NDArray]:
    rows = np.arange(matrix.height if len(columns) else 0)
    blocks = np.zeros_like(rows)
    span = 1 << len(columns).bit_length()  # of a block
    is_put_off = np.zeros(matrix.height, bool)
    while span > 1 and len(rows):
        if may_turn:
            is_put_off |= crowded_rows(rows, blocks, matrix.height)[1]
            rows, blocks = rows[~is_put_off[rows]], blocks[~is_put_off[rows]]
        rows, blocks, span = _refined(matrix, columns, rows, blocks, span)
        if len(rows) > most:
            raise TooDense
    if not is_put_off.any():
        return rows, columns[blocks]
    put_off = np.flatnonzero(is_put_off)
    more_columns, more_rows = _among(matrix.transposed, put_off, False, most - len(rows))
    return np.concatenate([rows, more_rows]), np.concatenate([columns[blocks], more_columns])


def _refined(
    matrix: Matrix, columns: NDArray, rows: NDArray, blocks: NDArray, span: int
) -> tuple[NDArray, NDArray, int]:
    """Splits each block. Blocks of one colour share no row, so their parts can share flags."""
    places = np.arange(len(columns))
    colours = colour(rows, blocks, matrix.height, len(columns) // span + 1)
    count = int(colours.max()) + 1
    parts = min(span, max(FEWEST_PARTS, WORD >> (count - 1).bit_length()))
    narrow, words = span // parts, (count * parts - 1) // WORD + 1
    word_of, bit_of = np.divmod(colours[places // span] * parts + places // narrow % parts, WORD)
    flags = np.zeros(matrix.width, FLAGS)
    order, starts = grouped(colours[blocks] * parts // WORD, words)
    rows, blocks, reached = rows[order], blocks[order], np.empty(len(rows), FLAGS)
    bits = 1 << bit_of.astype(FLAGS)
    for word in range(words):
        flags[columns] = np.where(word_of == word, bits, 0)
        own = slice(starts[word], starts[word + 1])
        reached[own] = matrix.reach(flags)[rows[own]]
    reached >>= (colours[blocks] * parts % WORD).astype(FLAGS)
    hits = [np.flatnonzero(reached & (1 << part) != 0) for part in range(parts)]
    rows = np.concatenate([rows[hit] for hit in hits])
    blocks = np.concatenate([blocks[hit] * parts + part for part, hit in enumerate(hits)])
    exists = blocks * narrow < len(columns)
    return rows[exists], blocks[exists], narrow
