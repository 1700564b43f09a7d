import numpy as np
import pytest
from library.table import complex_normal, integers, normal, row, table, uniform
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse import linalg
from scipy.sparse.linalg import splu, spsolve

import plaingrad as pg

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

DENSE = np.array([[4.0, 0, 1, 0], [0, 0, 0, 0], [-2, 3, 0, 0.5]])
SQUARE = sparse.csr_array(np.array([[4.0, 0, 1], [0.5, 3, 0], [-2, 0, 5]]))
OLD = sparse.csr_matrix(DENSE)
# Out of order, and with one place twice.
ROWS, COLUMNS = np.array([2, 0, 1, 2, 0, 2]), np.array([2, 0, 1, 0, 2, 2])


def from_outside(kind):
    matrix = kind(DENSE)

    def f(x, y):
        products = matrix @ x, matrix @ x[:, 0], y @ matrix, y[0] @ matrix, matrix.T.dot(y.T)
        return products, (x[0, 0] * matrix).toarray(), matrix.sum(), matrix.shape, matrix.format

    return row(f, normal(4, 2), normal(2, 3), name=kind.__name__)


def arithmetic(s, x):
    other = sparse.coo_array((x, ([0, 1, 0], [1, 1, 2])), shape=(3, 3))
    total = (-SQUARE / s + other - np.float64(2) * other.T).tocsc()
    return total.toarray(), total.sum(0), total.sum(axis=-1), total.diagonal(1), total.format


def with_dense(x):
    return SQUARE + x, x - SQUARE, (SQUARE * x).toarray(), SQUARE.multiply(x[:, :1]).trace()


def old_style(x, s):
    return OLD * x, x[:3] * OLD, (s * OLD).dot(x), isinstance(OLD.T, sparse.csc_matrix)


def compressed(data, x):
    by_rows = sparse.csr_array((data, SQUARE.indices, SQUARE.indptr), shape=SQUARE.shape)
    by_columns = sparse.csc_matrix((data, SQUARE.indices, SQUARE.indptr))
    data[0] *= 2  # which both see
    return by_rows @ x, by_columns @ x, by_rows.T.data


def from_coordinates(data, rows, x):
    n = len(x)
    matrix = sparse.csr_array((data, (rows, rows[::-1] // 2)), shape=(n, n))
    data[0] *= 2  # which it does not see
    return matrix @ x, x @ matrix


def banded(d):
    n = len(d)
    matrix = sparse.diags([d[1:], -2.0, d], [-1, 0, 2], shape=(n, n)) + sparse.eye(n, format="csr")
    stored = sparse.dia_array((np.stack([d, d * d]), [1, -9]), shape=(3, n))
    return matrix @ d, stored.T.toarray(), sparse.diags_array(d, offsets=1).toarray()


def sparse_product(w):
    return (OLD.T @ sparse.diags(w) @ OLD).toarray()


def solved(data, b):
    matrix = sparse.csc_array((data, (ROWS, COLUMNS)))
    return spsolve(matrix, b), spsolve(SQUARE, b[:, 0]), spsolve(matrix.T, b[:, :1])


def diffusion(k):
    n, u = len(k), k
    matrix = sparse.identity(n) + 0.1 * sparse.diags([-k[1:], 2 * k, -k[:-1]], [-1, 0, 1])
    for _ in range(n):
        u = spsolve(matrix.tocsr(), np.sin(matrix @ u))
    return u


def scaled_in_place(x):
    matrix = alias = SQUARE.copy()
    matrix *= x[0]
    matrix.data[:3] += x
    return alias @ x


def of_other_types(x, n):
    single = SQUARE.astype(np.float32)
    return single @ x, (single / 2) @ x, (single * 2.0) @ n, (1j * SQUARE).conj() @ x


def assembled(k):
    n = len(k) + 1
    matrix = sparse.lil_matrix((n, n))
    for i in range(n - 1):
        matrix[i, i] += k[i]
        matrix[i + 1, i] = -k[i] / 2
    matrix[-1, :] = 0
    matrix[-1, -1] = 1
    solve = linalg.factorized(matrix.tocsc())
    return solve(solve(np.ones(n)))


def edited(k):
    matrix = sparse.diags([k[1:], 3.0], [1, 0], shape=(12, 12)).tolil()
    for i in range(6):
        ends = [i, 2 * i + 1]
        matrix[np.ix_(ends, ends)] += k[i] * np.array([[1, -1], [-1, 1]])
    matrix[3, 2:5], matrix[:, 0] = k[:3], k
    matrix.setdiag(k[:2], -3)
    rows = matrix.tocsr()
    rows[1, :], rows[1, 1] = 0, k[4]
    free = np.arange(12) % 3 > 0
    return rows[free][:, free].toarray(), rows[2:, 1].toarray(), rows[1, 1], rows[[1, 2], [1, 3]].A1


def combined(x):
    a, b = sparse.diags(x, 1), sparse.csr_matrix(np.outer(x, x) * np.eye(3)[::-1])
    wholes = (
        sparse.kron(a, OLD) + sparse.kron(np.eye(4), OLD),
        sparse.kronsum(a, b),
        sparse.bmat([[a, OLD.T], [None, b]]),
        sparse.vstack([sparse.hstack([b, OLD]), np.ones((1, 7))]),
        sparse.triu(sparse.block_diag([a, b]), 1),
    )
    return [whole.toarray() for whole in wholes]


def entry_by_entry(x):
    matrix = OLD @ sparse.diags(x) + OLD
    degrees = np.asarray(matrix.sum(axis=1)).ravel()
    parts = abs(matrix), matrix.power(2), matrix.multiply(OLD), (matrix * OLD.T) ** 2
    return degrees, matrix.mean(0).A, matrix.todense().T.A, [x.toarray() for x in parts]


def stiffness(k):
    return sparse.diags([-k[1:], 2 * k + 2, -k[1:]], [-1, 0, 1], format="csr")


def iterated(k, b):
    matrix = stiffness(k)
    operator = linalg.LinearOperator(matrix.shape, lambda v: matrix @ v)
    guided = linalg.cg(matrix, b, x0=k, rtol=1e-14, M=sparse.diags(1 / matrix.diagonal()))
    return guided, linalg.gmres(operator, b, rtol=1e-14)


def spectral(k):
    matrix = stiffness(k)
    values, vectors = linalg.eigsh(matrix, 2, sparse.diags(k), sigma=0)
    lowest = linalg.eigsh(matrix, 3, which="SA", return_eigenvectors=False)
    whole = linalg.inv(matrix.tocsc()).toarray(), linalg.norm(matrix)
    return values, vectors**2, lowest, linalg.expm_multiply(-matrix, k), whole


KINDS = sparse.csr_array, sparse.csc_array, sparse.coo_array, sparse.dia_array
test_rows = table(
    [
        *map(from_outside, KINDS),
        row(arithmetic, 1.5, normal(3)),
        row(with_dense, normal(3, 3)),
        row(old_style, normal(4), 1.5),
        row(compressed, normal(6), normal(3)),
        row(from_coordinates, normal(-7), integers(0, 4, -7), normal(-4)),
        row(banded, normal(5)),
        row(scaled_in_place, normal(3)),
        row(assembled, uniform(1, 2, 11)),
        row(sparse_product, normal(3)),
        row(solved, uniform(1, 2, 6), normal(3, 2)),
        row(solved, complex_normal(6), complex_normal(3, 2), name="solved_complex"),
        row(diffusion, uniform(1, 2, -20)),
        row(of_other_types, normal(3, dtype=np.float32), integers(0, 5, 3)),
    ]
)


test_more_rows = pytest.mark.slow(
    table(
        [
            row(assembled, uniform(1, 2, -11)),
            row(edited, normal(12)),
            row(combined, normal(3)),
            row(entry_by_entry, normal(4)),
            row(iterated, uniform(1, 2, 12), normal(12)),
            row(spectral, uniform(1, 2, 12)),
        ]
    )
)


def test_an_iteration_that_was_cut_short_has_no_derivative():
    slope = pg.grad(lambda b, a: linalg.cg(a, b, maxiter=2)[0][0], mode="native")
    assert_allclose(slope(np.eye(12)[0], sparse.csr_array(2 * np.eye(12))), np.eye(12)[0] / 2)
    with pytest.raises(pg.NotDifferentiableError, match="converge"):
        slope(np.ones(12), sparse.csr_array(np.diag(np.arange(1.0, 13))))


def test_a_matrix_does_not_go_stale():
    compiled, rng = pg.jit(lambda a, x: a @ x, mode="native"), np.random.default_rng(0)
    for n in 4, 6, 9:
        matrix, x = sparse.csr_array(np.tril(rng.normal(size=(n, n)))), rng.normal(size=n)
        assert_allclose(compiled(matrix, x), matrix @ x)
        matrix.data *= 2
        assert_allclose(compiled(matrix, x), matrix @ x)


@pytest.mark.parametrize("use", [lambda a, x: a @ x, lambda a, x: x @ a, spsolve])
def test_a_malformed_matrix_raises(use):
    slope = pg.grad(lambda x, a: np.sum(use(a, x) ** 2), mode="native")
    for name, place, value in [
        *[("indices", 1, value) for value in (3, -1, 2**30)],
        *[("indptr", place, value) for place in (0, 1, 3) for value in (-1, 2**30)],
    ]:
        matrix = SQUARE.copy()
        getattr(matrix, name)[place] = value
        with pytest.raises(ValueError, match=r"outside its shape|indptr"):
            slope(np.ones(3), matrix)
    for name in "data", "indices", "indptr":
        matrix = SQUARE.copy()
        setattr(matrix, name, getattr(matrix, name)[:2].copy())
        with pytest.raises((ValueError, IndexError)):
            slope(np.ones(3), matrix)


@pytest.mark.parametrize(
    ("function", "error", "named"),
    [
        (lambda x: OLD @ x, ValueError, "dimension mismatch"),
        (
            lambda x: sparse.coo_array((x, ([0, 1, 5], [0, 1, 2])), (3, 3)).sum(),
            ValueError,
            "index",
        ),
        (lambda x: (SQUARE + SQUARE).data, pg.CannotCompileError, "layout"),
        (lambda x: SQUARE.copy().setdiag(x, 1), pg.CannotCompileError, "new entry"),
        (lambda x: linalg.splu(sparse.diags(x - 1)).solve(x), RuntimeError, "singular"),
    ],
)
def test_errors(function, error, named):
    with pytest.raises(error, match=named):
        pg.jit(function, mode="native")(np.ones(3))


MATRIX = sparse.csc_array(np.eye(10)[::-1] * 3 + np.eye(10, k=1) + np.eye(10, k=-4))


FACTORS = splu(MATRIX)


test_factors_from_outside = table([row(lambda x: (FACTORS.solve(x), MATRIX.nnz), normal(10))])
