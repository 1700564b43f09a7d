"""Differentiate a simulation whose history is far larger than the memory that it may use.

    python memory.py [--gigabytes 16] [--side 500] [--budget 300MB]

Needs only plaingrad, on Linux or macOS. The time for each step is held against that of a run that
is short enough to keep everything, and the gradient against a finite difference.
"""

from __future__ import annotations

import argparse
import os
import resource
import sys
from time import perf_counter
from typing import Any

import numpy as np

import plaingrad as pg

SHORT = 50


def waves(speed: Any, steps: int) -> Any:
    """A driven membrane, with its three fields updated in place."""
    n = len(speed)
    courant = (0.5 * speed[1:-1, 1:-1]) ** 2
    past, now, future = np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n))
    energy = 0.0
    for step in range(steps):
        inside = now[1:-1, 1:-1]
        laplacian = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * inside
        future[1:-1, 1:-1] = 2 * inside - past[1:-1, 1:-1] + courant * laplacian
        future[n // 2, n // 2] += np.sin(0.05 * step)
        past, now, future = now, future, past
        energy += np.sum(now[n // 2] ** 2)
    return energy / steps


def timed(gradient: Any, speed: Any, steps: int) -> tuple[float, Any]:
    start = perf_counter()
    found = gradient(speed, steps)
    return (perf_counter() - start) / steps, found


def main() -> None:
    os.environ.setdefault("PLAINGRAD_CACHE_DIR", "")  # A first call is to be a cold one.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=16)
    parser.add_argument("--side", type=int, default=500)
    parser.add_argument("--budget", default="300MB")
    options = parser.parse_args()
    os.environ["PLAINGRAD_MEMORY"] = options.budget
    rng = np.random.default_rng(0)
    speed, way = rng.uniform(0.9, 1.1, (2, options.side, options.side))
    steps = round(options.gigabytes * 1e9 / speed.nbytes)

    gradient = pg.grad(waves, mode="native")
    short = min(timed(gradient, speed, min(SHORT, steps))[0] for _ in range(5))
    long, found = timed(gradient, speed, steps)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"{SHORT} steps: {short * 1e3:.3f} ms each")
    print(f"{steps} steps, with compiling: {long * 1e3:.3f} ms each, {long / short:.2f}x")
    print(f"peak memory of the process: {peak / 1e6:.0f} MB")

    plain = pg.jit(waves)
    difference = (plain(speed + 1e-7 * way, steps) - plain(speed - 1e-7 * way, steps)) / 2e-7
    print(f"slope {np.vdot(found, way):.8g}, by a finite difference {difference:.8g}")


if __name__ == "__main__":
    main()
