"""Printing, warnings and random draws happen once for each call, as in Python."""

import random
import time
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agreement import differences

import plaingrad as pg


def test_print_shows_what_python_shows(capsys):
    def f(x):
        y = x.copy()
        for step in range(6):
            before = f"{y}"
            y *= 0.5
            if step % 2:
                print("step %d:" % step, before, "{:.2f}".format(y[0]), [y[1], str(step)], sep="|")  # noqa: UP031, UP032
        return np.sum(np.where(x > 0, np.sqrt(x), 0))

    x = np.array([4.0, -1.0])
    with np.errstate(invalid="ignore"):
        f(x)
    expected = capsys.readouterr().out
    assert_array_equal(pg.grad(f, mode="native")(x), [0.25, 0])
    assert capsys.readouterr().out == expected


def test_warning_points_at_the_users_line():
    def f(x):
        if x < 0:
            warnings.warn(f"{x} is negative", stacklevel=1)
        return x

    slope = pg.grad(f, mode="native")
    with warnings.catch_warnings(action="error"):
        slope(1.0)
    with pytest.warns(UserWarning, match="-2.0 is negative") as caught:
        slope(-2.0)
    assert (caught[0].filename, caught[0].lineno) == (__file__, f.__code__.co_firstlineno + 2)


def draws(x, rng):
    total = 0.0
    for _ in range(5):
        total += rng.normal(x, 2.0).sum() * rng.uniform(0, x[0]) + rng.exponential(x[1], 2).sum()
        total += rng.choice(x) * rng.poisson(3) + rng.permutation(x)[0] * rng.gamma(2.0, size=2)[1]
    return total


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_callers_generator_advances_as_in_python(make):
    x, ours, theirs = np.array([1.0, 2.0, 3.0]), make(1), make(1)
    for _ in range(2):
        assert_allclose(pg.value_and_grad(draws, mode="native")(x, ours)[0], draws(x, theirs))
    assert ours.random() == theirs.random()


def test_draws_are_smooth_in_location_and_scale():
    def f(p):
        return np.random.default_rng(3).normal(p[0], p[1], 4).sum()

    expected = [4, np.random.default_rng(3).standard_normal(4).sum()]
    assert_allclose(pg.grad(f, mode="native")(np.array([1.0, 2.0])), expected)


def test_a_draw_with_no_derivative_is_refused():
    with pytest.raises(pg.NotDifferentiableError, match="random draw"):
        pg.grad(lambda a, rng: rng.gamma(a))(2.0, np.random.default_rng(0))


def test_global_generator_is_not_frozen_in():
    slope = pg.grad(lambda x: x * np.random.rand(), mode="native")
    np.random.seed(0)
    found = [slope(1.0) for _ in range(3)]
    assert found == np.random.RandomState(0).rand(3).tolist()


def test_the_clock_is_not_frozen_in():
    slope = pg.grad(lambda x: x * time.perf_counter(), mode="native")
    slope(1.0)
    assert time.perf_counter() <= slope(1.0) <= time.perf_counter()


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_pythons_own_random_numbers(mode):
    def f(x):
        own, total = random.Random(3), 0.0
        random.seed(1)
        for _ in range(6):
            total += own.gauss(x[0], x[1]) * random.uniform(0, x[own.randrange(2)])
            total += random.expovariate(x[1]) * random.randint(1, 3) + own.random()
        return total

    x = np.array([0.3, 1.2])
    value, gradient = pg.value_and_grad(f, mode=mode)(x)
    after = random.random()
    assert_allclose(value, f(x))
    assert after == random.random()
    assert_allclose(gradient, differences(f, (x,)), rtol=1e-6)


@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
def test_effects_happen_once_when_eigenvalues_turn_out_complex(capsys):
    def f(a, rng, calls):
        draw = rng.normal()
        calls[0] += 1
        print("once")
        return np.abs(np.linalg.eigvals(a)).sum() * draw

    turn, calls = np.array([[0.0, 1], [-1, 0]]), np.zeros(1)
    expected = 2 * np.random.default_rng(0).normal()
    assert_allclose(pg.jit(f)(turn, np.random.default_rng(0), calls), expected)
    value = pg.value_and_grad(f, mode="native")(turn, np.random.default_rng(0), calls)[0]
    assert_allclose(value, expected)
    assert (calls[0], capsys.readouterr().out) == (1, "once\n" * 2)
