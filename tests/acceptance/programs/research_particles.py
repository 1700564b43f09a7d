"""Gravity, plasmas and other particles, in the untidy style of research code."""

import copy
import itertools
import logging
import math
from collections import defaultdict, namedtuple
from dataclasses import dataclass, field

import numpy as np
from scipy import constants

from acceptance.cases import case

log = logging.getLogger(__name__)
G = 1.0

# A few planets, as objects.


class Body:
    def __init__(self, name, mass, pos, vel):
        self.name = name
        self.mass = mass
        self.pos = np.array(pos, dtype=float)
        self.vel = np.array(vel, dtype=float)
        self.acc = np.zeros(3)
        self.trail = []

    @property
    def kinetic(self):
        return 0.5 * self.mass * self.vel.dot(self.vel)


def accelerate(bodies, softening=0.1):
    for b in bodies:
        b.acc[:] = 0.0
    for a, b in itertools.combinations(bodies, 2):
        d = b.pos - a.pos
        inv3 = (d @ d + softening**2) ** -1.5
        a.acc += G * b.mass * inv3 * d
        b.acc -= G * a.mass * inv3 * d


@case(lambda r: (r.uniform(0.5, 1, 3), r.normal(size=(3, 6))), wrt=(0, 1))
def planets_as_objects(masses, state, dt=0.02, nsteps=12):
    bodies = [Body(f"planet{i}", m, s[:3], s[3:]) for i, (m, s) in enumerate(zip(masses, state))]
    initial = copy.deepcopy(bodies)
    accelerate(bodies)
    for step in range(nsteps):
        for b in bodies:
            b.vel += 0.5 * dt * b.acc
            b.pos += dt * b.vel
        accelerate(bodies)
        for b in bodies:
            b.vel += 0.5 * dt * b.acc
            b.trail.append(b.pos.copy())
        log.debug("step %d: kinetic energy %g", step, sum(b.kinetic for b in bodies))
    gain = sum(b.kinetic - b0.kinetic for b, b0 in zip(bodies, initial))
    return gain + np.linalg.norm(np.diff(bodies[0].trail, axis=0), axis=1).sum()


# Radial velocities of a star with planets.

Orbit = namedtuple("Orbit", "period amplitude ecc omega t0")


def solve_kepler(M, e, tol=1e-13):
    M = np.atleast_1d(M) % (2 * np.pi)
    E = M + 0.85 * e * np.sign(np.sin(M))
    todo = np.ones(len(M), dtype=bool)
    count = 0
    while todo.any():
        delta = (E[todo] - e * np.sin(E[todo]) - M[todo]) / (1 - e * np.cos(E[todo]))
        E[todo] -= delta
        todo = np.abs(E - e * np.sin(E) - M) > tol
        count += 1
        if count > 50:
            raise RuntimeError("Kepler solver failed")
    return E


def radial_velocity(t, orbit):
    E = solve_kepler(2 * np.pi * (t - orbit.t0) / orbit.period, orbit.ecc)
    nu = 2 * np.arctan2(
        math.sqrt(1 + orbit.ecc) * np.sin(E / 2), math.sqrt(1 - orbit.ecc) * np.cos(E / 2)
    )
    return orbit.amplitude * (np.cos(nu + orbit.omega) + orbit.ecc * math.cos(orbit.omega))


def observations(r):
    n = r.integers(8, 14)
    data = {"t": np.sort(r.uniform(0, 5, n)), "rv": r.normal(size=n), "err": r.uniform(0.5, 1, n)}
    return np.array([3, 1, 0.3, 0.5, 0.2, 7, 0.5, 0.1, 2, 1, 0.3]) * r.uniform(0.9, 1.1, 11), data


@case(observations)
def exoplanet_radial_velocities(theta, data):
    *elements, jitter = theta
    orbits = [Orbit(*elements[i : i + 5]) for i in range(0, len(elements), 5)]
    if not all(0 <= o.ecc < 1 for o in orbits):
        return -np.inf
    model = sum(radial_velocity(data["t"], o) for o in orbits)
    s2 = data["err"] ** 2 + jitter**2
    return -0.5 * np.sum((data["rv"] - model) ** 2 / s2 + np.log(2 * np.pi * s2))


# The two-stream instability, by particles in cells.


@dataclass
class PicConfig:
    cells: int = 8
    length: float = 2 * np.pi
    dt: float = 0.1
    steps: int = 5
    diagnostics: list = field(default_factory=lambda: ["field"])


def electric_field(x, cfg):
    dx = cfg.length / cfg.cells
    j = np.floor(x / dx).astype(int)
    w = x / dx - j
    jp1 = np.mod(j + 1, cfg.cells)
    density = np.bincount(j, weights=1 - w, minlength=cfg.cells)
    density += np.bincount(jp1, weights=w, minlength=cfg.cells)
    density *= cfg.cells / x.size
    k = 2 * np.pi * np.fft.fftfreq(cfg.cells, dx)
    k[0] = 1
    phi = np.real(np.fft.ifft(np.fft.fft(1 - density) / k**2))
    grid = -np.gradient(np.r_[phi[-1], phi, phi[0]], dx)[1:-1]
    return (1 - w) * grid[j] + w * grid[jp1], grid


@case(lambda r: (r.uniform(0.1, 6.1, r.integers(14, 20)), r.uniform(0.8, 1.2)), wrt=(0, 1))
def two_stream_particle_in_cell(x, drift, **options):
    cfg = PicConfig(**options)
    v = drift * (1 + 0.1 * np.sin(x))
    v[len(x) // 2 :] *= -1
    out = defaultdict(list)
    for _ in range(cfg.steps):
        E, grid = electric_field(x, cfg)
        v -= cfg.dt * E
        x = np.mod(x + cfg.dt * v, cfg.length)
        if "field" in cfg.diagnostics:
            out["field"].append(0.5 * np.sum(grid**2))
        if "momentum" in cfg.diagnostics:
            out["momentum"].append(v.sum())
    growth, _ = np.polyfit(cfg.dt * np.arange(cfg.steps), np.log(out["field"]), 1)
    return growth


# A blob of gas, by smoothed particles with neighbour lists.


def spline(r, h):
    q = r / h
    sigma = 10 / (7 * math.pi * h * h)
    if q < 1:
        return sigma * (1 - 1.5 * q**2 + 0.75 * q**3), sigma / h * (-3 * q + 2.25 * q**2)
    if q < 2:
        return sigma * 0.25 * (2 - q) ** 3, -sigma / h * 0.75 * (2 - q) ** 2
    return 0, 0


def neighbour_pairs(pos, cutoff):
    pairs = []
    for i in range(len(pos)):
        for j in range(i):
            if np.linalg.norm(pos[i] - pos[j]) < cutoff:
                pairs.append((i, j))
    return pairs


@case(lambda r: (r.uniform(0, 1, (r.integers(5, 9), 2)), r.uniform(0.25, 0.35)), wrt=(0, 1))
def smoothed_particle_blob(start, h, stiffness=0.1, dt=0.03):
    pos, vel = start.copy(), np.zeros_like(start)
    n = pos.shape[0]
    m = 1.0 / n
    for _ in range(3):
        pairs = neighbour_pairs(pos, 2 * h)
        rho = np.full(n, m * spline(0.0, h)[0])
        for i, j in pairs:
            w, _slope = spline(math.dist(pos[i], pos[j]), h)
            rho[i] += m * w
            rho[j] += m * w
        P = stiffness * rho ** (5 / 3)
        acc = -pos - 0.5 * vel
        for i, j in pairs:
            d = pos[i] - pos[j]
            r = math.sqrt(d[0] ** 2 + d[1] ** 2)
            f = -m * (P[i] / rho[i] ** 2 + P[j] / rho[j] ** 2) * spline(r, h)[1] * d / r
            acc[i] += f
            acc[j] -= f
        vel += acc * dt
        pos += vel * dt
    return rho.var() + np.square(pos - pos.mean(0)).sum()


# A proton in a magnetic mirror, by the Boris push.

QM = constants.e / constants.m_p
SCRATCH = np.zeros(3)
n_field_calls = 0


def mirror_field(x, B0, L, out=SCRATCH):
    global n_field_calls
    n_field_calls += 1
    out[:2] = -B0 * x[:2] * x[2] / L**2
    out[2] = B0 * (1 + (x[2] / L) ** 2)
    return out


def boris(x, v, dt, fields, *args):
    t = 0.5 * QM * dt * fields(x, *args)
    s = 2 * t / (1 + np.dot(t, t))
    v += np.cross(v + np.cross(v, t), s)
    x += v * dt


@case(lambda r: (r.uniform(0.8, 1.2), r.uniform(0.5, 1), r.uniform(40, 60)), wrt=(0, 1, 2))
def proton_in_a_magnetic_mirror(B0, L, pitch_degrees, speed=1e7):
    pitch = np.deg2rad(pitch_degrees)
    x = np.array([0.05, 0, 0])
    v = speed * np.array([0, -math.sin(pitch), math.cos(pitch)])
    dt = 0.3 / (QM * B0)
    path = np.empty((0, 3))
    for _ in range(200):
        before = v[2]
        boris(x, v, dt, mirror_field, B0, L)
        path = np.vstack([path, x])
        if before * v[2] < 0:
            frac = before / (before - v[2])
            break
    else:
        return path[:, 2].max()
    return (1 - frac) * path[-2, 2] + frac * path[-1, 2]


# Distances to supernovae.


class Cosmology:
    c = 299792.458

    def __init__(self, H0=70.0, Om=0.3, Ode=0.7, w=-1.0):
        self.H0, self.Om, self.Ode, self.w = H0, Om, Ode, w
        self.Ok = 1 - Om - Ode
        self._table = None

    def efunc(self, z):
        return np.sqrt(
            self.Om * (1 + z) ** 3 + self.Ok * (1 + z) ** 2 + self.Ode * (1 + z) ** (3 + 3 * self.w)
        )

    def comoving(self, z):
        if self._table is None:
            self._table = np.polynomial.legendre.leggauss(6)
        nodes, weights = self._table
        return z / 2 * np.sum(weights / self.efunc(z / 2 * (nodes + 1)))

    def modulus(self, z):
        chi = self.comoving(z)
        if abs(self.Ok) > 1e-8:
            root = np.sqrt(abs(self.Ok))
            chi = (np.sinh if self.Ok > 0 else np.sin)(root * chi) / root
        return 5 * math.log10((1 + z) * chi * self.c / self.H0) + 25


def supernovae(r):
    z = r.uniform(0.1, 1, r.integers(5, 9))
    params = {
        "H0": r.uniform(65, 75),
        "Om": r.uniform(0.2, 0.4),
        "Ode": r.uniform(0.6, 0.8),
        "w": -0.9,
    }
    return params, z, 43.5 + 5 * np.log10(z)


@case(supernovae)
def supernova_distances(params, z, mu):
    cosmo = Cosmology(**params)
    delta = mu - np.array(list(map(cosmo.modulus, z)))
    cov = 0.15**2 * np.eye(len(z)) + 0.05**2 * np.exp(-np.abs(np.subtract.outer(z, z)))
    return delta.T @ np.linalg.inv(cov) @ delta
