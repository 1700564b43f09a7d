"""Whether accesses meet, against trying every pair of trips."""

import itertools
import random

import pytest

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, Trips


def nest(offsets, rows, columns):
    """Two loops that write at the first offset, and read at the second."""

    def body(buffer, n):
        def cell(i, j):
            first, second = (ops.Region(buffer, at(i, j, n), (), (), ir.FLOAT64) for at in offsets)
            ops.write(first, ops.read(second))
            return []

        n.limits = 2, 2**40
        return ir.repeat(rows or n, [], lambda i: ir.repeat(columns or n, [], lambda j: cell(i, j)))

    function = ir.build("nest", [ir.BUFFER, ir.INDEX], body)
    outer = next(node for node in function.body.nodes if node.op is ir.LOOP)
    return Trips(outer, Buffers(function))


def collide(offsets, rows, columns, n):
    cells = list(itertools.product(range(rows), range(columns)))
    return any(
        abs(offsets[0](i, j, n) - other(k, m, n)) < 8
        for (i, j), (k, m) in itertools.product(cells, cells)
        for other in offsets
        if i != k
    )


def test_trips_are_called_independent_only_if_they_are():
    rng, proved, truly = random.Random(0), 0, 0
    for _ in range(400):
        rows, columns = rng.randint(2, 4), rng.randint(1, 4)
        weights = [rng.choice([0, 8, -8, 16, 24, 32, -32, 40, 128, 4]) for _ in range(4)]
        a, b = weights[:2], weights[:2] if rng.random() < 0.7 else weights[2:]
        shift = rng.choice([0, 4, 8, -8, 16, 32, 64, 512])
        offsets = [
            lambda i, j, n, w=w, c=c: w[0] * i + w[1] * j + c for w, c in ((a, 0), (b, shift))
        ]
        is_proved = nest(offsets, rows, columns).are_independent
        is_so = not collide(offsets, rows, columns, 0)
        assert is_so or not is_proved, (rows, columns, a, b, shift)
        proved, truly = proved + is_proved, truly + is_so
    assert proved > 0.9 * truly > 50


@pytest.mark.parametrize(
    ("written", "read", "are_independent"),
    [
        (lambda i, j, n: 8 * (i * n + j), lambda i, j, n: 8 * (i * n + n - 1 - j), True),
        (lambda i, j, n: 8 * (j * n + i), lambda i, j, n: 8 * i, True),
        (lambda i, j, n: 8 * ((i + 1) * n + j), lambda i, j, n: 8 * (i * n + j), False),
        (lambda i, j, n: 8 * (i * n + j), lambda i, j, n: 8 * (i * n + j + 1), False),
        (lambda i, j, n: 8 * (i * n + j), lambda i, j, n: 8 * (j * n + i), False),
    ],
)
def test_a_side_that_is_known_only_at_run_time(written, read, are_independent):
    assert collide([written, read], 5, 5, 5) != are_independent
    assert nest([written, read], None, None).are_independent == are_independent
