"""Show that compile time ignores the length of a loop, and that a gradient's cost is linear.

    python scaling.py

Needs only plaingrad. The ratios come from one run, so they hold on any machine that is idle.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from time import perf_counter
from types import FunctionType
from typing import Any

import numpy as np
import workloads
from registry import WORKLOADS

import plaingrad as pg

STEPS = (1_024, 1_000_000)
SCALES = (1, 10, 100)
COMPILES = 3
CALLS = 5


def prepare(function: Callable[..., Any], size: int) -> Callable[[], Any]:
    """A call of a gradient function that has compiled nothing yet."""
    # A copy of the code, since functions of the same code share what is compiled.
    twin = FunctionType(function.__code__.replace(), function.__globals__)
    workload = next(each for each in WORKLOADS if each.function is function)
    args = workload.draw(np.random.default_rng(0), size)
    gradient = pg.value_and_grad(twin, argnums=workload.wrt, mode="native")
    return lambda: gradient(*args)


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


def main() -> None:
    os.environ.setdefault("PLAINGRAD_CACHE_DIR", "")  # A first call is to be a cold one.
    prepare(workloads.projectile, STEPS[0])()  # The first compilation also starts LLVM.

    print("projectile: the first call, less the time to run")
    times = [compile_seconds(steps) for steps in STEPS]
    for steps, time in zip(STEPS, times, strict=True):
        print(f"  {steps:>9,} steps  {time * 1e3:9.1f} ms  {time / times[0]:6.2f}x")

    print("spring_chain: one gradient")
    size = next(each.size for each in WORKLOADS if each.function is workloads.spring_chain)
    times = [first_and_later(workloads.spring_chain, size * scale)[1] for scale in SCALES]
    for scale, time in zip(SCALES, times, strict=True):
        print(f"  scale {scale:<9}  {time * 1e3:9.3f} ms  {time / times[0]:6.2f}x")


if __name__ == "__main__":
    main()
