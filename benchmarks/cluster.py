"""Time the gradient of a loss over Dask's blocks on one worker, and on two.

    python cluster.py

Needs plaingrad[dask], and two idle cores. Each worker has one thread, and the two clusters take
turns. The loss is that of a regression on a sum of sines, so it is bound by arithmetic.
"""

from __future__ import annotations

import os
import time
from contextlib import ExitStack

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from plaingrad.bridges import over_partitions

ROWS, BLOCKS, COLUMNS, WAVES, ROUNDS = 2_000_000, 16, 8, 200, 5


def squared_error(frequencies, x, y):
    total = 0.0
    for row, target in zip(x, y, strict=True):
        total += (np.sum(np.sin(frequencies @ row)) - target) ** 2
    return total


def started(workers: int, stack: ExitStack) -> Client:
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    return stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))


def main() -> None:
    os.environ["PLAINGRAD_NUM_THREADS"] = "1"  # which the workers inherit
    x = da.random.default_rng(0).normal(size=(ROWS, COLUMNS), chunks=(ROWS // BLOCKS, -1))
    frequencies = np.random.default_rng(1).normal(size=(WAVES, COLUMNS))
    times, bits = {1: [], 2: []}, set()
    with ExitStack() as stack:
        clients = {count: started(count, stack) for count in times}
        totals = {k: over_partitions(squared_error, x, x.sum(axis=1), mode="native") for k in times}
        for _ in range(1 + ROUNDS):  # the first makes the data, and compiles
            for count, client in clients.items():
                with dask.config.set(scheduler=client):
                    start = time.perf_counter()
                    bits.add(totals[count](frequencies)[1].tobytes())
                    times[count].append(time.perf_counter() - start)
    assert len(bits) == 1, "the gradients differ"
    one, two = (min(each[1:]) for each in times.values())
    print(f"{one:.2f} s on one worker, {two:.2f} s on two: {one / two:.2f}x (target 1.6x)")


if __name__ == "__main__":
    main()
