"""The eager tier: what will not compile is still right, or is refused where the slope is lost."""

import collections
import copy
import dataclasses
import functools
import heapq
import math
import os
import struct
import subprocess
import sys
import types

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support.agreement import differences, vectors

import plaingrad as pg

BUFFER = np.zeros(3)
CALLS = 0


def eager(function, *args, **options):
    return pg.grad(function, mode="eager", **options)(*args)


def test_auto_warns_once_and_names_the_line():
    def f(x):
        os.getpid()
        return math.log(x) if x > 0 else x * x

    slope = pg.grad(f)
    with pytest.warns(
        pg.FallbackWarning, match=f":{f.__code__.co_firstlineno + 1}, in f"
    ) as caught:
        assert [slope(2.0), slope(-3.0)] == [0.5, -6]
    assert [warning.filename for warning in caught] == [__file__]


class Filter:
    def __init__(self, gain):
        self.state, self.gain = np.zeros(2), math.exp(gain)

    def __call__(self, sample):
        self.state[1] = self.state[0]
        self.state += self.gain * sample
        return float(self.state @ self.state)

    @property
    def level(self):
        return math.hypot(*self.state)


def with_objects(x):
    run, recent = Filter(x[0]), collections.deque(maxlen=2)
    for value in map(math.sin, x):
        recent.append(run(value))
    return sum(recent) * copy.deepcopy(run).level


def with_constants_from_a_c_library(x):
    weights = scipy.ndimage.spline_filter1d(np.arange(float(len(x))))
    return weights @ x**2 if isinstance(x, np.ndarray) and isinstance(x[0], float) else 0.0


@dataclasses.dataclass
class Wave:
    phase: float

    def __post_init__(self):
        self.height = math.sin(self.phase)

    def __rmul__(self, factor):
        return Wave(math.exp(factor) * self.phase)

    def __neg__(self):
        return Wave(math.cos(self.phase))


@functools.cache
def binomial(n, k):
    return 1 if k in (0, n) else binomial(n - 1, k - 1) + binomial(n - 1, k)


def with_operators_and_a_memo(x):
    window = collections.deque(x.flat, maxlen=3)
    return (x[0] * -Wave(x[1])).height + np.mean(window) * 1e-8 * binomial(30, 15)


def through_an_older_view(x):
    views = [BUFFER[:2], BUFFER[1:]]
    BUFFER[:] = x[:3] ** 2
    return np.sum(sum(views) * x[3])


def with_an_index_that_is_a_plain_array(x):
    order = np.argsort(x).tolist()
    out = np.zeros(len(x))
    out[order[:2]] = x[order[-2:]] ** 2
    return out @ x


@pytest.mark.parametrize(
    "function",
    [
        with_objects,
        with_operators_and_a_memo,
        with_constants_from_a_c_library,
        through_an_older_view,
        with_an_index_that_is_a_plain_array,
    ],
)
def test_agrees_with_differences(function):
    (x,) = vectors(5)
    assert_allclose(eager(function, x), differences(function, [x]), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("fails", [False, True])
def test_the_outside_is_left_as_it_was(fails):
    total = 0.0

    def f(x, box, queue, table, counts):
        global CALLS
        nonlocal total
        CALLS, total = CALLS + 1, total + x[0]
        box.seen, box.new = box.seen + 1, x
        box.scratch *= x[1]
        heapq.heappush(queue, x[0])
        table["last"] = x
        counts.sort()
        x[0] = 5.0
        if fails:
            raise KeyError
        return total * box.scratch[0] * CALLS

    x, queue, table, counts = np.array([2.0, 3.0]), [1.0], {}, np.array([2, 1])
    box = types.SimpleNamespace(seen=0, scratch=np.ones(2))
    if fails:
        with pytest.raises(KeyError):
            eager(f, x, box, queue, table, counts)
    else:
        assert_array_equal(eager(f, x, box, queue, table, counts), [3, 2])
    assert (CALLS, total, queue, table, box.seen) == (0, 0, [1], {}, 0)
    assert list(vars(box)) == ["seen", "scratch"]
    assert_array_equal([x, box.scratch, counts], [[2, 3], [1, 1], [2, 1]])


def swallowed(x):
    try:
        return scipy.ndimage.spline_filter1d(x).sum()
    except Exception:
        return x[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: scipy.ndimage.spline_filter1d(x).sum(),
        lambda x: np.frombuffer(x.tobytes()).sum(),
        lambda x: struct.unpack("d", struct.pack("d", x[0]))[0],
        swallowed,
    ],
)
def test_a_slope_is_never_lost_quietly(function):
    with pytest.raises(pg.NotDifferentiableError, match=__file__):
        eager(function, np.ones(4))


def test_aux_comes_out_as_plain_values():
    gradient, aux = eager(
        lambda x: (x @ x, {"twice": 2 * x, "first": x[0]}), np.ones(2), has_aux=True
    )
    assert (type(aux["twice"]), type(aux["first"])) == (np.ndarray, np.float64)
    assert_array_equal([gradient, aux["twice"]], [[2, 2], [2, 2]])


def test_a_function_with_no_source():
    program = """
import math, numpy as np, plaingrad as pg
from math import cos
def helper(v): return float(cos(v))
def f(x):
    y = np.zeros(2, dtype=float)
    y[0] = math.sin(x[0]) + helper(x[1])
    return y.sum()
print(pg.grad(f)(np.zeros(2)).tolist())
"""
    done = subprocess.run(
        [sys.executable, "-"], input=program, capture_output=True, text=True, check=True
    )
    assert done.stdout == "[1.0, 0.0]\n"


@pytest.mark.parametrize(
    "use", [lambda m: m.sum(), lambda m: (m @ np.ones(2)).sum(), lambda m: m.T.toarray().sum()]
)
def test_a_library_object_whose_memory_became_active(use):
    def f(x):
        matrix = scipy.sparse.csr_array(np.eye(2))
        matrix.data *= x * x
        return use(matrix)

    assert_array_equal(eager(f, np.array([1.0, 2.0])), [2, 4])


def test_a_result_tuple_keeps_its_further_attributes():
    def f(y):
        return sum(stats.linregress(np.arange(5.0), k * y).intercept_stderr for k in range(1, 60))

    y = np.array([1.0, 3, 2, 5, 4])
    assert_allclose(pg.grad(f, mode="eager")(y), differences(f, (y,)), rtol=1e-6)
