"""Quantitative finance, econometrics and control."""

import numpy as np
import scipy.linalg
from numpy import eye, sqrt
from numpy.linalg import inv

from acceptance.cases import case


def lqr(A, B, Q, R):
    P = scipy.linalg.solve_continuous_are(A, B, Q, R)
    return inv(R) @ B.T @ P


def quarter_car(ks, cs, ms=300.0, mu=40.0, kt=1.8e5):
    A = np.array(
        [
            [0, 1, 0, -1],
            [-ks / ms, -cs / ms, 0, cs / ms],
            [0, 0, 0, 1],
            [ks / mu, cs / mu, -kt / mu, -cs / mu],
        ]
    )
    B = np.array([[0, 1000 / ms, 0, -1000 / mu]]).T
    G = np.array([[0.0], [0], [-1], [0]])
    return A, B, G


@case(
    lambda r: (
        np.array([2.0, 0.5, 2.5, -1]) + r.normal(0, 0.2, 4),
        r.uniform(14, 20),
        r.uniform(0.8, 1.4),
    ),
    wrt=(0, 1, 2),
)
def active_suspension_lqg(logq, ks, cs):
    A, B, G = quarter_car(ks * 1e3, cs * 1e3)
    C = eye(4)[0:2, :]
    K = lqr(A, B, np.diag(10**logq), np.array([[1.0]]))
    L = lqr(A.T, C.T, 0.01 * G @ G.T + 1e-6 * eye(4), np.diag([1e-5, 1e-4])).T
    Acl = np.vstack([np.hstack([A, -B @ K]), np.hstack([L @ C, A - B @ K - L @ C])])
    Bcl = np.vstack([G, np.zeros((4, 1))])
    poles = np.linalg.eigvals(Acl)
    if max(poles.real) >= 0:
        return 1e9
    X = scipy.linalg.solve_continuous_lyapunov(Acl, -0.01 * Bcl @ Bcl.T)
    Cz = np.zeros((3, 8))
    Cz[0, :] = Acl[1, :]  # body acceleration
    Cz[1, 2] = 100  # tyre deflection
    Cz[2, 4:] = K
    J2 = sqrt(np.trace(Cz @ X @ Cz.T))
    w = np.logspace(0, 2, 15)
    sv = []
    for i in range(len(w)):
        Hw = Cz @ np.linalg.solve(1j * w[i] * eye(8) - Acl, Bcl)
        sv.append(np.linalg.svd(Hw, compute_uv=False)[0])
    zeta = -poles.real / abs(poles)
    return J2 + 0.05 * max(sv) - zeta.min()
