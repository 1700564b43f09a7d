"""Time the derivatives other than the gradient, as ratios from one run.

    python derivatives.py [hvp] [jacobian] [--only NAME]

hvp:      a Hessian-vector product against a gradient, on each workload.
jacobian: the Jacobian of lotka_volterra's path against `jax.jacfwd` of the tuned port. Needs jax.
"""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import workloads
from registry import WORKLOADS, Workload

import plaingrad as pg

TURNS, TURN_SECONDS = 7, 0.05


def best_times(*calls: Callable[[], Any]) -> list[float]:
    """The calls take turns, so that a busy spell slows them alike."""
    best = [np.inf] * len(calls)
    for _ in range(TURNS):
        for k, call in enumerate(calls):
            end = perf_counter() + TURN_SECONDS
            while (start := perf_counter()) < end or best[k] == np.inf:
                call()
                best[k] = min(best[k], perf_counter() - start)
    return best


def hvp_over_gradient(workload: Workload) -> float:
    args = workload.draw(np.random.default_rng(0), workload.size)
    others = workload.draw(np.random.default_rng(1), workload.size)
    x, v = (tuple(drawn[k] for k in workload.wrt) for drawn in (args, others))

    def f(x: tuple[Any, ...], args: tuple[Any, ...]) -> Any:
        chosen = dict(zip(positions, x, strict=True))
        return function(*[chosen.get(k, arg) for k, arg in enumerate(args)])

    function, positions = workload.function, workload.wrt
    gradient, product = pg.grad(function, positions, mode="native"), pg.hvp(f, mode="native")
    gradient(*args), product(x, v, args)
    once, twice = best_times(lambda: gradient(*args), lambda: product(x, v, args))
    print(f"  {workload.name:18} {once * 1e3:9.3f} ms {twice * 1e3:9.3f} ms {twice / once:6.2f}x")
    return twice / once


def path(rates: Any, start: Any, steps: int) -> Any:
    """What `lotka_volterra` holds against its observations."""
    dt, growth = 10.0 / steps, workloads.growth
    path = np.empty((steps, 2))
    state = start
    for step in range(steps):
        k1 = growth(state, rates)
        k2 = growth(state + dt / 2 * k1, rates)
        k3 = growth(state + dt / 2 * k2, rates)
        k4 = growth(state + dt * k3, rates)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path[step] = state
    return path


def race_jacobians() -> None:
    import jax_ports
    from jax_setup import jax

    workload = next(each for each in WORKLOADS if each.function is workloads.lotka_volterra)
    rates, start, observed = workload.draw(np.random.default_rng(0), workload.size)
    ours = pg.jacobian(path, (0, 1), mode="native")
    theirs = jax_ports.lotka_volterra.compile(
        jax.jacfwd(jax_ports.lotka_volterra_path, (0, 1)), static=[2]
    )
    calls = (
        lambda: ours(rates, start, len(observed)),
        lambda: jax.block_until_ready(theirs(*placed, len(observed))),
    )
    placed = jax.device_put((rates, start))
    for mine, other in zip(*[call() for call in calls], strict=True):
        np.testing.assert_allclose(mine, other, rtol=1e-8, atol=1e-10)
    mine, other = best_times(*calls)
    print(f"  ours {mine * 1e6:.1f} us, jax.jacfwd {other * 1e6:.1f} us: {other / mine:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["hvp", "jacobian"])
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    if "hvp" in options.parts:
        print("a gradient, and a Hessian-vector product")
        ratios = [hvp_over_gradient(each) for each in WORKLOADS if options.only in each.name]
        print(
            f"  geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {max(ratios):.2f}x"
        )
    if "jacobian" in options.parts:
        print("the Jacobian of lotka_volterra's path")
        race_jacobians()


if __name__ == "__main__":
    main()
