"""Statistics and imaging, in the untidy style of research code."""

import math
from collections import deque

import numpy as np
from scipy import stats
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from acceptance.cases import case

# Survival, by Cox's partial likelihood with ties.


def standardise(X, center=True):
    X = np.atleast_2d(X).astype("float64")
    if center:
        X -= X.mean(axis=0)
    X /= X.std(axis=0)
    return X


def patients(r):
    n = r.integers(10, 15)
    return r.normal(size=3), r.normal(size=(n, 3)), r.integers(1, 6, n), r.random(n) < 0.7


@case(patients)
def cox_partial_likelihood(beta, X, time, event, ties="efron", penalty=None):
    eta = standardise(X) @ beta
    risk = np.exp(eta)
    loglik = 0
    for t in sorted(set(time[event])):
        (died,) = np.where((time == t) & event)
        at_risk = risk[time >= t].sum()
        loglik += eta[died].sum()
        if ties == "efron":
            for k in range(len(died)):
                loglik -= math.log(at_risk - k / len(died) * risk[died].sum())
        elif ties == "breslow":
            loglik -= len(died) * math.log(at_risk)
        else:
            raise NotImplementedError(ties)
    if penalty:
        loglik -= penalty * beta @ beta
    return -loglik


# A mixture of normals, by expectation and maximisation.


class Mixture:
    def __init__(self, k=2, max_iter=5, tol=1e-6, seed=0):
        self.k, self.max_iter, self.tol = k, max_iter, tol
        self.rng = np.random.RandomState(seed)

    def fit(self, X):
        n, d = X.shape
        self.means_ = X[self.rng.choice(n, self.k, replace=False)]
        self.covs_ = [np.cov(X, rowvar=False) for _ in range(self.k)]
        self.weights_ = np.ones(self.k) / self.k
        self.history_ = []
        for it in range(self.max_iter):
            resp = np.zeros((n, self.k))
            for j in range(self.k):
                resp[:, j] = self.weights_[j] * stats.multivariate_normal(
                    self.means_[j], self.covs_[j]
                ).pdf(X)
            self.history_.append(np.log(resp.sum(1)).mean())
            if it > 0 and abs(self.history_[-1] - self.history_[-2]) < self.tol:
                break
            resp /= resp.sum(1)[:, None]
            self.weights_ = resp.mean(0)
            for j in range(self.k):
                self.means_[j] = np.average(X, axis=0, weights=resp[:, j])
                centred = X - self.means_[j]
                self.covs_[j] = (resp[:, j] * centred.T) @ centred / resp[:, j].sum()
                self.covs_[j].flat[:: d + 1] += 0.05
        return self


@case(lambda r: (r.normal(size=(12, 2)),))
def mixture_by_em(X):
    return Mixture().fit(X).history_[-1]


# Random intercepts, by restricted likelihood.


def unpack(theta, q):
    L = np.zeros((q, q))
    L[np.tril_indices(q)] = theta[:-1]
    return L @ L.T, math.exp(theta[-1])


def subjects(r):
    groups = [{"t": np.arange(n) * 0.5, "y": r.normal(size=n)} for n in (3, 5, 4)]
    return r.uniform(0.3, 1, 4), groups


@case(subjects)
def mixed_model_reml(theta, groups):
    D, noise = unpack(theta, 2)
    XtVX = XtVy = yVy = logdet = 0
    for g in groups:
        X = np.stack((np.ones_like(g["t"]), g["t"])).T
        V = X @ D @ X.T
        V[np.diag_indices_from(V)] += noise
        try:
            factor = cho_factor(V, lower=True)
        except np.linalg.LinAlgError:
            return 1e10
        logdet += 2 * np.log(np.diag(factor[0])).sum()
        XtVX += X.T @ cho_solve(factor, X)
        XtVy += X.T @ cho_solve(factor, g["y"])
        yVy += g["y"] @ cho_solve(factor, g["y"])
    beta = np.linalg.lstsq(XtVX, XtVy, rcond=None)[0]
    return 0.5 * (logdet + np.linalg.slogdet(XtVX)[1] + yVy - beta @ XtVy)


# Two clouds of points, aligned and then compared by optimal transport.


def kabsch(A, B):
    a, b = A.mean(axis=0), B.mean(axis=0)
    U, _, Vt = np.linalg.svd((A - a).T @ (B - b))
    if np.linalg.det(U @ Vt) < 0:
        Vt[-1, :] *= -1
    return (A - a) @ U @ Vt + b


def sinkhorn(C, reg, num_iter=200, stop=1e-13, log=False):
    a, b = (np.full(n, 1 / n) for n in C.shape)
    K = np.empty(C.shape, dtype=C.dtype)
    np.divide(C, -reg, out=K)
    np.exp(K, out=K)
    u, errors = np.ones_like(a), []
    for it in range(num_iter):
        v = b / (K.T @ u)
        u = a / (K @ v)
        if np.any(np.isnan(u)) or np.any(np.isinf(v)):
            print("Warning: numerical errors at iteration", it)
            break
        if it % 10 == 0:
            errors.append(np.linalg.norm(np.einsum("i,ij,j->j", u, K, v) - b))
            if errors[-1] < stop:
                break
    plan = u.reshape((-1, 1)) * K * v.reshape((1, -1))
    return (plan, {"err": errors}) if log else plan


@case(lambda r: tuple(r.normal(size=(2, 6, 3))), wrt=(0, 1))
def aligned_transport_cost(A, B):
    C = cdist(kabsch(A, B), B, metric="sqeuclidean")
    C /= C.max()
    plan, _info = sinkhorn(C, 0.3, log=True)
    return np.sum(plan * C)


# Registering two images, coarse to fine.


def bilinear(image, y, x):
    h, w = image.shape[:2]
    x0 = np.clip(np.floor(x).astype(np.intp), 0, w - 2)
    y0 = np.clip(np.floor(y).astype(np.intp), 0, h - 2)
    fx, fy = x - x0, y - y0
    top = image[y0, x0] * (1 - fx) + image[y0, x0 + 1] * fx
    bottom = image[y0 + 1, x0] * (1 - fx) + image[y0 + 1, x0 + 1] * fx
    return top * (1 - fy) + bottom * fy


def pyramid(image, smallest=4):
    while min(image.shape) >= smallest:
        yield image
        h, w = image.shape
        image = image.reshape(h // 2, 2, w // 2, 2).mean(axis=(1, 3))


@case(
    lambda r: (r.normal(0, 0.1, 3), r.random((8, 8)), r.integers(0, 255, (8, 8)).astype(np.uint8)),
    wrt=(0, 1),
)
def image_registration(pose, moving, fixed):
    angle, *shift = pose
    R = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    score = 0.0
    for level, (m, f) in enumerate(zip(pyramid(moving), pyramid(fixed / 255.0))):
        yy, xx = np.mgrid[0 : f.shape[0], 0 : f.shape[1]]
        points = R @ np.vstack([yy.ravel(), xx.ravel()]) + np.array(shift)[:, None] / 2**level
        warped = bilinear(m, *points).reshape(f.shape)
        inside = (points >= 0).all(axis=0).reshape(f.shape)
        score += np.mean((warped - f)[inside] ** 2)
    return score


# A heater with dead time, under a PID controller.


class Pid:
    def __init__(self, kp, ki, kd, limits=(None, None)):
        self.gains, self.limits = (kp, ki, kd), limits
        self.integral, self.last = 0, None

    def update(self, error, dt):
        self.integral += error * dt
        slope = 0 if self.last is None else (error - self.last) / dt
        self.last = error
        out = sum(g * term for g, term in zip(self.gains, (error, self.integral, slope)))
        low, high = self.limits
        if high is not None and out > high:
            self.integral -= error * dt
            return high
        return out if low is None else max(low, out)


@case(lambda r: (r.uniform([1.5, 0.5, 0.05], [2.5, 1, 0.2]),))
def heater_with_dead_time(gains, delay=3, dt=0.1):
    pid = Pid(*gains, limits=(0, 2))
    pipe = deque([0.0] * delay, maxlen=delay)
    T, trace = 0.0, []
    for k in range(60):
        target = 1.0 if k < 40 else 0.7
        T += dt * (pipe[0] - T)
        pipe.append(pid.update(target - T, dt))
        trace.append((k * dt, target, T))
    t, target, T = map(np.array, zip(*trace))
    return np.sum(t * (target - T) ** 2) * dt + max(0, T.max() - 1)
