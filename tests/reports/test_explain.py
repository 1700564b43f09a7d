# ruff: noqa: E501
import importlib.util
import os
import re
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.special

import plaingrad as pg
from plaingrad.codegen import cpu


def text(report):
    """The number of lanes depends on the processor."""
    return re.sub(r"\d+ lanes", "N lanes", str(report).replace(f"{Path(__file__).parent}/", ""))


def line(report, start):
    (found,) = [x for x in report.lines if x.text.startswith(start)]
    return found


def numbered(f, *rows):
    first = f.__code__.co_firstlineno
    digits = len(str(first + len(rows) - 1))
    lines = [f"    {first + k:>{digits}}  {row}" for k, row in enumerate(rows)]
    head = f"  test_explain.py, in {f.__name__}"
    return "\n".join([head, *lines]).replace("\n>", f"\n{' ' * (6 + digits)}")


def wave(x):
    return np.sin(x)


def simulate(x, steps):
    for _ in range(steps):
        x = wave(x) * x
    return np.sum(x)


def test_the_text_and_the_bytes_of_a_loop_over_arrays():
    report = pg.explain(simulate, np.ones(1000), 50)
    # Each trip keeps x and its sine.
    assert report.compiled and report.kept_bytes == 2 * 50 * 1000 * 8
    assert line(report, "return np.sin").kept_bytes == line(report, "x = ").kept_bytes == 400_000
    assert all(x.compiled for x in report.lines) and report.vectorised and not report.threaded
    assert not line(report, "for").vectorised
    assert text(report).split("\n\n") == [
        "The gradient of simulate runs as machine code on one thread, and keeps 800 kB for the way back.",
        numbered(
            simulate,
            "def simulate(x, steps):",
            "    for _ in range(steps):  <- both ways not vectorised: a trip may use what another writes",
            "        x = wave(x) * x     <- both ways vectorised, N lanes\n"
            ">                            <- keeps 400 kB",
            "    return np.sum(x)        <- vectorised, N lanes",
        ),
        numbered(
            wave,
            "def wave(x):",
            "    return np.sin(x)  <- both ways vectorised, N lanes\n"
            ">                      <- keeps 400 kB",
        ),
    ]


def until(x, limit):
    k = 0
    while k * k < limit:
        x = np.exp(-x)
        k += 1
    s = 0.0
    for i in range(len(x)):
        s = 0.5 * s + x[i]
    return s


@pytest.mark.parametrize("trips", [0, 30, 1000])
def test_the_bytes_of_a_while_loop_are_measured(trips):
    report = pg.explain(until, np.ones(50), float(trips**2))
    assert line(report, "x = np.exp").kept_bytes == report.kept_bytes == 8 * 50 * trips
    assert line(report, "while").loops[0].obstacle == "its trips are not counted beforehand"
    assert [(x.way_back, x.obstacle) for x in line(report, "for").loops] == [
        (way_back, "each trip needs a result of the one before") for way_back in (False, True)
    ]


def network(w, x):
    h = np.tanh(x[x[:, 0] > 0] @ w)
    for _ in range(2):
        h = h * 2
    return np.sum(h @ w.T)


def test_an_array_whose_length_depends_on_the_data_is_measured():
    x, w = np.ones((200, 40), np.float32), np.ones((40, 30), np.float32)
    x[:50] = -1
    report = pg.explain(network, w, x)
    # The chosen rows, the layer as tanh leaves it, and the factor of the last product.
    assert report.kept_bytes == 4 * 150 * (40 + 30 + 30)
    assert line(report, "h = np.tanh").uses_blas
    assert re.search(r"for _ in range\(2\): +<- unrolled, or not needed\n", text(report))


def dot(x, y):
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


def test_the_lanes_are_those_of_the_machine_code(monkeypatch):
    kernels, emit = [], cpu.emit_kernel
    monkeypatch.setattr(cpu, "emit_kernel", lambda f: kernels.append(emit(f)) or kernels[-1])
    monkeypatch.setenv("PLAINGRAD_CACHE_DIR", "")
    compiled, x = pg.jit(dot), np.ones(1024)
    assert compiled(x, x) == 1024
    (lanes,) = set(re.findall(r"fmul[ a-z]*<(\d+) x double>", kernels[0].text))
    report = pg.explain(compiled, x, y=x)
    assert line(report, "for").lanes == line(report, "total +=").lanes == int(lanes)
    assert text(report).startswith("dot runs as machine code on one thread.\n")
    assert "keeps no memory for the way back" in text(pg.explain(dot, x, x))


def test_checkpoints_keep_less(monkeypatch):
    monkeypatch.setenv("PLAINGRAD_MEMORY", "1MB")
    report = pg.explain(simulate, np.ones(1000), 500)
    assert report.checkpointed and 16_000 < report.kept_bytes <= 10**6
    assert text(report).endswith(
        "To stay within PLAINGRAD_MEMORY, the way back runs parts of long loops again."
    )


def saved(x):
    with open(os.devnull):
        return x


def refused(x):
    return saved(x * 2).sum()


def seldom(x):
    if x[0] > 5:
        return saved(x).sum()
    return x[0] * x[1]


def test_what_is_in_the_way_is_shown_with_no_warning():
    with warnings.catch_warnings(action="error"):
        report = pg.explain(pg.grad(refused, mode="native"), np.ones(3))
    assert not report.compiled and not any(x.compiled for x in report.lines)
    assert line(report, "with").cause == report.cause == "cannot compile a call of io.open"
    assert text(report).split("\n\n")[:3] == [
        "The gradient of refused runs in Python: cannot compile a call of io.open.",
        numbered(refused, "def refused(x):", "    return saved(x * 2).sum()  <- called from here"),
        numbered(
            saved,
            "def saved(x):",
            "    with open(os.devnull):  <- not compiled",
            "        return x",
        ),
    ]
    assert report.advice in text(report).replace("\n", " ")
    with pytest.warns(pg.FallbackWarning):
        pg.grad(refused)(np.ones(3))


def test_an_arm_that_is_left_to_python():
    report = pg.explain(seldom, np.ones(3))
    assert report.compiled and not line(report, "with").compiled
    assert "<- a call that comes here runs in Python: cannot compile a call of io" in text(report)
    report = pg.explain(seldom, np.full(3, 9.0))
    assert not report.compiled and line(report, "return x[0]").compiled
    assert text(report).startswith("The gradient of seldom compiles, but this call runs in Python")


@pg.custom_vjp
def opaque(x):
    return saved(x) * 2


opaque.defvjp(lambda x: (saved(x) * 2, None), lambda _, g: (2 * g,))
TOTALS = np.zeros(20)


def busy(a, rng):
    y = np.linalg.solve(a, rng.normal(size=20))
    print(y[0])
    a *= scipy.special.struve(1, time.time())
    TOTALS[:] += y
    return a.sum()


@pytest.mark.parametrize("transform", [pg.grad, pg.jit])
def test_callbacks_are_named_and_nothing_changes(transform, capsys):
    a, rng = np.eye(20), np.random.default_rng(0)
    report = pg.explain(transform(busy), a, rng)
    assert line(report, "y = ").callbacks == ["random numbers", "solve"]
    assert line(report, "a *= ").callbacks == ["time", "struve"]
    assert "<- calls Python for print\n" in text(report)
    assert (a == np.eye(20)).all() and not TOTALS.any() and capsys.readouterr().out == ""
    assert rng.random() == np.random.default_rng(0).random()


def test_a_black_box_is_a_callback():
    report = pg.explain(lambda x: opaque(x).sum(), np.ones(3))
    assert report.compiled and line(report, "report = ").callbacks == ["the forward rule of opaque"]


class Model:
    @pg.jit
    def predict(self, x):
        return x + 1


@pytest.mark.parametrize(
    ("f", "start"),
    [
        (pg.hessian(lambda x: x @ x), "The Hessian of <lambda> runs as machine code"),
        (pg.jacobian(wave), "The Jacobian of wave runs as machine code"),
        (pg.vmap(wave), "wave, mapped over an axis, runs as machine code"),
        (Model().predict, "predict runs as machine code"),
        (pg.jit(wave, mode="eager"), 'wave runs in Python: it was made with mode="eager".'),
    ],
)
def test_a_transform_is_explained_as_it_is(f, start):
    assert text(pg.explain(f, np.ones(2))).startswith(start)


def test_a_helper_in_another_file(tmp_path):
    (path := tmp_path / "helpers.py").write_text("def square(x):\n    return (x * x).sum()\n")
    spec = importlib.util.spec_from_file_location("helpers", path)
    spec.loader.exec_module(helpers := importlib.util.module_from_spec(spec))
    found = line(pg.explain(lambda x: helpers.square(x), np.ones(100)), "return (x * x)")
    assert (found.file, found.function, found.number) == (str(path), "square", 2)
    assert found.vectorised


def test_a_function_with_no_source():
    assert text(pg.explain(eval("lambda x: x * x"), 1.0)).split("\n\n") == [
        "The gradient of <lambda> runs in Python: cannot compile <lambda>: its source is not at hand.",
        "  <string>, in <lambda>\n    1    <- not compiled",
        "Define it in a file or in a notebook cell.",
    ]


def test_the_errors_of_the_call_are_raised():
    with pytest.raises(IndexError):
        pg.explain(lambda x: x[int(x[0])], np.full(2, 7.0))
    with pytest.raises(pg.NotDifferentiableError, match="real scalar"):
        pg.explain(wave, np.ones(2))


def test_a_threaded_nest_says_so_on_each_line():
    def f(x):
        total = 0.0
        for i in pg.prange(len(x)):
            for j in range(i):
                total += np.sin(x[i] * x[j])
        return total

    report = pg.explain(f, np.ones(500))
    assert "on several threads" in text(report) and "partly" not in text(report)
    assert line(report, "total +=").threaded and line(report, "total +=").lanes > 1
    assert line(report, "for i").threaded and line(report, "for i").lanes == 1
