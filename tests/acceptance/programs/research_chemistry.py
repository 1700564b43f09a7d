"""Chemistry and biology, in the untidy style of research code."""

import math
from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy import linalg, special

from acceptance.cases import case

R_GAS = 8.314462

# The hydrogen molecule, by Hartree and Fock.


def boys(t):
    if t < 1e-10:
        return 1.0 - t / 3
    return 0.5 * math.sqrt(math.pi / t) * special.erf(math.sqrt(t))


def integrals(basis, nuclei):
    n = len(basis)
    S, H, eri = np.zeros((n, n)), np.zeros((n, n)), np.zeros((n,) * 4)
    for i, (a, A) in enumerate(basis):
        for j, (b, B) in enumerate(basis):
            p, mu = a + b, a * b / (a + b)
            S[i, j] = (math.pi / p) ** 1.5 * math.exp(-mu * (A - B) ** 2)
            H[i, j] = mu * (3 - 2 * mu * (A - B) ** 2) * S[i, j]
            for C in nuclei:
                H[i, j] -= (
                    2 * math.sqrt(p / math.pi) * S[i, j] * boys(p * ((a * A + b * B) / p - C) ** 2)
                )
    alpha, centre = np.array(basis).T
    P = np.add.outer(alpha, alpha)
    Rp = np.add.outer(alpha * centre, alpha * centre) / P
    for i, j, k, m in np.ndindex(eri.shape):
        rho = P[i, j] * P[k, m] / (P[i, j] + P[k, m])
        eri[i, j, k, m] = (
            2
            * math.sqrt(rho / math.pi)
            * S[i, j]
            * S[k, m]
            * boys(rho * (Rp[i, j] - Rp[k, m]) ** 2)
        )
    return S, H, eri


@case(lambda r: (r.uniform(1.2, 1.6), np.array([1.3, 0.2]) * r.uniform(0.9, 1.1, 2)), wrt=(0, 1))
def hartree_fock_hydrogen(bond, exponents, verbose=0):
    nuclei = [0.0, bond]
    S, H, eri = integrals([(a, A) for A in nuclei for a in exponents], nuclei)
    D = np.zeros_like(S)
    E_old = None
    for cycle in range(1, 51):
        F = H + 2 * np.einsum("pqrs,rs->pq", eri, D) - np.einsum("prqs,rs->pq", eri, D)
        E = np.sum(D * (H + F))
        if verbose > 1:
            print(f"cycle {cycle}: {E:.10f}")
        if E_old is not None and abs(E - E_old) < 1e-14:
            break
        E_old = E
        _, C = linalg.eigh(F, S)
        D = C[:, :1] @ C[:, :1].T
    return E + 1 / bond


# A network of reactions in a batch reactor.

SPECIES = ["A", "B", "C", "D"]
REACTIONS = [
    {"reactants": {"A": 1, "B": 1}, "products": {"C": 1}, "Ea": 12e3},
    {"reactants": {"C": 1}, "products": {"A": 1, "B": 1}, "Ea": 18e3},
    {"reactants": {"C": 2}, "products": {"D": 1}, "Ea": 9e3, "dH": -40.0},
]


def rates_of_change(conc, T, log_A):
    change = dict.fromkeys(conc, 0.0)
    heat = 0.0
    for reaction, lnA in zip(REACTIONS, log_A):
        rate = math.exp(lnA - reaction["Ea"] / (R_GAS * T))
        for name, order in reaction["reactants"].items():
            rate *= conc[name] ** order
        for name in conc:
            nu = reaction["products"].get(name, 0) - reaction["reactants"].get(name, 0)
            change[name] += nu * rate
        heat -= reaction.get("dH", 0) * rate
    return change, heat


@case(lambda r: (r.uniform(4, 5, 3), r.uniform(320, 360)), wrt=(0, 1))
def batch_reactor(log_A, T, t_final=1.0, dt=0.05):
    conc = dict.fromkeys(SPECIES, 0.0)
    conc.update(A=1.0, B=0.8)
    records = []
    for t in np.arange(0, t_final, dt):
        k1, q1 = rates_of_change(conc, T, log_A)
        half = {s: c + 0.5 * dt * k1[s] for s, c in conc.items()}
        k2, q2 = rates_of_change(half, T + 0.5 * dt * q1, log_A)
        conc = {s: max(c + dt * k2[s], 0) for s, c in conc.items()}
        T += dt * q2
        records.append({"t": t, "T": T, **conc})
    hottest = max(record["T"] for record in records)
    return records[-1]["D"] - 1e-3 * hottest


# The fugacity of a mixture, by Peng and Robinson, and a flash.

CRITICAL = {
    "methane": (190.6, 45.99, 0.011),
    "propane": (369.8, 42.48, 0.152),
    "pentane": (469.7, 33.7, 0.251),
}


def log_fugacity(x, T, P, kij, phase="vapour"):
    Tc, Pc, omega = map(np.array, zip(*CRITICAL.values()))
    kappa = 0.37464 + 1.54226 * omega - 0.26992 * omega**2
    Ai = 0.45724 * (1 + kappa * (1 - np.sqrt(T / Tc))) ** 2 * (P / Pc) / (T / Tc) ** 2
    Bi = 0.0778 * (P / Pc) / (T / Tc)
    Aij = np.sqrt(np.outer(Ai, Ai)) * (1 - kij * (1 - np.eye(3)))
    A, B = x @ Aij @ x, x @ Bi
    roots = np.roots([1, B - 1, A - 3 * B**2 - 2 * B, B**3 + B**2 - A * B])
    real = roots[np.abs(roots.imag) < 1e-10].real
    Z = real.max() if phase == "vapour" else real.min()
    ratio = (Z + (1 + 2**0.5) * B) / (Z + (1 - 2**0.5) * B)
    return (
        Bi / B * (Z - 1)
        - np.log(Z - B)
        - A / (8**0.5 * B) * (2 * Aij @ x / A - Bi / B) * np.log(ratio)
    )


def rachford_rice(z, K):
    V = 0.5
    while True:
        terms = (K - 1) / (1 + V * (K - 1))
        step = np.sum(z * terms) / np.sum(z * terms**2)
        V = np.clip(V + step, 0.01, 0.99)
        if abs(step) < 1e-13:
            return V


@case(lambda r: (r.uniform(300, 320), r.uniform(15, 25), r.uniform(0, 0.03)), wrt=(0, 1, 2))
def isothermal_flash(T, P, kij, feed=(0.4, 0.3, 0.3)):
    z = np.asarray(feed)
    K = np.array(
        [Pc / P * math.exp(5.37 * (1 + w) * (1 - Tc / T)) for Tc, Pc, w in CRITICAL.values()]
    )
    for _ in range(4):
        V = rachford_rice(z, K)
        x = z / (1 + V * (K - 1))
        K = np.exp(log_fugacity(x, T, P, kij, phase="liquid") - log_fugacity(K * x, T, P, kij))
    return V


# A neuron, by Hodgkin and Huxley.

GATES = {
    "m": (lambda V: 1 / special.exprel(-(V + 40) / 10), lambda V: 4 * np.exp(-(V + 65) / 18)),
    "h": (lambda V: 0.07 * np.exp(-(V + 65) / 20), lambda V: special.expit((V + 35) / 10)),
    "n": (lambda V: 0.1 / special.exprel(-(V + 55) / 10), lambda V: 0.125 * np.exp(-(V + 65) / 80)),
}


def stimulus(t, amplitude, on=0.2, off=3.0):
    return amplitude * (on <= t < off)


@case(
    lambda r: (
        SimpleNamespace(gNa=r.uniform(110, 130), gK=r.uniform(30, 40), gL=0.3),
        r.uniform(15, 25),
    ),
    wrt=(0, 1),
)
def first_spike_of_a_neuron(p, current, dt=0.025, duration=4.0):
    nt = round(duration / dt)
    V = np.full(nt, np.nan)
    V[0] = -65
    cell = SimpleNamespace()
    for name, (alpha, beta) in GATES.items():
        setattr(cell, name, alpha(V[0]) / (alpha(V[0]) + beta(V[0])))
    spikes = []
    for i in range(nt - 1):
        for name, (alpha, beta) in GATES.items():
            a, b = alpha(V[i]), beta(V[i])
            steady = a / (a + b)
            setattr(cell, name, steady + (getattr(cell, name) - steady) * math.exp(-dt * (a + b)))
        ionic = (
            p.gNa * cell.m**3 * cell.h * (V[i] - 50)
            + p.gK * cell.n**4 * (V[i] + 77)
            + p.gL * (V[i] + 54.4)
        )
        V[i + 1] = V[i] + dt * (stimulus(i * dt, current) - ionic)
        if V[i] < 0 <= V[i + 1]:
            spikes.append(dt * (i - V[i] / (V[i + 1] - V[i])))
    latency = spikes[0] if spikes else duration
    return latency + 0.01 * np.nanmean(V)


# The likelihood of a tree of species, by pruning.

TREE = ((("human", "chimp"), "gorilla"), "orang")
ALIGNMENT = {"human": "ACGTA-", "chimp": "ACGTTC", "gorilla": "ACCTTC", "orang": "GCCTAC"}


@cache
def tip_vector(base):
    return np.ones(4) if base == "-" else np.eye(4)["ACGT".index(base)]


def rate_matrix(kappa, freqs):
    Q = np.tile(freqs, (4, 1))
    for i, j in [(0, 2), (2, 0), (1, 3), (3, 1)]:
        Q[i, j] *= kappa
    np.fill_diagonal(Q, 0)
    Q[np.diag_indices(4)] = -Q.sum(axis=1)
    return Q / -np.dot(freqs, np.diag(Q))


@case(lambda r: (r.uniform(0.05, 0.3, 6), r.uniform(1.5, 4), r.normal(size=4)), wrt=(0, 1, 2))
def phylogenetic_likelihood(branches, kappa, logits):
    freqs = special.softmax(logits)
    Q = rate_matrix(kappa, freqs)
    lengths = iter(branches)

    def partial(node):
        if isinstance(node, str):
            return np.array([tip_vector(base) for base in ALIGNMENT[node]])
        result = 1.0
        for child in node:
            result = result * (partial(child) @ linalg.expm(Q * next(lengths)).T)
        return result

    return np.log(partial(TREE) @ freqs).sum()


# An epidemic in age groups, fitted to counts of cases.

CONTACTS = np.array([[8.0, 3, 1], [3, 6, 2], [1, 2, 3]])
POPULATION = np.array([2000, 5000, 1500])


def seir(t, y, beta, lockdown, sigma=1 / 3, gamma=1 / 5):
    S, E, Inf, _ = y.reshape(4, -1)
    contacts = CONTACTS.copy()
    if t > 3.2:
        contacts *= lockdown
    new = beta * S * contacts.dot(Inf / POPULATION)
    return np.hstack([-new, new - sigma * E, sigma * E - gamma * Inf, gamma * Inf])


def rk4(f, y0, times, args=()):
    ys = np.zeros((len(times), len(y0)))
    ys[0] = y0
    for i, (t, h) in enumerate(zip(times[:-1], np.diff(times))):
        k1 = f(t, ys[i], *args)
        k2 = f(t + h / 2, ys[i] + k1 * h / 2, *args)
        k3 = f(t + h / 2, ys[i] + k2 * h / 2, *args)
        k4 = f(t + h, ys[i] + k3 * h, *args)
        ys[i + 1] = ys[i] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return ys


@case(lambda r: (r.normal([-3, -1, 1], 0.1), r.poisson(8, r.integers(6, 10))))
def epidemic_in_age_groups(theta, cases):
    beta, lockdown, size = np.exp(theta)
    seeds = np.array([5, 10, 2])
    y0 = np.concatenate([POPULATION - seeds, [0] * 3, seeds, [0] * 3])
    ys = rk4(seir, y0, np.arange(len(cases) + 1), args=(beta, lockdown))
    mean = np.clip(-np.diff(ys[:, :3].sum(1)), 1e-9, None)
    p = size / (size + mean)
    ll = special.gammaln(cases + size) - special.gammaln(size) - special.gammaln(cases + 1)
    return -(ll + size * np.log(p) + cases * np.log1p(-p)).sum()
