"""Show that compile time ignores the length of a loop and is linear in the lines of a program.

    python scaling.py [loops] [lines]

Needs only plaingrad. The ratios come from one run, so they hold on any machine that is idle.
"""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from time import perf_counter, process_time
from types import FunctionType
from typing import Any
from unittest.mock import patch

import long_programs
import numpy as np
import workloads
from registry import WORKLOADS

import plaingrad as pg
from plaingrad.codegen.cpu import compiler
from plaingrad.transforms import gradient
from plaingrad.transforms.passes import pipeline

STEPS = (1_024, 1_000_000)
COMPILES = 3
CALLS = 5
LINES = (200, 2_000)
# The rest of the time goes to simplifying, differentiating and writing LLVM's text.
PHASES = {
    "stage": (gradient, "stage"),
    "lower": (pipeline, "to_loops"),
    "LLVM": (compiler, "compile_text"),
}


def prepare(function: Callable[..., Any], size: int) -> Callable[[], Any]:
    """A call of a gradient function that has compiled nothing yet."""
    # A copy of the code, since functions of the same code share what is compiled.
    twin = FunctionType(function.__code__.replace(), function.__globals__)
    workload = next(each for each in WORKLOADS if each.function is function)
    args = workload.draw(np.random.default_rng(0), size)
    both = pg.value_and_grad(twin, argnums=workload.wrt, mode="native")
    return lambda: both(*args)


def seconds(call: Callable[[], Any]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def first_and_later(function: Callable[..., Any], size: int) -> tuple[float, float]:
    call = prepare(function, size)
    return seconds(call), min(seconds(call) for _ in range(CALLS))


def compile_seconds(steps: int) -> float:
    timings = [first_and_later(workloads.projectile, steps) for _ in range(COMPILES)]
    return min(first - later for first, later in timings)


def seconds_by_phase(text: str) -> dict[str, float]:
    """The processor's time for the first call of a generated program's `value_and_grad`."""
    spent = dict.fromkeys(["total", *PHASES], 0.0)

    def timed(phase: str, run: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            start = process_time()
            found = run(*args, **kwargs)
            spent[phase] += process_time() - start
            return found

        return call

    model, x = long_programs.load(text), np.linspace(0.5, 1.5, long_programs.SIZE)
    gc.collect()  # or this program would pay for freeing the last
    with ExitStack() as patches:
        for phase, (module, name) in PHASES.items():
            patches.enter_context(patch.object(module, name, timed(phase, getattr(module, name))))
        value, _ = timed("total", pg.value_and_grad(model, mode="native"))(x)
    np.testing.assert_allclose(value, model(x), rtol=1e-9)
    return spent | {"rest": spent["total"] - sum(spent[phase] for phase in PHASES)}


def show_lines() -> None:
    print("generated programs: the first call, in seconds of processor time")
    print(f"  {'':18}{'lines':>6}", *[f"{x:>7}" for x in ("total", *PHASES, "rest", "growth")])
    for kind, write in long_programs.KINDS.items():
        timings = [seconds_by_phase(write(lines)) for lines in LINES]
        for lines, spent in zip(LINES, timings, strict=True):
            growth = f"{spent['total'] / timings[0]['total']:6.1f}x"
            print(f"  {kind:18}{lines:6,}", *[f"{x:7.2f}" for x in spent.values()], growth)


def show_loops() -> None:
    print("projectile: the first call, less the time to run")
    times = [compile_seconds(steps) for steps in STEPS]
    for steps, time in zip(STEPS, times, strict=True):
        print(f"  {steps:>9,} steps  {time * 1e3:9.1f} ms  {time / times[0]:6.2f}x")


def main() -> None:
    os.environ.setdefault("PLAINGRAD_CACHE_DIR", "")  # A first call is to be a cold one.
    prepare(workloads.projectile, STEPS[0])()  # The first compilation also starts LLVM.
    shows = {"loops": show_loops, "lines": show_lines}
    for name in sys.argv[1:] or shows:
        shows[name]()


if __name__ == "__main__":
    main()
