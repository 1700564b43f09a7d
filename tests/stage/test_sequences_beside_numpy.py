"""Python's sequences have no arithmetic of their own, so NumPy's operand answers first."""

import collections
import enum
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import assert_agrees, differences

import plaingrad as pg

X = np.array([0.7, 0.3, 1.1, 0.9])
Pair = collections.namedtuple("Pair", "first second")


class Listing(list):
    pass


class Indexed:
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, place):
        return self.items[place]


def large(x):
    return [v for v in x if v > 0.8]


SEQUENCES = {
    "list": lambda x: [x[2], 2.0],
    "long list": large,
    "long tuple": lambda x: tuple(large(x)),
    "deque": lambda x: collections.deque(large(x)),
    "named tuple": lambda x: Pair(x[2], x[3]),
    "subclass": lambda x: Listing([x[2], x[3]]),
    "own class": lambda x: Indexed([x[2], x[3]]),
}


def weighed(items):
    total = 0.0
    for place, item in enumerate(items):
        total += (place + 1) * item * item
    return total


def assert_both_tiers_agree(f):
    assert_agrees(f, X)
    value, gradient = pg.value_and_grad(f, mode="eager")(X)
    assert_allclose([value, *gradient], [f(X), *differences(f, (X,))], rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("function", [operator.iadd, operator.imul, operator.sub])
@pytest.mark.parametrize("make", SEQUENCES.values(), ids=SEQUENCES)
def test_an_array_gives_an_array_and_leaves_the_sequence_alone(make, function):
    def f(x):
        items = make(x)
        return weighed(function(items, x[:2])) + 3 * weighed(items)

    assert_both_tiers_agree(f)


@pytest.mark.parametrize("make", SEQUENCES.values(), ids=SEQUENCES)
def test_a_scalar_of_numpys_meets_each_item(make):
    def f(x):
        return weighed(make(x) + np.float64(2)) + x[0] * np.sum(x[2] == make(x))

    assert_both_tiers_agree(f)


def test_a_list_of_zeros_sums_rows():
    def f(x):
        total = [0.0, 0.0]
        for row in x.reshape(2, 2):
            total += row
        return np.sum(np.square(total))

    assert_both_tiers_agree(f)


def test_a_reflected_method_answers_before_a_list_is_extended():
    class Factor:
        def __init__(self, factor):
            self.factor = factor

        def __radd__(self, items):
            return [self.factor * item for item in items]

    assert_both_tiers_agree(lambda x: weighed(operator.iadd([x[0], 2.0], Factor(x[1]))))


def test_a_python_number_is_unequal_to_a_sequence():
    assert_both_tiers_agree(lambda x: x[0] * (1 + (large(x) == float(x[2]))))


def test_a_member_of_an_enumeration_is_a_number_though_its_class_has_a_length():
    count = enum.IntEnum("Count", "ONE TWO").TWO
    assert pg.grad(lambda x: (x * count).sum(), mode="eager")(X).tolist() == [2] * 4


def test_an_integer_repeats_a_tuple_of_run_time_length():
    def f(x):
        return weighed(tuple(large(x)) * (x > 0.8).sum())

    with pytest.warns(pg.FallbackWarning):
        assert_allclose(pg.grad(f)(X), differences(f, (X,)), atol=1e-7)
