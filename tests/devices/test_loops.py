"""The user's own loops on a GPU."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import simulated_cupy
from devices.on_device import assert_right, sent, through
from numpy.testing import assert_allclose
from support.agreement import vectors

import plaingrad as pg

pytestmark = pytest.mark.filterwarnings("error")
N = 200
PARTNER = np.random.default_rng(0).integers(0, N, N)
SHUFFLED = np.random.default_rng(0).permutation(N)


def beside_statements(x):
    scale, out = x[0] * x[1], np.zeros(N)
    total = least = x[2]
    for i in pg.prange(N):
        out[i] = np.sin(x[i]) * scale
        total += out[i] * x[i]
    return total * least + out @ out


def with_branches_and_inner_loops(x):
    out = np.zeros(N)
    for i in pg.prange(1, N - 1):
        if x[i] < -1:
            continue
        for j in range(i % 7):
            if x[j] > x[i]:
                out[i] += np.tanh(out[i] + x[j] * x[i - 1])
    return np.sum(out**2)


def with_a_loop_to_a_tolerance(x):
    roots = np.empty(N)
    for i in pg.prange(N):
        a, root = 1 + x[i] ** 2 * 10.0 ** (i % 40), 1.0
        while abs(root * root - a) > 1e-13 * a:
            root = (root + a / root) / 2
        roots[i] = np.log(root)
    return np.sum(np.sin(roots))


def adding_anywhere(x):
    force = np.zeros((N, 2))
    for i in pg.prange(N):
        push = np.array([x[i], x[PARTNER[i]]]) * x[i]
        force[i] += push
        force[PARTNER[i]] -= push
    return np.sum(np.cos(force))


def writing_by_data(x):
    out = np.zeros(N)
    for i in pg.prange(N):
        out[SHUFFLED[i]] = x[i] ** 2
    return out @ np.sin(x)


def with_arrays_of_its_own(x):
    out = np.zeros(N)
    for i in pg.prange(N):
        row = np.cos(x[: 1 + i] * x[i])
        row[0] = 0
        matrix = np.outer(x[:12], x[i : i + 1].repeat(12))
        out[i] = row @ row / N + np.sum(np.tanh(matrix @ matrix))
    return out @ out


def with_a_list_of_its_own(x):
    total = 0.0
    for i in pg.prange(N):
        near = []
        for j in range(N):
            if abs(x[i] - x[j]) < 0.4:
                near.append(x[j])
        total += np.sin(np.sum(np.array(near)))
    return total


def nested(x):
    grid = np.zeros((20, 10))
    for i in pg.prange(20):
        for j in pg.prange(10):
            grid[i, j] = x[10 * i + j] * x[j]
    return np.sum(np.sin(grid))


def in_a_time_loop(x):
    now, later = x.copy(), np.empty(N)
    for _ in range(6):
        for i in pg.prange(N):
            later[i] = np.sin(now[i - 1]) + 0.5 * now[(i + 1) % N]
        now, later = later, now
    return now @ now


def into_an_array_of_sums(x):
    sums = np.zeros(12)
    for i in pg.prange(N):
        sums += np.sin(x[:12] * x[i])
    return sums @ sums


def summing_deep_in_a_nest(x):
    points, force, energy = x[:120].reshape(40, 3), np.zeros((40, 3)), 0.0
    for i in pg.prange(N):
        for j in range(i % 40):
            gap = points[i % 40] - points[j]
            if gap @ gap < 2:
                force[j] -= gap * x[i]
                energy += np.exp(-gap @ gap)
    return np.sin(energy / 50) + np.sum(np.sin(force))


def counting(x):
    total, pairs, balance = 0.0, 0, 5
    for i in pg.prange(N):
        balance -= int(PARTNER[i])
        for j in range(i):
            if j > 9:
                break
            if x[j] > x[i]:
                total += x[i] * x[j]
                pairs += 1
    return total / pairs * balance


KERNELS = [beside_statements, with_branches_and_inner_loops, with_a_loop_to_a_tolerance]
KERNELS += [adding_anywhere, writing_by_data, with_arrays_of_its_own, with_a_list_of_its_own]
KERNELS += [nested, in_a_time_loop, into_an_array_of_sums, summing_deep_in_a_nest, counting]


@pytest.mark.parametrize("f", KERNELS)
def test_prange_and_its_way_back_are_kernels(f, cupy, log):
    """Were either not, there would be a warning."""
    assert_right(cupy, f, *vectors(N))
    assert cupy is not simulated_cupy or (max(log.launches) >= N - 2 and len(log.launches) < 80)


def test_a_count_that_outgrows_64_bits_is_noticed(cupy):
    def f(x, step):
        count = 0
        for i in pg.prange(N):
            if x[i] > 0:
                count += step
        return count

    count = through(cupy, pg.jit(f, mode="native"))
    assert count(np.ones(N), 2**50 + 1) == N * (2**50 + 1)
    with pytest.raises(pg.CannotCompileError, match="outgrew the 64 bits"):
        count(np.ones(N), 2**61)  # The sum wraps round to zero.


def test_a_count_that_trips_look_at_keeps_them_in_order(cupy):
    def f(x):
        total, count = 0.0, 0
        for i in pg.prange(N):
            if x[i] > 0:
                count += 1
            if count < 9:
                total += x[i] ** 2
        return total

    with pytest.warns(pg.DeviceWarning, match="passes from one trip to the next"):
        assert_right(cupy, f, *vectors(N))


def test_sums_from_several_threads_are_atomic(log):
    pg.jit(adding_anywhere)(*sent(vectors(N), simulated_cupy))
    assert "add.f64" in "".join(
        x for x in log.modules[0].splitlines() if "atom" in x or "red." in x
    )


def test_a_loop_that_is_not_marked_is_one_thread_and_says_so(cupy, log):
    def f(x):
        total, count = 0.0, 0
        while count < 3000:
            total = np.sin(total + x[count % N])
            count += 1 + (total > 0)
        return total

    line = f.__code__.co_firstlineno + 2
    with pytest.warns(
        pg.DeviceWarning, match=rf"(?s)one thread.*py:{line}.*while count.*prange"
    ) as seen:
        assert_right(cupy, f, *vectors(N))
    assert [x.lineno for x in seen] == [line]
    assert len(log.launches) < 12


def test_a_false_promise_is_not_kept(cupy):
    def f(x):
        y = x.copy()
        for i in pg.prange(1, N):
            y[i] = np.sin(y[i - 1]) + y[i]
        return y.sum()

    with pytest.warns(pg.DeviceWarning, match="one trip may use an element that another writes"):
        assert_right(cupy, f, *vectors(N))


def test_the_first_trip_that_fails_is_reported_and_nothing_runs_on(cupy):
    def f(x, index):
        out = np.zeros(N)
        for i in pg.prange(N):
            out[i] = x[index[i]]
        return out[index].sum()

    index, slope = PARTNER.copy(), through(cupy, pg.grad(f, mode="native"))
    index[[150, 17, 90]] = 10**12, -777, 5000
    with pytest.raises(IndexError, match="index -777 is out of bounds") as caught:
        slope(np.ones(N), index)
    assert "out[i] = x[index[i]]" in str(caught.traceback[-1].statement)
    assert slope(np.ones(N), PARTNER).sum() == N


def test_the_particles_example_runs_on_both_targets(cupy, monkeypatch, tmp_path):
    examples = Path(__file__).parents[2] / "examples"
    monkeypatch.syspath_prepend(examples)
    monkeypatch.setenv("PLOTS", str(tmp_path))
    names = runpy.run_path(str(examples / "particles.py"))
    velocity, start = np.random.default_rng(0).uniform(-0.2, 0.2, (2, 20, 2))
    start[0] = 1.3
    assert_right(cupy, names["distance_from_ring"], velocity, start, 6)
    errors = [names["main"](40, 40, 15, xp) for xp in (np, cupy)]
    assert errors[0] < 0.02
    assert_allclose(*errors, rtol=1e-6)
