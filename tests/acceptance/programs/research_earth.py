"""Earth science and engineering, in the untidy style of research code."""

import math
import sys
from dataclasses import asdict, dataclass
from enum import Enum

import numpy as np
from scipy import ndimage
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline

from acceptance.cases import case

DEBUG = False

# Runoff from a catchment, by buckets.


@dataclass
class Catchment:
    melt: float = 3.0
    capacity: float = 100.0
    shape: float = 2.0
    recession: float = 0.1
    base: float = 2.6

    def validate(self):
        for name, value in asdict(self).items():
            if value <= 0:
                raise ValueError(f"{name} must be positive")


def routing_weights(base):
    weights = []
    for day in range(int(np.ceil(base))):
        lo, hi = day / base, min((day + 1) / base, 1.0)
        weights += [hi**2 * (3 - 2 * hi) - lo**2 * (3 - 2 * lo)]
    return np.array(weights)


def weather(r):
    n = r.integers(15, 20)
    return (
        Catchment(base=r.uniform(2.1, 3.9)),
        {"rain": r.exponential(5, n), "temp": r.normal(3, 4, n)},
        r.uniform(1, 3, n),
    )


@case(weather)
def catchment_runoff(p, forcing, observed, warmup=3):
    p.validate()
    snow, soil, store = 0, 50, 10
    runoff = np.zeros_like(observed)
    for day, (rain, temp) in enumerate(zip(forcing["rain"], forcing["temp"])):
        if temp < 0:
            snow += rain
            water = 0
        else:
            melted = min(snow, p.melt * temp)
            snow -= melted
            water = rain + melted
        recharge = water * pow(soil / p.capacity, p.shape)
        soil += water - recharge
        runoff[day] = p.recession * (store := store + recharge)
        store -= runoff[day]
    routed = np.convolve(runoff, routing_weights(p.base))[warmup : len(runoff)]
    r = np.corrcoef(routed, observed[warmup:])[0, 1]
    return math.sqrt((r - 1) ** 2 + (routed.mean() / observed[warmup:].mean() - 1) ** 2)


# Travel times of seismic waves, by fast sweeping.


def local_update(T, i, j, f):
    nx, nz = T.shape
    a = min(T[k, j] for k in (i - 1, i + 1) if 0 <= k < nx)
    b = min(T[i, k] for k in (j - 1, j + 1) if 0 <= k < nz)
    a, b = sorted([a, b])
    if b - a >= f:
        return a + f
    return (a + b + math.sqrt(2 * f * f - (a - b) ** 2)) / 2


@case(lambda r: (r.uniform(1, 2, (5, 6)),))
def travel_times_by_sweeping(velocity, source=(1, 2), h=0.1):
    slowness = ndimage.gaussian_filter(1 / velocity, sigma=0.6, mode="nearest")
    nx, nz = slowness.shape
    T = np.full((nx, nz), 1e6)
    T[source] = 0
    changed = True
    while changed:
        changed = False
        for di, dj in [(1, 1), (-1, 1), (-1, -1), (1, -1)]:
            for i in range(nx)[::di]:
                for j in range(nz)[::dj]:
                    if (i, j) == source:
                        continue
                    new = local_update(T, i, j, h * slowness[i, j])
                    if new < T[i, j] - 1e-15:
                        T[i, j] = new
                        changed |= True
        if DEBUG:
            sys.stdout.write(".")
    return T[-1].sum()


# The power of a wind turbine, by blade elements.

POLAR = np.array(
    [[-20, -0.8, 0.2], [-5, -0.2, 0.02], [5, 0.9, 0.01], [14, 1.4, 0.04], [40, 0.9, 0.6]]
)


def section_loads(r, chord, twist, tsr, lift, drag, blades=3, relax=0.5):
    a, ap = 0.2, 0
    solidity = blades * chord / (2 * np.pi * r)
    for _ in range(100):
        phi = math.atan2(1 - a, (1 + ap) * tsr * r)
        alpha = math.degrees(phi) - twist
        cl, cd = float(lift(alpha)), float(drag(alpha))
        cn, ct = cl * np.cos(phi) + cd * np.sin(phi), cl * np.sin(phi) - cd * np.cos(phi)
        F = 2 / np.pi * np.arccos(np.exp(-blades / 2 * (1 - r) / (r * np.sin(phi))))
        a_new = 1 / (4 * F * np.sin(phi) ** 2 / (solidity * cn) + 1)
        ap = 1 / (4 * F * np.sin(phi) * np.cos(phi) / (solidity * ct) - 1)
        if math.isclose(a, a_new, rel_tol=1e-13):
            break
        a += relax * (a_new - a)
    return {"torque": blades * chord * r * ct * ((1 - a) / np.sin(phi)) ** 2, "a": a}


@case(lambda r: (r.uniform(0.03, 0.05, 4), r.uniform(2, 6, 4), r.uniform(5, 6)), wrt=(0, 1, 2))
def wind_turbine_power(chords, twists, tsr):
    lift, drag = (CubicSpline(POLAR[:, 0], POLAR[:, k]) for k in (1, 2))
    radii = np.linspace(0.3, 0.9, len(chords))
    loads = [section_loads(*section, tsr, lift, drag) for section in zip(radii, chords, twists)]
    return tsr * np.trapezoid([each["torque"] for each in loads], radii) / np.pi


# Two boxes of ocean, under growing forcing.

CLIMATE = {"upper": 8.0, "deep": 100.0, "doubling": 3.7}


def forcing(t, growth=0.01):
    co2 = 280 * (1 + growth) ** t
    return CLIMATE["doubling"] * np.log2(co2 / 280)


def two_boxes(t, y, feedback, exchange):
    upper, deep = y
    uptake = exchange * (upper - deep)
    return [(forcing(t) - feedback * upper - uptake) / CLIMATE["upper"], uptake / CLIMATE["deep"]]


@case(lambda r: (r.uniform(0.8, 1.5, 2), np.linspace(0, 0.6, 5) + 0.05 * r.normal(size=5)))
def ocean_warming_fit(theta, anomalies):
    years = np.linspace(0, 30, len(anomalies))
    sol = solve_ivp(
        two_boxes,
        (0, years[-1]),
        [0.0, 0.0],
        t_eval=years,
        args=tuple(theta),
        rtol=1e-9,
        atol=1e-12,
    )
    if not sol.success:
        raise RuntimeError(sol.message)
    return np.sum((sol.y[0] - anomalies) ** 2)


# Power flow in a small grid, by Gauss and Seidel.


class Bus(Enum):
    SLACK = 0
    LOAD = 1
    GENERATOR = 2


BUSES = [Bus.SLACK, Bus.LOAD, Bus.GENERATOR, Bus.LOAD]
LINES = {(0, 1): 0.02 + 0.06j, (0, 2): 0.08 + 0.24j, (1, 2): 0.06 + 0.18j, (2, 3): 0.01 + 0.03j}


def admittances(n):
    Y = np.zeros((n, n), complex)
    for (i, j), z in LINES.items():
        Y[i, j] = Y[j, i] = -1 / z
    Y -= np.diag(Y.sum(axis=1))
    return Y


@case(lambda r: (r.uniform(-0.4, 0.1, 4), r.uniform(-0.2, 0, 4), r.uniform(1, 1.04)), wrt=(0, 1, 2))
def losses_in_a_power_grid(P, Q, setpoint):
    Y = admittances(len(BUSES))
    V = np.ones(len(BUSES), dtype=complex)
    Q = Q.copy()
    for _ in range(500):
        last = np.copy(V)
        for k, kind in enumerate(BUSES):
            if kind is Bus.SLACK:
                continue
            if kind == Bus.GENERATOR:
                Q[k] = -np.imag(V[k].conjugate() * (Y[k] @ V))
            V[k] += (complex(P[k], -Q[k]) / np.conj(V[k]) - Y[k] @ V) / Y[k, k]
            if kind == Bus.GENERATOR:
                V[k] = setpoint * np.exp(1j * np.angle(V[k]))
        if np.allclose(V, last, rtol=0, atol=1e-14):
            break
    return sum(abs((V[i] - V[j]) / z) ** 2 * z.real for (i, j), z in LINES.items())


# A bar that yields, under cycles of strain.


class Elastic:
    def __init__(self, E, **ignored):
        self.E = E

    def stress(self, strain):
        return self.E * strain


class Plastic(Elastic):
    def __init__(self, yield_stress, hardening=0.0, **kwargs):
        super().__init__(**kwargs)
        self.sy, self.H = yield_stress, hardening
        self.state = {"plastic": 0.0, "back": 0.0}

    def stress(self, strain):
        trial = super().stress(strain - self.state["plastic"])
        excess = abs(trial - self.state["back"]) - self.sy
        if excess <= 0:
            return trial
        flow = np.sign(trial - self.state["back"]) * excess / (self.E + self.H)
        self.state = {
            "plastic": self.state["plastic"] + flow,
            "back": self.state["back"] + self.H * flow,
        }
        return trial - self.E * flow


MODELS = {"elastic": Elastic, "plastic": Plastic}


@case(
    lambda r: (
        [
            {"model": "elastic", "E": r.uniform(5, 9)},
            {"model": "plastic", "E": r.uniform(180, 220), "yield_stress": 0.3, "hardening": 10.0},
        ],
    )
)
def hysteresis_of_a_bar(specs, cycles=2):
    parts = []
    for spec in specs:
        spec = dict(spec)
        parts.append(MODELS[spec.pop("model").lower()](**spec))
    strains = 0.004 * np.sin(np.linspace(0, 2 * np.pi * cycles, 12 * cycles))
    stresses = np.array([sum(part.stress(e) for part in parts) for e in strains])
    return 1e3 * np.dot(0.5 * (stresses[1:] + stresses[:-1]), np.ediff1d(strains))
