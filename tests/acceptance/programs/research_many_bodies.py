"""Gravitating bodies, molecular dynamics and molecular energies."""

import math
from itertools import combinations, product

import numpy as np
from scipy.special import erf

from acceptance.cases import case


class common:
    rc = 1.6
    skin = 0.25
    epot = 0.0
    virial = 0.0


def anint(x):
    return float(int(x + math.copysign(0.5, x)))


def mklist(x, n, box, lst, point):
    k = 0
    for i in range(n - 1):
        point[i] = k
        for j in range(i + 1, n):
            d = x[i] - x[j]
            d = d - box * np.rint(d / box)
            if np.dot(d, d) < (common.rc + common.skin) ** 2:
                lst[k] = j
                k += 1
    point[n - 1] = k


def force(x, f, n, box, eps, sig, lst, point):
    f[:, :] = 0.0
    common.epot = 0.0
    common.virial = 0.0
    rc2 = common.rc**2
    d = np.empty(3)
    for i in range(n - 1):
        for j in lst[point[i] : point[i + 1]]:
            r2 = 0.0
            for k in range(3):
                d[k] = x[i, k] - x[j, k]
                d[k] = d[k] - box * anint(d[k] / box)
                r2 = r2 + d[k] * d[k]
            if r2 < rc2:
                s6 = (sig * sig / r2) ** 3
                vlj = 4.0 * eps * s6 * (s6 - 1.0)
                sw = 1.0 - (r2 / rc2) ** 4
                w = 24.0 * eps * s6 * (2.0 * s6 - 1.0) * sw**4 + 32.0 * vlj * sw**3 * (1.0 - sw)
                common.epot += vlj * sw**4
                common.virial += w
                f[i] += w / r2 * d
                f[j] -= w / r2 * d


def draw_argon(r):
    sites = np.array(list(product(range(3), range(2), range(2))), dtype=float)
    x = 1.15 * sites + r.normal(0, 0.03, (12, 3))
    return r.uniform(0.9, 1.1), r.uniform(0.95, 1.02), x, r.normal(0, 0.7, (12, 3))


@case(draw_argon, wrt=(0, 1, 2, 3))
def argon_pressure_match(eps, sig, x0, v0):
    n, box, dt, nstep = len(x0), 3.5, 0.005, 12
    x = x0.copy()
    v = v0 - v0.sum(axis=0) / n
    f = np.zeros((n, 3))
    lst = np.zeros(n * n, dtype=np.int32)
    point = np.zeros(n, dtype=np.int32)
    mklist(x, n, box, lst, point)
    force(x, f, n, box, eps, sig, lst, point)
    pav = eav = 0.0
    for istep in range(1, nstep + 1):
        v += 0.5 * dt * f
        x += dt * v
        x %= box
        if istep % 5 == 0:
            mklist(x, n, box, lst, point)
        force(x, f, n, box, eps, sig, lst, point)
        v += 0.5 * dt * f
        temp = (v * v).sum() / (3 * n - 3)
        v *= math.sqrt(1.0 + 0.05 * (0.75 / temp - 1.0))
        pav += (n * temp + common.virial / 3.0) / box**3 / nstep
        eav += common.epot / n / nstep
    return (pav - 0.3) ** 2 + (eav + 1.5) ** 2


class Body:
    def __init__(self, m, pos, vel):
        self.m = m
        self.pos = np.array(pos)
        self.vel = np.array(vel)


class Cell:
    def __init__(self, centre, half):
        self.centre, self.half = centre, half
        self.m = 0.0
        self.moment = np.zeros(2)
        self.body = None
        self.children = {}

    def insert(self, b):
        if self.m == 0:
            self.body = b
        else:
            if self.body is not None:
                self._push(self.body)
                self.body = None
            self._push(b)
        self.m += b.m
        self.moment += b.m * b.pos

    def _push(self, b):
        key = tuple(1 if p > c else -1 for p, c in zip(b.pos, self.centre))
        if key not in self.children:
            self.children[key] = Cell(self.centre + np.array(key) * self.half / 2, self.half / 2)
        self.children[key].insert(b)

    def pull(self, b, soft, theta=0.7):
        if self.body is b:
            return np.zeros(2)
        d = self.moment / self.m - b.pos
        r2 = d.dot(d)
        if self.body is not None or (2 * self.half) ** 2 < theta**2 * r2:
            return self.m * d / (r2 + soft**2) ** 1.5
        return sum(child.pull(b, soft, theta) for child in self.children.values())


def draw_disc(r):
    pos = r.uniform(-1, 1, (10, 2))
    return r.uniform(0.05, 0.15, 10), pos, 0.6 * pos[:, ::-1] * [-1, 1], r.uniform(0.1, 0.2)


@case(draw_disc, wrt=(0, 1, 2, 3))
def tree_code_bar_strength(masses, pos, vel, soft, dt=0.05):
    bodies = [Body(*args) for args in zip(masses, pos, vel)]
    for _ in range(5):
        root = Cell(np.zeros(2), 2.0)
        for b in bodies:
            b.pos += 0.5 * dt * b.vel
            root.insert(b)
        for b in bodies:
            b.vel += dt * root.pull(b, soft)
        for b in bodies:
            b.pos += 0.5 * dt * b.vel
    bodies.sort(key=lambda b: np.linalg.norm(b.pos))
    inner = bodies[:7]
    a2 = sum(b.m * np.exp(2j * math.atan2(b.pos[1], b.pos[0])) for b in inner)
    return abs(a2) / sum(b.m for b in inner)


def F0(t):
    if t < 1e-8:
        return 1.0 - t / 3.0
    return 0.5 * math.sqrt(math.pi / t) * erf(math.sqrt(t))


def gaussian_pairs(R, expo, coef):
    pairs = {}
    for i in range(len(R)):
        for j in range(i + 1):
            rab2 = np.sum((R[i] - R[j]) ** 2)
            pairs[i, j] = []
            for (a, ca), (b, cb) in product(zip(expo, coef), repeat=2):
                p = a + b
                K = ca * cb * (4 * a * b / np.pi**2) ** 0.75 * np.exp(-a * b / p * rab2)
                pairs[i, j].append((p, (a * R[i] + b * R[j]) / p, K, a * b / p, rab2))
    return pairs


def draw_h4(r):
    R = np.array([[0, 0, 0], [0, 0, 1.4], [0, 0.5, 4.0], [0, 0.9, 5.4]])
    return R + r.normal(0, 0.05, (4, 3)), r.uniform(1.1, 1.3)


@case(draw_h4, wrt=(0, 1))
def hartree_fock_h4(R, zeta):
    n = len(R)
    pairs = gaussian_pairs(R, zeta**2 * np.array([0.151623, 0.851819]), [0.678914, 0.430129])
    S, H, eri = np.zeros((n, n)), np.zeros((n, n)), np.zeros([n] * 4)
    for (i, j), prims in pairs.items():
        for p, P, K, mu, rab2 in prims:
            s = K * (np.pi / p) ** 1.5
            S[i, j] += s
            H[i, j] += mu * (3 - 2 * mu * rab2) * s
            for C in R:
                H[i, j] -= 2 * np.pi / p * K * F0(p * np.dot(P - C, P - C))
        S[j, i], H[j, i] = S[i, j], H[i, j]
        for k, l in pairs:
            if (k, l) > (i, j):
                continue
            val = 0
            for p, P, K1, *_ in prims:
                for q, Q, K2, *_ in pairs[k, l]:
                    t = p * q / (p + q) * np.dot(P - Q, P - Q)
                    val += 2 * np.pi**2.5 / (p * q * np.sqrt(p + q)) * K1 * K2 * F0(t)
            for a, b in ((i, j), (j, i)):
                for c, d in ((k, l), (l, k)):
                    eri[a, b, c, d] = eri[c, d, a, b] = val
    s, U = np.linalg.eigh(S)
    X = U @ np.diag(s**-0.5) @ U.T
    D = np.zeros_like(S)
    for cycle in range(100):
        F = H + 2 * np.einsum("pqrs,rs->pq", eri, D) - np.einsum("prqs,rs->pq", eri, D)
        eps, C = np.linalg.eigh(X @ F @ X)
        occ = (X @ C)[:, : n // 2]
        D, Dold = occ @ occ.T, D
        if np.allclose(D, Dold, rtol=0, atol=1e-12):
            break
    Enuc = sum(1 / np.linalg.norm(a - b) for a, b in combinations(R, 2))
    return np.trace(D @ (H + F)) + Enuc
