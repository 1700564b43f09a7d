"""Forward mode inside a gradient, where it needs no tape."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import assert_agrees, differences, vectors

import plaingrad as pg
from plaingrad import ops


def tapes(passes):
    """The large or growing buffers of the last function that was compiled."""
    made = [node for node in passes[-1].body.walk() if node.op is ops.ALLOC]
    return [node for node in made if node.attrs["grows"] or ops.bounds(node.operands[0])[1] > 1000]


def cooling(rates):
    heat = np.linspace(0, 1, 20)
    for step in range(200):
        heat[1:-1] += rates[0] ** 2 * np.diff(heat, 2) - 0.01 * np.sin(rates[1] * heat[1:-1] + step)
    return heat @ heat


def test_a_gradient_with_two_inputs_keeps_no_tape(passes):
    assert_agrees(cooling, np.array([0.4, 0.7]))
    assert not tapes(passes)
    assert_agrees(lambda x: cooling(x * x[2]), np.array([0.4, 0.7, 1.1]))
    assert tapes(passes)


def kepler(means, eccentricity):
    total = 0.0
    for mean in means:
        anomaly, step = mean, 1.0
        while abs(step) > 1e-14:
            step = mean + eccentricity * np.sin(anomaly) - anomaly
            anomaly += step
        total += np.cos(anomaly) * mean
    return total


def test_a_small_loop_inside_a_reverse_sweep_keeps_no_tape(passes):
    (means,) = vectors(12)
    found = pg.grad(kepler, (0, 1), mode="native")(means, 0.3)
    for position in 0, 1:
        assert_allclose(found[position], differences(kepler, (means, 0.3), position), rtol=1e-6)
    assert not tapes(passes)


def spiral(rate, turn):
    z, path = 1 + 0j, np.zeros(12, np.complex64)
    for k in range(12):
        z = path[k] = z * np.exp(rate + 1j * turn)
    return path


@pytest.mark.parametrize("direction", ["forward", "reverse"])
def test_results_may_be_complex_arrays_of_another_width(direction):
    counts = np.arange(1, 13)
    by_rate, by_turn = pg.jacobian(spiral, (0, 1), direction, mode="native")(0.1, 0.2)
    assert_allclose([by_rate, by_turn / 1j], [counts * spiral(0.1, 0.2)] * 2, rtol=1e-5)
    seed = np.exp(1j * counts)
    pulled = pg.vjp(spiral, 0.1, 0.2, mode="native")[1](seed)
    assert_allclose(pulled, [np.vdot(seed, x).real for x in (by_rate, by_turn)], rtol=1e-5)
