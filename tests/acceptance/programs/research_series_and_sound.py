"""Macroeconometrics and acoustics."""

import numpy as np
import scipy.linalg
import scipy.special as sp
from numpy import eye

from acceptance.cases import case


def modes(c, dz, freq, nmodes):
    k2 = (2 * np.pi * freq / c) ** 2
    d = k2 - 2 / dz**2
    d[-1] += 1 / dz**2  # rigid bottom half a cell down
    kr2, psi = scipy.linalg.eigh_tridiagonal(d, np.ones(len(c) - 1) / dz**2)
    kr2, psi = kr2[::-1][:nmodes], psi[:, ::-1][:, :nmodes]
    keep = kr2 > 0
    return np.sqrt(kr2[keep]), psi[:, keep] / np.sqrt(dz)


def replica(eof, zs, rng_km, atten, freq):
    nz, dz = 40, 2.0
    z = dz * np.arange(1, nz + 1)
    c = 1500 - 8 * np.tanh((z - 25) / 10)
    c = c + np.polynomial.chebyshev.chebval(z / 40 - 1, eof)
    kr, psi = modes(c, dz, freq, 6)
    i, frac = divmod(zs / dz - 1, 1)
    i = int(i)
    src = (1 - frac) * psi[i] + frac * psi[i + 1]
    loss = atten * 1e-3 * (psi[-4:] ** 2).sum(0) * dz
    r = 1000 * rng_km
    return 0.25j * psi[3::5] @ (src * sp.hankel1(0, kr * r) * np.exp(-loss * r))


VLA = {f: replica([0.5, -1.0, 0.4], 31.0, 1.5, 1.0, f) for f in (70.0, 110.0, 150.0)}


def draw_mfp(r):
    return r.normal(0, 1, 3), r.uniform(28.2, 33.8), r.uniform(1.47, 1.53), r.uniform(0.7, 1.3)


@case(draw_mfp, wrt=(0, 1, 2, 3))
def matched_field_mismatch(eof, zs, rng_km, atten):
    bartlett = []
    for freq, d in VLA.items():
        K = np.outer(d, d.conj())
        K = K / np.trace(K) + 0.01 * eye(d.size)
        w = replica(eof, zs, rng_km, atten, freq)
        w /= scipy.linalg.norm(w)
        bartlett.append(np.real(np.vdot(w, K @ w)))
    return -10 * np.mean(np.log10(bartlett))
