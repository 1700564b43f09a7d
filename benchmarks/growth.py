"""Show how the time and the memory of each gradient grow with its work.

    python growth.py [--scale 10]

Needs only plaingrad. Each size runs in a process of its own. Its memory is by how much a call
raises the peak, where the machine code comes from the disk cache, so that compiling adds little.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import timeit

import numpy as np
import workloads  # noqa: F401, since importing them is what lists them
from registry import WORKLOADS

import plaingrad as pg

# The size of these is the side of a square of work.
QUADRATIC = {"lennard_jones", "soft_dtw", "wave"}
SECONDS = 0.3


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def measure(number: int, scale: float, is_timed: bool) -> tuple[float, int]:
    workload = WORKLOADS[number]
    args = workload.draw(np.random.default_rng(0), round(workload.size * scale))
    both = pg.value_and_grad(workload.function, workload.wrt, mode="native")
    pg.grad(np.sum)(np.ones(3))  # loads LLVM
    before = peak_bytes()
    both(*args)
    grown = peak_bytes() - before
    if not is_timed:
        return 0.0, grown
    repeats = max(round(SECONDS / timeit.timeit(lambda: both(*args), number=1)), 2)
    return min(timeit.repeat(lambda: both(*args), number=1, repeat=repeats)), grown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=10)
    scale = parser.parse_args().scale
    print(f"{'workload':18}{'work':>7}{'time':>8}{'ms':>10}{'MB before':>11}{'MB after':>10}")
    context = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PLAINGRAD_CACHE_DIR"] = folder
        with context.Pool(1, maxtasksperchild=1) as pool:
            for number, workload in enumerate(WORKLOADS):
                times = [pool.apply(measure, (number, x, True))[0] for x in (1, scale)]
                sizes = [pool.apply(measure, (number, x, False))[1] / 1e6 for x in (1, scale)]
                work = scale ** (2 if workload.name in QUADRATIC else 1)
                growth = f"{work:6.0f}x{times[1] / times[0]:7.1f}x{times[1] * 1e3:10.2f}"
                print(f"{workload.name:18}{growth}{sizes[0]:11.1f}{sizes[1]:10.1f}", flush=True)


if __name__ == "__main__":
    main()
