"""A rate may jump at a constant time, or have a kink. A jump that moves is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import odeint, solve_ivp

import plaingrad as pg

SLOW = pytest.mark.slow
MODES = pytest.mark.parametrize("mode", ["native", "eager"])
MOVING = {
    "time": lambda t, y, p: (1.0 if t < p else 0.0) - y,
    "threshold": lambda t, y, p: np.where(y > p, 0.5, 1.0),
    "state": lambda t, y, p: p + 0.1 * np.sign(y - 0.5),
    "floor": lambda t, y, p: np.floor(t / p),
    "sawtooth": lambda t, y, p: t % p,
    "table": lambda t, y, p: np.array([1.0, 3.0, 2.0])[int(t / p)],
    "slight": lambda t, y, p: 1 + 1e-4 * (t < p),
    "pulse": lambda t, y, p: 1.0 if p < t < p + 0.01 else 0.0,
    "sliding": lambda t, y, p: -np.sign(y - 0.1 * p) * (t < 0.08),
    "late": lambda t, y, p: 1.0 * (t + 1e9 > p + 1e9),
    "beside a constant one": lambda t, y, p: 1.0 * (t < 0.7) + 1.0 * (t < p),
    "slope of a kink": lambda t, y, p: pg.grad(lambda x: abs(x - p))(t),
}
HARMLESS = {
    "dose": lambda t, y, p: (p if t < 1 else 0.0) - max(y[0], 0),
    "kinks": lambda t, y, p: 1 - abs(y - 0.5 * p) + np.where(t > p, t - p, 0),
    "root": lambda t, y, p: np.sqrt(t - p) if t > p else 0.0,
    "from rest": lambda t, y, p: 2 * p - np.sign(y),
    "late start": lambda t, y, p: p - max(y[0], 0) if t > 1 else 0.0,
    "set point": lambda t, y, p: p * max((1.0 if t < 1 else 0.1) - y[0], 0),
    "periodic": lambda t, y, p: p * (t % 0.5 < 0.2) - y,
    "declared constant": lambda t, y, p: p * (t < pg.stop_gradient(0 * p + 1)),
}


def cases(rates, **quick):
    return [
        pytest.param(rate, mode, id=f"{name}-{mode}", marks=[SLOW] * (name not in quick[mode]))
        for name, rate in rates.items()
        for mode in quick
    ]


def final(rate, method="RK45", **options):
    return lambda p: solve_ivp(rate, (0, 2), [0.0], method, args=(p,), **options).y[0, -1]


@pytest.mark.parametrize(("rate", "mode"), cases(MOVING, native=["time"], eager=["state", "table"]))
def test_a_jump_that_moves_is_refused(rate, mode):
    with pytest.raises(pg.NotDifferentiableError, match=r"(?s)jumps at a time.*terminal event"):
        pg.grad(final(rate), mode=mode)(0.7)


@pytest.mark.parametrize(("rate", "mode"), cases(HARMLESS, native=["set point"], eager=[]))
def test_a_kink_and_a_jump_at_a_constant_time_have_their_derivative(rate, mode):
    exact = final(rate, rtol=1e-12, atol=1e-13, max_step=0.05)
    found = pg.grad(final(rate, rtol=1e-6, atol=1e-9, max_step=0.15), mode=mode)(0.7)
    assert_allclose(found, (exact(0.7001) - exact(0.6999)) / 2e-4, rtol=1e-3)


@SLOW
@MODES
def test_odeint_refuses_in_forward_mode_too_and_only_if_the_jump_is_met(mode):
    def level(p):
        return odeint(lambda y, t: p[0] if t < p[1] else 0.0, 0.0, [0, 2])[-1, 0]

    assert_allclose(pg.jvp(level, (np.array([1.0, 3.0]),), (np.ones(2),), mode=mode), (2, 2))
    with pytest.raises(pg.NotDifferentiableError, match="jumps at a time"):
        pg.jvp(level, (np.array([1.0, 0.7]),), (np.ones(2),), mode=mode)


@SLOW
@MODES
def test_a_threshold_moves_with_the_initial_state_but_not_in_a_constant_equation(mode):
    def level(start):
        return solve_ivp(lambda t, y: np.where(y > 1, 0.5, 1.0), (0, 2), [start]).y[0, -1]

    assert_allclose(pg.grad(lambda p: p * level(0.0), mode=mode)(2.0), level(0.0))
    with pytest.raises(pg.NotDifferentiableError, match="jumps at a time"):
        pg.grad(level, mode=mode)(0.0)


@SLOW
@MODES
def test_the_advice_gives_the_derivative(mode):
    def level(t_dose):
        dosed = solve_ivp(lambda t, y: 1 - y, (0, t_dose), [0.0], rtol=1e-8).y[:, -1]
        return solve_ivp(lambda t, y: -y, (t_dose, 2), dosed, rtol=1e-8).y[0, -1]

    assert_allclose(pg.grad(level, mode=mode)(0.7), np.exp(0.7 - 2), rtol=1e-5)
