"""Aim a ball so that it bounces into a hoop.

The flight is a loop that updates arrays in place, branches, and keeps a running minimum.
"""

import math

import numpy as np
from scipy.optimize import minimize
from timing import Timed

import plaingrad as pg

STEPS, DT = 1024, 0.002
GRAVITY, DRAG, BOUNCE = 9.81, 0.05, 0.8


def advance(position, velocity, dt):
    acceleration = -DRAG * np.linalg.norm(velocity) * velocity
    acceleration[1] -= GRAVITY
    position += dt * velocity + dt**2 / 2 * acceleration
    velocity += dt * acceleration


def fly(launch):
    path = np.empty((STEPS, 2))
    position, velocity = np.array([0.0, 1.0]), launch.copy()
    for step in range(STEPS):
        dt = DT
        if position[1] + dt * velocity[1] < 0:
            # Bouncing within the step lets the derivative see that the time of impact moves.
            until = -position[1] / velocity[1]
            advance(position, velocity, until)
            velocity[1] *= -BOUNCE
            dt -= until
        advance(position, velocity, dt)
        path[step] = position
    return path


def squared_miss(launch, hoop):
    nearest = math.inf
    for position in fly(launch):
        nearest = min(nearest, np.sum((position - hoop) ** 2))
    return nearest


def main():
    print(f"Aiming a bouncing ball by its closest approach over {STEPS:,} steps")
    hoop, guess = np.array([6.0, 1.0]), np.array([3.5, 3.0])

    objective = Timed(pg.value_and_grad(squared_miss, mode="native"))
    aimed = minimize(objective, guess, args=(hoop,), jac=True, method="L-BFGS-B").x

    print(f"  the hoop is at ({hoop[0]:.3f}, {hoop[1]:.3f})")
    for name, launch in ("guessed", guess), ("aimed", aimed):
        path = fly(launch)
        gaps = np.linalg.norm(path - hoop, axis=1)
        (x, y), miss = path[gaps.argmin()], gaps.min()
        print(
            f"  {name:7} at ({launch[0]:.3f}, {launch[1]:.3f}) m/s, it passes"
            f" ({x:.3f}, {y:.3f}) and misses by {miss * 1e3:.1f} mm"
        )
    objective.report()
    return miss


if __name__ == "__main__":
    main()
