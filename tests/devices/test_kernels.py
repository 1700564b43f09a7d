"""Whole-array programs on a GPU. Unless a test expects a warning, there must be none."""

import re
import shutil
import subprocess

import numpy as np
import pytest
import simulated_cupy
from devices.on_device import as_if_large, assert_right, sent, through
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from support.agreement import differences, forget_compiled_code, vectors

import plaingrad as pg

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
INDEX = RNG.integers(0, 50, 400)


def fused(x):
    return np.mean(100 * (x[1:] - x[:-1] ** 2) ** 2 + np.tanh(x[:-1])) + np.log(
        np.exp(x - x.max()).sum()
    )


def along_each_axis(x):
    cube = x.reshape(3, 200, 5)
    return sum(np.sum(np.sin(f(cube, axis=a))) for f in (np.sum, np.max) for a in (0, 1, 2, (0, 1)))


def sliced(x):
    block = x.reshape(5, 6, 10, 10).copy()
    block[..., 1::3] *= block[::-1, :, :, :3]
    block[:, 2] = np.moveaxis(block[:, 3], 1, 2) ** 2
    return np.sum(np.cos(block[1:, ::2, None, -7:, ::-1]))


def gathered_and_scattered(x):
    table = x[:50] * 2
    table[INDEX[:60]] = x[100:160] ** 2
    np.add.at(table, INDEX, np.sin(x[:400]))
    return np.sum(table[INDEX] * x[400:800]) + table @ table


def products(x):
    a, b = x[:2400].reshape(3, 40, 20), x[2400:].reshape(20, 30)
    return np.sum(np.tanh(a @ b / 5)) + np.sum((a[0].T @ a[1]) ** 2) / 99 + np.sum(b @ b[0])


def running(x):
    return np.sum(np.sin(np.cumsum(x) / 30)) + np.sum(np.maximum.accumulate(x).astype(int))


def complex_and_spectral(x):
    z = np.fft.fft(x.view(complex)[:256])
    return np.sum(abs(np.tanh(z / 50)) ** 2)


def time_loop(x):
    past, now, future = (
        x[:900].reshape(30, 30) / 2,
        x[900:1800].reshape(30, 30) / 2,
        np.zeros((30, 30)),
    )
    total = 0.0
    for step in range(7):
        around = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2]
        future[1:-1, 1:-1] = 0.2 * np.sin(around) - past[1:-1, 1:-1]
        future[4, 5] += x[step]
        past, now, future = now, future, past
        total += np.sum(now[2] ** 2)
    return total


UNDECIDED = [fused, along_each_axis, sliced, gathered_and_scattered, products, running]
UNDECIDED += [complex_and_spectral, time_loop]


@pytest.mark.parametrize("f", UNDECIDED)
def test_value_and_gradient_agree_with_numpy(f, cupy):
    assert_right(cupy, f, *vectors(3000))


@pytest.mark.parametrize("f", UNDECIDED)
def test_without_a_branch_nothing_of_the_data_comes_to_the_host(f, log):
    (x,) = sent(vectors(3000), simulated_cupy)
    value, gradient = pg.value_and_grad(f)(x)
    assert type(value) is type(gradient) is simulated_cupy.ndarray
    # Only the record of failures, which is a few bytes.
    assert all(dtype == np.uint8 and shape[0] <= 64 for shape, dtype in log.fetched)
    assert max(log.launches) >= 64 and len(log.launches) < 120


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
def test_ptxas_assembles_every_kernel_and_no_product_is_fused_unasked(log, tmp_path):
    forget_compiled_code()
    for f in fused, gathered_and_scattered, complex_and_spectral:
        pg.grad(f)(*sent(vectors(3000), simulated_cupy))
    assert len(log.modules) == 3
    for text in log.modules:
        (tmp_path / "kernels.ptx").write_text(text)
        subprocess.run(["ptxas", "-arch=sm_90", "kernels.ptx"], cwd=tmp_path, check=True)
        # ptxas may fuse those that have no rounding mode.
        assert not re.search(r"\s(mul|add|sub)\.f(32|64)", text) and "ld.global" in text
        assert "ld.volatile.global.b8" not in text  # as where alignment is not known


def test_a_mask_brings_only_its_count_to_the_host(cupy, log):
    assert_right(cupy, lambda x: np.sum(x[x > 0.3] ** 2 * np.flatnonzero(x > 0.3)), *vectors(2000))
    assert all(shape in ((), (2000,)) or dtype == np.uint8 for shape, dtype in log.fetched)


def test_a_loop_to_a_tolerance_fetches_one_flag_a_trip(log):
    def newton(a):
        x = np.ones_like(a)
        while np.max(abs(x * x - a)) > 1e-12:
            x = (x + a / x) / 2
        return x.sum()

    a = np.linspace(0.5, 3, 500)
    gradient = pg.grad(newton)(*sent([a], simulated_cupy))
    flags = [dtype for shape, dtype in log.fetched if not shape]
    assert 5 <= len(flags) <= 9 and set(flags) == {np.dtype(bool)}
    assert_allclose(gradient.get(), 0.5 / np.sqrt(a))


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64, np.complex128])
def test_of_repeated_indices_the_last_wins(dtype, cupy):
    def assign(table, values):
        table[INDEX] = values

    ours, theirs = (np.zeros((50, 2), dtype) for _ in range(2))
    values = (np.arange(800) % 101).reshape(400, 2).astype(dtype)
    assign(theirs, values)
    through(cupy, pg.jit(assign, mode="native"))(ours, values)
    assert_array_equal(ours, theirs)


def test_zero_wins_in_a_large_product(cupy):
    def f(w, x):
        return np.sum((x @ w)[1:])

    x = np.ones((30, 40))
    x[0] = np.inf
    assert_array_equal(through(cupy, pg.grad(f))(np.ones((40, 20)), x), np.full((40, 20), 29.0))


def test_sizes_that_vary_and_sizes_of_nothing(cupy):
    def f(x):
        return np.sum(np.sum(x * x, axis=0) ** 2) + np.sum(x[:0]) + np.sum(x.T @ x)

    slope = through(cupy, pg.grad(f, mode="native"))
    for shape in (40, 3), (700, 5), (2, 90), (3000, 2), (0, 4):
        x = RNG.normal(size=shape)
        assert_allclose(slope(x), 4 * x * np.sum(x * x, 0) + 2 * x.sum(1, keepdims=True), atol=1e-9)


def test_fields_that_are_not_aligned():
    records = np.zeros(40, [("kind", "i1"), ("mass", "f8")])
    records["mass"] = np.arange(40)
    doubled = through(simulated_cupy, pg.jit(lambda r: r["mass"] * 2, mode="native"))(records)
    assert_array_equal(doubled, 2.0 * np.arange(40))


def test_a_product_of_complex_views_that_are_not_aligned_as_cupy_needs(cupy):
    def f(x):
        a, out = (x * 2)[1:-1].view(complex).reshape(20, 30), np.zeros(801)
        np.matmul(a, a.T, out=out[1:].view(complex).reshape(20, 20))
        return np.sum(np.sin(out / 50))

    assert_right(cupy, f, *vectors(1202))


def test_special_functions_that_cupy_has(cupy):
    def f(x):
        real = special.j0(x) + special.gammainc(2.0, x * x) + special.expn(2, 1 + x * x)
        return np.sum(real + abs(special.gamma(x + 2j)) + special.sici(1 + x * x)[1])

    x = np.linspace(0.1, 3, 50)
    assert_allclose(through(cupy, pg.jit(f, mode="native"))(x), f(x), rtol=1e-10)


def test_more_arguments_than_a_kernel_can_have(cupy):
    leaves = [np.float32([k, 1]) for k in range(300)]
    gradient = through(cupy, pg.grad(lambda xs: sum([x[0] * x[1] for x in xs])))(leaves)
    assert_array_equal(gradient, [x[::-1] for x in leaves])


def test_every_transform(cupy):
    def f(x):
        return np.sin(x) * x.sum()

    x, v = vectors(40, 40)
    exact = np.diag(np.cos(x)) * x.sum() + np.sin(x)[:, None]
    for direction in "forward", "reverse":
        assert_allclose(through(cupy, pg.jacobian(f, direction=direction))(x), exact)
    assert_allclose(through(cupy, lambda x, v: pg.jvp(f, (x,), (v,))[1])(x, v), exact @ v)
    assert_allclose(through(cupy, lambda x, v: pg.vjp(f, x)[1](v)[0])(x, v), v @ exact)
    assert_allclose(through(cupy, pg.hvp(lambda x: np.sum(x**3)))(x, v), 6 * x * v)
    assert_allclose(through(cupy, pg.vmap(f))(np.outer(v, x[:12])), [f(a * x[:12]) for a in v])
    assert_allclose(through(cupy, pg.jacobian(f, sparse=True))(x).toarray(), exact)
    assert pg.check_grad(lambda x: f(x).sum(), *sent([x], cupy))


def test_a_long_loop_is_checkpointed_within_the_budget(cupy, monkeypatch):
    def f(x):
        for _ in range(30):
            x = np.sin(x) + 0.01 * x.mean()
        return x.sum()

    monkeypatch.setenv("PLAINGRAD_MEMORY", "4000")
    (x,) = vectors(40)
    assert_allclose(through(cupy, pg.grad(f))(x), differences(f, [x]), atol=1e-7)


def test_a_convolutional_deep_set_trains(cupy):
    from plaingrad import nn, optim

    rng = np.random.default_rng(0)
    each = nn.Chain(nn.Conv2d(1, 3, 3, rng=rng), nn.relu, nn.MaxPool2d(2), nn.Flatten(-3))
    model = nn.DeepSet(each, nn.Dense(12, 1, rng=rng))
    sets = rng.random((8, 3, 1, 6, 6), np.float32)
    targets = sets.mean(axis=(2, 3, 4)).sum(axis=1, keepdims=True)

    def loss(model, sets, targets):
        return np.mean((model(sets) - targets) ** 2)

    def train(model, sets, targets):
        optimiser, both = optim.Adam(0.02), pg.value_and_grad(loss, mode="native")
        for _ in range(30):
            model = optimiser.step(model, both(model, sets, targets)[1])
        return model

    with as_if_large():
        trained = through(cupy, train)(model, sets, targets)
    assert loss(trained, sets, targets) < loss(model, sets, targets) / 10
    assert_allclose(trained(sets), train(model, sets, targets)(sets), rtol=1e-3)
