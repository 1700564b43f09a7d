"""Time the gradient of a compute-bound `prange` on one thread, and on all.

    python threads.py

Needs only plaingrad. Each count of threads runs in a process of its own, and they take turns.
"""

from __future__ import annotations

import multiprocessing
import os
import timeit

import numpy as np

import plaingrad as pg

ROUNDS = 3


def pendulums(angles, length):
    """How far 2,000 pendulums end from where they began, after 200 steps each."""
    total = 0.0
    for i in pg.prange(len(angles)):
        angle, speed = angles[i], 0.0
        for _ in range(200):
            speed -= 0.01 * 9.81 / length * np.sin(angle)
            angle += 0.01 * speed
        total += (angle - angles[i]) ** 2
    return total


def screened_pairs(points, screening):
    energy = 0.0
    for i in pg.prange(len(points)):
        for j in range(i):
            distance = np.linalg.norm(points[i] - points[j])
            energy += np.exp(-screening * distance) / distance
    return energy


SHAPES = {pendulums: (2000,), screened_pairs: (1500, 3)}


def seconds(function, threads: str) -> tuple[float, bytes]:
    os.environ["PLAINGRAD_NUM_THREADS"] = threads
    gradient = pg.grad(function, mode="native")
    x = np.random.default_rng(0).normal(size=SHAPES[function])
    bits = gradient(x, 1.5).tobytes()
    return min(timeit.repeat(lambda: gradient(x, 1.5), number=1, repeat=100)), bits


def main() -> None:
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        for function in SHAPES:
            runs = [pool.apply(seconds, (function, x)) for _ in range(ROUNDS) for x in ("1", "")]
            assert len({bits for _, bits in runs}) == 1, "the gradients differ"
            one, every = (min(time for time, _ in runs[k::2]) for k in (0, 1))
            times = f"{one * 1e3:6.2f} ms on one thread, {every * 1e3:6.2f} ms on all"
            print(f"{function.__name__:15}{times}: {one / every:.2f}x")


if __name__ == "__main__":
    main()
