"""Aliases, identities and late reads, where a compiler could go wrong without a word."""

import collections
import contextlib
import dataclasses
import typing

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plaingrad as pg

X = np.arange(1.0, 8.0)


class Box:
    def __init__(self, value):
        self.value = value

    def scale(self, x):
        return self.value * x


class Ranked(Box):
    def __lt__(self, other):
        return self.value < other.value


@dataclasses.dataclass
class Tag:
    number: int = 0


TAGS = [Tag(1), Tag(2), Tag(0)]
RANKED = [Ranked(3), Ranked(1)]
SHAPE = (1, 2)


def changed_and_chosen(x):
    old = Box(x[0])
    if x[1] > 0:
        old.value = x[2]
        chosen = old
    else:
        chosen = Box(x[3])
    return chosen.value


def changed_under_its_first_name(x):
    first = current = Box(x[0])
    total = 0.0
    for v in x:
        first.value += v
        total += current.value
        current = Box(total)
    return total


def generator_reads_late(x):
    factor = total = x[0]
    products = enumerate(v * factor for v in x)
    for _, product in products:
        total += product
        factor = product
    return total


def index_of_dataclass(x):
    return x[TAGS.index(Tag(0))]


def identity_of_tuple(x, shape=SHAPE):
    return x[0] if shape is SHAPE else x[1]


def sorted_by_own_method(x):
    return x[sorted(RANKED)[0].value]


def write_to_library_object(x):
    line = np.polynomial.Polynomial([1.0, 2.0])
    if x[0] < 0:
        line.coef[0] = 5.0
    return line.coef[0] * x[0]


def long_list_or_placeholder(x):
    found = [v for v in x if v > 2]
    if x[0] < 0:
        found = [None]
    return len(found)


def nested_long_list(x):
    return x[0] if ([v for v in x if v > 2],) < ([9.0],) else x[1]


@pytest.mark.parametrize(
    "function",
    [changed_under_its_first_name, generator_reads_late, index_of_dataclass, identity_of_tuple],
)
def test_compiles_and_agrees(function):
    assert_allclose(pg.jit(function, mode="native")(X), function(X))


@pytest.mark.parametrize(
    "function",
    [
        changed_and_chosen,
        sorted_by_own_method,
        write_to_library_object,
        nested_long_list,
        long_list_or_placeholder,
    ],
)
def test_agrees_or_is_refused(function):
    with contextlib.suppress(pg.CannotCompileError):
        assert_allclose(pg.jit(function, mode="native")(X), function(X))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a, b: x[0] if a == b else x[1],
        lambda x, a, b: x[0] if a in [b] else x[1],
        lambda x, a, b: x[[b].count(a)],
        lambda x, a, b: x[len({a, b})],
        lambda x, a, b: x[{a: 0}.get(b, 1)],
    ],
)
def test_two_objects_may_be_one_in_a_later_call(function):
    compiled, a, b = pg.jit(function, mode="native"), Box(1), Box(1)
    for args in (X, a, b), (X, a, a), (X, b, a):
        assert compiled(*args) == function(*args)


def test_a_cycle_through_a_tuple_outside_the_variable():
    items = []
    cycle = (3.0, items)
    items.append(cycle)
    assert pg.grad(lambda x, c: x * c[1][0][0], mode="native")(1.0, cycle) == 3.0


@pytest.mark.parametrize("bind", [lambda box: box.scale, lambda box: lambda x: box.value * x])
def test_a_model_that_reads_itself_through_a_stored_function_is_refused(bind):
    model = Box(Box(2.0))
    model.forward = bind(model.value)
    with pytest.raises(pg.NotDifferentiableError, match="would be lost"):
        pg.grad(lambda m: m.forward(3.0))(model)


def test_equal_ranges_with_other_bounds():
    compiled = pg.jit(lambda x, span: x[span.stop], mode="native")
    assert [compiled(X, range(0, stop, 2)) for stop in (5, 6)] == [X[5], X[6]]


def test_the_defaults_of_a_named_tuple_stay_fresh():
    weights, factors = np.ones(7), [1.0]
    Options = collections.namedtuple("Options", "weights factors", defaults=[weights, factors])
    compiled = pg.jit(lambda x: x * Options().weights * Options().factors[0], mode="native")
    assert_allclose(compiled(X), X)
    weights[:], factors[0] = 2.0, 3.0
    assert_allclose(compiled(X), 6 * X)


def test_a_ufunc_of_python_code_is_not_a_constant():
    scale = np.frompyfunc(Box(2.0).scale, 1, 1)
    with pytest.raises(pg.CannotCompileError):
        pg.jit(lambda x: x * scale(2.0), mode="native")(X)


@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
def test_a_python_integer_does_not_wrap_like_the_byte_on_another_path():
    def f(x, levels):
        level = 0
        if x > 0:
            level = levels[0]
        return x * (level - 1)

    levels = np.array([3], np.uint8)
    assert [pg.grad(f)(x, levels) for x in (1.0, -1.0)] == [2, -1]


def test_a_loop_over_a_dict_sees_values_replaced_on_the_way():
    def f(x):
        table, total = {"a": x, "b": x}, 0.0
        for value in table.values():
            total, table["b"] = total + value, x * x
        return total

    assert pg.grad(f, mode="native")(3.0) == 7


def test_a_number_or_an_array_lacks_the_attributes_that_only_its_class_has():
    def f(x):
        return [hasattr(y, name) for y in (x, x * np.ones(2)) for name in ("__dict__", "__name__")]

    assert pg.jit(f, mode="native")(1.0) == f(1.0) == [False] * 4


def test_a_cast_for_the_type_checker_gives_its_value():
    assert pg.grad(lambda x: typing.cast(list[float], [x])[0] ** 2, mode="native")(3.0) == 6
