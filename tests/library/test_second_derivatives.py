"""The rule of each primitive that calls back into Python can itself be differentiated. The rules
are the same on both tiers, so most are tried on the one that need not compile."""

import numpy as np
import pytest
import scipy.fft
from numpy import linalg as la
from numpy.testing import assert_allclose
from scipy import linalg, optimize, sparse, special
from scipy.sparse.linalg import cg, spsolve

import plaingrad as pg

# Large enough not to be solved in line.
SIZE = 7
START, WAY = np.random.default_rng(0).normal(size=(2, SIZE, SIZE))


def definite(a):
    return a @ a.T + np.eye(SIZE)


def tridiagonal(a):
    return sparse.diags([a[0, 1:], a[1] + 9, a[0, 1:]], [-1, 0, 1], format="csc")


FUNCTIONS = {
    "solve": lambda a: la.solve(a, a[0]),
    "triangular": lambda a: linalg.solve_triangular(definite(a), a[0]),
    "cholesky": lambda a: la.cholesky(definite(a)),
    "lu": lambda a: linalg.lu_solve(linalg.lu_factor(a), a[0] ** 2),
    "banded": lambda a: linalg.solve_banded((1, 1), a[:3], a[3]),
    "det": la.det,
    "slogdet": lambda a: la.slogdet(a)[1],
    "eigh": lambda a: la.eigh(a)[1] ** 2 * la.eigvalsh(a),
    "eig": lambda a: abs(la.eig(a)[1] * la.eigvals(a)),
    "svd": lambda a: la.svd(a[:4], full_matrices=False)[2].T ** 2 * la.svdvals(a[:4]),
    "pinv": lambda a: la.pinv(a[:4]),
    "qr": lambda a: la.qr(a[:, :4])[0],
    "expm": linalg.expm,
    "logm": lambda a: linalg.logm(definite(a)),
    "sqrtm": lambda a: linalg.sqrtm(definite(a)),
    "sylvester": lambda a: linalg.solve_sylvester(a, definite(a), a),
    "riccati": lambda a: linalg.solve_discrete_are(a / 4, a[:, :2], definite(a), np.eye(2)),
    "fft": lambda a: abs(np.fft.fft(a)) + np.fft.irfft(np.fft.rfft(a) ** 2, SIZE),
    "dct": scipy.fft.dct,
    "spsolve": lambda a: spsolve(tridiagonal(a), a[2]),
    "cg": lambda a: cg(tridiagonal(a), a[2], rtol=1e-14)[0],
    "complex special": lambda a: abs(special.gamma(a + 1j) + special.wofz(a)),
    "airy": lambda a: special.airy(a)[0],
    "incomplete": lambda a: special.gammainc(a[0] ** 2 + 1, a[1] ** 2),
    "root": lambda a: optimize.brentq(lambda x: x**3 + x - a[0] @ a[1], -9, 9),
}
CASES = [*[(name, "eager") for name in FUNCTIONS], ("eigh", "native")]


@pytest.mark.parametrize(("name", "mode"), CASES)
def test_a_rule_can_be_differentiated(name, mode):
    def loss(a):
        return np.sum(np.sqrt(1 + (1 + FUNCTIONS[name](a)) ** 2))

    slope, step = pg.grad(loss, mode="eager"), 1e-6
    expected = (slope(START + step * WAY) - slope(START - step * WAY)) / (2 * step)
    forwards = pg.jvp(slope, (START,), (WAY,), mode="eager")[1]
    backwards = pg.grad(lambda a: np.sum(pg.grad(loss)(a) * WAY), mode=mode)(START)
    for found in forwards, backwards:
        assert_allclose(found, expected, rtol=0, atol=1e-6 * abs(expected).max())
