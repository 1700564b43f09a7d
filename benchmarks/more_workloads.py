"""Six programs from further fields, to see whether speed on `workloads.py` carries over.

python race.py more_workloads more_ports
"""

import itertools
import math

import numpy as np
from registry import workload


def logsumexp(x, axis):
    top = x.max(axis=axis, keepdims=True)
    return np.squeeze(top, axis) + np.log(np.exp(x - top).sum(axis=axis))


# 1. The current through an ion channel with 12 hidden states. The size is the number of samples.


def draw_recording(rng, size):
    states = 12
    levels = np.linspace(-3, 3, states)
    visited = np.repeat(rng.integers(0, states, size), 10)[:size]
    current = levels[visited] + 0.4 * rng.normal(size=size)
    logits = 4 * np.eye(states) + 0.3 * rng.normal(size=(states, states))
    return logits, levels + 0.1 * rng.normal(size=states), rng.uniform(-1, -0.5, states), current


@workload(draw_recording, "loops", size=2000, wrt=(0, 1, 2))
def hidden_markov(logits, levels, log_noise, current):
    log_transition = logits - logsumexp(logits, axis=1)[:, None]
    noise = np.exp(log_noise)

    def log_emission(sample):
        return -0.5 * ((sample - levels) / noise) ** 2 - log_noise - 0.5 * np.log(2 * np.pi)

    log_alpha = log_emission(current[0]) - np.log(len(levels))
    for sample in current[1:]:
        log_alpha = logsumexp(log_alpha[:, None] + log_transition, axis=0) + log_emission(sample)
    return -logsumexp(log_alpha, axis=0)


# 2. The CTC loss of a transcript of up to 40 letters. The size is the number of frames.

BLANK = 0


def draw_utterance(rng, size):
    return rng.normal(size=(size, 29)), rng.integers(1, 29, min(40, size // 3))


def log_add(a, b):
    if a < b:
        a, b = b, a
    if b == -math.inf:
        return a
    return a + math.log1p(math.exp(b - a))


@workload(draw_utterance, "loops", size=400)
def ctc(logits, transcript):
    log_probs = logits - logsumexp(logits, axis=1)[:, None]
    symbols = np.full(2 * len(transcript) + 1, BLANK)
    symbols[1::2] = transcript
    alpha = np.full((len(logits), len(symbols)), -np.inf)
    alpha[0, 0] = log_probs[0, BLANK]
    alpha[0, 1] = log_probs[0, symbols[1]]
    for t in range(1, len(logits)):
        for s, symbol in enumerate(symbols):
            total = alpha[t - 1, s]
            if s >= 1:
                total = log_add(total, alpha[t - 1, s - 1])
            if s >= 2 and symbol != BLANK and symbol != symbols[s - 2]:
                total = log_add(total, alpha[t - 1, s - 2])
            alpha[t, s] = total + log_probs[t, symbol]
    return -log_add(alpha[-1, -1], alpha[-1, -2])


# 3. Daily returns as ARMA(1, 1) with GJR-GARCH Student-t shocks. The size is the number of days.


def draw_returns(rng, size):
    params = np.array([0.03, 0.3, -0.2, 0.05, 0.04, 0.08, 0.87, 7.0]) * rng.uniform(0.95, 1.05, 8)
    volatility = np.exp(0.4 * np.sin(np.arange(size) / 60))
    return params, 0.8 * volatility * rng.standard_t(6, size)


@workload(draw_returns, "loops", size=10_000)
def garch(params, returns):
    mu, phi, theta, omega, alpha, gamma, beta, nu = params
    shocks, variance = np.zeros(len(returns)), np.zeros(len(returns))
    variance[0] = np.var(returns)
    for t in range(1, len(returns)):
        shocks[t] = returns[t] - mu - phi * returns[t - 1] - theta * shocks[t - 1]
        variance[t] = omega + alpha * shocks[t - 1] ** 2 + beta * variance[t - 1]
        if shocks[t - 1] < 0:
            variance[t] += gamma * shocks[t - 1] ** 2
    constant = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - 0.5 * math.log(math.pi * (nu - 2))
    tails = (nu + 1) / 2 * np.log(1 + shocks**2 / (variance * (nu - 2)))
    return -np.sum(constant - 0.5 * np.log(variance) - tails)


# 4. Bundle adjustment with a Cauchy loss. The size is the number of observations.


def rotate(points, rotation_vectors):
    angle = np.linalg.norm(rotation_vectors, axis=1, keepdims=True)
    axis = rotation_vectors / angle
    along = np.sum(points * axis, axis=1, keepdims=True)
    cos, sin = np.cos(angle), np.sin(angle)
    return cos * points + sin * np.cross(axis, points) + (1 - cos) * along * axis


def project(points, cameras):
    """A camera is a rotation vector, a translation, a focal length and two radial distortions."""
    local = rotate(points, cameras[:, :3]) + cameras[:, 3:6]
    image = -local[:, :2] / local[:, 2:]
    focal, k1, k2 = cameras[:, 6:].T
    r2 = np.sum(image**2, axis=1)
    return image * (focal * (1 + k1 * r2 + k2 * r2**2))[:, None]


def draw_scene(rng, size):
    typical = np.array([0, 0, 0, 0, 0, -10, 500, -0.1, 0.01])
    spread = np.array([0.5, 0.5, 0.5, 1, 1, 0.5, 20, 0.02, 0.002])
    cameras = typical + spread * rng.normal(size=(max(size // 500, 2), 9))
    points = rng.uniform(-2, 2, (size // 5, 3))
    camera_index = rng.integers(0, len(cameras), size)
    point_index = np.sort(rng.integers(0, len(points), size))
    pixels = project(points[point_index], cameras[camera_index]) + rng.normal(size=(size, 2))
    points += 0.02 * rng.normal(size=points.shape)
    return cameras, points, camera_index, point_index, pixels


@workload(draw_scene, "arrays", size=20_000, wrt=(0, 1))
def bundle_adjustment(cameras, points, camera_index, point_index, pixels):
    residuals = project(points[point_index], cameras[camera_index]) - pixels
    return 0.5 * np.sum(np.log1p(np.sum(residuals**2, axis=1)))


# 5. The strain energy of a twisted rubber block. The size is the number of tetrahedra.

SHEAR, LAME = 1.0, 4.0


def draw_block(rng, size):
    side = math.ceil((size / 6) ** (1 / 3)) + 1
    rest = np.indices((side, side, side)).reshape(3, -1).T + rng.uniform(-0.1, 0.1, (side**3, 3))
    cubes = np.arange(side**3).reshape(side, side, side)[:-1, :-1, :-1].ravel()
    # Each path along three edges to the far corner of a cube spans one of its six tetrahedra.
    paths = [np.cumsum([0, *steps]) for steps in itertools.permutations([1, side, side**2])]
    elements = (cubes[:, None, None] + np.array(paths)).reshape(-1, 4)[:size]
    edges = (rest[elements[:, 1:]] - rest[elements[:, :1]]).transpose(0, 2, 1)
    x, y, z = rest.T
    cos, sin = np.cos(0.3 * z / side), np.sin(0.3 * z / side)
    nodes = np.column_stack([cos * x - sin * y, sin * x + cos * y, 1.1 * z])
    nodes += rng.uniform(-0.03, 0.03, nodes.shape)
    return nodes, elements, np.linalg.inv(edges), np.abs(np.linalg.det(edges)) / 6


@workload(draw_block, "loops", size=4000)
def neo_hookean(nodes, elements, rest_inverse, volumes):
    energy = 0.0
    for e, element in enumerate(elements):
        corners = nodes[element]
        deformation = (corners[1:] - corners[0]).T @ rest_inverse[e]
        stretch = np.trace(deformation.T @ deformation)
        log_j = np.log(np.linalg.det(deformation))
        energy += volumes[e] * (SHEAR / 2 * (stretch - 3) - SHEAR * log_j + LAME / 2 * log_j**2)
    return energy


# 6. The Helfrich energy of a ring-shaped vesicle. The size is about the number of triangles.

RIGIDITY, TENSION, PRESSURE = 20.0, 0.1, 0.01


def draw_vesicle(rng, size):
    around = max(round(math.sqrt(size / 4)), 3)
    along = 2 * around
    i, j = np.indices((along, around)).reshape(2, -1)
    u, v, tube = 2 * np.pi * i / along, 2 * np.pi * j / around, around / (2 * np.pi)
    radius = tube * (2.5 + np.cos(v))
    vertices = np.column_stack([radius * np.cos(u), radius * np.sin(u), tube * np.sin(v)])
    a, b, c, d = (
        (i + di) % along * around + (j + dj) % around for di, dj in [(0, 0), (1, 0), (1, 1), (0, 1)]
    )
    faces = np.column_stack([a, b, c, a, c, d]).reshape(-1, 3)
    return vertices + 0.03 * rng.normal(size=vertices.shape), faces


@workload(draw_vesicle, "arrays", size=10_000)
def vesicle(vertices, faces):
    corners = vertices[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = 0.5 * np.linalg.norm(normals, axis=1)
    volume = np.einsum("ij,ij->", corners[:, 0], normals) / 6
    vertex_areas, laplacian = np.zeros(len(vertices)), np.zeros_like(vertices)
    for corner in range(3):
        i, j, k = faces[:, corner], faces[:, (corner + 1) % 3], faces[:, (corner + 2) % 3]
        u, v = vertices[j] - vertices[i], vertices[k] - vertices[i]
        cotangent = np.sum(u * v, axis=1) / (2 * areas)
        pull = 0.5 * cotangent[:, None] * (v - u)
        np.add.at(laplacian, j, pull)
        np.add.at(laplacian, k, -pull)
        np.add.at(vertex_areas, i, areas / 3)
    bending = 0.5 * RIGIDITY * np.sum(np.sum(laplacian**2, axis=1) / vertex_areas)
    return bending + TENSION * areas.sum() - PRESSURE * volume
