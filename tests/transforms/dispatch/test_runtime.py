"""Compiled code among signals, threads and forks."""

import concurrent.futures
import contextlib
import gc
import multiprocessing
import signal
import sys
import threading
import traceback

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import forget_compiled_code

import plaingrad as pg
from plaingrad.codegen.cpu import compiler
from plaingrad.transforms.dispatch.tracebacks import without_our_frames
from plaingrad.transforms.passes import pipeline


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


def clears(x, n):
    for i in range(n):
        u = np.zeros(10**6)
        u[i % 5] = x
        x = u[int(x)]
    return x


needs_timer = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")


@contextlib.contextmanager
def ctrl_c_after(seconds):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield caught
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@needs_timer
@pytest.mark.parametrize("program", [scalar_loop, vector_loop, array_loop, tree, solves, clears])
def test_ctrl_c_stops_a_loop_that_would_run_for_hours(program):
    compiled = pg.jit(program, mode="native")
    for n in 20, 21:
        compiled(0.5, n)
    with ctrl_c_after(0.05) as caught:
        compiled(0.5, 2**40)
    assert program.__name__ in [frame.name for frame in traceback.extract_tb(caught.tb)]
    assert_allclose(compiled(0.5, 22), program(0.5, 22))


@needs_timer
@pytest.mark.parametrize("transform", [pg.jit, pg.grad])
def test_a_loop_with_no_way_out_runs_until_ctrl_c(transform):
    def f(x):
        while True:
            x = np.sin(x) + 1

    with ctrl_c_after(0.5):
        transform(f, mode="native")(1.0)


@needs_timer
def test_ctrl_c_stops_the_way_back():
    @pg.custom_vjp
    def slow_way_back(x, n):
        return x

    slow_way_back.defvjp(lambda x, n: (x, n), lambda n, seed: (scalar_loop(seed, n), None))
    gradient = pg.grad(slow_way_back, mode="native")
    for n in 20, 21:
        gradient(0.5, n)
    with ctrl_c_after(0.05):
        gradient(0.5, 2**40)
    assert_allclose(gradient(0.5, 22), scalar_loop(1.0, 22))


@needs_timer
def test_ctrl_c_stops_the_gradient_of_a_checkpointed_loop(monkeypatch):
    def f(x, n):
        for _ in range(n):
            x = np.sin(x)
        return x.sum()

    monkeypatch.setenv("PLAINGRAD_MEMORY", "10kB")
    gradient, x = pg.grad(f, mode="native"), np.linspace(0, 1, 20)
    for n in 2000, 2001:
        gradient(x, n)
    with ctrl_c_after(0.05):
        gradient(x, 2**39)
    assert_allclose(gradient(x, 1), np.cos(x))


@needs_timer
@pytest.mark.parametrize("delay", [0.001, 0.004, 0.016])
def test_ctrl_c_while_compiling_does_no_harm(delay):
    forget_compiled_code()
    gradient, x = pg.grad(energy, mode="native"), np.linspace(0, 1, 50)
    settings = sys.getrecursionlimit(), gc.get_threshold()
    with ctrl_c_after(delay):
        while True:
            gradient(x)
    assert settings == (sys.getrecursionlimit(), gc.get_threshold())
    assert_allclose(gradient(x), slope_of_energy(x))


def test_ctrl_c_at_an_instruction_with_no_line_stays_what_it_is():
    def press():
        raise KeyboardInterrupt

    # Each byte says that eight instructions have no place in the source.
    press.__code__ = press.__code__.replace(co_linetable=b"\xff" * 8)
    with pytest.raises(KeyboardInterrupt):
        without_our_frames(press)()


@needs_timer
def test_ctrl_c_does_not_wait_for_llvm(monkeypatch):
    def optimise(*args):
        # Like LLVM, it gives the thread that runs it no chance to handle a signal.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        waits.append(is_interrupted.wait(20))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])

    forget_compiled_code()
    gradient, is_interrupted, waits = pg.grad(np.sin, mode="native"), threading.Event(), []
    with monkeypatch.context() as patch, ctrl_c_after(0):
        patch.setattr(compiler, "LONG_TEXT", 0)
        patch.setattr(compiler, "_optimise", optimise)
        gradient(0.0)
    is_interrupted.set()
    assert gradient(0.0) == 1
    assert waits == [True]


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


def test_threads_that_fail_and_threads_that_succeed_keep_their_own_outcomes():
    def f(x, k):
        return np.sum(np.sin(x)) * x[k]

    def outcome(k):
        try:
            return gradient(x, k)[-1]
        except IndexError as error:
            return str(error).split()[1]

    gradient, x = pg.grad(f, mode="native"), np.linspace(0, 1, 30_000)
    places = [k + 30_000 * (k % 2) for k in range(100)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        for k, found in zip(places, pool.map(outcome, places), strict=True):
            assert found == (str(k) if k % 2 else pytest.approx(np.cos(1) * x[k]))


def forks(test):
    test = pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only there")(test)
    return pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")(test)


@forks
def test_a_forked_process_calls_and_compiles():
    gradient, points = pg.grad(energy, mode="native"), [np.linspace(0, 1, n) for n in (7, 7, 9)]
    gradient(points[0])
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for x, found in zip(points, pool.map(gradient, points), strict=True):
            assert_allclose(found, slope_of_energy(x))


def in_child(function, x, method="fork"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.apply_async(function, [x]).get(timeout=60)


@forks
@pytest.mark.parametrize(("module", "step"), [(pipeline, "to_loops"), (compiler, "_optimise")])
def test_a_fork_while_another_thread_compiles(monkeypatch, module, step):
    def slowly(*args, **kwargs):
        is_compiling.set()
        threading.Event().wait(0.1)
        return usual(*args, **kwargs)

    forget_compiled_code()
    usual, is_compiling = getattr(module, step), threading.Event()
    monkeypatch.setattr(module, step, slowly)
    gradient, x = pg.grad(energy, mode="native"), np.linspace(0, 1, 9)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        first = pool.submit(gradient, x[:7])
        assert is_compiling.wait(60)
        assert_allclose(in_child(gradient, x), slope_of_energy(x))
    assert_allclose(first.result(), slope_of_energy(x[:7]))


@forks
def test_a_fork_while_another_thread_takes_memory_from_the_pool():
    def keep_calling():
        while not is_over.is_set():
            gradient(x)

    gradient, x = pg.grad(energy, mode="native"), np.linspace(0, 1, 50_000)
    is_over = threading.Event()
    gradient(x)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(keep_calling)
        try:
            for _ in range(3):
                assert_allclose(in_child(gradient, x), slope_of_energy(x))
        finally:
            is_over.set()


def test_a_spawned_process_is_sent_the_function(tmp_path, monkeypatch):
    (tmp_path / "sent_model.py").write_text("def f(x):\n    return (x**3).sum()\n")
    monkeypatch.syspath_prepend(tmp_path)
    gradient, x = pg.grad(__import__("sent_model").f, mode="native"), np.arange(3.0)
    gradient(x)
    assert_allclose(in_child(gradient, x, "spawn"), 3 * x**2)
