"""What `grad`, `value_and_grad` and `jit` take and give."""

import collections
import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plaingrad as pg

Pair = collections.namedtuple("Pair", "a b")


@dataclasses.dataclass(frozen=True, slots=True)
class Layer:
    weight: np.ndarray
    steps: int
    name: str


def test_gradient_has_the_structure_shape_and_dtype_of_the_argument():
    def f(p):
        layer, pair = p["layer"], p["rest"][0]
        return layer.weight.sum() * layer.steps + pair.a * abs(pair.b) ** 2 + p["rest"][1] ** 2

    weight = np.ones((2, 1), np.float32)
    found = pg.grad(f)({"layer": Layer(weight, 3, "x"), "rest": [Pair(2.0, 1 + 2j), np.array(4.0)]})
    assert_array_equal(found["layer"].weight, 3 * weight, strict=True)
    assert (found["layer"].steps, found["layer"].name) == (None, None)
    pair, rank_zero = found["rest"]
    assert type(pair) is Pair
    assert_allclose(pair, (5, 4 + 8j))
    assert (type(rank_zero), rank_zero) == (np.ndarray, 8)


def test_gradient_of_records():
    points = np.array([(1.0, 7, 2.0)], [("x", "f8"), ("tag", "i4"), ("y", "f4")])
    found = pg.grad(lambda p: p[0]["x"] * p["y"].sum() * p["tag"][0])(points)
    assert found.tolist() == [(14, 0, 7)]


def test_aux_brings_results_out():
    def f(x):
        x *= 2
        return x @ x, {"doubled": x, "count": len(x), "first": x[0]}

    x = np.array([1.0, 2.0])
    (value, aux), gradient = pg.value_and_grad(f, has_aux=True)(x)
    assert (value, aux["count"], aux["first"]) == (20, 2, 2)
    assert_array_equal([aux["doubled"], gradient, x], [[2, 4], [8, 16], [1, 2]])
    assert_array_equal(pg.grad(f, has_aux=True)(x)[0], [8, 16])


def test_keywords_defaults_and_several_argnums():
    def f(x, y, power=2, *, gain=1.0):
        return gain * x**power * y

    slopes = pg.grad(f, (1, 0))
    assert slopes(3.0, 2.0) == (9, 12)
    assert slopes(3.0, 2.0, power=3) == (27, 54)
    assert slopes(3.0, 2.0, gain=2.0) == (18, 24)
    assert slopes(3.0, 2.0, 1, gain=-1.0) == (-3, -2)


def test_constant_and_integer_results_have_zero_gradients():
    assert pg.value_and_grad(lambda x: 3)(1.0) == (3, 0)
    assert_array_equal(pg.grad(lambda x: np.sum(x > 0))(np.ones(2)), [0, 0])


def test_a_library_function_can_be_transformed_directly():
    assert pg.grad(np.tanh)(0.0) == 1
    assert pg.grad(np.cos)(0.0) == 0


class Bowl:
    depth = 2.0

    @pg.jit
    def height(self, x):
        return self.depth * x * x

    def scaled(self, x):
        return 3 * self.height(x)


@pg.grad
def cube_slope(x):
    return x**3


def square(x):
    return x * x


def test_decorators_methods_and_pickles():
    assert (Bowl().height(2.0), pg.grad(Bowl().scaled)(2.0)) == (8, 24)
    assert pickle.loads(pickle.dumps(cube_slope))(2.0) == 12
    assert pickle.loads(pickle.dumps(pg.value_and_grad(square)))(3.0) == (9, 6)
    assert cube_slope.__name__ == "cube_slope"


def test_zero_wins_only_where_a_factor_is_zero():
    slope = pg.grad(lambda x: np.sum(np.where(x != 1, np.log(x - 1), 0) + np.sqrt(x)))
    assert_allclose(slope(np.array([2.0, 5.0]))[0], 1 + 0.5 / np.sqrt(2))
    found = slope(np.array([1.0, -1.0]))
    assert found[0] == 0.5
    assert np.isnan(found[1])


def test_jit_returns_views_and_objects_as_python_does():
    def f(x, layer):
        fresh = x * 2
        return x, x[::-2], fresh, fresh[1:], layer, Pair(x[0] > 0, None), 2**70

    x, layer = np.arange(1.0, 5.0), Layer(np.ones(1), 1, "")
    same, view, fresh, tail, passed, pair, large = pg.jit(f, mode="native")(x, layer)
    assert same is x
    assert passed is layer
    assert (pair, large) == ((True, None), 2**70)
    view[0], tail[0] = -1, -2
    assert_array_equal([x, fresh], [[1, 2, 3, -1], [2, -2, 6, 8]])


def test_jit_falls_back_with_one_warning():
    def f(x):
        return pickle.loads(pickle.dumps(x / 4))

    compiled = pg.jit(f)
    with pytest.warns(pg.FallbackWarning, match="pickle") as caught:
        assert [compiled(2.0), compiled(0.0)] == [0.5, 0]
    assert [warning.filename for warning in caught] == [__file__]


def test_threads_share_one_function_from_its_first_call():
    slope = pg.grad(lambda x: np.sum(np.sin(x) ** 2))
    inputs = [np.full(50_000, float(k)) for k in range(12)]
    with ThreadPoolExecutor(4) as pool:
        for x, found in zip(inputs, pool.map(slope, inputs), strict=True):
            assert_allclose(found, np.sin(2 * x), atol=1e-15)


def test_each_call_sees_the_keys_of_its_own_dict_in_their_order():
    def weighted(table):
        return sum((k + 1) * len(key) * x for k, (key, x) in enumerate(table.items()))

    gradient = pg.grad(weighted, mode="native")
    for keys in *map(str.split, ["a bc", "a bc", "bc a", "a", "a bc d"]), ["a", b"bc"]:
        expected = [(key, (k + 1.0) * len(key)) for k, key in enumerate(keys)]
        assert list(gradient(dict.fromkeys(keys, 1.0)).items()) == expected
