"""What is loaded late must stay unloaded until then, and must be found when it is wanted."""

import os
import subprocess
import sys
from dataclasses import field, replace

import pytest

from plaingrad.records import dataclass

PRELUDE = "import sys\nimport numpy as np\nbefore = set(sys.modules)\nimport plaingrad as pg\n"
UNUSED = {
    *("numpy.fft", "numpy.ma", "numpy.polynomial", "numpy.random", "pandas", "scipy"),
    *("plaingrad.eager", "plaingrad.reports.checking", "plaingrad.transforms.sparse"),
    *("plaingrad.bayes", "plaingrad.bridges", "plaingrad.nn", "plaingrad.optim"),
}
PASSES = {
    "plaingrad.codegen.routines",
    "plaingrad.optimize",
    "plaingrad.transforms.passes.pipeline",
}


def run(folder, text, *args, cache=""):
    (folder / "program.py").write_text(PRELUDE + text)
    command = [sys.executable, "-W", "error", folder / "program.py", *args]
    env = os.environ | {"PLAINGRAD_CACHE_DIR": str(cache)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_simple_gradient_loads_only_what_it_needs(tmp_path):
    text = """
print(*sys.modules.keys() - before)
assert pg.grad(lambda x: np.sum(np.exp(x)))(np.zeros(2)).tolist() == [1, 1]
print(*sys.modules.keys() - before)
"""
    (imported, cold), (_, warm) = (
        [set(line.split()) for line in run(tmp_path, text, cache=tmp_path / "cache")]
        for _ in range(2)
    )
    assert not imported & {*UNUSED, *PASSES, "llvmlite"}
    assert cold & (UNUSED | PASSES) == PASSES
    assert not warm & (UNUSED | PASSES)


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_threads_find_the_parts_of_numpy_that_their_functions_are_first_to_import(tmp_path, mode):
    text = """
from concurrent.futures import ThreadPoolExecutor

def spectrum(x):
    return np.fft.fft(x * np.ones(4))[0].real

def series(x):
    return np.polynomial.Polynomial([1.0, 0.0, 2.0])(x)

def draw(x):
    return 4 * np.random.default_rng(0).normal(x, 1.0)

def slope(f):
    return pg.grad(f, mode=sys.argv[1])(1.0)

with ThreadPoolExecutor(6) as pool:
    print(*pool.map(slope, [spectrum, series, draw] * 2))
"""
    assert run(tmp_path, text, mode) == [" ".join(["4.0"] * 6)]


def test_the_layers_are_imported_when_they_are_first_named(tmp_path):
    text = """
print(pg.grad(lambda x: pg.nn.relu(x), mode="native")(2.0), "optim" in dir(pg))
print(pg.optim.Adam.__name__, pg.bayes.sample.__name__, pg.bridges.to_torch.__name__)
print(hasattr(pg, "no_such_layer"), *{"torch", "jax", "nutpie"} & sys.modules.keys())
"""
    assert run(tmp_path, text) == ["1.0 True", "Adam sample to_torch", "False"]


def test_a_patch_is_not_taken_for_the_function_that_it_hides(tmp_path):
    text = """
from unittest import mock

def draw(x):
    return np.random.normal(x, 1.0)

def spectrum(x):
    return np.fft.fft(x * np.ones(4))[0].real

with mock.patch("numpy.random.normal", lambda loc, scale: 3 * loc):
    print(pg.grad(draw, mode="eager")(1.0))
print(pg.grad(draw, mode="native")(1.0))
with mock.patch("numpy.fft.fft", lambda a: 2 * a):
    print(pg.grad(spectrum, mode="eager")(1.0))
"""
    assert run(tmp_path, text) == ["3.0", "1.0", "2.0"]


def test_an_extension_implements_only_what_its_own_module_defines(tmp_path):
    """Anything else would not be found by a program that has not imported that module."""
    text = """
import importlib
from plaingrad.library import extensions, registry

for name in [name for name in extensions.covered() if name.startswith("numpy.")]:
    known = {*registry.FUNCTIONS, *registry.PROXIES}, {*registry.METHODS, *registry.ATTRIBUTES}
    importlib.import_module(name)
    extensions.load_extensions()
    added = {*registry.FUNCTIONS, *registry.PROXIES} - known[0]
    homes = {f"{x.__module__} {type(getattr(x, '__self__', x)).__module__}" for x in added}
    assert homes and all(name in home for home in homes), homes
    assert known[1] == {*registry.METHODS, *registry.ATTRIBUTES}
    print(name)
"""
    assert run(tmp_path, text) == ["numpy.fft", "numpy.polynomial", "numpy.random"]


def test_our_dataclasses_compare_and_show_as_the_standard_ones_do():
    @dataclass(frozen=True)
    class Point:
        x: float
        note: str = field(default="", compare=False, repr=False)

    @dataclass
    class Movable(Point):
        y: int = 0

    assert {Point(1.0, "a"), Point(1.0, "b"), Point(2.0)} == {Point(1.0), Point(2.0)}
    assert Point(1.0) != Movable(1.0) != Movable(1.0, y=1) == replace(Movable(1.0), y=1)
    assert repr(Movable(1.0)).endswith(".Movable(x=1.0, y=0)")
    with pytest.raises(TypeError, match="unhashable"):
        hash(Movable(1.0))
