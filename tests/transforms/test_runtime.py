"""Compiled code among signals, threads and forks."""

import concurrent.futures
import multiprocessing
import signal
import sys
import traceback

import numpy as np
import pytest
from agreement import forget_compiled_code
from numpy.testing import assert_allclose

import plaingrad as pg


def scalar_loop(x, n):
    for _ in range(n):
        x = np.sin(x) + 0.5
    return x


def vector_loop(x, n):
    total = 0.0
    for i in range(n):
        total += x * i
    return total


def array_loop(x, n):
    u = np.full(100_000, x)
    while n > 0:
        u, n = np.sqrt(u + 1), n - 1
    return u.sum()


def tree(x, n):
    return x if n < 2 else tree(x, n // 2) + tree(x * 0.5, n - n // 2)


def solves(x, n):
    u = np.full(8, x)
    for _ in range(n):
        u = np.linalg.solve(np.eye(8) + 1, u)
    return u.sum()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends a signal")
@pytest.mark.parametrize("program", [scalar_loop, vector_loop, array_loop, tree, solves])
def test_ctrl_c_stops_a_loop_that_would_run_for_hours(program):
    compiled = pg.jit(program, mode="native")
    for n in 20, 21:
        compiled(0.5, n)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt) as caught:
            compiled(0.5, 2**40)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert program.__name__ in [frame.name for frame in traceback.extract_tb(caught.tb)]
    assert_allclose(compiled(0.5, 22), program(0.5, 22))


def energy(x):
    return np.sum(np.sin(x[1:] * x[:-1])) + np.linalg.solve(np.eye(6) + 1, x[:6]).sum()


def slope_of_energy(x):
    found, inner = np.zeros_like(x), np.cos(x[1:] * x[:-1])
    found[1:] += inner * x[:-1]
    found[:-1] += inner * x[1:]
    found[:6] += 1 / 7
    return found


def test_many_threads_call_one_function_from_its_first_call_on():
    forget_compiled_code()
    gradient, rng = pg.grad(energy, mode="native"), np.random.default_rng(0)
    points = [rng.normal(size=20_000 + k % 3) for k in range(64)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        for x, found in zip(points, pool.map(gradient, points), strict=True):
            assert_allclose(found, slope_of_energy(x), atol=1e-12)


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only there")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_calls_and_compiles():
    gradient, points = pg.grad(energy, mode="native"), [np.linspace(0, 1, n) for n in (7, 7, 9)]
    gradient(points[0])
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for x, found in zip(points, pool.map(gradient, points), strict=True):
            assert_allclose(found, slope_of_energy(x))
