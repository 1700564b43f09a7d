"""Expected values come from the closed form of a regression, on all the data at once."""

import linecache
import logging
import os
import signal
import traceback
import warnings

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin, get_task_stream
from numpy.testing import assert_allclose

import plaingrad as pg
from plaingrad.bridges import over_partitions

# As in a notebook: the workers have neither its module nor its source.
CELL = """
from dataclasses import dataclass
from typing import NamedTuple
import numpy as np
import plaingrad as pg

SCALE, SHIFT = 1.0, 0.0

class BadRow(Exception):
    pass

@dataclass
class Line:
    slopes: np.ndarray
    offset: float
    power: int = 2

    def __call__(self, x):
        return x @ self.slopes + self.offset + SHIFT

class Misfit(NamedTuple):
    total: float

@pg.custom_jvp
def square(r):
    return r * r

square.defjvp(lambda r, dr: (square(r[0]), 2 * r[0] * dr[0]))

def loss(line, x, y):
    y -= Line(line.slopes, line.offset)(x)
    return SCALE * Misfit(np.sum(square(y))).total

def picky(w, x):
    if len(x) < 100:
        raise BadRow("too short")
    return w * x.sum()

def slow(w, x):
    exec("")
    return w * x.sum()

def versions():
    import gc
    from plaingrad.transforms.dispatch.versions import Versions
    return sum(x._count for x in gc.get_objects() if type(x) is Versions)
"""
X = np.random.default_rng(0).normal(size=(1000, 3))
Y = X @ [1.0, -2.0, 3.0] + 0.5
ROWS = (300, 41, 200, 59, 100, 100, 70, 30, 60, 40)


@pytest.fixture(scope="module")
def cell():
    linecache.cache["<cell>"] = len(CELL), None, CELL.splitlines(keepends=True), "<cell>"
    names = {"__name__": "__main__"}
    exec(compile(CELL, "<cell>", "exec"), names)
    return names


def local_cluster(**options):
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # where it serves its health
        silence_logs=logging.CRITICAL,
        **options,
    )


@pytest.fixture(scope="module")
def idle_client():
    with local_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(idle_client):
    with dask.config.set(scheduler=idle_client):
        yield idle_client


def data(rows=ROWS, columns=-1):
    return da.from_array(X, (rows, columns)), da.from_array(Y, (rows,))


def assert_is_regression(found, line, x=X, y=Y, scale=1.0):
    (value, gradient), residuals = found, x @ line.slopes + line.offset - y
    assert (type(gradient), gradient.power) == (type(line), None)
    assert_allclose(value, scale * residuals @ residuals, rtol=1e-11)
    assert_allclose(gradient.slopes, 2 * scale * residuals @ x, rtol=1e-11)
    assert_allclose(gradient.offset, 2 * scale * residuals.sum(), rtol=1e-11)


def bits(found):
    return np.r_[found[0], found[1].slopes, found[1].offset].tobytes()


def test_workers_compile_once_keep_the_data_and_give_the_same_bits(cell, client):
    total, before = over_partitions(cell["loss"], *data()), client.run(cell["versions"])
    for k in range(3):
        line = cell["Line"](np.arange(3.0) + k, 0.1 * k)
        with get_task_stream(client) as stream:
            assert_is_regression(found := total(line), line)
    ran = {dask.utils.key_split(x["key"]) for x in stream.data}
    assert ran == {"loss", "parameters", "gradient", "sum", "total"}
    after = client.run(cell["versions"])
    assert max(after[worker] - before[worker] for worker in after) == 1
    for scheduler in "sync", "threads":
        with dask.config.set(scheduler=scheduler):
            assert bits(total(line)) == bits(found)


def test_a_global_may_change_and_the_data_may_be_held_already(cell, client, monkeypatch):
    (x, y), line = data(), cell["Line"](np.ones(3), 0.0)
    total = over_partitions(cell["loss"], client.persist(x), y, persist=False)
    assert_is_regression(total(line), line)
    with monkeypatch.context() as patch:
        patch.setitem(cell, "SCALE", 3.0)
        patch.setitem(cell, "SHIFT", 1.0)
        assert_is_regression(total(line), line, y=Y - 1, scale=3.0)
    assert_is_regression(total(line), line)


def test_minimize_drives_it(cell, client):
    fit = pg.minimize(over_partitions(cell["loss"], *data(500)), cell["Line"](np.zeros(3), 0.0))
    assert_allclose([*fit.x.slopes, fit.x.offset], [1, -2, 3, 0.5], atol=1e-5)


def test_the_users_error_reaches_the_client_with_its_line(cell, client):
    with pytest.raises(cell["BadRow"], match="too short") as caught:
        over_partitions(cell["picky"], data(950)[0])(1.0)
    assert "too short" in traceback.extract_tb(caught.tb)[-1].line
    with pytest.raises(pg.NotDifferentiableError, match=r"3\.0"):
        over_partitions(cell["picky"], data(500)[0])(1)


def test_so_does_one_warning_of_a_fallback(cell, client):
    total = over_partitions(cell["slow"], data()[0])
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            assert_allclose(total(2.0), (2 * X.sum(), X.sum()))
    (warning,) = [x for x in caught if x.category is pg.FallbackWarning]
    assert 'exec("")' in str(warning.message)
    assert warning.filename == __file__
    with pytest.raises(pg.CannotCompileError, match="exec"):
        over_partitions(cell["slow"], data()[0], mode="native")(2.0)


def test_any_chunks_whose_rows_line_up_will_do(cell):
    line, (x, y) = cell["Line"](np.ones(3), 0.0), data()
    assert_is_regression(over_partitions(cell["loss"], *data(400, 2))(line), line)
    found = over_partitions(cell["loss"], x[y > 0], y[y > 0])(line)
    assert_is_regression(found, line, X[Y > 0], Y[Y > 0])
    with pytest.raises(ValueError, match="do not line up"):
        over_partitions(cell["loss"], x[y > 0], y[y > 1])(line)


@pytest.mark.parametrize(
    ("arrays", "kind", "message"),
    [
        ((data(400)[0], data(300)[1]), ValueError, r"line up.*\[400, 400, 200\].*rechunk"),
        ((data()[0], data()[1][1:]), ValueError, r"1000 rows.*999"),
        ((data()[0], Y), TypeError, r"data\[1\] must be a Dask array"),
        ((data()[0].sum(),), ValueError, "no axis"),
        ((), TypeError, "needs a Dask array"),
    ],
)
def test_unfit_data_is_refused_at_once(arrays, kind, message):
    with pytest.raises(kind, match=message):
        over_partitions(np.sum, *arrays)


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize("mode", ["auto", "eager"])
def test_its_value_can_be_differentiated_and_nothing_else(mode):
    x, w = data(500)[0], np.ones(3)
    total = over_partitions(lambda w, x: np.sum((x @ w) ** 2), x)
    penalised = pg.grad(lambda w: total(2 * w)[0] / 4 + w @ w, mode=mode)
    assert_allclose(penalised(w), 2 * X.T @ X @ w + 2 * w)
    for f in lambda w: total(w)[1].sum(), lambda w: penalised(w).sum():
        with pytest.raises(pg.NotDifferentiableError):
            pg.grad(f, mode=mode)(w)
    with pytest.raises(pg.NotDifferentiableError, match="not a parameter"):
        pg.grad(lambda c: over_partitions(lambda w, x: c * w * x.sum(), x)(1.0)[0], mode=mode)(2.0)


@pytest.mark.slow
def test_data_larger_than_a_workers_memory_and_a_worker_killed_midway(cell, tmp_path):
    limit, shape, marker = 400_000_000, (1_600_000, 40), tmp_path / "killed"
    rng, line = da.random.default_rng(0), cell["Line"](np.linspace(-1, 1, 40), 0.5)
    x = rng.standard_normal(shape, chunks=(30_000, -1))
    y = x.sum(axis=1)
    assert x.nbytes > limit
    whole = dask.compute(x, y, scheduler="sync")

    class Fatal(WorkerPlugin):
        """Ends one worker's own process when it starts on its fifth block."""

        count = 0

        def transition(self, key, start, finish, **_):
            self.count += finish == "executing" and key[0].startswith("gradient")
            if self.count == 5 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    options = {"memory_limit": limit, "local_directory": tmp_path}
    with local_cluster(**options) as cluster, Client(cluster) as client:
        total = over_partitions(cell["loss"], x, y)
        assert_is_regression(found := total(line), line, *whole)
        assert any(client.run(lambda dask_worker: len(dask_worker.data.slow)).values())
        client.register_plugin(Fatal())
        assert bits(total(line)) == bits(found)
        assert marker.exists()
        client.restart()
        assert bits(total(line)) == bits(found)
