"""Each pass keeps the meaning, as the interpreter gives it."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.hazards import PROGRAMS, arguments
from support.on_ir import difference, reverse_slope, run, staged

from plaingrad import ir, optimize
from plaingrad.codegen.expand import expand

# Arrays of 3 elements are taken apart into scalars, and those of 10 are not.
each_length = pytest.mark.parametrize("length", [3, 10])


def assert_passes_keep(function, passes, arrays, expected):
    last = None
    for each in [lambda unchanged: unchanged, *passes]:
        function = ir.verify(each(function))
        if (text := ir.show(function)) != last:
            for got, wanted in zip(run(function, *arrays), expected, strict=True):
                assert_allclose(got, wanted, rtol=1e-10, atol=1e-10, err_msg=f"after {each}")
        last = text


def all_passes(zero_wins):
    lowering = [
        partial(optimize.lower, target=optimize.Target(zero_wins)),
        partial(expand, zero_wins=zero_wins),
    ]
    return [*optimize.SIMPLIFY, *lowering, *optimize.TIDY]


@each_length
@pytest.mark.parametrize("f", PROGRAMS)
def test_each_pass_keeps_the_value(f, length):
    x, k = arguments(length)
    assert_passes_keep(staged(f, x, k), all_passes(False), [x, k], [f(x, k), x, k])


@pytest.mark.parametrize("f", PROGRAMS)
def test_each_pass_keeps_the_gradient(f):
    x, k = arguments(10)
    way = np.cos(np.arange(10.0))
    function = reverse_slope(staged(f, x, k), way)
    expected = run(function, x, k)
    assert_allclose(expected[0], difference(f, x, way, k), rtol=1e-6)
    lower = partial(optimize.lower, target=optimize.Target(zero_wins=True))
    assert_passes_keep(function, [*optimize.SIMPLIFY, lower, *optimize.TIDY], [x, k], expected)


@each_length
def test_each_pass_keeps_the_writes_to_an_argument(length):
    def f(x, k):
        x[0] = 1.0
        x[0] = x[1] + x[0]
        x[k] = x[::-1]
        k[1:] = k[:-1]
        return x[k[1]]

    x, k = arguments(length)
    changed = [x.copy(), k.copy()]
    assert_passes_keep(staged(f, x, k), all_passes(False), [x, k], [f(*changed), *changed])
