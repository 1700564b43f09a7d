"""Values are held to SciPy's, and derivatives to closed forms."""

import math

import numpy as np
import pytest
from library.table import error_table, normal, row, table
from numpy.testing import assert_allclose
from scipy import integrate, interpolate, optimize, special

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


BOTH_TIERS = pytest.mark.parametrize("mode", ["native", "eager"])
# Places at which `quad` cuts (0, 2), that it does not sample beside a cut, and of no such kind.
PLACES = 1.0, 0.5, 1.001, 1.2602, 0.5626, 0.3


@BOTH_TIERS
def test_a_jump_of_an_integrand_is_found_wherever_it_lies(mode):
    slope = pg.grad(lambda a: integrate.quad(lambda x: x + (x < a), 0, 2)[0], mode=mode)
    for place in PLACES if mode == "native" else PLACES[:3]:
        with pytest.raises(pg.NotDifferentiableError, match="jump"):
            slope(place)


@BOTH_TIERS
def test_a_singular_end_is_never_sampled(mode):
    def euler(p, end):
        """Gamma(p) up to infinity, and 1 / p up to 1."""
        return integrate.quad(
            lambda x: (1 - x) ** (p - 1) if end == 1 else x ** (p - 1) * math.exp(-x), 0, end
        )[0]

    both = pg.value_and_grad(euler, mode=mode)
    for p in (0.5, 0.55, 0.7) if mode == "native" else (0.7,):
        assert_allclose(both(p, np.inf), special.gamma(p) * np.array([1, special.digamma(p)]))
        assert_allclose(both(p, 1.0), [1 / p, -1 / p**2], rtol=1e-6)


def test_a_pole_too_strong_to_sample_has_a_value_and_no_derivative():
    def area(p):
        return integrate.quad(lambda x: (1 - x) ** (p - 1), 0, 1)[0]

    assert_allclose(pg.jit(area, mode="native")(0.1), 10)
    with pytest.raises(pg.NotDifferentiableError, match="converge"):
        pg.grad(area, mode="native")(0.1)


def logarithm(a, points):
    return integrate.quad(lambda x: np.log(abs(x - a)), 0, 2, limit=200, points=points)[0]


@pytest.mark.slow
@BOTH_TIERS
def test_a_singularity_that_moves_inside_an_integral_must_be_named(mode):
    with pytest.raises(pg.NotDifferentiableError, match="singularity"):
        pg.grad(logarithm, mode=mode)(0.7, None)
    assert_allclose(pg.grad(lambda a: logarithm(a, [a]), mode=mode)(0.7), np.log(7 / 13), 1e-6)


def distance(a, points=None):
    """It is `(a**2 + (2 - a)**2) / 2`."""
    return integrate.quad(lambda x: abs(x - a), 0, 2, points=points)[0]


@pytest.mark.slow
@BOTH_TIERS
def test_a_kink_that_moves_inside_an_integral_must_be_named_for_a_second_derivative(mode):
    for second in pg.grad(pg.grad(distance), mode=mode), pg.hessian(distance, mode=mode):
        for place in PLACES if mode == "native" else PLACES[:1]:
            with pytest.raises(pg.NotDifferentiableError, match="kink"):
                second(place)
    assert_allclose(pg.hessian(lambda a: distance(a, [a]), mode=mode)(0.7), 2)


@pytest.mark.slow
@BOTH_TIERS
def test_a_root_of_an_integral_with_a_kink_needs_no_second_derivative(mode):
    def root(area):
        return optimize.newton(lambda a: distance(a) - area, 1.4, lambda a: 2 * a - 2)

    assert_allclose(pg.grad(root, mode=mode)(1.25), 1, rtol=1e-6)
    assert_allclose(pg.jvp(root, (1.25,), (1.0,), mode=mode)[1], 1, rtol=1e-6)


@pytest.mark.slow
def test_what_only_looks_like_a_moving_kink_has_a_second_derivative():
    def energy(y):
        spline = interpolate.CubicSpline(np.arange(5.0), y * np.array([1, 3, 2, 5, 1]))
        return integrate.quad(lambda x: spline(x) ** 2 + y * y * abs(x - 0.7), 0, 4)[0]

    assert_allclose(pg.hessian(energy, mode="native")(1.5), 2 * energy(1.0), rtol=1e-7)


@BOTH_TIERS
def test_a_minimum_at_a_kink_moves_with_the_kink(mode):
    def lowest(a):
        found = optimize.minimize_scalar(lambda x: max(x - a, 2 * (a - x)) + 0.1 * x * x)
        return np.array([found.x, found.fun])

    assert_allclose(pg.jacobian(lowest, mode=mode)(0.7), [1, 0.14], rtol=1e-6)


@BOTH_TIERS
def test_a_minimum_that_rounding_blurs_still_moves(mode):
    def lowest(a, floor):
        return optimize.minimize_scalar(lambda x: floor + valley(x, a)).x

    def single(a):
        return optimize.fminbound(lambda x: 1 + np.float32(x - a) ** 2, -3, 3)

    for a in 1 + 0.11 * np.arange(6):
        assert_allclose(pg.grad(lowest, mode=mode)(a, 1e7), a ** (-2 / 3) / 3, rtol=1e-3)
        assert_allclose(pg.grad(single, mode=mode)(0.7 * a), 1, rtol=1e-6)


@BOTH_TIERS
def test_a_kink_holds_a_minimum_however_near_the_smooth_one_lies(mode):
    def shrunk(a, penalty):
        return optimize.minimize_scalar(lambda x: (x - a) ** 2 / 2 + penalty * abs(x)).x

    for a, penalty in (0.0, 1.0), (5e-8, 1e-7):
        assert_allclose(pg.grad(shrunk, mode=mode)(a, penalty), 0, atol=1e-9)


@BOTH_TIERS
def test_a_soft_threshold_rests_at_its_kink_and_then_leaves_it(mode):
    def shrunk(a):
        return optimize.fminbound(lambda x: (x - a) ** 2 / 2 + abs(x), -3, 3)

    assert_allclose([pg.grad(shrunk, mode=mode)(a) for a in (0.6, 1.6)], [0, 1], atol=1e-9)


@BOTH_TIERS
@pytest.mark.parametrize(
    "search",
    [
        lambda a: optimize.fminbound(lambda x: 1e3 if x < a else x * x, 0, 2),
        lambda a: optimize.bisect(lambda x: x / 99 + (x > a) - 0.5, 0, 2, xtol=1e-6),
    ],
    ids=["a wall", "a loose tolerance"],
)
def test_a_search_that_ends_at_a_jump_has_no_derivative(search, mode):
    with pytest.raises(pg.NotDifferentiableError, match="jump"):
        pg.grad(search, mode=mode)(0.3)


test_errors = error_table(
    [
        row(lambda a: optimize.brentq(excess, 0, 1, (a,)), 5.0),
        row(lambda a: optimize.newton(lambda x: x * x + a, 1.0), 5.0),
    ]
)


def rosenbrocks(x):
    return optimize.rosen(x), optimize.rosen_der(x), optimize.rosen([1, 2, 3])


test_rosenbrock = table([row(rosenbrocks, normal(4))])
