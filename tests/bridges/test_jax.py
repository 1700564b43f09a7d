"""Expected values come from the same function in JAX's own operations."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import plaingrad as pg
from plaingrad.bridges import shapes, to_jax


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


def assert_same(found, wanted, rtol=1e-12):
    assert jax.tree.structure(found) == jax.tree.structure(wanted)
    for x, y in zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True):
        assert isinstance(x, jax.Array)
        assert_allclose(x, y, rtol, rtol, strict=True)


def wave(x, y):
    x *= y
    for k in range(1, len(x)):
        x[k] += x[k - 1]
    return np.sin(x)


def own_wave(x, y):
    return jnp.sin(jnp.cumsum(x * y))


def summed(f):
    return lambda x, y: f(x, y).sum()


def scanned(f):
    return lambda x, y: jax.lax.scan(lambda x, _: (f(x, y), None), x, length=3)[0]


def transposed_twice(f):
    return lambda x, y: jax.linear_transpose(jax.vjp(f, x, y)[1], x)((y, x))


TRANSFORMS = {
    "value and grad": lambda f: jax.value_and_grad(summed(f), (0, 1)),
    "jacrev": jax.jacrev,
    "jacfwd": jax.jacfwd,
    "hessian": lambda f: jax.hessian(summed(f)),
    "reverse of forward": lambda f: jax.jacrev(jax.jacfwd(f)),
    "scan": lambda f: jax.grad(summed(jax.checkpoint(scanned(f))), (0, 1)),
    "transposed twice": transposed_twice,
    "vmap of jacrev": lambda f: (
        lambda x, y: jax.vmap(jax.jacrev(f), (1, None))(jnp.outer(x, y[:2]), y)
    ),
    "grad of vmap": lambda f: jax.grad(
        lambda x, y: jax.vmap(jax.jit(f), (0, None))(jnp.outer(y[:2], x), y).sum(), (0, 1)
    ),
    "transpose of a batch": lambda f: (
        lambda x, y: jax.linear_transpose(
            lambda t: jax.vmap(lambda x: jax.jvp(f, (x, y), (t, t))[1])(jnp.stack([x, y])), x
        )(jnp.stack([y, x]))
    ),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_agree_with_jaxs_own(name, x64):
    transform, xs = TRANSFORMS[name], (jnp.array([0.3, -0.5, 0.9]), jnp.array([1.5, 0.2, -0.7]))
    wanted = jax.jit(transform(own_wave))(*xs)
    assert_same(jax.jit(transform(to_jax(wave)))(*xs), wanted)
    if name in ("value and grad", "hessian"):
        assert_same(transform(to_jax(wave))(*xs), wanted)
        assert_same(transform(to_jax(wave, mode="eager"))(*xs), wanted)


def test_complex_numbers_follow_jaxs_convention(x64):
    def f(z, x):
        return z * z.conj() * z * x

    def both_ways(f, z, x):
        return jax.vjp(f, z, x)[1](z + 1j), jax.jvp(f, (z, x), (z - 2j, x))

    z, x, run = (
        jnp.array([1 + 2j, -0.5 + 1j]),
        jnp.array([2.0, 3.0]),
        jax.jit(both_ways, static_argnums=0),
    )
    assert_same(run(to_jax(f), z, x), run(f, z, x))


def test_64_bits_survive_a_callback_from_another_thread(x64):
    def f(x):
        return x.T / 3, x[0, 0] + 1j / 3, 2**40

    x = jnp.ones((300, 300))  # XLA hands a program of this size to a thread of its own
    found = jax.jit(lambda x: to_jax(f)(x @ x + jnp.arange(300)))(x)
    assert_same(found, f(np.full((300, 300), 300.0) + np.arange(300)), 1e-15)


def test_rounding_that_cancellation_magnifies_is_not_taken_for_noise(x64):
    @pg.custom_vjp
    def residual(x):
        return x + (0.2 + 0.3) - 0.6

    residual.defvjp(lambda x: (x + 0.2 + 0.3 - 0.6, None), lambda _, g: (g,))
    assert 0.1 + (0.2 + 0.3) - 0.6 != 0.1 + 0.2 + 0.3 - 0.6
    found = jax.vmap(jax.jacrev(to_jax(residual)))(jnp.full((3, 2), 0.1))
    assert_same(found, np.stack([np.eye(2)] * 3))


class Summary(NamedTuple):
    total: Any
    where: Any
    count: Any


@pytest.mark.parametrize("compiled", [jax.jit, lambda f: f])
def test_nests_and_constants_without_x64(compiled):
    def f(model, picks, power, table, *, label):
        energy = model["k"][picks] ** power * table
        return {"energy": energy, "summary": Summary(energy.sum(), energy.argmax(), 2), 0: label}

    def loss(model, picks):
        found = to_jax(f)(model, picks, 2, np.array([1.0, 10.0]), label="a")
        assert found[0] == "a"
        return found["summary"].total, found["summary"]

    found = compiled(jax.grad(loss, has_aux=True))({"k": jnp.array([1.0, 2, 3])}, jnp.array([2, 1]))
    summary = Summary(np.float32(49), np.int32(1), np.int32(2))
    assert_same(found, ({"k": np.float32([0, 40, 6])}, summary))


def test_an_integer_that_32_bits_cannot_hold_is_refused():
    with pytest.raises(OverflowError, match="int32"):
        to_jax(lambda n: int(n) << 40)(jnp.array(1))


def test_shapes_are_found_without_running_the_function(capsys):
    def halvings(x):
        print("ran")
        if x[0] < 100:
            raise ValueError("too small")
        while x[0] != 128:
            x /= 2
        return np.outer(x, x)

    bridged, x = to_jax(halvings), jnp.array([512.0, 8.0])
    assert jax.eval_shape(bridged, x).shape == (2, 2)
    assert not capsys.readouterr().out
    assert jax.jit(bridged)(x)[1, 1] == 4
    with pytest.raises(ValueError, match="too small"):
        bridged(x / 8)
    with pytest.raises(Exception, match="ValueError: too small"):
        jax.jit(bridged)(x / 8).block_until_ready()


def positives(x):
    return {"b": x[x > 0] ** 2, "a": x.sum()}


def test_shapes_that_depend_on_the_data_are_stated():
    def loss(f):
        return jax.grad(lambda x: f(x)["b"].sum())

    def like(x):
        return {"a": jax.ShapeDtypeStruct((), x.dtype), "b": jax.ShapeDtypeStruct((2,), x.dtype)}

    x, wanted = jnp.array([1.0, -2.0, 3.0]), np.float32([2, 0, 6])
    assert_same(loss(to_jax(positives))(x), wanted)
    with pytest.raises(Exception, match="result_shape_dtypes"):
        jax.jit(to_jax(positives))(x)["b"].block_until_ready()
    for stated in like, like(x):
        assert_same(jax.jit(loss(to_jax(positives, result_shape_dtypes=stated)))(x), wanted)
    with pytest.raises(TypeError, match="another structure"):
        to_jax(positives, result_shape_dtypes=x)(x)


@pytest.mark.usefixtures("may_fall_back")
def test_a_function_that_does_not_compile_is_tried_with_care(monkeypatch):
    def f(x, goal):
        exec("")
        while goal and x[0] != goal:
            x[0] = np.floor(x[0] / 2)
        return x * x

    monkeypatch.setattr(shapes, "MOST_STEPS", 200_000)
    x = jnp.array([8.0])
    assert jax.jit(lambda x: to_jax(f)(x, 0))(x) == 64
    with pytest.raises(pg.Error, match=r"(?s)runs for too long.*result_shape_dtypes"):
        jax.jit(lambda x: to_jax(f)(x, 2))(x)


def test_a_mistake_of_shapes_is_raised_while_tracing():
    with pytest.raises(ValueError, match="broadcast"):
        jax.jit(to_jax(lambda x: x + np.ones(3)))(jnp.ones(2))


def test_draws_need_a_seed():
    def seeded(x, seed):
        return (x * np.random.default_rng(seed).normal(size=2)).sum()

    rng, x = np.random.default_rng(0), jnp.ones(2)
    key = jax.random.key(3)
    for seed in jnp.array(5), jax.random.key_data(key):
        wanted = np.random.default_rng(seed.tolist()).normal(size=2).astype(np.float32)
        assert_same(jax.jit(jax.grad(to_jax(seeded)))(x, seed), wanted, 1e-6)
    with pytest.raises(TypeError, match="key_data"):
        to_jax(seeded)(x, key)
    with pytest.raises(pg.NotDifferentiableError, match="draws random numbers"):
        jax.grad(to_jax(lambda x: (x * rng.normal(size=2)).sum()))(x)


def test_the_toss_of_a_coin_never_gives_the_gradient_of_the_other_side():
    rng, refused = np.random.default_rng(0), 0
    tossed = jax.value_and_grad(to_jax(lambda x: 2 * x if rng.random() < 0.5 else 3 * x))
    for _ in range(30):
        try:
            value, slope = tossed(1.0)
            assert value == slope
        except pg.NotDifferentiableError:
            refused += 1
    assert refused


def test_a_constant_that_changes_before_the_way_back_is_refused():
    scale = np.ones(2)
    y, pullback = jax.vjp(to_jax(lambda x: x * scale), jnp.ones(2))
    scale += 1
    with pytest.raises(pg.NotDifferentiableError, match="has since changed"):
        pullback(y)


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize("read", [lambda w: w, float, np.asarray])
@pytest.mark.parametrize("compiled", [jax.jit, lambda f: f])
def test_a_traced_value_that_the_function_closes_over_is_refused(read, compiled):
    with pytest.raises(pg.NotDifferentiableError, match="not among its arguments"):
        compiled(jax.grad(lambda w: to_jax(lambda x: x * read(w))(jnp.ones(2)).sum()))(2.0)


def test_a_rule_for_reverse_mode_is_enough_for_a_gradient():
    @pg.custom_vjp
    def clipped(x):
        return x

    clipped.defvjp(lambda x: (x, None), lambda _, g: (np.clip(g, -1, 1),))
    slope = jax.jit(jax.grad(to_jax(lambda x: 10 * clipped(x))))(2.0)
    assert slope == 1
