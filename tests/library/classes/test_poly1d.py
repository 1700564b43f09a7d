import numpy as np
import pytest
from library.table import normal, row, table
from numpy.polynomial import Chebyshev, Legendre, Polynomial, polynomial
from scipy import special

QUADRATIC, LAGUERRE = np.poly1d([1, -2.0, 3]), special.genlaguerre(3, 0.5)
SHIFTED = Chebyshev([1, 2, 3.0], [0, 4])


def old_style(c, x):
    p = np.poly1d(c)
    q = (2 * p - QUADRATIC) ** 2 / 3 + 1
    values = q(x), p(x[0]), np.polyder(p)(x), QUADRATIC(p)(x), np.polyval(p, x), LAGUERRE(x)
    return values, q.integ().coeffs, q.order, p[1], p[7], x[0] * p, np.poly1d(c, r=True).c


def series(c, x):
    p, fitted, mapped = Polynomial(c), Polynomial.fit(x, x**3, 2), Legendre(c, [0, 2])
    values = (p * p - 1).deriv()(x), (mapped.integ(lbnd=1) + mapped)(x), SHIFTED(x)
    return values, fitted.convert().coef, polynomial.polymul(c, c), p.degree()


test_poly1d = table([row(old_style, normal(3), normal(10))])

test_series = pytest.mark.slow(table([row(series, normal(3), normal(10))]))
