"""What plaingrad costs apart from the arithmetic: its import, a first call, and each call after.

    python benchmarks/overheads.py [--repeats 5] [--cpu-time]

Each figure is the best of the repeats. Imports and first calls are made in fresh processes, with
NumPy imported already and Python's bytecode cached.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import plaingrad as pg

CALLS = 5000
FRESH_PROGRAM = """
import sys, time
import numpy as np

def chain(x):
    energy = 0.0
    for k in range(len(x) - 1):
        energy += np.cos(x[k + 1] - x[k])
    return energy + np.sum(np.exp(-x) ** 2)

clock, x = getattr(time, sys.argv[1]), np.linspace(0.0, 1.0, 100)
start = clock()
import plaingrad as pg
imported = clock()
pg.grad(chain, mode="native")(x)
print(imported - start, clock() - imported)
"""


@dataclass
class Fields:
    a: float
    b: float
    c: float


class Named(NamedTuple):
    a: float
    b: float
    c: float


TINY: dict[str, tuple[Callable[[Any], Any], Any]] = {
    "a float": (lambda x: x * np.sin(x), 1.0),
    "an array of 3": (lambda x: np.sum(x * x), np.ones(3)),
    "a list of 3 floats": (lambda p: p[0] * p[1] + p[2], [1.0, 2.0, 3.0]),
    "a dict of 3 floats": (lambda p: p["a"] * p["b"] + p["c"], {"a": 1.0, "b": 2.0, "c": 3.0}),
    "a dataclass of 3 floats": (lambda p: p.a * p.b + p.c, Fields(1.0, 2.0, 3.0)),
    "a named tuple of 3 floats": (lambda p: p.a * p.b + p.c, Named(1.0, 2.0, 3.0)),
    "a dict of an array and a float": (
        lambda p: np.sum(p["w"] ** 2) * p["b"],
        {"w": np.ones(3), "b": 1.0},
    ),
}


def start_up(clock: str, repeats: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (program := folder / "program.py").write_text(FRESH_PROGRAM)
        settings = {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), **os.environ}
        settings.pop("PYTHONDONTWRITEBYTECODE", None)

        def run(cache: int) -> list[float]:
            env = settings | {"PLAINGRAD_CACHE_DIR": str(folder / f"cache{cache}")}
            printed = subprocess.check_output([sys.executable, program, clock], env=env)
            return list(map(float, printed.split()))

        run(-1)  # for the bytecode
        cold, warm = ([run(k) for k in range(repeats)] for _ in range(2))
    return {
        "import plaingrad": min(seconds for seconds, _ in cold + warm),
        "first call, cold disk cache": min(seconds for _, seconds in cold),
        "first call, warm disk cache": min(seconds for _, seconds in warm),
    }


def one_call(function: Callable[[Any], Any], x: Any, clock: str, repeats: int) -> float:
    gradient = pg.grad(function, mode="native")
    gradient(x)
    timer = timeit.Timer("g(x)", timer=getattr(time, clock), globals={"g": gradient, "x": x})
    return min(timer.repeat(4 * repeats, CALLS)) / CALLS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    clock = "process_time" if options.cpu_time else "perf_counter"
    for label, seconds in start_up(clock, options.repeats).items():
        print(f"{label:<44}{seconds * 1e3:7.0f} ms")
    for label, (function, x) in TINY.items():
        seconds = one_call(function, x, clock, options.repeats)
        print(f"{'gradient for ' + label:<44}{seconds * 1e6:7.2f} us")


if __name__ == "__main__":
    main()
