"""The effect of coaching in eight schools, by a hierarchical model with a bounded scale.

The model and the published means are `eight_schools_noncentered` of posteriordb
(github.com/stan-dev/posteriordb, in `reference_posteriors/summary_statistics`).
"""

from dataclasses import dataclass

import arviz as az
import numpy as np
from plots import figure
from scipy import integrate, stats

from plaingrad.bayes import sample

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
NAMES = [*(f"theta[{k}]" for k in range(8)), "mu", "tau"]
PUBLISHED = np.array([6.151, 4.940, 3.906, 4.796, 3.614, 4.051, 6.317, 4.884, 4.411, 3.602])
PUBLISHED_ERROR = np.array([0.056, 0.046, 0.054, 0.047, 0.046, 0.049, 0.050, 0.054, 0.033, 0.032])


@dataclass
class Schools:
    mu: float  # the mean effect
    tau: float  # the spread among schools
    offsets: np.ndarray  # of each school from the mean, in units of tau


def log_posterior(p, effects, errors):
    prior = stats.norm.logpdf(p.mu, 0, 5) + stats.cauchy.logpdf(p.tau, 0, 5)
    prior += stats.norm.logpdf(p.offsets).sum()
    return prior + stats.norm.logpdf(effects, p.mu + p.tau * p.offsets, errors).sum()


def exact_means():
    """Given tau all else is normal, which leaves one integral."""

    def weighted(tau):
        variances = ERRORS**2 + tau**2
        precision = 1 / 5**2 + np.sum(1 / variances)
        mu = np.sum(EFFECTS / variances) / precision
        theta = mu + (EFFECTS - mu) * tau**2 / variances
        evidence = np.exp((precision * mu**2 - np.sum(EFFECTS**2 / variances)) / 2)
        evidence /= np.sqrt(precision * np.prod(variances / ERRORS**2))
        return stats.cauchy.pdf(tau, 0, 5) * evidence * np.array([*theta, mu, tau, 1])

    integrals, _ = integrate.quad_vec(weighted, 0, np.inf)
    return integrals[:-1] / integrals[-1]


def main(draws=5000):
    """Gives the worst distance from a published or an exact mean, in Monte Carlo errors."""
    print("Sampling the eight schools")
    start, data = Schools(mu=0.0, tau=1.0, offsets=np.zeros(8)), (EFFECTS, ERRORS)
    bounds = {"tau": (0, None)}
    p = sample(log_posterior, start, data, bounds, draws, seed=0, target_accept=0.95).posterior
    theta = p["mu"] + p["tau"] * p["offsets"]
    columns = [*np.moveaxis(theta.values, -1, 0), p["mu"].values, p["tau"].values]

    means, exact = np.mean(columns, axis=(1, 2)), exact_means()
    errors = np.array([az.mcse(column) for column in columns]).ravel()
    print(f"  {'':8}  sampled    error  published    exact")
    for row in zip(NAMES, means, errors, PUBLISHED, exact, strict=True):
        print("  {:8}  {:7.2f}  {:7.2f}  {:9.2f}  {:7.2f}".format(*row))
    from_published = np.max(abs(means - PUBLISHED) / np.hypot(errors, PUBLISHED_ERROR))
    from_exact = np.max(abs(means - exact) / errors)
    print(
        f"  within {from_published:.1f} errors of the published, and {from_exact:.1f} of the exact"
    )

    with figure("eight_schools") as axes:
        low, high = np.quantile(columns, [0.1, 0.9], axis=(1, 2))
        axes.hlines(NAMES, low, high, label="80%")
        axes.plot(means, NAMES, "o", label="mean")
        axes.plot(PUBLISHED, NAMES, "k|", markersize=12, label="published")
        axes.set(xlabel="effect of coaching", xlim=(-4, 19))
        axes.invert_yaxis()
        axes.legend(loc="lower right")
    return max(from_published, from_exact)


if __name__ == "__main__":
    main()
