"""Hang a chain of springs between two pegs, and find the shape in which it comes to rest.

The optimiser sees one flat vector. The energy sees points, through a reshaped view of it.
"""

import numpy as np
from scipy.optimize import brentq, minimize
from timing import Timed

import plaingrad as pg

LINKS = 40
LENGTH, SPAN = 3.0, 2.0
STIFFNESS = 2e4


def energy(flat):
    points = np.zeros((LINKS + 1, 2))
    points[1:-1] = flat.reshape(-1, 2)
    points[-1, 0] = SPAN
    total = 0.0
    for i in range(LINKS):
        stretch = np.linalg.norm(points[i + 1] - points[i]) - LENGTH / LINKS
        height = (points[i, 1] + points[i + 1, 1]) / 2
        total += 0.5 * STIFFNESS * stretch**2 + height / LINKS
    return total


def catenary(x):
    """The height of an ideal chain, which has no links and does not stretch."""
    a = brentq(lambda a: 2 * a * np.sinh(SPAN / (2 * a)) - LENGTH, 0.1, 10)
    return a * (np.cosh((x - SPAN / 2) / a) - np.cosh(SPAN / (2 * a)))


def main():
    print(f"Relaxing a chain of {LINKS} springs held in one flat vector")
    x = np.linspace(0, SPAN, LINKS + 1)[1:-1]
    vee = np.column_stack([x, abs(x - SPAN / 2) - SPAN / 2])
    start = vee.ravel() + 0.01 * np.random.default_rng(0).normal(size=vee.size)

    objective = Timed(pg.value_and_grad(energy, mode="native"))
    result = minimize(objective, start, jac=True, method="BFGS")

    points = result.x.reshape(-1, 2)
    print("      x   height  catenary")
    for x, y in points[3::8]:
        print(f"  {x:5.3f}  {y:7.4f}  {catenary(x):8.4f}")
    error = np.max(abs(points[:, 1] - catenary(points[:, 0])))
    print(f"  every point is within {error:.4f} of the catenary")
    objective.report()
    return error


if __name__ == "__main__":
    main()
