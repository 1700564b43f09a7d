"""Numerical linear algebra, and materials."""

import numpy as np
from scipy.spatial.transform import Rotation

from acceptance.cases import case


def fcc_systems():
    planes = [(1, 1, 1), (-1, 1, 1), (1, -1, 1), (1, 1, -1)]
    dirs = [(0, 1, -1), (1, 0, -1), (1, -1, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)]
    pairs = [(d, n) for n in planes for d in dirs if np.dot(d, n) == 0]
    m = np.array([np.outer(d, n) for d, n in pairs]) / np.sqrt(6)
    return (m + m.swapaxes(1, 2)) / 2


SCHMID = fcc_systems()


def cubic_stiffness(c11, c12, c44):
    d = np.eye(3)
    C = c12 * np.einsum("ij,kl", d, d) + c44 * (np.einsum("ik,jl", d, d) + np.einsum("il,jk", d, d))
    i = np.arange(3)
    C[i, i, i, i] = c11
    return C


def draw_grains(r):
    voce = np.array([45.0, 110.0, 900.0, 5.0]) * r.uniform(0.9, 1.1, 4)
    return voce, (168.0, 121.0, r.uniform(70, 80)), r.uniform(0.2, 2.9, (5, 3))


@case(draw_grains, wrt=(0, 1, 2))
def polycrystal_tension_fit(voce, elastic, euler):
    tau0, taus, h0, n = voce
    C = 1e3 * cubic_stiffness(*elastic)
    R = Rotation.from_euler("ZXZ", euler).as_matrix()
    de = 4e-5 * np.diag([-0.5, -0.5, 1.0])
    de_xtal = R.transpose(0, 2, 1) @ de @ R
    latent = 1.4 - 0.4 * np.kron(np.eye(4), np.ones((3, 3)))
    stress = np.zeros((len(R), 3, 3))
    g = np.full((len(R), 12), tau0)
    curve = []
    for step in range(1, 81):
        tau = np.einsum("gij,sij->gs", stress, SCHMID)
        dgam = 2e-5 * np.abs(tau / g) ** n * np.sign(tau)
        dep = np.einsum("gs,sij->gij", dgam, SCHMID)
        stress += np.einsum("ijkl,gkl->gij", C, de_xtal - dep)
        g += (h0 * (1 - g / taus) * np.abs(dgam)) @ latent
        if step % 16 == 0:
            S = np.einsum("gai,gij,gbj->ab", R, stress, R) / len(R)
            S -= np.trace(S) / 3 * np.eye(3)
            curve.append(np.sqrt(1.5 * np.sum(S * S)))
    return np.mean((np.asarray(curve) / [82.0, 116.0, 124.0, 127.0, 129.0] - 1) ** 2)
