"""A copy shares with its original just what it shares in Python."""

import copy
import functools

import numpy as np
import pytest
from support.agreement import assert_agrees, vectors

import plaingrad as pg


class Box:
    def __init__(self, value):
        self.value = value

    def total(self):
        return self.value.sum()


class Settings(dict):
    pass


class Shared(Box):
    def __copy__(self):
        return self


class Doubling(Box):
    def __getstate__(self):
        return {"value": 2 * self.value}


def attribute_of_a_dict(x):
    first = Settings()
    first.weights = x.copy()
    copy.deepcopy(first).weights *= 2
    return first.weights @ x


def argument_of_a_partial(x):
    y = x.copy()
    product = copy.deepcopy(functools.partial(np.dot, y))
    y *= 2
    return product(x)


def owner_of_a_method(x):
    first = Box(x)
    first.measure = first.total
    second = copy.deepcopy(first)
    second.value = x**2
    return second.measure()


def own_shallow_copy_is_not_used(x):
    first = Shared(x.copy())
    copy.deepcopy(first).value *= 2
    return first.value @ x


@pytest.mark.parametrize(
    "function",
    [attribute_of_a_dict, argument_of_a_partial, owner_of_a_method, own_shallow_copy_is_not_used],
)
def test_a_deep_copy_shares_nothing(function):
    assert_agrees(function, *vectors(3))


def object_as_a_key(x):
    first = Box(x)
    for second in copy.deepcopy({first: 1}):
        second.value = 2 * x
    return first.value


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (lambda x: copy.copy(Doubling(x)).value, 2),
        (lambda x: copy.deepcopy(Doubling(x)).value, 2),
        (object_as_a_key, 1),
    ],
)
def test_the_copies_that_are_left_to_python(function, slope):
    with pytest.warns(pg.FallbackWarning, match="copy of a"):
        assert pg.grad(function)(3.0) == slope
