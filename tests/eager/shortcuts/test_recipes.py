"""Calls that come back often take a shortcut, which must change nothing but the time."""

import math
import tracemalloc

import numpy as np
import pytest
from eager.on_eager_tier import ROUTES, on_route
from numpy.testing import assert_allclose, assert_array_equal
from support.agreement import differences, vectors

import plaingrad as pg
from plaingrad import ir
from plaingrad.eager.shortcuts import calls


@pytest.fixture(autouse=True, params=ROUTES)
def route(request):
    with on_route(request.param):
        yield request.param


def slope(function, *args):
    return pg.grad(function, mode="eager")(*args)


def with_overlapping_operands(x):
    y = x * x
    y[1:] *= y[:-1]
    y += y[::-1]
    np.cumsum(y[:-1], out=y[1:])
    grid = np.outer(x, y)
    np.fill_diagonal(grid, grid[0])
    return np.sin(grid).sum()


def with_numbers_that_change(x):
    total = 0.0
    for k in range(4):
        total += (x * k + x / (k + 0.5) + abs(x) ** k + abs(x) ** (k / 2)).sum()
        total += np.roll(x, k)[0] * np.outer(x, x**2).sum(k % 2)[k]
    return total


def with_views_of_other_rows(x):
    grid = np.outer(x, np.cos(x))
    for row in grid[1:4]:
        row[None].T[::2] *= x[0]
    return grid.reshape(-1) @ np.arange(25.0)


def with_masks(x):
    y = np.exp(x)
    y[x > x.mean()] = x[x > x.mean()] ** 2
    y[x == x.min()] = x[2]
    return y @ x


@pytest.mark.parametrize(
    "function",
    [with_overlapping_operands, with_numbers_that_change, with_views_of_other_rows, with_masks],
)
def test_agrees_with_differences(function):
    x = vectors(5)[0] / 2
    value, found = pg.value_and_grad(function, mode="eager")(x)
    assert_allclose(value, function(x), rtol=1e-12)
    assert_allclose(found, differences(function, [x]), rtol=1e-5, atol=1e-7)


def test_a_check_that_fails_raises_as_python_does():
    def f(x):
        try:
            return math.log(x)
        except ValueError:
            return x * x

    assert [slope(f, 2.0), slope(f, -3.0)] == [0.5, -6]


def test_zero_wins():
    def f(x):
        roots = np.sqrt(x) @ np.diag([1.0, 0.0, 1.0])
        return np.where(x > 0, roots + np.log(x), 0).sum() + 0 * np.sqrt(x[1])

    assert_array_equal(slope(f, np.array([1.0, 0.0, 4.0])), [1.5, 0, 0.5])


def test_a_long_loop_stops_running_the_library(route):
    def f(x, steps):
        for _ in range(steps):
            x = np.sin(x) * 0.5 + x / np.linalg.norm(x)
            x[0] -= x[1]
        return x.sum(), ir.current().work

    work = [pg.grad(f, has_aux=True, mode="eager")(np.ones(3), n)[1] for n in (5, 10)]
    assert (work[0] == work[1]) == (route == "recipes")


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(calls, "MOST_SIGNATURES", 4)
    found = slope(lambda x: sum(x[:k].sum() for k in range(1, 9)), np.ones(8))
    assert_array_equal(found, np.arange(8, 0, -1))
    assert len(calls._work) <= 4 and len(calls._recipes) <= 4


def test_a_matrix_that_a_loop_reads_is_kept_once_until_it_changes():
    matrix = np.eye(300)
    unseen = memoryview(matrix)

    def f(x):
        for step in range(40):
            x = matrix @ x if step % 2 else matrix.T @ x
            unseen[0, 0] = 2.0 if step == 20 else 1.0
        return x.sum()

    tracemalloc.start()
    found, peak = slope(f, np.ones(300)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(found[:2], [2, 1])
    assert peak < 12 * matrix.nbytes
