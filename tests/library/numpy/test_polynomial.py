import numpy as np
from library.table import integers, normal, row, table
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial

FAMILIES = {
    "poly": polynomial,
    "cheb": chebyshev,
    "leg": legendre,
    "herm": hermite,
    "herme": hermite_e,
    "lag": laguerre,
}


def family(prefix):
    val, der, integral, vander = (
        getattr(FAMILIES[prefix], prefix + suffix) for suffix in ("val", "der", "int", "vander")
    )

    def calls(x, c):
        return val(x, c), der(c), integral(c, k=x[0], lbnd=x[1]), vander(x, 4)

    return row(calls, normal(3), normal(6), name=prefix)


def of_matrices(x, c):
    values = legendre.legval(x, c, tensor=False), chebyshev.chebval2d(x, x * x, c)
    return values, laguerre.laggrid2d(x, 0.5, c), chebyshev.chebder(c, 2, 0.5, axis=1)


def degenerate(c):
    return legendre.legder(c, 3), hermite.hermint(c * 0, 2, [0, 1]), chebyshev.chebval(2, c)


test_rows = table(
    [
        *map(family, FAMILIES),
        row(of_matrices, normal(4), normal(2, 4)),
        row(lambda z, c: chebyshev.chebval(z, c), 0.5 + 1j, normal(-1, dtype=np.float32)),
        row(degenerate, integers(1, 9, -1)),
    ]
)
