import numpy as np
import pytest
from library.table import complex_normal, normal, row, table, uniform
from numpy.testing import assert_allclose
from scipy import special as sp

import plaingrad as pg

POSITIVE, ORDERS = uniform(0.2, 3, 10), np.arange(10)


def of_complex_numbers(z, x):
    errors = sp.erf(z), sp.erfcx(z), sp.dawsn(z), sp.wofz(z), sp.wofz(x)
    waves = sp.jv(1.5, z), sp.kve(ORDERS, z + 3), sp.hankel1(0, x), sp.hankel2e(1, z)
    return errors, waves, sp.gamma(z), sp.loggamma(z), sp.exp1(z), sp.lambertw(z[0], -1)


def integrals(x):
    several = sp.airy(x), sp.fresnel(x), sp.sici(x), sp.shichi(x[0]), sp.ellipj(x, 0.3)
    elliptic = sp.ellipkinc(x, x[0] / 4), sp.ellipeinc(x, x / 4)
    others = sp.expn(ORDERS, x), sp.hyperu(1, 2.5, x), sp.struve(1, x), sp.cosm1(x)
    return several, elliptic, others, sp.voigt_profile(x, x[0], x[1])


def spherical(x):
    values = sp.spherical_jn(ORDERS, x[0]), sp.spherical_in(ORDERS, x), sp.spherical_yn(0, x)
    return values, sp.spherical_kn(2, x, True), sp.jvp(1, x, 2), sp.kvp(1, x), sp.h1vp(1, x)


def polynomials(x, a):
    plain = sp.eval_legendre(ORDERS, x), sp.eval_chebyt(4, x), sp.eval_hermite(5, x[0])
    return (
        plain,
        sp.eval_genlaguerre(3, a, x),
        sp.eval_gegenbauer(4, a, x),
        sp.eval_jacobi(3, a, -a, x),
    )


def harmonics(x):
    return sp.lpmv(ORDERS - 4, 4, x), sp.sph_harm_y(4, ORDERS - 4, x + 1, 3 * x)


test_rows = table(
    [
        row(of_complex_numbers, complex_normal(10), POSITIVE),
        row(integrals, POSITIVE),
        row(spherical, POSITIVE),
        row(polynomials, normal(10), 0.3),
    ]
)


def test_logsumexp_keeps_what_is_small_beside_the_largest_term():
    found = pg.jit(lambda x: sp.logsumexp(x))(np.array([0, -50.0]))
    assert_allclose(found, np.exp(-50), rtol=1e-14)


def in_their_shapes(a, x):
    gammas = sp.gammainc(a, x), sp.gammaincc(40 * a[0], 50 * x), sp.gammaincinv(a, x / 3)
    return gammas, sp.betainc(a, a[::-1], x / 3), sp.stdtr(3 * a, x - 1.5)


test_more_rows = pytest.mark.slow(
    table([row(in_their_shapes, POSITIVE, POSITIVE), row(harmonics, uniform(-1, 1, 10))])
)
