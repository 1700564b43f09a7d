"""Forward mode against reverse mode, and each against its own output."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.hazards import PROGRAMS, arguments
from support.on_ir import difference, forward_slope, reverse_slope, run, staged

from plaingrad import ir, ops

MODES = [forward_slope, reverse_slope]


@pytest.mark.parametrize("length", [3, 10])
@pytest.mark.parametrize("f", PROGRAMS)
def test_forward_and_reverse_agree(f, length):
    x, k = arguments(length)
    way = np.cos(np.arange(length))
    forward, reverse = (run(mode(staged(f, x, k), way), x, k)[0] for mode in MODES)
    assert_allclose(forward, reverse, rtol=1e-11)
    assert_allclose(forward, difference(f, x, way, k), rtol=1e-6)


@pytest.mark.parametrize("outer", MODES)
@pytest.mark.parametrize("f", PROGRAMS)
def test_a_gradient_can_be_differentiated_again(f, outer):
    x, k = arguments(10)
    u, v = np.cos(np.arange(10.0)), np.sin(np.arange(10.0))
    first = reverse_slope(staged(f, x, k), u)
    expected = difference(lambda x: run(first, x, k)[0], x, v)
    assert_allclose(run(outer(first, v), x, k)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("modes", list(itertools.product(MODES, repeat=3)))
def test_higher_derivatives_through_a_loop_with_mutation_and_a_branch(modes):
    def f(x):
        y, i = np.ones(12), 0
        while i < len(x) and x[i] < 5:
            if x[i] > 0:
                y[i:] *= x[i]
            i += 1
        return y[-1] ** 2

    # Along this line, f is (2 + t)**2 * (3 + 2 t)**2 = 36 + 84 t + 73 t**2 + 28 t**3 + 4 t**4.
    x, way = np.array([2.0, -1.0, 3.0, 7.0, 4.0]), np.array([1.0, 1.0, 2.0, 1.0, 1.0])
    function = staged(f, x)
    for mode, expected in zip(modes, [84, 2 * 73, 6 * 28], strict=True):
        function = mode(function, way)
        assert run(function, x)[0] == expected


@pytest.mark.parametrize("modes", list(itertools.product(MODES, repeat=2)))
def test_second_derivative_is_right_where_the_first_is_zero(modes):
    def f(x):
        return np.sum(np.sin(x) ** 2)

    x, way = np.zeros(12), np.ones(12)
    assert run(modes[1](modes[0](staged(f, x), way), way), x)[0] == 24


def test_the_arms_of_a_branch_share_their_tapes():
    def f(x):
        y = x[0]
        for k in range(len(x)):
            if x[k] < -1:
                y = np.sin(y)
            elif x[k] < 0:
                y = np.tanh(y)
            elif x[k] < 1:
                y = np.exp(-y)
            else:
                y = np.cos(y)
        return y

    x, way = np.linspace(-2, 2, 21) + 0.05, np.cos(np.arange(21.0))
    slope = reverse_slope(staged(f, x), way)
    assert_allclose(run(slope, x)[0], difference(f, x, way), rtol=1e-6)
    forwards = next(node for node in slope.body.nodes if node.op is ir.LOOP)
    assert sum(node.op is ops.WRITE for node in forwards.blocks[0].walk()) <= 2
