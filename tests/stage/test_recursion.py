"""A function may call itself to a depth that depends on the data."""

import functools
import math

import numpy as np
import pytest
from support.agreement import assert_agrees, vectors

import plaingrad as pg


def pairwise_sum(x):
    if len(x) == 1:
        return np.sin(x[0])
    half = len(x) // 2
    return pairwise_sum(x[:half]) * 0.9 + pairwise_sum(x[half:]) * np.cos(x[half])


def legendre(n, t):
    if n < 2:
        return t if n else 1
    return ((2 * n - 1) * t * legendre(n - 1, t) - (n - 1) * legendre(n - 2, t)) / n


def series(x):
    return sum(legendre(n, np.tanh(value)) for n, value in enumerate(x))


def deeper_than_inlining_goes(x):
    def climb(k, z):
        return (z, 1.0) if k == 0 else climb(k - 1, z * np.exp(0.01j * x[k % len(x)]) + 0.01)

    z, weight = climb(200, complex(x[0], x[1]))
    return abs(z) * weight


def smooth_in_place(work, low, high):
    if high - low < 2:
        return
    middle = (low + high) // 2
    work[middle] *= np.tanh(work[low] + work[high])
    smooth_in_place(work, low, middle)
    work[low] += 0.1 * work[middle] ** 2
    smooth_in_place(work, middle, high)


def writes_as_it_goes(x):
    work = x.copy()
    smooth_in_place(work, 0, int(len(x) - 1 + 0 * x[0]))
    return np.sum(work**2)


def branches_in_a_loop(x):
    def grow(size):
        shares = np.array([size, size * x[0]]) ** 2
        total = shares.sum() + np.sum(np.sin(size * x))
        for value in x:
            if (child := size * 0.4 / (1 + value**2)) > 0.05:
                total += grow(child) * shares[0]
        return total

    return grow(1.0)


def even(t):
    return t if abs(t) < 0.1 else math.sin(odd(t / 2))


def odd(t):
    return t * t if abs(t) < 0.1 else even(t / 3) + t


def mutual(x):
    return even(x[0] * 9) + odd(x[1] * 9)


@pytest.mark.parametrize(
    "function",
    [
        pairwise_sum,
        series,
        deeper_than_inlining_goes,
        writes_as_it_goes,
        branches_in_a_loop,
        mutual,
    ],
)
def test_agrees_with_python(function):
    assert_agrees(function, *vectors(5, 8, 7))


def test_endless_recursion_raises_and_the_function_works_afterwards():
    def halve(x):
        return x if x < 1 else 0.5 + halve(x / 2)

    slope = pg.grad(halve, mode="native")
    with pytest.raises(RecursionError):
        slope(math.inf)
    assert slope(5.0) == 1 / 8


def test_an_error_deep_inside_comes_out():
    def walk(x, k):
        return x[k] if x[k] > 0 else x[k] * walk(x, k + 1)

    with pytest.raises(IndexError, match="index 3"):
        pg.grad(walk, mode="native")(-np.ones(3), 0)


def test_a_recursion_that_changes_a_variable_outside_it():
    def f(x):
        calls = 0

        def halve(x):
            nonlocal calls
            calls += 1
            return x if x < 1 else halve(x / 2)

        return halve(x) * calls

    assert pg.grad(f, mode="native")(5.0) == 4 / 8


def test_a_cache_is_kept_where_the_cycle_is_entered_by_another_function():
    def f(x):
        @functools.cache
        def best(age, years):
            return 0.0 if age == 60 else np.logaddexp(*choices(age, years))

        def choices(age, years):
            return x[0] * years + 0.9 * best(age + 1, years + 1), x[1] + 0.9 * best(age + 1, years)

        return choices(0, 0)[0]  # Without the cache, this makes 2**60 calls.

    assert_agrees(f, np.array([0.1, 1.5]))


def recursion_that_records(x):
    leaves, calls = [], 0

    def split(part):
        nonlocal calls
        calls += 1
        if np.ptp(part) < 0.3:
            leaves.append(part.mean())
            return part * 2
        middle = part.mean()
        return np.concatenate([split(part[part <= middle]), split(part[part > middle])])

    return split(x) @ np.arange(len(x)) * calls + leaves[1]


def recursion_with_a_cache(x):
    @functools.cache
    def value(step, level):
        if step == 40:
            return max(level * x[0], 0.0)
        return (value(step + 1, level + 1) + value(step + 1, level - 1)) / 2 + x[1] ** 2

    return value(0, 0)


@pytest.mark.parametrize(
    "function",
    [recursion_that_records, pytest.param(recursion_with_a_cache, marks=pytest.mark.slow)],
)
def test_a_recursion_that_fills_a_list_or_a_cache(function):
    assert_agrees(function, *vectors(7, 7, 7))
