"""Recomputing in place of keeping, by request and when memory runs short."""

import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import differences, vectors

import plaingrad as pg
from plaingrad.settings import memory_budget
from plaingrad.transforms.passes.recomputing import Recomputed


@pytest.fixture
def recomputed(monkeypatch):
    """The budget of each part that is swept by running it again."""
    seen, run = [], Recomputed.run

    def spy(self, *args):
        seen.append(self.budget)
        return run(self, *args)

    monkeypatch.setattr(Recomputed, "run", spy)
    return seen


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setenv("PLAINGRAD_MEMORY", "2kB")


def rebinding(u, steps):
    before = u
    for step in range(steps):
        before, u = u, u + 0.01 * np.sin(np.roll(u, 1) * before + step)
    return u @ before


def in_place_with_a_trace(u, steps):
    u, trace = u.copy(), np.zeros(steps)
    for step in range(steps):
        u[1:-1] += 0.1 * np.tanh(u[2:] - 2 * u[1:-1] + u[:-2])
        trace[step] = u[3] * u[step % len(u)]
    return trace @ trace + u.sum()


def swapping(u, steps):
    u, v = u.copy(), np.zeros_like(u)
    for _ in range(steps):
        v[1:] = 0.5 * np.sin(u[1:] + u[:-1]) + 0.4 * v[1:]
        v[0] = u[-1]
        u, v = v, u
    return u @ v


def rebinding_and_writing(u, steps):
    u = np.tile(u, 8)
    for _ in range(steps):
        u[0] = u[-1] * u[5]
        u = u + 0.01 * np.sin(np.roll(u, 1))
    return u @ u


def until_done_with_a_list(u, steps):
    time, heights = 0.0, [u[0]]
    while time < steps:
        u = u + 0.01 * np.cos(u * heights[-1])
        heights.append(np.sin(u[1] * u[2]))
        time += 1.0
    return np.sum(np.array(heights) ** 2)


def long_inner_loops(u, steps):
    total = 0.0
    for outer in range(5):
        for _ in range(steps + outer):
            u = u + 0.01 * np.sin(u * u[::-1])
        total += u @ u
    return total


def a_marked_step_that_appends(u, steps):
    log = []

    def step(u):
        log.append(u[0] * u[1])
        return np.sin(u)

    for _ in range(steps):
        u = pg.checkpoint(step)(u)
    return sum(log)


@pytest.mark.parametrize(
    "program",
    [
        rebinding,
        in_place_with_a_trace,
        swapping,
        rebinding_and_writing,
        until_done_with_a_list,
        long_inner_loops,
        a_marked_step_that_appends,
    ],
)
def test_a_loop_past_the_budget_is_recomputed(little_memory, recomputed, program):
    (u,) = vectors(12)
    value, gradient = pg.value_and_grad(program, mode="native")(u, 57)
    assert_allclose(value, program(u, 57))
    assert_allclose(gradient, differences(program, (u, 57)), rtol=1e-5, atol=1e-7)
    assert 2000 in recomputed


def test_any_number_of_trips_gives_the_same_as_keeping_everything(monkeypatch, recomputed):
    (u,) = vectors(12)
    keeping = pg.grad(in_place_with_a_trace, mode="native")
    expected = {steps: keeping(u, steps) for steps in (300, 299, *range(40))}
    assert not recomputed
    monkeypatch.setenv("PLAINGRAD_MEMORY", "3000")
    for steps, gradient in expected.items():
        assert_allclose(pg.grad(in_place_with_a_trace, mode="native")(u, steps), gradient)
    assert recomputed


@pg.custom_jvp
def opaque_square(x):
    CALLS.append(ctypes.c_double(x))
    return x * x


CALLS = []
opaque_square.defjvp(lambda xs, ts: (xs[0] ** 2, 2 * xs[0] * ts[0]))


def test_draws_prints_and_black_boxes_are_not_repeated(little_memory, recomputed, capsys):
    def walk(u, rng):
        step = 0
        while step < 40:
            u = u + 0.1 * np.sin(u) * rng.normal(size=len(u)) + 0.01 * opaque_square(np.sin(u[0]))
            if step % 10 == 0:
                print(step)
            step += 1
        return u @ u

    (u,), ours, theirs = vectors(12), np.random.default_rng(1), np.random.default_rng(1)
    CALLS.clear()
    gradient = pg.grad(walk, mode="native")(u, ours)
    assert (capsys.readouterr().out.split(), len(CALLS)) == (["0", "10", "20", "30"], 40)
    assert_allclose(gradient, differences(walk, (u, theirs)), rtol=1e-5)
    walk(u, theirs)
    assert ours.random() == theirs.random() and recomputed


def test_other_transforms_of_a_recomputed_loop(little_memory, recomputed):
    u, v = vectors(12, 12)
    slope = differences(rebinding, (u, 20))
    assert_allclose(pg.vjp(rebinding, u, 20, mode="native")[1](2.0)[0], 2 * slope, rtol=1e-6)
    assert_allclose(pg.jacobian(rebinding, 0, "forward", mode="native")(u, 20), slope, rtol=1e-6)
    gradient = pg.grad(rebinding, mode="native")
    change = (gradient(u + 1e-6 * v, 20) - gradient(u - 1e-6 * v, 20)) / 2e-6
    assert_allclose(pg.hvp(rebinding, mode="native")(u, v, 20), change, rtol=1e-5)
    assert len(recomputed) >= 4


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_checkpoint_by_request(mode, recomputed, capsys):
    def f(x, wrap):
        state = {"u": x.copy(), "calls": 0}

        @wrap
        def stretch(scale, rng):
            print("once")
            state["calls"] += 1
            for _ in range(6):
                state["u"][1:] += 0.1 * np.sin(state["u"][:-1] * scale) * rng.random()
            return np.tanh(state["u"] * x)

        rng, total = np.random.default_rng(0), 0.0
        for k in range(5):
            found = stretch(x[k], rng)
            found[k] = 0.0
            total += found @ found
        return total * state["calls"]

    (x,) = vectors(12)
    gradient = pg.grad(f, mode=mode)(x, pg.checkpoint)
    assert capsys.readouterr().out == "once\n" * 5
    assert_allclose(gradient, differences(f, (x, pg.checkpoint)), rtol=1e-5, atol=1e-8)
    assert recomputed == [None] * (mode == "native")


def halve_and_bend(values):
    values[0] *= 0.5
    return np.sin(values)


def after_a_product_with_zero(x, m):
    total = 0.0
    for i in range(3):
        total += pg.checkpoint(halve_and_bend)(x[: i + 2] * total + 1).sum()
    return total


def of_a_swapped_buffer(x, m):
    grid, other = m * x, np.ones((3, 3)).T
    if grid.sum() < 9:
        for _ in range(5):
            grid, other = other, grid * x
        left = 6
        while left > 3 or (left and other.sum() > 9):
            left -= 1
            x = pg.checkpoint(halve_and_bend)(grid.T[0])
    return x @ other[0] + grid.sum()


@pytest.mark.parametrize("f", [after_a_product_with_zero, of_a_swapped_buffer])
def test_a_jacobian_pushes_its_columns_through_a_checkpoint(f):
    args = np.linspace(0.1, 0.9, 3), np.arange(9.0).reshape(3, 3) / 9
    found = pg.jacobian(f, 0, "forward", mode="native")(*args)
    assert_allclose(found, differences(f, args), rtol=1e-6)


def test_curvature_passes_through_a_checkpointed_rule_on_slices_of_changing_length():
    softplus = pg.custom_jvp(lambda x: np.log1p(np.exp(x)))
    softplus.defjvp(lambda at, way: (softplus(at[0]), way[0] / (1 + np.exp(-at[0]))))

    def f(x):
        total = 0.0
        for end in range(1, x.size + 1):
            total += pg.checkpoint(softplus)(x[:end]).sum()
        return total

    x = np.array([0.7, 0.3, 1.1, 0.9])
    expected = np.diag(np.arange(4, 0, -1) * np.exp(x) / (1 + np.exp(x)) ** 2)
    assert_allclose(pg.hessian(f, mode="native")(x), expected, atol=1e-14)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_history_of_1600_megabytes_fits_in_a_small_process(tmp_path):
    script = Path(tmp_path, "long.py")
    script.write_text(
        "import os, numpy as np, plaingrad as pg\n"
        "os.environ['PLAINGRAD_MEMORY'] = '40MB'\n"
        "def f(u):\n"
        "    for _ in range(4000):\n"
        "        u = u - 1e-3 * u * u\n"
        "    return u.sum()\n"
        "print(pg.grad(f, mode='native')(np.ones(50_000)).mean())\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])\n"
    )
    slope, kilobytes = subprocess.check_output([sys.executable, script], text=True).split()
    u, expected = 1.0, 1.0
    for _ in range(4000):
        u, expected = u - 1e-3 * u * u, expected * (1 - 2e-3 * u)
    assert_allclose(float(slope), expected)
    assert int(kilobytes) < 300_000


@pytest.mark.parametrize(
    ("text", "size"), [("500MB", 5 * 10**8), ("1.5 GiB", 3 * 2**29), ("4096", 4096)]
)
def test_the_budget_is_read_from_the_environment(monkeypatch, text, size):
    monkeypatch.setenv("PLAINGRAD_MEMORY", text)
    assert memory_budget() == size


def test_a_budget_that_is_no_size_is_named(monkeypatch):
    monkeypatch.setenv("PLAINGRAD_MEMORY", "plenty")
    with pytest.raises(ValueError, match="PLAINGRAD_MEMORY is 'plenty'"):
        pg.grad(np.sin)
