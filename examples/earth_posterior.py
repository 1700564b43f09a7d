"""The posterior of twenty layers of the earth, given a noisy magnetotelluric sounding.

A sounding does not tell thin layers apart, so the answer is a range of earths and not one.
"""

import time

import arviz as az
import numpy as np
from plots import figure

from plaingrad.bayes import sample

MU0 = 4e-7 * np.pi
FREQUENCIES = np.logspace(-2, 2, 40)
NOISE = 0.02  # in decades of apparent resistivity, and radians of phase
# The prior on log10 of the resistivity: near 100 ohm m, and near that of the layer above.
USUAL, SPREAD, STEP = 2.0, 1.0, 0.4


def sounding(log_rho, thickness):
    """The log of the apparent resistivity, and the phase, at each frequency."""
    rho = 10.0**log_rho
    predicted = np.empty((len(FREQUENCIES), 2))
    for k, frequency in enumerate(FREQUENCIES):
        omega = 2 * np.pi * frequency
        z = np.sqrt(1j * omega * MU0 * rho[-1])
        for layer in reversed(range(len(thickness))):
            wavenumber = np.sqrt(1j * omega * MU0 / rho[layer])
            own = wavenumber * rho[layer]
            t = np.tanh(wavenumber * thickness[layer])
            z = own * (z + own * t) / (own + z * t)
        predicted[k] = np.log10(abs(z) ** 2 / (omega * MU0)), np.angle(z)
    return predicted


def log_posterior(earth, thickness, observed):
    log_rho = earth["log_rho"]
    misfit = np.sum(((sounding(log_rho, thickness) - observed) / NOISE) ** 2)
    prior = np.sum(((log_rho - USUAL) / SPREAD) ** 2) + np.sum((np.diff(log_rho) / STEP) ** 2)
    return -0.5 * (misfit + prior)


def survey(layers):
    """Layers that thicken down to 30 km, with a conductor at 2 km and a resistor at 10 km."""
    bottoms = np.geomspace(200, 30_000, layers)
    log_depth = np.log10(bottoms)
    truth = (
        2.2
        - 1.2 * np.exp(-(((log_depth - 3.3) / 0.3) ** 2))
        + 0.6 * np.exp(-(((log_depth - 4.0) / 0.3) ** 2))
    )
    thickness = np.diff(bottoms[:-1], prepend=0)
    noise = NOISE * np.random.default_rng(0).normal(size=(len(FREQUENCIES), 2))
    return truth, thickness, sounding(truth, thickness) + noise


def main(layers=20, draws=1000, tune=1000):
    """Gives the largest R-hat, and the worst layer's error in posterior standard deviations."""
    print(f"Sampling {layers} layers, given a sounding at {len(FREQUENCIES)} frequencies")
    truth, thickness, observed = survey(layers)
    began = time.perf_counter()
    result = sample(
        log_posterior,
        {"log_rho": np.full(layers, USUAL)},
        args=(thickness, observed),
        draws=draws,
        tune=tune,
        seed=0,
        target_accept=0.95,
        adaptation="low_rank",  # neighbouring layers are strongly correlated
        dims={"log_rho": "layer"},
    )
    seconds = time.perf_counter() - began

    earths = result.posterior["log_rho"].values.reshape(-1, layers)
    r_hat, effective = az.rhat(result)["log_rho"].values, az.ess(result)["log_rho"].values
    low, high = np.quantile(earths, [0.025, 0.975], axis=0)
    error = np.max(abs(earths.mean(axis=0) - truth) / earths.std(axis=0))
    print(f"  {len(earths)} draws in {seconds:.1f} s, with compilation and tuning")
    print(
        f"  R-hat is at most {r_hat.max():.3f}, with {effective.min():.0f} effective draws or more"
    )
    print(f"  the 95% intervals hold {np.sum((low < truth) & (truth < high))} of the true layers")
    print(f"  the worst is {error:.1f} standard deviations from its posterior mean")
    draw(earths, truth, thickness, observed)
    return r_hat.max(), error


def draw(earths, truth, thickness, observed):
    edges = np.concatenate([[thickness[0] / 1.5], np.cumsum(thickness), [1.5 * thickness.sum()]])
    low, middle, high = 10 ** np.quantile(earths, [0.025, 0.5, 0.975], axis=0)
    with figure("earth_posterior", columns=2) as (profile, fit):
        steps = {"edges": edges, "orientation": "horizontal"}
        profile.stairs(high, baseline=low, fill=True, alpha=0.25, label="95%", **steps)
        profile.stairs(middle, baseline=None, color="C0", label="median", **steps)
        profile.stairs(10**truth, baseline=None, color="black", label="truth", **steps)
        profile.set(xscale="log", yscale="log", ylim=edges[[-1, 0]])
        profile.set(
            xlim=(low.min() / 2, high.max() * 4), xlabel="resistivity, ohm m", ylabel="depth, m"
        )
        profile.legend()
        for earth in earths[:: max(len(earths) // 30, 1)]:
            fit.loglog(FREQUENCIES, 10 ** sounding(earth, thickness)[:, 0], "C0", alpha=0.15)
        fit.loglog(FREQUENCIES, 10 ** observed[:, 0], "k.", label="observed")
        fit.set(xlabel="frequency, Hz", ylabel="apparent resistivity, ohm m")
        fit.legend()


if __name__ == "__main__":
    main()
