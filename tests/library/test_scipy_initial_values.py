import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import odeint, solve_ivp
from table import error_table, normal, refusal_table, row, table, uniform

import plaingrad as pg


def oscillator(t, y, stiffness):
    return [y[1], np.sin(t) - stiffness * y[0] ** 3]


def every_step(start, stiffness):
    found = solve_ivp(oscillator, (0, 6), start, args=(stiffness,))
    return found.t, found.y, found.nfev, found.success, found.status


def sampled_backwards(start, end):
    times = end * np.linspace(1, 0, 4)
    return solve_ivp(lambda t, y: -t * y, [end, 0], start, "RK23", times, max_step=0.3).y


def blow_up(start):
    found = solve_ivp(lambda t, y: y**2, (0, 5), start, first_step=0.1)
    return found.success, found.status, found.t[-1], found.message


test_rows = table(
    [
        row(every_step, normal(2), 3.0),
        row(sampled_backwards, normal(3), 1.5),
        row(blow_up, uniform(1, 2, 1), gradient=False),
    ]
)

test_errors = error_table(
    [
        row(lambda y: solve_ivp(lambda t, y: y, (0, 1), y, t_eval=[2.0]).y, normal(2)),
    ]
)

test_refusals = refusal_table(
    [(lambda a: solve_ivp(lambda t, y: y, (0, 1), a[0], "BDF").y[:, 1], "the steps of")]
)


def eighth_order(start, times):
    found = solve_ivp(oscillator, (0, 2), start, "DOP853", [0.5, 2], dense_output=True, args=(3,))
    return found.y, found.sol(times), found.sol(times[0]), found.nfev


test_dense_output = pytest.mark.slow(table([row(eighth_order, normal(2), uniform(0, 2, 10))]))


@pytest.mark.parametrize("mode", [pytest.param("native", marks=pytest.mark.slow), "eager"])
def test_an_event_moves_with_the_parameters(mode):
    def flight(speed):
        def lands(t, y):
            return y[0]

        lands.terminal, lands.direction = True, -1
        events = lands, lambda t, y: y[1]
        found = solve_ivp(lambda t, y: [y[1], -10], (0, 9), [0, speed], events=events)
        return found.t[-1] + found.y_events[1][0, 0]  # speed / 5 + speed**2 / 20

    assert_allclose(pg.value_and_grad(flight, mode=mode)(4.0), (1.6, 0.6), rtol=1e-12)


def test_odeint_has_the_right_slope_even_at_rest():
    def position(start):
        return odeint(lambda y, t: [y[1], -9 * y[0]], [start, 0], [0, 10], rtol=1e-10)[-1, 0]

    slope = pg.value_and_grad(position, mode="native")
    assert_allclose(slope(2.0), (2 * np.cos(30), np.cos(30)), rtol=1e-7)
    assert_allclose(slope(0.0), (0, np.cos(30)), rtol=1e-5)


@pytest.mark.parametrize("mode", ["native", pytest.param("eager", marks=pytest.mark.slow)])
def test_a_stiff_equation_takes_few_steps(mode):
    def relaxed(w):
        rate = lambda t, y: 1e9 * (np.cos(w * t) - y)  # noqa: E731
        return solve_ivp(rate, (0, 3), [0.0], "Radau", rtol=1e-8, atol=1e-10).y[0][-1]

    assert_allclose(pg.value_and_grad(relaxed, mode=mode)(0.7), (np.cos(2.1), -3 * np.sin(2.1)))
