"""Twelve programs to be timed, each as a scientist would write it, with no compiler in mind."""

import math

import numpy as np
from registry import workload

# 1. A flat vector seen as points in space. The size is the number of points.


def draw_chain(rng, size):
    links = np.array([1.0, 0.0, 0.0]) + 0.2 * rng.normal(size=(size, 3))
    return np.cumsum(links, axis=0).ravel(), rng.uniform(0.9, 1.1, size)


@workload(draw_chain, "loops", size=10_000)
def spring_chain(flat, rest):
    points = flat.reshape(-1, 3)
    energy = 0.0
    for i in range(1, len(points) - 1):
        behind = points[i] - points[i - 1]
        ahead = points[i + 1] - points[i]
        length = np.linalg.norm(ahead)
        cosine = np.dot(behind, ahead) / (np.linalg.norm(behind) * length)
        energy += 50.0 * (length - rest[i]) ** 2 + 2.0 * (1 - cosine) + 0.01 * points[i, 2]
    return energy


# 2. A magnetotelluric sounding at 40 frequencies. The size is the number of layers.

MU0 = 4e-7 * math.pi


def draw_sounding(rng, size):
    observed = np.array([2.0, 0.8]) + 0.1 * rng.normal(size=(40, 2))
    return rng.uniform(1, 3, size), rng.uniform(50, 300, size - 1), np.logspace(-2, 2, 40), observed


@workload(draw_sounding, "loops", size=50, wrt=(0, 1))
def magnetotelluric(log_rho, thickness, frequencies, observed):
    rho = 10.0**log_rho
    predicted = np.empty((len(frequencies), 2))
    for k, frequency in enumerate(frequencies):
        omega = 2 * math.pi * frequency
        z = np.sqrt(1j * omega * MU0 * rho[-1])
        for layer in reversed(range(len(thickness))):
            wavenumber = np.sqrt(1j * omega * MU0 / rho[layer])
            own = wavenumber * rho[layer]
            t = np.tanh(wavenumber * thickness[layer])
            z = own * (z + own * t) / (own + z * t)
        predicted[k] = np.log10(abs(z) ** 2 / (omega * MU0)), np.angle(z)
    return -0.5 * np.sum((predicted - observed) ** 2) - 0.5 * np.sum(np.diff(log_rho) ** 2)


# 3. How near a bouncing ball comes to a target. The size is the number of steps.


def draw_throw(rng, size):
    return rng.uniform(4, 5, 2), np.array([5.0, 1.0]) + rng.uniform(0, 0.3, 2), size


@workload(draw_throw, "loops", size=1024, wrt=(0, 1))
def projectile(launch, target, steps):
    dt = 2.0 / steps
    position, velocity = np.zeros(2), launch.copy()
    nearest = math.inf
    for _ in range(steps):
        velocity -= dt * 0.1 * np.linalg.norm(velocity) * velocity
        velocity[1] -= dt * 9.81
        position += dt * velocity
        if position[1] < 0:
            position[1] = -position[1]
            velocity[1] *= -0.8
        nearest = min(nearest, np.linalg.norm(position - target))
    return (nearest - 0.01) ** 2


# 4. A Lennard-Jones fluid in a periodic box. The size is the number of atoms.

CUTOFF = 2.5
SHIFT = 4 * (CUTOFF**-12 - CUTOFF**-6)


def draw_fluid(rng, size):
    side = math.ceil(size ** (1 / 3))
    sites = rng.permutation(np.indices((side, side, side)).reshape(3, -1).T)[:size]
    return 1.1 * sites + rng.uniform(-0.08, 0.08, (size, 3)), 1.1 * side


@workload(draw_fluid, "loops", size=256)
def lennard_jones(positions, box):
    energy = 0.0
    for i in range(len(positions)):
        for j in range(i):
            gap = positions[i] - positions[j]
            gap -= box * np.rint(gap / box)
            r2 = gap @ gap
            if r2 < CUTOFF**2:
                inverse6 = 1 / r2**3
                energy += 4 * (inverse6**2 - inverse6) - SHIFT
    return energy


# 5. A Kalman filter with four states and four sensors. The size is the number of steps.


def draw_filter(rng, size):
    transition = 0.8 * np.eye(4) + 0.05 * rng.normal(size=(4, 4))
    sensor = np.eye(4) + 0.2 * rng.normal(size=(4, 4))
    log_q, log_r = rng.uniform(-2, 0, 4), rng.uniform(-2, 0, 4)
    return transition, log_q, log_r, sensor, rng.normal(size=(size, 4))


@workload(draw_filter, "loops", size=1000, wrt=(0, 1, 2))
def kalman(transition, log_q, log_r, sensor, readings):
    process_noise, sensor_noise = np.diag(np.exp(log_q)), np.diag(np.exp(log_r))
    mean, cov = np.zeros(4), np.eye(4)
    likelihood = 0.0
    for reading in readings:
        mean = transition @ mean
        cov = transition @ cov @ transition.T + process_noise
        surprise = reading - sensor @ mean
        spread = sensor @ cov @ sensor.T + sensor_noise
        gain = np.linalg.solve(spread, sensor @ cov).T
        likelihood -= 0.5 * surprise @ np.linalg.solve(spread, surprise)
        likelihood -= 0.5 * np.log(np.linalg.det(spread))
        mean = mean + gain @ surprise
        cov = cov - gain @ sensor @ cov
        cov = 0.5 * (cov + cov.T)
    return likelihood


# 6. Predators and prey, fitted through Runge-Kutta steps. The size is the number of steps.


def draw_populations(rng, size):
    rates = np.array([1.5, 1.0, 3.0, 1.0]) * rng.uniform(0.9, 1.1, 4)
    return rates, rng.uniform(1, 2, 2), rng.uniform(1, 4, (size, 2))


def growth(state, rates):
    prey, predators = state
    a, b, c, d = rates
    return np.array([a * prey - b * prey * predators, d * prey * predators - c * predators])


@workload(draw_populations, "loops", size=2000, wrt=(0, 1))
def lotka_volterra(rates, start, observed):
    dt = 10.0 / len(observed)
    path = np.empty_like(observed)
    state = start
    for step in range(len(observed)):
        k1 = growth(state, rates)
        k2 = growth(state + dt / 2 * k1, rates)
        k3 = growth(state + dt / 2 * k2, rates)
        k4 = growth(state + dt * k3, rates)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path[step] = state
    return np.mean((path - observed) ** 2)


# 7. Soft dynamic time warping. The size is the length of each series.

GAMMA = 0.5


def draw_series(rng, size):
    time = np.linspace(0, 6, size)
    return np.sin(time) + 0.2 * rng.normal(size=size), np.sin(time**1.2) + 0.2 * rng.normal(
        size=size
    )


def softmin(a, b, c):
    low = min(a, b, c)
    total = math.exp((low - a) / GAMMA) + math.exp((low - b) / GAMMA) + math.exp((low - c) / GAMMA)
    return low - GAMMA * math.log(total)


@workload(draw_series, "loops", size=200, wrt=(0, 1))
def soft_dtw(x, y):
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0.0
    for i in range(1, len(x) + 1):
        for j in range(1, len(y) + 1):
            cost = (x[i - 1] - y[j - 1]) ** 2
            table[i, j] = cost + softmin(table[i - 1, j], table[i, j - 1], table[i - 1, j - 1])
    return table[-1, -1]


# 8. The misfit of a seismic shot over 200 steps. The size is the side of the grid.


def draw_shot(rng, size):
    phase = ((np.arange(200) - 20) / 6) ** 2
    wavelet = (1 - 2 * phase) * np.exp(-phase)
    return rng.uniform(0.9, 1.1, (size, size)), wavelet, 0.01 * rng.normal(size=(200, size))


@workload(draw_shot, "loops", size=128)
def wave(speed, wavelet, recorded):
    n = len(speed)
    courant = (0.5 * speed[1:-1, 1:-1]) ** 2
    past, now, future = np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n))
    misfit = 0.0
    for step in range(len(wavelet)):
        inside = now[1:-1, 1:-1]
        laplacian = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * inside
        future[1:-1, 1:-1] = 2 * inside - past[1:-1, 1:-1] + courant * laplacian
        future[4, n // 2] += wavelet[step]
        past, now, future = now, future, past
        misfit += 0.5 * np.sum((now[2] - recorded[step]) ** 2)
    return misfit


# 9. A mixture of 25 full-covariance Gaussians in 10 dimensions. The size is the number of points.


def draw_mixture(rng, size):
    k, d = 25, 10
    factors = np.eye(d) + 0.1 * rng.normal(size=(k, d, d))
    return rng.normal(size=k), rng.normal(size=(k, d)), factors, rng.normal(size=(size, d))


def logsumexp(x):
    top = x.max(axis=-1, keepdims=True)
    return top[..., 0] + np.log(np.exp(x - top).sum(axis=-1))


@workload(draw_mixture, "arrays", size=2000, wrt=(0, 1, 2))
def gaussian_mixture(logits, means, factors, points):
    whitened = (points - means[:, None, :]) @ np.tril(factors)
    log_det = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    log_joint = logits - logsumexp(logits) + log_det - 0.5 * np.sum(whitened**2, axis=2).T
    return logsumexp(log_joint).sum()


# 10. A float32 model of sets of 8 items, 256 units wide. The size is the number of sets.


def draw_sets(rng, size):
    def normal(*shape):
        return rng.normal(size=shape).astype(np.float32)

    shapes = [(16, 256), (256, 256), (256, 256), (256, 1)]
    layers = [(normal(m, n) / math.sqrt(m), 0.1 * normal(n)) for m, n in shapes]
    return layers, normal(size, 8, 16), normal(size)


@workload(draw_sets, "arrays", size=256)
def deep_set(layers, sets, targets):
    (w1, b1), (w2, b2), (w3, b3), (w4, b4) = layers
    items = np.maximum(sets @ w1 + b1, 0)
    pooled = np.maximum(items @ w2 + b2, 0).mean(axis=1)
    predicted = np.tanh(pooled @ w3 + b3) @ w4 + b4
    return np.mean((predicted[:, 0] - targets) ** 2)


# 11. A posterior so small that the cost of a call counts. The size is the number of rows.


def draw_regression(rng, size):
    labels = rng.integers(0, 2, size).astype(float)
    return 0.5 * rng.normal(size=10), rng.normal(size=(size, 10)), labels


@workload(draw_regression, "arrays", size=200)
def logistic(weights, features, labels):
    logits = features @ weights
    return np.sum(labels * logits - np.logaddexp(0, logits)) - 0.5 * weights @ weights


# 12. Elementwise work on one long vector. The size is its length.


def draw_vector(rng, size):
    return (rng.uniform(-1, 1, size),)


@workload(draw_vector, "arrays", size=1_000_000)
def rosenbrock(x):
    return np.mean(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2) + logsumexp(x)
