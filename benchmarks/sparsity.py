"""Show what a sparse Jacobian costs, in evaluations of the compiled function.

    python sparsity.py

Needs only plaingrad. Times are those of the process, and the best of several calls.
"""

from __future__ import annotations

from collections.abc import Callable
from time import process_time
from typing import Any

import numpy as np

import plaingrad as pg

SIZE = 100_000
CALLS = 50


def bratu(u: Any) -> Any:
    n = len(u)
    residual = np.zeros(n)
    for i in range(1, n - 1):
        residual[i] = u[i - 1] - 2 * u[i] + u[i + 1] + np.exp(u[i]) / n**2
    return residual


def broyden(x: Any) -> Any:
    """As little work as a banded loop can do, so its ratio is the hardest."""
    residual = np.zeros(len(x))
    for i in range(1, len(x) - 1):
        residual[i] = (3 - 2 * x[i]) * x[i] - x[i - 1] - 2 * x[i + 1] + 1
    return residual


def arrow(x: Any) -> Any:
    """A full row, a full column and the diagonal."""
    y = np.sin(x) * x[0]
    y[0] = np.sum(x**2)
    return y


def seconds(function: Callable[[Any], Any], x: Any) -> float:
    start = process_time()
    function(x)
    return process_time() - start


def main() -> None:
    x = np.random.default_rng(0).normal(size=SIZE)
    print(f"{SIZE:,} inputs  first call   Jacobian   compiled   ratio   to plain Python")
    for function in bratu, broyden, arrow:
        jacobian, compiled = pg.jacobian(function, sparse=True), pg.jit(function)
        first = seconds(jacobian, x)
        later, once = (min(seconds(f, x) for _ in range(CALLS)) for f in (jacobian, compiled))
        plain = min(seconds(function, x) for _ in range(3))
        print(
            f"{function.__name__:<14} {first:9.2f} s {later * 1e3:7.2f} ms {once * 1e3:7.3f} ms"
            f" {later / once:7.1f} {later / plain:17.3f}"
        )


if __name__ == "__main__":
    main()
