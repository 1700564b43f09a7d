import runpy
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

import plaingrad as pg

pytestmark = pytest.mark.filterwarnings("error::plaingrad.FallbackWarning")

TIMES = np.linspace(0, 4, 30)
DATA = TIMES, 2 * np.exp(-0.7 * TIMES) + np.random.default_rng(0).normal(0, 0.05, 30)
START = {"size": 1.0, "rate": 1.0}


def decay(p, times, values):
    return p["size"] * np.exp(-p["rate"] * times) - values


def flat_decay(x, times, values):
    return decay({"size": x[0], "rate": x[1]}, times, values)


def decay_jacobian(p, times, values):
    curve = np.exp(-p["rate"] * times)
    return np.stack([curve, -p["size"] * times * curve], axis=1)


def by_scipy(**options):
    return optimize.least_squares(flat_decay, [1.0, 1.0], args=DATA, **options)


@pytest.mark.parametrize("mode", ["native", "eager"])
@pytest.mark.parametrize(
    "options",
    [{}, {"method": "lm"}, {"method": "dogbox"}, {"loss": "cauchy", "f_scale": 0.02}],
)
def test_a_fit_agrees_with_scipy_on_differences(options, mode):
    result, expected = (
        pg.least_squares(decay, START, DATA, mode=mode, **options),
        by_scipy(**options),
    )
    assert_allclose(list(result.x.values()), expected.x, rtol=1e-6)
    assert_allclose(result.fun, decay(result.x, *DATA), atol=1e-14)
    assert result.grad.keys() == START.keys()
    if "loss" not in options:
        assert_allclose(result.jac, decay_jacobian(result.x, *DATA), rtol=1e-13)


@pytest.mark.parametrize("method", ["trf", "dogbox", "lm"])
def test_a_bare_jacobian_drops_into_scipy(method):
    assert_allclose(by_scipy(jac=pg.jacobian(flat_decay), method=method).x, by_scipy().x, rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"jac": decay_jacobian},
        {"jac": "3-point"},
        {"x_scale": "jac"},
        {"x_scale": {"size": 2.0, "rate": None}},
        {"x_scale": [2, 1]},
        {"x_scale": 2},
        {"sparse": True},
        {"jac_sparsity": np.ones((30, 2))},
    ],
)
def test_options_mean_what_they_do_in_scipy(options):
    result = pg.least_squares(decay, START, (TIMES,), kwargs={"values": DATA[1]}, **options)
    assert_allclose(list(result.x.values()), by_scipy().x, rtol=1e-5)
    assert sparse.issparse(result.jac) == bool(options.keys() & {"sparse", "jac_sparsity"})


@pytest.mark.parametrize(
    ("f", "start", "bounds"),
    [
        (decay, START, {"rate": (0.9, None)}),
        (flat_decay, np.ones(2), ([0, 0.9], np.inf)),
        (flat_decay, np.ones(2), ((0, 0.9), (5, 6))),
        (flat_decay, np.ones(2), [(0, None), (0.9, 6)]),
        (flat_decay, np.ones(2), optimize.Bounds([0, 0.9], 5)),
    ],
)
def test_bounds_come_in_our_forms_and_in_scipys(f, start, bounds):
    result = pg.least_squares(f, start, DATA, bounds=bounds)
    assert_allclose(result.fun, by_scipy(bounds=([0, 0.9], np.inf)).fun, atol=1e-6)


@pytest.mark.parametrize("bounds", [(0, None), (0, 3), {"rate": (0, None)}])
def test_a_start_of_zeros_may_lie_on_its_bounds(bounds):
    result = pg.least_squares(decay, dict.fromkeys(START, 0.0), DATA, bounds=bounds)
    assert_allclose(list(result.x.values()), by_scipy().x, rtol=1e-5)


@dataclass
class Misfit:
    level: np.ndarray
    nothing: None = None


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_residuals_are_any_nest_of_real_and_complex_numbers(mode):
    def residuals(p):
        grid, z = p
        return {"a": Misfit(grid - np.eye(2)), "b": [z**2 - 2j, SimpleNamespace(c=z.real - 1)]}

    result = pg.least_squares(residuals, (np.zeros((2, 2), np.float32), 2 + 0.5j), mode=mode)
    assert result.x[0].dtype == np.float32 and result.jac.shape == (7, 6)
    assert_allclose(result.x[0], np.eye(2), atol=1e-6)
    assert_allclose(result.x[1], 1 + 1j, atol=1e-6)


def test_residuals_may_be_a_list_of_run_time_length():
    def residuals(level, values):
        return [level - value for value in values if value > 0]

    values = np.random.default_rng(0).normal(size=500)
    result = pg.least_squares(residuals, 0.0, values, mode="native")
    assert_allclose(result.x, values[values > 0].mean())


def test_a_large_problem_is_sparse_only_if_its_jacobian_is():
    def banded(x):
        f = (3 - x) * x + 1
        f[1:] -= x[:-1]
        f[:-1] -= 2 * x[1:]
        return f

    def full(x):
        return np.cumsum(x) - 1

    result = pg.least_squares(banded, -np.ones(2000))
    assert result.jac.nnz == 3 * 2000 - 2
    assert_allclose(banded(result.x), 0, atol=1e-7)
    assert type(pg.least_squares(full, np.ones(1000), max_nfev=1).jac) is np.ndarray


def test_the_sparse_step_copes_with_a_boundary_value_problem():
    def bratu(u):
        padded = np.concatenate([[0.0], u, [0.0]])
        return (padded[2:] - 2 * u + padded[:-2]) * (len(u) + 1) ** 2 + np.exp(u)

    result = pg.least_squares(bratu, np.zeros(201), sparse=True, max_nfev=10)
    theta = optimize.brentq(lambda x: x - np.sqrt(2) * np.cosh(x / 4), 0, 4)
    assert_allclose(result.x[100], 2 * np.log(np.cosh(theta / 4)), rtol=1e-4)


def test_a_second_fit_compiles_nothing_and_changes_nothing(passes):
    def in_place(p, times, values):
        values -= p["size"] * np.exp(-p["rate"] * times)
        return values

    values = DATA[1].copy()
    pg.least_squares(in_place, {"size": 3.0, "rate": 0.5}, (TIMES, 2 * values))
    count = len(passes)
    result = pg.least_squares(in_place, START, (TIMES, values))
    assert 0 < count == len(passes)
    assert_array_equal(values, DATA[1])
    assert_allclose(list(result.x.values()), by_scipy().x, rtol=1e-6)


@pytest.mark.skipif(np.lib.NumpyVersion(scipy.__version__) < "1.16.0", reason="it has no callback")
def test_a_callback_gets_the_nest():
    seen = []
    result = pg.least_squares(lambda p: [p["a"] - 2, p["a"] ** 2], {"a": 0.5}, callback=seen.append)
    assert seen[-1] == result.x


@pytest.mark.parametrize(
    ("f", "options", "message"),
    [
        (lambda p: None, {}, "no residuals"),
        (lambda p: [p["rate"], np.nan], {}, "1 of the 2 residuals are not finite .* 1 is nan"),
        (lambda p: np.sqrt(p["rate"] - 1), {}, "slope of the residuals is not finite for rate"),
        (lambda p: p, {"bounds": {"rate": (2, 3)}}, "outside the bounds of rate"),
        (lambda p: p, {"bounds": {"size": (1, 1)}}, "bounds of size are equal"),
        (lambda p: p, {"jac": lambda p: p}, "jac must return one array"),
        (lambda p: p, {"sparse": True, "method": "lm"}, "need a dense Jacobian"),
    ],
)
def test_mistakes_are_named(f, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pg.least_squares(f, START, **options)


def test_the_example_finds_its_rates_through_solve_ivp(monkeypatch, tmp_path):
    examples = Path(__file__).parents[2] / "examples"
    monkeypatch.syspath_prepend(examples)
    monkeypatch.setenv("PLOTS", str(tmp_path))
    assert runpy.run_path(str(examples / "ode_fit.py"))["main"](samples=21) < 0.15
    assert (tmp_path / "ode_fit.png").exists()
