"""What goes to a GPU, what comes back, and the mistakes of place."""

from dataclasses import dataclass

import numpy as np
import pytest
import simulated_cupy
from devices.on_device import sent
from numpy.testing import assert_allclose, assert_array_equal
from support.agreement import vectors

import plaingrad as pg

WEIGHTS = np.arange(40.0)


@dataclass
class Model:
    scale: float
    weights: np.ndarray


def test_results_are_on_the_device_unless_python_asked_for_a_number(cupy):
    def f(model):
        return model.scale * model.weights.sum(), (np.zeros(3), float(model.weights[1]))

    (value, (zeros, number)), slopes = pg.value_and_grad(f, has_aux=True)(
        Model(2.0, cupy.asarray(WEIGHTS))
    )
    assert {type(x) for x in (value, zeros, slopes.scale, slopes.weights)} == {cupy.ndarray}
    assert (type(number), number, float(slopes.scale)) == (float, 1.0, 780.0)


def test_mixed_arguments_are_named(cupy):
    product = pg.grad(lambda x, model: x @ model.weights)
    assert_array_equal(
        product(cupy.asarray(WEIGHTS), Model(1.0, cupy.asarray(WEIGHTS))).get(), WEIGHTS
    )
    with pytest.raises(
        TypeError, match=r"argument 1\.weights is on the host, but argument 0 is on"
    ):
        product(cupy.asarray(WEIGHTS), Model(1.0, WEIGHTS))
    with pytest.raises(
        TypeError, match=r"argument 0 is on the host, but argument 1\.weights is on"
    ):
        product(WEIGHTS, Model(1.0, cupy.asarray(WEIGHTS)))
    assert_array_equal(product(WEIGHTS, Model(1.0, WEIGHTS)), WEIGHTS)


def test_a_constant_on_the_host_is_sent_along_and_never_stale(cupy):
    table = np.ones(80)[::-2]
    slope, x = pg.grad(lambda x: x @ table, mode="native"), cupy.asarray(WEIGHTS)
    slope(x)
    table[:] = WEIGHTS
    assert_array_equal(slope(x).get(), WEIGHTS)


def test_jit_writes_to_views_that_overlap_and_returns_views(cupy):
    def shift(ahead, behind):
        ahead += behind
        return behind[::2]

    ours, theirs = cupy.asarray(WEIGHTS), WEIGHTS.copy()
    view, _ = pg.jit(shift, mode="native")(ours[1:], ours[:-1]), shift(theirs[1:], theirs[:-1])
    assert_array_equal(ours.get(), theirs)
    ours[2] = -1
    assert float(view[1]) == -1


def test_jit_cannot_write_to_the_host_from_a_device(cupy):
    kept = np.zeros(40)

    def f(x):
        kept[:] = x

    with pytest.raises(pg.CannotCompileError, match="which is on the host"):
        pg.jit(f, mode="native")(cupy.asarray(WEIGHTS))


def test_running_out_of_device_memory_is_a_memory_error(cupy):
    def f(x, n):
        large = np.zeros(n)
        large[(x * 1e6).astype(int) % n] = x
        return np.sort(large)[-1]

    assert float(pg.jit(f, mode="native")(cupy.asarray(WEIGHTS), 10**3 + 3)) == 39
    with pytest.raises(MemoryError, match="on the GPU"):
        pg.jit(f, mode="native")(cupy.asarray(WEIGHTS), 10**12)
    assert float(pg.jit(f, mode="native")(cupy.asarray(WEIGHTS), 10**3 + 1)) == 39


def test_what_cannot_compile_runs_on_copies_and_comes_back(cupy):
    closed = cupy.asarray(WEIGHTS)

    def f(x):
        exec("")
        return np.sum(x * x * closed)

    with pytest.warns(pg.FallbackWarning):
        gradient = pg.grad(f)(cupy.asarray(WEIGHTS))
    assert_array_equal(gradient.get(), 2 * WEIGHTS**2)


def test_jit_keeps_the_writes_and_changes_that_come_before_an_error(cupy):
    def f(model, x):
        model.weights[0] = 7
        model.scale, model.extra = 3.0, x * 2
        if x[1] > 0:
            raise KeyError("late")

    model = Model(1.0, cupy.asarray(WEIGHTS))
    weights = model.weights
    with pytest.raises(KeyError, match="late"):
        pg.jit(f)(model, cupy.asarray(WEIGHTS))
    assert (model.weights is weights, float(weights[0]), model.scale) == (True, 7, 3)
    assert_array_equal(model.extra.get(), 2 * WEIGHTS)


def test_a_call_runs_on_the_gpu_of_its_arrays_whichever_is_current():
    def f(x):
        x[1:] *= np.sort(x)[:-1]

    with simulated_cupy.cuda.Device(1):
        ours = simulated_cupy.asarray(WEIGHTS)
    theirs = WEIGHTS.copy()
    for mode in "native", "eager":
        pg.jit(f, mode=mode)(ours), f(theirs)
        assert_array_equal(ours.get(), theirs)
    assert pg.grad(np.sum)(ours).device.id == 1


def test_a_model_on_the_device_is_saved_whole_and_loaded_there(cupy, tmp_path):
    pg.nn.save(tmp_path / "model", Model(2.0, cupy.asarray(WEIGHTS)))
    assert_array_equal(pg.nn.load(tmp_path / "model", Model(0.0, np.zeros(40))).weights, WEIGHTS)
    loaded = pg.nn.load(tmp_path / "model", Model(0.0, cupy.zeros(40)))
    assert_array_equal(loaded.weights.get(), WEIGHTS)


def test_a_fit_says_that_it_runs_on_the_host(cupy):
    with pytest.raises(TypeError, match="run on the host, and a parameter is on"):
        pg.minimize(lambda x: x @ x, cupy.asarray(WEIGHTS))


def test_prints_and_draws_happen_once(cupy, capsys):
    def f(x, rng):
        print(x[:2])
        return x @ rng.normal(size=40)

    gradient = pg.grad(f, mode="native")(cupy.asarray(WEIGHTS), np.random.default_rng(0))
    assert_array_equal(gradient.get(), *vectors(40))
    assert capsys.readouterr().out == "[0. 1.]\n"


def test_factorisations_stay_on_the_device_and_raise_as_numpy_does(cupy, log):
    slope = pg.grad(lambda a: np.sum(np.log(np.diag(np.linalg.cholesky(a @ a.T - np.eye(12))))))
    a = 3 * np.eye(12) + vectors(144)[0].reshape(12, 12) / 10
    found = slope(*sent([a], cupy))
    assert all(not shape or dtype == np.uint8 for shape, dtype in log.fetched)
    assert_allclose(found.get(), np.linalg.solve(a @ a.T - np.eye(12), a))
    with pytest.raises(np.linalg.LinAlgError, match="positive definite"):
        slope(*sent([a / 10], cupy))


def test_a_routine_that_only_the_host_has_is_named(cupy):
    from scipy.special import jv, jvp

    with pytest.warns(pg.DeviceWarning, match="copies arrays to the host.*jv"):
        gradient = pg.grad(lambda x: np.sum(jv(2.5, x + 1)))(cupy.asarray(WEIGHTS))
    assert_allclose(gradient.get(), jvp(2.5, WEIGHTS + 1))
