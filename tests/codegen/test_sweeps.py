"""The sweeps of a Jacobian, side by side in the lanes of a vector."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import vectors

import plaingrad as pg
from plaingrad.codegen import lanes


@pytest.fixture
def plans(monkeypatch):
    seen, plan = [], lanes._plan_sweeps
    monkeypatch.setattr(lanes, "_plan_sweeps", lambda *args: seen.append(plan(*args)) or seen[-1])
    return seen


def smoothed(x):
    y, history = x.copy(), [x[0]]
    while len(history) < 5:
        for i in range(1, len(y)):
            y[i] = np.sin(y[i] + y[i - 1]) if y[i] > 0 else y[i] * history[-1]
        history.append(y[-1] * np.exp(1j * y[0]).real)
    return y * history[2]


@pytest.mark.parametrize("direction", ["forward", "reverse"])
def test_any_number_of_directions_with_shadows_of_their_own(plans, direction):
    jacobian = pg.jacobian(smoothed, 0, direction, mode="native")
    for x in vectors(7, 11, 2, 16):
        steps = 1e-6 * np.eye(len(x))
        expected = np.stack([(smoothed(x + e) - smoothed(x - e)) / 2e-6 for e in steps], axis=-1)
        assert_allclose(jacobian(x), expected, atol=1e-8)
    assert len(plans) == 2 and all(plan.count > 1 for plan in plans)
