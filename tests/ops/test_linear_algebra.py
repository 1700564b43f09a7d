"""The rules of linear algebra and of the transforms can be differentiated again."""

import numpy as np
import pytest
from numpy import linalg as la
from numpy.testing import assert_allclose
from scipy import fft
from scipy import linalg as sl
from support.on_ir import difference, forward_slope, reverse_slope, run, staged

FUNCTIONS = {
    "inv": lambda a: la.inv(a),
    "det": lambda a: la.det(a) + la.slogdet(a).logabsdet,
    "cholesky": lambda a: la.cholesky(a + 9 * np.eye(5)),
    "eigh": lambda a: la.eigh(a)[1] * la.eigvalsh(a),
    "eig": lambda a: la.eig(a)[1] ** 2 * la.eigvals(a),
    "svd": lambda a: la.svd(a[:, :4])[0] * la.norm(a, "nuc"),
    "qr": lambda a: la.qr(a[:4])[1],
    "pinv": lambda a: la.pinv(a[:, :3]),
    "lu": lambda a: sl.lu_factor(a)[0],
    "banded": lambda a: sl.solve_banded((1, 2), a[:4], a),
    "expm": lambda a: sl.expm(a) + sl.sqrtm(a),
    "fft": lambda a: fft.irfft(fft.rfft2(fft.dct(a.real)) ** 2) / 1e3,
}


def check_second_derivative(f, x, outer):
    u, v = np.random.default_rng(1).normal(size=(2, x.size))
    first = reverse_slope(staged(f, x), u)
    expected = difference(lambda x: run(first, x)[0], x, v)
    assert_allclose(run(outer(first, v), x)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("outer", [forward_slope, reverse_slope])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_second_derivatives_of_complex_matrices(name, outer):
    function = FUNCTIONS[name]

    def f(x):
        return np.sum(np.sin(function(x.view(complex).reshape(5, 5)).real))

    check_second_derivative(f, np.random.default_rng(0).normal(size=50) / 2, outer)


@pytest.mark.parametrize("multiple", [0, 0.7])
@pytest.mark.parametrize("side", [3, 5])
def test_second_derivative_of_a_singular_determinant(side, multiple):
    a = np.random.default_rng(0).normal(size=(side, side))
    a[:, 1] = multiple * a[:, 0]
    check_second_derivative(lambda x: la.det(x.reshape(side, side)), a.ravel(), forward_slope)
