from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import plaingrad as pg

pytestmark = pytest.mark.filterwarnings(
    "error",
    "ignore:the integers in start .* power",
    "ignore:numpy.isfortran is deprecated",  # in SciPy's own code
)

WITHOUT_GRADIENT = ["Nelder-Mead", "Powell", "COBYLA", "COBYQA"]
WITH_GRADIENT = ["CG", "BFGS", "L-BFGS-B", "TNC", "SLSQP"]
WITH_PRODUCT = ["Newton-CG", "trust-ncg", "trust-krylov", "trust-constr"]
WITH_HESSIAN = ["dogleg", "trust-exact"]
CONSTRAINED = [None, "trust-constr", "COBYLA", "COBYQA"]
TARGET = np.array([1.0, 2.0])
START = {"a": 0.0, "w": np.zeros(2), "power": 2}


def bowl(p, target):
    """Least at a = log 2 and w = target."""
    return np.exp(p["a"]) - 2 * p["a"] + np.sum((p["w"] - target) ** p["power"])


def bowl_gradient(p, target):
    return {"a": np.exp(p["a"]) - 2, "w": 2 * (p["w"] - target), "power": None}


def bowl_and_gradient(p, target):
    assert type(p["a"]) is float
    return bowl(p, target), bowl_gradient(p, target)


def assert_is_bottom(result, tolerance=1e-3):
    assert result.success, result.message
    assert_allclose([result.x["a"], *result.x["w"]], [np.log(2), *TARGET], atol=tolerance)
    assert type(result.x["a"]) is float and result.x["power"] == 2


def rosenbrock(x, steepness=100.0):
    return np.sum(steepness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@pytest.mark.parametrize("method", WITHOUT_GRADIENT + WITH_GRADIENT + WITH_PRODUCT + WITH_HESSIAN)
def test_each_method_fits_a_nest(method):
    seen = []
    result = pg.minimize(
        bowl, START, (TARGET,), method=method, callback=lambda p, *_: seen.append(p), mode="native"
    )
    assert_is_bottom(result)
    assert seen and all(p.keys() == START.keys() for p in seen)
    assert START["a"] == 0 and not START["w"].any()
    if method not in WITHOUT_GRADIENT:
        assert_allclose(result.jac["w"], 0, atol=2e-3)
        assert result.jac["power"] is None
    if method in WITH_PRODUCT + WITH_HESSIAN:
        assert result.nhev > 0


@pytest.mark.parametrize("method", ["Nelder-Mead", None, "trust-ncg", "trust-exact"])
def test_the_eager_tier_fits_too(method):
    assert_is_bottom(pg.minimize(bowl, START, TARGET, method=method, mode="eager"))


@pytest.mark.parametrize(
    ("method", "second"),
    [
        *[(method, None) for method in WITH_GRADIENT],
        *[(method, "hessp") for method in WITH_PRODUCT],
        *[(method, "hess") for method in WITH_PRODUCT + WITH_HESSIAN],
    ],
)
def test_bare_transforms_drop_into_scipy(method, second):
    transforms = {"hessp": pg.hvp, "hess": pg.hessian}
    options = {second: transforms[second](rosenbrock, mode="native")} if second else {}
    both = pg.value_and_grad(rosenbrock, mode="native")
    result = optimize.minimize(both, [0.8, 0.6, 0.3], (5.0,), method, jac=True, **options)
    assert_allclose(result.x, 1, atol=2e-3)


@pytest.mark.parametrize("method", ["SLSQP", "trust-constr"])
def test_a_bare_jacobian_serves_a_constraint_of_scipy(method):
    def radius(x):
        return x @ x

    circle = optimize.NonlinearConstraint(radius, 2, 2, pg.jacobian(radius))
    both = pg.value_and_grad(distance)
    result = optimize.minimize(both, [2, 0.5], (), method, jac=True, constraints=circle)
    assert_allclose(result.x, 1, atol=1e-4)


@dataclass
class Model:
    weights: np.ndarray
    phase: complex
    degree: int = 2
    target: np.ndarray = pg.no_derivative(default_factory=lambda: np.arange(4.0).reshape(2, 2))

    def loss(self):
        return np.sum((self.weights - self.target) ** self.degree) + abs(self.phase - 2j) ** 2


def test_a_dataclass_keeps_its_dtypes_and_constants():
    result = pg.minimize(Model.loss, Model(np.ones((2, 2), np.float32), 1 + 0j), mode="native")
    assert result.success and result.x.weights.dtype == np.float32
    assert_allclose(result.x.weights, [[0, 1], [2, 3]], atol=1e-4)
    assert_allclose(result.x.phase, 2j, atol=1e-4)
    assert (result.x.degree, result.jac.degree, result.jac.target) == (2, None, None)


def distance(x):
    return np.sum((np.asarray(x) - 3) ** 2)


@pytest.mark.parametrize(
    ("start", "kind"),
    [(0.0, float), (0, float), ([0, 1.0], list), ((0.0, 1.0), tuple), (np.arange(2), np.ndarray)],
)
def test_simple_starts_keep_their_kind_and_integers_among_them_are_fitted(start, kind):
    found = pg.minimize(distance, start).x
    assert type(found) is kind and np.shape(found) == np.shape(start)
    assert_allclose(found, 3)


def test_an_array_of_one_element_passes_for_a_scalar():
    assert_allclose(pg.minimize(lambda x: (x - 3) ** 2, np.zeros(1), mode="native").x, [3])


def test_the_default_goes_far_down_a_flat_valley():
    assert_allclose(pg.minimize(lambda x: 1e-4 * rosenbrock(x), np.zeros(3)).x, 1, atol=1e-3)


@pytest.mark.parametrize("outside", [np.nan, np.inf])
def test_the_default_steps_back_from_where_the_function_is_undefined(outside):
    def surprise(p, samples):
        mean, spread = p
        if spread <= 0:
            return outside
        return np.sum(0.5 * ((samples - mean) / spread) ** 2 + np.log(spread))

    samples = np.random.default_rng(0).normal(0, 0.01, 50)
    result = pg.minimize(surprise, [0.0, 0.5], (samples,))
    assert_allclose(result.x, [samples.mean(), samples.std()], rtol=1e-5)
    assert_allclose(result.fun, surprise(result.x, samples))


@pytest.mark.parametrize("method", [None, "Nelder-Mead", "TNC", "SLSQP", "trust-constr"])
def test_bounds_name_some_keys(method):
    bounds = {"w": (None, [0.5, 5])}
    start = {**START, "w": np.array([0.3, 1.0]), "a": 1.0}
    found = pg.minimize(bowl, start, (TARGET,), bounds=bounds, method=method).x
    assert_allclose([found["a"], *found["w"]], [np.log(2), 0.5, 2], atol=2e-3)


@pytest.mark.parametrize("bounds", [[(0, 1), (2, 2.5)], optimize.Bounds([0, 2], [1, 2.5])])
def test_a_flat_start_takes_the_bounds_of_scipy(bounds):
    assert_allclose(pg.minimize(distance, np.zeros(2), bounds=bounds).x, [1, 2.5])


def room(p, radius=1.0):
    return radius**2 - p["w"] @ p["w"]


@pytest.mark.parametrize("method", CONSTRAINED)
@pytest.mark.parametrize(
    "constraints",
    [
        {"type": "ineq", "fun": room, "args": (1.0,)},
        [optimize.NonlinearConstraint(room, 0, np.inf)],
    ],
)
def test_constraints_take_the_nest(method, constraints):
    found = pg.minimize(bowl, START, TARGET, method=method, constraints=constraints, mode="native")
    assert_allclose(found.x["w"], TARGET / np.sqrt(5), atol=2e-3)
    if method == "trust-constr":
        assert_allclose(found.constr_jac[0], [[0, *-2 * found.x["w"]]], rtol=1e-13)
        assert found.constr_nhev[0] > 0


def test_linear_constraints_and_given_gradients_of_constraints_are_used():
    constraints = [
        optimize.LinearConstraint([1, 0, 0], 1, 1),
        {"type": "ineq", "fun": room, "jac": lambda p: {"a": 0, "w": -2 * p["w"], "power": None}},
    ]
    found = pg.minimize(bowl, START, TARGET, constraints=constraints).x
    assert_allclose([found["a"], *found["w"]], [1, *TARGET / np.sqrt(5)], atol=1e-5)


@pytest.mark.parametrize("method", [None, "Nelder-Mead", "Newton-CG"])
def test_a_function_that_gives_its_gradient_is_called_as_it_is(method):
    class Remote:
        gives_gradient, calls = True, 0

        def __call__(self, p):
            self.calls += 1
            return bowl_and_gradient(p, TARGET)

    assert_is_bottom(pg.minimize(bowl_and_gradient, START, TARGET, jac=True, method=method))
    result = pg.minimize(remote := Remote(), START, method=method, mode="native")
    assert_is_bottom(result)
    assert remote.calls == result.nfev or method == "Newton-CG"


@pytest.mark.parametrize("jac", [bowl_gradient, pg.grad(bowl), "3-point", False, None])
def test_jac_means_what_it_does_in_scipy(jac):
    assert_is_bottom(pg.minimize(bowl, START, TARGET, jac=jac))


def test_given_second_derivatives_take_the_nest():
    def hessian(p, target):
        return np.diag([np.exp(p["a"]), 2, 2])

    options = {"jac": bowl_gradient, "method": "trust-ncg"}
    assert_is_bottom(pg.minimize(bowl, START, TARGET, hess=hessian, **options))
    assert_is_bottom(pg.minimize(bowl, START, TARGET, hessp=pg.hvp(bowl), **options))


def test_a_callback_may_ask_for_the_result_so_far_and_stop():
    def stop(intermediate_result):
        seen.append(intermediate_result)
        raise StopIteration

    seen = []
    result = pg.minimize(bowl, START, TARGET, callback=stop)
    assert result.nit == 1 and not result.success
    assert_allclose(seen[0].fun, bowl(seen[0].x, TARGET))


@pytest.mark.parametrize("method", [None, "Nelder-Mead"])
def test_writes_reach_neither_the_start_nor_the_arguments(method):
    def scribble(x, target):
        target += 1
        x -= target
        return x @ x

    start, target = np.ones(2), TARGET.copy()
    assert_allclose(pg.minimize(scribble, start, target, method=method).x, TARGET + 1, atol=1e-3)
    assert_array_equal([start, target], [[1, 1], TARGET])


@pytest.mark.parametrize("method", [None, "Nelder-Mead", "trust-ncg"])
def test_new_values_need_no_new_code(method, passes):
    def f(p, target, weight):
        return weight * bowl(p, target)

    pg.minimize(f, START, (TARGET, 1.0), method=method)
    count = len(passes)
    result = pg.minimize(f, {**START, "a": 0.5, "w": TARGET * 2}, (TARGET + 1, 2.0), method=method)
    assert 0 < count == len(passes)
    assert_allclose(result.x["w"], TARGET + 1, atol=1e-3)


def test_a_result_prints_whatever_its_keys():
    assert "x: {1: 2.0}" in repr(pg.minimize(lambda p: (p[1] - 2) ** 2, {1: 0.0}))


@pytest.mark.parametrize(
    ("f", "start", "options", "message"),
    [
        (distance, {"a": 1}, {}, "nothing to fit"),
        (distance, {"a": 1.0, "b": [np.nan]}, {}, "the start is not finite in b.0"),
        (lambda x: np.log(x), -1.0, {}, "not finite at the start: it is nan"),
        (lambda p: np.sqrt(p["b"]), {"b": 0.0}, {}, "gradient for b is not finite"),
        (lambda x: x, np.ones(2), {}, r"real scalar, and it returns the shape \(2,\)"),
        (lambda x: x * 1j, 1.0, {}, "a complex number"),
        (lambda x: None, 1.0, {}, "returns None"),
        (lambda x: (x, 1.0), 1.0, {}, "pass jac=True"),
        (distance, 1.0, {"jac": True}, "Leave jac out"),
        (lambda x: (1.0, np.ones(3)), np.ones(2), {"jac": True}, r"shape \(3,\) for start"),
        (distance, 1.0, {"method": "BFGS", "bounds": (0, 2)}, "would ignore the bounds"),
        (distance, 1.0, {"method": "TNC", "constraints": [room]}, "would ignore the constraints"),
        (distance, 1.0, {"constraints": room}, "a constraint is"),
        (distance, 1.0, {"method": "adam"}, "unknown method 'adam'"),
        (distance(1.0), 1.0, {}, "Pass the function itself"),
    ],
)
def test_mistakes_are_named(f, start, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pg.minimize(f, start, **options)


@pytest.mark.parametrize("method", [None, "Nelder-Mead"])
def test_a_derivative_through_a_fit_is_refused(method):
    def best(a):
        return pg.minimize(lambda x: (x - a) ** 2, 1.0, method=method).x

    with pytest.raises(pg.NotDifferentiableError):
        pg.grad(best, mode="eager")(2.0)


def test_scipys_own_rosenbrock_function_is_minimised():
    assert_allclose(pg.minimize(optimize.rosen, [1.3, 0.7, 0.8]).x, 1, atol=1e-4)


def test_an_integer_that_looks_like_a_parameter_is_named():
    with pytest.warns(UserWarning, match="held constant: a. Write 1.0") as caught:
        found = pg.minimize(lambda p: (p["a"] - p["b"]) ** 2, {"a": 1, "b": 0.0})
    assert caught[0].filename == __file__
    assert found.x == {"a": 1, "b": pytest.approx(1)}


def test_a_setting_of_the_method_is_shown_its_place():
    with pytest.raises(TypeError, match=r"options=\{'maxiter'"):
        pg.minimize(np.sum, np.zeros(2), maxiter=3)
