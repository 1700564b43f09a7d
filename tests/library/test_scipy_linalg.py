import numpy as np
from scipy import linalg as sl
from table import complex_normal, error_table, normal, refusal_table, row, table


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
        (lambda a: sl.eigh(a, subset_by_index=[0, 1]), "subset_by_index"),
        (lambda a: sl.lu_factor(a[:2]), "not square"),
        (lambda a: sl.solve_sylvester(a, a, a * 1j), "real coefficient"),
    ]
)
