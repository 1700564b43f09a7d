"""A copy goes only where nothing could tell."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import vectors

import plaingrad as pg
from plaingrad import ir, ops
from plaingrad.optimize.threads import MOST_CHUNKS


def only_read(x):
    y = x[2:].copy()
    return y[1:] @ y[:-1]


def source_given_up(x):
    y = np.zeros(len(x))
    y[1:] = x[:-1]
    z = y.copy()
    z[::2] += 1
    return z[1:] @ z[:-1]


def source_written(x):
    y = x.copy()
    x[3] = 7.0
    return y[1:] @ x[:-1]


def source_written_in_a_later_trip(x):
    y, total = x.copy(), 0.0
    for i in range(len(x) - 1):
        total += y[i] * x[i]
        x[i + 1] = total
    return total


def copy_written(x):
    y = x.copy()
    y[3] = 7.0
    return y[1:] @ x[:-1]


def both_used_after_a_write(x):
    y = np.zeros(len(x))
    y[1:] = x[:-1]
    z = y.copy()
    z[::2] += 1
    return z[1:] @ y[:-1]


@pytest.mark.parametrize(
    ("program", "buffers"),
    [
        (only_read, 0),
        (source_given_up, 1),
        (source_written, 1),
        (source_written_in_a_later_trip, 1),
        (copy_written, 1),
        (both_used_after_a_write, 2),
    ],
)
def test_the_buffers_that_are_left(passes, program, buffers):
    for x in vectors(20, 21):
        assert_allclose(pg.jit(program, mode="native")(x.copy()), program(x.copy()))
        sizes = [ir.as_dim(x.operands[0]) for x in passes[-1].body.walk() if x.op is ops.ALLOC]
        # The chunks of a sum that threads share leave their totals in a small buffer too.
        assert len(sizes) - sizes.count(8 * MOST_CHUNKS) == buffers
