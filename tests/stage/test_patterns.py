"""`match` takes the case that Python takes."""

import collections.abc

import numpy as np
import pytest
from support.agreement import assert_agrees, vectors

import plaingrad as pg


def match_on_unlike_tuples(x):
    total = 0.0
    for v in x:
        match ("up", v) if v > 0 else ("down", v, 2.0):
            case ("up", size):
                total += size**2
            case ("down", size, weight):
                total -= np.average(x, weights=x**2 if size < -0.6 else None) * weight
    return total


@pytest.mark.parametrize("function", [match_on_unlike_tuples])
def test_agrees_with_python(function):
    assert_agrees(function, *vectors(7, 7, 7))


class Pair(collections.abc.Sequence):
    def __init__(self, *items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


SUBJECTS = {
    "deque": lambda x: collections.deque([x[0], x[1]]),
    "list of run-time length": lambda x: [v for v in x if v > 0],
    "tuple of run-time length": lambda x: tuple(v for v in x if v > 0),
    "own sequence": lambda x: Pair(x[0], x[1], x[2]),
    "dict": lambda x: {1: x[0], 2: x[1]},
    "dict with run-time keys": lambda x: {int(x[0]): x[1], 7: x[2]},
    "counter": lambda x: collections.Counter([1, 1, 3]),
    "array": lambda x: x[:2],
    "record": lambda x: np.ones(1, "f8,f8")[0],
    "string": lambda x: "ab",
}


@pytest.mark.parametrize("name", SUBJECTS)
def test_sequences_and_mappings_of_every_kind(name):
    make = SUBJECTS[name]

    def f(x):
        match make(x):
            case [a, b]:
                return a * b
            case [a, *others, z]:
                return a * z + sum(others)
            case {1: value, **others}:
                return value * x[0] + sum(others.values())
        return x[3]

    compiled = pg.jit(f, mode="native")
    for x in np.array([[1.5, 2, -3, -4, -5], [2.5, 2, 3, 4, -5], [-1.5, 2, -3, -4, -5]]):
        assert compiled(x) == f(x) == pg.value_and_grad(f, mode="eager")(x)[0]
