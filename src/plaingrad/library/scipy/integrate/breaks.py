"""Jumps and kinks of an integrand, seen in the samples that a quadrature has taken.

The samples of all pieces are read as one row, since a break often hides between the last sample of
one piece and the first of the next. Each test compares a gap of that row with the two on each side.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad.library.registry import interpreted

SMALLEST = 1e-3  # of a break that counts, as a share of the integrand's size
# A piece this narrow holds a break or a singularity, which is harmless at an end.
NARROW = 2.0**-14


@interpreted
def is_at_end(start: Any, width: Any) -> Any:
    return (start % 1 == 0) | ((start + width) % 1 == 0)


@interpreted
def find(pieces: Any, nodes: Any, samples: Any, sizes: Any) -> Any:
    """Whether the integrand jumps, and a flag for each piece that touches a kink that moves.

    `pieces` has their starts and widths, and for each the number of the next. The first is 0.
    `samples[k]` has the integrand on piece k, and for the kinks a second row with its derivative.
    """
    (starts, widths, following), rows = pieces, samples.shape[1]
    has_jump, has_kink = np.array(False), np.zeros(len(starts), bool)
    # The newest five gaps. NaN fails every test.
    slopes, gaps, owners = np.full((rows, 5), np.nan), np.zeros(5), np.zeros(5, int)
    last, behind, k = np.zeros(rows), np.nan, 0
    for _ in range(len(starts)):
        is_singular = (widths[k] < NARROW) & is_at_end(starts[k], widths[k])
        # The user's break points are whole numbers, and no test reaches across one.
        behind = np.nan if starts[k] % 1 == 0 else behind
        width = np.nan if is_singular else float(widths[k])
        for j in range(len(nodes)):
            slopes[:, :4], gaps[:4], owners[:4] = slopes[:, 1:], gaps[1:], owners[1:]
            gaps[4], owners[4] = width * nodes[j] - behind, k
            slopes[:, 4] = (samples[k, :, j] - last) / gaps[4]
            last[:], behind = samples[k, :, j], float(width * nodes[j])
            has_jump[()] |= _is_jump(slopes[0], gaps[2], sizes[0])
            if rows > 1 and _is_jump(slopes[1], gaps[2], sizes[1]) & _is_kink(slopes[0], sizes[0]):
                has_kink[owners[1]] = has_kink[owners[2]] = True
        # Places count from the start of their piece, so that the narrowest gaps keep their digits.
        k, behind = following[k], behind - width
    return has_jump[()], has_kink


@interpreted
def _is_jump(slopes: Any, gap: Any, size: Any) -> Any:
    excess = abs(slopes[2] - (slopes[1] + slopes[3]) / 2)
    is_alone = excess > 5 * (_bends_beside(slopes) + abs(slopes[3] - slopes[1]))
    return is_alone & (excess * gap > SMALLEST * size)


@interpreted
def _is_kink(slopes: Any, size: Any) -> Any:
    return abs(slopes[3] - slopes[1]) > 2 * _bends_beside(slopes) + SMALLEST * size


@interpreted
def _bends_beside(slopes: Any) -> Any:
    return abs(slopes[1] - slopes[0]) + abs(slopes[4] - slopes[3])
