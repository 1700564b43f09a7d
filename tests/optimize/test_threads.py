"""Loops that threads share."""

import multiprocessing
import signal
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agreement import forget_compiled_code

import plaingrad as pg
from plaingrad.codegen.cpu import parts

RNG = np.random.default_rng(0)
X, PLACES = RNG.normal(size=60_000), RNG.integers(0, 50, 60_000)
ORDER = RNG.permutation(60_000)


def chain(x):
    return np.sum(np.sin(x[1:] * x[:-1]))


def slope_of_chain(x):
    inner = np.cos(x[1:] * x[:-1])
    return np.append(inner * x[1:], 0) + np.append(0, inner * x[:-1])


def binned(x):
    bins = np.zeros(50)
    for i in pg.prange(len(x)):
        bins[PLACES[i]] += np.sin(x[i])
    return bins @ bins


def slope_of_binned(x):
    return 2 * np.bincount(PLACES, np.sin(x))[PLACES] * np.cos(x)


def shuffled(x):
    out = np.empty(len(x))
    for i in pg.prange(len(x)):
        out[ORDER[i]] = np.exp(np.sin(x[i]))
    return out @ X


def slope_of_shuffled(x):
    return X[ORDER] * np.exp(np.sin(x)) * np.cos(x)


def gathered(x):
    return np.sum(np.sin(np.cumsum(x[:50])[PLACES] * X))


def slope_of_gathered(x):
    return np.cumsum(np.bincount(PLACES, np.cos(np.cumsum(x)[PLACES] * X) * X, len(x))[::-1])[::-1]


def is_threaded(function):
    return any(node.attrs.get("threads") for node in function.body.walk())


@pytest.mark.parametrize("f", [chain, binned, shuffled, gathered])
def test_any_number_of_threads_gives_the_same_bits(f, passes, monkeypatch):
    found = []
    for count in "1", "2", "5":
        monkeypatch.setenv("PLAINGRAD_NUM_THREADS", count)
        # The setting is read when a kernel is linked.
        forget_compiled_code()
        gradient = pg.value_and_grad(f, mode="native")
        found += [gradient(X) for _ in range(3)]
        assert is_threaded(passes[-1])
    assert sum(thread.name == "plaingrad" for thread in threading.enumerate()) >= 4
    assert_allclose(found[0][0], f(X), rtol=1e-12)
    assert_allclose(found[0][1], globals()[f"slope_of_{f.__name__}"](X), rtol=1e-10, atol=1e-12)
    for value, slope in found:
        assert value == found[0][0]
        assert_array_equal(slope, found[0][1])


def test_one_version_serves_short_and_long_vectors():
    gradient = pg.grad(chain, mode="native")
    for n in 5, 7, 60_000, 2, 12_345:
        assert_allclose(gradient(X[:n]), slope_of_chain(X[:n]), atol=1e-15)


def test_a_range_whose_writes_may_collide_keeps_their_order():
    def f(x):
        out = np.zeros(50)
        for i in range(len(x)):
            out[PLACES[i]] = np.exp(np.sin(x[i]))
        return out

    assert_allclose(pg.jit(f, mode="native")(X), f(X), rtol=1e-15)


def test_a_prange_that_reuses_a_scratch_array_is_still_right():
    def f(x):
        scratch, total = np.empty(20), 0.0
        for i in pg.prange(3000):
            scratch[:] = np.sin(x[20 * i : 20 * i + 20])
            total += scratch[::-1] @ scratch
        return total

    assert_allclose(pg.jit(f, mode="native")(X), f(X), rtol=1e-12)


def test_the_error_is_that_of_the_first_trip_that_fails(passes):
    def f(x, places):
        total = 0.0
        for i in pg.prange(len(places)):
            total += np.sin(x[places[i]]) * np.ones(3000 if i == 5 else 2).sum()
        return total

    compiled, places = pg.jit(f, mode="native"), PLACES.copy()
    places[[20_000, 20_001, 59_000]] = 70_001, 70_002, 70_003
    for _ in range(20):
        with pytest.raises(IndexError, match="index 70001 is out of bounds"):
            compiled(X, places)
    assert is_threaded(passes[-1])
    assert_allclose(compiled(X, PLACES), np.sin(X[PLACES]).sum() * 2 + np.sin(X[PLACES[5]]) * 2998)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends a signal")
@pytest.mark.parametrize("slow_trip", [0, 63])
def test_ctrl_c_stops_every_thread(slow_trip, passes):
    def f(counts):
        total = 0.0
        for i in pg.prange(len(counts)):
            x = 0.5
            for _ in range(counts[i]):
                x = np.sin(x) + 0.5
            total += x
        return total

    compiled, counts = pg.jit(f, mode="native"), np.full(64, 100)
    assert_allclose(compiled(counts), f(counts))
    assert is_threaded(passes[-1])
    endless = np.where(np.arange(64) == slow_trip, 2**50, 20_000)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            compiled(endless)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert_allclose(compiled(counts), f(counts))


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only there")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_has_threads_of_its_own():
    gradient = pg.grad(chain, mode="native")
    gradient(X)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for found in pool.map(gradient, [X] * 4):
            assert_allclose(found, slope_of_chain(X), atol=1e-15)


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5"])
def test_a_bad_number_of_threads(text, monkeypatch):
    forget_compiled_code()
    monkeypatch.setenv("PLAINGRAD_NUM_THREADS", text)
    with pytest.raises(ValueError, match=f"PLAINGRAD_NUM_THREADS is '{text}', and must be a whole"):
        pg.jit(chain, mode="native")(X)


def test_a_sum_that_is_rounded_on_the_way_is_not_raced_for():
    def f(x):
        bins = np.zeros(50, np.float32)
        for i in pg.prange(len(x)):
            bins[PLACES[i]] += np.floor(4 * np.sin(x[i]))
        return bins

    assert_array_equal(pg.jit(f, mode="native")(X), f(X))


def test_a_sum_into_arguments_that_overlap():
    def f(first, bins):
        for i in range(len(X)):
            bins[PLACES[i]] += np.sin(X[i])
        return first[0]

    whole = np.zeros(51)
    pg.jit(f, mode="native")(whole[:2], whole[1:])
    assert_allclose(whole, [0, *np.bincount(PLACES, np.sin(X))], rtol=1e-11)


def test_a_body_so_long_that_it_is_cut_into_parts(passes, monkeypatch):
    def f(x, a):
        total = 0.0
        for value in x:
            while value > 0.5:
                value *= a
            total += np.sin(value * a + x[0])
        return total

    monkeypatch.setattr(
        parts, "cut", lambda block: [[node] for node in block.nodes] if block.parent else []
    )
    assert_allclose(pg.jit(f, mode="native")(X, 0.25), f(X, 0.25), rtol=1e-12)
    assert is_threaded(passes[-1])


def test_a_generators_promise_does_not_cover_its_consumer():
    def sines(x):
        for i in pg.prange(len(x)):
            yield i, np.sin(x[i])

    def f(x):
        out = np.zeros(50)
        for i, value in sines(x):
            out[PLACES[i]] = value
        return out

    assert_allclose(pg.jit(f, mode="native")(X), f(X), rtol=1e-15)


def test_a_prange_in_which_one_trip_writes_to_a_fixed_place():
    def f(x):
        out = np.zeros(50)
        for i in pg.prange(len(x)):
            if ORDER[i] == 7:
                out[PLACES[PLACES[0]]] = x[i]
        return out

    assert_array_equal(pg.jit(f, mode="native")(X), f(X))
