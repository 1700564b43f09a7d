"""Values are held to SciPy's, and derivatives to closed forms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize
from table import error_table, normal, row, table

import plaingrad as pg


def excess(x, a):
    return x**3 - a


def circle_and_line(x, a):
    return [x[0] ** 2 + x[1] ** 2 - 2 * a ** (2 / 3), x[0] - x[1]]


def valley(x, a):
    return x**4 / 4 - a * x


def lorentzian(x):
    return 2 / np.pi / (1 + x * x)


# Each of these is the cube root of a.
CUBE_ROOTS = {
    "brentq": lambda a: optimize.brentq(excess, 0, 3, args=(a,)),
    "bisect": lambda a: optimize.bisect(lambda x: math.log(x) - math.log(a) / 3, 0.1, 3),
    "brenth": lambda a: optimize.root_scalar(excess, a, "brenth", [0, 3]).root,
    "secant": lambda a: optimize.newton(excess, 1, args=(a,)),
    "halley": lambda a: optimize.newton(
        excess, 1, lambda x, a: 3 * x * x, (a,), fprime2=lambda x, a: 6 * x
    ),
    "array": lambda a: optimize.newton(excess, np.ones(10), args=(a * np.arange(1, 11),))[0],
    "complex": lambda a: abs(optimize.newton(excess, 1j - 1, args=(a,))),
    "fsolve": lambda a: optimize.fsolve(circle_and_line, [3, 1], args=(a,), xtol=1e-12)[1],
    "root": lambda a: optimize.root(circle_and_line, [3, 1], a, "lm").x[0],
    "krylov": lambda a: optimize.root(circle_and_line, [2, 1], a, "krylov", tol=1e-12)["x"][0],
    "overdetermined": lambda a: optimize.root(
        lambda x: [x[0] - a ** (1 / 3) - 1, x[0] - a ** (1 / 3) + 1], [1], method="lm"
    ).x[0],
    "epsfcn": lambda a: optimize.fsolve(circle_and_line, [3, 1], a, xtol=1e-12, epsfcn=1e-12)[0],
    "fixed_point": lambda a: optimize.fixed_point(lambda x: np.sqrt(a / x), 1.0) + 0.0,
    "minimize_scalar": lambda a: optimize.minimize_scalar(valley, args=(a,)).x,
    "fminbound": lambda a: optimize.fminbound(valley, 0, 3, (a,), xtol=1e-9),
    "quad": lambda a: integrate.quad(lambda x: x ** (-2 / 3) / 3, 1, a)[0] + 1,
    "infinite": lambda a: integrate.quad(lambda x: math.exp(-x / a ** (1 / 3)), 0, np.inf)[0],
    "singular": lambda a: (
        integrate.quad(lambda x: (a ** (2 / 3) - x) ** -0.5, 0, a ** (2 / 3))[0] / 2
    ),
    "kink": lambda a: integrate.quad(
        lambda x: 2 * max(a ** (1 / 6) - x, 0), 0, 3, epsabs=1e-12, epsrel=1e-12
    )[0],
    "points": lambda a: integrate.quad(lambda x: x**3 < a, 0, 3, points=[a ** (1 / 3)])[0],
    "amplitude of zero": lambda a: integrate.quad(
        lambda x: 5 ** (1 / 3) + (a ** (1 / 3) - 5 ** (1 / 3)) * 2 * np.sin(40 * np.pi * x) ** 2,
        0,
        1,
    )[0],
    "fourier": lambda a: (
        -np.log(integrate.quad(lorentzian, 0, np.inf, weight="cos", wvar=a ** (1 / 3))[0])
    ),
    "algebraic": lambda a: integrate.quad(
        lambda x: 2 / np.pi, 0, a ** (1 / 3), weight="alg", wvar=(0.5, -0.5)
    )[0],
    "cauchy": lambda a: (
        4 / (1 + np.exp(integrate.quad(lambda x: 1, 0, 4, weight="cauchy", wvar=a ** (1 / 3))[0]))
    ),
    "full_output": lambda a: integrate.quad(lambda x: 1, 0, a ** (1 / 3), full_output=1)[0],
    "complex_func": lambda a: (
        integrate.quad(lambda x: 1j, 0, a ** (1 / 3), complex_func=True)[0].imag
    ),
    "fixed_quad": lambda a: integrate.fixed_quad(lambda x: 2 * x, 0, a ** (1 / 6))[0],
    "dblquad": lambda a: integrate.dblquad(lambda y, x: 2, 0, a ** (1 / 6), 0, lambda x: x)[0],
}
USUAL = "brentq", "secant", "fsolve", "minimize_scalar", "singular", "amplitude of zero", "root"


@pytest.mark.parametrize("mode", ["native", "eager"])
@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[] if x in USUAL else pytest.mark.slow) for x in CUBE_ROOTS]
)
def test_a_solver_has_the_derivative_of_its_solution(name, mode):
    value, slope = pg.value_and_grad(CUBE_ROOTS[name], mode=mode)(5.0)
    assert_allclose(value, CUBE_ROOTS[name](5.0), rtol=1e-9)
    assert_allclose(slope, 5 ** (-2 / 3) / 3, rtol=1e-7)


def test_higher_derivatives_of_a_root():
    third = pg.grad(pg.grad(pg.grad(CUBE_ROOTS["brentq"])), mode="native")
    assert_allclose(third(5.0), 10 / 27 * 5 ** (-8 / 3), rtol=1e-10)


def test_a_search_reports_what_scipy_reports():
    def report(a):
        found = optimize.brentq(excess, 0, 3, (a,), full_output=True)[1]
        return found.iterations, found.function_calls, found.converged

    assert pg.jit(report, mode="native")(5.0) == report(5.0)


def test_a_minimum_at_a_bound_moves_with_the_bound():
    assert pg.grad(lambda b: optimize.fminbound(valley, 0, b, (5,)), mode="native")(1.0) == 1


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda a: optimize.newton(lambda x: x * x + a, 1.0, disp=False), "simple root"),
        (lambda a: optimize.brentq(lambda x: 0.1 * x + np.sign(x - a), 0, 9), "jump"),
        (lambda a: integrate.quad(lambda x: x < a, 0, 9)[0], "jump"),
        (lambda a: integrate.quad(lambda x: a / x, 0, 1)[0], "did not converge"),
        (lambda a: integrate.quad(lambda x: np.sin(a * x), 0, 99, limit=3)[0], "did not converge"),
        (lambda a: optimize.fsolve(lambda x: x * x + a, 1.0)[0], "simple root"),
        (lambda a: optimize.root(lambda x: x * x + a, 1.0, method="lm").x[0], "simple root"),
    ],
    ids=[
        "no root",
        "a jump for a root",
        "a jump in an integrand",
        "divergent",
        "limit",
        "fsolve",
        "lm",
    ],
)
@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
def test_what_has_no_derivative_is_an_error(function, named):
    with pytest.raises(pg.NotDifferentiableError, match=named):
        pg.grad(function, mode="native")(5.0)


test_errors = error_table(
    [
        row(lambda a: optimize.brentq(excess, 0, 1, (a,)), 5.0),
        row(lambda a: optimize.newton(lambda x: x * x + a, 1.0), 5.0),
    ]
)


def rosenbrocks(x):
    return optimize.rosen(x), optimize.rosen_der(x), optimize.rosen([1, 2, 3])


test_rosenbrock = table([row(rosenbrocks, normal(4))])
