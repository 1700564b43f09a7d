import numpy as np
import pytest
from library.table import complex_normal, error_table, normal, refusal_table, row, table, uniform
from numpy.testing import assert_allclose
from scipy import linalg
from scipy import linalg as sl

import plaingrad as pg


def definite(a):
    return a + 9 * np.eye(len(a))


def structures(a, b):
    kinds = "sym", "her", "pos", "lower triangular", "tridiagonal"
    return [sl.solve(definite(a), b, lower=kind == "her", assume_a=kind) for kind in kinds]


def triangles(a, b):
    unit = sl.solve_triangular(a, b, "C", unit_diagonal=True)
    return sl.solve_triangular(a, b, lower=True), sl.solve_triangular(a, b[:, 0], trans=1), unit


def by_cholesky(a, b):
    a = definite(a)
    factor = sl.cho_factor(a)
    return np.triu(factor[0]), sl.cho_solve(factor, b), sl.cholesky(a, lower=True)


def by_lu(a, b):
    factors = sl.lu_factor(a)
    return factors, [sl.lu_solve(factors, b, trans) for trans in range(3)], sl.lu(a)


def eigenproblems(a, b):
    some = sl.eigvalsh(a, subset_by_index=[1, 2])
    # The signs that SciPy's default driver gives jump about with the rounding.
    return sl.eigh(a)[1] ** 2, sl.eigh(a, definite(b), lower=False), some, sl.eigvals(a)


def equations(a, b, q):
    return sl.solve_sylvester(a, b + 0j, q), sl.solve_discrete_lyapunov(a, q[:, 1:])


def structured(c, r):
    hankel, blocks = sl.hankel(c, r), sl.block_diag(c, 2, np.outer(r, c))
    return sl.toeplitz(c), sl.toeplitz(c, r), hankel, sl.circulant(r), blocks


test_rows = table(
    [
        row(
            lambda a, b: (sl.solve(a, b, transposed=True), sl.inv(a), sl.det(a)),
            normal(5, 5, dtype="f"),
            normal(5, dtype="f"),
        ),
        row(structures, complex_normal(5, 5), normal(5, 2)),
        row(triangles, complex_normal(5, 5), normal(5, 3)),
        row(triangles, normal(3, 3), normal(3, 2), name="small"),
        row(lambda a, b: sl.lstsq(a, b), normal(12, 10), normal(12)),
        row(lambda a, b: sl.lstsq(a[:, [0, 0]], b, cond=1e-9)[:3], normal(5, 1), normal(5, 2)),
        row(by_cholesky, normal(10, 10), normal(10)),
        row(by_lu, complex_normal(10, 10), normal(10, 2)),
        row(lambda ab, b: sl.solve_banded((2, 1), ab, b), complex_normal(4, -5), normal(-5, 2)),
        row(eigenproblems, normal(5, 5), normal(5, 5)),
        row(lambda a: sl.eigh(a, lower=False)[1] ** 2, complex_normal(4, 4)),
        row(
            lambda a: (sl.svd(a), sl.qr(a), sl.pinv(a), sl.norm(a[0]), sl.norm(a), sl.norm(a, 1)),
            normal(5, 4),
        ),
        row(lambda a: (sl.expm(a), sl.sqrtm(a[0])), complex_normal(2, 4, 4)),
        row(equations, complex_normal(4, 4), normal(5, 5), normal(4, 5)),
        row(structured, complex_normal(10), normal(11)),
    ]
)

test_errors = error_table(
    [
        row(lambda a: sl.solve(a, a), np.full((2, 2), np.nan)),
        row(lambda a: sl.solve_triangular(a, a), np.zeros((2, 2))),
        row(lambda a: sl.cho_factor(a), np.ones((5, 5))),
        row(lambda a: sl.solve_banded((1, 1), a, a[0]), np.zeros((3, 4))),
        row(lambda a: sl.inv(a), normal(2, 3)),
    ]
)

test_refusals = refusal_table(
    [
        (lambda a: sl.qr(a, pivoting=True), "pivoting"),
        (lambda a: sl.lu_factor(a[:2]), "not square"),
        (lambda a: sl.solve_sylvester(a, a, a * 1j), "real coefficient"),
    ]
)


def functions(a):
    s = a @ a.T + np.eye(4)
    powers = (
        sl.logm(s),
        sl.fractional_matrix_power(s, a[0, 0]),
        sl.cosm(a),
        sl.sinm(a),
        sl.pinvh(s),
    )
    return powers, sl.polar(a), sl.polar(a, "left"), sl.orthogonal_procrustes(a, s)


def regulators(a, b):
    cost = np.eye(2) + b.T @ b
    return sl.solve_continuous_are(a, b, a @ a.T, cost), sl.solve_discrete_are(
        a, b, np.eye(4), cost
    )


def banded_and_circulant(x):
    bands = np.array([x + 3, x / 9, x / 7])
    solutions = sl.solve_toeplitz(x, x * x), sl.solve_circulant(x, x * x)
    banded = sl.solveh_banded(bands[::-1], x), sl.solveh_banded(bands, x, lower=True)
    return (
        solutions,
        banded,
        sl.eig_banded(bands),
        sl.eigh_tridiagonal(x, x[1:], select="i", select_range=(0, 2)),
    )


def generalised(a):
    s, m = a + a.T, a @ a.T + np.eye(4)
    return sl.eigh(s, m, subset_by_index=[0, 1]), sl.eig(s, m), sl.eigvals(a, m)


test_more_rows = pytest.mark.slow(
    table(
        [
            row(functions, normal(4, 4)),
            row(regulators, normal(4, 4), normal(4, 2)),
            row(banded_and_circulant, uniform(0.2, 3, 10)),
            row(generalised, normal(4, 4)),
            row(lambda a: (sl.companion(a[0]), sl.khatri_rao(a, a)), normal(3, 4)),
        ]
    )
)


def test_a_polar_decomposition_that_is_not_square_is_left_to_scipy():
    a = np.arange(8.0).reshape(4, 2) ** 2
    assert_allclose(pg.jit(lambda a: sl.polar(a)[0], mode="native")(a), sl.polar(a)[0])
    with pytest.raises(pg.NotDifferentiableError, match="not square"):
        pg.grad(lambda a: sl.polar(a)[0].sum(), mode="native")(a)


def stationary(rates):
    return linalg.null_space((rates - np.diag(rates.sum(1))).T) ** 2


test_null_spaces_and_wide_systems = pytest.mark.slow(
    table(
        [
            row(stationary, uniform(1, 2, 4, 4)),
            row(lambda a: linalg.lstsq(a, a[:, 0] ** 2)[:2], normal(3, 4)),
        ]
    )
)
