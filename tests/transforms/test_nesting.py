"""The transforms, alone and inside one another, against closed forms."""

import dataclasses
import pickle
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agreement import differences, vectors

import plaingrad as pg

pytestmark = pytest.mark.parametrize("mode", ["native", "eager"])


def waves(x):
    y = x.copy()
    for i in range(1, len(y)):
        y[i] = np.sin(y[i]) * y[i - 1] if y[i] > 0 else y[i] ** 2
    return y


def matrix_of_differences(function, x, step=1e-6):
    columns = [
        (function(x + step * e) - function(x - step * e)) / (2 * step) for e in np.eye(len(x))
    ]
    return np.stack(columns, axis=-1)


def test_jvp_and_vjp_agree_with_differences(mode):
    for x, v, u in (vectors(n, n, n, seed=n) for n in (12, 13, 14)):
        expected = matrix_of_differences(waves, x)
        out, tangent = pg.jvp(waves, (x,), (v,), mode=mode)
        assert_allclose([out, tangent], [waves(x), expected @ v], atol=1e-8)
        out, pullback = pg.vjp(waves, x, mode=mode)
        assert_allclose([out, *pullback(u)], [waves(x), u @ expected], atol=1e-8)


def test_none_holds_an_argument_or_a_leaf_constant(mode):
    def f(p, n, scale):
        return {"y": p["a"] * p["b"] * scale, "count": n + 1, "label": "text"}

    primals = ({"a": 2.0, "b": np.array([3.0, 4.0])}, 2, 5.0)
    out, tangent = pg.jvp(f, primals, ({"a": 1, "b": None}, None, None), mode=mode)
    assert (out["count"], out["label"]) == (3, "text")
    assert_array_equal(tangent.pop("y"), [15.0, 20.0])
    assert tangent == {"count": None, "label": None}


def test_a_pullback_outlives_changes_to_what_it_read(mode):
    weights, x = vectors(20, 20)

    def f(x):
        total, i = 0.0, 0
        while total < 1e9 and i < len(x):
            total += np.exp(weights[i] * x[i]) * weights[i]
            i += 1
        return total

    expected = np.exp(weights * x) * weights**2
    pullback = pg.vjp(f, x, mode=mode)[1]
    weights[:], x[:] = 0, 0
    pg.vjp(f, x, mode=mode)
    for factor in 1.0, -2.0:
        assert_allclose(pullback(factor)[0], factor * expected)


def test_vjp_hands_out_aux(mode):
    out, pullback, aux = pg.vjp(lambda x: (x**2, {"sum": x + 1}), 3.0, has_aux=True, mode=mode)
    assert (out, pullback(2.0), aux) == (9.0, (12.0,), {"sum": 4.0})


@pytest.mark.parametrize("outer", ["native", "eager"])
def test_a_pullback_is_itself_differentiable(mode, outer):
    x, u, v = vectors(12, 12, 12)
    pullback = pg.vjp(waves, x, mode=mode)[1]
    with (
        pytest.warns(pg.FallbackWarning) if (mode, outer) == ("eager", "native") else nullcontext()
    ):
        transposed = pg.vjp(pullback, u, mode="auto" if outer == "native" else outer)[1]
    assert_allclose(transposed((v,))[0], matrix_of_differences(waves, x) @ v, atol=1e-8)


@pytest.mark.parametrize("direction", ["auto", "forward", "reverse"])
def test_jacobian(mode, direction):
    (x,) = vectors(12)
    found = pg.jacobian(lambda x: waves(x.ravel())[2:].reshape(5, 2), 0, direction, mode=mode)
    expected = matrix_of_differences(waves, x)[2:].reshape(5, 2, 3, 4)
    assert_allclose(found(x.reshape(3, 4)), expected, atol=1e-8, strict=True)


@pytest.mark.parametrize("direction", ["forward", "reverse"])
def test_jacobian_of_nests_and_of_complex_results(mode, direction):
    def f(p, n, t):
        return {"z": np.exp(1j * t) * p["a"], "n": n, "s": p["b"] * t}

    p = {"a": np.array([1.0, 2.0]), "b": 3.0, "k": 1}
    found = pg.jacobian(f, (0, 2), direction, mode=mode)(p, 4, 0.5)
    assert found["n"] is None and found["z"][0]["k"] is None
    assert_allclose(found["z"][0]["a"], np.exp(0.5j) * np.eye(2))
    assert_allclose(found["z"][1], 1j * np.exp(0.5j) * p["a"])
    assert (found["s"][0]["b"], found["s"][1]) == (0.5, 3.0)
    assert_array_equal(found["s"][0]["a"], [0.0, 0.0])


def test_hessian_and_hvp(mode):
    def f(x, scale):
        return scale * np.sum(waves(x) ** 2)

    x, v = vectors(12, 12)
    expected = matrix_of_differences(lambda x: differences(f, (x, 2.0), step=1e-4), x, 1e-4)
    found = pg.hessian(f, mode=mode)(x, 2.0)
    assert_allclose(found, expected, atol=1e-5)
    assert_allclose(pg.hvp(f, mode=mode)(x, v, 2.0), found @ v, atol=1e-12)


def test_a_hessian_at_an_optimum_is_not_zero(mode):
    assert_array_equal(
        pg.hessian(lambda x: (x @ x - 1) ** 2, mode=mode)(np.array([1.0, 0.0])), [[8, 0], [0, 0]]
    )


def test_any_order_in_any_mix_of_modes(mode):
    def power(x):
        y = 1.0
        for _ in range(6):
            y *= x
        return y

    def forward(f):
        return lambda x: pg.jvp(f, (x,), (1.0,))[1]

    fourth = pg.grad(forward(pg.grad(pg.jacobian(power))), mode=mode)
    assert_allclose(fourth(1.5), 360 * 1.5**2)


def test_an_inner_derivative_does_not_confuse_its_variable_with_the_outer_one(mode):
    assert pg.grad(lambda x: x * pg.grad(lambda y: x + y)(x), mode=mode)(3.0) == 1.0
    assert pg.grad(lambda x: x * pg.jvp(lambda y: x * y, (x,), (1.0,))[1], mode=mode)(3.0) == 6.0


def energy(q, stiffness):
    total = 0.0
    for i in range(len(q) - 1):
        total += stiffness * (q[i + 1] - q[i]) ** 4
    return total


def force(q, stiffness):
    pull = 4 * stiffness * np.diff(q) ** 3
    return np.append(pull, 0.0) - np.append(0.0, pull)


@pytest.mark.parametrize("size", [3, 12])
def test_forces_from_an_energy_inside_an_integrator_inside_a_loss(mode, size):
    def loss(stiffness, q, force):
        q, v = q.copy(), np.zeros_like(q)
        for _ in range(10):
            v += 0.05 * force(q, stiffness)
            q += 0.05 * v
        return q @ q

    (q,) = vectors(size)
    slope = pg.grad(energy)
    found = pg.grad(loss, (0, 1), mode=mode)(0.3, q, lambda q, k: -slope(q, k))
    for position in 0, 1:
        assert_allclose(found[position], differences(loss, (0.3, q, force), position), rtol=1e-6)


def test_an_inner_derivative_leaves_outer_memory_and_objects_as_they_were(mode):
    def outer(x):
        scratch, calls = x * 2, [0]

        def inner(y):
            calls[0] += 1
            scratch[0] = y
            return np.sum(scratch**2) * y

        return pg.grad(inner)(x[1]) + scratch[0] + calls[0]  # 3 x1^2 + 4 sum(x[1:]^2) + 2 x0

    x = np.arange(12.0)
    value, gradient = pg.value_and_grad(outer, mode=mode)(x)
    assert_allclose(value, 3 + 4 * x @ x)
    assert_allclose(gradient, [2, 14, *8 * x[2:]])


def test_an_inner_pullback_sees_memory_as_it_was(mode):
    def outer(x):
        weights = x * 1.0
        pullback = pg.vjp(lambda y: sum(np.sin(y * w) for w in weights), 2.0)[1]
        weights[:] = 0
        return pullback(1.0)[0]

    (x,) = vectors(12)
    assert_allclose(pg.grad(outer, mode=mode)(x), np.cos(2 * x) - 2 * x * np.sin(2 * x))


def test_writing_to_a_variable_that_another_input_shares_is_refused(mode):
    def f(x, y):
        x[0] = 1.0
        return y.sum()

    x = np.zeros(3)
    with pytest.raises(pg.Error, match=r"share"):
        pg.jvp(f, (x, x), (np.ones(3), None), mode=mode)
    assert pg.jvp(f, (x, x.copy()), (np.ones(3), None), mode=mode) == (0.0, 0.0)
    with pytest.raises(pg.Error, match=r"share"):
        pg.jvp(f, (x, x), (np.ones(3), None), mode=mode)
    assert not x.any()


def test_a_nan_that_a_comparison_would_hide_does_not_arise(mode):
    def f(x):
        slope = pg.grad(lambda y: np.where(y > 0, np.sqrt(y), 2 * y)[()])(x)
        return x * x if slope > 1 else x

    with np.errstate(invalid="ignore"):
        assert pg.grad(f, mode=mode)(-3.0) == -6.0


def test_vmap(mode):
    def f(p, x, scale=1.0):
        return {"y": scale * waves(x) * p["w"], "total": x.sum() + p["b"]}

    rng = np.random.default_rng(0)
    p, x = {"w": rng.normal(size=5), "b": 2.0}, rng.normal(size=(3, 5))
    mapped = pg.vmap(f, ({"w": 0, "b": None}, 1), {"y": -1, "total": 0}, mode=mode)
    found = mapped(p, x, scale=np.arange(5.0))
    assert_allclose(found["y"], np.stack([k * waves(x[:, k]) * p["w"][k] for k in range(5)], -1))
    assert_allclose(found["total"], x.sum(0) + 2)


def test_vmap_inside_and_around_a_gradient(mode):
    def loss(w, x):
        return np.tanh(w @ x)

    rng = np.random.default_rng(0)
    w, xs = rng.normal(size=4), rng.normal(size=(6, 4))
    each = xs / np.cosh(xs @ w)[:, None] ** 2
    assert_allclose(pg.vmap(pg.grad(loss), (None, 0), mode=mode)(w, xs), each)
    assert_allclose(
        pg.grad(lambda w: pg.vmap(loss, (None, 0))(w, xs).sum(), mode=mode)(w), each.sum(0)
    )


@dataclasses.dataclass
class Model:
    weight: float
    dt: float = pg.no_derivative(default=0.5)


def test_stop_gradient_and_no_derivative(mode):
    def f(model):
        return model.weight * model.dt * pg.stop_gradient({"w": model.weight})["w"]

    assert f(Model(3.0)) == 4.5
    assert pg.grad(f, mode=mode)(Model(3.0)) == Model(1.5, None)
    assert pg.jvp(f, (Model(3.0),), (Model(1.0, 1.0),), mode=mode) == (4.5, 1.5)


def test_prange_is_range(mode):
    def f(x):
        total = 0.0
        for i in pg.prange(1, len(x)):
            total += x[i] ** 2
        return total

    assert_array_equal(pg.grad(f, mode=mode)(np.arange(6.0) + 1), [0, 4, 6, 8, 10, 12])


def test_transformed_functions_can_be_pickled(mode):
    (x,) = vectors(3)
    for made in (
        pg.jacobian(waves, mode=mode),
        pg.hessian(np.linalg.norm, mode=mode),
        pg.vmap(np.sin, mode=mode),
    ):
        assert_array_equal(pickle.loads(pickle.dumps(made))(x), made(x))


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda **k: pg.jvp(waves, np.ones(3), np.ones(3), **k), TypeError, r"such as \(x,\)"),
        (
            lambda **k: pg.jvp(waves, (np.ones(3),), (np.ones(4),), **k),
            ValueError,
            r"tangents\[0\] has the shape \(4,\), and must have \(3,\)",
        ),
        (
            lambda **k: pg.jvp(waves, (np.ones(3),), (), **k),
            TypeError,
            "tuple of 0 items, and must be a tuple of 1 item",
        ),
        (lambda **k: pg.jvp(np.sin, (1.0,), (1j,), **k), TypeError, "dtype complex128"),
        (lambda **k: pg.jvp(np.sin, (1,), (1.0,), **k), pg.NotDifferentiableError, "Write 3.0"),
        (
            lambda **k: pg.vjp(waves, np.ones(3), **k)[1](1.0),
            ValueError,
            r"cotangent has the shape \(\)",
        ),
        (lambda **k: pg.jacobian(np.sin, **k)(1j), pg.NotDifferentiableError, r"view\(float\)"),
        (lambda **k: pg.vmap(np.add, **k)(np.ones(2), np.ones(3)), ValueError, "has 2 and 3"),
        (lambda **k: pg.vmap(np.add, **k)(np.ones(2), 1.0), ValueError, "None in in_axes"),
    ],
)
def test_first_mistakes_say_what_is_wrong(mode, call, kind, text):
    with pytest.raises(kind, match=text):
        call(mode=mode)


def test_a_result_whose_shape_depends_on_the_data(mode):
    def f(x):
        return x[x > 0] ** 2

    for x in np.array([1.0, -1, 2]), np.array([-1.0, -1, 3]):
        expected = np.diag(2 * x)[x > 0]
        assert_array_equal(pg.jacobian(f, mode=mode)(x), expected)
        assert_array_equal(pg.jvp(f, (x,), (x,), mode=mode)[1], expected @ x)
        assert_array_equal(pg.vjp(f, x, mode=mode)[1](f(x))[0], f(x) @ expected)


def test_a_fresh_lambda_for_each_call_compiles_once(mode, passes):
    for call, weights in enumerate(vectors(12, 12, 12, 12)):
        slope = np.cos(weights * weights) * weights * weights
        passes.clear()
        tangent = pg.jvp(lambda x, w=weights: np.sin(x * w), (weights,), (weights,), mode=mode)[1]
        pullback = pg.vjp(lambda x, w=weights: np.sin(x * w), weights, mode=mode)[1]
        assert_allclose([tangent, *pullback(weights)], [slope, slope])
        assert bool(passes) == (call == 0 and mode == "native")


def test_jit_keeps_the_writes_before_an_error_beside_a_derivative_and_a_print(mode, capsys):
    def f(out, x):
        out[0] = pg.grad(np.sin)(x)
        print("step")
        if x > 0:
            raise ValueError("no")

    out = np.zeros(2)
    with pytest.raises(ValueError, match="no"):
        pg.jit(f, mode=mode)(out, 0.5)
    assert_allclose(out, [np.cos(0.5), 0])
    assert capsys.readouterr().out == "step\n"


def test_what_cannot_be_seen_through_is_refused(mode):
    with pytest.raises(pg.Error, match="dict_values"):
        pg.grad(lambda x: x * sum(pg.stop_gradient({"a": x}.values())), mode=mode)(3.0)
    with pytest.raises(pg.NotDifferentiableError, match="integers"):
        pg.jvp(np.sum, ([1, 2.0],), ([1.0, 1.0],), mode=mode)


@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
def test_vmap_matches_results_by_their_keys(mode):
    x, mode = np.array([-1.0, 1.0]), mode.replace("native", "auto")
    found = pg.vmap(lambda v: {"a": v, "b": 0.0} if v < 0 else {"b": 0.0, "a": v}, mode=mode)(x)
    assert_array_equal([found["a"], found["b"]], [x, [0, 0]])
    with pytest.raises(ValueError, match="one structure"):
        pg.vmap(lambda v: (v, None) if v < 0 else (None, v), mode=mode)(x)


def test_an_unmapped_result_of_vmap_may_be_nan_only_throughout(mode):
    first = pg.vmap(lambda v: v, out_axes=None, mode=mode)
    assert np.isnan(first(np.full(2, np.nan)))
    for differing in [1.0, np.nan], [np.nan, 1.0]:
        with pytest.raises(ValueError, match="differs along the mapped axis"):
            first(np.array(differing))
