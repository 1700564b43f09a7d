"""Geophysical fluids and quantum chemistry."""

import math

import numpy as np
from scipy import constants
from scipy.linalg import eigh_tridiagonal

from acceptance.cases import case

HARTREE_CM = constants.physical_constants["hartree-inverse meter relationship"][0] / 100


MU_HCL = 0.9796 * constants.m_u / constants.m_e


LINES = """
1 0 R 0 2906.2
1 0 P 1 2865.1
1 0 R 2 2944.9
2 0 R 0 5687.7
2 0 P 2 5624.9
3 0 R 1 8383.1
"""


def emo_potential(r, De, re, betas, p=3):
    y = (r**p - re**p) / (r**p + re**p)
    beta = 0
    for coefficient in reversed(betas):
        beta = beta * y + coefficient
    return De * np.expm1(-beta * (r - re)) ** 2


@case(
    lambda r: (
        r.uniform(0.168, 0.172),
        r.uniform(2.39, 2.43),
        [r.uniform(0.98, 1.0), r.normal(0, 0.02), r.normal(0.05, 0.02)],
    ),
    wrt=(0, 1, 2),
)
def diatomic_potential_fit(De, re, betas):
    r, h = np.linspace(1.6, 3.9, 70, retstep=True)
    V = emo_potential(r, De, re, betas)
    hop = 1 / (2 * MU_HCL * h * h)
    solved = {}

    def level(v, J):
        if J not in solved:
            diagonal = 2 * hop + V + J * (J + 1) / (2 * MU_HCL * r**2)
            solved[J] = eigh_tridiagonal(diagonal, np.full(r.size - 1, -hop))
        energies, vectors = solved[J]
        return energies[v] * HARTREE_CM, vectors[:, v]

    residuals = []
    for line in LINES.strip().splitlines():
        upper, lower, branch, J, observed = line.split()
        Jup = int(J) + {"P": -1, "R": 1}[branch]
        calc = level(int(upper), Jup)[0] - level(int(lower), int(J))[0]
        residuals.append((calc - float(observed)) / 100)
    dipole = 0.43 + 0.19 * (r - re)
    strength = [np.dot(level(v, 1)[1], dipole * level(0, 0)[1]) ** 2 for v in (1, 2)]
    return math.fsum(x * x for x in residuals) + np.log(strength[1] / strength[0] / 0.012) ** 2
