import numpy as np
import pytest
from library.table import error_table, normal, row, table, uniform
from numpy.testing import assert_allclose
from scipy.integrate import odeint, solve_ivp
from support.agreement import forget_compiled_code

import plaingrad as pg

SLOW = pytest.mark.slow
TIGHT = {"rtol": 1e-9, "atol": 1e-12}


def oscillator(t, y, stiffness):
    return [y[1], np.sin(t) - stiffness * y[0] ** 3]


def every_step(start, stiffness):
    found = solve_ivp(oscillator, (0, 6), start, args=(stiffness,))
    return found.t, found["y"], found.nfev, found.success, found.status


def sampled_backwards(start, end):
    times = end * np.linspace(1, 0, 4)
    return solve_ivp(lambda t, y: -t * y, [end, 0], start, "RK23", times, max_step=0.3).y


def blow_up(start):
    found = solve_ivp(lambda t, y: y**2, (0, 5), start, first_step=0.1)
    return found.success, found.status, found.t[-1], found.message


test_rows = table(
    [
        row(every_step, normal(2), 3.0, gradient=False),
        row(sampled_backwards, normal(3), 1.5, gradient=False),
    ]
)
test_blow_up = SLOW(table([row(blow_up, uniform(1, 2, 1), gradient=False)]))

test_errors = error_table(
    [
        row(lambda y: solve_ivp(lambda t, y: y, (0, 1), y, t_eval=[2.0]).y, normal(2)),
    ]
)


def eighth_order(start, times):
    found = solve_ivp(oscillator, (0, 2), start, "DOP853", [0.5, 2], dense_output=True, args=(3,))
    return found.y, found.sol(times), found.sol(times[0]), found.nfev


test_dense_output = SLOW(table([row(eighth_order, normal(2), uniform(0, 2, 10), gradient=False)]))


@SLOW
@pytest.mark.parametrize("method", ["RK23", "DOP853", "BDF"])
def test_samples_and_dense_output_move_with_their_times_backwards(method):
    def sampled(p):
        start, end, time = p
        times = [end, end / 2]
        found = solve_ivp(lambda t, y: -t * y, [end, 0], [start], method, times, True, **TIGHT)
        return found.y[0, 1] + found.sol(time)[0]

    p = start, end, time = np.array([0.7, 1.5, 0.4])
    half, dense = np.exp(3 * end**2 / 8), np.exp((end**2 - time**2) / 2)
    expected = half + dense, start * end * (0.75 * half + dense), -start * time * dense
    assert_allclose(pg.grad(sampled, mode="native")(p), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "mode"),
    [("RK45", "eager"), *[pytest.param(x, "native", marks=SLOW) for x in ("RK45", "Radau")]],
)
def test_an_event_moves_with_the_parameters(method, mode):
    def flight(speed):
        def lands(t, y):
            return y[0]

        lands.terminal, lands.direction = True, -1
        events = lands, lambda t, y: y[1]
        found = solve_ivp(lambda t, y: [y[1], -10], (0, 9), [0, speed], method, events=events)
        return found.t[-1] + found.y_events[1][0, 0]  # speed / 5 + speed**2 / 20

    assert_allclose(pg.value_and_grad(flight, mode=mode)(4.0), (1.6, 0.6), rtol=1e-12)


def test_odeint_has_the_right_slope_even_at_rest():
    def position(start):
        return odeint(lambda y, t: [y[1], -9 * y[0]], [start, 0], [0, 10], rtol=1e-10)[-1, 0]

    slope = pg.value_and_grad(position, mode="native")
    assert_allclose(slope(2.0), (position(2.0), np.cos(30)), rtol=1e-9)
    assert_allclose(slope(0.0), (0, np.cos(30)), rtol=1e-5)


@pytest.mark.parametrize("mode", ["native", pytest.param("eager", marks=pytest.mark.slow)])
def test_a_stiff_equation_takes_few_steps(mode):
    def relaxed(w):
        rate = lambda t, y: 1e9 * (np.cos(w * t) - y)  # noqa: E731
        return solve_ivp(rate, (0, 3), [0.0], "Radau", rtol=1e-8, atol=1e-10).y[0][-1]

    assert_allclose(pg.value_and_grad(relaxed, mode=mode)(0.7), (np.cos(2.1), -3 * np.sin(2.1)))


def shaken_spring(t, y, amplitude):
    return [y[1], amplitude * np.sin(20 * t) - 9 * y[0]]


@pytest.mark.parametrize(
    ("method", "mode"),
    [("RK45", "native"), ("RK45", "eager"), pytest.param("LSODA", "native", marks=SLOW)],
)
def test_sensitivities_are_solved_where_the_state_needs_no_steps(method, mode):
    def position(p):
        return solve_ivp(shaken_spring, (0, 2), [p[0], 0], method, args=(p[1],)).y[0, -1]

    exact = np.cos(6), (20 / 3 * np.sin(6) - np.sin(40)) / 391
    both = pg.value_and_grad(position, mode=mode)
    for p in np.zeros(2), np.array([1.0, 0.0]), np.ones(2):
        value, gradient = both(p)
        assert_allclose(value, position(p), rtol=1e-7)
        assert_allclose(gradient, exact, rtol=1e-3)  # the solver's default


@SLOW
def test_each_knot_of_a_control_that_is_zero_has_its_sensitivity():
    knots = np.linspace(0, 10, 21)

    def moment(control):
        rate = lambda t, y: [t * np.interp(t, knots, control)]  # noqa: E731
        return solve_ivp(rate, (0, 10), [0.0], **TIGHT).y[0, -1]

    assert_allclose(pg.grad(moment, mode="native")(np.zeros(21))[1:-1], knots[1:-1] / 2, rtol=1e-5)


def decayed_by_pair(k):
    return solve_ivp(lambda t, y: -k * y**2, (0, k), [1.0], **TIGHT).y[0, -1]


def decayed_by_odeint(k):
    return odeint(lambda y, t: -k * y**2, 1.0, [0, k], **TIGHT)[-1, 0]


@SLOW
@pytest.mark.parametrize("mode", ["native", "eager"])
@pytest.mark.parametrize("decayed", [decayed_by_pair, decayed_by_odeint])
def test_forward_mode_and_second_order(decayed, mode):
    found = pg.jvp(pg.grad(decayed), (0.5,), (1.0,), mode=mode)  # of 1 / (1 + k**2)
    assert_allclose(found, (-1 / 1.25**2, -0.5 / 1.25**3), rtol=1e-5)


@pytest.mark.parametrize("method", ["BDF", "Radau", "LSODA"])
def test_an_implicit_method_gives_scipys_own_steps(method):
    def solved(k):
        rate, jac = lambda t, y: -k * y**2, lambda t, y: np.diag(-2 * k * y)
        found = solve_ivp(rate, (0, 4), [1, 2], method, None, True, vectorized=True, jac=jac)
        return found.t, found.y, found.sol([0.3, 2.5]), found.nfev, found.njev

    for ours, theirs in zip(pg.jit(solved, mode="native")(3.0), solved(3.0), strict=True):
        assert_allclose(ours, theirs, rtol=1e-10)


def test_a_callback_with_a_memory_is_left_to_python():
    def heated(power):
        is_on = True

        def rate(y, t):
            nonlocal is_on
            is_on = is_on and t < 1
            return power * is_on

        return odeint(rate, 0.0, [0, 0.5])[-1, 0]

    with pytest.warns(pg.FallbackWarning, match="changes variables"):
        assert_allclose(pg.jit(heated)(2.0), heated(2.0), rtol=1e-12)


@pytest.mark.filterwarnings("ignore::scipy.integrate.ODEintWarning")
@pytest.mark.parametrize(
    "unsolved",
    [
        lambda a: solve_ivp(lambda t, y: y * y, (0, 5), [a]).y[0, -1],
        pytest.param(
            lambda a: odeint(lambda y, t: np.cos(1e4 * a * t), 0, [0, 9])[-1, 0], marks=SLOW
        ),
    ],
    ids=["blow-up", "excess work"],
)
def test_a_failed_integration_has_no_derivative(unsolved):
    with pytest.raises(pg.NotDifferentiableError, match="did not reach the end"):
        pg.grad(unsolved, mode="native")(1.0)


@SLOW
def test_callbacks_work_when_the_disk_cache_spares_the_passes(tmp_path, monkeypatch, passes):
    monkeypatch.setenv("PLAINGRAD_CACHE_DIR", str(tmp_path))
    for _ in range(2):
        forget_compiled_code()
        passes.clear()
        assert_allclose(pg.grad(decayed_by_odeint, mode="native")(0.5), -1 / 1.25**2, rtol=1e-7)
    assert {function.name for function in passes} == {"nested"}  # The callbacks are found again.
