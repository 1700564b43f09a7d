import numpy as np
from scipy.integrate import solve_ivp
from table import error_table, normal, refusal_table, row, table, uniform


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
    [
        (lambda a: solve_ivp(lambda t, y: y, (0, 1), a[0], "BDF").y, "BDF"),
        (lambda a: solve_ivp(lambda t, y: y, (0, 1), a[0], events=np.sum).y, "events"),
    ]
)
