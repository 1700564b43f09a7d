"""Find the starting velocities that make a cloud of repelling particles settle into a ring.

The loop over particles is a `prange`. With CuPy and a GPU it is a kernel, and so is its way back.
Without them, the same function runs on the CPU's threads.
"""

import numpy as np
from plots import figure
from timing import Timed

import plaingrad as pg

DT, REACH, STIFFNESS, WALL, DRAG = 0.02, 0.15, 4.0, 1.2, 0.5


def simulate(velocity, start, steps):
    position, velocity = start.copy(), velocity.copy()
    for _ in range(steps):
        for i in pg.prange(len(position)):
            force = -DRAG * velocity[i]
            for j in range(len(position)):
                gap = position[i] - position[j]
                squared = gap @ gap
                if j != i and squared < REACH**2:
                    force += STIFFNESS * (1 - squared / REACH**2) ** 2 * gap
            for axis in range(2):
                if abs(position[i, axis]) > WALL:
                    force[axis] -= 50 * (position[i, axis] - np.copysign(WALL, position[i, axis]))
            velocity[i] += DT * force
        position += DT * velocity
    return position


def distance_from_ring(velocity, start, steps):
    radius = np.linalg.norm(simulate(velocity, start, steps), axis=1)
    return np.mean((radius - 1) ** 2)


def best_library():
    try:
        import cupy

        return cupy if cupy.cuda.runtime.getDeviceCount() else np
    except (ImportError, RuntimeError):
        return np


def main(count=300, steps=40, rounds=40, xp=None):
    xp = xp or best_library()
    print(f"Steering {count} particles into a ring, on arrays of {xp.__name__}")
    cloud = np.random.default_rng(0).uniform(-0.6, 0.6, (count, 2))
    start, velocity = xp.asarray(cloud), xp.zeros((count, 2))

    objective = Timed(pg.value_and_grad(distance_from_ring, mode="native"))
    for _ in range(rounds):
        velocity = velocity - 0.4 * count * objective(velocity, start, steps)[1]

    end = pg.jit(simulate, mode="native")(velocity, start, steps)
    end = end if xp is np else end.get()
    error = np.sqrt(np.mean((np.linalg.norm(end, axis=1) - 1) ** 2))
    print(f"  they end {error:.4f} from the ring, whose radius is 1")
    objective.report()
    with figure("particles") as axes:
        axes.scatter(*cloud.T, s=5, label="start")
        axes.scatter(*end.T, s=5, label="end")
        axes.set_aspect("equal")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return error


if __name__ == "__main__":
    main()
