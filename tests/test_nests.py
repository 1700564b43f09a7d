from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plaingrad as pg
from plaingrad.extras import require
from plaingrad.nests import Nest, items_at, placed, ravel, search, unravel


class Pair(NamedTuple):
    rate: float
    steps: int


@dataclass(frozen=True)
class Model:
    weights: dict
    pair: Pair
    table: np.ndarray
    grid: np.ndarray = pg.no_derivative()


def model():
    weights = {"w": np.float32([[1, 2], [3, 4]]).T, "z": [np.complex128(5 + 6j), np.array(7.0)]}
    table = np.array([(9.0, 3)], [("mass", float), ("count", int)])
    return Model(weights, Pair(8.0, 3), table, np.array([0.5, 2.0]))


def test_leaves_are_named_by_their_paths():
    names = ["weights.w", "weights.z.0", "weights.z.1", "pair.rate", "table"]
    assert Nest(model()).names == names
    assert Nest(model()).paths[2:4] == [("weights", "z", 1), ("pair", "rate")]
    arrays = Nest(model(), is_leaf=lambda x: isinstance(x, np.ndarray))
    assert arrays.names == ["weights.w", "weights.z.1", "table", "grid"]


def test_keys_tell_apart_the_leaves_that_names_do_not():
    nest = {"a.b": 1.0, "a": {"b": 2.0, "c": 3.0}, 1: 4.0, "1": 5.0, "[1]": 6.0}
    assert Nest(nest).keys == ["['a.b']", "['a']['b']", "a.c", "[1]", "['1']", "['[1]']"]


def test_a_vector_gives_back_each_type_shape_and_constant():
    old = model()
    assert_array_equal(ravel(Nest(old).leaves), [1, 3, 2, 4, 5, 6, 7, 8, 9])
    new = unravel(2 * ravel(Nest(old).leaves), old)
    for before, after in zip(Nest(old).leaves[:-1], Nest(new).leaves[:-1], strict=True):
        assert type(after) is type(before)
        assert_array_equal(after, 2 * before, strict=True)
    assert new.table.tolist() == [(18.0, 3)]
    assert new.grid is old.grid and new.pair.steps == 3
    assert old.table.tolist() == [(9.0, 3)]


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_a_function_of_the_vector_is_differentiated(mode):
    def f(vector, like):
        m = unravel(vector, like)
        z, scale = m.weights["z"]
        total = m.weights["w"][0] @ m.grid + z.imag * scale + m.pair.rate**m.pair.steps
        return total + m.table["mass"][0] * m.table["count"][0]

    slopes = pg.grad(f, mode=mode)(ravel(Nest(model()).leaves), model())
    assert_allclose(slopes, [0.5, 2, 0, 0, 0, 7, 6, 3 * 64, 3])


def test_another_structure_is_named():
    with pytest.raises(TypeError, match=r"bounds\['a'\] is a list of 1 item, and must be a list"):
        Nest({"a": [1.0, 2.0]}).leaves_of({"a": [0.0]}, "bounds")


def test_a_missing_package_is_named_with_its_extra():
    with pytest.raises(
        ModuleNotFoundError, match=r"needs no_such_thing.*install 'plaingrad\[bayes\]'"
    ):
        require("no_such_thing.part", "bayes")


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_things_are_found_and_replaced_and_all_else_is_kept(mode):
    ring = []
    ring.append(ring)
    nest = {"ring": ring, "pair": Pair("here", 3), "model": Model({}, None, "here", "here")}
    places, found = search(nest, lambda x: x == "here")
    new = placed([1.0, 2.0, 3.0], places, nest)
    assert (found, items_at(places, new)) == (["here"] * 3, (1.0, 2.0, 3.0))
    assert new["ring"] is ring
    assert nest["pair"].rate == "here"

    def product(x):
        a, b, constant = items_at(places, placed([x[0], x[1], x[2]], places, nest))
        return a * b * constant

    assert_array_equal(pg.grad(product, mode=mode)(np.array([2.0, 3.0, 5.0])), [15, 10, 0])
