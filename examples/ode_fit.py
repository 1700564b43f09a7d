"""Find the rates of a predator and its prey from noisy counts.

The model calls SciPy's `solve_ivp` as it would with no derivative in mind.
"""

from dataclasses import dataclass, fields

import numpy as np
from plots import figure
from scipy.integrate import solve_ivp

import plaingrad as pg

YEARS, NOISE = 20.0, 0.1


@dataclass
class Ecology:
    birth: float
    predation: float
    death: float
    feeding: float
    first_hares: float
    first_lynxes: float


TRUTH = Ecology(0.55, 0.028, 0.8, 0.024, 34.0, 5.9)
GUESS = Ecology(0.7, 0.04, 0.7, 0.03, 25.0, 10.0)


def populations(ecology, times):
    def change(_, counts):
        hares, lynxes = counts
        return [
            hares * (ecology.birth - ecology.predation * lynxes),
            lynxes * (ecology.feeding * hares - ecology.death),
        ]

    first = [ecology.first_hares, ecology.first_lynxes]
    return solve_ivp(change, (0, YEARS), first, t_eval=times, rtol=1e-8).y


def misfit(ecology, times, counts):
    return np.log(populations(ecology, times) / counts) / NOISE


def main(samples=41):
    print(f"Fitting predator and prey to {samples} noisy counts of each, through solve_ivp")
    times = np.linspace(0, YEARS, samples)
    noise = np.random.default_rng(0).normal(0, NOISE, (2, samples))
    counts = populations(TRUTH, times) * np.exp(noise)

    fit = pg.least_squares(misfit, GUESS, (times, counts), bounds=(0, None), mode="native")

    print(f"  {fit.nfev} evaluations and {fit.njev} Jacobians")
    errors, misses = np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac))), []
    for field, error in zip(fields(Ecology), errors, strict=True):
        found, true = getattr(fit.x, field.name), getattr(TRUTH, field.name)
        print(f"  {field.name:12} {found:7.4g} +- {error:<7.2g} (truly {true})")
        misses.append(abs(found / true - 1))
    draw(fit.x, times, counts)
    return max(misses)


def draw(fitted, times, counts):
    years = np.linspace(0, YEARS, 400)
    guesses, fits = populations(GUESS, years), populations(fitted, years)
    with figure("ode_fit", columns=2) as panels:
        for k, name in enumerate(["hares", "lynxes"]):
            panels[k].plot(years, guesses[k], ":", color="grey", label="first guess")
            panels[k].plot(years, fits[k], label="fit")
            panels[k].plot(times, counts[k], ".", color="black", label="counts")
            panels[k].set(xlabel="years", ylabel=f"thousands of {name}")
        panels[0].figure.legend(handles=panels[0].lines, loc="outside upper center", ncols=3)


if __name__ == "__main__":
    main()
