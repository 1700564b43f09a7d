"""What the integer analysis claims, against trying every value."""

import itertools
import operator
import random

import numpy as np
import pytest

from plaingrad import ir, ops

pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")
# Each as IR, and as NumPy computes it.
OPERATIONS = [
    *[(f, f) for f in (operator.add, operator.sub, operator.mul)] * 2,
    (operator.floordiv, operator.floordiv),
    (operator.mod, operator.mod),
    (ops.maximum, np.maximum),
    (ops.minimum, np.minimum),
    (lambda x, y: ops.where(x < y, y, -x), lambda x, y: np.where(x < y, y, -x)),
    (lambda x, y: ops.where(x <= y, 1, y), lambda x, y: np.where(x <= y, 1, y)),
    (lambda x, y: ops.where(ops.equal(x, y), 1, y), lambda x, y: np.where(x == y, 1, y)),
]


def computed(value, known):
    if isinstance(value, ir.Const):
        return value.data
    if value not in known:
        known[value] = value.node.op.evaluate(*[computed(x, known) for x in value.node.operands])
    return known[value]


def span(column):
    return min(column), max(column)


def assert_encloses(claimed, found):
    assert claimed[0] <= found[0] and found[1] <= claimed[1]


@pytest.mark.parametrize("seed", range(20))
def test_bounds_and_rewrites_hold_on_every_trip(seed):
    """For `for i in range(n): for j in range(i + m)`. Odd seeds have numbers that overflow."""
    rng = random.Random(seed)
    sizes = itertools.product(range(-1, 6), range(-3, 4))
    trips = np.array([(n, m, i, j) for n, m in sizes for i in range(n) for j in range(i + m)])
    with ir.building("f") as function:
        n, m = function.body.add_param(ir.INDEX), function.body.add_param(ir.INDEX)
        n.limits, m.limits = (-1, 5), (-3, 3)
        with ir.current().inside(ir.new_body(n)) as outer:
            (i,) = outer.params
            with ir.current().inside(ir.new_body(i + m)) as inner:
                known = dict(zip([n, m, i, *inner.params], trips.T, strict=True))
                numbers = [-2, 1, 2, 3, 4, *[2**62, -(2**63)] * (seed % 2)]
                pool = [*known.items()]
                pool += [(ir.as_value(x), np.full(len(trips), x)) for x in numbers]
                for _ in range(250):
                    (x, xs), (y, ys) = rng.choice(pool), rng.choice(pool[: rng.choice([11, 99])])
                    build, compute = rng.choice(OPERATIONS)
                    z, zs = build(x, y), compute(xs, ys)
                    assert (computed(z, known) == zs).all()
                    assert_encloses(ops.bounds(z), span(zs.tolist()))
                    assert_encloses(ops.gap(x, y), span(xs.astype(object) - ys.astype(object)))
                    pool.append((z, zs))


def test_loop_bounds_decide_the_usual_index_checks():
    def body(n):
        n.limits = 2, 2**40

        def step(i):
            for index in i, i + 1, n - 1 - i, (i + 5) % n, ops.maximum(i - 1, 0):
                assert (index < n) is ir.TRUE and (index >= 0) is ir.TRUE
            assert not isinstance(i + 2 < n, ir.Const)
            return []

        return ir.repeat(n - 1, [], step)

    ir.build("f", [ir.INDEX], body)


def test_equal_sums_are_one_value():
    def body(n, m):
        assert (n + m) * 2 - m is m + 1 + n * 2 - 1
        return []

    ir.build("f", [ir.INDEX, ir.INDEX], body)
