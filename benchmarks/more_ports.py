"""Each of `more_workloads.py` rewritten for JAX, on the same terms as `jax_ports.py`."""

import math

from jax_setup import jax, jnp, lax, port, recomputed
from more_workloads import BLANK, LAME, PRESSURE, RIGIDITY, SHEAR, TENSION


@port()
def hidden_markov(logits, levels, log_noise, current):
    """Rescaled probabilities in place of their logarithms, so a step holds no exp or log."""
    transition = jax.nn.softmax(logits, axis=1)
    log_emissions = -0.5 * ((current[:, None] - levels) * jnp.exp(-log_noise)) ** 2 - log_noise
    tops = lax.stop_gradient(log_emissions.max(axis=1))

    def step(prior, emission):
        alpha = prior * emission
        scale = lax.stop_gradient(alpha.sum())
        return jnp.sum((alpha / scale)[:, None] * transition, axis=0), scale

    uniform = jnp.full(len(levels), 1 / len(levels))
    last, scales = lax.scan(step, uniform, jnp.exp(log_emissions - tops[:, None]))
    return -jnp.log(last.sum()) - jnp.sum(jnp.log(scales) + tops - 0.5 * math.log(2 * math.pi))


@port()
def ctc(logits, transcript):
    """A whole frame per step, in rescaled probabilities, so a step holds no exp or log."""
    count = 2 * len(transcript) + 1
    symbols = jnp.full(count, BLANK).at[1::2].set(transcript)
    may_skip = jnp.zeros(count).at[3::2].set(transcript[1:] != transcript[:-1])

    def step(alpha, probs):
        padded, scale = jnp.pad(alpha, (2, 0)), lax.stop_gradient(alpha.sum())
        return (alpha + padded[1:-1] + may_skip * padded[:-2]) * (probs / scale), scale

    start = jnp.zeros(count).at[0].set(1.0)
    last, scales = lax.scan(step, start, jax.nn.softmax(logits, axis=1)[:, symbols])
    return -jnp.log(last[-1] + last[-2]) - jnp.log(scales).sum()


@port()
def garch(params, returns):
    """Only the two recurrences are in the scan, and the branch is a choice of coefficient."""
    mu, phi, theta, omega, alpha, gamma, beta, nu = params

    @recomputed
    def step(state, surprise):
        shock, variance = state
        reaction = jnp.where(shock < 0, alpha + gamma, alpha) * shock**2
        return (surprise - theta * shock, omega + reaction + beta * variance), state

    surprises = jnp.roll(returns, -1) - mu - phi * returns
    _, (shocks, variance) = lax.scan(step, (0.0, jnp.var(returns)), surprises)
    constant = lax.lgamma((nu + 1) / 2) - lax.lgamma(nu / 2) - 0.5 * jnp.log(math.pi * (nu - 2))
    tails = (nu + 1) / 2 * jnp.log(1 + shocks**2 / (variance * (nu - 2)))
    return jnp.sum(0.5 * jnp.log(variance) + tails) - len(returns) * constant


# Below, a batch of vectors is a list of one array per coordinate. That beats rows of three.

UNCHECKED = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def gather(rows, index):
    return [column.at[index].get(**UNCHECKED) for column in rows.T]


def minus(a, b):
    return [x - y for x, y in zip(a, b, strict=True)]


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def cross(a, b):
    return [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]


@port()
def bundle_adjustment(cameras, points, camera_index, point_index, pixels):
    """One rotation matrix per camera, so no sine or cosine is taken per observation."""
    angle = jnp.linalg.norm(cameras[:, :3], axis=1)[:, None, None]
    skew = jnp.cross(jnp.eye(3), cameras[:, None, :3]) / angle
    rotation = jnp.eye(3) + jnp.sin(angle) * skew + (1 - jnp.cos(angle)) * (skew @ skew)
    table = jnp.concatenate([rotation.reshape(-1, 9), cameras[:, 3:]], axis=1)
    *pose, focal, k1, k2 = gather(table, camera_index)
    seen = gather(points, point_index)
    x, y, z = (dot(pose[3 * i : 3 * i + 3], seen) + pose[9 + i] for i in range(3))
    u, v = -x / z, -y / z
    r2 = u * u + v * v
    zoom = focal * (1 + r2 * (k1 + k2 * r2))
    across, down = pixels.T
    return jnp.sum(0.5 * jnp.log(1 + (zoom * u - across) ** 2 + (zoom * v - down) ** 2))


@port()
def neo_hookean(nodes, elements, rest_inverse, volumes):
    """All elements at once, with the product and the determinant written out."""
    origin, *others = (gather(nodes, corner) for corner in elements.T)
    edges = [minus(corner, origin) for corner in others]
    columns = [[rest_inverse[:, i, j] for i in range(3)] for j in range(3)]
    rows = [[dot(row, column) for column in columns] for row in zip(*edges, strict=True)]
    stretch = sum(dot(row, row) for row in rows)
    log_j = jnp.log(dot(rows[0], cross(rows[1], rows[2])))
    return jnp.sum(volumes * (SHEAR / 2 * (stretch - 3) - SHEAR * log_j + LAME / 2 * log_j**2))


@port()
def vesicle(vertices, faces):
    """The cotangent Laplacian as the gradient of area, which takes one scatter per corner."""
    corners = [gather(vertices, corner) for corner in faces.T]
    opposite = [minus(corners[i - 1], corners[i - 2]) for i in range(3)]
    normals = cross(opposite[0], opposite[1])
    areas = 0.5 * jnp.sqrt(dot(normals, normals))
    half_units = [axis * (0.25 / areas) for axis in normals]
    sums = [jnp.zeros(len(vertices))] * 4
    for index, edge in zip(faces.T, opposite, strict=True):
        shares = *cross(half_units, edge), areas / 3
        sums = [s.at[index].add(share, **UNCHECKED) for s, share in zip(sums, shares, strict=True)]
    *laplacian, vertex_areas = sums
    bending = 0.5 * RIGIDITY * jnp.sum(dot(laplacian, laplacian) / vertex_areas)
    return bending + TENSION * areas.sum() - PRESSURE * dot(corners[0], normals).sum() / 6
