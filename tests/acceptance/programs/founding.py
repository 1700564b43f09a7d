"""The five kinds of program that the project exists for. Each one breaks a well-known AD tool."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

from acceptance.cases import case

# 1. One flat vector of parameters, reinterpreted as something with more structure.

POINT = np.dtype([("x", "f8"), ("y", "f8")])


@case(lambda r: (r.normal(size=20),))
def flat_vector_as_points(flat):
    total = 0.0
    for point in flat.reshape(-1, 2):
        total += np.sum(point**2)
    return total


@case(lambda r: (r.normal(size=20),))
def flat_vector_as_records(flat):
    points = flat.view(POINT)
    length = 0
    for k in range(1, len(points)):
        length += math.hypot(
            points[k]["x"] - points[k - 1]["x"], points["y"][k] - points["y"][k - 1]
        )
    return length


@case(lambda r: (r.normal(size=12),))
def flat_vector_as_complex_and_written_through(flat):
    work = flat.copy()
    z = work.view(np.complex128)
    z *= np.exp(0.3j * z.real)
    return np.sum(work[::2] * work[1::2] ** 2)


# 2. A layered-earth response: complex tanh in a recursion, inside a log posterior.

MU0 = 4e-7 * math.pi


def surface_impedance(resistivity, thickness, frequency, tanh):
    omega = 2 * math.pi * frequency
    z = cmath.sqrt(1j * omega * MU0 * resistivity[-1])
    for layer in reversed(range(len(thickness))):
        wavenumber = np.sqrt(1j * omega * MU0 / resistivity[layer])
        own = wavenumber * resistivity[layer]
        t = tanh(wavenumber * thickness[layer])
        z = own * (z + own * t) / (own + z * t)
    return z


def log_posterior(log_rho, thickness, frequencies, observed, tanh):
    rho = 10.0**log_rho
    predicted = np.empty((len(frequencies), 2))
    for k, frequency in enumerate(frequencies):
        z = surface_impedance(rho, thickness, frequency, tanh)
        predicted[k] = np.log10(abs(z) ** 2 / (2 * math.pi * frequency * MU0)), np.angle(z)
    return -0.5 * np.sum((predicted - observed) ** 2) - 0.5 * np.sum(np.diff(log_rho) ** 2)


def sounding(r):
    layers, count = 8, 6
    return (
        r.uniform(1, 3, layers),
        r.uniform(50, 300, layers - 1),
        np.logspace(-1, 2, count),
        r.normal(size=(count, 2)),
    )


@case(sounding, wrt=(0, 1))
def complex_tanh_posterior(log_rho, thickness, frequencies, observed):
    return log_posterior(log_rho, thickness, frequencies, observed, np.tanh)


@case(sounding)
def complex_integer_powers_posterior(log_rho, thickness, frequencies, observed):
    def rational(x):
        return x * (945 + 105 * x**2 + x**4) / (945 + 420 * x**2 + 15 * x**4)

    return log_posterior(log_rho, thickness, frequencies, observed, rational)


@case(sounding)
def complex_polynomial_posterior(log_rho, thickness, frequencies, observed):
    return log_posterior(
        log_rho,
        thickness,
        frequencies,
        observed,
        lambda x: x * polyval(x * x, (945, 105, 1)) / np.polyval([15, 420, 945], x * x),
    )


# 3. A simulation kernel: loops mixed with statements, and a running minimum kept in memory.


def fly(velocity, path):
    position, velocity = np.zeros(2), velocity.copy()
    for step in range(len(path)):
        speed = np.linalg.norm(velocity)
        velocity -= 0.002 * 0.1 * speed * velocity
        velocity[1] -= 0.002 * 9.81
        position += 0.002 * velocity
        if position[1] < 0:
            position[1] = -position[1]
            velocity[1] *= -0.8
        path[step] = position


@case(lambda r: (r.uniform(3, 6, 2), r.uniform(1, 2, 2)), wrt=(0, 1))
def closest_approach_by_conditional_store(velocity, target):
    path = np.empty((1024, 2))
    fly(velocity, path)
    best = np.full(2, np.inf)
    for i in range(1024):
        gap = math.sqrt((target[0] - path[i, 0]) ** 2 + (target[1] - path[i, 1]) ** 2)
        if best[0] > gap:
            best[0] = gap
    best[1] = 0.01
    return (best[1] - best[0]) ** 2


@case(lambda r: (r.uniform(3, 6, 2), r.uniform(1, 2, 2), np.zeros((1024, 2))))
def closest_approach_by_min_in_callers_buffer(velocity, target, path):
    fly(velocity, path)
    nearest = math.inf
    for position in path:
        nearest = min(nearest, np.linalg.norm(position - target))
    return (nearest - 0.01) ** 2


# 4. Slicing the last axis of an array of any rank, inside a set model.

GROUPS = [slice(0, 2), slice(2, 3), slice(3, 7)]


def any_rank(r):
    return (r.normal(size=(*r.integers(2, 4, size=r.integers(1, 4)), 7)),)


@case(any_rank)
def last_axis_by_list_of_colons(a):
    colons = [slice(None)] * (a.ndim - 1)
    parts = [a[(*colons, group)] for group in GROUPS]
    return sum(np.tanh(part.mean(axis=-1)).sum() for part in parts)


@case(any_rank)
def last_axis_by_ellipsis_take_and_split(a):
    first, rest = np.split(a, [2], axis=-1)
    return (
        np.sum(a[..., 1:3] ** 2) + np.take(a, [0, 0, 6], axis=-1).std() + first.max() * rest.min()
    )


# 5. A model that is a plain struct, with every kind of integer that NumPy hands out.


@dataclass
class Dense:
    weight: np.ndarray
    bias: np.ndarray
    activation: Callable

    def __call__(self, x):
        return self.activation(x @ self.weight + self.bias)


@dataclass
class Model:
    table: np.ndarray
    layers: list
    width: int
    name: str = "two layers"


def relu(x):
    return np.maximum(x, 0)


def model_and_batch(r):
    width = np.int32(5)
    layers = [
        Dense(r.normal(size=(4, width)), r.normal(size=width), relu),
        Dense(r.normal(size=(width, 1)), r.normal(size=1), lambda x: x),
    ]
    return Model(r.normal(size=(9, 4)), layers, width), r.normal(size=(6, 9)), r.normal(size=6)


@case(model_and_batch)
def struct_model_with_argmax_embedding(model, scores, target):
    x = model.table[(scores.argmax(axis=1).astype(np.int32) + 1) % len(model.table)]
    for layer in model.layers:
        x = layer(x)
    return np.sum((x.squeeze(-1) - target) ** 2) / x.shape[np.int32(0)] / model.width


@case(lambda r: (r.normal(size=(3, 4)), np.uint8(2), np.array(1), np.int32(3)))
def integers_of_any_width(x, small, rank_zero, count):
    out = np.zeros((count, small))
    for i in range(count):
        out[i, rank_zero] = x[i, small] ** small / count
    return (out.mean() * x[rank_zero].sum()).item() + x[x.sum(axis=1).argmax(), : count - 1].prod()
