"""Signal processing, and fits to chemical measurements."""

from collections import deque

import numpy as np
from scipy import signal
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from acceptance.cases import case


class Peaking:
    def __init__(self, f0, gain_db, Q, fs):
        A = 10 ** (gain_db / 40.0)
        w0 = 2 * np.pi * f0 / fs
        alpha = np.sin(w0) / (2 * Q)
        self.b = np.array([1 + alpha * A, -2 * np.cos(w0), 1 - alpha * A])
        self.a = np.array([1 + alpha / A, -2 * np.cos(w0), 1 - alpha / A])
        self.b /= self.a[0]
        self.a /= self.a[0]


class Equaliser:
    fs = 16000.0

    def __init__(self):
        self.stages = []

    def add(self, *args):
        self.stages.append(Peaking(*args, fs=self.fs))
        return self

    def response_db(self, freqs):
        H = 1.0
        for s in self.stages:
            H = H * signal.freqz(s.b, s.a, worN=freqs, fs=self.fs)[1]
        return 20 * np.log10(np.abs(H))

    def __call__(self, x):
        for s in self.stages:
            x = signal.lfilter(s.b, s.a, x)
        return x


def draw_bands(r):
    bands = np.c_[np.log([200, 900, 3000]), [4, -5, 3], [1, 2, 1.5]] + r.normal(0, 0.1, (3, 3))
    return bands, r.normal(0, 2, 24)


@case(draw_bands)
def room_equaliser(bands, room_db):
    eq = Equaliser()
    for logf, gain, Q in bands:
        eq.add(np.exp(logf), gain, Q)
    freqs = np.geomspace(60, 7000, len(room_db))
    flatness = np.var(eq.response_db(freqs) + room_db)
    h = eq(signal.unit_impulse(128))
    decay = np.cumsum(h[::-1] ** 2)[::-1]
    return flatness + 0.05 * 10 * np.log10(decay[32] / decay[0])


QPSK = [complex(i, q) / 2**0.5 for i in (1, -1) for q in (1, -1)]


def cma(samples, mu, ntaps=5):
    taps = np.zeros(ntaps, complex)
    taps[ntaps // 2] = 1
    line = deque([0j] * ntaps, maxlen=ntaps)
    for s in samples:
        line.appendleft(s)
        u = np.array(line)
        y = np.vdot(taps, u)
        taps += mu * (1 - abs(y) ** 2) * y.conjugate() * u
        yield y


def costas(samples, cfg):
    bw, zeta = cfg["bandwidth"], cfg["damping"]
    den = 1 + 2 * zeta * bw + bw * bw
    kp, ki = 4 * zeta * bw / den, 4 * bw * bw / den
    state = {"phase": 0.0, "freq": 0.0}
    log = []
    for n, s in enumerate(samples):
        if n < 4:
            continue
        z = s * np.exp(-1j * state["phase"])
        nearest = min(QPSK, key=lambda c: abs(z - c))
        err = np.angle(z / nearest)
        state["freq"] = max(-0.2, min(0.2, state["freq"] + ki * err))
        state["phase"] += state["freq"] + kp * err
        while state["phase"] > np.pi:
            state["phase"] -= 2 * np.pi
        log.append({"n": n, "evm": abs(z - nearest) ** 2, **state})
    return log


def draw_burst(r):
    tx = np.convolve(r.choice(QPSK, 120), [1, 0.15 + 0.1j])[:120]
    rx = tx * np.exp(0.035j * np.arange(120)) + 0.03 * (r.normal(size=(120, 2)) @ [1, 1j])
    cfg = {"bandwidth": r.uniform(0.05, 0.1), "damping": r.uniform(0.6, 0.9), "mu": 0.02}
    return cfg, rx


@case(draw_burst, wrt=(0, 1))
def qpsk_receiver_evm(cfg, rx):
    agc = 1 / np.sqrt(np.mean(rx.real**2 + rx.imag**2))
    log = costas(cma(agc * rx, cfg["mu"]), cfg)
    settled = [row["evm"] for row in log if row["n"] >= 40]
    return 10 * np.log10(np.average(settled))


def memcof(data, n, m):
    xms = 0.0
    for j in range(n):
        xms = xms + data[j] ** 2
    xms = xms / n
    wk1 = np.array(data[0 : n - 1])
    wk2 = np.array(data[1:n])
    d = np.zeros(m + 1)  # element 0 not used
    wkm = np.zeros(m + 1)
    k = 1
    while 1:
        pneum = denom = 0.0
        for j in range(n - k):
            pneum += wk1[j] * wk2[j]
            denom += wk1[j] ** 2 + wk2[j] ** 2
        d[k] = 2.0 * pneum / denom
        xms *= 1.0 - d[k] ** 2
        for i in range(1, k):
            d[i] = wkm[i] - d[k] * wkm[k - i]
        if k == m:
            break
        wkm[1 : k + 1] = d[1 : k + 1]
        for j in range(n - k - 1):
            wk1[j] = wk1[j] - wkm[k] * wk2[j]
            wk2[j] = wk2[j + 1] - wkm[k] * wk1[j + 1]
        k = k + 1
    return xms, d


def evlmem(fdt, d, m, xms):
    theta = 6.28318530717959 * fdt
    wpr, wpi = np.cos(theta), np.sin(theta)
    wr, wi, sumr, sumi = 1.0, 0.0, 1.0, 0.0
    for i in range(1, m + 1):
        wr, wi = wr * wpr - wi * wpi, wi * wpr + wr * wpi
        sumr -= d[i] * wr
        sumi -= d[i] * wi
    return xms / (sumr**2 + sumi**2)


def draw_record(r):
    return np.cos(0.9 * np.arange(64)) + 0.5 * r.normal(size=64), r.uniform(0.1, 0.2)


@case(draw_record, wrt=(0, 1))
def burg_line_strength(series, fline):
    n, m = series.size, 6
    data = signal.detrend(series)
    xms, d = memcof(data, n, m)
    per = abs(np.fft.rfft(data)) ** 2 / n
    dist = 0.0
    for k in range(1, n // 2):
        ratio = per[k] / evlmem(float(k) / n, d, m, xms)
        dist = dist + ratio - np.log(ratio) - 1.0
    return dist / n - np.log(evlmem(fline, d, m, xms))


MECHANISM = ["A + B -> C", "C -> A + B", "C + B -> D", "2 A -> E"]


SPECIES = "ABCDE"


def parse_side(text):
    nu = np.zeros(len(SPECIES))
    for token in text.split("+"):
        parts = token.split()
        nu[SPECIES.index(parts[-1])] += int(parts[0]) if len(parts) > 1 else 1
    return nu


REACTANTS, PRODUCTS = (np.array([parse_side(s.split("->")[k]) for s in MECHANISM]) for k in (0, 1))


def batch_rhs(t, c, k):
    rates = k * np.prod(c**REACTANTS, axis=1)
    return (PRODUCTS - REACTANTS).T @ rates


def draw_runs(r):
    runs = [{"T": T, "t": [0.3, 0.8, 1.5], "C": r.uniform(0.15, 0.3, 3)} for T in (310.0, 330.0)]
    return np.log([0.9, 0.2, 0.4, 0.1]) + r.normal(0, 0.1, 4), r.uniform(25, 45, 4), runs


@case(draw_runs, wrt=(0, 1))
def batch_reactor_arrhenius(lnk_ref, Ea, runs):
    Rgas, Tref = 8.314e-3, 320.0
    resid = []
    for run in runs:
        k = np.exp(lnk_ref - Ea / Rgas * (1 / run["T"] - 1 / Tref))
        sol = solve_ivp(
            batch_rhs,
            (0, run["t"][-1]),
            [1.0, 1.2, 0, 0, 0],
            method="DOP853",
            t_eval=run["t"],
            args=(k,),
            rtol=1e-11,
            atol=1e-13,
        )
        if not sol.success:
            return np.inf
        resid.extend((sol.y[SPECIES.index("C")] - run["C"]) / 0.02)
    return 0.5 * np.sum(np.square(resid))


def davies(z, ionic):
    root = np.sqrt(ionic)
    return -0.509 * z**2 * (root / (1 + root) - 0.3 * ionic)


def fractions(pH, pKa, ionic):
    z = np.arange(len(pKa) + 1)
    logK = -np.asarray(pKa) - np.diff(davies(z, ionic))
    terms = np.cumprod(np.concatenate([[1.0], 10.0 ** (logK + pH)]))
    return z, terms / terms.sum()


def solve_pH(pKa, acid, sodium, background=0.05):
    ionic = background + sodium

    def charge_balance(pH):
        z, alpha = fractions(pH, pKa, ionic)
        free = (10**-pH - 10 ** (pH - 14)) / 10 ** davies(1, ionic)
        return sodium + free - acid * np.dot(z, alpha)

    for _ in range(2):
        pH = brentq(charge_balance, 1.0, 13.0, xtol=1e-14)
        z, alpha = fractions(pH, pKa, ionic)
        ionic = background + 0.5 * (sodium + 10**-pH + acid * np.dot(z**2, alpha))
    return pH


def draw_titration(r):
    emf = 400 - 59.16 * np.array([2.9, 3.6, 4.2, 4.8, 5.4, 6.1]) + r.normal(size=6)
    return r.normal([3.13, 4.76, 6.40], 0.05), r.uniform(9.8, 10.4), (400.0, 0.99), emf


@case(draw_titration, wrt=(0, 1, 2))
def citric_acid_titration(pKa, c0_mM, electrode, emf):
    E0, efficiency = electrode
    V0, cbase = 50.0, 0.1
    chisq = 0
    for V, E in zip([2.0, 4.5, 7.0, 9.0, 11.5, 13.5], emf):
        pH = solve_pH(pKa, 1e-3 * c0_mM * V0 / (V0 + V), cbase * V / (V0 + V))
        chisq += (E0 - efficiency * 59.16 * pH - E) ** 2 / 4.0
    return chisq
