import numpy as np
import pytest
from library.table import complex_normal, normal, row, table
from numpy import linalg as la

import plaingrad as pg


def hermitian(a):
    return la.eigh(a), la.eigh(a, "U").eigenvectors, la.eigvalsh(a, UPLO="U")


def thin(a):
    return la.svd(a, full_matrices=False), la.svdvals(a), la.qr(a), la.pinv(a)


def complete(a):
    return la.svd(a), la.qr(a, "complete"), la.qr(a, "r")


test_rows = table(
    [
        row(hermitian, normal(-3, -3)),
        row(hermitian, complex_normal(3, 4, 4)),
        row(lambda a: (la.eig(a), la.eigvals(a)), normal(5, 5)),
        row(lambda a: la.eig(a), complex_normal(2, 4, 4)),
        row(thin, normal(-3, 4), name="wide and then tall"),
        row(thin, complex_normal(2, 11, 10), name="tall complex"),
        row(lambda a: la.svd(a, False), complex_normal(10, 20), name="wide complex"),
        row(thin, normal(4, 4, dtype="f"), name="single"),
        row(lambda a: la.svd(a), normal(10, 11)),
        row(complete, normal(11, 10), name="tall"),
        row(complete, complex_normal(5, 2), gradient=False),
        row(lambda a: la.svd(a)[0][:, :2], normal(6, 2)),
    ]
)


def test_an_arbitrary_basis_has_no_slope():
    a = np.random.default_rng(0).normal(size=(5, 2))
    assert np.isnan(pg.grad(lambda a: la.svd(a).U[0, -1], mode="native")(a)).any()


@pytest.mark.parametrize("function", [la.eigvals, la.svdvals])
def test_nan_is_an_error(function):
    with pytest.raises(la.LinAlgError):
        pg.jit(lambda a: function(a), mode="native")(np.full((2, 2), np.nan))


def test_reflectors_are_refused():
    with pytest.raises(pg.CannotCompileError, match="mode='raw'"):
        pg.jit(lambda a: la.qr(a, "raw"), mode="native")(np.eye(2))


def test_eigenvalues_are_real_until_some_are_not():
    eigenvalues = pg.jit(lambda a: np.linalg.eigvals(a), mode="native")
    for a in np.array([[1.0, 2], [3, 4]]), np.array([[0.0, -2], [2, 0]]):
        np.testing.assert_allclose(eigenvalues(a), np.linalg.eigvals(a), strict=True)
