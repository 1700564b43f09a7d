"""Generators and iterators that go step by step."""

import itertools

import pytest
from support.agreement import assert_agrees, vectors


def rising(x):
    yield 0.0
    for v in x:
        if v > 0:
            yield v
            yield v * v


def averager():
    total = count = 0
    while True:
        value = yield total / max(count, 1)
        total, count = total + value, count + 1


def generators_step_by_step(x):
    stream, mean = rising(x), averager()
    total = next(stream) + next(mean)
    for a, b in zip(rising(-x), stream, strict=False):
        total += mean.send(a * b)
        if total > 0.01:
            break
    return total + next(stream, 3.0) + sum(stream)


class Countdown:
    def __init__(self, value):
        self.value = value

    def __iter__(self):
        return self

    def __next__(self):
        self.value /= 2
        if self.value < 0.1:
            raise StopIteration
        return self.value


def iterators(x):
    items = iter(x)
    total = sum(a * b for a, b in zip(items, items, strict=False))
    for key, group in itertools.groupby(x, lambda v: v > 0):
        total = total * 0.5 + key * sum(group)
    return total + sum(Countdown(x @ x))


@pytest.mark.parametrize("function", [generators_step_by_step, iterators])
def test_agrees_with_python(function):
    assert_agrees(function, *vectors(7, 7, 7))
