"""Time the eager tier against HIPS autograd, once their gradients are seen to agree.

    python eager.py

Needs autograd, which cannot write to an array, so each port is the workload with its writes
turned into new arrays. The two take turns, and each one's shortest process time counts.
"""

import math
from time import process_time

import autograd
import autograd.numpy as anp
import numpy as np
import workloads  # noqa: F401 (it fills WORKLOADS)
from registry import WORKLOADS

import plaingrad as pg

ROUNDS = 12
TURN_SECONDS = 0.05


def projectile(launch, target, steps):
    dt = 2.0 / steps
    position, velocity = np.zeros(2), launch
    gravity, mirror, bounce = np.array([0, dt * 9.81]), np.array([1, -1.0]), np.array([1, -0.8])
    nearest = math.inf
    for _ in range(steps):
        velocity = velocity - dt * 0.1 * anp.linalg.norm(velocity) * velocity
        velocity = velocity - gravity
        position = position + dt * velocity
        if position[1] < 0:
            position, velocity = position * mirror, velocity * bounce
        nearest = min(nearest, anp.linalg.norm(position - target))
    return (nearest - 0.01) ** 2


def logistic(weights, features, labels):
    logits = anp.dot(features, weights)
    return anp.sum(labels * logits - anp.logaddexp(0, logits)) - anp.dot(0.5 * weights, weights)


def growth(state, rates):
    prey, predators = state
    a, b, c, d = rates
    return anp.array([a * prey - b * prey * predators, d * prey * predators - c * predators])


def lotka_volterra(rates, start, observed):
    dt = 10.0 / len(observed)
    path, state = [], start
    for _ in range(len(observed)):
        k1 = growth(state, rates)
        k2 = growth(state + dt / 2 * k1, rates)
        k3 = growth(state + dt / 2 * k2, rates)
        k4 = growth(state + dt * k3, rates)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path.append(state)
    return anp.mean((anp.array(path) - observed) ** 2)


def deep_set(layers, sets, targets):
    (w1, b1), (w2, b2), (w3, b3), (w4, b4) = layers
    items = anp.maximum(sets @ w1 + b1, 0)
    pooled = anp.maximum(items @ w2 + b2, 0).mean(axis=1)
    predicted = anp.tanh(pooled @ w3 + b3) @ w4 + b4
    return anp.mean((predicted[:, 0] - targets) ** 2)


def rosenbrock(x):
    top = anp.max(x)
    soft_maximum = top + anp.log(anp.exp(x - top).sum())
    return anp.mean(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2) + soft_maximum


# Each port, and the share of its workload's size to draw at.
PORTS = {projectile: 1, logistic: 1, lotka_volterra: 0.1, deep_set: 0.25, rosenbrock: 0.1}


def flat(nest):
    is_nest = isinstance(nest, tuple | list)
    return np.concatenate([flat(item) for item in nest]) if is_nest else np.ravel(nest)


def seconds_per_call(function, args):
    start, calls = process_time(), 0
    while (spent := process_time() - start) < TURN_SECONDS:
        function(*args)
        calls += 1
    return spent / calls


def main():
    named = {workload.name: workload for workload in WORKLOADS}
    print(f"{'workload':16}{'eager':>12}{'autograd':>12}{'ratio':>8}")
    for port, share in PORTS.items():
        workload = named[port.__name__]
        args = workload.draw(np.random.default_rng(0), round(share * workload.size))
        pair = (
            pg.value_and_grad(workload.function, workload.wrt, mode="eager"),
            autograd.value_and_grad(port, workload.wrt),
        )
        turns = [[seconds_per_call(each, args) for each in pair] for _ in range(ROUNDS)]
        np.testing.assert_allclose(*[flat(each(*args)) for each in pair], rtol=1e-4, atol=1e-5)
        ours, theirs = np.min(turns, axis=0)
        print(f"{workload.name:16}{ours * 1e3:9.3f} ms{theirs * 1e3:9.3f} ms{ours / theirs:8.2f}")


if __name__ == "__main__":
    main()
