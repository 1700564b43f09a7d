"""Linear algebra by loops and signal processing, in the untidy style of research code."""

import cmath
import math
import warnings

import numpy as np
from scipy import signal

from acceptance.cases import case

EPS = np.finfo(float).eps

# Gaussian elimination with pivoting, and a step of refinement.


def lu_decompose(A, overwrite=False):
    A = np.asarray(A, dtype=np.float64)
    if A.ndim != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"expected a square matrix, got {A.shape}")
    LU = A if overwrite else A.copy()
    n = len(LU)
    perm = list(range(n))
    for k in range(n - 1):
        p = k + int(np.argmax(np.abs(LU[k:, k])))
        if abs(LU[p, k]) < EPS:
            warnings.warn("matrix is nearly singular", stacklevel=2)
        if p != k:
            LU[[k, p]] = LU[[p, k]]
            perm[k], perm[p] = perm[p], perm[k]
        for i in range(k + 1, n):
            LU[i, k] /= LU[k, k]
            LU[i, k + 1 :] -= LU[i, k] * LU[k, k + 1 :]
    return LU, perm


def lu_back(LU, perm, b):
    x = b[perm]
    for i in range(1, len(x)):
        x[i] -= np.dot(LU[i, :i], x[:i])
    for i in reversed(range(len(x))):
        x[i] = (x[i] - sum(LU[i, j] * x[j] for j in range(i + 1, len(x)))) / LU[i, i]
    return x


def system(r):
    n = r.integers(3, 7)
    return r.normal(size=(n, n)) + 3 * np.eye(n)[::-1], r.normal(size=n)


@case(system, wrt=(0, 1))
def pivoted_elimination(A, b):
    factors = lu_decompose(A)
    x = lu_back(*factors, b)
    x += lu_back(*factors, b - A.dot(x))
    return x @ x + np.log(np.abs(factors[0].diagonal())).sum()


# Normal modes, by Jacobi rotations.


def jacobi_eigen(a, tol=1e-13, max_sweeps=30):
    a = np.array(a)
    n = a.shape[0]
    v = np.identity(n)
    for _ in range(max_sweeps):
        if math.sqrt(np.sum(np.triu(a, 1) ** 2)) < tol:
            break
        for p in range(n - 1):
            for q in range(p + 1, n):
                if a[p][q] == 0.0:
                    continue
                phi = 0.5 * math.atan(2 * a[p, q] / (a[q, q] - a[p, p]))
                c, s = math.cos(phi), math.sin(phi)
                R = np.eye(n)
                R[p, p] = R[q, q] = c
                R[p, q], R[q, p] = s, -s
                a = R.T @ a @ R
                v = v @ R
    else:
        raise np.linalg.LinAlgError("Jacobi did not converge")
    order = np.argsort(np.diag(a))
    return np.diag(a)[order], v[:, order]


@case(lambda r: (r.uniform(1, 3, r.integers(4, 7)),))
def normal_modes_by_jacobi(springs):
    K = np.diag(springs[:-1] + springs[1:]) - np.diag(springs[1:-1], 1) - np.diag(springs[1:-1], -1)
    assert np.allclose(K, K.T), "not symmetric"
    w2, modes = jacobi_eigen(K)
    return np.sqrt(w2[1]) - np.sqrt(w2[0]) + np.sum(modes[:, 0] ** 4)


# GMRES on an operator that is given as a function.


def givens(a, b):
    r = np.hypot(a, b)
    return a / r, b / r


def gmres(matvec, b, x0=None, tol=1e-12, callback=None):
    n = b.size
    x0 = np.zeros(n) if x0 is None else x0
    r = b - matvec(x0)
    beta = np.linalg.norm(r)
    Q, rotations = [r / beta], []
    H, g = np.zeros((n + 1, n)), np.zeros(n + 1)
    g[0] = beta
    for k in range(n):
        w = matvec(Q[k])
        for j, q in enumerate(Q):
            H[j, k] = q @ w
            w = w - H[j, k] * q
        H[k + 1, k] = norm = np.linalg.norm(w)

        for j, (c, s) in enumerate(rotations):
            H[j, k], H[j + 1, k] = c * H[j, k] + s * H[j + 1, k], -s * H[j, k] + c * H[j + 1, k]
        c, s = givens(H[k, k], H[k + 1, k])
        rotations.append((c, s))
        H[k, k], H[k + 1, k] = c * H[k, k] + s * H[k + 1, k], 0
        g[k], g[k + 1] = c * g[k], -s * g[k]
        if callback is not None:
            callback(abs(g[k + 1]))
        if abs(g[k + 1]) < tol * beta or k == n - 1:
            break
        Q.append(w / norm)
    y = np.linalg.solve(H[: k + 1, : k + 1], g[: k + 1])
    return x0 + np.column_stack(Q) @ y


@case(lambda r: (r.uniform(0.2, 0.6), r.normal(size=r.integers(5, 8))), wrt=(0, 1))
def advection_by_gmres(peclet, source):
    def operator(u):
        padded = np.pad(u, 1)
        return 2 * u - (1 + peclet) * padded[:-2] - (1 - peclet) * padded[2:]

    residuals = []
    u = gmres(operator, source, callback=residuals.append)
    assert residuals[-1] < 1e-8
    return np.sum(u**2)


# A polynomial fit, by Householder reflections.


def householder_qr(A):
    m, n = A.shape
    R = A.astype(float)
    Q = np.eye(m)
    for k in range(min(m - 1, n)):
        x = R[k:, k]
        e = np.zeros_like(x)
        e[0] = math.copysign(np.linalg.norm(x), x[0])
        v = (x + e).reshape(-1, 1)
        v /= np.linalg.norm(v)
        R[k:, k:] -= 2.0 * v @ (v.T @ R[k:, k:])
        Q[:, k:] -= 2.0 * np.outer(Q[:, k:] @ v, v)
    return Q[:, :n], np.triu(R[:n])


def scattered(r):
    n = r.integers(7, 11)
    return r.uniform(-1, 1, n), r.normal(size=n)


@case(scattered, wrt=(0, 1))
def leave_one_out_by_householder(x, y, degrees=(1, 2)):
    scores = {}
    for degree in degrees:
        Q, R = householder_qr(np.vander(x, degree + 1))
        rhs = Q.T.dot(y)
        coef = [0.0] * (degree + 1)
        for i in range(degree, -1, -1):
            coef[i] = (rhs[i] - np.dot(R[i, i + 1 :], coef[i + 1 :])) / R[i, i]
        leverage = np.einsum("ij,ij->i", Q, Q)
        scores[degree] = np.mean(((y - np.polyval(coef, x)) / (1 - leverage)) ** 2)
    best = min(scores, key=scores.get)
    return scores[best]


# An equaliser of biquads.

FS = 8000


class Biquad:
    def __init__(self, f0, gain_db, q=0.707):
        A = 10 ** (gain_db / 40)
        w0 = 2 * math.pi * f0 / FS
        alpha = math.sin(w0) / (2 * q)
        b = [1 + alpha * A, -2 * math.cos(w0), 1 - alpha * A]
        a = [1 + alpha / A, -2 * math.cos(w0), 1 - alpha / A]
        self.b = [c / a[0] for c in b]
        self.a = [c / a[0] for c in a]
        self.reset()

    def reset(self):
        self.z1 = self.z2 = 0

    def __call__(self, x):
        y = self.b[0] * x + self.z1
        self.z1 = self.b[1] * x - self.a[1] * y + self.z2
        self.z2 = self.b[2] * x - self.a[2] * y
        return y

    def response(self, f):
        z = cmath.exp(-2j * math.pi * f / FS)
        return np.polyval(self.b[::-1], z) / np.polyval(self.a[::-1], z)


@case(
    lambda r: (r.uniform(300, 2000, 2), r.uniform(-6, 6, 2), r.normal(size=r.integers(20, 30))),
    wrt=(0, 1, 2),
)
def biquad_equaliser(centres, gains, audio):
    chain = [Biquad(f, g) for f, g in zip(centres, gains)]
    out = []
    for sample in audio:
        for stage in chain:
            sample = stage(sample)
        out.append(math.tanh(sample))
    at_1k = 20 * np.log10(abs(np.prod([stage.response(1000) for stage in chain])))
    return np.std(out) + 0.01 * at_1k**2


# Mel cepstra of a recording.


def hz_to_mel(f):
    return 2595 * np.log10(1 + f / 700.0)


def mel_filterbank(nfilt, nfft, low=0, high=None):
    high = high or FS / 2
    mels = np.linspace(hz_to_mel(low), hz_to_mel(high), nfilt + 2)
    bins = np.floor((nfft + 1) * 700 * (10 ** (mels / 2595) - 1) / FS)
    bank = np.zeros([nfilt, nfft // 2 + 1])
    for j in range(nfilt):
        for i in range(int(bins[j]), int(bins[j + 1])):
            bank[j, i] = (i - bins[j]) / (bins[j + 1] - bins[j])
        for i in range(int(bins[j + 1]), int(bins[j + 2])):
            bank[j, i] = (bins[j + 2] - i) / (bins[j + 2] - bins[j + 1])
    return bank


@case(lambda r: (r.normal(size=r.integers(70, 110)), r.uniform(0.9, 0.97)), wrt=(0, 1))
def mel_cepstra(audio, emphasis, nfft=32, hop=16):
    x = np.append(audio[0], audio[1:] - emphasis * audio[:-1])
    nframes = 1 + math.ceil((len(x) - nfft) / hop)
    x = np.concatenate((x, np.zeros((nframes - 1) * hop + nfft - len(x))))
    index = np.tile(np.arange(nfft), (nframes, 1)) + hop * np.arange(nframes)[:, np.newaxis]
    frames = x[index.astype(np.int32, copy=False)]
    frames *= signal.get_window("hamming", nfft)
    power = np.absolute(np.fft.rfft(frames, nfft)) ** 2 / nfft
    energies = np.dot(power, mel_filterbank(5, nfft).T)
    energies = np.where(energies == 0, EPS, energies)
    basis = np.cos(np.pi / 5 * np.outer(np.arange(5) + 0.5, np.arange(1, 4)))
    cepstra = np.log(energies) @ basis
    cepstra -= np.mean(cepstra, axis=0)
    return np.sum(cepstra**2)


# Linear prediction, by Levinson and Durbin.


def autocorrelation(x, maxlag):
    x = x - np.average(x)
    full = np.correlate(x, x, "full")
    return full[full.size // 2 :][: maxlag + 1] / len(x)


def levinson(r, order):
    a = np.array([1.0])
    error = r[0]
    reflection = []
    for m in range(1, order + 1):
        k = -np.dot(a, r[m:0:-1]) / error
        a = np.append(a, 0)
        a = a + k * a[::-1]
        error *= 1 - k * k
        reflection.append(k)
        if error <= 0:
            raise ValueError("singular at order " + str(m))
    return a, error, reflection


@case(lambda r: (r.normal(size=r.integers(30, 40)), int(r.integers(2, 5))))
def linear_prediction(x, order, lowpass=True):
    if lowpass:
        b, a = signal.butter(2, 0.6)
        x = signal.lfilter(b, a, x)
    a, error, reflection = levinson(autocorrelation(x, order), order)
    innovation = signal.lfilter(a, [1.0], x)
    envelope = error / np.abs(np.fft.rfft(a, 16)) ** 2
    flatness = np.exp(np.mean(np.log(envelope))) / np.mean(envelope)
    return flatness + innovation.var(ddof=1) + max(abs(k) for k in reflection)
