"""Whatever changes between two calls, the second gives what Python gives."""

import builtins
import datetime
import dis
import functools
import importlib
import math
import os
import random
import sys
import time
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import forget_compiled_code

import plaingrad as pg


class Rates(type):
    rate = 2.0


class Base(metaclass=Rates):
    factor = 2.0


class Model(Base):
    pass


def helper(x, a=2.0, *, b=2.0):
    return x * a * b


def closure(factor):
    return lambda x: x * factor


def imports(x):
    from some_settings import factor

    return x * factor


def module_with(factor):
    module = types.ModuleType("some_settings")
    module.factor = factor
    return module


MODEL, SCALED, SETTINGS, PARTIAL = (
    Model(),
    closure(2.0),
    module_with(2.0),
    functools.partial(helper),
)
ARRAY, SIZES, ITEMS, TABLE = np.ones(3), np.array([2]), [1.0, [2.0]], {"a": 2.0}


def attribute(owner, name, value):
    return lambda patch: patch.setattr(owner, name, value, raising=False)


def item(owner, key, value):
    return lambda patch: patch.setitem(owner, key, value)


def in_place(owner, key):
    def change(patch):
        owner[key] += 1

    return change


CHANGES = {
    "class attribute": (lambda x: x * MODEL.factor, attribute(Base, "factor", 3.0)),
    "hidden by a subclass": (lambda x: x * MODEL.factor, attribute(Model, "factor", 3.0)),
    "hidden by the object": (lambda x: x * MODEL.factor, item(vars(MODEL), "factor", 3.0)),
    "new attribute": (lambda x: x * hasattr(MODEL, "extra"), attribute(Base, "extra", 3.0)),
    "metaclass": (lambda x: x * Model.rate, attribute(Rates, "rate", 3.0)),
    "default": (helper, attribute(helper, "__defaults__", (3.0,))),
    "keyword default": (helper, item(helper.__kwdefaults__, "b", 3.0)),
    "partial": (PARTIAL, item(PARTIAL.keywords, "a", 3.0)),
    "code": (helper, attribute(helper, "__code__", (lambda x, a=0, *, b=0: x).__code__)),
    "name": (lambda x: x * len(helper.__name__), attribute(helper, "__name__", "aid")),
    "cell": (SCALED, attribute(SCALED.__closure__[0], "cell_contents", 3.0)),
    "array": (lambda x: x * ARRAY.sum(), in_place(ARRAY, 1)),
    "size in an array": (lambda x: x * np.ones(SIZES[0]).sum(), in_place(SIZES, 0)),
    "inner list": (lambda x: x * ITEMS[1][0], in_place(ITEMS[1], 0)),
    "dict": (lambda x: x * TABLE["a"], item(TABLE, "a", 3.0)),
    "new key": (lambda x: x * TABLE.get("b", 2.0), item(TABLE, "b", 3.0)),
    "module": (lambda x: x * SETTINGS.factor, attribute(SETTINGS, "factor", 3.0)),
    "vars": (lambda x: x * vars(SETTINGS)["factor"], attribute(SETTINGS, "factor", 3.0)),
    "import": (imports, item(sys.modules, "some_settings", module_with(3.0))),
    "patched library": (lambda x: math.sinh(x), attribute(math, "sinh", math.cosh)),
    "built-in": (lambda x: x * some_factor, attribute(builtins, "some_factor", 3.0)),  # noqa: F821
    "getenv": (lambda x: x * int(os.getenv("SOME_N", "2")), item(os.environ, "SOME_N", "3")),
    "environ": (lambda x: x * int(os.environ.get("SOME_N", 2)), item(os.environ, "SOME_N", "3")),
}
LEFT_TO_PYTHON = {
    "vars of a class": (lambda x: x * vars(Base)["factor"], attribute(Base, "factor", 3.0)),
    "in environ": (lambda x: x * ("SOME_N" in os.environ), item(os.environ, "SOME_N", "3")),
    "mocked clock": (lambda x: x * (time.time() > 9), attribute(time, "time", lambda: 5.0)),
}


@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
@pytest.mark.parametrize("name", CHANGES | LEFT_TO_PYTHON)
def test_a_change_is_seen_by_the_next_call(name, monkeypatch):
    f, change = (CHANGES | LEFT_TO_PYTHON)[name]
    monkeypatch.setitem(sys.modules, "some_settings", SETTINGS)
    monkeypatch.setattr(builtins, "some_factor", 2.0, raising=False)
    g = pg.value_and_grad(f, mode="native" if name in CHANGES else "auto")
    before = f(1.5)
    assert_allclose(g(1.5)[0], before)
    with monkeypatch.context() as patch:
        change(patch)
        after, found = f(1.5), g(1.5)[0]
    assert after != before
    assert_allclose(found, after)


@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * np.random.rand(),
        lambda x: x * random.random(),
        lambda x: x * np.random.default_rng().random(),
        lambda x: x * time.time(),
        lambda x: x * time.perf_counter_ns(),
        lambda x: x * datetime.datetime.now().timestamp(),
    ],
)
def test_draws_and_clocks_are_never_frozen_in(f):
    gradient, seen = pg.grad(f), set()
    for _ in range(3):
        seen.add(float(gradient(1.0)))
        time.sleep(0.02)
    assert len(seen) == 3


@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
def test_an_edit_counts_once_the_module_is_reloaded_whatever_the_cache_holds(tmp_path, monkeypatch):
    def save(factor):
        # Neither the size nor the time of the file shows the edit.
        file.write_text(f"def f(x):\n    return {factor} * x * x\n")
        os.utime(file, (1e9, 1e9))

    file = tmp_path / "edited_model.py"
    monkeypatch.setenv("PLAINGRAD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    save(2)
    module = importlib.import_module("edited_model")
    try:
        for old, new in (2, 3), (3, 2), (2, 3):
            assert pg.grad(module.f, mode="native")(1.0) == 2 * old
            save(new)
            assert pg.grad(module.f)(1.0) == 2 * old
            forget_compiled_code()
            assert pg.grad(module.f)(1.0) == 2 * old
            importlib.reload(module)
    finally:
        del sys.modules["edited_model"]


def test_lambdas_that_return_constants_are_told_apart():
    one, two = lambda x: 1.0, lambda x: 2.0
    assert pg.jit(lambda x: one(x) + 10 * two(x), mode="native")(0.0) == 21.0


def test_bytecode_from_another_release_of_this_python_is_not_an_edit():
    def f(x):
        return sum(k * x for k in iter([1, 2]) if k > 1)

    steps = bytearray(f.__code__.co_code)
    for step in dis.get_instructions(f):
        if step.opname == "GET_ITER":
            steps[step.offset] = dis.opmap["NOP"]
    f.__code__ = f.__code__.replace(co_code=bytes(steps))
    assert pg.grad(f, mode="native")(1.0) == 2
