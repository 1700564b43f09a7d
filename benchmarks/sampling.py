"""Effective samples per second on the posterior of examples/earth_posterior.py, beside NumPyro.

    python sampling.py [--draws 1000] [--seeds 3] [--diagonal]

Both run four chains in parallel in float64, from like starts, with as many draws of warm-up as are
kept and the same target of acceptance. Each learns the correlations in its best way: nutpie with
a low-rank mass matrix, and NumPyro with a dense one. `--diagonal` gives both their default instead.
NumPyro has the tuned JAX port, and its kernel runs in one compiled loop, with nothing around it.

The count is the least bulk ESS of any layer. Imports are not timed, and the disk cache is off.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import sys
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import arviz as az
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from earth_posterior import FREQUENCIES, NOISE, SPREAD, STEP, USUAL, log_posterior, survey

LAYERS, CHAINS, TARGET_ACCEPT = 20, 4, 0.95
TRUTH, THICKNESS, OBSERVED = survey(LAYERS)


class Run(NamedTuple):
    earths: Any  # by chain, draw and layer
    gradients: int
    divergences: int
    compiling: float  # seconds, as are the next two
    tuning: float
    drawing: float


def timed(function: Any, *args: Any, **kwargs: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - began


def plaingrad_runs(draws: int, seeds: int, is_diagonal: bool) -> list[Run]:
    os.environ["PLAINGRAD_CACHE_DIR"] = ""
    import nutpie  # noqa: F401

    from plaingrad.bayes import DivergenceWarning, sample

    def run(draws: int, seed: int) -> Any:
        return sample(
            log_posterior,
            {"log_rho": np.full(LAYERS, USUAL)},
            (THICKNESS, OBSERVED),
            draws=draws,
            chains=CHAINS,
            seed=seed,
            tune=draws,
            target_accept=TARGET_ACCEPT,
            adaptation="diag" if is_diagonal else "low_rank",
            progress_bar=False,
            save_warmup=True,
            mode="native",
        )

    warnings.simplefilter("ignore", DivergenceWarning)
    runs, (_, compiling) = [], timed(run, 1, 0)
    for seed in range(seeds):
        result, seconds = timed(run, draws, seed)
        steps = result.sample_stats["n_steps"].values.sum()
        # Shared out by gradients, which charges the draws with some of the work of adaptation.
        drawing = seconds * steps / (steps + result.warmup_sample_stats["n_steps"].values.sum())
        counts = steps, result.sample_stats["diverging"].values.sum()
        earths = result.posterior["log_rho"].values
        runs.append(Run(earths, *counts, compiling, seconds - drawing, drawing))
    return runs


def numpyro_runs(draws: int, seeds: int, is_diagonal: bool) -> list[Run]:
    # A device for each chain, and the option that `Port.compile` would pass.
    flags = f"--xla_force_host_platform_device_count={CHAINS}"
    os.environ["XLA_FLAGS"] = f"{flags} --xla_cpu_experimental_ynn_fusion_type="
    from jax_ports import magnetotelluric
    from jax_setup import jax, jnp, lax
    from numpyro.infer.hmc import hmc

    jax.config.update("jax_cpu_enable_async_dispatch", True)

    def potential(log_rho: Any) -> Any:
        roughness = jnp.sum(jnp.diff(log_rho) ** 2)
        # The port has noise of 1, and a roughness term of its own.
        misfit = (
            -2 * magnetotelluric.function(log_rho, THICKNESS, FREQUENCIES, OBSERVED) - roughness
        )
        prior = jnp.sum(((log_rho - USUAL) / SPREAD) ** 2) + roughness / STEP**2
        return 0.5 * (misfit / NOISE**2 + prior)

    initial_state, next_state = hmc(potential, algo="NUTS")

    def begin(key: Any) -> Any:
        jitter, rest = jax.random.split(key)
        start = USUAL + jax.random.uniform(jitter, (LAYERS,), minval=-1)
        settings = {"dense_mass": not is_diagonal, "target_accept_prob": TARGET_ACCEPT}
        return initial_state(start, draws, trajectory_length=None, rng_key=rest, **settings)

    def step(state: Any, _: None) -> Any:
        state = next_state(state)
        return state, (state.z, state.num_steps, state.diverging)

    def keys(seed: int) -> Any:
        return jax.random.split(jax.random.PRNGKey(seed), CHAINS)

    began, start_chains = time.perf_counter(), jax.pmap(begin)
    loop = jax.pmap(lambda state: lax.scan(step, state, length=draws))
    advance = loop.lower(start_chains(keys(0))).compile()
    runs, compiling = [], time.perf_counter() - began
    for seed in range(seeds):
        state = start_chains(keys(seed))
        (state, _), tuning = timed(lambda x: jax.block_until_ready(advance(x)), state)
        (_, kept), drawing = timed(lambda x: jax.block_until_ready(advance(x)), state)
        earths, steps, diverging = map(np.asarray, kept)
        runs.append(Run(earths, steps.sum(), diverging.sum(), compiling, tuning, drawing))
    ours = log_posterior({"log_rho": TRUTH}, THICKNESS, OBSERVED)
    assert np.isclose(-jax.jit(potential)(TRUTH), ours, rtol=1e-10), "the posteriors differ"
    return runs


def figures(runs: list[Run]) -> dict[str, float]:
    layers = [np.moveaxis(run.earths, -1, 0) for run in runs]
    effective = np.mean([min(map(az.ess, each)) for each in layers])
    gradients, divergences, compiling, tuning, drawing = np.mean([run[1:] for run in runs], axis=0)
    return {
        "largest R-hat": max(az.rhat(layer) for each in layers for layer in each),
        "divergences": divergences,
        "effective samples": effective,
        "gradients for each": gradients / effective,
        "microseconds for a gradient": drawing / gradients * 1e6,
        "seconds to compile": compiling,
        "seconds of warm-up": tuning,
        "seconds of draws": drawing,
        "per second, in all": effective / (compiling + tuning + drawing),
        "per second, without compiling": effective / (tuning + drawing),
        "per second, of draws alone": effective / drawing,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--draws", type=int, default=1000, help="of each chain")
    parser.add_argument("--seeds", type=int, default=3, help="runs to average")
    parser.add_argument("--diagonal", action="store_true", help="diagonal mass matrices")
    asked = parser.parse_args()
    settings = asked.draws, asked.seeds, asked.diagonal
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        ours, theirs = (figures(pool.apply(x, settings)) for x in (plaingrad_runs, numpyro_runs))
    print(f"{'':30}{'plaingrad':>11}{'NumPyro':>11}")
    for name in ours:
        ratio = f"{ours[name] / theirs[name]:9.2f}x" if name.startswith("per second") else ""
        print(f"{name:30}{ours[name]:11.4g}{theirs[name]:11.4g}{ratio}")


if __name__ == "__main__":
    main()
