"""A derivative leaves the caller's objects as they were, whatever their classes."""

import collections

import numpy as np
import pytest

import plaingrad as pg


def assert_slope_of_square(change):
    def f(x):
        change(x)
        return x * x

    assert pg.grad(f, mode="eager")(3.0) == 6.0


class Log(list):
    def extend(self, items):
        super().extend(2 * x for x in items)


class Ledger(dict):
    def clear(self):
        raise TypeError("entries are for good")


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_both_the_items_and_the_attributes_of_a_container_come_back(order):
    log = Log([1, 2])
    log.last = 2

    def change(x):
        for step in order:
            if step:
                log.last = x
            else:
                log.append(x)

    assert_slope_of_square(change)
    assert (log, vars(log)) == ([1, 2], {"last": 2})


@pytest.mark.parametrize("kind", [Ledger, collections.Counter, collections.OrderedDict])
def test_a_dict_comes_back_without_its_own_methods(kind):
    table = kind(b=1, a=2)

    def change(x):
        del table["b"]
        table["b"] = table["c"] = x

    assert_slope_of_square(change)
    assert list(table.items()) == [("b", 1), ("a", 2)]


def test_other_containers_and_the_attributes_of_a_class_come_back():
    class Settings:
        rate = 1

    recent, seen, data = collections.deque([1, 2], maxlen=2), {1}, bytearray(b"ab")

    def change(x):
        recent.append(x)
        seen.add(2)
        data.append(0)
        Settings.rate = Settings.latest = x

    assert_slope_of_square(change)
    assert (list(recent), seen, data, Settings.rate) == ([1, 2], {1}, b"ab", 1)
    assert not hasattr(Settings, "latest")


def test_a_variable_that_had_no_value_has_none_afterwards():
    latest: float

    def change(x):
        nonlocal latest
        latest = x

    assert_slope_of_square(change)
    with pytest.raises(ValueError, match="empty"):
        _ = change.__closure__[0].cell_contents


def scaled_by(factor):
    """Its rule looks the factor up again."""
    scaled = pg.custom_jvp(lambda x: x * factor())
    scaled.defjvp(lambda xs, ts: (scaled(*xs), ts[0] * factor()))
    return scaled


@pytest.mark.parametrize("kind", [list, np.array])
@pytest.mark.parametrize(
    ("derivative", "expected"),
    [
        (lambda f: pg.grad(f, mode="eager")(1.0), 18),
        (lambda f: pg.jvp(f, (1.0,), (1.0,), mode="eager")[1], 18),
        (lambda f: sum(map(pg.vjp(f, 1.0, mode="eager")[1], [1.0, 2.0]), ()), (18, 36)),
        (lambda f: pg.grad(pg.grad(f), mode="eager")(1.0), 18),
    ],
)
def test_a_rule_finds_what_the_function_has_changed(kind, derivative, expected):
    factors = kind([1.0])
    scaled = scaled_by(lambda: factors[0] * len(factors))

    def f(x):
        factors[0] = 3.0
        return scaled(x) ** 2

    assert derivative(f) == expected
    assert factors[0] == 1.0


def test_a_rule_finds_the_variables_of_the_function_around_it():
    def f(x):
        first = 1.0
        second: float

        def choose():
            nonlocal first, second
            first, second = 3.0, 5.0

        choose()
        return scaled_by(lambda: first * second)(x)

    assert pg.grad(f, mode="eager")(1.0) == 15.0


def test_a_rule_that_reads_a_stored_active_value_is_refused():
    factors = [1.0]
    double = pg.custom_vjp(lambda x: 2 * x)
    double.defvjp(lambda x: (2 * x, None), lambda _, cotangent: (cotangent * factors[0],))

    def f(x):
        factors[0] = x
        return double(x)

    with pytest.raises(pg.NotDifferentiableError, match="not among its arguments"):
        pg.grad(f, mode="eager")(2.0)
    assert factors == [1.0]


@pytest.mark.parametrize("kind", [list, np.array])
def test_each_rule_finds_the_changes_of_its_own_inner_derivative(kind):
    factors = kind([2.0])
    scaled = scaled_by(lambda: factors[0])

    def inner(x, factor):
        factors[0] = factor
        return scaled(x) ** 2

    def f(x):
        return pg.grad(inner)(x, 3.0) + scaled(x) + pg.grad(inner)(x, 5.0)

    assert pg.value_and_grad(f, mode="eager")(1.0) == (18 + 2 + 50, 18 + 2 + 50)
    assert factors[0] == 2.0
