"""Learn the moment of inertia of a set of particles, whatever order they come in.

The last axis holds a particle's fields. The model slices it, so it takes one set or a batch.
"""

import numpy as np
from timing import Timed

import plaingrad as pg

PARTICLES, WIDTH = 6, 16
POSITION, MASS = slice(0, 2), slice(2, 3)


def predict(model, sets):
    features = np.tanh(sets[..., POSITION] @ model["weight"] + model["bias"])
    pooled = np.sum(sets[..., MASS] * features, axis=-2)
    return pooled @ model["readout"]


def loss(model, sets, targets):
    return np.mean((predict(model, sets) - targets) ** 2)


def draw_sets(rng, count):
    positions = rng.uniform(-1, 1, (count, PARTICLES, 2))
    masses = rng.uniform(0, 1, (count, PARTICLES, 1))
    inertia = np.sum(masses * positions**2, axis=(1, 2))
    return np.concatenate([positions, masses], axis=-1), inertia


def main():
    print(f"Training a model of sets of {PARTICLES} particles")
    rng = np.random.default_rng(0)
    model = {
        "weight": rng.normal(size=(2, WIDTH)),
        "bias": rng.normal(size=WIDTH),
        "readout": np.zeros(WIDTH),
    }

    gradient = Timed(pg.grad(loss, mode="native"))
    momentum = dict.fromkeys(model, 0.0)
    for rate in np.linspace(0.01, 0, 5000):
        for name, slope in gradient(model, *draw_sets(rng, 64)).items():
            momentum[name] = 0.95 * momentum[name] + slope
            model[name] -= rate * momentum[name]

    sets, inertia = draw_sets(rng, 1000)
    print("  predicted    true")
    for one_set, truth in zip(sets[:4], inertia[:4], strict=True):
        print(f"  {predict(model, one_set):9.3f}  {truth:6.3f}")
    error = np.sqrt(loss(model, sets, inertia)) / inertia.std()
    print(f"  on {len(sets):,} new sets, the error is {error:.1%} of their spread")
    gradient.report()
    return error


if __name__ == "__main__":
    main()
