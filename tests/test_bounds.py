from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from numpy import inf
from scipy.optimize import Bounds

import plaingrad as pg
from plaingrad.bounds import flat_bounds

Point = namedtuple("Point", "x y")
TWO, THREE = np.ones(2), np.ones(3)
NEST = {"a": 1.0, "n": 3, "inner": {"w": TWO, "b": np.float32(1)}}
RECORDS = np.ones(2, [("mass", float), ("id", int), ("charge", float)])


@dataclass
class Model:
    rate: float
    weights: np.ndarray
    shape: tuple = (2, 3)
    grid: float = pg.no_derivative(default=0.5)


@pytest.mark.parametrize(
    ("start", "bounds", "low", "high"),
    [
        (1.0, None, [-inf], [inf]),
        (1.0, (0, None), [0], [inf]),
        (1.0, [(0, 2)], [0], [2]),
        (THREE, (0, [1, 2, 3]), [0, 0, 0], [1, 2, 3]),
        (THREE, [(0, 1), None, (None, 3)], [0, -inf, -inf], [1, inf, 3]),
        (THREE, np.array([[0, 1], [0, 2], [0, 3]]), [0, 0, 0], [1, 2, 3]),
        (THREE, Bounds(0, [1, 2, 3]), [0, 0, 0], [1, 2, 3]),
        (TWO, (0, 5), [0, 0], [5, 5]),
        (TWO, [(0, 1), (2, 3)], [0, 2], [1, 3]),
        (TWO, ([0, 1], [2, 3]), [0, 1], [2, 3]),
        (TWO, ((0, None), (0, None)), [0, 0], [inf, inf]),
        (np.ones((2, 2)), (np.array([0, 1]), None), [0, 1, 0, 1], [inf] * 4),
        ([1.0, 1.0], (0, 5), [0, 0], [5, 5]),
        ([1.0, 1.0], Bounds([0, 1], 5), [0, 1], [5, 5]),
        ((1.0, 1.0), ((0, 1), (2, 3)), [0, 2], [1, 3]),
        ((TWO, 1.0), (None, (0, 2)), [-inf, -inf, 0], [inf, inf, 2]),
        ([1.0, 1.0, 1.0], {1: (0, 2)}, [-inf, 0, -inf], [inf, 2, inf]),
        (NEST, (0, None), [0] * 4, [inf] * 4),
        (NEST, {"inner": (0, 2)}, [-inf, 0, 0, 0], [inf, 2, 2, 2]),
        (NEST, {"inner": {"b": (0, 2)}, "a": (1, 1)}, [1, -inf, -inf, 0], [1, inf, inf, 2]),
        (NEST, ({"a": 0}, {"inner": {"w": [2, 3]}}), [0, -inf, -inf, -inf], [inf, 2, 3, inf]),
        (Model(1.0, TWO), {"rate": (0, 2)}, [0, -inf, -inf], [2, inf, inf]),
        (Model(1.0, TWO), Model(None, (0, 2)), [-inf, 0, 0], [inf, 2, 2]),
        (Point(1.0, 1.0), {"y": (0, 2)}, [-inf, 0], [inf, 2]),
        (Point(1.0, 1.0), Point((0, 1), (2, 3)), [0, 2], [1, 3]),
        (1j, (0, 2 + 3j), [0, 0], [2, 3]),
        (RECORDS, {"charge": (0, 2)}, [-inf, -inf, 0, 0], [inf, inf, 2, 2]),
    ],
)
def test_bounds_follow_the_order_of_the_vector(start, bounds, low, high):
    np.testing.assert_array_equal(flat_bounds(start, bounds), [low, high])


@pytest.mark.parametrize("bounds", [((0, 1), (2, 3)), [[0, 1], [2, 3]], np.arange(4).reshape(2, 2)])
def test_the_usual_reading_settles_two_by_two(bounds):
    np.testing.assert_array_equal(flat_bounds(TWO, bounds, "pairs"), [[0, 2], [1, 3]])
    np.testing.assert_array_equal(flat_bounds(TWO, bounds, "sides"), [[0, 1], [2, 3]])


def test_a_spelling_against_the_usual_reading_counts_only_where_that_makes_no_sense():
    np.testing.assert_array_equal(flat_bounds(TWO, [(0, 5), (0, 3)], "sides"), [[0, 0], [5, 3]])
    np.testing.assert_array_equal(flat_bounds(TWO, ([0, 0], [5, 3]), "pairs"), [[0, 0], [5, 3]])
    for start, bounds in (TWO, [(0, 1), (2, 3)]), ((1.0, 1.0), ((0, 1), (2, 3))):
        with pytest.raises(ValueError, match="ambiguous"):
            flat_bounds(start, bounds, "sides")


@pytest.mark.parametrize(
    ("start", "bounds", "message"),
    [
        ({"w": TWO}, {"w": ((0, 1), (2, 3))}, r"bounds\['w'\] is ambiguous"),
        (NEST, {"inner": {"c": (0, 1)}}, r"names 'c', but start\['inner'\] has only 'w', 'b'"),
        (NEST, {"n": (0, 5)}, r"start\['n'\] is a constant"),
        (NEST, {"a": 0}, r"bounds\['a'\] is 0, and must be \(low, high\)"),
        (NEST, {"a": ("0", 1)}, "has the limit '0'"),
        (NEST, {"inner": {"b": (2, 1)}}, r"the bounds of inner.b are \(2.0, 1.0\)"),
        (NEST, [(0, 1)] * 4, "a list of 4 items, which does not fit start"),
        (THREE, [(0, 1)] * 4, r"one for each element of start, of shape \(3,\)"),
        (THREE, (np.zeros(4), None), r"does not fit start, of shape \(3,\)"),
        (THREE, (np.nan, 1), "no number"),
        (Model(1.0, TWO), {"grid": (0, 1)}, "start.grid is a constant"),
    ],
)
def test_bounds_that_do_not_fit_are_named(start, bounds, message):
    with pytest.raises(ValueError, match=message):
        flat_bounds(start, bounds)
