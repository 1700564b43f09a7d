"""Expected moments come from closed forms, and are met within Monte Carlo error."""

import _thread
import math
import subprocess
import sys
import traceback
import warnings
from dataclasses import dataclass
from typing import NamedTuple
from unittest import mock

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import plaingrad as pg
from plaingrad.bayes import DivergenceWarning, models, sample
from plaingrad.bayes.density import Density
from plaingrad.transforms.dispatch.pinning import pin_gradient

pytestmark = pytest.mark.filterwarnings("error::plaingrad.FallbackWarning")
BRIEF = {"draws": 20, "tune": 20, "chains": 2, "seed": 0}


@pytest.fixture(params=["c", "python"])
def route(request, monkeypatch):
    """The second is what a version of nutpie gets whose private parts we do not know."""
    if request.param == "python":
        monkeypatch.setattr(models, "KNOWN_VERSIONS", ())
    elif not models.takes_c_functions():
        pytest.skip("this nutpie is newer than those whose C interface we know")
    return request.param


def assert_mean(draws, expected):
    error = az.mcse(draws.to_dataset(name="v"))["v"].values
    assert np.all(error < 0.05 * draws.std(("chain", "draw")).values)
    assert np.all(abs(draws.mean(("chain", "draw")).values - expected) < 4 * error)


def assert_follows(draws, law):
    assert_mean(draws, law.mean())
    assert_mean((draws - law.mean()) ** 2, law.var())


def lines_of(error):
    return [frame.line for frame in traceback.extract_tb(error.__traceback__)]


def normal(x):
    return -0.5 * np.sum(x**2)


def test_every_kind_of_bound_has_its_jacobian():
    def log_density(p, shape):
        return (
            -0.5 * ((p["free"] - 3) / 2) ** 2
            + ((shape - 1) * np.log(p["above"] - 1) - p["above"])
            + (2 * math.log(5 - p["below"]) + p["below"])
            + (math.log(p["between"] + 1) + 4 * math.log(3 - p["between"]))
        )

    start = {"free": 0.0, "above": 2.0, "below": 0.0, "between": 1.0, "flat": np.ones(2)}
    bounds = {"above": (1, None), "below": (None, 5), "between": (-1, 3), "flat": (0, [2, 10])}
    found = sample(log_density, start, (4.0,), bounds, seed=0, target_accept=0.9).posterior
    assert dict(found.sizes) == {"chain": 4, "draw": 1000, "flat_dim_0": 2}
    assert_follows(found["free"], stats.norm(3, 2))
    assert_follows(found["above"], stats.gamma(4, loc=1))
    assert_follows(5 - found["below"], stats.gamma(3))
    assert_follows(found["between"], stats.beta(2, 5, loc=-1, scale=4))
    assert_follows(found["flat"], stats.uniform(0, [2, 10]))


@pytest.mark.filterwarnings("ignore::plaingrad.bayes.DivergenceWarning")
def test_parameters_far_smaller_than_the_jitter_or_their_bounds():
    def log_density(x):
        return -0.5 * ((x[0] - 3e-6) / 1e-7) ** 2 + x[1] / 1e-20

    found = sample(log_density, np.array([3e-6, -1e-20]), bounds=[None, (-1, 0)], seed=0).posterior
    assert_follows(found["x"][..., 0] / 1e-7, stats.norm(30))
    assert_follows(found["x"][..., 1] / -1e-20, stats.expon())


class Pair(NamedTuple):
    rate: float
    steps: int


@dataclass(frozen=True)
class Model:
    weights: np.ndarray
    pair: Pair
    extra: dict
    grid: np.ndarray = pg.no_derivative()


@pytest.mark.filterwarnings("error")
def test_variables_have_the_names_and_shapes_of_the_start():
    def log_density(m):
        weights, extra = m.weights - np.arange(6).reshape(2, 3), m.extra
        rest = [m.pair.rate - m.pair.steps, *(extra["list"] - m.grid), extra["table"]["mass"][0]]
        return 1e4 * (normal(weights) + normal(np.array(rest)) - abs(extra["z"] - 7 - 8j) ** 2)

    table = np.array([(1, 1.0)], [("count", int), ("mass", float)])
    extra = {"z": 1j, "table": table, "list": [0.0, 1.0]}
    start = Model(np.ones((3, 2), np.float32).T, Pair(0.0, 9), extra, np.array([10.0, 11.0]))
    labels = {"dims": {"weights": ["row", "column"]}, "coords": {"row": ["a", "b"]}}
    result = sample(log_density, start, draws=50, tune=200, seed=0, save_warmup=True, **labels)
    expected = {
        "weights": np.arange(6).reshape(2, 3),
        "pair.rate": 9,
        "extra.z.real": 7,
        "extra.z.imag": 8,
        "extra.table.mass": [0],
        "extra.list": [10, 11],
    }
    assert list(result.posterior.data_vars) == list(expected)
    for name, mean in expected.items():
        found = result.posterior[name].mean(("chain", "draw")).values
        assert_allclose(found, np.array(mean, float), atol=0.01, strict=True)
    assert result.warmup_posterior["weights"].shape == (4, 200, 2, 3)
    assert "weights[b, 2]" in az.summary(result).index
    assert_array_equal(start.weights, 1)


@pytest.mark.parametrize(
    ("start", "shapes"),
    [
        (0.5, {"x": ()}),
        ([[0.5, 1.0]], {"x": (1, 2)}),
        ((np.ones(2), 0.5), {"x.0": (2,), "x.1": ()}),
        ({"a": np.ones(0), "b": np.array(0.5)}, {"a": (0,), "b": ()}),
    ],
)
def test_a_start_without_names_is_called_x(start, shapes):
    def log_density(x):
        parts = x.values() if isinstance(x, dict) else x if isinstance(x, tuple) else [x]
        return sum(normal(np.asarray(part)) for part in parts)

    found = sample(log_density, start, draws=3, tune=15, chains=1, seed=0, mode="eager").posterior
    assert {name: x.shape[2:] for name, x in found.data_vars.items()} == shapes


def spiky(x):
    return np.sum(np.sqrt(4 - x**2) * np.sin(x) * x[0] - x**2)  # NaN past 2


@pytest.mark.filterwarnings("ignore::plaingrad.bayes.DivergenceWarning")
def test_a_seed_gives_the_same_draws_on_any_cores_with_no_new_compilation(passes, route):
    def draws(**options):
        return sample(spiky, np.zeros(3), draws=100, tune=100, **options).posterior["x"].values

    first = draws(seed=1, cores=1)
    passes.clear()
    assert_array_equal(draws(seed=1, cores=4), first)
    assert len({*first[:, -1, 0], *draws(seed=2)[:, -1, 0], *draws()[:, -1, 0]}) == 12
    assert not passes


def test_only_the_public_route_runs_python_for_each_gradient(route):
    with mock.patch.object(
        Density, "__call__", autospec=True, side_effect=Density.__call__
    ) as seen:
        result = sample(normal, np.ones(5), draws=200, tune=200, chains=2, seed=0)
    gradients = result.sample_stats["n_steps"].values.sum()
    assert (seen.call_count < 20) if route == "c" else (seen.call_count > gradients)


def test_a_second_run_sees_new_data_and_new_globals():
    def log_density(x, data):
        return normal((x - shift - data.mean()) / 0.01)

    for shift, data in (1.0, np.ones(3)), (2.0, np.full(3, 2.0)), (2.0, np.arange(9.0)[::2]):
        found = sample(log_density, 0.0, (data,), draws=20, tune=100, chains=2, seed=0)
        assert_allclose(found.posterior["x"], shift + data.mean(), atol=0.06)


def test_a_nan_that_only_plain_products_make_is_no_rejection():
    def log_density(x):
        return -np.where(x > 0, np.sqrt(x) ** 4, x * x) / 2

    for start in -1.0, 1.0:
        assert_follows(sample(log_density, start, seed=0).posterior["x"], stats.norm())


def test_chains_start_apart_and_near_the_start():
    def two_peaks(x):
        return np.logaddexp(normal((x - 0.3) / 0.01), normal((x + 0.3) / 0.01))

    assert np.all(sample(two_peaks, 0.3, chains=8, draws=20, tune=100, seed=0).posterior["x"] > 0)
    barely_moving = {"tune": 1, "draws": 1, "maxdepth": 0, "save_warmup": True, "seed": 0}
    for jitter in (0.0, 0.5):
        found = sample(normal, np.ones(3), jitter=jitter, **barely_moving).warmup_posterior["x"]
        assert jitter / 2 <= abs(found - 1).max() <= jitter


def test_low_rank_adaptation_shortens_the_paths_on_a_ridge():
    def ridge(x):
        return normal(x) + normal((x[0] - x[1]) / 0.01)

    def steps(adaptation):
        result = sample(ridge, np.zeros(2), draws=200, chains=1, seed=0, adaptation=adaptation)
        return result.sample_stats["n_steps"].values.mean()

    assert 5 * steps("low_rank") < min(steps("diag"), steps("draw_diag"))


def by_infinity(x):
    return -np.inf if x < 0 else normal(x)


def by_nan(x):
    return normal(x) + 0 * np.sqrt(x)


def by_domain_error(x):
    return normal(x) + 0 * math.sqrt(x)


def by_linear_algebra(x):
    return normal(np.linalg.cholesky(np.array([[x]])) ** 2)


def by_own_error(x):
    if x < 0:
        raise RuntimeError("no such model")
    return normal(x)


@pytest.mark.parametrize(
    ("log_density", "reject", "cause"),
    [
        (by_infinity, (), "bounds"),
        (by_nan, (), "bounds"),
        (by_domain_error, (), r"ValueError.*test_sample.py:\d+"),
        (by_linear_algebra, (), "LinAlgError"),
        (by_own_error, RuntimeError, "no such model"),
    ],
)
def test_zero_density_is_a_rejection_and_is_reported(log_density, reject, cause):
    with pytest.warns(DivergenceWarning, match=cause) as caught:
        result = sample(log_density, 0.1, draws=1000, tune=100, seed=0, reject=reject, cores=1)
    (warning,) = caught
    assert str(warning.message).startswith(f"{result.sample_stats['diverging'].values.sum()} of ")
    assert warning.filename == __file__
    assert result.posterior["x"].min() >= 0
    assert_mean(result.posterior["x"], stats.halfnorm.mean())


@pytest.mark.parametrize("size", [1, 2])
def test_a_parameter_with_no_slope_at_all(size, route):
    def log_density(x):
        return normal(x[1:]) if 0 < x[0] < 3 else -np.inf

    with pytest.warns(DivergenceWarning):
        found = sample(
            log_density, np.ones(size), draws=3000, seed=0, maxdepth=5, cores=1
        ).posterior["x"]
    assert_follows(found[..., 0], stats.uniform(0, 3))
    if size > 1:
        assert_follows(found[..., 1], stats.norm())


@pytest.mark.parametrize("mode", ["auto", "eager"])
def test_an_exception_in_a_chain_stops_them_all_and_shows_its_line(mode, route, capfd):
    def log_density(p, table):
        return normal(p["level"]) + table[int(abs(p["level"]))]

    with pytest.raises(IndexError, match=r"while sampling, at level=-?\d") as caught:
        sample(log_density, {"level": 0.0}, np.zeros(3), draws=10**5, seed=0, mode=mode)
    assert "table[int(" in lines_of(caught.value)[-1]
    assert capfd.readouterr().err == ""


def test_the_eager_tier_samples_with_one_warning_and_keeps_the_chains_apart():
    scratch = np.zeros(1)

    def log_density(x):
        exec("pass")
        scratch[0] = x
        return -0.5 * sum(scratch[0] ** 2 for _ in range(3)) / 3

    def draws(cores):
        with pytest.warns(pg.FallbackWarning, match="exec") as caught:
            result = sample(
                log_density, 0.0, draws=10, tune=15, maxdepth=3, chains=2, seed=0, cores=cores
            )
        assert [warning.filename for warning in caught] == [__file__]
        return result.posterior["x"].values

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        assert_array_equal(draws(cores=2), draws(cores=1))
    finally:
        sys.setswitchinterval(interval)
    assert scratch[0] == 0
    with pytest.raises(pg.CannotCompileError, match="exec"):
        sample(log_density, 0.0, mode="native")


def interrupting(after):
    """A density whose black box presses Ctrl-C."""
    calls = iter(range(10**9))

    @pg.custom_vjp
    def log_density(x):
        if next(calls) == after:
            _thread.interrupt_main()
        return -0.5 * x * x

    log_density.defvjp(lambda x: (log_density(x), x), lambda x, slope: (-slope * x,))
    return log_density


def test_ctrl_c_gives_the_draws_so_far():
    with pytest.warns(UserWarning, match="interrupted"):
        result = sample(interrupting(500), 0.0, draws=10**5, tune=20, cores=2, mode="eager")
    draws = result.posterior["x"]
    assert draws.shape == result.sample_stats["diverging"].shape
    assert draws.shape[0] <= 2 and 10 < draws.shape[1] < 10**5
    assert np.all(abs(draws) < 6)


def test_ctrl_c_during_tuning_is_raised():
    with pytest.raises(KeyboardInterrupt):
        sample(interrupting(100), 0.0, tune=10**5, mode="eager")


@pytest.mark.parametrize(
    ("log_density", "start", "kind", "words"),
    [
        (lambda x: np.log(x - 1), 0.5, ValueError, r"(?s)is nan at start.*np\.log\(x - 1\)"),
        (lambda x: -np.sqrt(x), 0.0, ValueError, r"(?s)no finite gradient.*np\.sqrt\(x\)"),
        (by_infinity, -1.0, ValueError, r"(?s)is -inf at start.*test_sample.*by_infinity"),
        (by_domain_error, -1.0, ValueError, "happened at start"),
        (lambda x: -(x**2), np.ones(2), pg.NotDifferentiableError, r"(?s)real scalar.*test_sample"),
        (lambda x: None, 0.0, pg.NotDifferentiableError, r"(?s)None.*test_sample"),
        (lambda x, data: 0.0, 0.0, TypeError, "missing 1 required .* 'data'"),
    ],
)
def test_a_density_that_fails_at_the_start(log_density, start, kind, words):
    with pytest.raises(kind, match=words):
        sample(log_density, start)


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        ({"bounds": (1, None)}, ValueError, r"a\[0\] starts at 1.0, which is on its bounds"),
        ({"bounds": (0, 1.5)}, ValueError, r"a\[1\] starts at 2.0, which is outside"),
        ({"bounds": (-1e300, 1e300)}, ValueError, "digits would be lost"),
        ({"bounds": {"b": (0, 1)}}, ValueError, "names 'b'"),
        ({"start": {"a": np.nan}}, ValueError, "a starts at nan"),
        ({"start": np.arange(3)}, TypeError, "no floats"),
        ({"start": {"draw": 1.0}}, ValueError, "called 'draw'"),
        ({"start": {"a.b": 1.0, "a": {"b": 1.0}}}, ValueError, "called 'a.b'"),
        ({"dims": {"b": "row"}}, ValueError, "dims names 'b'"),
        ({"dims": {"a": ["row", "column"]}}, ValueError, r"shape \(2,\)"),
        ({"dims": {"a": "row"}, "coords": {"row": [1, 2, 3]}}, ValueError, "has 3 labels"),
        ({"log_density": 3.0}, TypeError, "must be a function"),
        ({"draws": 1e3}, TypeError, "draws must be an integer"),
        ({"tune": 0}, ValueError, "tune must be at least 1"),
        ({"target_accept": 95}, ValueError, "between 0 and 1"),
        ({"adaptation": "dense"}, ValueError, "low_rank"),
        ({"jitter": -1}, ValueError, "jitter"),
        ({"reject": "ValueError"}, TypeError, "class of exceptions"),
        ({"blocking": False}, TypeError, "blocking"),
        ({"num_warmup": 10}, TypeError, "num_warmup"),
    ],
)
def test_mistakes_in_the_call(mistake, kind, words):
    call = {"log_density": lambda p: normal(p["a"]), "start": {"a": np.array([1.0, 2.0])}}
    with pytest.raises(kind, match=words):
        sample(**call | mistake, mode="eager")


def test_an_integer_that_looks_like_a_parameter_is_pointed_out():
    start = {"mu": 0, "pair": Pair(1, 5), "flag": True, "x": 0.0}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sample(lambda p: normal(p["x"]), start, mode="eager", **BRIEF)
    assert "held constant: mu, pair.rate." in str(caught[0].message)


@pytest.mark.slow
def test_importing_needs_none_of_the_extra():
    code = "import sys, plaingrad.bayes; assert not {'nutpie', 'arviz', 'xarray'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_density_that_calls_python_is_not_pinned():
    x, boxed = np.ones(2), interrupting(after=None)
    assert_allclose(pin_gradient(normal, x)(3 * x)[1], [-3, -3])
    assert pin_gradient(lambda x: boxed(x[0]), x) is None
    assert pin_gradient(lambda x: print(end="") or normal(x), x) is None
