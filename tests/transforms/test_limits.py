"""Past a limit comes a refusal that names the line, or a fallback. Below it, work is linear."""

import itertools
import runpy
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import assert_agrees, differences

import plaingrad as pg
from plaingrad import limits
from plaingrad.optimize import driver
from plaingrad.transforms.dispatch.compiling import compiling

long = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/long_programs.py"))
function, load = long.function, long.load
X = np.array([0.6, 0.9, 1.3])


def doubling(depth):
    helpers = [function(f"h{k + 1}(x)", [f"return h{k}(h{k}(x))"]) for k in range(depth)]
    model = function("model(x)", [f"return h{depth}(x[0])"])
    return "".join([function("h0(x)", ["return np.sin(x)"]), *helpers, model])


def call_chain(depth):
    helpers = [function(f"h{k + 1}(x)", [f"return h{k}(x) * 1.001"]) for k in range(depth)]
    model = function("model(x)", [f"return h{depth}(x[0])"])
    return "".join([function("h0(x)", ["return np.sin(x)"]), *helpers, model])


def elif_chain(length):
    arms = [f"elif x[0] < {k / length}: y = {k} * x[1] * x[2]" for k in range(length)]
    return function("model(x)", ["if x[0] < 0: y = x[1]", *arms, "else: y = x[2]", "return y"])


def nested(heads, body):
    for head in reversed(heads):
        body = [head, *long.indented(body)]
    return body


def unlike_things(x):
    total = 0.0
    for item in [1.0, "a", None, 2] * 1000:
        if isinstance(item, float):
            total += np.sin(item * x[0] + total)
    return total


def product_of_loops(x):
    y, steps = x[0], (np.sin, np.cos, np.tanh, abs) * 3
    for f in steps:
        for g in steps:
            for h in steps:
                y = f(g(h(y))) + x[1]
    return y


def smooth(x):
    return np.exp(np.sin(x)) / (1 + x * x)


def assert_refused(model, limit, line):
    """It is refused, and `auto` is right after one warning. Both name the line and the limit."""
    with pytest.raises(pg.CannotCompileError, match=f"limit of {limit}") as refusal:
        pg.grad(model, mode="native")(X)
    assert line in str(refusal.value)
    assert refusal.value.advice
    with pytest.warns(pg.FallbackWarning, match=f"limit of {limit}") as warned:
        value, gradient = pg.value_and_grad(model)(X)
    assert len(warned) == 1
    assert line in str(warned[0].message)
    assert_allclose(value, model(X), rtol=1e-12)
    assert_allclose(gradient, differences(model, (X,)), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "line"),
    [
        (load(doubling(10)), "return h"),
        (unlike_things, "for item in"),
        (product_of_loops, "for f in steps"),
    ],
)
def test_too_many_steps_name_the_call_or_loop_that_took_them(model, line, monkeypatch):
    monkeypatch.setattr(limits, "MOST_STEPS", 5000)
    assert_refused(model, "5,000 steps", line)


@pytest.mark.slow
def test_a_billion_inlined_calls_are_refused():
    with pytest.raises(pg.CannotCompileError, match="this call, with all that it calls, takes"):
        pg.grad(load(doubling(30)), mode="native")(X)


def test_the_steps_of_all_tries_count_together(monkeypatch):
    def model(x):
        for k in range(1000):
            x = x * float(str(k)[0])  # It compiles only on a second try, unrolled.
        return x[0] * len(repr(model))

    budgets, make = [], limits.Budget
    monkeypatch.setattr(limits, "MOST_STEPS", 2000)
    monkeypatch.setattr(limits, "Budget", lambda: budgets.append(make()) or budgets[-1])
    with pytest.raises(pg.CannotCompileError):
        pg.grad(model, mode="native")(X)
    assert 2000 < sum(budget.spent for budget in budgets) < 2020


def test_a_program_that_grows_in_the_passes_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MOST_NODES", 300)
    fourth = pg.grad(pg.grad(pg.grad(pg.grad(smooth))))
    with pytest.raises(pg.CannotCompileError, match="limit of 300 operations") as refusal:
        pg.grad(fourth, mode="native")(0.0)
    assert "return np.exp(np.sin(x))" in str(refusal.value)
    with pytest.warns(pg.FallbackWarning, match="limit of 300 operations"):
        # exp(sin(x)) is 1 + x + x**2 / 2 - x**4 / 8 - x**5 / 15 + ...
        assert_allclose(pg.grad(fourth)(0.0), 120 * (1 - 1 / 15))


def test_a_program_that_grows_as_it_becomes_loops_is_refused(monkeypatch):
    def model(x):
        y = np.resize(x, 50)
        return np.sum(np.cumsum(np.sin(y)) / np.cumsum(np.exp(y)))

    monkeypatch.setattr(limits, "MOST_LOWERED_NODES", 30)
    assert_refused(model, "30 operations", "return np.sum(np.cumsum")


def test_too_long_a_chain_of_elif_is_refused():
    assert_refused(load(elif_chain(limits.DEEPEST_BLOCKS + 1)), "300 branches", "y = 299 * x[1]")


def test_too_long_a_chain_of_calls_is_refused():
    assert_refused(load(call_chain(limits.DEEPEST_CALLS + 1)), "300 calls", "return h1(x)")


def test_a_program_that_exhausts_the_stack_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "DEEPEST_STACK", 1100)
    assert_refused(load(call_chain(150)), "1,100 frames", "* 1.001")


def test_a_pass_that_exhausts_the_stack_is_refused():
    def endless(each, function):  # With `*args`, Python 3.13.0 would never stop it.
        endless(each, function)

    driver.OBSERVERS.append(endless)
    try:
        with pytest.raises(pg.CannotCompileError, match="nested too deeply"):
            pg.grad(lambda x: x * x, mode="native")(1.0)
    finally:
        driver.OBSERVERS.remove(endless)


def test_the_recursion_limit_comes_back_after_the_last_thread():
    usual, has_begun, may_end = sys.getrecursionlimit(), threading.Event(), threading.Event()

    def compile_slowly():
        with compiling():
            has_begun.set()
            may_end.wait(60)

    other = threading.Thread(target=compile_slowly)
    with compiling():
        other.start()
        has_begun.wait(60)
    meanwhile = sys.getrecursionlimit()
    may_end.set()
    other.join()
    assert (meanwhile, sys.getrecursionlimit()) == (limits.DEEPEST_STACK, usual)


LOOPS = nested([f"for i{k} in range(len(x) // 2 + (x[0] > 9)):" for k in range(12)], ["y *= x[1]"])
BRANCHES = nested([f"if x[{k % 3}] > {k / 99}:" for k in range(40)], ["y *= x[1]"])
ENDLESS = ["if x[0] > 9:", "    s = []", "    while True: s = [s]"]
FIBONACCI = function("fib(n)", ["return n if n < 2 else fib(n - 1) + fib(n - 2)"])
BELOW_THE_LIMITS = {
    "nested loops": function("model(x)", ["y = x[0]", *LOOPS, "return y"]),
    "nested branches": function("model(x)", ["y = x[0]", *BRANCHES, "return y"]),
    "elif": elif_chain(121),
    "calls": call_chain(250),
    "terms": function("model(x)", ["return " + " + ".join(["x[0] * x[1]", "x[2]"] * 600)]),
    "recursion": FIBONACCI + function("model(x)", ["return x[0] * fib(22)"]),
    "while": function("model(x)", ["k = 0", "while k < 10**5: k += 1", "return x[0] * k"]),
    "endless": function("model(x)", [*ENDLESS, "return x[0]"]),
}


@pytest.mark.parametrize("name", BELOW_THE_LIMITS)
def test_deep_and_long_programs_compile(name):
    assert_agrees(load(BELOW_THE_LIMITS[name]), X)


def test_too_many_inputs_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MOST_INPUTS", 50)
    rows = [(k / 7, k / 9) for k in range(30)]

    def model(x, rows):
        return sum((a * x - b) ** 2 for a, b in rows)

    with pytest.raises(pg.CannotCompileError, match=r"argument 1\[25\].* limit of 50 separate"):
        pg.grad(model, mode="native")(1.0, rows)
    with pytest.warns(pg.FallbackWarning, match="Pass the data as an array"):
        assert_allclose(pg.grad(model)(1.0, rows), sum(2 * a * (a - b) for a, b in rows))


def test_too_many_objects_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MOST_OBJECTS", 50)
    names = [str(k) for k in range(60)]
    assert_refused(lambda x: x[0] * len(names), "50 objects", "len(names)")


def fit(x, data):
    total = np.sum((np.array(data) - x[0]) ** 2) + np.dot(data[5:8], x) + data[-1] * x[2]
    for k, (a, b) in enumerate(zip(data[1:], data, strict=False)):
        total += np.sin(a * x[1] + b) * data[k // 2]
    return total + np.asarray(data, np.float32).sum().dtype.itemsize * x[0]


@pytest.mark.parametrize("make", [np.ndarray.tolist, list, tuple])
def test_a_long_list_of_floats_is_one_input(make):
    first, second = map(make, np.random.default_rng(0).normal(size=(2, 2 * limits.MOST_INPUTS)))
    assert_agrees(fit, (X, first), (X, second))


def test_a_long_list_that_changes_is_read_again():
    data = np.linspace(0, 1, 600).tolist()

    def model(x):
        for k in range(len(x) * 100):
            x = x + data[k] / 100
        return x[0] * np.mean(data)

    for data[7] in 0.5, 90.0, 3, 2.5:
        assert_agrees(model, X)
    data.append(40.0)
    assert_agrees(model, X)


def test_a_write_to_a_long_list_is_seen_and_reaches_the_caller():
    def bump(data, x):
        data[3] += x
        data.append(x)
        return np.sum(data), type(data[0] * 2)

    data, expected = (np.linspace(0, 1, 600).tolist() for _ in range(2))
    found, wanted = pg.jit(bump, mode="native")(data, 2.0), bump(expected, 2.0)
    assert_allclose(found[0], wanted[0])
    assert (data, found[1]) == (expected, float)


def calls_to_compile(text):
    """How many Python calls it takes, which unlike time is the same on every run."""
    gradient, calls = pg.value_and_grad(load(text), mode="native"), itertools.count()
    sys.setprofile(lambda *_: next(calls))
    try:
        gradient(np.linspace(0.5, 1.5, long.SIZE))
    finally:
        sys.setprofile(None)
    return next(calls)


@pytest.mark.parametrize(
    ("kind", "lines"),
    [("branches", 24), *[pytest.param(kind, 100, marks=pytest.mark.slow) for kind in long.KINDS]],
)
def test_work_grows_linearly_with_the_lines(kind, lines, monkeypatch):
    monkeypatch.setattr(driver, "OBSERVERS", [])
    write = long.KINDS[kind]
    calls_to_compile(write(8))  # The first also imports modules.
    small, middle, large = (calls_to_compile(write(lines * k)) for k in (1, 2, 4))
    assert large - middle < 1.3 * 2 * (middle - small)
