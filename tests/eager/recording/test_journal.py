"""A derivative leaves the caller's objects as they were, whatever their classes."""

import collections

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
