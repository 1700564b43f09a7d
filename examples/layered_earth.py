"""Recover the layers of the earth from a noisy magnetotelluric sounding.

The response is a recursion over layers in complex numbers, one frequency at a time.
"""

import numpy as np
from scipy.optimize import minimize
from timing import Timed

import plaingrad as pg

MU0 = 4e-7 * np.pi
FREQUENCIES = np.logspace(-3, 3, 60)
NOISE = 0.005


def sounding(resistivity, thickness):
    """The log of the apparent resistivity, and the phase, at each frequency."""
    response = np.empty((len(FREQUENCIES), 2))
    for k, frequency in enumerate(FREQUENCIES):
        omega = 2 * np.pi * frequency
        z = np.sqrt(1j * omega * MU0 * resistivity[-1])
        for layer in reversed(range(len(thickness))):
            wavenumber = np.sqrt(1j * omega * MU0 / resistivity[layer])
            own = wavenumber * resistivity[layer]
            t = np.tanh(wavenumber * thickness[layer])
            z = own * (z + own * t) / (own + z * t)
        response[k] = np.log(abs(z) ** 2 / (omega * MU0)), np.angle(z)
    return response


def misfit(logs, observed):
    earth = np.exp(logs)
    return np.mean(((sounding(earth[:4], earth[4:]) - observed) / NOISE) ** 2)


def main():
    print(f"Inverting a magnetotelluric sounding at {len(FREQUENCIES)} frequencies")
    resistivity, thickness = np.array([100.0, 20.0, 200.0, 5.0]), np.array([300.0, 800.0, 5000.0])
    observed = sounding(resistivity, thickness)
    observed += NOISE * np.random.default_rng(0).normal(size=observed.shape)

    objective = Timed(pg.value_and_grad(misfit, mode="native"))
    uniform_earth = np.log([50, 50, 50, 50, 500, 1000, 2000])
    result = minimize(objective, uniform_earth, args=(observed,), jac=True, method="L-BFGS-B")

    found, truth = np.exp(result.x), np.concatenate([resistivity, thickness])
    names = [f"layer {n}, ohm m" for n in (1, 2, 3, 4)] + [f"layer {n}, metres" for n in (1, 2, 3)]
    print(f"  {'':15}    found     true")
    for name, got, want in zip(names, found, truth, strict=True):
        print(f"  {name:15}  {got:7.1f}  {want:7.1f}")
    error = np.max(abs(found / truth - 1))
    print(f"  all within {error:.1%}; the misfit is {result.fun:.2f} times the noise variance")
    objective.report()
    return error


if __name__ == "__main__":
    main()
