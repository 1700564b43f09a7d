import itertools
import random

import numpy as np

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, may_overlap


def random_regions(count):
    rng, buffer = random.Random(0), ir.Value(ir.BUFFER, None)
    for _ in range(count):
        rank = rng.randrange(3)
        shape = tuple(rng.choice([1, 2, 3]) for _ in range(rank))
        strides = tuple(rng.choice([-24, -8, 0, 4, 8, 16, 24]) for _ in range(rank))
        dtype = rng.choice([ir.FLOAT32, ir.FLOAT64])
        yield ops.Region(buffer, 4 * rng.randrange(20), shape, strides, dtype)


def bytes_of(region):
    starts = [region.element(index).offset for index in np.ndindex(region.shape)]
    return [start + k for start in starts for k in range(region.dtype.itemsize)]


def test_regions_said_to_be_apart_share_no_byte():
    pairs = itertools.combinations(random_regions(80), 2)
    apart = [(a, b) for a, b in pairs if not may_overlap(a, b)]
    assert len(apart) > 1000
    assert all(set(bytes_of(a)).isdisjoint(bytes_of(b)) for a, b in apart)


def test_regions_said_to_repeat_nothing_show_each_byte_once():
    simple = [bytes_of(region) for region in random_regions(500) if region.repeats_nothing]
    assert len(simple) > 300
    assert all(len(set(shown)) == len(shown) for shown in simple)


def test_only_a_chosen_buffer_aliases_its_candidates():
    def body(flag):
        a, b, c = (ops.alloc(8) for _ in range(3))
        return [a, b, c, *ir.branch(flag, lambda: [a], lambda: [b])]

    function = ir.build("f", [ir.FLAG], body)
    a, b, c, chosen = function.body.yields
    aliases = [set(Buffers(function).aliases(x)) for x in function.body.yields]
    assert aliases == [{a, chosen}, {b, chosen}, {c}, {a, b, chosen}]


def test_a_write_comes_round_again_unless_each_trip_has_its_own_buffer():
    def body(n, shared):
        def step(i):
            for buffer in shared, ops.alloc(8):
                cell = ops.Region(buffer, 0, (), (), ir.INT64)
                ops.write(cell, i)
                ops.read(cell)
            return []

        return ir.repeat(n, [], step)

    function = ir.build("f", [ir.INDEX, ir.BUFFER], body)
    reads = [node for node in function.body.walk() if node.op is ops.READ]
    assert [Buffers(function).is_written_after(x, x.operands[0]) for x in reads] == [True, False]
